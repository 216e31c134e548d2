// Helpers for sums over logical lanes. Value i of a column belongs to logical lane i % lanes, for
// any vector width. A kernel set with narrow vectors covers the lanes in several passes, so that
// its accumulators stay in registers.
#pragma once

#include "kernels/sums/sums.h"
#include "numerics/vec_bits.h"

enum { MAX_LANES = 32, MAX_VECTORS = MAX_LANES / LANES };

#define FOR_EACH_UNROLLED(i, count) UNROLLED for (size_t i = 0; i != (count); i++)

typedef struct {
    Vec scale, shift;
} VecShiftScale;

VEC_INLINE VecShiftScale vec_splat_scaling(ShiftScale scaling) {
    return (VecShiftScale){vec_splat(scaling.scale), vec_splat(-scaling.pivot * scaling.scale)};
}

VEC_INLINE Vec swap_lanes(Vec x, size_t distance) {
    return (Vec)bits_permute((VecBits)x, bits_make_permutation(bits_get_lane_indices() ^ distance));
}

// Sums the lanes in a fixed tree: lane i is added to lane i + half, for successively smaller
// halves. Overwrites `vectors`.
VEC_INLINE double add_lanes(Vec *vectors, size_t count) {
    FOR_EACH_UNROLLED (i, count - 1) {
        size_t from = count - 1 - i, half = (size_t)1 << (63 - __builtin_clzll(from));
        vectors[from - half] += vectors[from];
    }
    Vec sum = vectors[0];
    FOR_EACH_UNROLLED (level, (size_t)__builtin_ctz(LANES))
        sum += swap_lanes(sum, LANES / 2 >> level);
    return sum[0];
}

VEC_INLINE Vec vec_pair_value(Vec first, Vec second) {
    return vec_fma(second, vec_splat(0.5), 0.5 * first);
}
