// The part of a StageModel that is costly to make, and that depends only on the model's source and
// its transform. It is immutable and reference-counted, so the run that a pilot chooses shares the
// pilot's.
#pragma once

#include "backend/backend.h"
#include "engine/search/search_size.h"
#include "language/model.h"
#include "stats/config.h"

typedef struct Compilation {
    Arena *arena;                    // owns the members, or a reference to their owner
    const struct Compilation *plain; // with no transform; itself if it has none
    const Model *model;
    const Graph *graph;
    const NodeId *output_nodes;
    size_t output_count;
    const Smoothness *smoothness;
    const Weighting *weighting; // null unless the transform has a weight
    const Program *program;
    const Executable *executable;
    SearchSize search_size; // of the model's outputs in `graph`, if a search may evaluate it
} Compilation;

// Returns an empty compilation, of which `owner` holds the only reference.
Compilation *compilation_new(Arena *owner);

// Adds a reference to `compilation`, which `owner` holds, and returns it. It may be null.
const Compilation *compilation_share(const Compilation *compilation, Arena *owner);
