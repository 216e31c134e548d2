// Buffers evaluations, and compacts them into one sketch per group and output.
#include "stats/accumulators/quantile_sketches.h"

#include <stdlib.h>

enum {
    MAX_BUFFERED_PER_OUTPUT = 1 << 15, // values
    MAX_BUFFERED_TOTAL = 1 << 20,
    COARSE_SKETCH_QUANTILE_COUNT =
        64, // outputs times probabilities from which sketches are coarser
};

static int compare_ascending(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

QuantileSketches *quantile_sketches_new(const EstimatorConfig *config) {
    if (config->quantile_count == 0)
        return nullptr;
    size_t output_count = estimator_count_reported_outputs(config),
           member_count = estimator_count_unit_members(config);
    double *probabilities = g_memdup2(config->quantiles, config->quantile_count * sizeof(double));
    qsort(probabilities, config->quantile_count, sizeof(double), compare_ascending);
    // The quantiles of independent samples need no groups, because the ranks of their interval are
    // binomial quantiles.
    uint64_t group_rows = config->unit == UNIT_SAMPLE && config->shortfall_count == 0
                              ? config->units
                              : estimator_count_group_rows(config);
    size_t max_values =
        MIN(MAX_BUFFERED_PER_OUTPUT, MAX_BUFFERED_TOTAL >> g_bit_storage(output_count - 1));
    size_t group_count = divide_up(estimator_count_rows(config), group_rows);
    QuantileSketches *quantiles = g_new(QuantileSketches, 1);
    *quantiles = (QuantileSketches){
        .output_count = output_count,
        .member_count = member_count,
        .sketch_config = {probabilities, config->quantile_count,
                          output_count * config->quantile_count < COARSE_SKETCH_QUANTILE_COUNT
                              ? 1. / 12
                              : 1. / 4,
                          !config->has_clustered_rows, config->shortfall_count > 0},
        .group_rows = group_rows,
        .group_count = group_count,
        .sketches = g_new0(Sketch, (group_count + 1) * output_count),
        .max_buffered_rows = MIN(max_values / member_count, group_rows),
    };
    return quantiles;
}

static size_t count_sketches(const QuantileSketches *quantiles) {
    return (quantiles->group_count + 1) * quantiles->output_count;
}

// Returns the sketch of the rows of `output` that were buffered at the finish.
static Sketch *get_final_sketch(const QuantileSketches *quantiles, size_t output) {
    return &quantiles->sketches[quantiles->group_count * quantiles->output_count + output];
}

void quantile_sketches_free(QuantileSketches *quantiles) {
    if (!quantiles)
        return;
    for (size_t i = 0; i < count_sketches(quantiles); i++)
        sketch_clear(&quantiles->sketches[i]);
    g_free(quantiles->sketches);
    g_free((void *)quantiles->sketch_config.probabilities);
    g_free(quantiles->values);
    g_free(quantiles);
}

static double *get_buffer(const QuantileSketches *quantiles, size_t output) {
    return quantiles->values + output * quantiles->capacity * quantiles->member_count;
}

static size_t get_buffered_bytes(const QuantileSketches *quantiles) {
    return quantiles->buffered_rows * quantiles->member_count * sizeof(double);
}

size_t quantile_sketches_get_max_bytes(const QuantileSketches *quantiles, uint64_t rows) {
    const uint64_t member_count = quantiles->member_count;
    size_t buffered_values = MIN(quantiles->max_buffered_rows, 2 * rows) * member_count;
    size_t group_items = sketch_get_max_count(&quantiles->sketch_config,
                                              MIN(rows, quantiles->group_rows) * member_count);
    size_t group_count = MIN(divide_up(rows, quantiles->group_rows) + 1, quantiles->group_count);
    size_t output_bytes = (quantiles->group_count + 1) * sizeof(Sketch) +
                          buffered_values * sizeof(double) +
                          MIN(group_count * group_items, rows * member_count) * sizeof(SketchItem);
    // One output at a time is copied, partitioned, sketched and merged.
    size_t temporary_bytes = 2 * buffered_values * sizeof(double) +
                             2 * (buffered_values + group_items) * sizeof(SketchItem);
    return sizeof *quantiles + quantiles->sketch_config.count * sizeof(double) +
           quantiles->output_count * output_bytes + temporary_bytes;
}

// Grows each output's buffer to hold at least `rows` rows, and preserves the buffered rows.
static void reserve_rows(QuantileSketches *quantiles, uint64_t rows) {
    if (rows <= quantiles->capacity)
        return;
    const size_t old_stride = quantiles->capacity * quantiles->member_count;
    quantiles->capacity = CLAMP(2 * quantiles->capacity, rows, quantiles->max_buffered_rows);
    quantiles->values =
        g_renew(double, quantiles->values,
                quantiles->output_count * quantiles->capacity * quantiles->member_count);
    for (size_t i = quantiles->output_count; i-- > 1;)
        memmove(get_buffer(quantiles, i), quantiles->values + i * old_stride,
                get_buffered_bytes(quantiles));
}

// Merges `sketch`, of rows of `output` that end before `end_row`, into their group's sketch.
static void merge_into_group(QuantileSketches *quantiles, size_t output, Sketch sketch,
                             uint64_t end_row) {
    size_t group = (end_row - 1) / quantiles->group_rows;
    sketch_merge(&quantiles->sketches[group * quantiles->output_count + output], sketch,
                 &quantiles->sketch_config, end_row);
}

// Compacts `rows` rows of `output`, which end before `end_row`, into their group's sketch. Reorders
// `values`.
static void compact_rows(QuantileSketches *quantiles, size_t output, double *values, uint64_t rows,
                         uint64_t end_row) {
    Sketch sketch = sketch_from_values(values, rows * quantiles->member_count,
                                       &quantiles->sketch_config, end_row);
    merge_into_group(quantiles, output, sketch, end_row);
    sketch_clear(&sketch);
}

// Compacts the buffered rows, which end before `end_row`.
static void flush_buffers(QuantileSketches *quantiles, uint64_t end_row) {
    for (size_t i = 0; quantiles->buffered_rows > 0 && i < quantiles->output_count; i++)
        compact_rows(quantiles, i, get_buffer(quantiles, i), quantiles->buffered_rows, end_row);
    quantiles->buffered_rows = 0;
}

void quantile_sketches_add_block(Accumulator *accumulator, size_t rows) {
    QuantileSketches *quantiles = accumulator->quantiles;
    if (!quantiles)
        return;
    for (size_t position = 0, count; position < rows; position += count) {
        uint64_t row = accumulator_get_end_row(accumulator) + position;
        uint64_t available = MIN(quantiles->max_buffered_rows - quantiles->buffered_rows,
                                 quantiles->group_rows - row % quantiles->group_rows);
        count = MIN(rows - position, available);
        reserve_rows(quantiles, quantiles->buffered_rows + count);
        for (size_t i = 0; i < quantiles->output_count; i++) {
            double *destination =
                get_buffer(quantiles, i) + quantiles->buffered_rows * quantiles->member_count;
            memcpy(destination, accumulator->blocks[i].values + position,
                   count * sizeof *destination);
            if (accumulator->blocks[i].mirrors)
                memcpy(destination + count, accumulator->blocks[i].mirrors + position,
                       count * sizeof *destination);
        }
        quantiles->buffered_rows += count;
        if (count == available || row + count == estimator_count_rows(accumulator->config))
            flush_buffers(quantiles, row + count);
    }
}

void quantile_sketches_finish(Accumulator *accumulator) {
    QuantileSketches *quantiles = accumulator->quantiles;
    if (!quantiles)
        return;
    for (size_t i = 0; quantiles->buffered_rows > 0 && i < quantiles->output_count; i++) {
        Sketch sketch = sketch_from_values(
            get_buffer(quantiles, i), quantiles->buffered_rows * quantiles->member_count,
            &quantiles->sketch_config, accumulator_get_end_row(accumulator));
        *get_final_sketch(quantiles, i) =
            (Sketch){g_renew(SketchItem, sketch.items, sketch.count), sketch.count};
    }
    quantiles->buffered_rows = quantiles->capacity = 0;
    g_clear_pointer(&quantiles->values, g_free);
}

void quantile_sketches_add_sketch(Accumulator *accumulator, size_t output, Sketch sketch,
                                  uint64_t rows, uint64_t end_row) {
    QuantileSketches *quantiles = accumulator->quantiles;
    if (rows == quantiles->max_buffered_rows || end_row % quantiles->group_rows == 0 ||
        end_row == estimator_count_rows(accumulator->config))
        merge_into_group(quantiles, output, sketch, end_row);
    else
        *get_final_sketch(quantiles, output) =
            (Sketch){g_memdup2(sketch.items, sketch.count * sizeof(SketchItem)), sketch.count};
}

void quantile_sketches_merge(Accumulator *accumulator, const Accumulator *next) {
    QuantileSketches *quantiles = accumulator->quantiles;
    const QuantileSketches *other = next->quantiles;
    if (!quantiles)
        return;
    flush_buffers(quantiles, accumulator_get_end_row(accumulator));
    for (size_t i = 0; i < quantiles->group_count * quantiles->output_count; i++)
        sketch_merge(&quantiles->sketches[i], other->sketches[i], &quantiles->sketch_config,
                     ~accumulator_get_end_row(accumulator));
    for (size_t i = 0; i < quantiles->output_count && next->rows > 0; i++)
        merge_into_group(quantiles, i, *get_final_sketch(other, i), accumulator_get_end_row(next));
    for (size_t i = 0; other->buffered_rows > 0 && i < quantiles->output_count; i++) {
        g_autofree double *values = g_memdup2(get_buffer(other, i), get_buffered_bytes(other));
        compact_rows(quantiles, i, values, other->buffered_rows, accumulator_get_end_row(next));
    }
}

void quantile_sketches_encode(const Accumulator *accumulator, GByteArray *out) {
    const QuantileSketches *quantiles = accumulator->quantiles;
    if (!quantiles)
        return;
    for (size_t i = 0; i < count_sketches(quantiles); i++) {
        const Sketch *sketch = &quantiles->sketches[i];
        bytes_append(out, &sketch->count, sizeof sketch->count);
        bytes_append(out, sketch->items, sketch->count * sizeof(SketchItem));
    }
    bytes_append(out, &quantiles->buffered_rows, sizeof quantiles->buffered_rows);
    for (size_t i = 0; quantiles->buffered_rows > 0 && i < quantiles->output_count; i++)
        bytes_append(out, get_buffer(quantiles, i), get_buffered_bytes(quantiles));
}

static bool read_sketch(ByteReader *reader, Sketch *sketch) {
    size_t count;
    if (!bytes_read(reader, &count, sizeof count) || count > reader->remaining / sizeof(SketchItem))
        return false;
    *sketch = (Sketch){g_new(SketchItem, count), count};
    return bytes_read(reader, sketch->items, count * sizeof(SketchItem));
}

bool quantile_sketches_decode(ByteReader *reader, Accumulator *accumulator) {
    QuantileSketches *quantiles = accumulator->quantiles;
    if (!quantiles)
        return true;
    for (size_t i = 0; i < count_sketches(quantiles); i++)
        if (!read_sketch(reader, &quantiles->sketches[i]))
            return false;
    uint64_t buffered_rows;
    if (!bytes_read(reader, &buffered_rows, sizeof buffered_rows) ||
        buffered_rows > MIN(quantiles->max_buffered_rows - 1, accumulator->rows))
        return false;
    reserve_rows(quantiles, buffered_rows);
    quantiles->buffered_rows = buffered_rows;
    for (size_t i = 0; buffered_rows > 0 && i < quantiles->output_count; i++)
        if (!bytes_read(reader, get_buffer(quantiles, i), get_buffered_bytes(quantiles)))
            return false;
    return true;
}
