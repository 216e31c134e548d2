// The arena: a bump allocator over pages, and a stack of destructors.
#include "base/arena.h"

#include <stdarg.h>
#include <stdckdint.h>
#include <string.h>

enum { PAGE_BYTES = 8192 };

typedef struct ArenaDestructor {
    struct ArenaDestructor *previous;
    void *object;
    GDestroyNotify destroy;
} ArenaDestructor;

struct Arena {
    ArenaDestructor *last_destructor;
    char *free_memory;
    size_t free_bytes;
    size_t total_bytes;
};

Arena *arena_new() {
    return g_new0(Arena, 1);
}

void arena_free(Arena *arena) {
    if (!arena)
        return;
    while (arena->last_destructor) {
        g_autofree ArenaDestructor *destructor = arena->last_destructor;
        arena->last_destructor = destructor->previous;
        destructor->destroy(destructor->object);
    }
    g_free(arena);
}

void *arena_adopt(Arena *arena, void *object, GDestroyNotify destroy) {
    ArenaDestructor *destructor = g_new(ArenaDestructor, 1);
    *destructor = (ArenaDestructor){arena->last_destructor, object, destroy};
    arena->last_destructor = destructor;
    arena->total_bytes += sizeof *destructor;
    return object;
}

void *arena_allocate(Arena *arena, size_t count, size_t size) {
    size_t bytes;
    if (ckd_mul(&bytes, count, size) || bytes > PAGE_BYTES / 4) {
        arena->total_bytes += bytes;
        return arena_adopt(arena, g_malloc0_n(count, size), g_free);
    }
    bytes = (MAX(bytes, 1) + alignof(max_align_t) - 1) & -alignof(max_align_t);
    if (bytes > arena->free_bytes) {
        arena->free_memory = arena_adopt(arena, g_malloc0(PAGE_BYTES), g_free);
        arena->free_bytes = PAGE_BYTES;
        arena->total_bytes += PAGE_BYTES;
    }
    void *memory = arena->free_memory;
    arena->free_memory += bytes;
    arena->free_bytes -= bytes;
    return memory;
}

void *arena_copy(Arena *arena, const void *items, size_t count, size_t size) {
    void *copy = arena_allocate(arena, count, size);
    return count ? memcpy(copy, items, count * size) : copy;
}

char *arena_copy_string(Arena *arena, const char *text) {
    return arena_copy(arena, text, strlen(text) + 1, 1);
}

char *arena_printf(Arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    arena->total_bytes += strlen(text) + 1;
    return arena_adopt(arena, text, g_free);
}

size_t arena_get_bytes(const Arena *arena) {
    return arena->total_bytes;
}

static void free_string(void *string) {
    g_string_free(string, true);
}

GString *arena_new_string(Arena *arena) {
    return arena_adopt(arena, g_string_new(nullptr), free_string);
}
