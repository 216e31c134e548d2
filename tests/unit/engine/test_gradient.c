// Gradients, from the spec to the result: against the derivatives of closed-form means.
#include "jobs.h"

#define NETS "'method': 'rqmc', 'points': 1024, 'seed': 1"
#define PRICE "z ~ normal(0, 1); s = 100 * exp(0.03 - a^2 / 2 + a * z); "

static double compute_cdf(double x) {
    return erfc(-x / G_SQRT2) / 2;
}

static double compute_pdf(double x) {
    return exp(-x * x / 2) / sqrt(2 * G_PI);
}

// Each returns the mean of the model of the same name in `cases`.

static double compute_digital(double a, double b) {
    return compute_cdf((log(100 / b) + 0.03) / a - a / 2);
}

static double compute_call(double a, double b) {
    return 100 * exp(0.03) * compute_cdf((log(100 / b) + 0.03) / a + a / 2) -
           b * compute_digital(a, b);
}

static double compute_sum_threshold(double a, double b) {
    return compute_cdf((5 * a - 1) / (b * sqrt(5)));
}

static double compute_coincident(double a, double b) {
    return 9 * compute_cdf(0.3 - a) + 2 * compute_cdf(0.3 - b) + 4 * compute_cdf(0.3);
}

static double compute_band(double a, double b) {
    return compute_cdf(b - a) - compute_cdf(-b - a) + compute_cdf(a - sqrt(b)) +
           compute_cdf(-sqrt(b) - a);
}

static double compute_sign(double a, double b) {
    return b * (2 * compute_cdf(a) - 1);
}

static double compute_maximum(double a, double b) {
    return 1 - compute_cdf(b - a) * -expm1(-2 * b);
}

static double compute_orthant(double a, double b) {
    return b * (0.25 + asin(a) / (2 * G_PI));
}

static double compute_successes(double a, double b) {
    return b * (20 * a * (1 - a) + 400 * a * a);
}

static double compute_poisson(double a, double b) {
    return a + a * a + b * (1 - exp(-a) * (1 + a));
}

static double compute_counts(double a, double b) {
    return 10 * a * (1 - a) + 100 * a * a + b + 1.5 * b * b;
}

static double compute_category(double a, double b) {
    return (1 + 4 * b) / (a + 1 + b);
}

static double compute_compound(double a, double b) {
    return a * b;
}

static double compute_gamma(double a, double b) {
    return a * (a + 1) * b * b;
}

static double compute_truncated(double a, double b) {
    return compute_cdf(a - 2) / compute_cdf(a - b);
}

static double compute_table(double a, double b) {
    return b * ((a - 0.5 - (a - 1) * (a - 1) / 4) / a + a / 2);
}

static double compute_stopping_time(double a, double b) {
    double p = compute_cdf(b - a);
    return p * (1 - pow(p, 200)) / (1 - p);
}

// By Sparre Andersen's theorem, a walk with drift a stays positive for n steps with probability
// p(n) = sum over k of P(S(k) > 0) p(n - k) / n.
static double compute_survival(double a, double b) {
    double survival[17] = {1};
    for (int n = 1; n <= 16; n++)
        for (int k = 1; k <= n; k++)
            survival[n] += compute_cdf(a / b * sqrt(k)) * survival[n - k] / n;
    return survival[16];
}

static double compute_worst_of(double a, double b) {
    return pow(compute_survival(a, b), 2);
}

