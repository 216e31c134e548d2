// Sobol' indices of groups, of pairs and of dependent inputs, against closed forms.
#include "jobs.h"

#define NETS "'method': 'rqmc', 'points': 8192, 'seed': 1"

// Its terms are orthogonal, with variances 1, 4, 9, 16 and 25.
#define POLYNOMIAL                                                                                 \
    "'model': 'x[3] ~ normal(0, 1); y ~ normal(0, 1); "                                            \
    "x[0] + 2 * y + 3 * x[0] * x[1] + 4 * x[2] * y + 5 * x[0] * x[2] * y', "

// The tolerance is two half-widths, which a correct estimate exceeds for about 1 seed in 1,000.
static void assert_index(double estimate, Interval interval, double expected) {
    assert_near(interval.high - interval.low, 0, 0.12);
    assert_near(estimate, expected, interval.high - interval.low);
}

static void assert_row(const SensitivityEstimate *row, const char *input, double first,
                       double total) {
    assert_string_equal(row->input, input);
    assert_index(row->first, row->first_interval, first);
    assert_index(row->total, row->total_interval, total);
}

TEST(a_group_replaces_its_members) {
    g_autoptr(Outcome) outcome =
        RUN(POLYNOMIAL "'sensitivity': {'groups': {'g': ['y', 'x[2]']}}, " NETS);
    const Estimate *output = get_output(outcome, 0);
    assert_int_equal(output->sensitivity_count, 3);
    assert_int_equal(outcome->result->evaluations, 5 * 16 * 8192);
    assert_row(&output->sensitivity[0], "x[0]", 1. / 55, 35. / 55);
    assert_row(&output->sensitivity[1], "x[1]", 0, 9. / 55);
    assert_row(&output->sensitivity[2], "g", 20. / 55, 45. / 55);
}

TEST(second_order_indices_exclude_lower_and_higher_orders) {
    g_autoptr(Outcome) outcome = RUN(POLYNOMIAL "'sensitivity': {'order': 2}, " NETS);
    const Estimate *output = get_output(outcome, 0);
    const double expected[] = {9. / 55, 0, 0, 0, 0, 16. / 55};
    assert_int_equal(output->sensitivity_count, 4);
    assert_int_equal(output->interaction_count, G_N_ELEMENTS(expected));
    for (size_t i = 0; i < G_N_ELEMENTS(expected); i++)
        assert_index(output->interactions[i].estimate, output->interactions[i].interval,
                     expected[i]);
    assert_string_equal(output->interactions[4].inputs[0], "x[1]");
    assert_string_equal(output->interactions[4].inputs[1], "y");
    assert_near(output->interactions[4].estimate, 0, 1e-12);
}

TEST(groups_have_second_order_indices) {
    g_autoptr(Outcome) outcome =
        RUN(POLYNOMIAL "'sensitivity': {'groups': {'x': 'x'}, 'order': 2}, " NETS);
    const Estimate *output = get_output(outcome, 0);
    assert_int_equal(output->interaction_count, 1);
    assert_row(&output->sensitivity[0], "x", 10. / 55, 51. / 55);
    assert_index(output->interactions->estimate, output->interactions->interval, 41. / 55);
}

#define DEPENDENT                                                                                  \
    "'model': 'a ~ normal(0, 1); c ~ normal(0, 1); b ~ normal(0.9 * a, sqrt(0.19)); a + b + c', "

TEST(dependent_inputs_get_a_diagnostic_and_a_joint_index) {
    g_autoptr(Outcome) outcome = RUN(DEPENDENT "'sensitivity': true, " NETS);
    const Estimate *output = get_output(outcome, 0);
    assert_true(has_diagnostic(outcome, "dependent_inputs"));
    assert_int_equal(output->sensitivity_count, 4);
    assert_row(&output->sensitivity[2], "b", 0.19 / 4.8, 0.19 / 4.8);
    assert_row(&output->sensitivity[3], "a, b", 3.8 / 4.8, 3.8 / 4.8);

    g_autoptr(Outcome) grouped =
        RUN(DEPENDENT "'sensitivity': {'groups': {'g': ['a', 'b']}}, " NETS);
    assert_false(has_diagnostic(grouped, "dependent_inputs"));
    assert_int_equal(get_output(grouped, 0)->sensitivity_count, 2);

    g_autoptr(Outcome) samples =
        RUN(DEPENDENT "'sensitivity': true, 'method': 'iid', 'budget': 500");
    assert_int_equal(samples->result->evaluations, 498);
}

TEST(dependence_passes_through_arguments_and_not_through_control_flow) {
    static const struct {
        const char *model, *last_row;
    } cases[] = {
        {"a ~ uniform(1, 2); b ~ gamma(a, rate=1); c ~ poisson(b); d ~ normal(0, 1); c + d",
         "a, b, c"},
        {"x = 0; for i in range(300) { a ~ normal(x / 300, 1); b ~ normal(0, 1); x = b }; a",
         "a, b"},
        {"a ~ normal(0, 1); t = 0; if a > 0 { b ~ normal(0, 1); t = b }; t", "b"},
        {"t = 0; for i in range(300) { a ~ uniform(0, 1); b ~ uniform(0, 1); t += a * b; "
         "if t > 1 { break } }; t",
         "b"},
        {"a ~ normal(0, 1); b ~ normal(0, 1); c ~ gamma(2, rate=1, u=normal_cdf(a + b)); c", "b"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Outcome) outcome = RUN(
            "'model': '%s', 'sensitivity': true, 'method': 'rqmc', 'points': 4", cases[i].model);
        const Estimate *output = get_output(outcome, 0);
        assert_string_equal(output->sensitivity[output->sensitivity_count - 1].input,
                            cases[i].last_row);
    }
}

TEST(invalid_options_name_their_field) {
    static const char *const options[][2] = {
        {"'order': 3", "sensitivity.order"},
        {"'groups': {'g': ['z']}", "sensitivity.groups.g"},
        {"'groups': {'g': []}", "sensitivity.groups.g"},
        {"'groups': {'y': ['x']}", "sensitivity.groups.y"},
        {"'groups': {'g': ['x'], 'h': ['x[1]']}", "sensitivity.groups.h"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++)
        assert_string_equal(REJECT(POLYNOMIAL "'sensitivity': {%s}, " NETS, options[i][0]).field,
                            options[i][1]);
    assert_int_equal(
        REJECT("'model': 'x[200] ~ normal(0, 1); sum(x)', 'sensitivity': {'order': 2}, " NETS).code,
        ERROR_LIMIT_EXCEEDED);
}

TEST_MAIN(cmocka_unit_test(a_group_replaces_its_members),
          cmocka_unit_test(second_order_indices_exclude_lower_and_higher_orders),
          cmocka_unit_test(groups_have_second_order_indices),
          cmocka_unit_test(dependent_inputs_get_a_diagnostic_and_a_joint_index),
          cmocka_unit_test(dependence_passes_through_arguments_and_not_through_control_flow),
          cmocka_unit_test(invalid_options_name_their_field))
