// Maintains the minimum and maximum evaluation of each series in each segment of rows.
#include "stats/accumulators/extremes.h"

#include <float.h>

#include "kernels/kernels.h"

enum {
    MIN_EXTREME_SEGMENTS = 32,
    MAX_PILOT_RECORDS = 1 << 14, // segments times series
    MIN_KERNEL_COUNT = 32,       // below this many values, a scalar loop is faster than the kernel
};

RowSegments extremes_new(const EstimatorConfig *config, uint64_t first_row, size_t series_count) {
    // Every checkpoint of a pilot contains dozens of accumulators, so each gets fewer segments.
    size_t max_segments =
        config->pilot ? MAX_PILOT_RECORDS / MAX(series_count, 1) : MAX_EXTREME_SEGMENTS;
    uint64_t min_length =
        divide_up(estimator_count_rows(config),
                  CLAMP(max_segments, MIN_EXTREME_SEGMENTS, MAX_EXTREME_SEGMENTS));
    uint64_t length = 1;
    while (length < min_length)
        length *= 2;
    return segments_new(first_row, estimator_count_rows(config), length, 2 * series_count);
}

static void merge_ranges(double *record, const double *other, size_t width) {
    for (size_t i = 0; i < width; i += 2) {
        record[i] = MIN(record[i], other[i]);
        record[i + 1] = MAX(record[i + 1], other[i + 1]);
    }
}

static PowerSums measure_range(const double *values, size_t count) {
    PowerSums range = {.low = values[0], .high = values[0]};
    if (count >= MIN_KERNEL_COUNT) {
        kernels_get_active()->sums->sum_rows(values, count, (ShiftScale){0, 1}, &range);
        return range;
    }
    for (size_t i = 1; i < count; i++) {
        range.low = MIN(range.low, values[i]);
        range.high = MAX(range.high, values[i]);
    }
    return range;
}

static void find_block_range(const SeriesBlock *block, size_t first, size_t count,
                             double range[2]) {
    PowerSums measured = block->moments.sums;
    if (count == block->moments.count) {
        range[0] = MAX(measured.low - measured.max_half_difference, -DBL_MAX);
        range[1] = MIN(measured.high + measured.max_half_difference, DBL_MAX);
        return;
    }
    measured = measure_range(block->values + first, count);
    range[0] = measured.low;
    range[1] = measured.high;
    if (block->mirrors) {
        measured = measure_range(block->mirrors + first, count);
        merge_ranges(range, (double[]){measured.low, measured.high}, 2);
    }
}

void extremes_add_block(Accumulator *accumulator, size_t rows) {
    RowSegments *extremes = &accumulator->extremes;
    const uint64_t first_row = accumulator_get_end_row(accumulator), length = extremes->length;
    const int shift = __builtin_ctzll(length);
    const uint64_t first_new_segment = extremes->first + extremes->count;
    segments_grow(extremes, ((first_row + rows - 1) >> shift) + 1 - extremes->first);
    for (size_t position = 0, count; position < rows; position += count) {
        uint64_t row = first_row + position, segment = row >> shift;
        count = MIN(rows - position, length - (row & (length - 1)));
        double *record = segments_get_record(extremes, segment), range[2];
        for (size_t i = 0; i < accumulator->series_count; i++, record += 2) {
            find_block_range(&accumulator->blocks[i], position, count,
                             segment >= first_new_segment ? record : range);
            if (segment < first_new_segment)
                merge_ranges(record, range, 2);
        }
    }
}

void extremes_merge(Accumulator *accumulator, const Accumulator *next) {
    const RowSegments *other = &next->extremes;
    if (segments_append(&accumulator->extremes, other))
        merge_ranges(segments_get_record(&accumulator->extremes, other->first), other->records,
                     other->width);
}
