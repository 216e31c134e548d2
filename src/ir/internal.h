// The storage of a graph. Private to ir/.
#pragma once

#include "ir/scalar.h"

typedef struct {
    NodeId carried, next;
} CarriedValue;

typedef struct {
    Loop loop;
    LoopId enclosing; // the innermost loop that was open when this one began
    GArray *carried;  // of CarriedValue; null if there is none
} LoopRecord;

struct Graph {
    Arena **arena; // reference-counted, and shared with derived graphs
    // Not GArrays, whose append takes as long as the rest of making a node.
    Node *nodes;
    NodeId *operands;
    uint32_t node_count, operand_count;
    size_t node_capacity, operand_capacity;
    GArray *loops;    // of LoopRecord
    LoopId open_loop; // the innermost one

    // The index of shareable nodes, in which NAN_NODE marks an empty bucket.
    NodeId *first_users; // per node: the first node whose newest operand it is
    NodeId *buckets;     // the other nodes, by open addressing
    size_t bucket_count;
    GHashTable *data_arrays; // the set of GBytes of the NODE_DATA arrays; null if there is none

    uint64_t cost, cost_limit; // in units of 1 / NODE_COST of a node
    uint32_t line;
    NodeId last_dot_operand;
    bool has_used_function;
};

// The cost of each item against the node limit, roughly in proportion to its memory.
enum { NODE_COST = 8, CONSTANT_COST = 2, LIST_ITEM_COST = 2, DATA_ITEM_COST = 1 };

// Returns a node of `kind` whose whole union is zero, as graph_insert requires: it compares the
// union as bits.
static inline Node node_init(NodeKind kind) {
    return (Node){.kind = (uint8_t)kind, .constant = 0};
}

// Returns the id of a node equal to `node` with these `operands`, and adds it if there is none.
// Derives its line, its uniformity and, unless node.loop is a deeper one, its loop.
NodeId graph_insert(Graph *graph, Node node, const NodeId *operands, size_t operand_count);

// As graph_insert, but first folds constants. The value is unchanged in every bit.
NodeId graph_fold_or_insert(Graph *graph, Node node, const NodeId *operands, size_t operand_count);

// Records that something in the open `loop` depends on the enclosing loop `outer`.
void graph_add_loop_dependency(Graph *graph, LoopId loop, LoopId outer);

static inline const Node *get_node(const Graph *graph, NodeId id) {
    return &graph->nodes[id];
}

static inline LoopRecord *get_loop_record(const Graph *graph, LoopId loop) {
    return &g_array_index(graph->loops, LoopRecord, loop);
}
