// Interval arithmetic helpers, and classical confidence intervals and tail probabilities. Every
// `confidence` is two-sided and in (0, 1). The quantiles come from Rmath's distribution functions,
// and have a relative error far below the statistical error of any interval.
#pragma once

#include <math.h>

#include "stats/estimate.h"

#define NO_INTERVAL ((Interval){NAN, NAN})

// A bias below this fraction of the half-width costs a 95% interval at most one point of coverage.
constexpr double NEGLIGIBLE_ERROR = 0.15;

// Returns false if `interval` is withheld.
static inline bool interval_is_defined(Interval interval) {
    return !isnan(interval.low);
}

// Returns centre ± half_width.
static inline Interval interval_from_half_width(double centre, double half_width) {
    return (Interval){centre - half_width, centre + half_width};
}

// Returns the smallest interval that contains `a` and `b`.
static inline Interval interval_hull(Interval a, Interval b) {
    return (Interval){a.low < b.low ? a.low : b.low, a.high > b.high ? a.high : b.high};
}

// Returns half the width of `interval`, without overflow.
static inline double interval_half_width(Interval interval) {
    return 0.5 * interval.high - 0.5 * interval.low;
}

// Widens both ends of `interval` by `error`, unless that is negligible. Returns whether it did.
static inline bool interval_add_error(Interval *interval, double error) {
    if (!(error > NEGLIGIBLE_ERROR * interval_half_width(*interval)))
        return false;
    *interval = (Interval){interval->low - error, interval->high + error};
    return true;
}

// Returns the (1 + confidence) / 2 quantile of Student's t, or of the normal if `df` is infinite.
double t_multiplier(double confidence, double df);

// Returns the exact Clopper-Pearson interval for a success probability.
Interval binomial_interval(double successes, double trials, double confidence);

// Returns the 1-based ranks of the order statistics of `count` independent values that enclose the
// p-quantile with at least the given confidence. The ranks may be 0 and count + 1.
Interval quantile_rank_interval(double p, double count, double confidence);

// Returns the chi-squared interval for a variance, as multiples of its estimate.
Interval variance_interval(double df, double confidence);

// Returns the Bonferroni p-value of Grubbs's test: an upper bound on the probability that one of
// `count` normal values accounts for `fraction` of their sum of squared deviations.
double outlier_probability(double fraction, double count);
