// The shortfall is q + E max(X - q, 0) / (1 - p), after Rockafellar and Uryasev, which holds with
// ties too. That expression is stationary at the quantile q, so the error of q has no first-order
// effect, and the interval is that of a mean over the groups.
#include "stats/intervals/shortfall.h"

#include "stats/intervals/classical.h"

enum { MIN_TAIL_EVALUATION_COUNT = 10 };

// The sample skewness of a few groups is far below the true one in just those runs that miss the
// tail's largest values. This factor is calibrated on normal, lognormal and Pareto tails.
constexpr int SKEWNESS_FACTOR = 4;

// The distribution of the estimate's error.
typedef struct {
    double mcse, skewness;
} ErrorMoments;

// Group i has `sizes[i]` of the `total` evaluations, and adds `terms[i]` to the estimate's `sum`.
static ErrorMoments measure_groups(const double *terms, const double *sizes, size_t count,
                                   double total, double sum) {
    double squares = 0, cubes = 0;
    for (size_t i = 0; sum > 0 && i < count; i++) {
        double share = sizes[i] / total, deviation = terms[i] / sum - share;
        squares += deviation * deviation / (1 - share);
        cubes += deviation * deviation * deviation;
    }
    return (ErrorMoments){sum * sqrt(squares), squares > 0 ? cubes / (squares * sqrt(squares)) : 0};
}

// Equal units of unequal evaluations, as for pairs of a symmetric count, cast no doubt on the tail.
bool shortfall_has_reliable_mean(const OutputMean *mean) {
    return interval_is_defined(mean->adjusted.interval) ||
           (mean->adjusted.has_zero_variance && mean->raw.sd > mean->raw.rounding_error);
}

QuantileEstimate shortfall_estimate(const OutputMean *mean, QuantileEstimate quantile,
                                    const Sketch *groups, size_t group_count) {
    const SeriesStatistics *raw = &mean->raw;
    const double tail_count = raw->evaluations * (1 - quantile.p);
    double terms[MAX_GROUPS], sizes[MAX_GROUPS], sum = 0;
    for (size_t i = 0; i < group_count; i++) {
        sizes[i] = sketch_count_below(groups[i], INFINITY, false);
        terms[i] = sketch_sum_excess(groups[i], quantile.estimate) / tail_count;
        sum += terms[i];
    }
    QuantileEstimate shortfall = {quantile.p, quantile.estimate + sum, NO_INTERVAL};
    if (!shortfall_has_reliable_mean(mean) || !interval_is_defined(quantile.interval) ||
        round(tail_count) < MIN_TAIL_EVALUATION_COUNT)
        return shortfall;

    ErrorMoments error = measure_groups(terms, sizes, group_count, raw->evaluations, sum);
    double largest = (raw->range.high - quantile.estimate) / tail_count;
    if (error.mcse < 1e-9 * largest) // groups of a discrete output can all round the same way
        error = (ErrorMoments){largest * sqrt((double)group_count) / 2, 0};
    double t = t_multiplier(raw->accumulator->config->confidence, (double)group_count - 1);
    // The excess is skewed to the right. The upper end is the larger of Johnson's correction, and
    // an allowance for one more evaluation as large as the largest.
    double correction = SKEWNESS_FACTOR * error.skewness * (2 * pow(fmin(t, 3), 2) + 1) / 6;
    double above = fmax((t + correction) * error.mcse, t * hypot(error.mcse, largest) + largest);
    double below = (t - fmin(correction, 0) / 2) * error.mcse;
    shortfall.interval = (Interval){shortfall.estimate - below, shortfall.estimate + above};
    // Where the quantile may be a lower value with ties, more of the tail may be at that value.
    if (sum == 0)
        shortfall.interval.low = quantile.interval.low;
    interval_add_error(&shortfall.interval, raw->rounding_error);
    // The series is the output's excess over the quantile, so it shares the output's upper tail.
    SeriesFinding finding = {.search = raw->finding.search,
                             .tails[TAIL_UPPER] = raw->finding.tails[TAIL_UPPER]};
    finding.tails[TAIL_UPPER].mass_bound /= 1 - quantile.p;
    finding.tails[TAIL_UPPER].mcse /= 1 - quantile.p;
    AdjustedInterval adjusted = {.interval = shortfall.interval};
    interval_apply_finding(&adjusted, &finding, shortfall.estimate, error.mcse,
                           (double)group_count - 1, raw->accumulator->config->confidence);
    shortfall.interval = adjusted.interval;
    return shortfall;
}
