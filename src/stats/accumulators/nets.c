// Accumulates partial nets across blocks and chunks.
#include "stats/accumulators/nets.h"

#include "kernels/kernels.h"
#include "stats/accumulators/covariance.h"

enum { MIN_KERNEL_COUNT = 48 }; // below this many values, a scalar loop is faster than the kernel

double nets_get_weight(uint64_t points) {
    return 0.5 / (double)(UINT64_C(1) << g_bit_storage(points - 1));
}

static inline double sum_scaled_values(const double *values, size_t count, ShiftScale scaling) {
    if (count >= MIN_KERNEL_COUNT)
        return kernels_get_active()->sums->sum_values(values, count, scaling);
    double sum = 0, pivot = scaling.pivot * scaling.scale;
    for (size_t i = 0; i < count; i++)
        sum += values[i] * scaling.scale - pivot;
    return sum;
}

// Adds `term` by Knuth's TwoSum, and accumulates the rounding error in `compensation`.
static void add_term(PartialNetSum *partial, double term) {
    double sum = partial->sum + term, rounded_term = sum - partial->sum;
    partial->compensation += (partial->sum - (sum - rounded_term)) + (term - rounded_term);
    partial->sum = sum;
}

// The mean is exact for constant values, and rounded once for small integers.
static double compute_net_mean(PartialNetSum partial, uint64_t points, double weight) {
    double sum = partial.sum + partial.compensation, count = (double)points;
    return sum == 0 ? partial.pivot : (partial.pivot * (weight * count) + sum) / (count * weight);
}

static void complete_nets(Accumulator *accumulator, size_t count) {
    accumulator->net_count = count;
    if (count == 0)
        return;
    uint64_t first_unit = accumulator_get_end_row(accumulator) / accumulator->config->points;
    for (size_t i = 0; i < accumulator->series_count; i++) {
        SeriesBlock *block = &accumulator->blocks[i];
        block->values = accumulator->nets[i];
        moments_measure_units(accumulator->unit_kernel, &accumulator->series[i].units,
                              block->values, nullptr, count, first_unit, &block->moments,
                              &block->checksum);
    }
    accumulator_merge_block_units(accumulator);
}

// Returns the number of rows of the current, incomplete net that `accumulator` holds.
static uint64_t count_partial_net_rows(const Accumulator *accumulator) {
    uint64_t row = accumulator_get_end_row(accumulator), points = accumulator->config->points;
    return MIN(accumulator->rows, points & (points - 1) ? row % points : row & (points - 1));
}

// At the start of a net, its first value also becomes the pivot of the row moments, so that one
// pass over a block computes both the net's sum and those moments.
static bool is_at_net_start(const Accumulator *accumulator) {
    return accumulator->config->points >= BLOCK_POINTS && count_partial_net_rows(accumulator) == 0;
}

bool nets_measure_block(const Accumulator *accumulator, size_t series, size_t rows) {
    SeriesBlock *block = &accumulator->blocks[series];
    const Moments *previous =
        is_at_net_start(accumulator) ? &(Moments){} : &accumulator->series[series].rows;
    return moments_measure_rows(previous, block->values, rows, &block->moments);
}

static inline double sum_block_range(const SeriesBlock *block, size_t first, size_t count,
                                     ShiftScale scaling) {
    const Moments *measured = &block->moments;
    if (count >= MIN_KERNEL_COUNT && count == measured->count &&
        measured->scaling.pivot == scaling.pivot)
        return measured->sums.powers[0] * scaling.scale / measured->scaling.scale;
    return sum_scaled_values(block->values + first, count, scaling);
}

static size_t add_series(PartialNetSum *partial, uint64_t partial_rows, uint64_t points,
                         const SeriesBlock *block, size_t rows, double *nets) {
    const double weight = nets_get_weight(points);
    size_t count = 0, position = 0;
    if (partial_rows > 0) {
        position = MIN(rows, points - partial_rows);
        add_term(partial,
                 sum_block_range(block, 0, position, (ShiftScale){partial->pivot, weight}));
        if (partial_rows + position == points)
            nets[count++] = compute_net_mean(*partial, points, weight);
    }
    for (; rows - position >= points; position += points) {
        ShiftScale scaling = {block->values[position], weight};
        PartialNetSum whole_net = {scaling.pivot, sum_block_range(block, position, points, scaling),
                                   0};
        nets[count++] = compute_net_mean(whole_net, points, weight);
    }
    if (position < rows) {
        ShiftScale scaling = {block->values[position], weight};
        *partial = (PartialNetSum){scaling.pivot,
                                   sum_block_range(block, position, rows - position, scaling), 0};
    }
    return count;
}

void nets_add_block(Accumulator *accumulator, size_t rows) {
    const uint64_t partial_rows = count_partial_net_rows(accumulator);
    const bool has_new_pivot = is_at_net_start(accumulator);
    size_t count = 0;
    for (size_t i = 0; i < accumulator->series_count; i++) {
        SeriesAccumulator *series = &accumulator->series[i];
        const SeriesBlock *block = &accumulator->blocks[i];
        count = add_series(&series->net, partial_rows, accumulator->config->points, block, rows,
                           accumulator->nets[i]);
        if (has_new_pivot) {
            Moments earlier = series->rows;
            series->rows = block->moments;
            moments_merge(&series->rows, &earlier);
        } else {
            moments_merge(&series->rows, &block->moments);
        }
    }
    complete_nets(accumulator, count);
}

void nets_add_sums(Accumulator *accumulator, const PartialNetSum *sums, uint64_t rows) {
    const uint64_t points = accumulator->config->points;
    for (size_t i = 0; i < accumulator->series_count; i++) {
        if (points > BLOCK_POINTS) // nets_add_block keeps no partial sum of a net in one block
            accumulator->series[i].net = sums[i];
        accumulator->nets[i][0] = compute_net_mean(sums[i], points, nets_get_weight(points));
    }
    complete_nets(accumulator, rows == points);
}

void nets_merge(Accumulator *accumulator, const Accumulator *next) {
    const uint64_t points = accumulator->config->points,
                   partial_rows = count_partial_net_rows(accumulator);
    const double weight = nets_get_weight(points);
    bool is_complete = partial_rows > 0 && partial_rows + next->rows == points;
    for (size_t i = 0; i < accumulator->series_count; i++) {
        PartialNetSum *partial = &accumulator->series[i].net, next_partial = next->series[i].net;
        if (partial_rows == 0) {
            *partial = next_partial;
            continue;
        }
        add_term(partial, (0.5 * next_partial.pivot - 0.5 * partial->pivot) *
                              (2 * weight * (double)next->rows));
        add_term(partial, next_partial.sum);
        partial->compensation += next_partial.compensation;
        if (is_complete)
            accumulator->nets[i][0] = compute_net_mean(*partial, points, weight);
    }
    complete_nets(accumulator, is_complete);
}
