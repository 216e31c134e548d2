// Checks that an interval is withheld where saturated inputs bias an output, and only there.
#include "jobs.h"

static Outcome *run_model(const char *model) {
    return run_job(PLAN("'model': '%s', 'method': 'rqmc', 'points': 4096, 'seed': 1", model));
}

static const char *find_saturation_message(const Outcome *outcome) {
    for (size_t i = 0; i < outcome->result->diagnostic_count; i++)
        if (g_str_equal(outcome->result->diagnostics[i].code, "input_saturated"))
            return outcome->result->diagnostics[i].message;
    return nullptr;
}

TEST(an_output_that_needs_the_lost_digits_has_no_interval) {
    static const char *const cases[][2] = {
        {"x ~ gamma(0.001, rate=1); x^0.001", "gamma input on line 1"},
        {"x ~ gamma(0.001, scale=0.01); (x > 0) + x", "gamma"},
        {"x[2] ~ gamma(0.001, rate=1); x[0] > x[1]", "gamma"},
        {"a ~ uniform(0.001, 0.002); x ~ gamma(a, rate=1); x^a", "gamma"},
        {"x ~ gamma(0.001, rate=1); y ~ beta(0.1, 0.1); x + (1 - y)^0.1", "beta input"},
        {"x ~ beta(0.2, 0.2); u ~ uniform(0, 1); (x == 1) + u", "beta"},
        {"z ~ normal(8, 1); x ~ uniform(0, 1, u=normal_cdf(z)); (1 - x)^0.01", "uniform"},
        {"z ~ normal(11, 1); x ~ beta(2, 2, u=normal_cdf(z)); (1 - x)^0.05", "beta"},
        {"z ~ normal(8, 1); x ~ categorical([1, 1e-18], u=normal_cdf(z)); x + z", "categorical"},
        {"x ~ beta(0.001, 1); x^0.001", "beta"},
        {"x ~ chi_squared(0.002); x^0.001", "chi_squared"},
        {"x ~ weibull(0.001, 1); exp(-x^0.001)", "weibull"},
        {"x ~ pareto(0.001, 1); x^-0.001", "pareto"},
        {"x ~ student_t(0.002); log(abs(x))", "student_t"},
        {"x ~ lognormal(-700, 100); x^0.001", "lognormal"},
        {"x[3] ~ dirichlet(0.001); x[0]^0.001", "dirichlet"},
        {"x ~ normal(1e17, 1); u ~ uniform(0, 1); (x - 1e17)^2 + u", "normal"},
        {"x ~ normal(0, 1, lower=1e9); u ~ uniform(0, 1); 1e9 * (x - 1e9) + u", "normal"},
        {"x ~ gumbel(-1e17, 1, lower=0); u ~ uniform(0, 1); x + u", "gumbel"},
        {"z ~ normal(8, 1); x ~ exponential(rate=1, u=erfc(-z / sqrt(2)) / 2); x", "`u=`"},
        {"z ~ normal(8, 1); x ~ exponential(rate=1, u=erfc(-z / sqrt(2)) / 2); (x > 40) + z",
         "`u=`"},
        {"s = 0; for i in range(3000) { x ~ gamma(0.001, rate=1); s += x^0.001 }; s", "gamma"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Outcome) outcome =
            strstr(cases[i][0], "for ")
                ? run_job(PLAN("'model': '%s', 'method': 'iid', 'budget': 200", cases[i][0]))
                : run_model(cases[i][0]);
        if (!isnan(get_output(outcome, 0)->interval.low) || !find_saturation_message(outcome))
            fail_msg("%s has an interval, or no diagnostic", cases[i][0]);
        assert_contains(find_saturation_message(outcome), cases[i][1]);
    }
}

