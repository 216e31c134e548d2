// The cost of one evaluation of a graph. It depends only on the graph, not on a backend or a
// machine, because chunk bounds are derived from it: a change here raises NUMERICS_VERSION.
#pragma once

#include "ir/regions.h"

// The counts are upper bounds, in which every loop runs to its trip count. They saturate at 2^53.
typedef struct {
    double nanoseconds;         // the estimated time, excluding the generation of coordinates
    double expected_draw_count; // the estimated number of coordinates read
    uint64_t call_count;        // simulator calls
    uint64_t call_input_count;  // the numbers that all those calls take
    uint64_t call_result_count; // and that they return
    double table_error;         // the greatest relative error of an approximation in use
} GraphCost;

// Returns the cost of computing `roots`. The estimates count a loop with an exit at the number of
// iterations that it takes at a few fixed points, since its trip count is often a mere safeguard.
GraphCost graph_estimate_cost(const Graph *graph, const NodeId *roots, size_t root_count);
