// Tail statistics of a series' evaluations, computed from the block extremes of a complete run.
#pragma once

#include "stats/accumulators/state.h"

// Returns the minimum and maximum evaluation of `series`. For pairs, these are outer bounds.
Interval tails_get_range(const Accumulator *accumulator, size_t series);

// Returns the sum of ((x - mean) / sd)^4 over the extremes x of all segments.
double tails_sum_fourth_powers(const Accumulator *accumulator, size_t series, double mean,
                               double sd);

// Returns the standard deviations of the nets' minima (`low`) and maxima (`high`). Both are 0 if
// there are more nets than segments.
Interval tails_get_net_extreme_sds(const Accumulator *accumulator, size_t series);

// Returns Hill's estimate of the shape x of a tail with P(distance from the bulk > d) ~ d^(-1/x),
// or NaN if there are too few extremes. The variance is infinite for x >= 1/2, and the mean for x
// >= 1.
double tails_estimate_shape(const Accumulator *accumulator, size_t series);
