// Range analysis: what can be proved about the range and the tails of each node.
#pragma once

#include "ir/passes/range_rules.h"
#include "ir/regions.h"

// Returns the bounds of each node of `graph` that `regions` lists, indexed by NodeId. Inside a loop
// they hold in every iteration. The caller frees the array with g_free.
Bounds *graph_compute_bounds(const Graph *graph, const Regions *regions);
