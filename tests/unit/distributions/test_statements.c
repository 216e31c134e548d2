// Checks arguments, errors, degenerate limits, given probabilities and the distributions of lists.
#include "sampled_input.h"

static const InputOptions RANDOM_ARGUMENTS = {.has_random_arguments = true};

static void assert_rejected(const char *text, InputOptions options, const char *reason) {
    g_autoptr(SampledInput) input = input_try_new(text, options);
    if (input->is_accepted)
        fail_msg("%s was accepted", text);
    assert_int_equal(input->error.code, ERROR_MODEL);
    assert_contains(input->error.detail, reason);
}

// Checks constant and random parameters, with scalar nodes and with arrays.
static void assert_quantile(const char *text, double u, double expected) {
    for (int variant = 0; variant < 4; variant++) {
        InputOptions options = {.has_random_arguments = variant % 2,
                                .is_array = variant / 2,
                                .source = u == 0 || u == 1 ? SOURCE_EXPRESSION : SOURCE_CUBE};
        g_autoptr(SampledInput) input = input_new(text, options);
        double x = input_evaluate_at(input, u);
        if (!(fabs(x - expected) <= 1e-13 * fabs(expected)))
            fail_msg("%s at %g is %.17g; expected %.17g", text, u, x, expected);
    }
}

