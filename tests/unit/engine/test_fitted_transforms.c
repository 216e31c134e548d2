// The steps that `auto` fits from gradients, and its choice among them. Every expected value is a
// closed form.
#include "jobs.h"
#include "kernels/kernels.h"

#define NETS "'method': 'rqmc', 'points': 256, 'seed': 1, "
#define AUTO "'method': 'auto', 'budget': 1e8, "
#define WALK "m = 0; for i in range(40) { z ~ normal(0, 1); m = m + z * (i + 1) / 150 }; "

static const double WALK_VARIANCE = 40.0 * 41 * 81 / 6 / (150 * 150);

static double compute_normal_cdf(double x) {
    return erfc(-x / G_SQRT2) / 2;
}

// Returns E max(exp(m) - strike, 0) for a normal m with mean 0 and `variance`.
static double price_call(double variance, double strike) {
    double sd = sqrt(variance), distance = -log(strike) / sd;
    return exp(variance / 2) * compute_normal_cdf(distance + sd) -
           strike * compute_normal_cdf(distance);
}

static void assert_estimate(const Outcome *outcome, double mean, double max_mcse) {
    const Estimate *estimate = get_output(outcome, 0);
    assert_near(estimate->estimate, mean, 4 * estimate->mcse + 1e-13);
    if (!(estimate->mcse <= max_mcse))
        fail_msg("the MCSE is %g, above %g", estimate->mcse, max_mcse);
}

TEST(an_order_gives_the_bits_of_the_reordered_model) {
    g_autoptr(Outcome) ordered =
        RUN(NETS "'model': 'u[3] ~ uniform(0, 1); u[0] + exp(u[1]) * sqrt(u[2])', "
                 "'transform': {'steps': [{'kind': 'order', 'coordinates': [2, 0, 1]}]}");
    g_autoptr(Outcome) plain =
        RUN(NETS "'model': 'u[3] ~ uniform(0, 1); u[1] + exp(u[2]) * sqrt(u[0])'");
    assert_string_equal(ordered->result->digest, plain->result->digest);
}

// exp(z) is constant under a shift of z by 1, so any error in the first column shows.
TEST(a_rotation_maps_the_first_score_to_its_direction) {
    for (int size = 1; size <= 49; size = size * 3 + 1) { // dense and factored forms
        g_autoptr(GString) coordinates = g_string_new(nullptr);
        g_autoptr(GString) direction = g_string_new(nullptr);
        for (int i = 0; i < size; i++) {
            g_string_append_printf(coordinates, "%s%d", i ? "," : "", i);
            g_string_append_printf(direction, "%s-0.5", i ? "," : "");
        }
        g_autoptr(Outcome) outcome =
            RUN(NETS "'model': 'z[%d] ~ normal(0, 1); exp(-sum(z) / sqrt(%d))', 'transform': "
                     "{'steps': [{'kind': 'shift', 'coordinates': [0], 'means': [1]}, "
                     "{'kind': 'rotation', 'coordinates': [%s], 'directions': [[%s]]}]}",
                size, size, coordinates->str, direction->str);
        assert_estimate(outcome, exp(0.5), 1e-14);
    }
}

// The sum of squares has the same value after any orthogonal map.
TEST(a_rotation_is_orthogonal_for_any_directions) {
    static const char model[] = NETS "'model': 'z[9] ~ normal(0, 1); sum(z^2)'";
    static const char *const direction_sets[] = {
        "[1, 0, 0, 0, 0, 0, 0, 0, 1e-9], [0, 0, 0, 0, 0, 0, 0, 0, 0]",
        "[0.1, -1, 0.3, 0, 0, 1, 0, 0.2, 0], [0.1, -1, 0.3, 0, 0, 1, 0, 0.2, 0]",
        "[1, 1, 1, 1, 1, 1, 1, 1, 1], [1, 0, 1, 0, 1, 0, 1, 0, 1], [-1, 0, 0, 0, 1, 0, 0, 0, 0], "
        "[0, 0, 0, 0, 0, 0, 0.5, 0, -1]"};
    g_autoptr(Outcome) plain = RUN("%s", model);
    for (size_t i = 0; i < G_N_ELEMENTS(direction_sets); i++) {
        g_autoptr(Outcome) rotated =
            RUN("%s, 'transform': {'steps': [{'kind': 'rotation', "
                "'coordinates': [0, 1, 2, 3, 4, 5, 6, 7, 8], 'directions': [%s]}]}",
                model, direction_sets[i]);
        assert_near(get_output(rotated, 0)->estimate, get_output(plain, 0)->estimate, 1e-13);
        assert_near(get_output(rotated, 0)->sd, get_output(plain, 0)->sd, 1e-13);
    }
}

