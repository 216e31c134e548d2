// The multilevel method, against closed forms.
#include "jobs.h"

// The levels are Taylor polynomials of exp(s), where s is a weighted sum of uniforms.
#define TAYLOR_MODEL                                                                               \
    "\"model\": \"z[2] ~ uniform(-1, 1); s = z[0] + z[1] / 2; noise ~ normal(0, 1); "              \
    "coarse = 1 + s + s^2/2; medium = coarse + s^3/6 + s^4/24; fine = exp(s); negated = -3 * "     \
    "medium; "                                                                                     \
    "pair = [s, s]\", \"method\": \"multilevel\", "
#define THREE_LEVELS "\"levels\": [\"coarse\", \"medium\", \"fine\"], \"costs\": [1, 16, 256], "
#define SIZING "\"target\": {\"absolute\": %g}, \"budget\": %d, \"seed\": %d"

#define FINE_MEAN (sinh(1) * sinh(0.5) / 0.5)
// E s^2 = 5/12, and E s^4 = 1/5 + 6/36 + 1/80.
#define MEDIUM_MEAN (1 + 5. / 24 + (1. / 5 + 6. / 36 + 1. / 80) / 24)

static double get_half_width(const Estimate *estimate) {
    return (estimate->interval.high - estimate->interval.low) / 2;
}

// On a nested net of n points, the mean of u has variance 1 / (12 n^3).
TEST(given_terms_add_their_means_and_variances) {
    g_autoptr(Outcome) outcome =
        RUN("\"model\": \"u ~ uniform(0, 1); a = u; b = 3 * u + 1\", \"method\": \"multilevel\", "
            "\"levels\": [\"a\", \"b\"], \"costs\": [1, 4], \"terms\": ["
            "{\"level\": \"a\", \"coefficient\": 2, \"points\": 4, \"replicates\": 8000}, "
            "{\"level\": \"b\", \"points\": 2, \"replicates\": 4000}], " SIZING,
            0.01, 20000, 1);
    double variances[] = {4. / (12 * 64) / 8000, 1. / (12 * 8) / 4000};
    double variance = variances[0] + variances[1];
    const Estimate *sum = get_output(outcome, 0);
    assert_string_equal(sum->name, "b");
    assert_near(sum->mcse, sqrt(variance), 0.03 * sqrt(variance));
    assert_near(sum->estimate, 2.5, 4 * sqrt(variance));
    assert_near(get_half_width(sum), 1.96 * sum->mcse, 0.03 * sum->mcse);
    assert_near((double)sum->df, 1 / (0.2 * 0.2 / 7999 + 0.8 * 0.8 / 3999), 200);
    assert_int_equal(outcome->result->units, 12000);

    const LevelReport *report = outcome->result->levels;
    assert_near(report->cost, 32000 * 0.25 + 8000 * 1.25, 0);
    assert_int_equal(report->rows[0].evaluations, 40000);
    assert_int_equal(report->rows[1].evaluations, 8000);
    assert_near(report->rows[0].cost_share, 8. / 18, 1e-15);
    assert_near(report->rows[0].variance_share, 0.2, 0.015);
    // E (b - a) = 2 is the second term plus half the first.
    double difference_mcse = sqrt(variances[0] / 4 + variances[1]);
    assert_near(report->difference_mcse, difference_mcse, 0.03 * difference_mcse);
    assert_near(report->difference, 2, 4 * difference_mcse);
}

TEST(intervals_cover_and_meet_the_target) {
    enum { SEED_COUNT = 100 };
    int covered_count = 0, met_count = 0;
    for (int seed = 0; seed < SEED_COUNT; seed++) {
        g_autoptr(Outcome) outcome = RUN(TAYLOR_MODEL THREE_LEVELS SIZING, 0.001, 100000, seed);
        const Estimate *estimate = get_output(outcome, 0);
        covered_count += interval_contains(estimate->interval, FINE_MEAN);
        met_count += get_half_width(estimate) <= 0.001;
        assert_int_equal(has_diagnostic(outcome, "target_not_met"),
                         !(get_half_width(estimate) <= 0.001));
    }
    assert_in_range(covered_count, 90, SEED_COUNT);
    assert_in_range(met_count, 85, SEED_COUNT);
}

TEST(a_level_that_does_not_pay_is_dropped) {
    for (int seed = 0; seed < 10; seed++) {
        g_autoptr(Outcome) uncorrelated =
            RUN(TAYLOR_MODEL
                "\"levels\": [\"noise\", \"medium\", \"fine\"], \"costs\": [1, 16, 256], " SIZING,
                0.002, 100000, seed);
        assert_near(uncorrelated->result->levels->rows[0].coefficient, 0, 0);
        assert_int_equal(uncorrelated->result->levels->rows[0].evaluations, 0);
        assert_near(uncorrelated->result->levels->rows[1].coefficient, 1, 0.3);
        g_autoptr(Outcome) expensive =
            RUN(TAYLOR_MODEL "\"levels\": [\"medium\", \"fine\"], \"costs\": [1, 1], " SIZING,
                0.002, 1000000, seed);
        const LevelReport *report = expensive->result->levels;
        assert_near(report->rows[0].coefficient, 0, 0);
        assert_near(report->rows[1].cost_share, 1, 0);
        assert_near(report->difference, FINE_MEAN - MEDIUM_MEAN, 6 * report->difference_mcse);
    }
}

