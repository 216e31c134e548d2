// The properties of a graph on which the memory of a search depends.
#pragma once

#include "ir/graph.h"

typedef struct {
    double series_count; // the roots that need a search
    double margin_count, node_count, dimension;
} SearchSize;

// Returns the size of a search of the `root_count` `roots` of `graph`.
SearchSize search_measure(const Graph *graph, const NodeId *roots, size_t root_count,
                          size_t dimension);

// Returns an upper bound on the memory of a search of `size` with the budget `nanoseconds`; 0 if it
// needs no evaluation.
size_t search_get_max_bytes(SearchSize size, double nanoseconds);
