// The order constraints between the varying nodes of one region. An inner loop counts as a single
// node, which reads all the values of the region that are used inside it.
#pragma once

#include "ir/regions.h"
#include "ir/scalar.h"

typedef struct {
    uint32_t first;        // in Dependencies.predecessors
    uint32_t input_count;  // the first predecessors are the varying values of its region it reads
    uint32_t total_count;  // the others read an array that it may then update in place
    uint32_t reader_count; // how often it is itself an input, or a root of its region
} NodeDependencies;

typedef struct {
    const Graph *graph;
    Regions *regions;
    NodeDependencies *nodes; // per node
    GArray *predecessors;    // of NodeId
    // Per loop, arrays of NodeId:
    GArray **roots;    // the varying values of the region that are needed at its end
    GArray **captures; // the varying values from outside that are read inside, each once
} Dependencies;

// Analyses the nodes that `outputs` need.
Dependencies dependencies_find(const Graph *graph, const NodeId *outputs, size_t output_count);

// Frees the members of `dependencies`.
void dependencies_clear(Dependencies *dependencies);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Dependencies, dependencies_clear)

// Returns the values that node `id` reads in its own region, with repetitions.
static inline NodeList dependencies_get_inputs(const Dependencies *dependencies, NodeId id) {
    const NodeDependencies *node = &dependencies->nodes[id];
    return (NodeList){&g_array_index(dependencies->predecessors, NodeId, node->first),
                      node->input_count};
}

// Returns all the nodes that must precede node `id`. Their ids are less than `id`.
static inline NodeList dependencies_get_predecessors(const Dependencies *dependencies, NodeId id) {
    return (NodeList){dependencies_get_inputs(dependencies, id).items,
                      dependencies->nodes[id].total_count};
}

// Returns the NODE_COORDINATE of a draw, or NAN_NODE if `id` is not one. A draw comes directly from
// the points: it is a coordinate or its normal quantile, which a pair mirrors by negation.
static inline NodeId find_drawn_coordinate(const Graph *graph, NodeId id) {
    if (graph_is_operation(graph, id, OP_NORMAL_QUANTILE))
        id = graph_get_operands(graph, id)[0];
    return graph_get_node(graph, id)->kind == NODE_COORDINATE ? id : NAN_NODE;
}