TEST(a_coefficient_undoes_the_scale_and_sign_of_a_level) {
    g_autoptr(Outcome) outcome =
        RUN(TAYLOR_MODEL "\"levels\": [\"negated\", \"fine\"], \"costs\": [1, 1000], " SIZING,
            0.001, 100000, 1);
    assert_near(outcome->result->levels->rows[0].coefficient, -1. / 3, 0.06);
    assert_near(get_output(outcome, 0)->estimate, FINE_MEAN, 0.002);
}

TEST(an_unreachable_target_takes_the_budget_and_no_more) {
    static const int budgets[] = {52, 100, 500, 3000};
    for (size_t i = 0; i < G_N_ELEMENTS(budgets); i++) {
        g_autoptr(Outcome) outcome = RUN(TAYLOR_MODEL THREE_LEVELS SIZING, 1e-9, budgets[i], 1);
        assert_in_range(ceil(outcome->result->levels->cost), 0.9 * budgets[i], budgets[i]);
        assert_true(has_diagnostic(outcome, "target_not_met"));
    }
}

// The levels differ with probability 0.004, which the first pilot stage does not see.
TEST(levels_that_rarely_differ_are_not_taken_for_equal) {
    int covered_count = 0;
    for (int seed = 0; seed < 60; seed++) {
        g_autoptr(Outcome) outcome = RUN(
            "\"model\": \"u[6] ~ uniform(0, 1); a = sum(u) > 3; b = sum(u) > 3.007\", "
            "\"method\": \"multilevel\", \"levels\": [\"a\", \"b\"], \"costs\": [1, 100], " SIZING,
            0.002, 1000000, seed);
        // The Irwin-Hall density is 11/20 at 3, with second derivative -1.
        covered_count += interval_contains(get_output(outcome, 0)->interval, 0.5 - 0.007 * 0.55);
    }
    assert_in_range(covered_count, 52, 60);
}

TEST(checkpoints_and_threads_change_no_bit) {
    g_autoptr(Plan) pilot = PLAN(TAYLOR_MODEL THREE_LEVELS SIZING, 0.001, 100000, 1);
    g_autoptr(Outcome) choice = run_plan(pilot, nullptr, nullptr);
    g_autoptr(Outcome) restored_choice = run_with_checkpoints(pilot, nullptr);
    g_autoptr(Plan) run = plan_chosen_spec(choice, DEFAULT_CONTEXT);
    g_autoptr(Plan) restored_run = plan_chosen_spec(restored_choice, DEFAULT_CONTEXT);
    g_autoptr(Pool) pool = pool_new(3);
    g_autofree char *expected = serialize_outcome(pool_run(pool, run, nullptr));
    g_autofree char *actual = serialize_outcome(run_with_checkpoints(restored_run, nullptr));
    assert_string_equal(actual, expected);
}

TEST(invalid_specs_name_their_field) {
    static const struct {
        const char *members, *field, *detail;
    } cases[] = {
        {"\"costs\": [1, 2]", "levels", "missing"},
        {"\"levels\": [\"coarse\", \"fine\"]", "costs", "missing"},
        {"\"levels\": \"fine\", \"costs\": 1", "levels", "from 2 to 12"},
        {"\"levels\": [\"fine\", \"fine\"], \"costs\": [1, 2]", "levels", "twice"},
        {"\"levels\": [\"course\", \"fine\"], \"costs\": [1, 2]", "levels", "'coarse'"},
        {"\"levels\": [\"pair\", \"fine\"], \"costs\": [1, 2]", "levels", "one number"},
        {"\"levels\": [\"coarse\", \"fine\"], \"costs\": [1, 2, 3]", "costs", "3 costs"},
        {"\"levels\": [\"coarse\", \"fine\"], \"costs\": [0, 2]", "costs[0]", "above 0"},
        {"\"levels\": [\"fine\", \"coarse\"], \"costs\": [8, 1]", "costs[1]", "cheapest first"},
        {THREE_LEVELS "\"quantiles\": 0.5", "quantiles", "only the mean"},
        {THREE_LEVELS "\"outputs\": \"coarse\"", "outputs", "'fine'"},
        {THREE_LEVELS "\"on_failure\": {\"value\": 0}", "on_failure.value", "bias"},
        {THREE_LEVELS "\"terms\": {\"level\": \"medium\", \"points\": 2, \"replicates\": 2}",
         "terms[0]", "last level"},
        {THREE_LEVELS "\"terms\": {\"level\": \"fine\", \"points\": 3, \"replicates\": 2}",
         "terms[0]", "power of 2"},
        {THREE_LEVELS "\"terms\": {\"level\": \"fine\", \"points\": 1024, \"replicates\": 2}",
         "budget", "cost 2048"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        Error error = REJECT(TAYLOR_MODEL "%s, " SIZING, cases[i].members, 0.01, 1000, 1);
        assert_contains(error.detail, cases[i].detail);
        assert_string_equal(error.field, cases[i].field);
    }
    assert_contains(REJECT(TAYLOR_MODEL THREE_LEVELS SIZING, 0.01, 51, 1).detail, "at least 52");
}

TEST_MAIN(cmocka_unit_test(given_terms_add_their_means_and_variances),
          cmocka_unit_test(intervals_cover_and_meet_the_target),
          cmocka_unit_test(a_level_that_does_not_pay_is_dropped),
          cmocka_unit_test(a_coefficient_undoes_the_scale_and_sign_of_a_level),
          cmocka_unit_test(an_unreachable_target_takes_the_budget_and_no_more),
          cmocka_unit_test(levels_that_rarely_differ_are_not_taken_for_equal),
          cmocka_unit_test(checkpoints_and_threads_change_no_bit),
          cmocka_unit_test(invalid_specs_name_their_field))
