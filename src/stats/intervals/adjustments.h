// The confidence interval of a mean: the t interval, widened or withheld where it is known to
// undercover, with the reason for each adjustment.
#pragma once

#include "stats/intervals/series_statistics.h"

typedef enum {
    TAILS_LIGHT,
    TAILS_HEAVY_UNITS,       // a few units account for most of the variance
    TAILS_HEAVY_EVALUATIONS, // a few evaluations do
    TAILS_WITHOUT_MEAN,      // the tail decays so slowly that the mean may not exist
    TAILS_UNBOUNDED,         // the search found such a tail, which the run did not show
} TailClass;

typedef struct {
    Interval interval;
    bool has_zero_variance, precision_limited, is_rare;
    double minority_count;  // if the units take two values, the count of the less frequent; else 0
    double unobserved_jump; // the size of a jump that the nets' variance omits; else 0
    bool has_missed_region; // the search found values that triple the interval's reach
    TailSide missed_side;   // the side with the most such values
    TailClass tails;
    double effective_sample_size; // with heavy tails: count / kurtosis, of units or evaluations
} AdjustedInterval;

// Returns the interval for the mean of `statistics` at the two-sided `confidence`.
AdjustedInterval interval_compute_adjusted(const SeriesStatistics *statistics, double confidence);

// Widens or withholds `adjusted`, the interval of `estimate`, for what the search found in its
// series. The MCSE `mcse` has `df` degrees of freedom.
void interval_apply_finding(AdjustedInterval *adjusted, const SeriesFinding *finding,
                            double estimate, double mcse, double df, double confidence);
