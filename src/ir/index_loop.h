// Iteration over indexes, either unrolled or as a loop region. The body of FOR_EACH_INDEX runs once
// per index if the loop is unrolled, and once in all if it is a region. So code that builds nodes
// for an array is written once for both forms. The body must not leave the loop early.
#pragma once

#include "ir/graph.h"

// The integer `offset` plus the value of the uniform `node`; a constant if that is NAN_NODE.
typedef struct {
    NodeId node;
    int64_t offset;
} ElementIndex;

// Returns the constant index `offset`.
static inline ElementIndex index_from_size(size_t offset) {
    return (ElementIndex){NAN_NODE, (int64_t)offset};
}

// Returns whether `index` has no node.
static inline bool index_is_constant(ElementIndex index) {
    return index.node == NAN_NODE;
}

// Returns the nonnegative index that is the value of `node`.
ElementIndex index_from_node(const Graph *graph, NodeId node);

// Returns the node with the value of `index`.
NodeId index_to_node(Graph *graph, ElementIndex index);

// Returns base + factor * index.
ElementIndex index_multiply_add(Graph *graph, ElementIndex base, int64_t factor,
                                ElementIndex index);

// Returns row * width + column.
static inline ElementIndex index_flatten(Graph *graph, ElementIndex row, size_t width,
                                         ElementIndex column) {
    return index_multiply_add(graph, column, (int64_t)width, row);
}

enum { MAX_LOOP_STATE_COUNT = 3 };

// The nodes that the body reads and replaces, which a region carries. Unused entries are null.
typedef struct {
    NodeId *nodes[MAX_LOOP_STATE_COUNT];
} LoopState;

typedef struct {
    ElementIndex index; // for the body
    bool is_first;      // for the body: the index is known to be the first
    bool is_region;
    // The remaining members are private.
    ElementIndex start;
    size_t stop, iteration_count;

    LoopState state;
    NodeId carried[MAX_LOOP_STATE_COUNT];
    LoopId id;
} IndexLoop;

// Returns a loop over the indexes from `start` up to but excluding `stop`. It is a region if
// `is_region` and it can have more than one iteration. `start` is not negative, and is constant
// unless `is_region`. A node of `state` that is NAN_NODE when the region opens is not carried.
IndexLoop index_loop_init(ElementIndex start, size_t stop, bool is_region, LoopState state);

// Ends the previous iteration, if any. Returns whether there is another. An unrolled loop stops
// early if `graph` is exhausted.
bool index_loop_advance(Graph *graph, IndexLoop *loop);

// Repeats the following statement for `name`.index from 0 to `count` - 1. The remaining arguments
// are the pointers of the LoopState.
#define FOR_EACH_INDEX(name, graph, count, is_region, ...)                                         \
    for (IndexLoop name =                                                                          \
             index_loop_init((ElementIndex){}, count, is_region, (LoopState){{__VA_ARGS__}});      \
         index_loop_advance(graph, &(name));)
