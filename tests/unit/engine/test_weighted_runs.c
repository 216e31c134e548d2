// A posted `transform`: its validation, its weights, and the statistics of a weighted run.
#include "engine/transforms/mixture.h"
#include "jobs.h"

#define NETS "'method': 'rqmc', 'points': 2048, 'seed': 3"
#define NORMAL "z ~ normal(0, 1); "
// One eighth of the points are plain, and the others are normal around `mean`.
#define SHIFTED(mean)                                                                              \
    "'steps': [{'kind': 'mixture', 'weights': [0.125, 0.875], 'means': [[0], [" #mean "]], "       \
    "'scales': [[1], [1]]}]"

static double get_normal_tail(double z) {
    return erfc(z / sqrt(2)) / 2;
}

static void assert_estimates(const Estimate *output, double expected, double relative_error) {
    assert_near(output->estimate, expected, 4 * output->mcse + 1e-12 * fabs(expected));
    assert_true(output->mcse <= relative_error * fabs(expected));
}

TEST(a_rare_indicator_has_its_own_probability_sd_and_histogram) {
    g_autoptr(Outcome) outcome =
        RUN("'model': '" NORMAL "z > 5', " NETS ", 'transform': {" SHIFTED(5) "}");
    const Estimate *output = get_output(outcome, 0);
    double p = get_normal_tail(5);
    assert_estimates(output, p, 0.002);
    assert_near(output->sd, sqrt(p * (1 - p)), 0.005 * sqrt(p));
    assert_near(output->variance_ratio, pow(output->mcse / output->sd, 2) * 16 * 2048, 1e-20);
    assert_int_equal(output->histogram.bin_count, 1);
    assert_true(output->histogram.high < 1);
    assert_int_equal(outcome->result->output_count, 1);
}

TEST(sd_and_histogram_describe_the_unweighted_output) {
    g_autoptr(Outcome) outcome = RUN("'model': '" NORMAL "100 + 2 * z', " NETS
                                     ", 'transform': {" SHIFTED(2) ", 'centers': [100]}");
    const Estimate *output = get_output(outcome, 0);
    assert_estimates(output, 100, 1e-4);
    assert_near(output->sd, 2, 0.01);
    const Histogram *histogram = &output->histogram;
    double cumulative = (double)histogram->below;
    for (size_t i = 0; i < histogram->bin_count; i++) {
        double edge = histogram->low +
                      (histogram->high - histogram->low) * (double)(i + 1) / histogram->bin_count;
        cumulative += (double)histogram->counts[i];
        assert_near(cumulative / 4096, 1 - get_normal_tail((edge - 100) / 2), 0.04);
    }
}

TEST(derived_values_and_controls_keep_their_meaning) {
    g_autoptr(Outcome) outcome = RUN(
        "'model': '" NORMAL "p = z > 4; m = z * p; c = z > 4.1', 'outputs': ['p', 'm'], " NETS
        ", 'derived': {'tail_mean': 'm / p'}, 'transform': {" SHIFTED(
            4) "}, "
               "'controls': [{'output': 'p', 'control': 'c', 'mean': %.17g, 'coefficient': 0.5}]",
        get_normal_tail(4.1));
    assert_estimates(get_output(outcome, 0), get_normal_tail(4), 0.002);
    assert_estimates(get_output(outcome, 2), exp(-8) / sqrt(2 * G_PI) / get_normal_tail(4), 0.002);
    assert_false(has_diagnostic(outcome, "control_mean_mismatch"));
}

// Each input is accurate in the tail that its mixture samples, in a loop too.
TEST(inputs_of_any_kind_follow_the_transform) {
    const struct {
        const char *model;
        double mean, expected;
    } cases[] = {
        {"x ~ exponential(rate=1); x > 60", 10.6, exp(-60)},
        {"x ~ gumbel(loc=0, scale=1); x > 60", 10.6, exp(-60)},
        {"x ~ gamma(2, scale=1); x > 20", 5.4, 21 * exp(-20)},
        {"x ~ uniform(0, 1); x < 1e-9", -6, 1e-9},
        {"x ~ bernoulli(1e-7); x", 5.2, 1e-7},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Outcome) outcome =
            RUN("'model': '%s', " NETS ", 'transform': {'steps': [{'kind': 'mixture', "
                "'weights': [0.5, 0.5], 'means': [[%g], [%g]], 'scales': [[1], [1]]}]}",
                cases[i].model, cases[i].mean, -cases[i].mean);
        assert_estimates(get_output(outcome, 0), cases[i].expected, 0.01);
    }
}

