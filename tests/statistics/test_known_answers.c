// Tests the engine's estimates against closed-form results.
#include <sys/resource.h>

#include "unit/engine/jobs.h"

#define GRID "'method': 'rqmc', 'design': 'lattice', 'points': 8, 'seed': 1, "

enum { NET_COUNT = 40000 }; // gives the nets' variance to within 1%

static double get_net_variance(const Outcome *outcome) {
    return pow(get_output(outcome, 0)->mcse, 2) * (double)outcome->result->units;
}

// Storing all points would take 13 GB, and one net 800 MB. Sanitizers distort memory use and speed.
TEST(large_run_uses_bounded_memory) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    skip();
#endif
    g_autoptr(Outcome) outcome = RUN("'model': 'u[100] ~ uniform(0, 1); sum(u)', 'method': 'rqmc', "
                                     "'points': 1048576, 'replicates': 16, 'seed': 1");
    const double mcse = sqrt(100 / (12 * 0x1p60) / 16);
    assert_near(get_output(outcome, 0)->estimate, 50, 4 * mcse);
    assert_near(get_output(outcome, 0)->mcse / mcse, 1, 0.6);
    struct rusage usage;
    assert_int_equal(getrusage(RUSAGE_SELF, &usage), 0);
    assert_in_range(usage.ru_maxrss, 1, 100000000 / 1024);
}

TEST(paired_square_has_known_moments) {
    g_autoptr(Outcome) outcome =
        RUN("'model': '" UNIFORM "u^2', 'method': 'antithetic', 'budget': 2e6, 'seed': 1");
    const Estimate *f = get_output(outcome, 0);
    assert_near(f->estimate, 1. / 3, 4 * f->mcse);
    assert_near(f->sd * f->sd * 45 / 4, 1, 0.004);
    assert_near(f->mcse * f->mcse * 1e6 * 180, 1, 0.004);
    assert_near(f->correlation, -7. / 8, 5e-4);
    assert_near(f->variance_ratio, 1. / 8, 5e-4);
}

TEST(paired_linear_function_is_exact) {
    g_autoptr(Outcome) outcome =
        RUN("'model': '" UNIFORM "u', 'method': 'antithetic', 'budget': 1000, 'seed': 1");
    const Estimate *f = get_output(outcome, 0);
    assert_true(f->exact && f->estimate == 0.5 && f->mcse == 0 &&
                interval_contains(f->interval, 0.5));
    assert_int_equal(outcome->result->diagnostic_count, 0);
}

TEST(shifted_grid_has_known_variance) {
    g_autoptr(Outcome) outcome = RUN(GRID "'model': '" UNIFORM "u', 'replicates': %d", NET_COUNT);
    assert_near(get_net_variance(outcome) * 12 * 8 * 8, 1, 0.02);
    assert_near(get_output(outcome, 0)->variance_ratio, 384. / 3072, 0.0025);
    assert_near(get_output(outcome, 0)->sd, sqrt(1. / 12), 1e-3);
}

TEST(grid_error_comes_from_frequencies_divisible_by_its_size) {
    g_autoptr(Outcome) aliased =
        RUN(GRID "'model': '" UNIFORM "sin(2*pi*8*u)', 'replicates': %d", NET_COUNT);
    assert_near(get_net_variance(aliased), 0.5, 0.01);
    assert_near(get_output(aliased, 0)->variance_ratio, 8, 1e-3);
    assert_true(has_diagnostic(aliased, "worse_than_iid"));

    g_autoptr(Outcome) cancelled = RUN(GRID "'model': '" UNIFORM "cos(2*pi*9*u)'");
    assert_near(get_output(cancelled, 0)->estimate, 0, 1e-14);
    assert_true(interval_contains(get_output(cancelled, 0)->interval, 0));
    assert_true(has_diagnostic(cancelled, "precision_limited"));

    // A wave of amplitude a is two terms with |c| = a / 2.
    g_autoptr(Outcome) mixed =
        RUN(GRID "'replicates': %d, 'model': '" UNIFORM
                 "t = 2*pi*u; 5 + 7*cos(3*t) + 2*cos(8*t) + 9*sin(12*t) + 3*sin(24*t)'",
            NET_COUNT);
    assert_near(get_net_variance(mixed) / (2 * 1 + 2 * 2.25), 1, 0.025);
}

