// The statistics of a weighted run that differ from those of its weighted outputs: the standard
// deviation of the model's own output, and the error from the inputs that the run cannot evaluate.
#pragma once

#include "base/arena.h"
#include "stats/estimator.h"

// Returns the standard deviation of the reported `output` under the model's own distribution: the
// root of the weighted mean of its squared deviations from the estimated mean. `accumulator` is
// complete, and its configuration has a Weighting.
double weighting_estimate_sd(const Accumulator *accumulator, size_t output);

// Widens the intervals of `result` for the inputs that the run excluded, which have
// `excluded_probability`, or cannot resolve. It assumes that an output has values there within its
// observed range. `arena` owns the changed members.
void weighting_widen_intervals(const Accumulator *accumulator, double excluded_probability,
                               EstimatorResult *result, Arena *arena);

// Returns the greatest number of rows for which a weighted run of `reported_count` outputs keeps
// every row, provided that its configuration is not a pilot's.
size_t weighting_count_kept_rows(size_t reported_count);

// Writes each row of such a run, which is complete, to `values`: the unweighted reported outputs,
// or NaNs if the row has the weight 0.
void weighting_copy_rows(const Accumulator *accumulator, double *values);
