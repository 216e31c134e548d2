// The output means of a completed run. The error of each is represented as a weighted sum of the
// errors of series, so that the covariance of any two follows from the series' correlations.
#pragma once

#include "base/arena.h"
#include "stats/intervals/adjustments.h"

// `weight` times the standardised error of the mean of `series`.
typedef struct {
    size_t series;
    double weight;
} ErrorTerm;

typedef struct {
    const ErrorTerm *terms;
    size_t count;
} ErrorSum;

typedef struct {
    SeriesStatistics raw, final; // before and after controls
    AdjustedInterval adjusted;   // set by the estimator, after the search
    ErrorSum error;              // with variance 1, or empty if the MCSE is 0
} OutputMean;

// Returns one mean per output, including hidden outputs, allocated in `arena`. In a pilot, controls
// without a coefficient are fitted and applied. `substituted` is as for series_statistics_compute.
OutputMean *means_compute(const Accumulator *accumulator, bool substituted, Arena *arena);

// Returns the covariance of two errors. The co-moments must track all their series.
double error_covariance(const Accumulator *accumulator, ErrorSum first, ErrorSum second);