TEST(other_outputs_keep_an_interval_that_covers) {
    static const struct {
        const char *model;
        double expected;
    } cases[] = {
        {"x ~ gamma(0.001, rate=1); exp(-x)", 0.99930709299045252}, // 2^-0.001
        {"x ~ beta(0.1, 0.1); x^2", 0.45833333333333333},           // 0.11 / 0.24
        {"x ~ beta(0.5, 0.5); sqrt(1 - x)", 2 / M_PI},
        {"x ~ student_t(0.002); u ~ uniform(0, 1); atan(x) * u + u", 0.5},
        {"x[3] ~ dirichlet(0.001); x[0]", 1.0 / 3},
        {"n ~ poisson(2); x ~ gamma(3 * n, scale=10); u ~ uniform(0, 1); (x > 0) * u",
         0.43233235838169365}, // (1 - exp(-2)) / 2
        {"a ~ uniform(1, 2); x ~ gamma(a, rate=1); x", 1.5},
        {"b ~ uniform(1, 2); x ~ exponential(rate=1, lower=b); x", 2.5},
        {"v ~ uniform(0, 1); x ~ exponential(rate=1, u=v^2); exp(-x)", 2.0 / 3},
        // The rest are computed correctly. E exp(32 - 8 z) (x > 35) is P(x > 35) for a standard z.
        {"z ~ normal(8, 1); x ~ exponential(rate=1, u=normal_cdf(z)); exp(32 - 8 * z) * (x > 35)",
         6.305116760146989e-16},
        {"z ~ normal(-8, 1); x ~ exponential(rate=1, u=1 - normal_cdf(z)); exp(32 + 8 * z) * (x > "
         "35)",
         6.305116760146989e-16},
        {"s ~ uniform(50, 60); x ~ exponential(rate=1, u=1 / (1 + exp(-s))); x", 55},
        {"g ~ uniform(50, 60); x ~ exponential(rate=1, u=gamma_cdf(g, 1)); x", 55},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Outcome) outcome = run_model(cases[i].model);
        const Estimate *estimate = get_output(outcome, 0);
        double half_width = (estimate->interval.high - estimate->interval.low) / 2;
        if (find_saturation_message(outcome) ||
            !(fabs(estimate->estimate - cases[i].expected) <= 2 * half_width))
            fail_msg("%s is %.17g +- %g; expected %.17g", cases[i].model, estimate->estimate,
                     half_width, cases[i].expected);
    }
}

TEST(quantiles_and_derived_values_follow_their_own_outputs) {
    g_autoptr(Outcome) outcome =
        run_job(PLAN("'model': 'x ~ gamma(0.001, rate=1); y = x^0.001; u ~ uniform(0, 1)', "
                     "'outputs': ['y', 'u'], 'derived': {'biased': 'y / u', 'unbiased': 'u^2'}, "
                     "'quantiles': [0.25], 'method': 'iid', 'budget': 10000, 'seed': 1"));
    for (size_t k = 0; k < 4; k++)
        assert_int_equal(isnan(get_output(outcome, k)->interval.low) != 0, k % 2 == 0);
    assert_true(isnan(get_output(outcome, 0)->quantiles[0].interval.low));
    assert_false(isnan(get_output(outcome, 1)->quantiles[0].interval.low));
}

TEST(a_failure_names_saturation_only_where_it_is_the_cause) {
    g_autoptr(Outcome) underflow = run_model("x ~ gamma(0.001, rate=1); log(x)");
    assert_contains(underflow->failure->error.detail, "An input has underflowed");
    g_autoptr(Outcome) other = run_model("x ~ gamma(0.001, rate=1); log(x - 1)");
    assert_null(strstr(other->failure->error.detail, "An input has underflowed"));
}

TEST_MAIN(cmocka_unit_test(a_failure_names_saturation_only_where_it_is_the_cause),
          cmocka_unit_test(an_output_that_needs_the_lost_digits_has_no_interval),
          cmocka_unit_test(other_outputs_keep_an_interval_that_covers),
          cmocka_unit_test(quantiles_and_derived_values_follow_their_own_outputs))
