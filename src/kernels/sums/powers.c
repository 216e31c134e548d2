// Power sums of a column. One loop is specialised for each set of sums that a caller needs.
#include "kernels/sums/powers.h"

// The checksum term of unit i is the product of the two 32-bit halves of its bits XOR (FIRST_KEY +
// i * KEY_STEP).
constexpr uint64_t FIRST_KEY = 0x6a09e667f3bcc908;
constexpr uint64_t KEY_STEP = 0x9e3779b97f4a7c15;

typedef enum { REDUCE_TOTAL, REDUCE_ROWS, REDUCE_SAMPLES, REDUCE_PAIRS } ReductionKind;

// Compile-time parameters of each specialisation of the loop.
typedef struct {
    ReductionKind kind;
    bool is_low_order; // the scale is 1, and only two power sums are computed
} ReductionVariant;

// Reductions with fewer operations per value need more lanes to hide the addition latency.
VEC_INLINE size_t count_logical_lanes(ReductionKind kind) {
    return kind <= REDUCE_ROWS ? MAX_LANES : MAX_LANES / 2;
}

// Returns the number of vectors that one pass keeps in registers.
VEC_INLINE size_t count_pass_vectors(ReductionKind kind) {
    return (kind <= REDUCE_ROWS ? 4 : 2) / (LANES == 4 && kind != REDUCE_TOTAL ? 2 : 1);
}

typedef struct {
    Vec sum, squares, cubes, fourths, half_difference_squares;
    Vec low, high, max_half_difference;
    VecBits checksum;
} LaneSums;

VEC_INLINE LaneSums make_empty_lane() {
    Vec zero = vec_splat(0);
    return (LaneSums){zero, zero,         zero, zero, zero, zero + INFINITY, zero - INFINITY,
                      zero, (VecBits)zero};
}

// Adds one vector to `lane`. Lanes in which `active_mask` is zero hold duplicates, and add nothing.
VEC_INLINE LaneSums accumulate_vector(ReductionVariant variant, LaneSums lane,
                                      VecShiftScale scaling, Vec x, Vec mirror, VecBits keys,
                                      VecBits active_mask) {
    if (variant.kind == REDUCE_PAIRS) {
        x = vec_pair_value(x, mirror);
        Vec half_difference = x - mirror;
        Vec scaled = (Vec)((VecBits)(half_difference * scaling.scale) & active_mask);
        lane.half_difference_squares = vec_fma(scaled, scaled, lane.half_difference_squares);
        lane.max_half_difference = vec_max_abs(lane.max_half_difference, half_difference);
    }
    Vec scaled_value = vec_fma(x, scaling.scale, scaling.shift);
    if (variant.is_low_order)
        scaled_value = x + scaling.shift;
    scaled_value = (Vec)((VecBits)scaled_value & active_mask);
    lane.sum += scaled_value;
    if (variant.kind == REDUCE_TOTAL)
        return lane;
    lane.squares = vec_fma(scaled_value, scaled_value, lane.squares);
    lane.low = vec_min(lane.low, x);
    lane.high = vec_max(lane.high, x);
    if (variant.kind == REDUCE_ROWS)
        return lane;
    if (!variant.is_low_order) {
        Vec square = scaled_value * scaled_value;
        lane.cubes = vec_fma(square, scaled_value, lane.cubes);
        lane.fourths = vec_fma(square, square, lane.fourths);
    }
    VecBits keyed = ((VecBits)x ^ keys) & active_mask;
    lane.checksum += bits_multiply_halves(keyed, keyed >> 32);
    return lane;
}

// Returns the maximum lane. Adding 0.0 normalises the sign of a zero, which depends on lane order.
VEC_INLINE double reduce_max(Vec x) {
    FOR_EACH_UNROLLED (level, (size_t)__builtin_ctz(LANES))
        x = vec_max(x, swap_lanes(x, LANES / 2 >> level));
    return x[0] + 0.0;
}

#define ADD_LANES(lanes, vectors, field)                                                           \
    ({                                                                                             \
        Vec terms[MAX_VECTORS];                                                                    \
        FOR_EACH_UNROLLED (v, vectors)                                                             \
            terms[v] = (lanes)[v].field;                                                           \
        add_lanes(terms, vectors);                                                                 \
    })

