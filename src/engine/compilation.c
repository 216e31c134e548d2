// The lifetime of a compilation.
#include "engine/compilation.h"

static void clear_compilation(void *compilation) {
    arena_free(((Compilation *)compilation)->arena);
}

static void release_compilation(void *compilation) {
    g_atomic_rc_box_release_full(compilation, clear_compilation);
}

Compilation *compilation_new(Arena *owner) {
    Compilation *compilation = g_atomic_rc_box_new(Compilation);
    *compilation = (Compilation){.arena = arena_new(), .plain = compilation};
    return arena_adopt(owner, compilation, release_compilation);
}

const Compilation *compilation_share(const Compilation *compilation, Arena *owner) {
    return compilation ? arena_adopt(owner, g_atomic_rc_box_acquire((void *)compilation),
                                     release_compilation)
                       : nullptr;
}