TEST(invalid_arguments_are_named) {
    static const char *const cases[][2] = {
        {"normal 0", "sd is missing"},
        {"normal 0 1 2", "too many arguments"},
        {"normal 0 mean=1", "mean is given twice"},
        {"normal 0 sigma=1", "no argument 'sigma'"},
        {"normal 0 'wide", "not a string"},
        {"normal nan 1", "mean must be a finite number"},
        {"normal 0,1 1", "x[2] ~ normal"},
        {"exponential 2", "ambiguous"},
        {"gamma 2 3", "ambiguous"},
        {"gamma 2 rate=1 scale=1", "cannot be combined"},
        {"lognormal mu=0 sd=1", "cannot be combined"},
        {"brownian 1 'brigde", "\"bridge\""},
        {"brownian 1 2", "must be a string"},
        {"poisson 3 lower=1", "only a continuous scalar distribution"},
        {"normal 0 1 size=5", "write x[n] ~ normal"},
        {"histogram 0,1 1,1", "there must be 3 edges"},
        {"negative_binomial 3 0.5", "ambiguous"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_rejected(cases[i][0], (InputOptions){}, cases[i][1]);
    assert_rejected("normal 0,1 1", (InputOptions){.shape = {1, {3}}}, "does not broadcast to [3]");
}

TEST(invalid_parameters_are_rejected_if_constant_and_fail_otherwise) {
    static const char *const cases[][2] = {
        {"uniform 2 1", "low must not be above high"},
        {"normal 0 -1", "sd must not be negative"},
        {"lognormal 0 -1", "sigma must not be negative"},
        {"lognormal mean=0 sd=1", "mean must be positive"},
        {"loguniform 0 1", "low must be positive"},
        {"truncnormal 0 -1 1 2", "sd must not be negative"},
        {"truncnormal 0 1 2 1", "low must not be above high"},
        {"triangular 0 2 1", "mode must not be above high"},
        {"exponential rate=0", "rate must be positive"},
        {"gamma -1 rate=1", "shape must not be negative"},
        {"gamma 1e13 rate=1", "shape must be at most"},
        {"gamma 1 scale=-1", "scale must not be negative"},
        {"weibull -1 1", "shape must be positive"},
        {"gumbel 0 -1", "scale must not be negative"},
        {"beta 1 -1", "b must not be negative"},
        {"beta 0 0", "a + b must be positive"},
        {"pareto 0 1", "shape must be positive"},
        {"gev 0 -1 0.1", "scale must not be negative"},
        {"chi_squared 1 noncentrality=-1", "noncentrality must not be negative"},
        {"negative_binomial mean=1 size=-1", "size must not be negative"},
        {"histogram 0,2,1 1,1", "consecutive edges must not be negative"},
        {"histogram 0,1,2 0,0", "the sum of the weights must be positive"},
        {"histogram 0,1,2,3 1,0,1 lower=1 upper=2", "between lower and upper must be positive"},
        {"dirichlet -1", "alpha must not be negative"},
        {"dirichlet 0", "the sum of alpha must be positive"},
        {"brownian times=-1", "times must not be negative or decrease"},
        {"normal 0 1 lower=2 upper=1", "lower must not be above upper"},
        {"uniform 0 1 lower=2", "between lower and upper must be positive"},
        {"beta 2 3 lower=1.5", "between lower and upper must be positive"},
        {"gamma 2 rate=1 upper=-1", "between lower and upper must be positive"},
        {"pareto 2 3 upper=2", "between lower and upper must be positive"},
        {"student_t 0", "df must be positive"},
        {"bernoulli 1.5", "p must be between 0 and 1"},
        {"binomial 2.5 0.5", "n must be an integer"},
        {"binomial 2 -0.1", "p must be between 0 and 1"},
        {"poisson -1", "mean must not be negative"},
        {"categorical 2,-1", "a weight must not be negative"},
        {"categorical 0,0", "the sum of the weights must be positive"},
        {"brownian -1", "T must not be negative"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        assert_rejected(cases[i][0], (InputOptions){}, cases[i][1]);
        g_autoptr(SampledInput) input = input_new(cases[i][0], RANDOM_ARGUMENTS);
        assert_true(isnan(input_evaluate_at(input, 0.3)));
        FailureOrigin origin = graph_find_failure_origin(
            input->graph, input->values[0], &(EvaluationInputs){.point = input->point});
        assert_contains(origin.reason, cases[i][1]);
    }
}

TEST(arguments_broadcast_by_rows_and_columns) {
    g_autoptr(SampledInput) input =
        input_new("uniform high=10;20 low=1,2,3", (InputOptions){.shape = {2, {2, 3}}});
    const double expected[] = {5.5, 6, 6.5, 10.5, 11, 11.5};
    for (size_t i = 0; i < 6; i++) {
        input->point[i] = 0.5;
        double values[6];
        input_evaluate_elements(input, 6, values);
        assert_near(values[i], expected[i], 0);
    }
}

TEST(degenerate_distributions_give_their_only_value) {
    for (int i = 0; i < 3; i++) {
        double u = (double[]){0x1p-53, 0.4, 1 - 0x1p-53}[i];
        assert_quantile("normal 3 0", u, 3);
        assert_quantile("uniform 3 3", u, 3);
        assert_quantile("triangular 3 3 3", u, 3);
        assert_quantile("poisson 0", u, 0);
        assert_quantile("bernoulli 0", u, 0);
        assert_quantile("bernoulli 1", u, 1);
        assert_quantile("binomial 0 0.5", u, 0);
        assert_quantile("binomial 9 0", u, 0);
        assert_quantile("binomial 9 1", u, 9);
        assert_quantile("lognormal mean=3 sd=0", u, 3);
        assert_quantile("lognormal mean=0 sd=0", u, 0);
        assert_quantile("loguniform 3 3", u, 3);
        assert_quantile("truncnormal 1 0 0 2", u, 1);
        assert_quantile("truncnormal 0 0 0 2", u, 0);
        assert_quantile("truncnormal 5 0 0 2", u, 2);
        assert_quantile("truncnormal -5 0 1 inf", u, 1);
        assert_quantile("truncnormal 0 1 2 2", u, 2);
        assert_quantile("exponential mean=0", u, 0);
        assert_quantile("exponential rate=inf", u, 0);
        assert_quantile("gamma 0 rate=1", u, 0);
        assert_quantile("gamma 2 scale=0", u, 0);
        assert_quantile("gamma 2 rate=inf", u, 0);
        assert_quantile("chi_squared 0", u, 0);
        assert_quantile("chi_squared 0 noncentrality=0", u, 0);
        assert_quantile("weibull 2 0", u, 0);
        assert_quantile("weibull inf 3", u, 3);
        assert_quantile("pareto inf 3", u, 3);
        assert_quantile("pareto 2 0", u, 0);
        assert_quantile("gumbel 3 0", u, 3);
        assert_quantile("gev 3 0 0.2", u, 3);
        assert_quantile("beta 0 2", u, 0);
        assert_quantile("beta 2 0", u, 1);
        assert_quantile("negative_binomial mean=0 size=2", u, 0);
        assert_quantile("negative_binomial mean=2 size=0", u, 0);
        assert_quantile("histogram 3,3 1", u, 3);
        assert_quantile("dirichlet 2", u, 1);
        assert_quantile("brownian 0", u, 0);
        assert_quantile("gamma 2 rate=1 lower=3 upper=3", u, 3);
        assert_quantile("gamma 0 rate=1 lower=0 upper=3", u, 0);
        assert_quantile("normal 1 0 lower=0", u, 1);
        assert_quantile("gumbel 1 0 lower=0 upper=2", u, 1);
        assert_quantile("triangular 3 3 3 lower=0", u, 3);
    }
}

TEST(a_discontinuity_belongs_to_the_lower_value) {
    assert_quantile("bernoulli 0.25", 0.75, 0);
    assert_quantile("bernoulli 0.25", 0.7500001, 1);
    assert_quantile("binomial 2 0.75", 0.0625, 0);
    assert_quantile("categorical 1,0,3", 0.25, 0);
    assert_quantile("categorical 1,0,3", 0.2500001, 2);
    assert_quantile("empirical 7,-1,5,5", 0.25, -1);
    assert_quantile("empirical 7,-1,5,5", 0.75, 5);
    assert_quantile("empirical 7,-1,5,5", 0.7500001, 7);
}

TEST(lists_of_any_length_give_each_item_its_probability) {
    for (int n = 1; n <= 40; n += 3) {
        g_autoptr(GString) weights = g_string_new("categorical 1");
        g_autoptr(GString) values = g_string_new("empirical 0");
        for (int k = 1; k < n; k++) {
            g_string_append_printf(weights, ",%d", k + 1);
            g_string_append_printf(values, ",%d", k * 41 % n); // a permutation
        }
        for (int k = 0; k < n; k++) {
            assert_quantile(weights->str, (k * (k + 1) + 0.01) / (n * (n + 1)), k);
            assert_quantile(weights->str, ((k + 1) * (k + 2) - 0.01) / (n * (n + 1)), k);
            assert_quantile(values->str, (k + 0.5) / n, k);
        }
    }
}

TEST(a_given_u_of_0_or_1_gives_the_bound_or_a_finite_value) {
    assert_quantile("uniform 0.1 0.3", 1, 0.3);
    assert_quantile("exponential rate=1", 0, 0);
    assert_quantile("exponential rate=1", 1, 53 * M_LN2);
    assert_quantile("beta 2 3", 1, 1);
    assert_quantile("binomial 50 0.1", 1, 50);
    assert_quantile("empirical 7,-1,5", 0, -1);
    assert_quantile("empirical 7,-1,5", 1, 7);
    assert_quantile("categorical 0,1,1,0", 0, 1);
    assert_quantile("categorical 0,1,1,0", 1, 2);

    static const char *const unbounded[] = {"normal 0 1",
                                            "lognormal 0 1",
                                            "truncnormal 0 1 -inf inf",
                                            "gamma 2 rate=1",
                                            "weibull 2 1",
                                            "gumbel 0 1",
                                            "student_t 0.5",
                                            "poisson 3",
                                            "brownian 1",
                                            "mvnormal 0 1",
                                            "pareto 2 1",
                                            "gev 0 1 0.1",
                                            "chi_squared 2 noncentrality=1",
                                            "negative_binomial mean=3 size=2",
                                            "gamma 2 rate=1 lower=1",
                                            "normal 0 1 lower=30"};
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(unbounded); i++) {
        g_autoptr(SampledInput) input =
            input_new(unbounded[i / 2],
                      (InputOptions){.source = SOURCE_EXPRESSION, .has_random_arguments = i % 2});
        double lowest = input_evaluate_at(input, 0), highest = input_evaluate_at(input, 1);
        if (!(isfinite(lowest) && isfinite(highest) && lowest < highest))
            fail_msg("%s runs from %g to %g", unbounded[i / 2], lowest, highest);
        assert_true(isnan(input_evaluate_at(input, -0.01)) &&
                    isnan(input_evaluate_at(input, 1.01)));
        assert_true(isnan(input_evaluate_at(input, NAN)));
    }
}

TEST(other_libraries_parameter_names_get_the_matching_suggestion) {
    static const char *const cases[][2] = {
        {"normal mu=0 sigma=1", "mean"},
        {"normal 0 sigma=1", "sd"},
        {"normal loc=0 scale=1", "mean"},
        {"normal 0 scale=1", "sd"},
        {"normal 0 1 min=0", "lower"},
        {"normal meen=0 sd=1", "mean"},
        {"uniform min=0 max=1", "low"},
        {"uniform lower=0 upper=1", "low"},
        {"lognormal meanlog=0 sdlog=1", "mu"},
        {"exponential scale=2", "mean"},
        {"exponential lambda=2", "rate"},
        {"gamma a=2 scale=1", "shape"},
        {"beta shape1=1 shape2=2", "a"},
        {"student_t nu=3", "df"},
        {"binomial size=3 prob=0.5", "n"},
        {"binomial 3 prob=0.5", "p"},
        {"poisson lam=3", "mean"},
        {"poisson mu=3", "mean"},
        {"chi_squared 3 ncp=1", "noncentrality"},
        {"negative_binomial mu=3 size=2", "mean"},
        {"triangular left=0 mode=1 right=2", "low"},
        {"mvnormal 0 Sigma=1", "cov"},
        {"categorical p=1,2", "weights"},
        {"normal 0 1 v=2", ""},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(SampledInput) input = input_try_new(cases[i][0], (InputOptions){});
        assert_false(input->is_accepted);
        assert_string_equal(input->error.suggestion_count ? input->error.suggestions[0].name : "",
                            cases[i][1]);
    }
}

TEST(limits_of_a_shape_give_the_limiting_distribution) {
    assert_quantile("gev 1 2 0", 0.3, 1 - 2 * log(-log(0.3)));
    assert_quantile("student_t inf", 0.975, 1.9599639845400538);
    assert_quantile("negative_binomial mean=4 size=inf", 0.5, 4);
    // With df = 0, the value is 0 with probability exp(-noncentrality / 2) = 0.368.
    assert_quantile("chi_squared 0 noncentrality=2", 0.367, 0);
    assert_quantile("chi_squared 0 noncentrality=2", 0.5, 0.7934451320402373);
}

TEST(a_histogram_is_uniform_within_each_bin) {
    assert_quantile("histogram 0,1,2,6 1,0,3", 0.125, 0.5);
    assert_quantile("histogram 0,1,2,6 1,0,3", 0.25, 1);
    assert_quantile("histogram 0,1,2,6 1,0,3", 0.625, 4);
    assert_quantile("histogram 0,1,2,6 0,1,0", 0, 1);
    assert_quantile("histogram 0,1,2,6 0,1,0", 1, 2);
    assert_quantile("histogram 0,1,2,6 1,0,3 lower=0.5 upper=4", 0.125, 0.75);
    assert_quantile("histogram 0,1,2,6 1,0,3 lower=0.5 upper=4", 0.625, 3);
    assert_quantile("histogram 0,1,2,6 1,0,3 lower=-5 upper=50", 0.625, 4);
}

// The expected values are from mpmath, at the exact tail probabilities of the scores.
TEST(a_normal_cdf_keeps_both_tails) {
    static const struct {
        const char *text;
        double score, expected;
    } cases[] = {
        {"exponential rate=1", -9, 1.1285884059538405e-19},
        {"exponential rate=1", 1, 1.8410216450092636},
        {"exponential rate=1", 9, 43.628149113332114},
        {"exponential rate=1", 50, 1254.8313611394199},
        {"weibull 2 1", 9, 6.605160793904424},
        {"weibull 100 1", -50, 3.5508852783081895e-06},
        {"pareto 2 1", 9, 2976680399.548073},
        {"gumbel 0 1", 9, 43.628149113332114},
        {"gumbel 0 1", -9, -3.7757025638962687},
        {"lognormal 0 1", 12, 162754.79141900392},
        {"normal 0 1 lower=0", 12, 12.057234557007263},
        {"gamma 3 rate=1", 1, 4.637859623455245},
        {"gamma 3 rate=1", 8, 41.83557261007254},
        {"gamma 3 rate=1", 50, 1268.430862457839},
        {"student_t 4", 12, 202716968.95770493},
        {"student_t 4", -1, -1.1416266290909542},
        {"poisson 3", 1, 5.0},
        {"poisson 3", 12, 42.0},
        {"bernoulli 1e-20", 9, 0.0},
        {"bernoulli 1e-20", 10, 1.0},
    };
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(cases); i++) {
        InputOptions options = {.has_random_arguments = i % 2, .source = SOURCE_NORMAL_CDF};
        g_autoptr(SampledInput) input = input_new(cases[i / 2].text, options);
        double x = NAN, expected = cases[i / 2].expected;
        input->point[0] = cases[i / 2].score;
        input_evaluate_rows(input, 1, &x);
        if (!(fabs(x - expected) <= 1e-12 * fabs(expected)))
            fail_msg("%s at score %g is %.17g; expected %.17g", cases[i / 2].text, input->point[0],
                     x, expected);
    }
}

TEST(student_t_is_exactly_odd) {
    g_autoptr(SampledInput) input = input_new("student_t 3", (InputOptions){});
    const Function *function = graph_get_node(input->graph, input->values[0])->function;
    assert_true(function->odd && function->finite_moments == 3);
    for (int k = 1; k <= 53; k++)
        assert_near(input_evaluate_at(input, ldexp(1, -k)),
                    -input_evaluate_at(input, 1 - ldexp(1, -k)), 0);
}

TEST(equal_parameters_share_a_table_and_tables_count_as_nodes) {
    InputOptions options = {.shape = {1, {4}}, .node_limit = 1000};
    g_autoptr(SampledInput) equal = input_new("gamma 2,2,2,2 rate=1", options);
    g_autoptr(SampledInput) unequal = input_new("gamma 2,3,4,5 rate=1", options);
    assert_false(graph_is_exhausted(equal->graph));
    assert_true(graph_is_exhausted(unequal->graph));
}

TEST_MAIN(cmocka_unit_test(invalid_arguments_are_named),
          cmocka_unit_test(invalid_parameters_are_rejected_if_constant_and_fail_otherwise),
          cmocka_unit_test(arguments_broadcast_by_rows_and_columns),
          cmocka_unit_test(degenerate_distributions_give_their_only_value),
          cmocka_unit_test(a_discontinuity_belongs_to_the_lower_value),
          cmocka_unit_test(lists_of_any_length_give_each_item_its_probability),
          cmocka_unit_test(a_given_u_of_0_or_1_gives_the_bound_or_a_finite_value),
          cmocka_unit_test(other_libraries_parameter_names_get_the_matching_suggestion),
          cmocka_unit_test(limits_of_a_shape_give_the_limiting_distribution),
          cmocka_unit_test(a_histogram_is_uniform_within_each_bin),
          cmocka_unit_test(a_normal_cdf_keeps_both_tails),
          cmocka_unit_test(student_t_is_exactly_odd),
          cmocka_unit_test(equal_parameters_share_a_table_and_tables_count_as_nodes))
