// Truncation of a continuous scalar distribution by `lower=` and `upper=`.
#pragma once

#include "distributions/context.h"

// Adds the requirement lower <= upper.
void truncation_validate_bounds(SamplingContext *context, NodeId lower, NodeId upper);

// Adds `condition` as the requirement that [lower, upper] intersects the support.
void truncation_require_overlap(SamplingContext *context, NodeId condition);

// Returns the quantile at `u` of the statement's distribution with parameters `p`, conditioned on
// lower <= x <= upper. It maps u linearly onto the probabilities between the bounds, as sums of
// positive terms in log-odds. So the error in the log-odds is a few ulp at any depth in a tail.
NodeId truncation_make_quantile(SamplingContext *context, const NodeId *p, NodeId lower,
                                NodeId upper, Probability u);
