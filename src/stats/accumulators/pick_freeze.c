// Accumulates the pick-freeze sums of each group of units.
#include "stats/accumulators/pick_freeze.h"

#include <math.h>

#include "kernels/kernels.h"

size_t pick_freeze_get_width(size_t input_count) {
    return sizeof(PickFreezeSums) / sizeof(double) + 3 * input_count;
}

PickFreezeSums *pick_freeze_get_group(const Accumulator *accumulator, uint64_t segment,
                                      size_t output) {
    size_t width = pick_freeze_get_width(accumulator->config->sensitivity_count);
    return (PickFreezeSums *)(segments_get_record(&accumulator->pick_freeze, segment) +
                              output * width);
}

RowSegments pick_freeze_new(const EstimatorConfig *config, uint64_t first_row) {
    size_t input_count = config->sensitivity_count;
    return segments_new(first_row, estimator_count_rows(config), estimator_count_group_rows(config),
                        input_count ? estimator_count_reported_outputs(config) *
                                          pick_freeze_get_width(input_count)
                                    : 0);
}

void pick_freeze_combine(PickFreezeSums *target, ShiftScale scaling, const PickFreezeSums *source,
                         double target_weight, size_t input_count) {
    double factor = get_scale_ratio(source->scaling, scaling), value_count = 2 * source->rows;
    double shift = source->scaling.pivot * scaling.scale - scaling.pivot * scaling.scale;
    double sum = factor * source->sums.powers[0],
           squares = factor * factor * source->sums.powers[1];
    target->sums.powers[0] = target_weight * target->sums.powers[0] + sum + value_count * shift;
    target->sums.powers[1] =
        target_weight * target->sums.powers[1] + squares + shift * (2 * sum + value_count * shift);
    for (size_t i = 0; i < input_count; i++) {
        const double *original = source->differences[i];
        double converted[] = {factor * original[0],
                              factor * (factor * original[1] + shift * original[0]),
                              factor * factor * original[2]};
        for (size_t k = 0; k < 3; k++)
            target->differences[i][k] = target_weight * target->differences[i][k] + converted[k];
    }
    target->rows = target_weight * target->rows + source->rows;
    target->scaling = scaling;
}

// Extends the group's range to include `range`, and rescales its sums if necessary.
static void extend_range(PickFreezeSums *group, Interval range, size_t input_count) {
    if (group->rows == 0) {
        group->scaling = (ShiftScale){0.5 * range.low + 0.5 * range.high, 1};
        group->sums.low = group->sums.high = range.low;
    }
    group->sums.low = MIN(group->sums.low, range.low);
    group->sums.high = MAX(group->sums.high, range.high);
    ShiftScale scaling = {group->scaling.pivot, choose_scale(group->scaling, &group->sums)};
    if (scaling.scale != group->scaling.scale)
        pick_freeze_combine(group, scaling, group, 0, input_count);
}

void pick_freeze_merge_group(PickFreezeSums *group, const PickFreezeSums *other,
                             size_t input_count) {
    extend_range(group, (Interval){other->sums.low, other->sums.high}, input_count);
    pick_freeze_combine(group, group->scaling, other, 1, input_count);
}

static bool find_range(const EstimatorConfig *config, double *const *columns, size_t rows,
                       Interval *range) {
    *range = (Interval){INFINITY, -INFINITY};
    for (size_t member = 0; member < estimator_count_members(config); member++) {
        PowerSums column_sums;
        // The scale prevents the sum of finite values from overflowing.
        kernels_get_active()->sums->sum_rows(columns[member * config->output_count], rows,
                                             (ShiftScale){0, 0.5 / BLOCK_POINTS}, &column_sums);
        if (!isfinite(column_sums.powers[0]))
            return false;
        *range = (Interval){MIN(range->low, column_sums.low), MAX(range->high, column_sums.high)};
    }
    return true;
}

static void add_rows(const EstimatorConfig *config, PickFreezeSums *group, double *const *columns,
                     size_t first, size_t count) {
    const SumKernels *kernel = kernels_get_active()->sums;
    const size_t stride = config->output_count;
    for (size_t member = 0; member < 2; member++) {
        PowerSums column_sums;
        kernel->sum_rows(columns[member * stride] + first, count, group->scaling, &column_sums);
        group->sums.powers[0] += column_sums.powers[0];
        group->sums.powers[1] += column_sums.powers[1];
    }
    for (size_t i = 0; i < config->sensitivity_count; i++)
        kernel->add_differences(columns[0] + first, columns[stride] + first,
                                columns[(2 + i) * stride] + first, count, group->scaling,
                                group->differences[i]);
    group->rows += (double)count;
}

bool pick_freeze_add_block(Accumulator *accumulator, double *const *columns, size_t rows) {
    const EstimatorConfig *config = accumulator->config;
    if (config->sensitivity_count == 0)
        return true;
    for (size_t i = 0; i < config->output_count; i++)
        if (!find_range(config, columns + i, rows, &accumulator->blocks[i].member_range))
            return false;
    const uint64_t first_row = accumulator_get_end_row(accumulator),
                   length = accumulator->pick_freeze.length;
    segments_grow(&accumulator->pick_freeze,
                  segments_count_required(&accumulator->pick_freeze, first_row + rows));
    for (size_t position = 0, count; position < rows; position += count) {
        count = MIN(rows - position, length - (first_row + position) % length);
        for (size_t i = 0; i < estimator_count_reported_outputs(config); i++) {
            PickFreezeSums *group =
                pick_freeze_get_group(accumulator, (first_row + position) / length, i);
            extend_range(group, accumulator->blocks[i].member_range, config->sensitivity_count);
            add_rows(config, group, columns + i, position, count);
        }
    }
    return true;
}

void pick_freeze_merge(Accumulator *accumulator, const Accumulator *next) {
    if (segments_append(&accumulator->pick_freeze, &next->pick_freeze))
        for (size_t i = 0; i < estimator_count_reported_outputs(accumulator->config); i++)
            pick_freeze_merge_group(pick_freeze_get_group(accumulator, next->pick_freeze.first, i),
                                    pick_freeze_get_group(next, next->pick_freeze.first, i),
                                    accumulator->config->sensitivity_count);
}