TEST(weighted_steps_keep_the_mean_and_the_sd) {
    static const char *const steps[] = {
        "{'kind': 'shift', 'coordinates': [1, 0], 'means': [0.3, -0.2], 'scales': [1.3, 1.1]}",
        "{'kind': 'warp', 'coordinates': [0, 1], 'coefficients': [[0.3, 0], [-0.2, 0.1]]}",
        "{'kind': 'warp', 'coordinates': [0], "
        "'coefficients': [[0.1, -0.1, 0.1, 0.1, -0.1, 0.1, 0.1, 0.1]]}",
        "{'kind': 'alignment', 'coordinate': 0, 'output': 0, 'branch': 0, 'root': 0.7, "
        "'slope': -3, 'iterations': 1, 'split': 0.25}"};
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        g_autoptr(Outcome) outcome =
            RUN("'model': 'u[2] ~ uniform(0, 1); max(u[0], u[1])', 'method': 'rqmc', 'seed': 1, "
                "'points': 4096, 'transform': {'steps': [%s], 'centers': [0.5]}",
                steps[i]);
        assert_estimate(outcome, 2.0 / 3, 2e-5);
        assert_near(get_output(outcome, 0)->sd, sqrt(1.0 / 18), 2e-4);
    }
}

// Returns the mean of exp(-((z - center) / width)^2 / 2) for a standard normal z.
static double integrate_bump(double center, double width) {
    double variance = 1 + width * width;
    return width / sqrt(variance) * exp(-center * center / (2 * variance));
}

#define BUMP "z[2] ~ normal(0, 1); bump = exp(-sum(((z - [1, -2]) / [0.02, 0.05])^2) / 2)"
#define PEAK                                                                                       \
    "'method': 'rqmc', 'points': 4096, 'seed': 1, 'design': 'lattice', 'generator': [1, 1557], "   \
    "'transform': {'steps': [{'kind': 'peak', 'means': [1.01, -2], 'scales': [0.03, 0.07], "       \
    "'directions': [[1, 0.1], [0, 1]]}]}"

TEST(a_peak_step_integrates_its_peak_and_keeps_every_other_mean) {
    g_autoptr(Outcome) outcome = RUN("'model': '" BUMP "; other = exp(z[0] / 2) + (z[1] > 1)', "
                                     "'outputs': ['bump', 'other'], " PEAK);
    double mean = integrate_bump(1, 0.02) * integrate_bump(-2, 0.05);
    assert_estimate(outcome, mean, 1e-6 * mean);
    double square = integrate_bump(1, 0.02 / G_SQRT2) * integrate_bump(-2, 0.05 / G_SQRT2);
    assert_near(get_output(outcome, 0)->sd, sqrt(square - mean * mean), 1e-3 * sqrt(square));
    const Estimate *other = get_output(outcome, 1);
    assert_near(other->estimate, exp(0.125) + compute_normal_cdf(-1), 4 * other->mcse);
    assert_true(other->mcse < 0.005);
}

// A scale of 50 sends most points far beyond any normal score.
TEST(a_wide_peak_step_does_not_overflow_the_model) {
    g_autoptr(Outcome) outcome =
        RUN("'model': 'z ~ normal(0, 1); cosh(z)', 'method': 'rqmc', 'points': 4096, 'seed': 1, "
            "'transform': {'steps': [{'kind': 'peak', 'means': [0], 'scales': [50], "
            "'directions': [[1]]}]}");
    assert_estimate(outcome, exp(0.5), 0.005);
    assert_false(has_diagnostic(outcome, "excluded_evaluations"));
}

#define ALIGNMENT                                                                                  \
    "'transform': {'steps': [{'kind': 'alignment', 'coordinate': 0, 'output': 0, 'branch': 0, "    \
    "'root': 0, 'slope': 1, 'iterations': 6, 'split': 0.5}]}"

TEST(an_alignment_removes_a_jump_however_it_is_written) {
    static const char *const forms[] = {
        "x + y / 4 > 0.5", "where(exp(0.5) <= exp(x + y / 4), 1, 0)",
        "v = 0; if x + y / 4 > 0.5 { v = 1 }; v", "x + y / 4 > 0.5 and x + y / 4 > -9",
        "(1 + sign(x + y / 4 - 0.5)) / 2"};
    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
        g_autoptr(Outcome) outcome =
            RUN("'method': 'rqmc', 'points': 4096, 'seed': 1, "
                "'model': 'x ~ normal(0, 1); y ~ normal(0, 1); %s', " ALIGNMENT,
                forms[i]);
        // With no alignment the MCSE is about 2e-4.
        assert_estimate(outcome, compute_normal_cdf(-0.5 / sqrt(17.0 / 16)), 2e-5);
    }
}

