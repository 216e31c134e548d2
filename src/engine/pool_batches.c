// Lets a device claim and finish batches of an execution's chunks.
#include "engine/pool_internal.h"

void pool_set_accelerator(Pool *pool, Accelerator accelerator) {
    pool->accelerator = accelerator;
}

bool pool_would_offer(const Pool *pool, const Plan *plan) {
    return pool->accelerator.accepts && pool->accelerator.accepts(pool->accelerator.context, plan);
}

uint64_t execution_get_position(Execution *execution) {
    if (!execution_lock_unless_stopped(execution))
        return UINT64_MAX;
    uint64_t position = MIN(execution->window.next_to_start, execution->window.end - 1);
    pthread_mutex_unlock(&execution->pool->mutex);
    return position;
}

const atomic_bool *execution_get_stop_flag(const Execution *execution) {
    return &execution->is_stopped;
}

void execution_reserve_chunks(Execution *execution, uint64_t first) {
    if (!execution_lock_unless_stopped(execution))
        return;
    execution->first_reserved_chunk = first;
    execution_update_queues(execution);
    pool_unlock_and_signal(execution->pool);
}

size_t execution_claim_batch(Execution *execution, const BatchRequest *request, uint64_t *first) {
    if (!execution_lock_unless_stopped(execution))
        return 0;
    ChunkWindow *window = &execution->window;
    *first = window->next_to_start;
    size_t count = 0;
    if (!execution->is_stopped && !execution->is_paused && *first >= request->first) {
        chunk_window_grow(window, request->window);
        count = MIN(chunk_window_count_startable(window, request->end), request->max_count);
        chunk_window_start_new(window, count);
        execution->batch_count += count > 0;
        execution->max_merge_count = MAX_MERGE_COUNT;
        execution_update_queues(execution);
    }
    pool_unlock_and_signal(execution->pool);
    return count;
}

void execution_finish_batch(Execution *execution, uint64_t first, Chunk *const *chunks,
                            size_t count) {
    Pool *pool = execution->pool;
    pthread_mutex_lock(&pool->mutex);
    for (size_t i = 0; i < count; i++)
        chunk_window_finish(&execution->window, first + i, chunks[i]);
    chunk_window_wake(&execution->window, first, first + count);
    execution->batch_count--;
    if (!execution->is_merging)
        execution_merge_done_chunks(execution);
    execution_update_queues(execution);
    pool_unlock_and_signal(pool);
}