TEST(a_probability_that_a_uniform_cannot_resolve_widens_the_interval) {
    g_autoptr(Outcome) outcome =
        RUN("'model': 'x ~ gamma(2, scale=1); x > 39', " NETS ", 'transform': {" SHIFTED(8) "}");
    assert_true(interval_contains(get_output(outcome, 0)->interval, 40 * exp(-39)));
    assert_true(has_diagnostic(outcome, "precision_limited"));
}

static void append_random_rows(GString *text, const char *key, size_t row_count,
                               size_t column_count, double low, double high, GRand *random) {
    g_string_append_printf(text, ", '%s': [", key);
    for (size_t i = 0; i < row_count * column_count; i++)
        g_string_append_printf(text, "%s%.3f%s",
                               i % column_count ? ", "
                               : i              ? ", ["
                                                : "[",
                               g_rand_double_range(random, low, high),
                               (i + 1) % column_count ? "" : "]");
    g_string_append(text, "]");
}

// A random mixture, with any rank, changes no mean. The loop reads its coordinates by offset.
TEST(random_mixtures_are_unbiased) {
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    for (size_t trial = 0; trial < 12; trial++) {
        size_t step_count = trial < 8 ? 1 + trial % 2 : 40, dimension = 2 * step_count;
        size_t rank = MIN(trial % 5, dimension);
        double spread = 1 / sqrt((double)dimension);
        g_autoptr(GString) step = g_string_new("'kind': 'mixture', 'weights': [0.2, 0.3, 0.9]");
        append_random_rows(step, "means", 3, dimension, -spread, spread, random);
        append_random_rows(step, "scales", 3, rank + 1, 1, 1 + spread / 2, random);
        if (rank > 0)
            append_random_rows(step, "directions", 3 * rank, dimension, -1, 1, random);
        g_autoptr(Outcome) outcome =
            RUN("'model': 's = 0; for i in range(%zu) { z ~ normal(1, 1); u ~ uniform(0, 1); "
                "s += z^2 + u }; s', " NETS ", 'transform': {'steps': [{%s}]}",
                step_count, step->str);
        assert_estimates(get_output(outcome, 0), 2.5 * (double)step_count, 0.01);
        double sd = sqrt((6 + 1.0 / 12) * (double)step_count);
        assert_near(get_output(outcome, 0)->sd, sd, 0.05 * sd);
    }
}

TEST(the_weight_function_matches_the_normal_densities) {
    g_autoptr(Plan) plan = PLAN(
        "'model': 'z[2] ~ normal(0, 1); z[0]', " NETS ", 'transform': {'steps': [{'kind': "
        "'mixture', 'weights': 1, 'means': [1, 2], 'scales': [0.5, 2], 'directions': [3, 4]}]}");
    double weight, along = (0.6 * -0.5 + 0.8 * 1) / 0.5, across = (-0.8 * -0.5 + 0.6 * 1) / 2;
    g_autoptr(Arena) arena = arena_new();
    Mixture mixture = mixture_from_step(plan_get_info(plan)->protocol->transform.steps, arena);
    mixture_compute_weights(&mixture, (double[]){0.5, 3}, 1, &weight);
    assert_near(weight, exp((along * along + across * across - 9.25) / 2), 1e-15);
}

TEST(a_failure_that_a_plain_run_would_not_reach_is_excluded) {
    g_autoptr(Outcome) outcome = RUN("'model': '" NORMAL "(z > 3) + 0 * sqrt(5.5 - z)', " NETS
                                     ", 'transform': {" SHIFTED(3) "}");
    assert_true(has_diagnostic(outcome, "excluded_evaluations"));
    assert_int_equal(outcome->result->failed_units, 0);
    assert_estimates(get_output(outcome, 0), get_normal_tail(3) - get_normal_tail(5.5), 0.002);
}

TEST(a_failure_that_a_plain_run_would_reach_fails_at_the_transformed_input) {
    g_autoptr(Outcome) outcome =
        RUN("'model': '" NORMAL "sqrt(2 - z)', " NETS ", 'transform': {" SHIFTED(3) "}");
    assert_non_null(outcome->failure);
    assert_true(outcome->failure->inputs[0].array.values[0] > 2);
}

