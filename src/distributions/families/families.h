// What the files of distribution families share.
#pragma once

#include "distributions/formulas.h"
#include "distributions/probability.h"

// For a smaller shape, u^(1 / shape) underflows at some coordinate u.
constexpr double MIN_UNSATURATED_SHAPE = 0.06;

// A distribution whose scale is a smaller fraction of its location has so few doubles in its range
// that it is marked as saturating.
constexpr double MIN_UNSATURATED_RELATIVE_SCALE = 0x1p-24;

// Returns whether the constant `scale` is positive and below MIN_UNSATURATED_RELATIVE_SCALE of the
// constant `location`.
static inline bool is_scale_unresolved(const Graph *graph, NodeId location, NodeId scale) {
    double values[2];
    return get_constant_values(graph, (NodeId[]){location, scale}, 2, values) && values[1] > 0 &&
           values[1] < MIN_UNSATURATED_RELATIVE_SCALE * fabs(values[0]);
}

// Returns the quantile at `u` of normal(mean, sd), conditioned on low <= x <= high. The relative
// error of its distance from the nearer bound or the mean is about 1e-13. Defined in truncnormal.c.
NodeId make_truncated_normal_quantile(SamplingContext *context, NodeId mean, NodeId sd, NodeId low,
                                      NodeId high, Probability u);

// Returns the quantile at `u` of the gamma distribution with scale 1. Defined in gamma.c.
NodeId make_standard_gamma_quantile(SamplingContext *context, NodeId shape, Probability u);
