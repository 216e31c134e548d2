// Short builders of arithmetic nodes, so that code which emits a formula reads like the formula.
// Each returns the node that its name describes.
#pragma once

#include "ir/graph.h"

static inline NodeId make_constant(Graph *graph, double value) {
    return graph_make_constant(graph, value);
}

static inline NodeId make_sum(Graph *graph, NodeId a, NodeId b) {
    return graph_make_binary(graph, OP_ADD, a, b);
}

static inline NodeId make_difference(Graph *graph, NodeId a, NodeId b) {
    return graph_make_binary(graph, OP_SUBTRACT, a, b);
}

static inline NodeId make_product(Graph *graph, NodeId a, NodeId b) {
    return graph_make_binary(graph, OP_MULTIPLY, a, b);
}

static inline NodeId make_quotient(Graph *graph, NodeId a, NodeId b) {
    return graph_make_binary(graph, OP_DIVIDE, a, b);
}

static inline NodeId make_negation(Graph *graph, NodeId x) {
    return graph_make_unary(graph, OP_NEGATE, x);
}

static inline NodeId make_square(Graph *graph, NodeId x) {
    return make_product(graph, x, x);
}

// 1 / x
static inline NodeId make_reciprocal(Graph *graph, NodeId x) {
    return make_quotient(graph, make_constant(graph, 1), x);
}

// factor * x
static inline NodeId make_scaled(Graph *graph, double factor, NodeId x) {
    return make_product(graph, make_constant(graph, factor), x);
}

// offset + x
static inline NodeId make_shifted(Graph *graph, double offset, NodeId x) {
    return make_sum(graph, make_constant(graph, offset), x);
}

// 1 - x
static inline NodeId make_complement(Graph *graph, NodeId x) {
    return make_difference(graph, make_constant(graph, 1), x);
}

// a < b
static inline NodeId make_less(Graph *graph, NodeId a, NodeId b) {
    return graph_make_binary(graph, OP_LESS, a, b);
}

// a <= b
static inline NodeId make_less_equal(Graph *graph, NodeId a, NodeId b) {
    return graph_make_binary(graph, OP_LESS_EQUAL, a, b);
}

// condition != 0 ? if_true : if_false
static inline NodeId make_where(Graph *graph, NodeId condition, NodeId if_true, NodeId if_false) {
    return graph_make_ternary(graph, OP_WHERE, condition, if_true, if_false);
}

// Returns whether `node` is the constant `value`.
static inline bool is_constant_equal(const Graph *graph, NodeId node, double value) {
    double constant;
    return graph_is_constant(graph, node, &constant) && constant == value;
}
