// Keeps one pseudo-randomly chosen row from each segment of rows.
#include "stats/accumulators/row_sample.h"

#include <string.h>

#include "stats/accumulators/hash.h"

enum { MAX_SAMPLE_ROWS = 4096, MAX_SAMPLE_VALUES = 1 << 17 };

size_t row_sample_get_max_rows(size_t width) {
    return CLAMP(MAX_SAMPLE_VALUES / MAX(width, 1), 1, MAX_SAMPLE_ROWS);
}

RowSegments row_sample_new(const EstimatorConfig *config, uint64_t first_row) {
    size_t width =
        estimator_get_sampled_outputs(config).count * estimator_count_unit_members(config);
    size_t max_rows = row_sample_get_max_rows(width);
    return segments_new(first_row, estimator_count_rows(config),
                        divide_up(estimator_count_rows(config), max_rows),
                        config->pilot ? 0 : width);
}

// The offset is pseudo-random, because a fixed offset would sample only part of a net's range.
static uint64_t choose_row(uint64_t segment, uint64_t length) {
    return segment * length + hash_to_range(segment, length);
}

// Copies the sampled rows of one column, starting at segment `first`.
static void sample_column(const RowSegments *sample, uint64_t first, uint64_t first_row,
                          size_t rows, const double *column, double *restrict destination) {
    const uint64_t end = sample->first + sample->count, length = sample->length;
    const size_t width = sample->width;
    for (uint64_t segment = first; segment < end; segment++, destination += width) {
        uint64_t index = choose_row(segment, length) - first_row;
        if (index < rows)
            *destination = column[index];
    }
}

void row_sample_add_block(Accumulator *accumulator, size_t rows) {
    RowSegments *sample = &accumulator->row_sample;
    if (sample->width == 0)
        return;
    const uint64_t first_row = accumulator_get_end_row(accumulator);
    const uint64_t first = sample->first + MAX(sample->count, 1) - 1;
    if ((sample->first + sample->count) * sample->length < first_row + rows)
        segments_grow(sample, segments_count_required(sample, first_row + rows));
    else if (choose_row(first, sample->length) - first_row >= rows)
        return;
    double *record = segments_get_record(sample, first);
    OutputRange outputs = estimator_get_sampled_outputs(accumulator->config);
    for (size_t i = outputs.first; i < outputs.first + outputs.count; i++) {
        sample_column(sample, first, first_row, rows, accumulator->blocks[i].values, record++);
        if (accumulator->config->unit == UNIT_PAIR)
            sample_column(sample, first, first_row, rows, accumulator->blocks[i].mirrors, record++);
    }
}

void row_sample_merge(Accumulator *accumulator, const Accumulator *next) {
    const RowSegments *other = &next->row_sample;
    if (segments_append(&accumulator->row_sample, other) &&
        choose_row(other->first, other->length) >= next->first_row)
        memcpy(segments_get_record(&accumulator->row_sample, other->first), other->records,
               other->width * sizeof(double));
}

// Writes `rows` values of `output`, each of the first `rows` records in proportion to its weight,
// by systematic resampling. Returns their count, which is 0 if every weight is 0.
static size_t resample_values(const RowSegments *sample, size_t rows, size_t output,
                              double *values) {
    const double *weights = sample->records + sample->width - 1;
    double total = 0, cumulative = 0;
    for (size_t i = 0; i < rows; i++)
        total += weights[i * sample->width];
    size_t count = 0;
    for (size_t i = 0; i < rows && total > 0; i++) {
        cumulative += weights[i * sample->width];
        while (count < rows && (double)count + 0.5 < cumulative / total * (double)rows)
            values[count++] = sample->records[i * sample->width + output];
    }
    return count;
}

size_t row_sample_copy_values(const Accumulator *accumulator, size_t output, double *values) {
    const RowSegments *sample = &accumulator->row_sample;
    size_t members = estimator_count_unit_members(accumulator->config), rows = sample->count;
    rows -=
        choose_row(rows - 1, sample->length) >= accumulator->rows; // the last segment may be short
    if (accumulator->config->weighting)
        return resample_values(sample, rows, output, values);
    for (size_t member = 0; member < members; member++)
        for (size_t i = 0; i < rows; i++)
            *values++ = sample->records[i * sample->width + output * members + member];
    return rows * members;
}