// Under an alignment, these evaluations differ only by rounding, and share the error of the normal
// tail at the root. An interval from their spread would miss.
TEST(a_planar_event_is_covered) {
    int covered_count = 0;
    for (int seed = 0; seed < 8; seed++) {
        g_autoptr(Outcome) outcome =
            RUN(AUTO "'model': 'x[400] ~ normal(0, 1); sum(x) > 90', 'seed': %d, "
                     "'target': {'relative': 0.01}",
                seed);
        covered_count +=
            interval_contains(get_output(outcome, 0)->interval, compute_normal_cdf(-4.5));
    }
    assert_in_range(covered_count, 6, 8);
}

// The margin is NaN at the trial value 0, which a run takes with probability 0.
TEST(a_trial_value_cannot_fail_an_evaluation) {
    g_autoptr(Outcome) outcome = RUN(NETS "'model': 'x ~ normal(0, 1); x * x / x > 1', " ALIGNMENT);
    assert_estimate(outcome, compute_normal_cdf(-1), 1e-3);
}

TEST(a_step_with_an_inexact_weight_is_rejected) {
    static const struct {
        const char *step, *field;
    } cases[] = {
        {"'kind': 'order', 'coordinates': [0, 0]", "coordinates"},
        {"'kind': 'rotation', 'coordinates': [0, 1], 'directions': [[1]]", "directions"},
        {"'kind': 'rotation', 'coordinates': [0], 'directions': [[1], [1]]", "directions"},
        {"'kind': 'shift', 'coordinates': [0], 'scales': [0]", "scales"},
        {"'kind': 'shift', 'coordinates': [0], 'means': [1, 2]", "means"},
        {"'kind': 'peak', 'means': [0, 0], 'scales': [1, 0], 'directions': [[1, 0], [0, 1]]",
         "scales"},
        {"'kind': 'peak', 'means': [0, 0], 'scales': [1, 1], 'directions': [[1, 0]]", "directions"},
        {"'kind': 'warp', 'coordinates': [1], 'coefficients': [[0.6, -0.6]]", "coefficients"},
        {"'kind': 'alignment', 'coordinate': 0, 'output': 1, 'branch': 0, 'root': 0, 'slope': 1, "
         "'iterations': 1, 'split': 0.5",
         "output"},
        {"'kind': 'alignment', 'coordinate': 0, 'output': 0, 'branch': 0, 'root': 0, 'slope': 1, "
         "'iterations': 1, 'split': 1",
         "split"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        Error error = REJECT(NETS "'model': 'u[2] ~ uniform(0, 1); sum(u)', "
                                  "'transform': {'steps': [{%s}]}",
                             cases[i].step);
        g_autofree char *field = g_strconcat("transform.steps[0].", cases[i].field, nullptr);
        assert_string_equal(error.field, field);
    }
}

static bool has_step(const Spec *spec, const char *kind) {
    for (size_t i = 0; i < spec->transform.step_count; i++)
        if (g_str_equal(spec->transform.steps[i].kind->name, kind))
            return true;
    return false;
}

TEST(auto_fits_each_kind_and_its_intervals_cover) {
    const struct {
        const char *model, *kind;
        double mean, half_width;
        uint64_t max_evaluations; // far fewer than a plain run takes
    } cases[] = {
        {WALK "max(exp(m) - 1.2, 0)", "rotation", price_call(WALK_VARIANCE, 1.2), 3e-4, 50000},
        {WALK "sinh(m) > sinh(0.8)", "rotation", compute_normal_cdf(-0.8 / sqrt(WALK_VARIANCE)),
         1e-4, 200000},
        {"z[3] ~ normal(0, 1); cos(sum(z^2) / 8)", "shift",
         pow(17.0 / 16, -0.75) * cos(1.5 * atan(0.25)), 3e-7, 2000000},
        {"u[8] ~ uniform(1, 2); prod(sqrt(u))", "warp", pow((sqrt(8) - 1) * 2 / 3, 8), 1e-6,
         400000},
        {BUMP "; bump", "peak", integrate_bump(1, 0.02) * integrate_bump(-2, 0.05), 1e-10, 200000},
        {"n ~ poisson(4); z ~ normal(0, 1); (n > 7) * exp(z)", "shift",
         exp(0.5) * (1 - exp(-4) * 16319 / 315), 2e-5, 1000000},
    };
    enum { SEED_COUNT = 15 };
    int covered_count = 0, met_count = 0, run_count = SEED_COUNT * G_N_ELEMENTS(cases);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        int typical_count = 0;
        for (int seed = 0; seed < SEED_COUNT; seed++) {
            g_autoptr(Plan) plan =
                plan_final_run(PLAN(AUTO "'model': '%s', 'seed': %d, 'target': {'absolute': %g}",
                                    cases[i].model, seed, cases[i].half_width));
            const Spec *chosen = plan_get_info(plan)->protocol;
            g_autoptr(Outcome) outcome = run_plan(plan, nullptr, nullptr);
            typical_count += has_step(chosen, cases[i].kind) &&
                             chosen->frozen.pilot_evaluations + outcome->result->evaluations <=
                                 cases[i].max_evaluations;
            met_count += !has_diagnostic(outcome, "target_not_met");
            covered_count += interval_contains(get_output(outcome, 0)->interval, cases[i].mean);
        }
        if (typical_count < 0.7 * SEED_COUNT)
            fail_msg("%s had a short run with %s only %d times", cases[i].model, cases[i].kind,
                     typical_count);
    }
    assert_in_range(met_count, 0.87 * run_count, run_count);
    assert_in_range(covered_count, 0.9 * run_count, run_count);
}

