// Runs a plan on a pool, and blocks until it ends.
#include "base/thread.h"
#include "engine/pool.h"

typedef struct {
    const ExecutionHooks *hooks; // the caller's; may be null
    ChunkConsumer *consume;      // for pool_run_chunks
    pthread_mutex_t mutex;       // protects `has_ended` and `outcome`
    pthread_cond_t end_condition;
    bool has_ended;
    Outcome *outcome;
} BlockingRun;

static void forward_merge(void *context, const ChunkReducer *reducer, const UnitBatch *units) {
    const ExecutionHooks *hooks = ((BlockingRun *)context)->hooks;
    if (hooks && hooks->on_merge)
        hooks->on_merge(hooks->context, reducer, units);
}

static bool forward_chunk(void *context, const Chunk *chunk) {
    const BlockingRun *run = context;
    return run->consume(run->hooks->context, chunk);
}

static void record_outcome(void *context, [[maybe_unused]] const ChunkReducer *reducer,
                           Outcome *outcome) {
    BlockingRun *run = context;
    LOCK_GUARD(&run->mutex);
    run->has_ended = true;
    run->outcome = outcome;
    pthread_cond_signal(&run->end_condition);
}

// Two context switches would take as long as a small job does.
static Outcome *run_inline(Plan *plan, BlockingRun *run) {
    g_autoptr(Workspace) workspace = workspace_new(plan);
    g_autoptr(ChunkReducer) reducer = reducer_new(plan);
    while (reducer_get_next_chunk(reducer) < reducer_get_end_chunk(reducer)) {
        g_autoptr(Chunk) chunk =
            chunk_run(workspace, reducer_get_next_chunk(reducer), nullptr, nullptr);
        UnitBatch units = reducer_merge_chunk(reducer, chunk);
        forward_merge(run, reducer, &units);
        g_bytes_unref(units.bytes);
    }
    return reducer_compute_outcome(reducer);
}

static Outcome *wait_for_end(BlockingRun *run) {
    LOCK_GUARD(&run->mutex);
    CONDITION_WAIT_FOR(run->has_ended, &run->end_condition, &run->mutex, NO_DEADLINE);
    return run->outcome;
}

#define BLOCKING_RUN(caller_hooks)                                                                 \
    {.hooks = (caller_hooks),                                                                      \
     .mutex = PTHREAD_MUTEX_INITIALIZER,                                                           \
     .end_condition = PTHREAD_COND_INITIALIZER}

Outcome *pool_run(Pool *pool, Plan *plan, const ExecutionHooks *hooks) {
    BlockingRun run = BLOCKING_RUN(hooks);
    if (plan_get_info(plan)->chunks == 1 && !pool_would_offer(pool, plan))
        return run_inline(plan, &run);
    ExecutionHooks own_hooks = {forward_merge, record_outcome, .context = &run};
    execution_unref(
        pool_start_local(pool, plan, reducer_new(plan), 0, &own_hooks, nullptr, nullptr));
    return wait_for_end(&run);
}

void pool_run_chunks(Pool *pool, Plan *plan, uint64_t first, uint64_t end, ChunkConsumer *consume,
                     void *context) {
    BlockingRun run = BLOCKING_RUN(&(ExecutionHooks){.context = context});
    run.consume = consume;
    ExecutionHooks own_hooks = {.on_end = record_outcome, .context = &run};
    execution_unref(pool_start_chunks(pool, plan, first, end, forward_chunk, &own_hooks));
    wait_for_end(&run);
}