VEC_INLINE uint64_t write_sums(ReductionVariant variant, const LaneSums *lanes, PowerSums *sums) {
    const ReductionKind kind = variant.kind;
    const bool has_four_powers = kind > REDUCE_ROWS && !variant.is_low_order;
    const size_t vectors = count_logical_lanes(kind) / LANES;
    LaneSums combined = lanes[0];
    FOR_EACH_UNROLLED (i, vectors - 1) {
        combined.low = vec_min(combined.low, lanes[i + 1].low);
        combined.high = vec_max(combined.high, lanes[i + 1].high);
        combined.max_half_difference =
            vec_max(combined.max_half_difference, lanes[i + 1].max_half_difference);
        combined.checksum += lanes[i + 1].checksum;
    }
    sums->powers[0] = ADD_LANES(lanes, vectors, sum);
    sums->powers[1] = kind >= REDUCE_ROWS ? ADD_LANES(lanes, vectors, squares) : 0;
    sums->powers[2] = has_four_powers ? ADD_LANES(lanes, vectors, cubes) : 0;
    sums->powers[3] = has_four_powers ? ADD_LANES(lanes, vectors, fourths) : 0;
    sums->low = 0.0 - reduce_max(-combined.low);
    sums->high = reduce_max(combined.high);
    sums->half_difference_squares =
        kind == REDUCE_PAIRS ? ADD_LANES(lanes, vectors, half_difference_squares) : 0;
    sums->max_half_difference = kind == REDUCE_PAIRS ? reduce_max(combined.max_half_difference) : 0;
    FOR_EACH_UNROLLED (level, (size_t)__builtin_ctz(LANES))
        combined.checksum += (VecBits)swap_lanes((Vec)combined.checksum, LANES / 2 >> level);
    return combined.checksum[0];
}

// Loads `count` values, at most one vector, padded with copies of the first.
VEC_INLINE Vec load_partial(const double *values, size_t count) {
    Vec x = vec_splat(values[0]);
    FOR_EACH_UNROLLED (i, LANES)
        x[i] = values[i < count ? i : 0];
    return x;
}

VEC_INLINE uint64_t reduce_column(ReductionVariant variant, const double *values,
                                  const double *mirrors, size_t count, ShiftScale scalar_scaling,
                                  uint64_t first_unit, PowerSums *sums) {
    const size_t lane_count = count_logical_lanes(variant.kind),
                 width = count_pass_vectors(variant.kind);
    const size_t full_count = count - count % lane_count;
    const VecShiftScale scaling = vec_splat_scaling(
        (ShiftScale){scalar_scaling.pivot, variant.is_low_order ? 1 : scalar_scaling.scale});
    const VecBits first_keys =
        bits_get_lane_indices() * KEY_STEP + (FIRST_KEY + first_unit * KEY_STEP);
    LaneSums lanes[MAX_VECTORS];
    FOR_EACH_UNROLLED (pass, lane_count / LANES / width) {
        const size_t first = pass * width, offset = first * LANES;
        FOR_EACH_UNROLLED (i, width)
            lanes[first + i] = make_empty_lane();
        VecBits keys = first_keys + offset * KEY_STEP;
        for (size_t index = offset; index < full_count;
             index += lane_count, keys += lane_count * KEY_STEP) {
            FOR_EACH_UNROLLED (i, width)
                lanes[first + i] = accumulate_vector(
                    variant, lanes[first + i], scaling, vec_load(values + index + i * LANES),
                    vec_load(mirrors + index + i * LANES), keys + i * LANES * KEY_STEP,
                    bits_splat(UINT64_MAX));
        }
    }
    FOR_EACH_UNROLLED (i, lane_count / LANES) {
        size_t index = full_count + i * LANES;
        if (__builtin_expect(index < count, false))
            lanes[i] = accumulate_vector(
                variant, lanes[i], scaling, load_partial(values + index, count - index),
                load_partial(mirrors + index, count - index), first_keys + index * KEY_STEP,
                (VecBits)((VecInt)bits_get_lane_indices() < (int64_t)(count - index)));
    }
    return write_sums(variant, lanes, sums);
}

void PER_ISA(sum_rows)(const double *values, size_t count, ShiftScale scaling, PowerSums *sums) {
    reduce_column((ReductionVariant){REDUCE_ROWS, false}, values, values, count, scaling, 0, sums);
}

uint64_t PER_ISA(sum_units)(const double *values, const double *mirrors, size_t count,
                            ShiftScale scaling, uint64_t first_unit, PowerSums *sums) {
    return mirrors ? reduce_column((ReductionVariant){REDUCE_PAIRS, false}, values, mirrors, count,
                                   scaling, first_unit, sums)
                   : reduce_column((ReductionVariant){REDUCE_SAMPLES, false}, values, values, count,
                                   scaling, first_unit, sums);
}

uint64_t PER_ISA(sum_units_low_order)(const double *values, const double *mirrors, size_t count,
                                      ShiftScale scaling, uint64_t first_unit, PowerSums *sums) {
    if (scaling.scale != 1)
        return PER_ISA(sum_units)(values, mirrors, count, scaling, first_unit, sums);
    return mirrors ? reduce_column((ReductionVariant){REDUCE_PAIRS, true}, values, mirrors, count,
                                   scaling, first_unit, sums)
                   : reduce_column((ReductionVariant){REDUCE_SAMPLES, true}, values, values, count,
                                   scaling, first_unit, sums);
}

double PER_ISA(sum_values)(const double *values, size_t count, ShiftScale scaling) {
    PowerSums sums;
    reduce_column((ReductionVariant){REDUCE_TOTAL, false}, values, values, count, scaling, 0,
                  &sums);
    return sums.powers[0];
}
