// Liveness: the nodes that some roots need, grouped by loop region. Passes iterate over these
// lists.
#pragma once

#include "ir/graph.h"

typedef struct {
    const NodeId *items;
    size_t count;
} NodeList;

typedef struct Regions Regions;

// Finds the nodes of `graph` on which `roots` depend; a root in a loop needs that loop.
// A carried value is live only if
// its final value is, or the loop's exit or another live value depends on it; the NODE_LOOP still
// lists the others. Takes time linear in the size of `graph`, and covers only its present nodes.
Regions *regions_new(const Graph *graph, const NodeId *roots, size_t root_count);

// Frees `regions`, which may be null.
void regions_free(Regions *regions);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Regions, regions_free)

// Returns whether the roots need node `id`.
bool regions_is_live(const Regions *regions, NodeId id);

// Returns the live nodes whose `loop` is the given one, in increasing order. That is a valid order
// of evaluation, in which an inner loop runs where its NODE_LOOP is listed.
NodeList regions_get_nodes(const Regions *regions, LoopId loop);
