// Expected shortfalls, and targets on quantiles, from the spec to the result.
#include <stdlib.h>

#include "jobs.h"

// The tolerance is the interval's width, which a correct estimate exceeds for about 1 seed in
// 1,000.
static void assert_estimate(QuantileEstimate estimate, double expected, double max_width) {
    double width = estimate.interval.high - estimate.interval.low;
    assert_near(width, 0, max_width);
    assert_near(estimate.estimate, expected, width + 1e-12);
}

TEST(every_method_estimates_shortfalls) {
    static const char *const methods[] = {"'iid', 'budget': 240000", "'rqmc', 'points': 4096",
                                          "'antithetic', 'budget': 240000"};
    for (size_t i = 0; i < G_N_ELEMENTS(methods); i++) {
        g_autoptr(Outcome) outcome =
            RUN("'model': 'x ~ exponential(mean=2); b ~ bernoulli(0.005); c ~ binomial(2, 0.5)', "
                "'outputs': ['x', 'b', 'c'], 'quantiles': 0.9, 'expected_shortfall': [0.99, 0.5], "
                "'seed': 1, 'method': %s",
                methods[i]);
        const Estimate *x = get_output(outcome, 0);
        assert_int_equal(x->quantile_count, 1);
        assert_int_equal(x->shortfall_count, 2);
        assert_estimate(x->quantiles[0], 2 * log(10), 0.1);
        assert_estimate(x->shortfalls[0], 2 * log(100) + 2, 0.4);
        assert_estimate(x->shortfalls[1], 2 * log(2) + 2, 0.05);
        assert_estimate(get_output(outcome, 1)->shortfalls[0], 0.5, 0.1);
        assert_estimate(get_output(outcome, 2)->shortfalls[0], 2, 1e-9);
        assert_estimate(get_output(outcome, 2)->shortfalls[1], 1.5, 0.02);
    }
}

static int compare_descending(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x < y) - (x > y);
}

// The sketch's error must be far below the statistical one, also when chunks are merged.
TEST(a_shortfall_is_the_mean_of_the_highest_evaluations) {
    enum { COUNT = 400000 };
    g_autoptr(Plan) plan = PLAN("'model': '" UNIFORM "1e6 + u^-0.25', 'method': 'iid', 'seed': 1, "
                                "'budget': %d, 'expected_shortfall': [0.5, 0.99]",
                                COUNT);
    g_autofree double *values = g_new(double, COUNT);
    g_autoptr(GString) units = g_string_new(nullptr);
    g_autoptr(Outcome) outcome = run_with_checkpoints(plan, units);
    char *cursor = units->str;
    for (size_t i = 0; i < COUNT; i++) {
        while (*cursor++ != '[')
            ;
        g_autofree char *number = g_strndup(cursor, 24);
        values[i] = g_ascii_strtod(number, nullptr) - 1e6;
    }
    qsort(values, COUNT, sizeof *values, compare_descending);
    for (size_t k = 0; k < 2; k++) {
        QuantileEstimate shortfall = get_output(outcome, 0)->shortfalls[k];
        double tail_count = round(COUNT * (1 - shortfall.p)), sum = 0;
        for (size_t i = 0; i < (size_t)tail_count; i++)
            sum += values[i];
        assert_near(shortfall.estimate - 1e6, sum / tail_count,
                    (shortfall.interval.high - shortfall.interval.low) / 200);
    }
}

TEST(a_shortfall_has_no_interval_without_a_sampled_tail_or_a_mean) {
    g_autoptr(Outcome) sparse = RUN("'model': 'z ~ normal(0, 1); z', 'method': 'iid', 'seed': 1, "
                                    "'budget': 800, 'expected_shortfall': [0.9, 0.99]");
    assert_false(isnan(get_output(sparse, 0)->shortfalls[0].interval.low));
    assert_true(isnan(get_output(sparse, 0)->shortfalls[1].interval.low));
    assert_true(has_diagnostic(sparse, "rare_event"));
    g_autoptr(Outcome) heavy = RUN("'model': '" UNIFORM "u^-2', 'method': 'iid', 'seed': 1, "
                                   "'budget': 20000, 'expected_shortfall': 0.9");
    assert_true(isnan(get_output(heavy, 0)->shortfalls[0].interval.low));
    assert_string_equal(REJECT("'model': '" UNIFORM
                               "u', 'method': 'iid', 'budget': 99, 'expected_shortfall': [0.5, 1]")
                            .field,
                        "expected_shortfall[1]");
}

#define AUTO_SPEC                                                                                  \
    "'model': 'z[4] ~ normal(0, 0.5); x = sum(z); y = z[0]', 'outputs': ['x', 'y'], 'seed': 1, "   \
    "'method': 'auto', 'target': {'absolute': 0.01, 'outputs': 'x'}, "

TEST(auto_sizes_a_run_for_its_quantiles_and_shortfalls) {
    g_autoptr(Outcome) quantile = RUN(AUTO_SPEC "'budget': 1e8, 'quantiles': 0.99");
    assert_estimate(get_output(quantile, 0)->quantiles[0], 2.3263478740408408, 0.02);
    assert_false(has_diagnostic(quantile, "target_not_met"));
    g_autoptr(Outcome) shortfall = RUN(AUTO_SPEC "'budget': 1e8, 'expected_shortfall': 0.99");
    assert_estimate(get_output(shortfall, 0)->shortfalls[0], 2.665214220345808, 0.02);
    assert_false(has_diagnostic(shortfall, "target_not_met"));
}

TEST(a_quantile_that_misses_the_target_is_reported) {
    g_autoptr(Outcome) outcome = RUN(AUTO_SPEC "'budget': 30000, 'quantiles': 0.999");
    size_t miss_count = 0;
    for (size_t i = 0; i < outcome->result->diagnostic_count; i++) {
        const Diagnostic *diagnostic = &outcome->result->diagnostics[i];
        if (!g_str_equal(diagnostic->code, "target_not_met"))
            continue;
        assert_string_equal(diagnostic->output, "x");
        assert_non_null(strstr(diagnostic->message, "0.999 quantile"));
        miss_count++;
    }
    assert_int_equal(miss_count, 1);
}

TEST_MAIN(cmocka_unit_test(every_method_estimates_shortfalls),
          cmocka_unit_test(a_shortfall_is_the_mean_of_the_highest_evaluations),
          cmocka_unit_test(a_shortfall_has_no_interval_without_a_sampled_tail_or_a_mean),
          cmocka_unit_test(auto_sizes_a_run_for_its_quantiles_and_shortfalls),
          cmocka_unit_test(a_quantile_that_misses_the_target_is_reported))
