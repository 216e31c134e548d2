// The summary statistics of one series of a completed run, from which its interval is computed.
#pragma once

#include <math.h>

#include "stats/accumulators/state.h"
#include "stats/region_search.h"

typedef struct {
    const Accumulator *accumulator;
    size_t output, series;
    SampleStatistics units;
    double df;
    bool exact, substituted;
    Regularity regularity;
    // In a pilot: the mean and sd of `units` are those after the fitted controls, while its range
    // and higher moments are those before.
    bool has_fitted_controls;

    double evaluations, nonzero_count;
    double sd;             // of one evaluation
    double raw_sd;         // of one evaluation, before controls
    Interval range;        // of the evaluations
    double rounding_error; // a bound on the effect of rounding and interpolation on the mean
    SeriesFinding finding; // all zero unless the series was searched
} SeriesStatistics;

// Returns the statistics of the raw series of `output`. If `substituted`, some evaluations were
// replaced by `on_failure.value`, which invalidates any proof that the units are equal.
SeriesStatistics series_statistics_compute(const Accumulator *accumulator, size_t output,
                                           bool substituted);

// Returns the statistics of the same output after its controls, or a copy of `raw` if it has none.
SeriesStatistics series_statistics_apply_controls(const SeriesStatistics *raw);

// Returns whether a kink or jump that no evaluation sampled could exceed the rounding error. Smooth
// units that are equal at random points are equal everywhere, but pairs of min(z, 3) are not.
bool series_may_have_unsampled_kink(const SeriesStatistics *statistics);

// Returns the Monte Carlo standard error of the series' mean.
static inline double series_get_mcse(const SeriesStatistics *statistics) {
    return statistics->exact ? 0 : statistics->units.sd / sqrt(statistics->units.count);
}

// Returns Satterthwaite's degrees of freedom for the units' variance, which excess kurtosis
// reduces.
double series_get_variance_df(const SeriesStatistics *statistics);
