// Vectors that are either scalar nodes or array nodes, for use with FOR_EACH_INDEX.
// A joint distribution is written once on them, and serves both short and long inputs.
#pragma once

#include "ir/index_loop.h"

// `length` scalars, in at least one of three representations.
typedef struct {
    size_t length;
    NodeId *items;      // scalar nodes, or null
    const double *data; // constants, or null
    NodeId array;       // an array node, or NAN_NODE
} NodeVector;

// Returns a writable vector of zeros: an array node if `is_array`, and otherwise scalar nodes that
// `arena` owns.
NodeVector node_vector_new(Graph *graph, Arena *arena, size_t length, bool is_array);

// Returns the array node of `vector`, which it makes on the first call.
NodeId node_vector_get_array(Graph *graph, NodeVector *vector);

// Returns the element at `index`.
NodeId node_vector_read(Graph *graph, NodeVector *vector, ElementIndex index);

// Sets the element at `index`, which must be constant unless `vector` is an array.
void node_vector_write(Graph *graph, NodeVector *vector, ElementIndex index, NodeId value);

// Returns the smallest or largest element of a nonempty `vector`, for OP_MIN or OP_MAX.
NodeId node_vector_reduce(Graph *graph, NodeVector *vector, Operation operation);

// Returns the smallest difference between an element and the one before, or infinity if there is
// only one.
NodeId node_vector_find_min_increment(Graph *graph, NodeVector *vector);

// Returns the `length` + 1 partial sums of `vector`, from 0, with memory from `arena`.
NodeVector node_vector_accumulate(Graph *graph, Arena *arena, NodeVector *vector);
