// The pool of slot buffers, with a free list for each size.
#include "backend/interpreter/buffers.h"

BufferPool buffer_pool_init() {
    BufferPool pool = {.buffers = g_array_new(false, true, sizeof(SlotBuffer))};
    g_array_set_size(pool.buffers, NO_BUFFER + 1);
    return pool;
}

void buffer_pool_clear(BufferPool *pool) {
    g_array_unref(pool->buffers);
    g_clear_pointer(&pool->free_arrays, g_hash_table_unref);
}

static BufferId *get_free_list(BufferPool *pool, uint32_t length, bool is_local_to_run) {
    if (length == 0)
        return &pool->free_scalars[is_local_to_run];
    if (!pool->free_arrays)
        pool->free_arrays = g_hash_table_new_full(nullptr, nullptr, nullptr, g_free);
    BufferId *head = g_hash_table_lookup(pool->free_arrays, GUINT_TO_POINTER(length));
    if (!head)
        g_hash_table_insert(pool->free_arrays, GUINT_TO_POINTER(length),
                            head = g_new0(BufferId, 1));
    return head;
}

BufferId buffer_pool_allocate(BufferPool *pool, uint32_t length, bool is_local_to_run) {
    BufferId *head = get_free_list(pool, length, is_local_to_run), id = *head;
    if (id != NO_BUFFER) {
        *head = buffer_pool_get(pool, id)->next_free;
        return buffer_pool_retain(pool, id);
    }
    // Slot numbers wrap only if an executor would need 256 GiB, which `slot_count` still reports.
    SlotBuffer buffer = {(uint32_t)pool->slot_count, length, 1, is_local_to_run, false, NO_BUFFER};
    pool->slot_count += MAX(length, 1);
    g_array_append_val(pool->buffers, buffer);
    return pool->buffers->len - 1;
}

void buffer_pool_release(BufferPool *pool, BufferId id) {
    SlotBuffer *buffer = buffer_pool_get(pool, id);
    if (id == NO_BUFFER || --buffer->reference_count > 0)
        return;
    BufferId *head = get_free_list(pool, buffer->length, buffer->is_local_to_run);
    buffer->next_free = *head;
    *head = id;
}
