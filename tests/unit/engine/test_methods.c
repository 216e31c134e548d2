// A method with several stages and models, defined only by its descriptor: a two-level estimator of
// E f as E g + E (f - g). A tuning stage chooses between two sizes for a second one, on another
// model.
#include "engine/planner.h"
#include "jobs.h"

// E fine = e - 1, and E coarse = 5/3. The 40 further inputs make a stage span several chunks.
#define TWO_LEVEL_SPEC                                                                             \
    "{\"model\": \"u ~ uniform(0, 1); z[40] ~ normal(0, 1); noise = mean(sin(z)) / 100; "          \
    "coarse = 1 + u + u^2 / 2 + noise; fine = %s + noise; correction = fine - coarse\", "          \
    "\"outputs\": \"fine\", \"method\": \"iid\", \"budget\": 60000, \"seed\": 3}"

enum { FIRST_TUNING, SMALL_TUNING, LARGE_TUNING, COARSE_TERM, CORRECTION_TERM, STAGE_COUNT };

static const struct {
    const char *output;
    StageRole role;
    uint64_t unit_count;
} stage_layout[STAGE_COUNT] = {
    [FIRST_TUNING] = {"fine", STAGE_TUNING, 1000},
    [SMALL_TUNING] = {"correction", STAGE_TUNING, 500},
    [LARGE_TUNING] = {"correction", STAGE_TUNING, 2000},
    [COARSE_TERM] = {"coarse", STAGE_ESTIMATING, 40000},
    [CORRECTION_TERM] = {"correction", STAGE_ESTIMATING, 20000},
};

static bool plan_levels(Plan *plan, const PlanContext *context, Error *error) {
    for (uint32_t i = 0; i < STAGE_COUNT; i++) {
        Spec variant = *plan->spec;
        variant.outputs = (NameList){&stage_layout[i].output, 1};
        const StageModel *model = plan_add_model(plan, &variant, context, error);
        if (!model)
            return false;
        PointSpec points = {.seed = plan->spec->seed,
                            .purpose = i,
                            .dimension = model->info->dimension,
                            .points = 1,
                            .units = stage_layout[i].unit_count};
        plan_add_stage(plan, stage_make(model, stage_layout[i].role, UNIT_SAMPLE, &points, 1));
    }
    return true;
}

static const Stage *choose_next_level(const Plan *plan, StageStates completed) {
    if (completed.count == 1) // the sd of exp(u) is 0.49
        return plan_get_stage(plan, completed.items[0].tuning_result.outputs[0].sd > 0.3
                                        ? LARGE_TUNING
                                        : SMALL_TUNING);
    size_t index = completed.count ? completed.count + 1 : FIRST_TUNING;
    return index < STAGE_COUNT ? plan_get_stage(plan, index) : nullptr;
}

static void sum_levels([[maybe_unused]] const Plan *plan, StageStates completed, Outcome *outcome) {
    Estimate *sum = ARENA_NEW(outcome->arena, Estimate, 1);
    Result *result = ARENA_NEW(outcome->arena, Result, 1);
    const char *digests[STAGE_COUNT];
    size_t term_count = 0;
    FOR_EACH_STAGE_STATE (state, completed) {
        if (state->stage->role != STAGE_ESTIMATING)
            continue;
        const Result *term = stage_state_compute_result(state, plan->spec, outcome);
        sum->estimate += term->outputs[0].estimate;
        sum->mcse = hypot(sum->mcse, term->outputs[0].mcse);
        result->units += term->units;
        digests[term_count++] = term->digest;
    }
    sum->name = "fine";
    result->evaluations = stage_states_count_evaluations(completed);
    result->digest = combine_stage_digests(digests, term_count, outcome->arena);
    result->outputs = sum;
    result->output_count = 1;
    outcome->result = result;
}

static const MethodDescriptor two_level_method = {
    .fields = FIELD_BIT(FIELD_BUDGET),
    .plan = plan_levels,
    .next_stage = choose_next_level,
    .combine = sum_levels,
};

static Plan *plan_two_levels(const char *fine_expression, const MethodDescriptor *method) {
    g_autofree char *text = g_strdup_printf(TWO_LEVEL_SPEC, fine_expression);
    Error error;
    Spec *spec = spec_from_json(text, strlen(text), &error);
    Plan *plan = spec ? plan_new_with_method(spec, method, DEFAULT_CONTEXT, &error) : nullptr;
    if (!plan)
        fail_msg("rejected: %s", error.detail);
    return plan;
}

