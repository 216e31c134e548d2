// Values that come from a simulator or a client.
#include "jobs.h"

// Squares its input. Each call is pending when it is first looked up, as a real one is.
typedef struct {
    GHashTable *requested_inputs; // the input of each call, by evaluation and call
    double fails_below, retries_above;
    uint64_t first_unanswered; // later evaluations are never answered
} MockSimulator;

static Answer look_up_square(void *context, [[maybe_unused]] uint64_t chunk, uint64_t evaluation,
                             const ExecutorCall *call) {
    MockSimulator *mock = context;
    void *key = GSIZE_TO_POINTER(2 * evaluation + call->call);
    const double *first_input = g_hash_table_lookup(mock->requested_inputs, key);
    double x = call->inputs[0];
    if (!first_input)
        g_hash_table_insert(mock->requested_inputs, key, g_memdup2(&x, sizeof x));
    if (!first_input || (mock->first_unanswered && evaluation >= mock->first_unanswered))
        return (Answer){.state = ANSWER_PENDING};
    assert_near(x, *first_input, 0);
    if (x < mock->fails_below)
        return (Answer){ANSWER_FAILED, 2, "it diverged"};
    call->results[0] = x * x;
    return (Answer){.state = ANSWER_READY, .retries = x > mock->retries_above};
}

static Simulator simulator = {"square", "1", "{}", (size_t[]){1}, 1, 1, .deterministic = true};
static const Limits limits = DEFAULT_LIMITS;
static const PlanContext simulator_context = {&limits, &simulator, 1, false};

#define SIMULATED(...) expect_plan(g_strdup_printf(__VA_ARGS__), &simulator_context)

// Takes ownership of `plan`. Sets `*call_count`, if given, to the number of distinct calls.
static Outcome *run_with_mock(MockSimulator mock, Plan *plan, GString *units, size_t *call_count) {
    g_autoptr(GHashTable) requested_inputs = mock.requested_inputs =
        g_hash_table_new_full(nullptr, nullptr, nullptr, g_free);
    Outcome *outcome = run_plan(plan, &(ExternalResolver){look_up_square, &mock}, units);
    plan_unref(plan);
    if (call_count)
        *call_count = g_hash_table_size(requested_inputs);
    return outcome;
}

static const MockSimulator reliable_mock = {.retries_above = 1};

TEST(a_simulator_and_a_client_agree_with_the_formula) {
    static const char *const methods[] = {"'iid', 'budget': 1001", "'antithetic', 'budget': 1000",
                                          "'rqmc', 'points': 512", "'rqmc', 'points': 8",
                                          "'rqmc', 'points': 64, 'sensitivity': true"};
    for (size_t i = 0; i < G_N_ELEMENTS(methods); i++) {
#define SIZED "'seed': 1, 'method': %s, 'model': '" UNIFORM
        g_autoptr(Outcome) formula = RUN(SIZED "u^4'", methods[i]);
        size_t call_count;
        g_autoptr(Outcome) chained = run_with_mock(
            reliable_mock, SIMULATED(SIZED "square(square(u))'", methods[i]), nullptr, &call_count);
        assert_int_equal(call_count, 2 * formula->result->evaluations);
        g_autoptr(Outcome) client_outcome = run_with_mock(
            reliable_mock, PLAN(SIZED "u^2', 'evaluator': 'client', 'outputs': 'y'", methods[i]),
            nullptr, &call_count);
        assert_int_equal(call_count, formula->result->evaluations);
        assert_near(get_output(chained, 0)->estimate, get_output(formula, 0)->estimate, 1e-15);
        assert_near(get_output(client_outcome, 0)->mcse, get_output(formula, 0)->mcse, 1e-15);
    }
}

#define FOUR_SAMPLES                                                                               \
    "'model': '" UNIFORM "square(u)', 'method': 'iid', 'budget': 4, "                              \
    "'draws': [0.5, 0.75, 0.125, 0.25]"

TEST(statuses_and_attempts_follow_the_answers) {
    g_autoptr(GString) units = g_string_new(nullptr);
    g_autoptr(Outcome) outcome = run_with_mock(
        (MockSimulator){.fails_below = 0.2, .retries_above = 0.7},
        SIMULATED(FOUR_SAMPLES ", 'on_failure': {'retries': 2, 'value': 9}"), units, nullptr);
    assert_int_equal(outcome->result->attempts, 3);
    assert_int_equal(outcome->result->evaluations, 4);
    assert_int_equal(outcome->result->failed_units, 1);
    assert_contains(units->str, "\"index\":1,\"status\":\"retried\",\"value\":[0.5625]");
    assert_contains(units->str, "\"index\":2,\"status\":\"substituted\",\"value\":[9]");
    assert_int_equal(count_occurrences(units->str, "\"ok\""), 2);
}

TEST(a_failed_call_ends_the_job_without_waiting_for_later_ones) {
    g_autoptr(Outcome) outcome =
        run_with_mock((MockSimulator){.fails_below = 0.2, .first_unanswered = 3},
                      SIMULATED(FOUR_SAMPLES), nullptr, nullptr);
    assert_non_null(outcome->failure);
    assert_int_equal(outcome->failure->unit, 2);
    assert_contains(outcome->failure->error.detail, "'square' gave no value (it diverged)");
}