static const struct {
    const char *model;
    double a, b;
    double (*compute_mean)(double a, double b);
    double max_relative_width; // of each interval, relative to the larger derivative
} cases[] = {
    {PRICE "max(s - b, 0)", 0.2, 105, compute_call, 0.01},
    {PRICE "where(s > b, s - b, 0)", 0.2, 105, compute_call, 0.01},
    {PRICE "s > b", 0.2, 105, compute_digital, 1e-3},
    {PRICE "s > b", 0.2, 300, compute_digital, 1e-3},
    {"z[5] ~ normal(a, b); sum(z) > 1", 0.1, 2, compute_sum_threshold, 1e-3},
    {"z ~ normal(0.3, 1); (z > a) * (z >= a) + 2 * (z > b) + 4 * (z > 0) + 8 * (exp(z) > exp(a))",
     0, 0, compute_coincident, 1e-3},
    {"z ~ normal(a, 1); (abs(z) < b) + (z^2 > b)", 0.3, 0.5, compute_band, 1e-3},
    {"z ~ normal(a, 1); b * sign(z)", 0.3, 2, compute_sign, 1e-3},
    {"x ~ normal(a, 1); y ~ exponential(rate=2); max(x, y) > b", 0.2, 1, compute_maximum, 0.01},
    {"x[2] ~ mvnormal([0, 0], [[1, a], [a, 1]]); b * (x[0] > 0) * (x[1] > 0)", 0.4, 1,
     compute_orthant, 0.01},
    {"x[20] ~ bernoulli(a); b * sum(x)^2", 0.3, 1, compute_successes, 0.01},
    {"n ~ poisson(a); n^2 + b * (n > 1)", 2.5, 1, compute_poisson, 0.01},
    {"n ~ binomial(10, a); m ~ negative_binomial(mean=b, size=2); n^2 + m^2", 0.3, 1.5,
     compute_counts, 0.01},
    {"c ~ categorical([a, 1, b]); c^2", 1.5, 2, compute_category, 1e-3},
    {"n ~ poisson(a); t = 0; for i in range(200) { if i >= n { break }; x ~ exponential(mean=b); "
     "t += x }; t",
     2, 3, compute_compound, 0.05},
    {"x ~ gamma(a, scale=b); x^2", 2.5, 2, compute_gamma, 0.02},
    {"x ~ normal(a, 1, lower=b); x > 2", 0.4, 1, compute_truncated, 1e-3},
    {"u ~ uniform(0, a); b * (interp(u, [0, 1, 3], [0, 1, 0]) + interp(u, [0, 1, 2], [0, 1, 2]))",
     1.5, 1, compute_table, 0.01},
    {"n = 0; for i in range(200) { z ~ normal(a, 1); if z > b { break }; n += 1 }; n", 0.1, 1,
     compute_stopping_time, 0.4},
    {"W[16] ~ brownian(16); min(a * linspace(1, 16, 16) + b * W) > 0", 0.1, 1, compute_survival,
     0.02},
    {"x = 0; alive = 1; for i in range(16) { z ~ normal(a, b); x += z; if x < 0 { alive = 0 } }; "
     "alive",
     0.1, 1, compute_survival, 0.15},
    {"x = 0; alive = 1; for i in range(16) { z ~ normal(a, b); "
     "if alive { x += z; if x < 0 { alive = 0 } } }; alive",
     0.1, 1, compute_survival, 0.2},
    // Several comparisons of the running minimum switch at once.
    {"x = 0; low = 1; alive = 1; for i in range(16) { z ~ normal(a, b); x += z; low = min(low, x); "
     "alive *= low > 0 }; alive",
     0.1, 1, compute_survival, 0.15},
    {"x = zeros(2); alive = 1; for i in range(16) { z[2] ~ normal(a, b); x += z; "
     "alive *= min(x) > 0 }; alive",
     0.3, 1, compute_worst_of, 0.3},
};

// The tolerance is two half-widths, which a correct estimate exceeds for about 1 seed in 1,000.
static void assert_derivative(const char *model, const DerivativeEstimate *derivative,
                              double expected, double max_width) {
    double width = derivative->interval.high - derivative->interval.low;
    if (!(width <= max_width && fabs(derivative->estimate - expected) <= width))
        fail_msg("%s: by %s: %.9g with width %.2g, and expected %.9g", model, derivative->param,
                 derivative->estimate, width, expected);
}

TEST(gradients_match_closed_forms) {
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const double a = cases[i].a, b = cases[i].b, step = 1e-5;
        double (*mean)(double, double) = cases[i].compute_mean;
        double expected[] = {(mean(a + step, b) - mean(a - step, b)) / (2 * step),
                             (mean(a, b + step) - mean(a, b - step)) / (2 * step)};
        g_autoptr(Outcome) outcome =
            RUN("'model': '%s', 'params': {'a': %g, 'b': %g}, 'gradient': ['a', 'b'], " NETS,
                cases[i].model, a, b);
        for (size_t k = 0; k < 2; k++)
            assert_derivative(cases[i].model, &get_output(outcome, 0)->gradient[k], expected[k],
                              cases[i].max_relative_width *
                                  fmax(fabs(expected[0]), fabs(expected[1])));
    }
}

TEST(a_rare_bernoulli_event_has_its_derivative) {
    g_autoptr(Outcome) outcome = RUN("'model': 'x ~ bernoulli(p); " UNIFORM "x * u', "
                                     "'params': {'p': 1e-9}, 'gradient': 'p', " NETS);
    assert_derivative("bernoulli", get_output(outcome, 0)->gradient, 0.5, 1e-4);
}

