// Tests the region search: its estimates of known masses, its status, and what a result says of it.
#include "engine/search/search.h"
#include "engine/search/weighted_quantile.h"
#include "jobs.h"

#define IID "'method': 'iid', 'budget': 4096, 'seed': 1"
#define NETS "'method': 'rqmc', 'points': 256, 'seed': 1"

static Search *search_model(const Plan *plan, uint64_t seed) {
    const ModelInfo *info = model_get_info(plan_get_info(plan)->model);
    SearchOptions options = {
        .source = {info->graph, info->output_nodes, 1, .dimension = info->dimension},
        .seed = seed,
        .run_size = 4096,
        .nanoseconds = MIN_SEARCH_NANOSECONDS,
    };
    return search_run(&options, &(SeriesQuery){&(SeriesTerm){0, 1}, 1, .mcse = 1. / 64}, 1);
}

static const char *find_message(const Outcome *outcome, const char *code) {
    for (size_t i = 0; i < outcome->result->diagnostic_count; i++)
        if (g_str_equal(outcome->result->diagnostics[i].code, code))
            return outcome->result->diagnostics[i].message;
    fail_msg("there is no diagnostic %s", code);
    return nullptr;
}

// The logarithm of one estimate has a standard error of about 1/2, and so its mean over 16 of 1/8.
TEST(masses_match_their_closed_forms) {
    enum { SEED_COUNT = 16 };
    const double tail = erfc(3 / G_SQRT2) / 2;
    const struct {
        const char *loss;
        double mass;
    } cases[] = {
        {"1e6 * (sum(z) > 9)", 1e6 * erfc(4.5 / G_SQRT2) / 2},
        {"1e6 * (z[0] > 3) * (z[1] < -3)", 1e6 * tail * tail},
        {"1e7 * (abs(z[0] + z[1]) < 1e-7)", 1e7 * erf(0.5e-7)},
        {"1e8 * exp(-(z[0]^2 + z[1]^2) / 2e-8)", 1 / (1 + 1e-8)},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Plan) plan =
            PLAN("'model': 'c ~ normal(0, 1); z[4] ~ normal(0, 1); c + %s', " IID, cases[i].loss);
        double mean = 0;
        int bounded_count = 0;
        for (uint64_t seed = 0; seed < SEED_COUNT; seed++) {
            g_autoptr(Search) search = search_model(plan, seed);
            SeriesFinding finding = search_get_finding(search, 0);
            mean += log(finding.tails[TAIL_UPPER].mass / cases[i].mass) / SEED_COUNT;
            bounded_count += finding.tails[TAIL_UPPER].mass_bound >= cases[i].mass;
            assert_near(finding.tails[TAIL_LOWER].mass, 0, 0);
        }
        assert_near(mean, 0, 0.5);
        assert_in_range(bounded_count, SEED_COUNT - 1, SEED_COUNT);
    }
}

// Given z > 4, z has the mean 4.2256 and the sd 0.216.
TEST(a_region_has_its_conditional_moments) {
    g_autoptr(Plan) plan = PLAN("'model': 'z[2] ~ normal(0, 1); z[0] + 1e5 * (z[1] > 4)', " IID);
    g_autoptr(Search) search = search_model(plan, 1);
    g_autoptr(Arena) arena = arena_new();
    SearchRegion *regions;
    assert_true(search_list_regions(search, 0, arena, &regions) > 0);
    assert_true(regions->is_unsampled && regions->side == TAIL_UPPER);
    assert_near(regions->center[1], 4.2256, 0.08);
    assert_near(regions->sds[1], 0.216, 0.08);
    assert_near(regions->center[0], 0, 0.4);
    assert_near(regions->sds[0], 1, 0.3);
}

TEST(a_diagnostic_names_the_inputs_of_a_region) {
    g_autoptr(Outcome) outcome = RUN("'model': 'c ~ uniform(9, 11); resistance ~ normal(10, 1); "
                                     "load ~ normal(3, 1); c + 1e6 * (load > resistance)', " IID);
    assert_near(get_output(outcome, 0)->estimate, 10, 0.05);
    assert_true(interval_contains(get_output(outcome, 0)->interval, 10 + 1e6 * erfc(3.5) / 2));
    assert_contains(find_message(outcome, "rare_event"), "resistance = ");
    assert_contains(find_message(outcome, "rare_event"), "load = ");
    assert_null(strstr(find_message(outcome, "rare_event"), " c = "));
}

TEST(the_status_says_how_far_the_search_went) {
    g_autoptr(Outcome) plain = RUN("'model': 'z[8] ~ normal(0, 1); cos(sqrt(sum(z^2)))', " NETS);
    assert_int_equal(plain->result->search.status, SEARCH_COMPLETE);
    assert_int_equal(plain->result->search.evaluations, 0);

    g_autoptr(Outcome) searched = RUN("'model': 'z ~ normal(0, 1); max(z, 0)', " NETS);
    assert_int_equal(searched->result->search.status, SEARCH_COMPLETE);
    assert_true(searched->result->search.evaluations > 0);
    assert_true(isnan(searched->result->search.missed_probability));

    g_autoptr(Outcome) partial = RUN("'model': 'z[2000] ~ normal(0, 1); sum(z > 1)', " IID);
    assert_int_equal(partial->result->search.status, SEARCH_PARTIAL);
    assert_near(pow(1 - partial->result->search.missed_probability, 4096), 0.05, 1e-9);
}

