// The worker threads, and the start of an execution on them.
#include "engine/pool_internal.h"

// Chunks that may be unmerged per worker, so that one slow worker stalls no other.
enum { MIN_WINDOW_PER_WORKER = 4 };

// The next two functions are called with the mutex locked, and unlock it while they work.

static void run_next_chunk(PoolWorker *worker) {
    Pool *pool = worker->pool;
    FairQueueEntry *entry = fair_queue_get_first(pool->ready_executions);
    fair_queue_rotate(pool->ready_executions, entry);
    Execution *execution = fair_queue_entry_get_item(entry);
    uint64_t index = chunk_window_start(&execution->window);
    execution->running_count++;
    execution_update_queues(execution);
    Workspace *evicted;
    Workspace *workspace =
        workspace_cache_acquire(&worker->workspaces, execution, execution->plan, &evicted);
    pool_unlock_and_signal(pool);

    workspace_free(evicted);
    const ChunkSource *source = &execution->source;
    Chunk *chunk = source->produce(source->context, workspace, index, &execution->is_stopped);

    pthread_mutex_lock(&pool->mutex);
    chunk_window_finish(&execution->window, index, chunk);
    execution->running_count--;
    if (!execution->is_merging)
        execution_merge_done_chunks(execution);
    execution_update_queues(execution);
}

static void end_next_execution(Pool *pool) {
    Execution *execution = g_queue_pop_head_link(&pool->ending_executions)->data;
    // No chunk of it is running, so no worker is using its workspaces.
    GSList *workspaces = nullptr;
    for (unsigned i = 0; i < pool->worker_count; i++)
        workspaces = g_slist_prepend(
            workspaces, workspace_cache_remove(&pool->workers[i].workspaces, execution));
    pool_unlock_and_signal(pool);

    g_slist_free_full(workspaces, (GDestroyNotify)workspace_free);
    chunk_window_clear(&execution->window);
    Outcome *outcome = execution->reducer && execution_is_finished(execution)
                           ? reducer_try_compute_outcome(execution->reducer, &execution->is_aborted)
                           : nullptr;
    pthread_mutex_lock(&pool->mutex);
    g_queue_unlink(&pool->live_executions, &execution->live_link);
    pthread_mutex_unlock(&pool->mutex);
    execution->hooks.on_end(execution->hooks.context, execution->reducer, outcome);
    reducer_free(execution->reducer);
    plan_unref(execution->plan);
    execution_unref(execution);
    pthread_mutex_lock(&pool->mutex);
}

static void *run_worker(void *argument) {
    PoolWorker *worker = argument;
    Pool *pool = worker->pool;
    LOCK_GUARD(&pool->mutex);
    while (!pool->is_closing || pool->live_executions.length) {
        if (!pool_has_work(pool)) {
            pthread_cond_wait(&pool->has_work, &pool->mutex);
            continue;
        }
        pool->busy_count++;
        if (pool->ending_executions.length)
            end_next_execution(pool);
        else
            run_next_chunk(worker);
        pool->busy_count--;
    }
    pthread_cond_broadcast(&pool->has_work);
    return nullptr;
}

static unsigned count_usable_processors() {
    cpu_set_t allowed;
    // GLib 2.74 counts all online processors, including those that taskset or Slurm excludes.
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (unsigned)CPU_COUNT(&allowed)
                                                               : g_get_num_processors();
}

Pool *pool_new(unsigned worker_count) {
    if (!worker_count)
        worker_count = count_usable_processors();
    Pool *pool = g_malloc0(sizeof *pool + worker_count * sizeof(PoolWorker));
    pthread_mutex_init(&pool->mutex, nullptr);
    pthread_cond_init(&pool->has_work, nullptr);
    pool->ready_executions = fair_queue_new();
    pool->worker_count = worker_count;
    pool->uses_long_chunk_pool = true;
    for (PoolWorker *worker = pool->workers; worker < pool->workers + worker_count; worker++) {
        worker->pool = pool;
        worker->thread = thread_start("estimand-worker", run_worker, worker);
    }
    return pool;
}

static void close_pool(Pool *pool) {
    pthread_mutex_lock(&pool->mutex);
    pool->is_closing = true;
    for (GList *link = pool->live_executions.head; link; link = link->next) {
        Execution *execution = link->data;
        execution->is_stopped = execution->is_aborted = true;
        execution_update_queues(execution);
    }
    pthread_cond_broadcast(&pool->has_work);
    pthread_mutex_unlock(&pool->mutex);
    for (unsigned i = 0; i < pool->worker_count; i++)
        pthread_join(pool->workers[i].thread, nullptr);
    fair_queue_free(pool->ready_executions);
    pthread_cond_destroy(&pool->has_work);
    pthread_mutex_destroy(&pool->mutex);
    g_free(pool);
}

