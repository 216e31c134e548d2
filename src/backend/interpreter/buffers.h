// Allocates slots at compile time. A buffer is the slots of one scalar or array, with a count of
// references; when that reaches 0, a later value of the same size reuses it.
#pragma once

#include <glib.h>
#include <stdint.h>

typedef uint32_t BufferId;
enum { NO_BUFFER = 0 };

typedef struct {
    uint32_t first_slot;
    uint32_t length; // of an array; 0 for a scalar
    uint32_t reference_count;
    bool is_local_to_run;   // see TileSlot
    bool is_pending_target; // a move at the end of an iteration will overwrite it
    BufferId next_free;
} SlotBuffer;

typedef struct {
    GArray *buffers; // of SlotBuffer
    // The heads of the free lists. The latest buffer to be freed is the likeliest to be cached.
    BufferId free_scalars[2]; // by `is_local_to_run`
    GHashTable *free_arrays;  // by length; null until there is an array
    uint64_t slot_count;
} BufferPool;

// Returns an empty pool.
BufferPool buffer_pool_init();

// Frees the members of `pool`.
void buffer_pool_clear(BufferPool *pool);

// Returns a buffer with one reference, for an array of `length` or, if that is 0, a scalar.
BufferId buffer_pool_allocate(BufferPool *pool, uint32_t length, bool is_local_to_run);

// Returns the buffer `id`. The pointer is valid until the next allocation.
static inline SlotBuffer *buffer_pool_get(const BufferPool *pool, BufferId id) {
    return &g_array_index(pool->buffers, SlotBuffer, id);
}

// Adds a reference to the buffer `id`, and returns `id`.
static inline BufferId buffer_pool_retain(BufferPool *pool, BufferId id) {
    buffer_pool_get(pool, id)->reference_count++;
    return id;
}

// Releases a reference to the buffer `id`, which may be NO_BUFFER.
void buffer_pool_release(BufferPool *pool, BufferId id);