TEST(nested_scramble_has_known_variance_in_any_base) {
    const char *designs[] = {"'sobol'", "'faure', 'base': 3", "'faure', 'base': 5"};
    const int sizes[] = {16, 27, 25};
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        const char *spec = "'method': 'rqmc', 'seed': 2, 'replicates': 20000, 'design'";
        double bound = 1 / (12 * pow(sizes[i], 3));
        g_autoptr(Outcome) line =
            RUN("%s: %s, 'points': %d, 'model': '" UNIFORM "u'", spec, designs[i], sizes[i]);
        assert_near(get_net_variance(line) / bound, 1, 0.04);
        // Its slope is at most 3, and its mean square slope is about half of 9.
        g_autoptr(Outcome) wave =
            RUN("%s: %s, 'points': %d, 'model': '" UNIFORM "sin(3*u)'", spec, designs[i], sizes[i]);
        assert_near(get_net_variance(wave) / bound, 4.5 + 0.75 * sin(6), 0.2);
    }
}

TEST(keister_matches_known_values) {
    const double means[] = {[3] = 2.168309102165481, [9] = -71.63323428022507};
    for (int d = 3; d <= 9; d += 6) {
        g_autoptr(Outcome) outcome =
            RUN("'model': 'z[%d] ~ normal(0, 1); pi^(%d/2) * cos(norm(z) / sqrt(2))', "
                "'method': 'rqmc', 'points': 16384, 'seed': 3",
                d, d);
        const Estimate *f = get_output(outcome, 0);
        assert_near(f->estimate, means[d], 4 * f->mcse);
        assert_true(f->mcse < 2e-4 * fabs(means[d]));
    }
}

// For x = u: E x = 1/2, Var x = 1/12, E x^2 = 1/3, Var x^2 = 4/45, and their covariance is 1/12.
TEST(the_delta_method_has_its_variance_bias_and_covariance) {
    g_autoptr(Outcome) outcome =
        RUN("'model': '" UNIFORM "x = u; xx = u^2', 'outputs': ['x', 'xx'], 'method': 'iid', "
            "'budget': 1e6, 'seed': 4, 'derived': {'v': 'xx - x^2', 'r': '1 / x'}");
    const Estimate *v = get_output(outcome, 2), *r = get_output(outcome, 3);
    assert_near(v->estimate, 1. / 12, 4 * v->mcse);
    assert_near(v->mcse * v->mcse * 1e6 * 180, 1, 0.01);
    assert_near(v->bias * 1e6 * 12, -1, 0.01);
    assert_near(r->mcse * r->mcse * 1e6, 16. / 12, 0.01);
    assert_near(r->bias * 1e6, 8. / 12, 0.01);
    assert_near(outcome->result->covariance[3 * 4 + 1] * 1e6, -4. / 12, 0.003);
    assert_near(outcome->result->covariance[3 * 4 + 2] * 1e6, 0, 0.001);
    assert_int_equal(outcome->result->diagnostic_count, 0);
}

static const char *const ALL_METHODS[] = {
    "'method': 'iid', 'budget': 16",
    "'method': 'iid', 'budget': 4000",
    "'method': 'antithetic', 'budget': 4000",
    "'method': 'rqmc', 'points': 256",
    "'method': 'rqmc', 'points': 65536, 'replicates': 2",
    "'method': 'rqmc', 'points': 256, 'design': 'lattice'",
    "'method': 'auto', 'budget': 1e5, 'target': {'absolute': 0.01}",
};

static bool is_binomial_value(double x) {
    return x == 0 || x == 1 || x == 2;
}

static bool is_mixture_value(double x) {
    return x == 0 || (x >= 10 && x <= 11);
}