// The pilot's search finds the corner of the cube that any run misses. A mixture for it would need
// thousands of times as many evaluations.
TEST(an_ordinary_tail_gets_no_mixture) {
    for (int seed = 0; seed < 30; seed++) {
        g_autoptr(Plan) plan = plan_final_run(
            PLAN(AUTO "'model': 'u[5] ~ uniform(1, 3); prod(u[:3]) / (u[3] + u[4])', 'seed': %d, "
                      "'target': {'absolute': 1e-6}",
                 seed));
        assert_false(has_step(plan_get_info(plan)->protocol, "mixture"));
    }
}

// Its nets are barely better than samples, so no single larger stage shows a saving. The pilot must
// not use up its stages on repeating a small one.
TEST(a_count_of_events_always_gets_a_shift) {
    for (int seed = 0; seed < 30; seed++) {
        g_autoptr(Plan) plan = plan_final_run(
            PLAN(AUTO "'model': 'm ~ normal(0, 1); e[12] ~ normal(0, 1); "
                      "max(sum(0.5 * m + sqrt(0.75) * e < -1.5) - 3, 0)', 'seed': %d, "
                      "'target': {'absolute': 8e-4}",
                 seed));
        assert_true(has_step(plan_get_info(plan)->protocol, "shift"));
    }
}

#define CALL "'model': '" WALK "max(exp(m) - 1.2, 0)', 'seed': 3, "

TEST(a_frozen_transform_replays_in_an_ordinary_spec) {
    g_autoptr(Plan) plan = plan_final_run(PLAN(AUTO CALL "'target': {'absolute': 1e-4}"));
    g_autoptr(Outcome) outcome = run_plan(plan, nullptr, nullptr);
    g_autoptr(Spec) spec = spec_copy(plan_get_info(plan)->protocol);
    assert_true(has_step(spec, "rotation"));
    spec->frozen = (FrozenFields){};
    spec_mark_absent(spec, FIELD_TARGET);
    g_autoptr(GString) text = g_string_new(nullptr);
    spec_to_json(text, nullptr, spec);
    g_autoptr(Outcome) posted = RUN("%.*s", (int)text->len - 2, text->str + 1);
    assert_string_equal(posted->result->digest, outcome->result->digest);
}

TEST(a_fit_is_equal_for_any_kernel_set) {
    const Kernels *default_set = kernels_get_active();
    g_autofree char *expected = nullptr;
    for (const Kernels *const *set = kernels_get_available(); *set; set++) {
        kernels_select(*set);
        g_autoptr(Plan) plan = PLAN(AUTO CALL "'target': {'absolute': 1e-3}");
        g_autofree char *chosen = serialize_outcome(run_plan(plan, nullptr, nullptr));
        assert_contains(chosen, "directions");
        expected = expected ? expected : g_strdup(chosen);
        assert_string_equal(chosen, expected);
    }
    kernels_select(default_set);
}

TEST(quantiles_get_only_transforms_with_no_weight) {
    g_autoptr(Plan) plan = plan_final_run(
        PLAN(AUTO "'model': '" WALK
                  "exp(m)', 'seed': 1, 'quantiles': 0.5, 'target': {'absolute': 1e-3}"));
    const Spec *chosen = plan_get_info(plan)->protocol;
    assert_true(has_step(chosen, "rotation") && !transform_is_weighted(&chosen->transform));
    g_autoptr(Outcome) outcome = run_plan(plan, nullptr, nullptr);
    assert_near(get_output(outcome, 0)->quantiles[0].estimate, 1, 2e-3);
}

