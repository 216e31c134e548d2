// Declarations and helpers that the point kernels share. points.h documents each kernel.
#pragma once

#include "kernels/points/points.h"
#include "numerics/uniforms.h"

#define DECLARE_KERNEL(name) typeof(*((PointKernels *)0)->name) PER_ISA(points_##name)
DECLARE_KERNEL(generate_words);
DECLARE_KERNEL(generate_uniforms);
DECLARE_KERNEL(generate_samples);
DECLARE_KERNEL(scramble_binary_net);
DECLARE_KERNEL(span_binary_columns);
DECLARE_KERNEL(multiply_binary_columns);
DECLARE_KERNEL(randomize_small_nets);
DECLARE_KERNEL(generate_progression);
DECLARE_KERNEL(generate_residues);
DECLARE_KERNEL(apply_shifts);
DECLARE_KERNEL(fold_and_clamp);
DECLARE_KERNEL(map_digits);
DECLARE_KERNEL(scramble_digits);
DECLARE_KERNEL(generate_permutations);
DECLARE_KERNEL(shuffle_indexes);
DECLARE_KERNEL(convert_cells_to_points);

enum { STRIP_VECTORS = STRIP / LANES };
static_assert(SPARE_BITS + FRACTION_DIGITS == 64);

VEC_INLINE Vec vec_get_lane_indices() {
    static const double indices[] = {0, 1, 2, 3, 4, 5, 6, 7};
    return vec_load(indices);
}

// Entry i of `span` becomes the XOR of columns[j] over the bits j of i.
VEC_INLINE void span_strip(const uint64_t columns[STRIP_DIGITS], VecBits span[STRIP_VECTORS]) {
    const unsigned lane_digits = __builtin_ctz(LANES);
    span[0] = bits_splat(0);
    UNROLLED
    for (unsigned j = 0; j < lane_digits; j++)
        span[0] ^= bits_test(bits_get_lane_indices(), j) & columns[j];
    UNROLLED
    for (unsigned v = 1; v < STRIP_VECTORS; v++)
        span[v] = span[v & (v - 1)] ^ columns[lane_digits + __builtin_ctz(v)];
}

// Like span_strip, for the columns of `net`.
VEC_INLINE void span_net_strip(BinaryNet net, VecBits span[STRIP_VECTORS]) {
    uint64_t columns[STRIP_DIGITS];
    UNROLLED
    for (size_t j = 0; j < STRIP_DIGITS; j++)
        columns[j] = net.columns[j];
    span_strip(columns, span);
}

// Returns the digits of point `index`, with the first digit least significant.
VEC_INLINE uint32_t net_get_point(BinaryNet net, uint64_t index) {
    uint32_t digits = 0;
    for (; index; index &= index - 1)
        digits ^= net.columns[__builtin_ctzll(index)];
    return digits;
}