// Each probability but the last is at a jump of a distribution function, and stratified designs put
// exactly that fraction of their points below it.
TEST(quantiles_and_their_bounds_are_possible_values) {
    const struct {
        const char *model;
        bool (*is_possible)(double);
    } cases[] = {
        {"k ~ binomial(2, 0.5); k", is_binomial_value},
        {UNIFORM "(u > 0.5) * (10 + u)", is_mixture_value},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases) * G_N_ELEMENTS(ALL_METHODS) * 10; i++) {
        size_t index = i % G_N_ELEMENTS(cases);
        g_autoptr(Outcome) outcome =
            RUN("'model': '%s', %s, 'seed': %zu, 'quantiles': [0.25, 0.5, 0.75, 0.6]",
                cases[index].model, ALL_METHODS[i % G_N_ELEMENTS(ALL_METHODS)], i);
        assert_int_equal(get_output(outcome, 0)->quantile_count, 4);
        for (size_t k = 0; k < 4; k++) {
            QuantileEstimate quantile = get_output(outcome, 0)->quantiles[k];
            assert_true(cases[index].is_possible(quantile.estimate));
            assert_true(isnan(quantile.interval.low) ||
                        (cases[index].is_possible(quantile.interval.low) &&
                         cases[index].is_possible(quantile.interval.high)));
        }
    }
}

// The quantile is the least value whose distribution function is at least p.
TEST(binomial_quantiles_match_the_definition) {
    g_autoptr(Outcome) outcome =
        RUN("'model': 'k ~ binomial(2, 0.5); k', 'method': 'rqmc', 'points': 1024, 'seed': 1, "
            "'quantiles': [0.25, 0.26, 0.75, 0.76]");
    const double expected[] = {0, 1, 1, 2};
    for (size_t k = 0; k < G_N_ELEMENTS(expected); k++) {
        assert_near(get_output(outcome, 0)->quantiles[k].estimate, expected[k], 0);
        assert_true(interval_contains(get_output(outcome, 0)->quantiles[k].interval, expected[k]));
    }
}

TEST(rounding_error_has_no_sobol_indices) {
    const char *spec =
        "'sensitivity': true, 'seed': 1, 'model': 'x ~ normal(0, 1); y ~ normal(0, 1);";
    const char *const constants[] = {"sin(x)^2 + cos(x)^2 + 0 * y", "exp(x + y) / exp(x) / exp(y)",
                                     "1e9 + 1e-7 * (x + y)"};
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(constants); i++) {
        g_autoptr(Outcome) outcome =
            RUN("%s %s', %s", spec, constants[i / 2], ALL_METHODS[i % 2 ? 1 : 3]);
        const SensitivityEstimate *index = get_output(outcome, 0)->sensitivity;
        assert_true(isnan(index->first) && isnan(index->total));
        assert_true(isnan(index->first_interval.low) && isnan(index->total_interval.low));
        assert_true(has_diagnostic(outcome, "precision_limited"));
    }
    // Here rounding is about 1e-5 of the variance, and the nets' own error is smaller.
    g_autoptr(Outcome) outcome =
        RUN("%s 1e9 + 1e-5 * x + 0 * y', 'method': 'rqmc', 'points': 65536", spec);
    assert_true(interval_contains(get_output(outcome, 0)->sensitivity->first_interval, 1));
    assert_true(interval_contains(get_output(outcome, 0)->sensitivity->total_interval, 1));
}

TEST_MAIN(cmocka_unit_test(quantiles_and_their_bounds_are_possible_values),
          cmocka_unit_test(binomial_quantiles_match_the_definition),
          cmocka_unit_test(rounding_error_has_no_sobol_indices),
          cmocka_unit_test(large_run_uses_bounded_memory),
          cmocka_unit_test(paired_square_has_known_moments),
          cmocka_unit_test(paired_linear_function_is_exact),
          cmocka_unit_test(shifted_grid_has_known_variance),
          cmocka_unit_test(grid_error_comes_from_frequencies_divisible_by_its_size),
          cmocka_unit_test(nested_scramble_has_known_variance_in_any_base),
          cmocka_unit_test(keister_matches_known_values),
          cmocka_unit_test(the_delta_method_has_its_variance_bias_and_covariance))
