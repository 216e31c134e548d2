// `pilot`, `auto` and fitted controls.
#include <inttypes.h>

#include "jobs.h"

#define KEISTER "z[3] ~ normal(0, 1); pi^1.5 * cos(norm(z) / sqrt(2))"
#define KEISTER_MEAN 2.168309102165481

static const PilotCandidate *find_candidate(const Outcome *outcome, const char *label) {
    const PilotReport *report = outcome->result->pilot;
    for (size_t i = 0; i < report->candidate_count; i++)
        if (g_str_equal(report->candidates[i].label, label))
            return &report->candidates[i];
    fail_msg("no candidate is called %s", label);
    return nullptr;
}

#define PILOT(model) RUN("'model': '" model "', 'method': 'pilot', 'budget': 200000, 'seed': 1")

TEST(a_pilot_measures_the_known_ratios_and_rates_at_equal_budget) {
    g_autoptr(Outcome) outcome = PILOT(UNIFORM "u^2");
    const PilotReport *report = outcome->result->pilot;
    for (size_t i = 0; i < MAX(report->candidate_count, 5); i++) // fitted ones follow the five
        assert_int_equal(spec_has_field(report->candidates[i].spec, FIELD_TRANSFORM), i >= 5);
    assert_in_range(outcome->result->evaluations, 185000, 200000);
    for (size_t i = 0; i < report->candidate_count; i++) {
        const PilotCandidate *candidate = &report->candidates[i];
        assert_int_equal(candidate->level_count, 4);
        assert_int_equal(candidate->levels[3].evaluations,
                         report->candidates->levels[3].evaluations);
        assert_true(candidate->time_ratio > 0);
    }
    const PilotCandidate *pairs = find_candidate(outcome, "antithetic");
    assert_near(pairs->variance_ratio, 0.125, 0.005);
    assert_true(interval_contains(pairs->variance_ratio_interval, 0.125));
    assert_near(pairs->convergence, -0.5, 0.05);
    assert_near(find_candidate(outcome, "nested sobol")->convergence, -1.5, 0.15);
    assert_near(find_candidate(outcome, "lattice")->convergence, -1, 0.15);
}

TEST(a_pilot_avoids_pairs_on_an_even_function) {
    g_autoptr(Outcome) outcome = PILOT(UNIFORM "(u - 0.5)^2");
    assert_near(find_candidate(outcome, "antithetic")->variance_ratio, 2, 0.01);
    assert_int_equal(outcome->result->pilot->recommended->method, METHOD_RQMC);
}

TEST(a_pilot_avoids_a_lattice_that_aliases) {
    g_autoptr(Outcome) outcome = PILOT(UNIFORM "cos(2 * pi * 4096 * u) + u");
    assert_true(find_candidate(outcome, "lattice")->variance_ratio_interval.low > 100);
    assert_true(find_candidate(outcome, "lattice with tent")->variance_ratio_interval.low > 100);
    assert_true(g_strcmp0(outcome->result->pilot->recommended->design, "lattice") != 0);
}

TEST(a_pilot_prefers_a_proof_of_zero_variance) {
    g_autoptr(Outcome) outcome = PILOT(UNIFORM "3 * u + 1");
    assert_int_equal(outcome->result->pilot->recommended->method, METHOD_ANTITHETIC);
}

TEST(every_candidate_spec_is_valid) {
    g_autoptr(Outcome) outcome = PILOT(KEISTER);
    for (size_t i = 0; i < outcome->result->pilot->candidate_count; i++) {
        g_autoptr(GString) text = g_string_new(nullptr);
        spec_to_json(text, nullptr, outcome->result->pilot->candidates[i].spec);
        g_autoptr(Outcome) run = RUN("%.*s", (int)text->len - 2, text->str + 1);
        assert_in_range(run->result->evaluations, 190000, 200000);
        assert_near(get_output(run, 0)->estimate, KEISTER_MEAN, 4 * get_output(run, 0)->mcse);
    }
}

TEST(a_model_too_wide_for_sobol_is_piloted_without_it) {
    g_autoptr(Outcome) outcome =
        RUN("'model': 'u[21202] ~ uniform(0, 1); sum(u^2)', 'method': 'pilot', 'budget': 320");
    assert_int_equal(outcome->result->pilot->candidate_count, 4);
}

static double get_half_width(const Estimate *estimate) {
    return (estimate->interval.high - estimate->interval.low) / 2;
}

