// The state of an execution: the queue that it is in, the merging of its chunks, and its control.
#include "engine/pool_internal.h"

bool execution_is_finished(const Execution *execution) {
    return execution->window.next_to_merge >= execution->window.end;
}

// Returns whether a worker may start a chunk. A batch occupies a CPU as a worker does, and a device
// idles while its thread waits for one, so each of the execution's batches displaces a worker.
static bool can_start_chunk(const Execution *execution) {
    if (execution->batch_count && execution->running_count &&
        execution->running_count + execution->batch_count >= execution->pool->worker_count)
        return false;
    return !execution->is_paused && !execution->is_stopped &&
           (execution->window.woken_count ||
            chunk_window_count_startable(&execution->window, execution->first_reserved_chunk));
}

static bool is_busy(const Execution *execution) {
    return execution->running_count || execution->batch_count || execution->is_merging;
}

bool pool_has_work(const Pool *pool) {
    return pool->ending_executions.length || !fair_queue_is_empty(pool->ready_executions);
}

void execution_update_queues(Execution *execution) {
    Pool *pool = execution->pool;
    if (execution->is_ending)
        return;
    if (execution_is_finished(execution))
        execution->is_stopped = true; // chunks after a failed one may still be running
    bool is_ready = can_start_chunk(execution);
    bool is_queued = fair_queue_entry_is_queued(&execution->ready_entry);
    if (is_ready && !is_queued)
        fair_queue_push(pool->ready_executions, &execution->ready_entry, execution->owner,
                        execution);
    else if (!is_ready && is_queued)
        fair_queue_remove(pool->ready_executions, &execution->ready_entry);
    if (execution->is_stopped && !is_busy(execution)) {
        execution->is_ending = true;
        g_queue_push_tail_link(&pool->ending_executions, &execution->ending_link);
    }
}

void pool_unlock_and_signal(Pool *pool) {
    bool needs_worker = pool_has_work(pool);
    pthread_mutex_unlock(&pool->mutex);
    if (needs_worker)
        pthread_cond_signal(&pool->has_work);
}

// Merges `count` consecutive `chunks`, or those of them that precede a failure.
static void merge_chunks(Execution *execution, Chunk *const *chunks, size_t count) {
    ChunkReducer *reducer = execution->reducer;
    for (bool is_last = false; !is_last; chunks++) {
        uint64_t index = reducer_get_next_chunk(reducer);
        UnitBatch units = reducer_merge_chunk(reducer, *chunks);
        is_last = --count == 0 || index + 1 == reducer_get_end_chunk(reducer);
        if (execution->hooks.on_merge && (is_last || units.count > 0))
            execution->hooks.on_merge(execution->hooks.context, reducer, &units);
        g_bytes_unref(units.bytes);
    }
}

// Passes `count` `chunks` to the consumer. Returns false if that stops the execution.
static bool forward_chunks(const Execution *execution, Chunk *const *chunks, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!execution->consume(execution->hooks.context, chunks[i]))
            return false;
    return true;
}

void execution_merge_done_chunks(Execution *execution) {
    ChunkReducer *reducer = execution->reducer;
    ChunkWindow *window = &execution->window;
    execution->is_merging = true;
    while (!execution->is_stopped) {
        Chunk *chunks[MAX_MERGE_COUNT];
        size_t count = chunk_window_take_next(window, chunks, execution->max_merge_count);
        if (count == 0)
            break;
        pool_unlock_and_signal(execution->pool);
        bool is_stopped = !reducer && !forward_chunks(execution, chunks, count);
        if (reducer)
            merge_chunks(execution, chunks, count);
        for (size_t i = 0; i < count; i++)
            chunk_free(chunks[i]);
        pthread_mutex_lock(&execution->pool->mutex);
        if (is_stopped)
            execution->is_stopped = true;
        if (reducer)
            chunk_window_set_range(window, reducer_get_next_chunk(reducer),
                                   reducer_get_end_chunk(reducer));
        else
            chunk_window_set_range(window, window->next_to_merge + count, window->end);
        execution_update_queues(execution);
    }
    execution->is_merging = false;
}

Execution *execution_ref(Execution *execution) {
    execution->reference_count++;
    return execution;
}

void execution_unref(Execution *execution) {
    if (execution && --execution->reference_count == 0)
        g_free(execution);
}

bool execution_lock_unless_stopped(Execution *execution) {
    if (execution->is_stopped)
        return false;
    pthread_mutex_lock(&execution->pool->mutex);
    return true;
}

void execution_stop(Execution *execution) {
    execution->is_aborted = true;
    if (!execution_lock_unless_stopped(execution))
        return;
    execution->is_stopped = true;
    execution_update_queues(execution);
    pool_unlock_and_signal(execution->pool);
}

void execution_promote(Execution *execution) {
    if (!execution_lock_unless_stopped(execution))
        return;
    if (fair_queue_entry_is_queued(&execution->ready_entry))
        fair_queue_promote(&execution->ready_entry);
    pool_unlock_and_signal(execution->pool);
}

void execution_set_paused(Execution *execution, bool is_paused) {
    if (!execution_lock_unless_stopped(execution))
        return;
    execution->is_paused = is_paused;
    execution_update_queues(execution);
    pool_unlock_and_signal(execution->pool);
}

static void wake_chunk_range(Execution *execution, uint64_t first, uint64_t end) {
    if (!execution_lock_unless_stopped(execution))
        return;
    if (!execution->is_ending)
        chunk_window_wake(&execution->window, first, end);
    execution_update_queues(execution);
    pool_unlock_and_signal(execution->pool);
}

void execution_wake_chunk(Execution *execution, uint64_t index) {
    wake_chunk_range(execution, index, index + 1);
}

void execution_wake_all_chunks(Execution *execution) {
    wake_chunk_range(execution, 0, UINT64_MAX);
}

bool execution_is_idle(Execution *execution) {
    if (!execution_lock_unless_stopped(execution))
        return false;
    bool is_idle = !execution->is_stopped && !is_busy(execution) && !can_start_chunk(execution);
    pool_unlock_and_signal(execution->pool);
    return is_idle;
}
