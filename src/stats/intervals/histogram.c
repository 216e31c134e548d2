// Chooses bins, aligned to integers for integer-valued outputs, and counts the sample in them.
#include "stats/intervals/histogram.h"

#include <math.h>

#include "kernels/kernels.h"
#include "stats/accumulators/row_sample.h"

enum { MIN_COUNT_BESIDE_GAP = 20 };

static bool are_all_integers(const double *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!(fabs(values[i]) < 0x1p50) || values[i] != (double)(int64_t)values[i])
            return false;
    return true;
}

static Histogram choose_bins(const double *values, size_t count, double mean, double sd) {
    double minimum = INFINITY, maximum = -INFINITY;
    for (size_t position = 0; position < count; position += BLOCK_POINTS) {
        PowerSums block_sums;
        kernels_get_active()->sums->sum_rows(values + position, MIN(BLOCK_POINTS, count - position),
                                             (ShiftScale){0, 1}, &block_sums);
        minimum = MIN(minimum, block_sums.low);
        maximum = MAX(maximum, block_sums.high);
    }
    double low = CLAMP(mean - 5 * sd, minimum, maximum), high = CLAMP(mean + 5 * sd, low, maximum);
    size_t bins = MIN((size_t)ceil(sqrt((double)count)), MAX_HISTOGRAM_BINS);
    if (are_all_integers(values, count)) { // every bin spans the same number of integers
        if (maximum - minimum < MAX_HISTOGRAM_BINS)
            return (Histogram){minimum - 0.5, maximum + 0.5, .bin_count = maximum - minimum + 1};
        low = floor(low) - 0.5;
        double width = ceil((high - low) / (double)bins);
        bins = ceil((high - low) / width);
        high = low + width * (double)bins;
    }
    return (Histogram){low, high, .bin_count = high > low ? bins : 1};
}

Histogram histogram_compute(const Accumulator *accumulator, size_t output, double mean, double sd,
                            Arena *arena) {
    if (accumulator->row_sample.width == 0)
        return (Histogram){};
    g_autofree double *values = g_new(double, 2 * accumulator->row_sample.count);
    size_t count = row_sample_copy_values(accumulator, output, values);
    if (count == 0)
        return (Histogram){};
    Histogram histogram = choose_bins(values, count, mean, sd);
    const double low = histogram.low, high = histogram.high, last_bin = histogram.bin_count - 1;
    const double bins_per_half_unit = (last_bin + 1) / (0.5 * high - 0.5 * low);
    uint64_t *counts = ARENA_NEW(arena, uint64_t, histogram.bin_count);
    uint64_t below = 0, above = 0;
    for (size_t i = 0; i < count; i++) {
        double bin_position = (0.5 * values[i] - 0.5 * low) * bins_per_half_unit;
        if (G_UNLIKELY(values[i] < low))
            below++;
        else if (G_UNLIKELY(values[i] > high))
            above++;
        else
            counts[(int)MIN(bin_position, last_bin)]++;
    }
    histogram.below = below;
    histogram.above = above;
    histogram.counts = counts;
    return histogram;
}

double histogram_find_widest_gap(const Histogram *histogram) {
    uint64_t cumulative = histogram->below, total = cumulative + histogram->above;
    for (size_t i = 0; i < histogram->bin_count; i++)
        total += histogram->counts[i];
    size_t widest = 0;
    for (size_t i = 0, empty_count = 0; i < histogram->bin_count; i++) {
        cumulative += histogram->counts[i];
        empty_count = histogram->counts[i] ? 0 : empty_count + 1;
        if (MIN(cumulative, total - cumulative) >= MIN_COUNT_BESIDE_GAP)
            widest = MAX(widest, empty_count);
    }
    return widest < 2 ? 0
                      : (histogram->high - histogram->low) / histogram->bin_count * (widest + 1);
}
