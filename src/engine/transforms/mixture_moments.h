// Estimates a normal distribution from weighted points in normal scores. In high dimension most of
// a sample's moments are noise, and each unit of squared error in the mean multiplies the variance
// of importance sampling by e. So only what differs significantly from the standard normal
// distribution is kept.
#pragma once

#include "base/arena.h"

enum { MAX_FITTED_RANK = 8 };

constexpr double MIN_TEMPERED_FRACTION = 0.25; // of the points from which moments are estimated

typedef struct {
    size_t count, dimension;
    const double *points;     // `count` rows of `dimension` scores
    const double *weights;    // nonnegative, with a positive sum
    const double *prior_mean; // an earlier estimate, toward which the mean may shrink; or null
} WeightedPoints;

typedef struct {
    double *mean;
    size_t rank;        // at most MAX_FITTED_RANK
    double *directions; // MAX_FITTED_RANK rows: `rank` orthonormal ones, narrowest first, and zeros
    double scales[MAX_FITTED_RANK]; // the standard deviation along each direction
    double other_scale;             // along all other directions
} FittedNormal;

// Returns Kish's effective sample size of `count` nonnegative `weights`; 0 if they are all 0.
double weights_count_effective(const double *weights, size_t count);

// Raises the positive ones of `count` `weights` to the greatest power, at most 1 and to within 2%,
// that leaves `min_fraction` of them effective, or more of a few. Their scale may change. Returns
// whether the power is below 1.
bool weights_temper(double *weights, size_t count, double min_fraction);

// Writes the estimated mean of `sample` to `mean`, and returns its variance averaged over the
// coordinates.
double weighted_points_estimate_mean(WeightedPoints sample, double *mean);

// Returns the normal distribution of `sample`, owned by `arena`. Its directions lie in the span of
// the mean and of at most 15 coordinates, or of all coordinates if there are at most 16. The time
// is linear in the size of `sample`.
FittedNormal weighted_points_fit_normal(WeightedPoints sample, Arena *arena);
