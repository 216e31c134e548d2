// Fair scheduling, stopping, parking and the window. The tests count chunks, and measure no time.
#include <pthread.h>

#include "jobs.h"

#define LONG_RUNNING                                                                               \
    "'model': '" UNIFORM "u^2', 'method': 'iid', 'keep': 'summaries', 'budget': 1e12"
#define SHORT "'model': '" UNIFORM "u^2', 'method': 'iid', 'seed': 1, 'budget': 2e6"

// Protects every ExecutionProbe.
static pthread_mutex_t probe_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t probe_condition = PTHREAD_COND_INITIALIZER;

typedef struct ExecutionProbe {
    Execution *execution;
    uint64_t produced_count, merged_count, ended_count;
    uint64_t parked_index; // is parked while `should_park` is set
    bool should_park;
    Outcome *outcome;
    struct ExecutionProbe
        *other; // its `merged_count` is sampled at this one's first and last merge
    uint64_t other_count_at_first_merge, other_count_at_last_merge;
} ExecutionProbe;

static void record_merge(void *context, [[maybe_unused]] const ChunkReducer *reducer,
                         [[maybe_unused]] const UnitBatch *units) {
    ExecutionProbe *probe = context;
    pthread_mutex_lock(&probe_mutex);
    if (probe->other)
        *(probe->merged_count ? &probe->other_count_at_last_merge
                              : &probe->other_count_at_first_merge) = probe->other->merged_count;
    probe->merged_count++;
    pthread_cond_broadcast(&probe_condition);
    pthread_mutex_unlock(&probe_mutex);
}

static void record_end(void *context, [[maybe_unused]] const ChunkReducer *reducer,
                       Outcome *outcome) {
    ExecutionProbe *probe = context;
    pthread_mutex_lock(&probe_mutex);
    probe->ended_count++;
    probe->outcome = outcome;
    pthread_cond_broadcast(&probe_condition);
    pthread_mutex_unlock(&probe_mutex);
}

static Chunk *produce_chunk(void *context, Workspace *workspace, uint64_t index,
                            const atomic_bool *stop) {
    ExecutionProbe *probe = context;
    pthread_mutex_lock(&probe_mutex);
    bool should_park = probe->should_park && index == probe->parked_index;
    probe->produced_count++;
    pthread_cond_broadcast(&probe_condition);
    pthread_mutex_unlock(&probe_mutex);
    return should_park ? nullptr : chunk_run(workspace, index, nullptr, stop);
}

enum { WINDOW = 5 };

static void start_execution(Pool *pool, Plan *plan, uint64_t owner, ExecutionProbe *probe) {
    probe->execution = pool_start(pool, plan, reducer_new(plan), owner,
                                  &(ExecutionHooks){record_merge, record_end, probe},
                                  &(ChunkSource){produce_chunk, probe, WINDOW});
}

// Blocks until `*count` is at least `min_count`, and returns it.
static uint64_t wait_for_count(const uint64_t *count, uint64_t min_count) {
    pthread_mutex_lock(&probe_mutex);
    while (*count < min_count)
        pthread_cond_wait(&probe_condition, &probe_mutex);
    uint64_t value = *count;
    pthread_mutex_unlock(&probe_mutex);
    return value;
}

static void wait_until_idle(Pool *pool) {
    while (pool_count_busy_workers(pool))
        g_usleep(200);
}

TEST(an_owner_with_many_jobs_gets_an_equal_share) {
    g_autoptr(Plan) long_plan = PLAN(LONG_RUNNING), short_plan = PLAN(SHORT);
    ExecutionProbe many[4] = {}, single = {.other = many};
    Pool *pool = pool_new(1);
    for (size_t i = 0; i < G_N_ELEMENTS(many); i++)
        start_execution(pool, long_plan, 1, &many[i]);
    start_execution(pool, short_plan, 2, &single);
    wait_for_count(&single.ended_count, 1);
    pool_free(pool);
    // The two owners alternate, and the first owner's four jobs rotate within its share.
    assert_true(single.merged_count >= 12);
    assert_near((double)(single.other_count_at_last_merge - single.other_count_at_first_merge),
                (double)(single.merged_count - 1) / 4, 0.99);
    for (size_t i = 0; i < G_N_ELEMENTS(many); i++) {
        assert_int_equal(many[i].ended_count, 1);
        assert_null(many[i].outcome);
        execution_unref(many[i].execution);
    }
    outcome_free(single.outcome);
    execution_unref(single.execution);
}

