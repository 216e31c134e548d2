// Mergeable moments of one series, up to the fourth. They are taken about the series' first value,
// so that a large offset (1e9 + u) causes no cancellation, and scaled by a power of two, so that no
// fourth power of a finite double overflows or underflows.
#pragma once

#include "kernels/sums/sums.h"

// Returns scaling.scale if it keeps the largest scaled deviation in `sums` within 2^±100, and
// otherwise a power of two that does.
double choose_scale(ShiftScale scaling, const PowerSums *sums);

// Returns the factor that converts a deviation scaled by `from` to one scaled by `to`.
double get_scale_ratio(ShiftScale from, ShiftScale to);

// All zero when empty.
typedef struct {
    double count;
    ShiftScale scaling;
    PowerSums sums;
} Moments;

// Writes the first two moments of `count` values to `block`, with the scaling of `previous` if it
// is adequate. Returns false if a value is not finite.
bool moments_measure_rows(const Moments *previous, const double *values, size_t count,
                          Moments *block);

// Like moments_measure_rows, for units starting at `first_unit`, with the moments and `checksum`
// that `kernel` computes. `mirrors` holds the second members of pairs, or is null.
bool moments_measure_units(UnitsKernel *kernel, const Moments *previous, const double *values,
                           const double *mirrors, size_t count, uint64_t first_unit, Moments *block,
                           uint64_t *checksum);

// Adds `next` to `moments`, which keeps its pivot unless it is empty.
void moments_merge(Moments *moments, const Moments *next);

// The effect of a merge on a series' scaled deviations from its mean: those of each part are
// multiplied by that part's factor, and `between` is one more, for the distance between the means.
typedef struct {
    double factor, next_factor, between;
} MergeFactors;

// Returns the factors for merging `next` into `moments`.
MergeFactors moments_get_merge_factors(const Moments *moments, const Moments *next);

// Returns the sum of squared scaled deviations from the mean.
double moments_get_squared_deviations(const Moments *moments);

// Unscaled summary statistics. The skewness and kurtosis are 0 if the variance is 0.
typedef struct {
    double count, mean;
    double sd; // with divisor count - 1
    double skewness, kurtosis;
    double low, high;
    double half_difference_rms; // for pairs
} SampleStatistics;

// Returns the summary statistics of non-empty `moments`.
SampleStatistics moments_get_statistics(const Moments *moments);

// Returns the largest distance of a value from the mean, in standard deviations.
double sample_get_max_z_score(const SampleStatistics *sample);