TEST(every_method_estimates_a_gradient) {
    static const char *const methods[] = {
        "'iid', 'budget': 20000",
        "'antithetic', 'budget': 20000",
        "'rqmc', 'points': 1024, 'design': 'lattice'",
        "'rqmc', 'points': 512, 'sensitivity': true",
        "'auto', 'budget': 1e6, 'target': {'absolute': 0.003}",
        "'iid', 'budget': 20000, 'controls': {'output': 'value', 'control': 'y', 'mean': 0}"};
    for (size_t i = 0; i < G_N_ELEMENTS(methods); i++) {
        g_autoptr(Outcome) outcome =
            RUN("'model': 'x ~ normal(0, 1); y ~ normal(0, 1); (1 + y) * (x + y > k)', "
                "'params': {'k': 1}, 'gradient': 'k', 'seed': 1, 'method': %s",
                methods[i]);
        // Given x + y = k, the mean of y is k / 2.
        assert_derivative(methods[i], get_output(outcome, 0)->gradient,
                          -1.5 * compute_pdf(1 / G_SQRT2) / G_SQRT2, 0.02);
        assert_int_equal(outcome->result->output_count, 1);
    }
}

// One output takes a reverse sweep, and three take forward sweeps.
TEST(each_output_has_a_derivative_by_each_element) {
    static const char *const outputs[] = {"'x'", "'x', 'y', 'z'"}, *const names[] = {"w[0]", "w[1]",
                                                                                     "c"};
    const double expected[3][3] = {{2.5, 5, 0}, {0, 0, 0.5}, {0, 0, 0}};
    for (size_t i = 0; i < G_N_ELEMENTS(outputs); i++) {
        g_autoptr(Outcome) outcome = RUN(
            "'model': 'x = 0; for i in range(500) { u ~ uniform(0, 0.01); "
            "x += u * (w[0] + w[1]^2) }; v ~ uniform(0, 1); y = c * v; z = v', 'outputs': [%s], "
            "'params': {'c': 2, 'w': [3, 1]}, 'gradient': ['w', 'c'], 'method': 'rqmc', "
            "'points': 64, 'seed': 1",
            outputs[i]);
        for (size_t output = 0; output < outcome->result->output_count; output++) {
            const Estimate *estimate = get_output(outcome, output);
            assert_int_equal(estimate->gradient_count, 3);
            for (size_t k = 0; k < 3; k++) {
                assert_string_equal(estimate->gradient[k].param, names[k]);
                assert_derivative(outputs[i], &estimate->gradient[k], expected[output][k], 0.01);
            }
        }
    }
}

// Returns a random sum of products of comparisons, which all depend on the param `a`.
static char *make_random_model(GRand *random) {
    GString *model = g_string_new("z[3] ~ normal(0, 1); " UNIFORM "0");
    static const char *const terms[] = {"z[0]", "exp(z[1] / 2)", "u", "max(z[2], z[0])", "a * u"};
    for (int factor = 0; factor < 6; factor++) {
        int first = g_rand_int_range(random, 0, 4), second = g_rand_int_range(random, 0, 5);
        g_string_append_printf(model, " %s (%s + %s %s a * %.2f)", factor % 2 ? "*" : "+ (u + a) *",
                               terms[first], terms[second], g_rand_boolean(random) ? "<" : ">=",
                               g_rand_double_range(random, 0.5, 1.5));
    }
    return g_string_free(model, false);
}

TEST(gradients_of_random_models_match_finite_differences) {
#define RANDOM_SPEC                                                                                \
    "'model': '%s', 'params': {'a': %g}, 'method': 'rqmc', 'seed': 1, 'points': %d%s"
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int trial = 0; trial < 10; trial++) {
        g_autofree char *model = make_random_model(random);
        g_autoptr(Outcome) below = RUN(RANDOM_SPEC, model, 0.98, 16384, ""),
                           above = RUN(RANDOM_SPEC, model, 1.02, 16384, ""),
                           outcome = RUN(RANDOM_SPEC, model, 1.0, 1024, ", 'gradient': 'a'");
        const Estimate *low = get_output(below, 0), *high = get_output(above, 0);
        const DerivativeEstimate *derivative = get_output(outcome, 0)->gradient;
        double tolerance = 4 * hypot(derivative->mcse, hypot(low->mcse, high->mcse) / 0.04) + 0.002;
        assert_true(tolerance < 0.15);
        assert_near(derivative->estimate, (high->estimate - low->estimate) / 0.04, tolerance);
    }
}

TEST(a_saturated_input_in_a_loop_withholds_the_gradient) {
    g_autoptr(Outcome) outcome =
        RUN("'model': 't = 0; for i in range(300) { x ~ gamma(0.001, rate=1); t += a * x^0.001 }; "
            "t', 'params': {'a': 1}, 'gradient': 'a', 'method': 'iid', 'budget': 200, 'seed': 1");
    assert_true(has_diagnostic(outcome, "input_saturated"));
    assert_true(isnan(get_output(outcome, 0)->gradient->interval.low));
}

