// Creates accumulators, and dispatches each block and each merge to their components.
#include "stats/accumulators/accumulator.h"

#include <math.h>
#include <string.h>

#include "kernels/kernels.h"
#include "stats/accumulators/covariance.h"
#include "stats/accumulators/extremes.h"
#include "stats/accumulators/nets.h"
#include "stats/accumulators/pick_freeze.h"
#include "stats/accumulators/quantile_sketches.h"
#include "stats/accumulators/row_sample.h"

static void assign_series_indexes(Accumulator *accumulator) {
    const EstimatorConfig *config = accumulator->config;
    accumulator->series_count = config->output_count;
    accumulator->final_series = g_new(size_t, config->output_count);
    for (size_t i = 0; i < config->output_count; i++)
        accumulator->final_series[i] = i;
    for (size_t i = 0; i < config->control_count; i++) {
        size_t output = config->controls[i].output;
        if (!isnan(config->controls[i].coefficient) && accumulator->final_series[output] == output)
            accumulator->final_series[output] = accumulator->series_count++;
    }
}

static size_t get_max_nets_per_block(const EstimatorConfig *config) {
    return config->unit == UNIT_NET ? BLOCK_POINTS / config->points + 1 : 0;
}

static void allocate_net_columns(Accumulator *accumulator) {
    size_t capacity = get_max_nets_per_block(accumulator->config);
    double *values = g_new(double, capacity * accumulator->series_count);
    accumulator->nets = g_new(double *, accumulator->series_count);
    accumulator->output_nets = g_new(const double *, accumulator->config->output_count);
    for (size_t i = 0; i < accumulator->series_count; i++)
        accumulator->nets[i] = values + i * capacity;
    for (size_t i = 0; i < accumulator->config->output_count; i++)
        accumulator->output_nets[i] = values + accumulator->final_series[i] * capacity;
}

Accumulator *accumulator_new(const EstimatorConfig *config, uint64_t first_row) {
    Accumulator *accumulator = g_new(Accumulator, 1);
    *accumulator = (Accumulator){.config = config, .first_row = first_row};
    accumulator->unit_kernel = estimator_has_many_units(config)
                                   ? kernels_get_active()->sums->sum_units_low_order
                                   : kernels_get_active()->sums->sum_units;
    assign_series_indexes(accumulator);
    accumulator->series = g_new0(SeriesAccumulator, accumulator->series_count);
    accumulator->blocks = g_new0(SeriesBlock, accumulator->series_count);
    comoments_init(accumulator);
    accumulator->extremes = extremes_new(config, first_row, accumulator->series_count);
    accumulator->row_sample = row_sample_new(config, first_row);
    accumulator->pick_freeze = pick_freeze_new(config, first_row);
    accumulator->quantiles = quantile_sketches_new(config);
    if (config->unit == UNIT_NET)
        allocate_net_columns(accumulator);
    return accumulator;
}

void accumulator_free(Accumulator *accumulator) {
    if (!accumulator)
        return;
    g_free(accumulator->final_series);
    g_free(accumulator->series);
    comoments_clear(&accumulator->comoments);
    segments_clear(&accumulator->extremes);
    segments_clear(&accumulator->row_sample);
    segments_clear(&accumulator->pick_freeze);
    quantile_sketches_free(accumulator->quantiles);
    g_free(accumulator->blocks);
    g_aligned_free(accumulator->adjusted);
    g_aligned_free(accumulator->centred);
    if (accumulator->nets)
        g_free(accumulator->nets[0]);
    g_free(accumulator->nets);
    g_free(accumulator->output_nets);
    g_free(accumulator);
}

size_t accumulator_get_max_bytes(const EstimatorConfig *config, uint64_t rows) {
    g_autoptr(Accumulator) empty = accumulator_new(config, 0);
    const size_t tracked_count = empty->comoments.count;
    size_t index_bytes = 3 * sizeof(size_t) + 2 * sizeof(double *);
    size_t series_bytes = sizeof(SeriesAccumulator) + sizeof(SeriesBlock) + sizeof(MergeFactors) +
                          index_bytes + get_max_nets_per_block(config) * sizeof(double);
    size_t adjusted_columns =
        (empty->series_count - config->output_count) * estimator_count_unit_members(config);
    return sizeof *empty + empty->series_count * series_bytes +
           ((adjusted_columns + tracked_count) * BLOCK_POINTS + triangle_size(tracked_count)) *
               sizeof(double) +
           segments_get_max_bytes(&empty->extremes, rows) +
           segments_get_max_bytes(&empty->row_sample, rows) +
           segments_get_max_bytes(&empty->pick_freeze, rows) +
           (empty->quantiles ? quantile_sketches_get_max_bytes(empty->quantiles, rows) : 0);
}

static double *get_adjusted_column(const Accumulator *accumulator, size_t output, size_t member) {
    size_t index = accumulator->final_series[output] - accumulator->config->output_count;
    return accumulator->adjusted +
           (index * estimator_count_unit_members(accumulator->config) + member) * BLOCK_POINTS;
}

static void adjust_member(Accumulator *accumulator, double *const *columns, size_t member,
                          size_t rows) {
    const EstimatorConfig *config = accumulator->config;
    for (size_t i = 0; i < config->output_count; i++)
        if (accumulator->final_series[i] != i)
            memcpy(get_adjusted_column(accumulator, i, member), columns[i], rows * sizeof(double));
    for (size_t i = 0; i < config->control_count; i++) {
        const ControlVariate *control = &config->controls[i];
        if (!isnan(control->coefficient))
            kernels_get_active()->sums->subtract_control(
                get_adjusted_column(accumulator, control->output, member),
                columns[control->control], rows, control->mean, control->coefficient);
    }
}