TEST(the_terms_of_two_models_combine_into_one_estimate) {
    g_autoptr(Plan) plan = plan_two_levels("exp(u)", &two_level_method);
    assert_false(plan_get_info(plan)->is_tuning);
    assert_int_equal(plan_get_info(plan)->units, 60000);
    g_autoptr(Outcome) outcome = run_plan(plan, nullptr, nullptr);
    assert_int_equal(outcome->result->evaluations, 1000 + 2000 + 60000);
    // Var(1 + u + u^2/2) = 17/90. With E (e^u - 1 - u - u^2/2)^2 = (e^2 - 1)/2 - 3e + 149/30:
    double coarse_variance = 17.0 / 90;
    double correction_variance =
        (G_E * G_E - 1) / 2 - 3 * G_E + 149.0 / 30 - pow(G_E - 1 - 5.0 / 3, 2);
    double mcse = sqrt(coarse_variance / 40000 + correction_variance / 20000);
    assert_near(get_output(outcome, 0)->mcse, mcse, mcse / 100);
    assert_near(get_output(outcome, 0)->estimate, G_E - 1, 4 * mcse);
}

TEST(the_next_stage_follows_the_tuning_results) {
    g_autoptr(Plan) plan = plan_two_levels("u / 2", &two_level_method);
    g_autoptr(Outcome) outcome = run_plan(plan, nullptr, nullptr);
    assert_int_equal(outcome->result->evaluations, 1000 + 500 + 60000);
}

TEST(several_stages_give_equal_bits_on_a_pool_and_after_any_checkpoint) {
    MethodDescriptor in_order = two_level_method;
    in_order.next_stage = nullptr;
    const MethodDescriptor *methods[] = {&two_level_method, &in_order};
    for (size_t i = 0; i < G_N_ELEMENTS(methods); i++) {
        g_autoptr(Plan) plan = plan_two_levels("exp(u)", methods[i]);
        assert_true(plan_get_info(plan)->chunks > STAGE_COUNT);
        g_autofree char *expected = serialize_outcome(run_plan(plan, nullptr, nullptr));
        g_autoptr(Pool) pool = pool_new(3);
        g_autofree char *pooled = serialize_outcome(pool_run(pool, plan, nullptr));
        assert_string_equal(pooled, expected);
        g_autofree char *restored = serialize_outcome(run_with_checkpoints(plan, nullptr));
        assert_string_equal(restored, expected);
    }
}

// Returns the value of `unit`, recomputed, and sets `*u` to its point's first coordinate.
static double recompute_unit(Plan *plan, uint64_t unit, double *u) {
    double point[41], value;
    plan_write_points(plan, unit, 0, 1, point);
    *u = point[0];
    g_autoptr(Workspace) workspace = workspace_new(plan);
    UnitBatch batch = units_recompute(workspace, unit, nullptr);
    g_autoptr(GBytes) bytes = batch.bytes;
    UnitReader reader;
    assert_true(unit_reader_open(&reader, bytes, &(Error){}));
    unit_reader_get_unit(&reader, unit - batch.first, &value, nullptr);
    return value;
}

TEST(the_units_of_estimating_stages_are_numbered_consecutively) {
    g_autoptr(Plan) plan = plan_two_levels("exp(u)", &two_level_method);
    g_autoptr(GString) units = g_string_new(nullptr);
    outcome_free(run_plan(plan, nullptr, units));
    assert_int_equal(count_occurrences(units->str, "\"index\""), 60000);
    assert_contains(units->str, "{\"index\":59999,");
    double first_u, u, value = recompute_unit(plan, 0, &first_u);
    assert_near(value, 1 + first_u + first_u * first_u / 2, 0.01);
    value = recompute_unit(plan, 40000, &u);
    assert_near(value, exp(u) - 1 - u - u * u / 2, 1e-14);
    assert_true(u != first_u); // the two stages have different streams
}

TEST(a_failure_is_reported_from_the_model_of_its_stage) {
    g_autoptr(Plan) plan = plan_two_levels("sqrt(u - 1e-4)", &two_level_method);
    g_autoptr(Outcome) outcome = run_plan(plan, nullptr, nullptr);
    assert_non_null(outcome->failure);
    assert_string_equal(outcome->failure->output, "correction");
    assert_in_range(outcome->failure->unit, 40000, 59999);
    double point[41];
    plan_write_points(plan, outcome->failure->unit, 0, 1, point);
    assert_true(point[0] < 1e-4);
    assert_near(outcome->failure->inputs[0].array.values[0], point[0], 0);
}

TEST_MAIN(cmocka_unit_test(the_terms_of_two_models_combine_into_one_estimate),
          cmocka_unit_test(the_next_stage_follows_the_tuning_results),
          cmocka_unit_test(several_stages_give_equal_bits_on_a_pool_and_after_any_checkpoint),
          cmocka_unit_test(the_units_of_estimating_stages_are_numbered_consecutively),
          cmocka_unit_test(a_failure_is_reported_from_the_model_of_its_stage))
