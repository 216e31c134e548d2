// Smoothness analysis: whether a value can have kinks or jumps as a function of the coordinates.
#pragma once

#include "ir/graph.h"

// Writes to smoothness[k] the worst Smoothness of any random node on which roots[k] depends. It is
// an upper bound: a kink that cancels or is never reached still counts.
void graph_find_smoothness(const Graph *graph, const NodeId *roots, size_t root_count,
                           Smoothness *smoothness);
