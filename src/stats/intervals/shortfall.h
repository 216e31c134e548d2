// Estimates expected shortfalls: the mean of the highest 1 - p of an output's distribution.
#pragma once

#include "stats/accumulators/sketch.h"
#include "stats/intervals/means.h"

// Returns false if what withholds the interval of `mean` also withholds those of its shortfalls.
bool shortfall_has_reliable_mean(const OutputMean *mean);

// Returns the shortfall at the probability of `quantile`, which is the estimate for the same output
// as `mean`. `groups` holds that output's sketch, with cumulative weights, for each of
// `group_count` independent groups of units. The interval is withheld if the mean is unreliable, if
// that of the quantile is, or if few evaluations lie in the tail.
QuantileEstimate shortfall_estimate(const OutputMean *mean, QuantileEstimate quantile,
                                    const Sketch *groups, size_t group_count);
