// The reorder window of an execution: the state of each chunk that has started and has not been
// merged. It has no locking. Private to the engine.
#pragma once

#include "engine/chunk.h"

typedef enum {
    WINDOW_SLOT_RUNNING,
    WINDOW_SLOT_RUNNING_WOKEN, // if it parks, it must run again
    WINDOW_SLOT_PARKED,
    WINDOW_SLOT_WOKEN,
    WINDOW_SLOT_DONE,
} WindowSlotState;

typedef struct {
    WindowSlotState state;
    Chunk *chunk; // set from WINDOW_SLOT_DONE until it is taken
} WindowSlot;

// Chunks [next_to_merge, next_to_start) have a slot; [next_to_start, end) have not started.
typedef struct {
    uint64_t next_to_merge, next_to_start, end;
    uint64_t woken_count;
    uint64_t min_woken_index; // a lower bound on the indices of the woken chunks
    size_t capacity;
    WindowSlot *slots; // a ring buffer
} ChunkWindow;

// Returns a window of `capacity` slots, with an empty range.
ChunkWindow chunk_window_make(size_t capacity);

// Frees the slots of `window` and the chunks in them.
void chunk_window_clear(ChunkWindow *window);

// Sets the range of needed chunks to [next_to_merge, end). It may only move forward.
void chunk_window_set_range(ChunkWindow *window, uint64_t next_to_merge, uint64_t end);

// Gives `window` at least `capacity` slots.
void chunk_window_grow(ChunkWindow *window, size_t capacity);

// Returns the number of new chunks before index `end` that are needed and fit in the window.
size_t chunk_window_count_startable(const ChunkWindow *window, uint64_t end);

// Marks the next `count` new chunks, which are startable, as running.
void chunk_window_start_new(ChunkWindow *window, size_t count);

// Marks the first woken chunk, or else the next new one, as running, and returns its index.
uint64_t chunk_window_start(ChunkWindow *window);

// Takes ownership of `chunk` as the running chunk `index`, or parks that index if `chunk` is null.
void chunk_window_finish(ChunkWindow *window, uint64_t index, Chunk *chunk);

// Wakes the started chunks in [first, end).
void chunk_window_wake(ChunkWindow *window, uint64_t first, uint64_t end);

// Moves up to `max_count` consecutive done chunks, from `next_to_merge`, to `chunks`, and returns
// their number. The caller then owns them.
size_t chunk_window_take_next(ChunkWindow *window, Chunk **chunks, size_t max_count);