TEST(a_short_job_does_not_wait_for_a_long_chunk) {
    g_autoptr(Plan) short_plan = PLAN(SHORT);
    g_autoptr(Plan) expensive_plan = PLAN("'model': 'x[8000] ~ normal(0, 1); sum(sin(x))', "
                                          "'method': 'rqmc', 'points': 4096, 'sensitivity': true");
    ExecutionProbe slow = {}, quick = {};
    Pool *pool = pool_new(1);
    start_execution(pool, expensive_plan, 1, &slow);
    wait_for_count(&slow.produced_count, 1);
    start_execution(pool, short_plan, 2, &quick);
    wait_for_count(&quick.ended_count, 1);
    pool_free(pool);
    assert_int_equal(slow.merged_count, 0);
    assert_int_equal(slow.ended_count, 1);
    outcome_free(quick.outcome);
    execution_unref(quick.execution);
    execution_unref(slow.execution);
}

TEST(a_parked_chunk_blocks_the_window_until_it_is_woken) {
    g_autoptr(Plan) plan = PLAN(SHORT);
    g_autoptr(Pool) pool = pool_new(3);
    ExecutionProbe probe = {.should_park = true, .parked_index = 2};
    start_execution(pool, plan, 0, &probe);
    wait_for_count(&probe.produced_count, 2 + WINDOW);
    wait_until_idle(pool);
    assert_int_equal(wait_for_count(&probe.produced_count, 0), 2 + WINDOW);
    assert_int_equal(wait_for_count(&probe.merged_count, 0), 2);
    probe.should_park = false;
    execution_wake_chunk(probe.execution, 2);
    wait_for_count(&probe.ended_count, 1);
    g_autofree char *text = serialize_outcome(probe.outcome);
    g_autofree char *expected = serialize_outcome(run_plan(plan, nullptr, nullptr));
    assert_string_equal(text, expected);
    execution_wake_all_chunks(probe.execution);
    execution_stop(probe.execution);
    execution_unref(probe.execution);
}

TEST(a_paused_execution_starts_nothing_and_can_be_stopped) {
    g_autoptr(Plan) plan = PLAN(LONG_RUNNING);
    g_autoptr(Pool) pool = pool_new(2);
    ExecutionProbe probe = {};
    start_execution(pool, plan, 0, &probe);
    for (int iteration = 0; iteration < 3; iteration++) {
        execution_set_paused(probe.execution, false);
        wait_for_count(&probe.merged_count, wait_for_count(&probe.merged_count, 0) + 1);
        execution_set_paused(probe.execution, true);
        wait_until_idle(pool);
        assert_int_equal(wait_for_count(&probe.merged_count, 0),
                         wait_for_count(&probe.produced_count, 0));
    }
    execution_stop(probe.execution);
    wait_for_count(&probe.ended_count, 1);
    assert_null(probe.outcome);
    execution_unref(probe.execution);
}

TEST(a_stop_interrupts_a_chunk) {
    g_autoptr(Plan) plan = PLAN(LONG_RUNNING);
    g_autoptr(Workspace) workspace = workspace_new(plan);
    atomic_bool stop = true;
    assert_null(chunk_run(workspace, 0, nullptr, &stop));
    assert_int_equal(units_recompute(workspace, 0, &stop).count, 0);
}

TEST(a_plan_with_no_chunks_ends_immediately) {
    g_autoptr(Plan) plan =
        PLAN("'model': '" UNIFORM "u', 'method': 'auto', 'budget': 9, 'target': {'absolute': 1}");
    assert_int_equal(plan_get_info(plan)->chunks, 0);
    g_autoptr(Pool) pool = pool_new(1);
    g_autoptr(Outcome) outcome = pool_run(pool, plan, nullptr);
    assert_non_null(outcome->chosen);
}

TEST_MAIN(cmocka_unit_test(an_owner_with_many_jobs_gets_an_equal_share),
          cmocka_unit_test(a_short_job_does_not_wait_for_a_long_chunk),
          cmocka_unit_test(a_parked_chunk_blocks_the_window_until_it_is_woken),
          cmocka_unit_test(a_paused_execution_starts_nothing_and_can_be_stopped),
          cmocka_unit_test(a_stop_interrupts_a_chunk),
          cmocka_unit_test(a_plan_with_no_chunks_ends_immediately))
