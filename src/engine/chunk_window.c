// The state transitions of the chunks in a reorder window.
#include "engine/chunk_window.h"

static WindowSlot *get_slot(const ChunkWindow *window, uint64_t index) {
    return &window->slots[index % window->capacity];
}

ChunkWindow chunk_window_make(size_t capacity) {
    return (ChunkWindow){.capacity = capacity, .slots = g_new0(WindowSlot, capacity)};
}

void chunk_window_clear(ChunkWindow *window) {
    for (size_t i = 0; i < window->capacity; i++)
        chunk_free(window->slots[i].chunk);
    g_clear_pointer(&window->slots, g_free);
}

void chunk_window_set_range(ChunkWindow *window, uint64_t next_to_merge, uint64_t end) {
    window->next_to_merge = next_to_merge;
    window->next_to_start = MAX(window->next_to_start, next_to_merge);
    window->end = end;
}

void chunk_window_grow(ChunkWindow *window, size_t capacity) {
    if (capacity <= window->capacity)
        return;
    WindowSlot *slots = g_new0(WindowSlot, capacity);
    for (uint64_t i = window->next_to_merge; i < window->next_to_start; i++)
        slots[i % capacity] = *get_slot(window, i);
    g_free(window->slots);
    window->slots = slots;
    window->capacity = capacity;
}

size_t chunk_window_count_startable(const ChunkWindow *window, uint64_t end) {
    end = MIN(end, window->end);
    end = MIN(end, window->next_to_merge + window->capacity);
    return end - MIN(end, window->next_to_start);
}

void chunk_window_start_new(ChunkWindow *window, size_t count) {
    while (count-- > 0)
        get_slot(window, window->next_to_start++)->state = WINDOW_SLOT_RUNNING;
}

uint64_t chunk_window_start(ChunkWindow *window) {
    uint64_t index;
    if (window->woken_count) {
        index = MAX(window->min_woken_index, window->next_to_merge);
        while (get_slot(window, index)->state != WINDOW_SLOT_WOKEN)
            index++;
        window->min_woken_index = index;
        window->woken_count--;
    } else {
        index = window->next_to_start++;
    }
    get_slot(window, index)->state = WINDOW_SLOT_RUNNING;
    return index;
}

static void wake_slot(ChunkWindow *window, uint64_t index) {
    WindowSlot *slot = get_slot(window, index);
    if (slot->state == WINDOW_SLOT_RUNNING) {
        slot->state = WINDOW_SLOT_RUNNING_WOKEN;
    } else if (slot->state == WINDOW_SLOT_PARKED) {
        slot->state = WINDOW_SLOT_WOKEN;
        window->min_woken_index =
            window->woken_count++ ? MIN(window->min_woken_index, index) : index;
    }
}

void chunk_window_finish(ChunkWindow *window, uint64_t index, Chunk *chunk) {
    WindowSlot *slot = get_slot(window, index);
    bool was_woken = slot->state == WINDOW_SLOT_RUNNING_WOKEN;
    *slot = (WindowSlot){chunk ? WINDOW_SLOT_DONE : WINDOW_SLOT_PARKED, chunk};
    if (was_woken)
        wake_slot(window, index);
}

void chunk_window_wake(ChunkWindow *window, uint64_t first, uint64_t end) {
    for (uint64_t i = MAX(first, window->next_to_merge); i < MIN(end, window->next_to_start); i++)
        wake_slot(window, i);
}

size_t chunk_window_take_next(ChunkWindow *window, Chunk **chunks, size_t max_count) {
    size_t count = 0;
    for (uint64_t i = window->next_to_merge; i < window->next_to_start && count < max_count; i++) {
        chunks[count] = g_steal_pointer(&get_slot(window, i)->chunk);
        if (!chunks[count])
            break;
        count++;
    }
    return count;
}
