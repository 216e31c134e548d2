// Controls, derived values, quantiles and sensitivity, from the spec to the result.
#include "jobs.h"

static const char *const methods[] = {"'iid', 'budget': 240000", "'rqmc', 'points': 4096",
                                      "'antithetic', 'budget': 240000"};
enum { METHODS_WITHOUT_PAIRS = 2 };

// The tolerance is two half-widths, which a correct estimate exceeds for about 1 seed in 1,000.
static void assert_estimate(double estimate, Interval interval, double expected, double max_width) {
    double width = interval.high - interval.low;
    assert_near(width, 0, max_width);
    assert_near(estimate, expected, width + 1e-12);
}

TEST(the_control_u_divides_the_variance_of_its_square_by_sixteen) {
    static const char *const coefficients[] = {", 'coefficient': 1", ""};
    for (size_t i = 0; i < G_N_ELEMENTS(coefficients); i++) {
        g_autoptr(Outcome) outcome =
            RUN("'model': '" UNIFORM "u^2', 'method': 'iid', 'budget': 1e6, 'seed': 1, "
                "'controls': {'output': 'value', 'control': 'u', 'mean': 0.5%s}",
                coefficients[i]);
        assert_int_equal(outcome->result->output_count, 1);
        assert_near(get_output(outcome, 0)->variance_ratio, 1.0 / 16, 0.001);
        assert_estimate(get_output(outcome, 0)->estimate, get_output(outcome, 0)->interval, 1.0 / 3,
                        4e-4);
    }
}

TEST(every_method_estimates_a_variance_and_quantiles) {
    for (size_t i = 0; i < G_N_ELEMENTS(methods); i++) {
        g_autoptr(Outcome) outcome =
            RUN("'model': 'x ~ exponential(mean=2); xx = x^2', 'outputs': ['x', 'xx'], 'seed': 1, "
                "'derived': {'variance': 'xx - x^2'}, 'quantiles': [0.5, 0.99], 'method': %s",
                methods[i]);
        const Estimate *variance = get_output(outcome, 2);
        assert_string_equal(variance->name, "variance");
        assert_estimate(variance->estimate, variance->interval, 4, 0.12);
        const QuantileEstimate *quantiles = get_output(outcome, 0)->quantiles;
        assert_estimate(quantiles[0].estimate, quantiles[0].interval, 2 * log(2), 0.03);
        assert_estimate(quantiles[1].estimate, quantiles[1].interval, 2 * log(100), 0.3);
    }
}

TEST(a_posterior_dominated_by_few_draws_has_no_interval) {
#define POSTERIOR                                                                                  \
    "'model': 'b[6] ~ normal(0, 3); w = exp(-%d * sum(softplus(b - 1) + softplus(1 - b) - 1.3)); " \
    "wb = w * b[0]', 'outputs': ['w', 'wb'], 'derived': {'mean': 'wb / w'}, 'seed': 1, "           \
    "'method': 'rqmc', 'points': 4096"
    for (int observations = 100; observations <= 100000; observations *= 1000) {
        g_autoptr(Outcome) outcome = RUN(POSTERIOR, observations);
        assert_true(has_diagnostic(outcome, "dominated"));
        assert_true(isnan(get_output(outcome, 2)->interval.low));
    }
}

static void assert_indices(const SensitivityEstimate *index, const char *input, double first,
                           double total) {
    assert_string_equal(index->input, input);
    assert_estimate(index->first, index->first_interval, first, 0.05);
    assert_estimate(index->total, index->total_interval, total, 0.05);
}

TEST(ishigami_has_its_closed_form_indices) {
    double b = 0.1 * pow(G_PI, 4), v1 = pow(1 + b / 5, 2) / 2, v2 = 49.0 / 8;
    double v13 = b * b * 8 / 225, v = v1 + v2 + v13;
    for (size_t i = 0; i < METHODS_WITHOUT_PAIRS; i++) {
        g_autoptr(Outcome) outcome =
            RUN("'model': 'a ~ uniform(-pi, pi); b ~ uniform(-pi, pi); c ~ uniform(-pi, pi); "
                "sin(a) + 7 * sin(b)^2 + 0.1 * c^4 * sin(a)', 'sensitivity': true, 'seed': 1, "
                "'method': %s",
                methods[i]);
        assert_int_equal(outcome->result->evaluations, i ? 5 * 16 * 4096 : 240000);
        const SensitivityEstimate *indices = get_output(outcome, 0)->sensitivity;
        assert_indices(&indices[0], "a", v1 / v, (v1 + v13) / v);
        assert_indices(&indices[1], "b", v2 / v, v2 / v);
        assert_indices(&indices[2], "c", 0, v13 / v);
    }
}

TEST(the_g_function_has_an_index_for_each_element) {
    g_autoptr(Outcome) outcome = RUN(
        "'model': 'x[4] ~ uniform(0, 1); a = [0, 1, 2, 3]; prod((abs(4*x - 2) + a) / (1 + a))', "
        "'sensitivity': true, 'seed': 1, 'method': 'rqmc', 'points': 4096");
    double partial_variances[4], product = 1;
    for (int i = 0; i < 4; i++)
        product *= 1 + (partial_variances[i] = 1 / (3.0 * (1 + i) * (1 + i)));
    assert_int_equal(get_output(outcome, 0)->sensitivity_count, 4);
    for (int i = 0; i < 4; i++)
        assert_indices(&get_output(outcome, 0)->sensitivity[i], (char[]){'x', '[', '0' + i, ']', 0},
                       partial_variances[i] / (product - 1),
                       partial_variances[i] * product / (1 + partial_variances[i]) / (product - 1));
}

TEST(a_path_is_one_input) {
    g_autoptr(Outcome) outcome =
        RUN("'model': 'W[4096] ~ brownian(3, construction=\\\"increments\\\"); z ~ normal(0, 1); "
            "W[-1] + z', 'sensitivity': true, 'seed': 1, 'method': 'iid', 'budget': 16000");
    const Estimate *output = get_output(outcome, 0);
    assert_int_equal(output->sensitivity_count, 2);
    assert_estimate(output->sensitivity[0].total, output->sensitivity[0].total_interval, 0.75, 0.2);
    assert_estimate(output->sensitivity[1].first, output->sensitivity[1].first_interval, 0.25, 0.2);
}

TEST(sensitivity_does_not_change_the_estimate) {
#define PRODUCT "'model': 'x[3] ~ normal(1, 1); prod(x)', 'seed': 1, 'method': 'rqmc', 'points': 64"
    g_autoptr(Outcome) plain = RUN(PRODUCT), indexed = RUN(PRODUCT ", 'sensitivity': true");
    assert_near(get_output(indexed, 0)->estimate, get_output(plain, 0)->estimate, 1e-15);
}

TEST_MAIN(cmocka_unit_test(the_control_u_divides_the_variance_of_its_square_by_sixteen),
          cmocka_unit_test(every_method_estimates_a_variance_and_quantiles),
          cmocka_unit_test(a_posterior_dominated_by_few_draws_has_no_interval),
          cmocka_unit_test(ishigami_has_its_closed_form_indices),
          cmocka_unit_test(the_g_function_has_an_index_for_each_element),
          cmocka_unit_test(a_path_is_one_input),
          cmocka_unit_test(sensitivity_does_not_change_the_estimate))
