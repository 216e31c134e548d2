// The value of one node in one lane. Constant folding, the reference evaluator and the uniform
// values of a backend share these definitions.
#pragma once

#include "ir/graph.h"

// Returns `operation` of `operands`, as the kernels compute it.
double operation_evaluate(Operation operation, const double *operands);

// Returns the value of a NODE_OPERATION, NODE_FUNCTION or NODE_REQUIRE, given those of `operands`.
double node_evaluate(const Node *node, const double *operands);

// Returns the result of NODE_SEARCH for `value` in the `length` elements that start at `elements`
// and are `stride` doubles apart. The sequence of probes defines the result for an unsorted array.
double search_elements(const double *elements, size_t length, size_t stride, double value,
                       bool is_right_sided);

// Writes to `order` the stable permutation that sorts the `count` `values`, of which none is NaN.
void find_sorting_permutation(const double *values, size_t count, uint32_t *order);

// Returns whether swapping the two operands changes no bit. For OP_MIN and OP_MAX it may change
// the sign of a zero.
static inline bool operation_is_commutative(Operation operation) {
    return operation == OP_ADD || operation == OP_MULTIPLY || operation == OP_EQUAL ||
           operation == OP_NOT_EQUAL || operation == OP_CHAIN;
}

// Returns whether node `id` is a NODE_OPERATION of `operation`.
static inline bool graph_is_operation(const Graph *graph, NodeId id, Operation operation) {
    const Node *node = graph_get_node(graph, id);
    return node->kind == NODE_OPERATION && node->operation == operation;
}
