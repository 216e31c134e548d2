// Measures, rescales and merges power sums. Changing the pivot uses the binomial expansion, and
// changing the scale is exact.
#include "stats/accumulators/moments.h"

#include <float.h>
#include <glib.h>
#include <math.h>

#include "kernels/kernels.h"
#include "stats/accumulators/accumulator.h"

static inline double get_max_deviation(ShiftScale scaling, const PowerSums *sums) {
    double max_deviation = MAX(sums->high - scaling.pivot, scaling.pivot - sums->low);
    return MAX(max_deviation, sums->max_half_difference);
}

static inline double choose_scale_for_deviation(double max_deviation, double scale) {
    if (G_LIKELY(max_deviation * scale > 0x1p-100 && max_deviation * scale < 0x1p100) ||
        !(max_deviation > 0))
        return scale;
    int exponent = ilogb(fmin(max_deviation, DBL_MAX));
    return ldexp(1, -CLAMP(exponent, -1000, 1000));
}

double choose_scale(ShiftScale scaling, const PowerSums *sums) {
    return choose_scale_for_deviation(get_max_deviation(scaling, sums), scaling.scale);
}

static void widen_range(PowerSums *sums, const PowerSums *other) {
    sums->low = MIN(sums->low, other->low);
    sums->high = MAX(sums->high, other->high);
    sums->max_half_difference = MAX(sums->max_half_difference, other->max_half_difference);
}

static void begin_block(const Moments *previous, double first_value, size_t count, Moments *block) {
    block->count = count;
    block->scaling = previous->count > 0 ? previous->scaling : (ShiftScale){first_value, 1};
}

// Updates the block's scale. Returns true if it changed, in which case the block must be measured
// again.
static inline bool update_block_scale(const Moments *previous, Moments *block) {
    double max_deviation = get_max_deviation(block->scaling, &block->sums),
           old_scale = block->scaling.scale;
    if (previous->count > 0)
        max_deviation = MAX(max_deviation, get_max_deviation(block->scaling, &previous->sums));
    block->scaling.scale = choose_scale_for_deviation(max_deviation, old_scale);
    return block->scaling.scale != old_scale;
}

bool moments_measure_rows(const Moments *previous, const double *values, size_t count,
                          Moments *block) {
    const SumKernels *kernel = kernels_get_active()->sums;
    begin_block(previous, values[0], count, block);
    kernel->sum_rows(values, count, block->scaling, &block->sums);
    if (update_block_scale(previous, block))
        kernel->sum_rows(values, count, block->scaling, &block->sums);
    return isfinite(block->sums.powers[0]);
}

bool moments_measure_units(UnitsKernel *kernel, const Moments *previous, const double *values,
                           const double *mirrors, size_t count, uint64_t first_unit, Moments *block,
                           uint64_t *checksum) {
    begin_block(previous, mirrors ? pair_value(values[0], mirrors[0]) : values[0], count, block);
    *checksum = kernel(values, mirrors, count, block->scaling, first_unit, &block->sums);
    if (update_block_scale(previous, block))
        kernel(values, mirrors, count, block->scaling, first_unit, &block->sums);
    return isfinite(block->sums.powers[0]);
}

// Converts the power sums of x into those of x + shift.
static void shift_powers(double powers[4], double count, double shift) {
    double s1 = powers[0], s2 = powers[1], s3 = powers[2], total_shift = count * shift;
    powers[3] += shift * (4 * s3 + shift * (6 * s2 + shift * (4 * s1 + total_shift)));
    powers[2] += shift * (3 * s2 + shift * (3 * s1 + total_shift));
    powers[1] += shift * (2 * s1 + total_shift);
    powers[0] += total_shift;
}

// The ratio exceeds the cap only if all deviations under `from` are zero.
double get_scale_ratio(ShiftScale from, ShiftScale to) {
    return fmin(to.scale / from.scale, 0x1p250);
}

static PowerSums convert_sums(const Moments *moments, ShiftScale scaling) {
    PowerSums sums = moments->sums;
    double factor = get_scale_ratio(moments->scaling, scaling), power = 1;
    for (int i = 0; i < 4; i++)
        sums.powers[i] *= power *= factor;
    sums.half_difference_squares *= factor * factor;
    shift_powers(sums.powers, moments->count,
                 moments->scaling.pivot * scaling.scale - scaling.pivot * scaling.scale);
    return sums;
}

static ShiftScale choose_common_scaling(const Moments *moments, const Moments *next) {
    PowerSums combined = moments->sums;
    widen_range(&combined, &next->sums);
    return (ShiftScale){moments->scaling.pivot, choose_scale(moments->scaling, &combined)};
}

static void add_sums(PowerSums *sums, const PowerSums *next) {
    for (int i = 0; i < 4; i++)
        sums->powers[i] += next->powers[i];
    sums->half_difference_squares += next->half_difference_squares;
    widen_range(sums, next);
}

void moments_merge(Moments *moments, const Moments *next) {
    if (moments->count == 0 || next->count == 0) {
        *moments = next->count == 0 ? *moments : *next;
        return;
    }
    if (moments->scaling.pivot == next->scaling.pivot &&
        moments->scaling.scale == next->scaling.scale) {
        add_sums(&moments->sums, &next->sums);
    } else {
        ShiftScale scaling = choose_common_scaling(moments, next);
        PowerSums converted = convert_sums(next, scaling);
        moments->sums = convert_sums(moments, scaling);
        moments->scaling = scaling;
        add_sums(&moments->sums, &converted);
    }
    moments->count += next->count;
}

MergeFactors moments_get_merge_factors(const Moments *moments, const Moments *next) {
    if (moments->count == 0 || next->count == 0)
        return (MergeFactors){1, 1, 0};
    ShiftScale scaling = choose_common_scaling(moments, next);
    double distance = convert_sums(next, scaling).powers[0] / next->count -
                      convert_sums(moments, scaling).powers[0] / moments->count;
    return (MergeFactors){
        .factor = get_scale_ratio(moments->scaling, scaling),
        .next_factor = get_scale_ratio(next->scaling, scaling),
        .between = distance * sqrt(moments->count * next->count / (moments->count + next->count)),
    };
}

static PowerSums get_central_sums(const Moments *moments) {
    PowerSums sums = moments->sums;
    shift_powers(sums.powers, moments->count, -sums.powers[0] / moments->count);
    sums.powers[1] = MAX(sums.powers[1], 0);
    return sums;
}

double moments_get_squared_deviations(const Moments *moments) {
    return get_central_sums(moments).powers[1];
}

SampleStatistics moments_get_statistics(const Moments *moments) {
    PowerSums central = get_central_sums(moments);
    double count = moments->count, scale = moments->scaling.scale;
    double pivot = moments->scaling.pivot, sum = moments->sums.powers[0];
    double variance = central.powers[1] / count;
    return (SampleStatistics){
        .count = count,
        .mean = sum == 0 ? pivot : (pivot * scale * count + sum) / count / scale,
        .sd = sqrt(central.powers[1] / (count - 1)) / scale,
        .skewness = variance > 0 ? central.powers[2] / count / variance / sqrt(variance) : 0,
        .kurtosis = variance > 0 ? central.powers[3] / count / variance / variance : 0,
        .low = central.low,
        .high = central.high,
        .half_difference_rms = sqrt(central.half_difference_squares / count) / scale,
    };
}

double sample_get_max_z_score(const SampleStatistics *sample) {
    double centre = sample->mean / sample->sd;
    return fmax(sample->high / sample->sd - centre, centre - sample->low / sample->sd);
}
