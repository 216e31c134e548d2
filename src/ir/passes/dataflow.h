// Forward dataflow analysis: computes one fact per live node, with a fixed point for each loop. The
// time is linear in the size of the graph and does not depend on a trip count.
#pragma once

#include "ir/regions.h"

typedef struct {
    size_t fact_size;
    // Writes facts[id] from the facts of the node's operands. It is not called for NODE_CARRIED or
    // NODE_LOOP. For the NODE_RESULT of a loop, see dataflow_get_loop_result.
    void (*transfer)(const Graph *graph, NodeId id, void *facts, const void *context);
    // Weakens `fact`, of a carried value, so that it also holds where `other` does. Returns whether
    // it changed. Repeated calls must stop changing it after a few steps.
    bool (*widen)(void *fact, const void *other);
    const void *weakest_fact; // holds for every value
    const void *context;
} DataflowAnalysis;

// Returns an array with the fact of each node of `graph`, zeroed for those that `regions` does not
// list. The fact of a node inside a loop holds in every iteration, and that of a carried value also
// holds for its final value. The caller frees the array with g_free.
void *dataflow_solve(const Graph *graph, const Regions *regions, const DataflowAnalysis *analysis);

// A DataflowAnalysis.widen for facts of type bool, of which true is the weaker.
bool dataflow_widen_flag(void *fact, const void *other);

// The nodes that determine a loop's final value.
typedef struct {
    NodeId carried, guard, exit;
} LoopResult;

// Returns whether node `id` is the final value of a loop and, if so, fills `result`.
bool dataflow_get_loop_result(const Graph *graph, NodeId id, LoopResult *result);