// The price is monotone only in z[1], which is not an input of its own.
TEST(a_digital_under_stochastic_volatility_has_a_direction) {
#define HESTON                                                                                     \
    "'model': 'x = 0; w = 0.04; for i in range(32) { z[2] ~ normal(0, 1); p = max(w, 0); "         \
    "sd = sqrt(p / 32); x += sd * (0.7 * z[1] - 0.7 * z[0]) - p / 64; "                            \
    "w += (0.04 - p) / 16 + 0.3 * sd * z[0] }; s * exp(x) > 100', 'params': {'s': %g}, " NETS "%s"
    g_autoptr(Outcome) below = RUN(HESTON, 98.0, ""), above = RUN(HESTON, 102.0, ""),
                       outcome = RUN(HESTON, 100.0, ", 'gradient': 's'");
    const Estimate *low = get_output(below, 0), *high = get_output(above, 0);
    assert_near(get_output(outcome, 0)->gradient->estimate, (high->estimate - low->estimate) / 4,
                low->mcse + high->mcse);
}

TEST(a_gradient_survives_checkpoints) {
    g_autoptr(Plan) plan = PLAN("'model': '" PRICE "y ~ normal(0, 1); s + y^3 > 100', 'params': "
                                "{'a': 0.2}, 'gradient': 'a', 'method': 'iid', 'budget': 1e5");
    g_autofree char *direct = serialize_outcome(run_plan(plan, nullptr, nullptr));
    g_autofree char *restored = serialize_outcome(run_with_checkpoints(plan, nullptr));
    assert_string_equal(direct, restored);
}

TEST(jumps_that_cannot_be_differentiated_are_rejected_with_their_line) {
    static const struct {
        const char *line, *cause;
    } rejected[] = {
        {"y = floor(x + a)", "Write it with"},
        {"y = (x + a) % 2", "Write it with"},
        {"y = max(x - a, 0) == 0", "Write it with"},
        {"y = searchsorted([0, 1, 3], x + a)", "Write it with"},
        {"y = interp(x + a, [0, 1, 1, 2], [0, 0, 1, 1])", "Write it with"},
        {"y = sin(5 * x) > a / 2", "switches only once"},
        {"n ~ poisson(3); y = n > a", "step function"},
        {"y ~ bernoulli(a - 1)", "probability of 0 or 1"},
        {"y ~ binomial(a, 0.5)", "other than its mean"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rejected); i++) {
        Error error = REJECT("'model': ['x ~ normal(0, 1)', '%s', 'y'], 'params': {'a': 1}, "
                             "'gradient': 'a', " NETS,
                             rejected[i].line);
        assert_int_equal(error.code, ERROR_MODEL);
        assert_int_equal(error.line, 2);
        assert_string_equal(error.field, "gradient");
        assert_non_null(strstr(error.detail, rejected[i].cause));
        assert_non_null(strstr(error.excerpt, rejected[i].line));
    }
}

// The second region is too narrow for the planner's lines, so the run has to find it.
TEST(a_branch_that_switches_twice_fails_the_job) {
    g_autoptr(Outcome) outcome =
        RUN("'model': ['x ~ normal(0, 1)', 'x + 5 * exp(-1e4 * (x + 0.5)^2) > a'], "
            "'params': {'a': 1}, 'gradient': 'a', " NETS);
    assert_non_null(outcome->failure);
    assert_string_equal(outcome->failure->output, "d(value)/d(a)");
    assert_int_equal(outcome->failure->error.line, 2);
    assert_non_null(strstr(outcome->failure->error.detail, "switch only once"));
}

TEST(invalid_requests_name_their_field) {
    static const char *const requests[][2] = {
        {"'gradient': 'b'", "gradient"},
        {"'gradient': ['a', 'a']", "gradient"},
        {"'gradient': 'a', 'evaluator': 'client'", "gradient"},
        {"'gradient': 'a', 'on_failure': {'value': 0}", "on_failure.value"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(requests); i++)
        assert_string_equal(
            REJECT("'model': '" UNIFORM "a * u', 'params': {'a': 1}, %s, " NETS, requests[i][0])
                .field,
            requests[i][1]);
}

TEST_MAIN(cmocka_unit_test(gradients_match_closed_forms),
          cmocka_unit_test(a_rare_bernoulli_event_has_its_derivative),
          cmocka_unit_test(every_method_estimates_a_gradient),
          cmocka_unit_test(each_output_has_a_derivative_by_each_element),
          cmocka_unit_test(gradients_of_random_models_match_finite_differences),
          cmocka_unit_test(a_saturated_input_in_a_loop_withholds_the_gradient),
          cmocka_unit_test(a_digital_under_stochastic_volatility_has_a_direction),
          cmocka_unit_test(a_gradient_survives_checkpoints),
          cmocka_unit_test(jumps_that_cannot_be_differentiated_are_rejected_with_their_line),
          cmocka_unit_test(a_branch_that_switches_twice_fails_the_job),
          cmocka_unit_test(invalid_requests_name_their_field))
