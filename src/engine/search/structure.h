// What a graph shows about where part of a mean could hide, before anything is evaluated: which
// outputs are provably free of such regions, and which margins act only together.
//
// The nodes that have margins are numbered by the bits of a SiteSet. If there are more than 64,
// consecutive ones share a bit.
#pragma once

#include "ir/passes/margins.h"

typedef uint64_t SiteSet;

typedef struct GraphStructure GraphStructure;

// Analyzes what `roots` need, in time linear in the size of `graph`.
GraphStructure *graph_structure_new(const Graph *graph, const NodeId *roots, size_t root_count);

// Frees `structure`, which may be null.
void graph_structure_free(GraphStructure *structure);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GraphStructure, graph_structure_free)

// Returns whether `root` depends on no margin and behaves like a polynomial of low degree, so that
// no small region can carry much of its mean.
bool graph_structure_is_plain(const GraphStructure *structure, NodeId root);

// Returns the order below which range analysis proves that `root` has finite moments; 0 if none.
double graph_structure_get_moments(const GraphStructure *structure, NodeId root);

// Returns the number of margins, counting each iteration of a loop.
double graph_structure_count_margins(const GraphStructure *structure);

enum { MAX_STEEP_TERM_COUNT = 16 };

// Writes the top-level terms of a high degree, with no margin, that are added to a term of a low
// one, and returns their number, at most MAX_STEEP_TERM_COUNT. The other term can mask their tails.
size_t graph_structure_list_steep_terms(const GraphStructure *structure, NodeId *terms);

// Returns the bit of `branch`, a node that has a margin.
SiteSet graph_structure_get_site(const GraphStructure *structure, NodeId branch);

// Returns the nearest sites on which the operands of `branch` depend.
SiteSet graph_structure_get_upstream(const GraphStructure *structure, NodeId branch);

// Returns the distinct sets of sites whose effects are multiplied, as by `and`, or conditional on
// each other. It is an array of SiteSet that `structure` owns.
const GArray *graph_structure_get_conjunctions(const GraphStructure *structure);