TEST(a_derived_value_is_judged_on_its_own_series) {
    // Both means lack the loss, which cancels in their difference.
    g_autoptr(Outcome) outcome =
        RUN("'model': 'z[3] ~ normal(0, 1); a = z[0] + 1e7 * (z[2] > 5); b = a + z[1]', "
            "'outputs': ['a', 'b'], 'derived': {'d': 'b - a'}, " IID);
    const Estimate *a = get_output(outcome, 0), *d = get_output(outcome, 2);
    assert_true(interval_contains(a->interval, 1e7 * erfc(5 / G_SQRT2) / 2));
    assert_near((d->interval.high - d->interval.low) / 2 / d->mcse, 1.96054, 1e-4);
}

TEST(a_control_with_an_unsampled_loss_is_not_contradicted) {
    g_autoptr(Outcome) outcome =
        RUN("'model': 'z ~ normal(0, 1); b ~ bernoulli(1e-7); c = z + 1e7 * b; c + 0.1 * z^2', "
            "'controls': [{'output': 'value', 'control': 'c', 'mean': 1, 'coefficient': 1}], " IID);
    assert_int_equal(outcome->result->diagnostic_count, 0);
    assert_true(interval_contains(get_output(outcome, 0)->interval, 1.1));
}

TEST(heavy_tails_are_named_correctly) {
    for (int seed = 0; seed < 8; seed++) {
        g_autoptr(Outcome) lottery =
            RUN("'model': 'k ~ categorical([0.9, 0.09, 0.009, 0.0009, 0.0001]); "
                "prizes = [0, 1, 30, 1000, 30000]; prizes[k]', 'method': 'iid', 'budget': 30000, "
                "'seed': %d",
                seed);
        assert_true(interval_contains(get_output(lottery, 0)->interval, 0.09 + 0.27 + 0.9 + 3));

        g_autoptr(Outcome) student = RUN(
            "'model': 'x ~ student_t(2); x', 'method': 'iid', 'budget': 10000, 'seed': %d", seed);
        const char *message = find_message(student, "heavy_tails");
        assert_true(strstr(message, "variance is infinite") || strstr(message, "no interval"));
    }
    for (int seed = 0; seed < 40; seed++) {
        g_autoptr(Outcome) outcome = RUN(
            "'model': 'x ~ lognormal(0, 2); x', 'method': 'rqmc', 'points': 16, 'seed': %d", seed);
        assert_false(has_diagnostic(outcome, "discrete_units"));
    }
}

TEST(an_additive_tail_does_not_widen_accurate_nets) {
    g_autoptr(Outcome) outcome = RUN("'model': 'u[6] ~ uniform(0, 1); sum(exp(3 * u))', 'method': "
                                     "'rqmc', 'points': 4096, 'seed': 1");
    const Estimate *f = get_output(outcome, 0);
    assert_true(outcome->result->search.evaluations > 0);
    assert_near((f->interval.high - f->interval.low) / 2 / f->mcse, 2.13145, 1e-4);
}

TEST(weighted_quantiles_match_a_count) {
    enum { VALUE_COUNT = 50 };
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int trial = 0; trial < 200; trial++) {
        WeightedValue values[VALUE_COUNT];
        for (size_t i = 0; i < VALUE_COUNT; i++)
            values[i] =
                (WeightedValue){g_rand_int_range(random, 0, 20), g_rand_int_range(random, 1, 4)};
        double weight = g_rand_int_range(random, 1, 130), above = 0, at_or_above = 0;
        double quantile = find_upper_quantile(values, VALUE_COUNT, weight);
        for (size_t i = 0; i < VALUE_COUNT; i++) {
            above += values[i].value > quantile ? values[i].weight : 0;
            at_or_above += values[i].value >= quantile ? values[i].weight : 0;
        }
        assert_true(above < weight && (at_or_above >= weight || quantile == -INFINITY));
    }
}

TEST_MAIN(cmocka_unit_test(masses_match_their_closed_forms),
          cmocka_unit_test(a_region_has_its_conditional_moments),
          cmocka_unit_test(a_diagnostic_names_the_inputs_of_a_region),
          cmocka_unit_test(the_status_says_how_far_the_search_went),
          cmocka_unit_test(a_derived_value_is_judged_on_its_own_series),
          cmocka_unit_test(a_control_with_an_unsampled_loss_is_not_contradicted),
          cmocka_unit_test(heavy_tails_are_named_correctly),
          cmocka_unit_test(an_additive_tail_does_not_widen_accurate_nets),
          cmocka_unit_test(weighted_quantiles_match_a_count))