// A widened score often exceeds 7, where the square root fails; a plain run never does.
TEST(a_transform_does_not_fail_a_job_that_a_plain_run_finishes) {
    for (int seed = 0; seed < 5; seed++) {
        g_autoptr(Outcome) outcome =
            RUN(AUTO "'model': 'z[2] ~ normal(0, 1); sum(exp(z / 2) + sqrt(49 - z^2) / 1e30)', "
                     "'seed': %d, 'target': {'absolute': 1e-5}",
                seed);
        assert_near(get_output(outcome, 0)->estimate, 2 * exp(0.125), 3e-5);
    }
}

TEST(a_pilot_reports_and_recommends_a_transform) {
    g_autoptr(Outcome) outcome = RUN(CALL "'method': 'pilot', 'budget': 100000");
    const PilotReport *report = outcome->result->pilot;
    assert_in_range(outcome->result->evaluations, 90000, 100000);
    assert_true(report->candidate_count > 5);
    assert_string_equal(report->candidates[5].label,
                        "nested sobol after alignment, shift, rotation");
    assert_true(report->candidates[5].variance_ratio < report->candidates[2].variance_ratio / 100);
    assert_true(has_step(report->recommended, "rotation"));
}

TEST(a_long_pilot_continues_in_parallel_stages) {
    g_autoptr(Plan) plan = PLAN("'model': 'z[9] ~ normal(0, 1); cos(norm(z))', 'seed': 1, "
                                "'method': 'auto', 'budget': 1e9, 'target': {'absolute': 1e-6}");
    g_autoptr(Outcome) first = run_plan(plan, nullptr, nullptr);
    assert_int_equal(first->chosen->method, METHOD_AUTO);
    g_autoptr(Plan) continuation = plan_chosen_spec(first, DEFAULT_CONTEXT);
    assert_true(plan_get_info(continuation)->chunks > 100);
    assert_int_equal(plan_get_info(continuation)->evaluations,
                     1000000000 - first->chosen->frozen.pilot_evaluations);
}

TEST(a_stop_interrupts_the_serial_pilot) {
    g_autoptr(Plan) plan = PLAN(AUTO CALL "'target': {'absolute': 1e-9}");
    g_autoptr(ChunkReducer) reducer = reducer_new(plan);
    g_autoptr(Workspace) workspace = workspace_new(plan);
    g_autoptr(Chunk) chunk = chunk_run(workspace, 0, nullptr, nullptr);
    merge_chunk(reducer, chunk, nullptr);
    atomic_bool stop = true;
    assert_null(reducer_try_compute_outcome(reducer, &stop));
}

TEST_MAIN(cmocka_unit_test(an_order_gives_the_bits_of_the_reordered_model),
          cmocka_unit_test(a_rotation_maps_the_first_score_to_its_direction),
          cmocka_unit_test(a_rotation_is_orthogonal_for_any_directions),
          cmocka_unit_test(weighted_steps_keep_the_mean_and_the_sd),
          cmocka_unit_test(a_peak_step_integrates_its_peak_and_keeps_every_other_mean),
          cmocka_unit_test(a_wide_peak_step_does_not_overflow_the_model),
          cmocka_unit_test(an_ordinary_tail_gets_no_mixture),
          cmocka_unit_test(an_alignment_removes_a_jump_however_it_is_written),
          cmocka_unit_test(a_planar_event_is_covered),
          cmocka_unit_test(a_trial_value_cannot_fail_an_evaluation),
          cmocka_unit_test(a_step_with_an_inexact_weight_is_rejected),
          cmocka_unit_test(auto_fits_each_kind_and_its_intervals_cover),
          cmocka_unit_test(a_count_of_events_always_gets_a_shift),
          cmocka_unit_test(a_frozen_transform_replays_in_an_ordinary_spec),
          cmocka_unit_test(a_fit_is_equal_for_any_kernel_set),
          cmocka_unit_test(quantiles_get_only_transforms_with_no_weight),
          cmocka_unit_test(a_transform_does_not_fail_a_job_that_a_plain_run_finishes),
          cmocka_unit_test(a_pilot_reports_and_recommends_a_transform),
          cmocka_unit_test(a_long_pilot_continues_in_parallel_stages),
          cmocka_unit_test(a_stop_interrupts_the_serial_pilot))
