// The mixtures that `auto` fits to rare events and to narrow peaks.
#include "engine/transforms/mixture_fitting.h"
#include "jobs.h"

static double get_normal_tail(double z) {
    return erfc(z / sqrt(2)) / 2;
}

// Runs `auto` to the end, and adds its evaluations, with the pilot's, to `*evaluation_count`.
static Outcome *run_auto(const char *model, const char *members, unsigned seed,
                         uint64_t *evaluation_count) {
    Plan *plan = PLAN("'model': '%s', 'method': 'auto', 'budget': 1e7, 'seed': %u, %s", model, seed,
                      members);
    for (;;) {
        Outcome *outcome = run_plan(plan, nullptr, nullptr);
        if (outcome->result)
            *evaluation_count += outcome->result->evaluations +
                                 plan_get_info(plan)->protocol->frozen.pilot_evaluations;
        plan_unref(plan);
        if (!outcome->chosen)
            return outcome;
        plan = plan_chosen_spec(outcome, DEFAULT_CONTEXT);
        outcome_free(outcome);
    }
}

#define ONE_PERCENT "'target': {'relative': 0.01}"

static void assert_reaches_one_percent(const char *model, double expected,
                                       uint64_t max_evaluations) {
    uint64_t evaluation_count = 0;
    g_autoptr(Outcome) outcome = run_auto(model, ONE_PERCENT, 1, &evaluation_count);
    const Estimate *output = get_output(outcome, 0);
    assert_near(output->estimate, expected, 0.02 * expected);
    assert_true(output->interval.high - output->interval.low < 2 * 0.013 * expected);
    assert_in_range(evaluation_count, 1, max_evaluations);
}

TEST(separate_failure_modes_are_all_sampled) {
    assert_reaches_one_percent("x[6] ~ normal(0, 1); max(abs(x)) > 5",
                               -expm1(6 * log1p(-2 * get_normal_tail(5))), 300000);
}

TEST(a_mode_that_the_margin_leads_away_from_is_sampled) {
    assert_reaches_one_percent(
        "x[2] ~ normal(0, 1); min(where(x[0] < 4, 3, 4.2 - x[0]), 1 - x[1] / 5) < 0",
        get_normal_tail(4.2) + get_normal_tail(5), 100000);
}

TEST(a_hundred_dimensions_need_few_evaluations) {
    assert_reaches_one_percent("x[100] ~ normal(0, 1); sum(x) > 50", get_normal_tail(5), 300000);
}

TEST(inputs_need_not_be_normal) {
    double expected = 0; // the tail of gamma(5) at 30
    for (int k = 0; k < 5; k++)
        expected += exp(k * log(30) - 30 - lgamma(k + 1));
    assert_reaches_one_percent("x[5] ~ exponential(rate=1); sum(x) > 30", expected, 1000000);
}

TEST(a_rare_loss_beside_ordinary_noise_is_sampled) {
    assert_reaches_one_percent("f[2] ~ bernoulli(0.001); c ~ normal(10, 1); c + 2e6 * f[0] * f[1]",
                               12, 100000);
}

TEST(narrow_peaks_get_one_component_each) {
    double one_peak = pow(0.05 / sqrt(1.0025) * exp(-0.5 / 1.0025), 4);
    assert_reaches_one_percent(
        "z[4] ~ normal(0, 1); exp(-sum((z - 1)^2) / 0.005) + 2 * exp(-sum((z + 1)^2) / 0.005)",
        3 * one_peak, 50000);
}

// The posterior of z, given one observation 1.5 with variance 0.01, has the mean 1.5 / 1.01.
TEST(a_posterior_mean_shares_the_peak_of_its_likelihood) {
    uint64_t evaluation_count = 0;
    g_autoptr(Outcome) outcome =
        run_auto("z[10] ~ normal(0, 1); l = exp(-sum((z - 1.5)^2) / 0.02); m = z[0] * l",
                 "'outputs': ['l', 'm'], 'derived': {'mean': 'm / l'}, "
                 "'target': {'absolute': 0.001, 'outputs': ['mean']}",
                 1, &evaluation_count);
    assert_near(get_output(outcome, 2)->estimate, 1.5 / 1.01, 0.002);
    assert_false(has_diagnostic(outcome, "target_not_met"));
    assert_in_range(evaluation_count, 1, 100000);
}

TEST(intervals_of_a_rare_event_cover) {
    enum { SEED_COUNT = 40 };
    double expected = 2 * get_normal_tail(4.5);
    unsigned covered_count = 0, met_count = 0;
    uint64_t evaluation_count = 0;
    for (unsigned seed = 0; seed < SEED_COUNT; seed++) {
        g_autoptr(Outcome) outcome =
            run_auto("x[2] ~ normal(0, 1); abs(0.6 * x[0] + 0.8 * x[1]) > 4.5", ONE_PERCENT, seed,
                     &evaluation_count);
        covered_count += interval_contains(get_output(outcome, 0)->interval, expected);
        met_count += !has_diagnostic(outcome, "target_not_met");
    }
    assert_in_range(covered_count, 35, SEED_COUNT);
    assert_in_range(met_count, 33, SEED_COUNT);
    assert_in_range(evaluation_count, 1, SEED_COUNT * 70000);
}

TEST(an_event_that_is_never_seen_gets_no_interval) {
    g_autoptr(Outcome) outcome = RUN("'model': 'z ~ normal(0, 1); z - z^2 > 0.3', 'seed': 1, "
                                     "'method': 'auto', 'budget': 200000, " ONE_PERCENT);
    assert_true(isnan(get_output(outcome, 0)->interval.high));
    assert_true(has_diagnostic(outcome, "target_not_met"));
}

// The sample is of N(mean, I), where only coordinate 7 of the mean is not 0.
TEST(the_noise_of_a_mean_in_high_dimension_is_removed) {
    enum { COUNT = 200, DIMENSION = 150 };
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autofree double *points = g_new(double, COUNT *DIMENSION);
    double weights[COUNT], mean[DIMENSION];
    for (size_t i = 0; i < COUNT * DIMENSION; i++) {
        points[i] =
            sqrt(-2 * log(1 - g_rand_double(random))) * cos(2 * G_PI * g_rand_double(random)) +
            4 * (i % DIMENSION == 7);
        weights[i / DIMENSION] = 1;
    }
    double variance = weighted_points_estimate_mean(
        (WeightedPoints){COUNT, DIMENSION, points, .weights = weights}, mean);
    assert_near(variance, 1, 0.03);
    double squared_error = 0;
    for (size_t k = 0; k < DIMENSION; k++)
        squared_error += pow(mean[k] - 4 * (k == 7), 2);
    assert_true(squared_error < 0.2 * DIMENSION / COUNT); // the sample mean's is DIMENSION / COUNT
}

TEST_MAIN(cmocka_unit_test(separate_failure_modes_are_all_sampled),
          cmocka_unit_test(a_mode_that_the_margin_leads_away_from_is_sampled),
          cmocka_unit_test(a_hundred_dimensions_need_few_evaluations),
          cmocka_unit_test(inputs_need_not_be_normal),
          cmocka_unit_test(a_rare_loss_beside_ordinary_noise_is_sampled),
          cmocka_unit_test(narrow_peaks_get_one_component_each),
          cmocka_unit_test(a_posterior_mean_shares_the_peak_of_its_likelihood),
          cmocka_unit_test(intervals_of_a_rare_event_cover),
          cmocka_unit_test(an_event_that_is_never_seen_gets_no_interval),
          cmocka_unit_test(the_noise_of_a_mean_in_high_dimension_is_removed))
