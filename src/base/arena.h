// Arenas: memory for objects that are freed together. Like GLib, an arena aborts when allocation
// fails, so sizes from users are checked against the limits first. An arena is not thread-safe.
#pragma once

#include <glib.h>
#include <stddef.h>

typedef struct Arena Arena;

// Returns an empty arena.
Arena *arena_new();

// Frees `arena`, which may be null, with all its allocations and adopted objects.
void arena_free(Arena *arena);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Arena, arena_free)

// Returns `count` zeroed elements of `size` bytes, aligned for any scalar type.
void *arena_allocate(Arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
#define ARENA_NEW(arena, Type, count) ((Type *)arena_allocate(arena, count, sizeof(Type)))

// Returns a copy, owned by `arena`, of `count` elements of `size` bytes.
void *arena_copy(Arena *arena, const void *items, size_t count, size_t size);

// Returns a copy of `text`, owned by `arena`.
char *arena_copy_string(Arena *arena, const char *text);

// Returns the formatted text, owned by `arena`.
char *arena_printf(Arena *arena, const char *format, ...) G_GNUC_PRINTF(2, 3);

// Returns the memory of all that `arena` has allocated. Adopted objects are not included.
size_t arena_get_bytes(const Arena *arena);

// Returns an empty string buffer, owned by `arena`.
GString *arena_new_string(Arena *arena);

// Takes ownership of `object`, and returns it. arena_free calls `destroy(object)`, in the reverse
// order of adoption.
void *arena_adopt(Arena *arena, void *object, GDestroyNotify destroy);
