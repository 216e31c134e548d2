// Validation of the shape parameters of the gamma, beta and t distributions.
#pragma once

#include "distributions/families/families.h"
#include "kernels/tables/tables.h"

constexpr double MIN_TABLE_SHAPE = 1e-4; // a smaller one makes most tables too steep to fit

// Returns whether `shape` is in [0, MAX_SHAPE].
static inline bool is_valid_shape(double shape) {
    return shape >= 0 && shape <= MAX_SHAPE;
}

// Requires that `shape` is in [0, MAX_SHAPE], with a literal message for each bound.
static inline void require_shape(SamplingContext *context, NodeId shape,
                                 const char *nonnegative_message, const char *bounded_message) {
    sampling_require_nonnegative(context, shape, nonnegative_message);
    sampling_require_at_most(context, shape, MAX_SHAPE, bounded_message);
}

// Returns `x`, or NaN with the message `requirement` where `shape` is not in [min_shape,
// max_shape].
static inline NodeId guard_by_shape(Graph *g, NodeId x, double min_shape, NodeId shape,
                                    double max_shape, const char *requirement) {
    return graph_make_require(g, x, make_is_between(g, min_shape, shape, max_shape), requirement);
}
