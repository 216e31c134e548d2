// Estimates ranges and the tail shape from block extremes.
#include "stats/intervals/tails.h"

#include <math.h>

#include "base/sorting.h"
#include "stats/accumulators/extremes.h"
#include "stats/intervals/classical.h"

enum { MIN_NET_COUNT = 8 };

constexpr int NET_SHAPE_SAFETY_FACTOR = 2;

static Interval get_segment_range(const Accumulator *accumulator, size_t series, size_t segment) {
    const double *range = segments_get_record(&accumulator->extremes, segment) + 2 * series;
    return (Interval){range[0], range[1]};
}

static Interval merge_segment_ranges(const Accumulator *accumulator, size_t series, size_t first,
                                     size_t end) {
    Interval range = {INFINITY, -INFINITY};
    for (size_t i = first; i < end; i++)
        range = interval_hull(range, get_segment_range(accumulator, series, i));
    return range;
}

Interval tails_get_range(const Accumulator *accumulator, size_t series) {
    return merge_segment_ranges(accumulator, series, 0, accumulator->extremes.count);
}

double tails_sum_fourth_powers(const Accumulator *accumulator, size_t series, double mean,
                               double sd) {
    double sum = 0;
    for (size_t i = 0; i < accumulator->extremes.count; i++) {
        Interval range = get_segment_range(accumulator, series, i);
        double above = MAX(range.high / sd - mean / sd, 0),
               below = MAX(mean / sd - range.low / sd, 0);
        sum += above * above * above * above + below * below * below * below;
    }
    return sum;
}

// Returns the range of a net's evaluations. There must be no more nets than segments.
static Interval get_net_range(const Accumulator *accumulator, size_t series, size_t net) {
    const uint64_t points = accumulator->config->points, length = accumulator->extremes.length;
    return merge_segment_ranges(accumulator, series, divide_up(net * points, length),
                                divide_up((net + 1) * points, length));
}

Interval tails_get_net_extreme_sds(const Accumulator *accumulator, size_t series) {
    const uint64_t nets = accumulator->config->units;
    if (accumulator->extremes.length > accumulator->config->points)
        return (Interval){0, 0};
    double extremes[2][MAX_EXTREME_SEGMENTS], sds[2];
    for (size_t i = 0; i < nets; i++) {
        Interval range = get_net_range(accumulator, series, i);
        extremes[0][i] = range.low;
        extremes[1][i] = range.high;
    }
    for (size_t side = 0; side < 2; side++) {
        Moments moments;
        moments_measure_rows(&(Moments){}, extremes[side], nets, &moments);
        sds[side] = moments_get_statistics(&moments).sd;
    }
    return (Interval){sds[0], sds[1]};
}

// Approximates the range from the 0.1 to the 0.9 quantile of the evaluations, truncated so that it
// extends equally far on both sides of the median.
static Interval estimate_bulk_range(const Accumulator *accumulator, size_t series) {
    double lows[MAX_EXTREME_SEGMENTS], highs[MAX_EXTREME_SEGMENTS];
    size_t count = accumulator->extremes.count;
    for (size_t i = 0; i < count; i++) {
        lows[i] = get_segment_range(accumulator, series, i).low;
        highs[i] = get_segment_range(accumulator, series, i).high;
    }
    double size =
        (double)(accumulator->extremes.length * estimator_count_unit_members(accumulator->config));
    size_t rank = (double)count * fmin(0.95, 1 - pow(0.9, size));
    size_t inner = MAX(rank, count / 2);
    Interval core = {select_descending(lows, count, count - 1 - inner),
                     select_descending(highs, count, inner)};
    if (rank == inner)
        return core;
    double extension = fmin(core.low - select_descending(lows, count, count - 1 - rank),
                            select_descending(highs, count, rank) - core.high);
    return (Interval){core.low - extension, core.high + extension};
}

// The plotting position on the Gumbel scale of the maximum with the 0-based descending `rank`.
static double gumbel_position(size_t rank, size_t count) {
    return -log(-log1p(-((double)rank + 0.5) / (double)count));
}

// Returns Hill's estimate from the most extreme `fraction` of `count` blocks of evaluations.
static double estimate_block_shape(const Accumulator *accumulator, size_t series, Interval bulk,
                                   size_t count,
                                   Interval (*get_block_range)(const Accumulator *, size_t, size_t),
                                   double fraction) {
    double distances[MAX_EXTREME_SEGMENTS];
    size_t positive_count = 0;
    for (size_t i = 0; i < count; i++) {
        Interval range = get_block_range(accumulator, series, i);
        distances[i] = MAX(range.high - bulk.low, bulk.high - range.low);
        positive_count += distances[i] > 0;
    }
    size_t used_count = (double)positive_count * fraction;
    if (used_count == 0)
        return NAN;
    select_descending(distances, count, used_count);
    sort_descending(distances, used_count);
    double log_excess_sum = 0, gumbel_excess_sum = 0;
    for (size_t i = 0; i < used_count; i++) {
        log_excess_sum += log(distances[i]) - log(distances[used_count]);
        gumbel_excess_sum += gumbel_position(i, count) - gumbel_position(used_count, count);
    }
    return log_excess_sum / gumbel_excess_sum;
}

double tails_estimate_shape(const Accumulator *accumulator, size_t series) {
    const EstimatorConfig *config = accumulator->config;
    // Distances are measured from the opposite end of the bulk. Measuring from its centre would
    // overestimate the shape of light tails.
    Interval bulk = estimate_bulk_range(accumulator, series);
    double shape = estimate_block_shape(accumulator, series, bulk, accumulator->extremes.count,
                                        get_segment_range, 0.25);
    if (!config->has_clustered_rows || config->units < MIN_NET_COUNT ||
        accumulator->extremes.length >= config->points)
        return shape;
    // Segments that cover different parts of the cube vary more than random samples, even for a
    // bounded output. Whole nets do not, but they are few, so they give only an upper bound.
    return fmin(shape,
                NET_SHAPE_SAFETY_FACTOR * estimate_block_shape(accumulator, series, bulk,
                                                               config->units, get_net_range, 0.75));
}
