// Node builders that the distributions need beyond ir/algebra.h. Each returns the node of the
// mathematical function that it is named after.
#pragma once

#include <float.h>
#include <math.h>

#include "ir/algebra.h"

static inline NodeId make_abs(Graph *graph, NodeId x) {
    return graph_make_unary(graph, OP_ABS, x);
}

static inline NodeId make_sqrt(Graph *graph, NodeId x) {
    return graph_make_unary(graph, OP_SQRT, x);
}

static inline NodeId make_exp(Graph *graph, NodeId x) {
    return graph_make_unary(graph, OP_EXP, x);
}

static inline NodeId make_log(Graph *graph, NodeId x) {
    return graph_make_unary(graph, OP_LOG, x);
}

static inline NodeId make_log1p(Graph *graph, NodeId x) {
    return graph_make_unary(graph, OP_LOG1P, x);
}

static inline NodeId make_lgamma(Graph *graph, NodeId x) {
    return graph_make_unary(graph, OP_LGAMMA, x);
}

static inline NodeId make_softplus(Graph *graph, NodeId x) {
    return graph_make_unary(graph, OP_SOFTPLUS, x);
}

static inline NodeId make_min(Graph *graph, NodeId a, NodeId b) {
    return graph_make_binary(graph, OP_MIN, a, b);
}

static inline NodeId make_max(Graph *graph, NodeId a, NodeId b) {
    return graph_make_binary(graph, OP_MAX, a, b);
}

// Returns max(x, bound).
static inline NodeId make_max_constant(Graph *graph, NodeId x, double bound) {
    return make_max(graph, x, make_constant(graph, bound));
}

// Returns min(x, bound).
static inline NodeId make_min_constant(Graph *graph, NodeId x, double bound) {
    return make_min(graph, x, make_constant(graph, bound));
}

// Returns x clamped to [low, high]. A bound that is a constant infinity makes no node.
static inline NodeId make_clamp(Graph *graph, NodeId x, NodeId low, NodeId high) {
    if (!is_constant_equal(graph, low, -INFINITY))
        x = make_max(graph, x, low);
    return is_constant_equal(graph, high, INFINITY) ? x : make_min(graph, x, high);
}

// Returns the condition low <= x <= high.
static inline NodeId make_is_between(Graph *graph, double low, NodeId x, double high) {
    NodeId clamped = make_min_constant(graph, make_max_constant(graph, x, low), high);
    return graph_make_binary(graph, OP_EQUAL, clamped, x);
}

// Returns location + scale * x.
static inline NodeId make_affine(Graph *graph, NodeId location, NodeId scale, NodeId x) {
    return make_sum(graph, location, make_product(graph, scale, x));
}

// Returns x / divisor, as a cheaper product if the divisor is a constant with a finite reciprocal.
static inline NodeId make_fast_quotient(Graph *graph, NodeId x, NodeId divisor) {
    double constant;
    return graph_is_constant(graph, divisor, &constant) && isfinite(1 / constant)
               ? make_scaled(graph, 1 / constant, x)
               : make_quotient(graph, x, divisor);
}

// Returns x / divisor for a nonnegative divisor, where 0 is treated as the smallest normal number.
static inline NodeId make_guarded_quotient(Graph *graph, NodeId x, NodeId divisor) {
    return make_quotient(graph, x, make_max_constant(graph, divisor, DBL_MIN));
}

// Returns whether all `count` nodes are constants. If so, `values` holds them.
static inline bool get_constant_values(const Graph *graph, const NodeId *nodes, size_t count,
                                       double *values) {
    for (size_t i = 0; i < count; i++)
        if (!graph_is_constant(graph, nodes[i], &values[i]))
            return false;
    return true;
}

// Returns whether `node` is a constant in [low, high].
static inline bool is_constant_between(const Graph *graph, double low, NodeId node, double high) {
    double value;
    return graph_is_constant(graph, node, &value) && value >= low && value <= high;
}