TEST(auto_meets_its_target_and_covers) {
    static const struct {
        const char *model, *kind;
        double mean, target;
    } cases[] = {
        {KEISTER, "absolute", KEISTER_MEAN, 0.002},
        {"z[4] ~ normal(0, 1); exp(sum(z) / 4)", "relative", 1.1331484530668263, 0.001},
        {"u[2] ~ uniform(0, 1); norm(u) < 1", "absolute", G_PI / 4, 0.002},
        {"u[6] ~ uniform(0, 1); prod(abs(4 * u - 2))", "relative", 1, 0.02},
        {UNIFORM "u < 0.3", "absolute", 0.3, 0.001},
    };
    enum { SEED_COUNT = 200 };
    int covered_count = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        int met_count = 0;
        for (int seed = 0; seed < SEED_COUNT; seed++) {
            g_autoptr(Outcome) outcome =
                RUN("'model': '%s', 'method': 'auto', 'budget': 1e9, 'target': {'%s': %g}, "
                    "'seed': %d",
                    cases[i].model, cases[i].kind, cases[i].target, seed);
            const Estimate *estimate = get_output(outcome, 0);
            double scale = cases[i].kind[0] == 'r' ? estimate->estimate : 1;
            bool meets_target = get_half_width(estimate) <= cases[i].target * scale;
            assert_int_equal(meets_target, !has_diagnostic(outcome, "target_not_met"));
            met_count += meets_target;
            covered_count += interval_contains(estimate->interval, cases[i].mean);
        }
        if (met_count < 0.9 * SEED_COUNT)
            fail_msg("%s met its target in only %d runs", cases[i].model, met_count);
    }
    assert_true(covered_count >= 0.93 * SEED_COUNT * G_N_ELEMENTS(cases));
}

TEST(auto_respects_a_small_budget_and_reports_the_miss) {
    for (uint64_t budget = 2; budget < 300000; budget = budget * 7 / 2) {
        g_autoptr(Plan) plan = PLAN("'model': '" KEISTER "', 'method': 'auto', 'seed': 1, "
                                    "'budget': %" PRIu64 ", 'target': {'absolute': 1e-9}",
                                    budget);
        g_autoptr(Outcome) pilot = run_plan(plan, nullptr, nullptr);
        g_autoptr(Outcome) outcome = run_job(plan_chosen_spec(pilot, DEFAULT_CONTEXT));
        uint64_t evaluation_count =
            pilot->chosen->frozen.pilot_evaluations + outcome->result->evaluations;
        assert_in_range(evaluation_count, budget * 15 / 16, budget);
        assert_true(has_diagnostic(outcome, "target_not_met"));
    }
}

TEST(an_unreachable_target_still_gets_the_best_method) {
    for (int exponent = 10; exponent < 300; exponent *= 3) {
        g_autoptr(Outcome) outcome = RUN("'model': '" UNIFORM "u^2', 'method': 'auto', 'seed': 1, "
                                         "'budget': 1e5, 'target': {'absolute': 1e-%d}",
                                         exponent);
        assert_true(get_half_width(get_output(outcome, 0)) < 1e-5);
    }
}

TEST(auto_runs_long_enough_for_its_quantiles) {
    g_autoptr(Outcome) outcome =
        RUN("'model': '" UNIFORM "u^2', 'method': 'auto', 'seed': 1, "
            "'budget': 1e7, 'target': {'absolute': 0.1}, 'quantiles': 0.999");
    Interval interval = get_output(outcome, 0)->quantiles[0].interval;
    assert_true(interval.low > 0.997 && interval.high < 0.999);
}

TEST(a_pilot_with_zero_sample_variance_uses_the_whole_budget) {
    g_autoptr(Outcome) outcome = RUN("'model': 'z ~ normal(0, 1); z > 45', 'method': 'auto', "
                                     "'budget': 1e6, 'target': {'absolute': 0.1}, 'seed': 1");
    assert_true(outcome->result->evaluations > 700000);
    assert_true(has_diagnostic(outcome, "target_not_met"));
}

TEST(only_the_targeted_outputs_size_the_run) {
#define TWO                                                                                        \
    "'model': 'z[9] ~ normal(0, 1); b = cos(sum(z)); a = b / 100', 'outputs': ['a', 'b'], "        \
    "'method': 'auto', 'budget': 1e9, 'seed': 1, 'target': {'absolute': 0.002"
    g_autoptr(Outcome) one = RUN(TWO ", 'outputs': 'a'}"), both = RUN(TWO "}");
    assert_false(has_diagnostic(one, "target_not_met"));
    assert_true(get_half_width(get_output(one, 1)) > 0.002);
    assert_true(get_half_width(get_output(both, 1)) <= 0.002);
}