TEST(a_substituted_value_is_weighted) {
    g_autoptr(Outcome) outcome = RUN("'model': '" NORMAL "0 * sqrt(4 - z)', " NETS
                                     ", 'on_failure': {'value': 3}, 'transform': {" SHIFTED(4) "}");
    assert_estimates(get_output(outcome, 0), 3 * get_normal_tail(4), 0.002);
    assert_near(get_output(outcome, 0)->sd, 3 * sqrt(get_normal_tail(4)), 1e-4);
}

TEST(a_weighted_run_replays_from_its_protocol_and_from_checkpoints) {
    g_autoptr(Plan) plan =
        PLAN("'model': '" NORMAL "(z > 3) + 0 * sqrt(5.5 - z)', 'method': 'rqmc', 'seed': 1, "
             "'points': 65536, 'transform': {" SHIFTED(3.14159265358979312) ", 'centers': 0.1}");
    g_autoptr(GBytes) protocol = protocol_to_json(plan_get_info(plan)->protocol);
    Error error;
    g_autoptr(Plan) replay = plan_new(
        protocol_from_json(g_bytes_get_data(protocol, nullptr), g_bytes_get_size(protocol), &error),
        DEFAULT_CONTEXT, &error);
    g_autofree char *expected = serialize_outcome(run_plan(plan, nullptr, nullptr));
    g_autofree char *actual = serialize_outcome(run_with_checkpoints(replay, nullptr));
    assert_string_equal(actual, expected);
}

TEST(an_invalid_transform_is_rejected_at_its_field) {
#define STEP(members) "'transform': {'steps': [{'kind': 'mixture', " members "}]}"
    const struct {
        const char *members, *field;
    } cases[] = {
        {"'transform': {'centers': [1]}", "transform.steps"},
        {"'transform': {'steps': [{'kind': 'mixtrue'}]}", "transform.steps[0].kind"},
        {"'transform': {'steps': [3]}", "transform.steps[0]"},
        {STEP("'weights': 1, 'means': 0"), "transform.steps[0].scales"},
        {STEP("'weights': 1, 'means': 0, 'scales': 1, 'mean': 1"), "transform.steps[0].mean"},
        {STEP("'weights': 0, 'means': 0, 'scales': 1"), "transform.steps[0].weights"},
        {STEP("'weights': 1, 'means': [0, 0], 'scales': 1"), "transform.steps[0].means"},
        {STEP("'weights': 1, 'means': 1e3, 'scales': 1"), "transform.steps[0].means"},
        {STEP("'weights': 1, 'means': 0, 'scales': -1"), "transform.steps[0].scales"},
        {STEP("'weights': 1, 'means': 0, 'scales': [1, 1]"), "transform.steps[0].directions"},
        {STEP("'weights': 1, 'means': 0, 'scales': [1, 1, 1]"), "transform.steps[0].scales"},
        {"'transform': {" SHIFTED(1) ", 'centers': [1, 2]}", "transform.centers"},
        {"'transform': {" SHIFTED(1) "}, 'quantiles': [0.5]", "transform"},
        {"'transform': {" SHIFTED(1) "}, 'expected_shortfall': [0.9]", "transform"},
        {"'transform': {" SHIFTED(1) "}, 'sensitivity': true", "transform"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_string_equal(REJECT("'model': '" NORMAL "z', " NETS ", %s", cases[i].members).field,
                            cases[i].field);
    Error error = REJECT("'model': '" NORMAL
                         "z', 'method': 'iid', 'budget': 9, 'transform': {" SHIFTED(1) "}");
    assert_int_equal(error.code, ERROR_INAPPLICABLE_FIELD);
}

TEST_MAIN(cmocka_unit_test(a_rare_indicator_has_its_own_probability_sd_and_histogram),
          cmocka_unit_test(sd_and_histogram_describe_the_unweighted_output),
          cmocka_unit_test(derived_values_and_controls_keep_their_meaning),
          cmocka_unit_test(inputs_of_any_kind_follow_the_transform),
          cmocka_unit_test(a_probability_that_a_uniform_cannot_resolve_widens_the_interval),
          cmocka_unit_test(random_mixtures_are_unbiased),
          cmocka_unit_test(the_weight_function_matches_the_normal_densities),
          cmocka_unit_test(a_failure_that_a_plain_run_would_not_reach_is_excluded),
          cmocka_unit_test(a_failure_that_a_plain_run_would_reach_fails_at_the_transformed_input),
          cmocka_unit_test(a_substituted_value_is_weighted),
          cmocka_unit_test(a_weighted_run_replays_from_its_protocol_and_from_checkpoints),
          cmocka_unit_test(an_invalid_transform_is_rejected_at_its_field))