void pool_free(Pool *pool) {
    if (!pool)
        return;
    Accelerator accelerator = pool->accelerator;
    if (accelerator.stop)
        accelerator.stop(accelerator.context);
    pthread_mutex_lock(&pool->mutex);
    Pool *long_chunk_pool = g_steal_pointer(&pool->long_chunk_pool);
    pool->uses_long_chunk_pool = false;
    pthread_mutex_unlock(&pool->mutex);
    if (long_chunk_pool)
        close_pool(long_chunk_pool); // first, because its hooks may start executions on `pool`
    close_pool(pool);
    if (accelerator.free)
        accelerator.free(accelerator.context);
}

unsigned pool_get_worker_count(const Pool *pool) {
    return pool->worker_count;
}

unsigned pool_count_busy_workers(Pool *pool) {
    LOCK_GUARD(&pool->mutex);
    unsigned long_chunk_count =
        pool->long_chunk_pool ? pool_count_busy_workers(pool->long_chunk_pool) : 0;
    return MIN(pool->busy_count + long_chunk_count, pool->worker_count);
}

size_t pool_get_default_window(const Pool *pool, const Plan *plan) {
    const PlanInfo *info = plan_get_info(plan);
    return MIN(MAX((size_t)MIN_WINDOW_PER_WORKER * pool->worker_count, info->reorder_window),
               info->chunks);
}

static Chunk *compute_locally([[maybe_unused]] void *context, Workspace *workspace, uint64_t index,
                              const atomic_bool *stop) {
    return chunk_run(workspace, index, nullptr, stop);
}

// Adds `execution` to `pool`, whose mutex must be locked, and unlocks it.
static void add_execution(Pool *pool, Execution *execution) {
    execution->pool = pool;
    execution->is_stopped = pool->is_closing;
    g_queue_push_tail_link(&pool->live_executions, &execution->live_link);
    execution_update_queues(execution);
    pool_unlock_and_signal(pool);
}

// Returns an execution that belongs to no pool yet. Without a `reducer`, it needs no chunks.
static Execution *create_execution(const Pool *pool, Plan *plan, ChunkReducer *reducer,
                                   uint64_t owner, const ExecutionHooks *hooks,
                                   const ChunkSource *source) {
    size_t capacity = source && source->window ? MIN(source->window, plan_get_info(plan)->chunks)
                                               : pool_get_default_window(pool, plan);
    Execution *execution = g_new(Execution, 1);
    *execution = (Execution){.plan = plan_ref(plan),
                             .reducer = reducer,
                             .hooks = *hooks,
                             .source = source ? *source : (ChunkSource){.produce = compute_locally},
                             .owner = (int64_t)owner,
                             .reference_count = 2, // the caller's and the pool's
                             .ending_link.data = execution,
                             .live_link.data = execution,
                             .max_merge_count = 1,
                             .first_reserved_chunk = UINT64_MAX,
                             .window = chunk_window_make(capacity)};
    if (reducer)
        chunk_window_set_range(&execution->window, reducer_get_next_chunk(reducer),
                               reducer_get_end_chunk(reducer));
    return execution;
}

static Execution *start_execution(Pool *pool, Execution *execution) {
    pthread_mutex_lock(&pool->mutex);
    if (!plan_get_info(execution->plan)->has_long_chunks || !pool->uses_long_chunk_pool) {
        add_execution(pool, execution);
        return execution;
    }
    if (!pool->long_chunk_pool)
        pool->long_chunk_pool = pool_new(pool->worker_count);
    pthread_mutex_lock(&pool->long_chunk_pool->mutex);
    add_execution(pool->long_chunk_pool, execution);
    pthread_mutex_unlock(&pool->mutex);
    return execution;
}

static Execution *start_and_offer(Pool *pool, Execution *execution, const char *job_id) {
    if (!pool_would_offer(pool, execution->plan))
        return start_execution(pool, execution);
    g_autoptr(Plan) plan = plan_ref(execution->plan); // the execution may end before the offer
    execution->first_reserved_chunk = 0;
    pool->accelerator.offer(pool->accelerator.context, start_execution(pool, execution), plan,
                            (uint64_t)execution->owner, job_id);
    return execution;
}

Execution *pool_start(Pool *pool, Plan *plan, ChunkReducer *reducer, uint64_t owner,
                      const ExecutionHooks *hooks, const ChunkSource *source) {
    return start_execution(pool, create_execution(pool, plan, reducer, owner, hooks, source));
}

Execution *pool_start_local(Pool *pool, Plan *plan, ChunkReducer *reducer, uint64_t owner,
                            const ExecutionHooks *hooks, const ChunkSource *source,
                            const char *job_id) {
    return start_and_offer(pool, create_execution(pool, plan, reducer, owner, hooks, source),
                           job_id);
}

Execution *pool_start_chunks(Pool *pool, Plan *plan, uint64_t first, uint64_t end,
                             ChunkConsumer *consume, const ExecutionHooks *hooks) {
    Execution *execution = create_execution(pool, plan, nullptr, 0, hooks, nullptr);
    execution->consume = consume;
    chunk_window_set_range(&execution->window, first, end);
    return start_and_offer(pool, execution, nullptr);
}
