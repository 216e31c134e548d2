// Builds a loop that finds, in each lane, where a function of one variable changes sign.
#pragma once

#include "ir/graph.h"

typedef struct {
    // Returns the function at `position`. It is called once, inside the loop. The function must be
    // at most 0 below the root and positive above it, but need not be continuous or monotone.
    NodeId (*make_value)(Graph *graph, NodeId position, const void *context);
    const void *context;
    NodeId typical_slope; // for the first step; 0 if it is unknown
    double max_distance;  // the search covers [-max_distance, max_distance]
} RootProblem;

typedef struct {
    NodeId position;     // an end of the range if the sign does not change within it
    NodeId origin_value; // the function at 0
} RootSolution;

// Returns the solution of `problem`, by the secant method within a bracket, and by bisection where
// that fails. The error of the position is about 1e-12 for a range of at most [-8, 8].
RootSolution root_finder_solve(Graph *graph, const RootProblem *problem);
