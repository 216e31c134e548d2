// Histograms of an output's evaluations, computed from the accumulator's row sample.
#pragma once

#include "base/arena.h"
#include "stats/accumulators/state.h"

enum { MAX_HISTOGRAM_BINS = 40 };

// Returns the histogram of `output`, allocated in `arena`. The bins span at most `mean` ± 5 `sd`,
// so that outliers do not widen them. A pilot's histogram has no bins.
Histogram histogram_compute(const Accumulator *accumulator, size_t output, double mean, double sd,
                            Arena *arena);

// Returns the width of the longest run of empty bins that has at least 20 values on each side,
// which indicates a jump; or 0 if there is none.
double histogram_find_widest_gap(const Histogram *histogram);