TEST(the_chosen_run_is_independent_of_the_pilot_values) {
    g_autoptr(Plan) plan = PLAN("'model': '" KEISTER "', 'method': 'auto', 'budget': 1e7, "
                                "'target': {'absolute': 0.001}, 'seed': 5");
    g_autoptr(Outcome) pilot = run_plan(plan, nullptr, nullptr);
    g_autoptr(Spec) request = spec_copy(pilot->chosen);
    request->frozen = (FrozenFields){};
    spec_mark_absent(request, FIELD_TARGET);
    g_autoptr(GString) json = g_string_new(nullptr);
    spec_to_json(json, nullptr, request);
    g_autoptr(Outcome) chosen = run_job(plan_chosen_spec(pilot, DEFAULT_CONTEXT));
    g_autoptr(Outcome) plain = RUN("%.*s", (int)json->len - 2, json->str + 1);
    assert_string_equal(chosen->result->digest, plain->result->digest);
    assert_near(get_output(chosen, 0)->estimate, get_output(plain, 0)->estimate, 0);
    assert_near(get_output(chosen, 0)->mcse, get_output(plain, 0)->mcse, 0);
}

static double fit_coefficient(const char *method) {
    g_autoptr(Plan) plan =
        PLAN("'model': '" UNIFORM "c = u^2; u^3', 'seed': 1, 'method': %s, "
             "'controls': {'output': 'value', 'control': 'c', 'mean': 0.3333333333333333}",
             method);
    assert_true(plan_get_info(plan)->is_tuning);
    g_autoptr(Outcome) pilot = run_plan(plan, nullptr, nullptr);
    return pilot->chosen->controls[0].coefficient;
}

TEST(coefficients_are_fitted_on_units) {
    // Cov(u^3, u^2) / Var(u^2) = 15/16. The even part of u^3 is 3/2 that of u^2. Under a fine
    // nested scramble only the slopes count: E[3u^2 * 2u] / E[(2u)^2] = 9/8.
    assert_near(fit_coefficient("'iid', 'budget': 1e6"), 15.0 / 16, 0.005);
    assert_near(fit_coefficient("'antithetic', 'budget': 1000"), 1.5, 1e-9);
    assert_near(fit_coefficient("'rqmc', 'points': 64, 'replicates': 40000"), 1.125, 0.015);
}

TEST(auto_sizes_its_run_with_fitted_controls) {
#define CORRELATED_CONTROL                                                                         \
    "'model': 'z[30] ~ normal(0, 1); c = cos(z @ z); c + z[0]^2 / 100', 'method': 'auto', "        \
    "'budget': 1e9, 'seed': 1, 'target': {'absolute': 0.002}"
    g_autoptr(Outcome) plain = RUN(CORRELATED_CONTROL);
    g_autoptr(Outcome) controlled =
        RUN(CORRELATED_CONTROL ", 'controls': {'output': 'value', 'control': 'c', 'mean': %.17g}",
            pow(5, -7.5) * cos(15 * atan(2))); // the real part of (1 - 2i)^-15
    assert_false(has_diagnostic(controlled, "target_not_met"));
    assert_true(controlled->result->evaluations * 20 < plain->result->evaluations);
}

TEST_MAIN(cmocka_unit_test(a_pilot_measures_the_known_ratios_and_rates_at_equal_budget),
          cmocka_unit_test(a_pilot_avoids_pairs_on_an_even_function),
          cmocka_unit_test(a_pilot_avoids_a_lattice_that_aliases),
          cmocka_unit_test(a_pilot_prefers_a_proof_of_zero_variance),
          cmocka_unit_test(every_candidate_spec_is_valid),
          cmocka_unit_test(a_model_too_wide_for_sobol_is_piloted_without_it),
          cmocka_unit_test(auto_meets_its_target_and_covers),
          cmocka_unit_test(auto_respects_a_small_budget_and_reports_the_miss),
          cmocka_unit_test(an_unreachable_target_still_gets_the_best_method),
          cmocka_unit_test(auto_runs_long_enough_for_its_quantiles),
          cmocka_unit_test(a_pilot_with_zero_sample_variance_uses_the_whole_budget),
          cmocka_unit_test(only_the_targeted_outputs_size_the_run),
          cmocka_unit_test(the_chosen_run_is_independent_of_the_pilot_values),
          cmocka_unit_test(coefficients_are_fitted_on_units),
          cmocka_unit_test(auto_sizes_its_run_with_fitted_controls))