TEST(a_pilot_calls_the_simulator_within_its_budget) {
    size_t pilot_call_count, call_count;
    g_autoptr(Outcome) pilot =
        run_with_mock(reliable_mock,
                      SIMULATED("'model': '" UNIFORM "square(u)', 'seed': 1, "
                                "'method': 'auto', 'budget': 5000, "
                                "'target': {'absolute': 0.001}"),
                      nullptr, &pilot_call_count);
    assert_int_equal(pilot_call_count, pilot->chosen->frozen.pilot_evaluations);
    g_autoptr(Outcome) outcome = run_with_mock(
        reliable_mock, plan_chosen_spec(pilot, &simulator_context), nullptr, &call_count);
    assert_true(pilot_call_count + call_count <= 5000);
    assert_near(get_output(outcome, 0)->estimate, 1.0 / 3, 0.002);
}

static Answer look_up_unique_square(void *seen, [[maybe_unused]] uint64_t chunk,
                                    [[maybe_unused]] uint64_t evaluation,
                                    const ExecutorCall *call) {
    assert_true(g_hash_table_add(seen, g_memdup2(call->inputs, sizeof(double))));
    call->results[0] = call->inputs[0] * call->inputs[0];
    return (Answer){.state = ANSWER_READY};
}

TEST(no_two_stages_share_a_point) {
    static const char *const pilots[] = {
        "'pilot', 'budget': 20000", "'auto', 'budget': 20000, 'target': {'absolute': 1e-5}",
        "'iid', 'budget': 999, 'controls': {'output': 'value', 'control': 'u', 'mean': 0.5}"};
    for (size_t i = 0; i < G_N_ELEMENTS(pilots); i++) {
        g_autoptr(GHashTable) seen =
            g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, nullptr);
        ExternalResolver resolver = {look_up_unique_square, seen};
        g_autoptr(Plan) plan = SIMULATED(
            "'model': '" UNIFORM "v ~ uniform(0, 1); square(u + v / pi)', 'seed': 1, 'method': %s",
            pilots[i]);
        g_autoptr(Outcome) pilot = run_plan(plan, &resolver, nullptr);
        Error error;
        g_autoptr(Plan) run = pilot->chosen ? plan_chosen_spec(pilot, &simulator_context)
                                            : plan_new(spec_copy(pilot->result->pilot->recommended),
                                                       &simulator_context, &error);
        outcome_free(run_plan(run, &resolver, nullptr));
        assert_true(g_hash_table_size(seen) > plan_get_info(run)->evaluations);
    }
}

TEST(a_client_failure_is_not_attributed_to_a_simulator) {
    g_autoptr(Outcome) outcome =
        run_with_mock((MockSimulator){.fails_below = 1},
                      SIMULATED("'model': '" UNIFORM "u', 'evaluator': 'client', 'outputs': 'y', "
                                "'method': 'iid', 'budget': 4"),
                      nullptr, nullptr);
    assert_contains(outcome->failure->error.detail, "the client gave no value (it diverged)");
}

TEST(fields_that_a_simulator_does_not_support_are_rejected) {
    assert_string_equal(
        expect_rejection(g_strdup(FOUR_SAMPLES ", 'keep': 'summaries'"), &simulator_context).field,
        "keep");
    assert_string_equal(
        expect_rejection(g_strdup(FOUR_SAMPLES ", 'evaluator': 'slurm'"), &simulator_context).field,
        "evaluator");
    Simulator changed = simulator;
    changed.deterministic = false;
    PlanContext context = {&limits, &changed, 1, false};
    assert_contains(
        expect_rejection(g_strdup(FOUR_SAMPLES ", 'on_failure': {'retries': 1}"), &context).detail,
        "deterministic");

    g_autoptr(Plan) plan = SIMULATED(FOUR_SAMPLES);
    changed = simulator;
    changed.version = "2";
    Error error;
    assert_null(plan_new(spec_copy(plan_get_info(plan)->protocol), &context, &error));
    assert_int_equal(error.code, ERROR_VERSION_MISMATCH);
    g_autoptr(Plan) replanned =
        plan_new(spec_copy(plan_get_info(plan)->protocol), &simulator_context, &error);
    assert_non_null(replanned);
}

TEST_MAIN(cmocka_unit_test(a_simulator_and_a_client_agree_with_the_formula),
          cmocka_unit_test(statuses_and_attempts_follow_the_answers),
          cmocka_unit_test(a_failed_call_ends_the_job_without_waiting_for_later_ones),
          cmocka_unit_test(a_pilot_calls_the_simulator_within_its_budget),
          cmocka_unit_test(no_two_stages_share_a_point),
          cmocka_unit_test(a_client_failure_is_not_attributed_to_a_simulator),
          cmocka_unit_test(fields_that_a_simulator_does_not_support_are_rejected))