// Sets the value pointers of each series' block. Does not modify `columns`.
static void bind_series_blocks(Accumulator *accumulator, double *const *columns, size_t rows) {
    const size_t output_count = accumulator->config->output_count,
                 member_count = estimator_count_unit_members(accumulator->config);
    if (accumulator->series_count > output_count) {
        if (!accumulator->adjusted)
            accumulator->adjusted = g_aligned_alloc0((accumulator->series_count - output_count) *
                                                         member_count * BLOCK_POINTS,
                                                     sizeof(double), BLOCK_ALIGNMENT);
        for (size_t member = 0; member < member_count; member++)
            adjust_member(accumulator, columns + member * output_count, member, rows);
    }
    for (size_t i = 0; i < output_count; i++) {
        accumulator->blocks[i].values = columns[i];
        accumulator->blocks[i].mirrors = member_count == 2 ? columns[output_count + i] : nullptr;
        if (accumulator->final_series[i] != i) {
            accumulator->blocks[accumulator->final_series[i]].values =
                get_adjusted_column(accumulator, i, 0);
            accumulator->blocks[accumulator->final_series[i]].mirrors =
                member_count == 2 ? get_adjusted_column(accumulator, i, 1) : nullptr;
        }
    }
}

static void copy_back_adjusted(const Accumulator *accumulator, double *const *columns,
                               size_t rows) {
    const size_t output_count = accumulator->config->output_count;
    for (size_t member = 0; member < estimator_count_unit_members(accumulator->config); member++)
        for (size_t i = 0; i < output_count; i++)
            if (accumulator->final_series[i] != i)
                memcpy(columns[member * output_count + i],
                       get_adjusted_column(accumulator, i, member), rows * sizeof(double));
}

static bool measure_series(Accumulator *accumulator, size_t rows) {
    for (size_t i = 0; i < accumulator->series_count; i++) {
        SeriesBlock *block = &accumulator->blocks[i];
        const SeriesAccumulator *series = &accumulator->series[i];
        bool is_finite =
            accumulator->config->unit == UNIT_NET
                ? nets_measure_block(accumulator, i, rows)
                : moments_measure_units(accumulator->unit_kernel, &series->units, block->values,
                                        block->mirrors, rows, accumulator_get_end_row(accumulator),
                                        &block->moments, &block->checksum);
        if (!is_finite)
            return false;
    }
    return true;
}

static void count_nonzero(SeriesAccumulator *series, const SeriesBlock *block, size_t rows) {
    const PowerSums *range = &block->moments.sums;
    if (range->low == 0 && range->high == 0 && range->max_half_difference == 0)
        return;
    for (size_t i = 0; i < rows && series->nonzero_count < RARE_EVENT_COUNT; i++)
        series->nonzero_count +=
            (block->values[i] != 0) + (block->mirrors && block->mirrors[i] != 0);
}

bool accumulator_add_rows(Accumulator *accumulator, double *const *columns, size_t rows) {
    bind_series_blocks(accumulator, columns, rows);
    if (!measure_series(accumulator, rows) || !pick_freeze_add_block(accumulator, columns, rows))
        return false;
    for (size_t i = 0; i < accumulator->series_count; i++)
        count_nonzero(&accumulator->series[i], &accumulator->blocks[i], rows);
    extremes_add_block(accumulator, rows);
    row_sample_add_block(accumulator, rows);
    quantile_sketches_add_block(accumulator, rows);
    if (accumulator->config->unit == UNIT_NET)
        nets_add_block(accumulator, rows);
    else
        accumulator_merge_block_units(accumulator);
    if (accumulator->adjusted)
        copy_back_adjusted(accumulator, columns, rows);
    accumulator->rows += rows;
    return true;
}

void accumulator_finish(Accumulator *accumulator) {
    quantile_sketches_finish(accumulator);
}

void accumulator_merge(Accumulator *accumulator, const Accumulator *next) {
    g_assert(next->first_row == accumulator_get_end_row(accumulator));
    if (accumulator->config->unit == UNIT_NET)
        nets_merge(accumulator, next);
    comoments_merge(accumulator, next);
    for (size_t i = 0; i < accumulator->series_count; i++) {
        SeriesAccumulator *series = &accumulator->series[i];
        moments_merge(&series->units, &next->series[i].units);
        moments_merge(&series->rows, &next->series[i].rows);
        series->nonzero_count += next->series[i].nonzero_count;
        series->checksum += next->series[i].checksum;
    }
    extremes_merge(accumulator, next);
    row_sample_merge(accumulator, next);
    pick_freeze_merge(accumulator, next);
    quantile_sketches_merge(accumulator, next);
    accumulator->rows += next->rows;
}

size_t accumulator_find_overflow_row(const Accumulator *accumulator, size_t rows, size_t *output) {
    for (size_t row = 0; row < rows; row++) {
        for (*output = 0; *output < accumulator->config->output_count; ++*output) {
            const SeriesBlock *block = &accumulator->blocks[accumulator->final_series[*output]];
            if (!isfinite(block->values[row]) || (block->mirrors && !isfinite(block->mirrors[row])))
                return row;
        }
    }
    g_assert_not_reached();
}

size_t accumulator_get_completed_nets(const Accumulator *accumulator,
                                      const double *const **columns) {
    *columns = accumulator->output_nets;
    return accumulator->net_count;
}
