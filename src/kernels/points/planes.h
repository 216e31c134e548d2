// Bit planes, which hold one digit of all 512 positions of a block, and their transposition into
// numbers.
#pragma once

#include "kernels/points/family.h"
#include "numerics/vec_halves.h"

enum {
    HALF_DIGITS = 4, // the digits of a position that select its half-word
    PLANE_HALVES = 1 << HALF_DIGITS,
    PLANE_VECTORS = PLANE_HALVES / HALF_LANES,
    HIGH_DIGIT_COUNT = FRACTION_DIGITS - 32, // the digits in the high half of a double
};

// Position p is bit p / 16 of half-word p % 16.
typedef struct {
    VecHalves vectors[PLANE_VECTORS];
} Plane;

// Entry k has every 2^k-th bit set.
static const uint32_t RUN_STARTS[] = {UINT32_MAX, 0x55555555, 0x11111111, 0x01010101, 0x10001, 1};

// Swaps runs of 2^k bits between rows 2^k apart, for k in [first, end). All k together transpose a
// square bit matrix.
VEC_INLINE void swap_runs(VecHalves *rows, unsigned first, unsigned end) {
    UNROLLED
    for (unsigned k = first; k < end; k++) {
        UNROLLED
        for (unsigned i = 0; i < 1U << end; i += 1U << first)
            if (!(i >> k & 1))
                halves_swap_runs(&rows[i], &rows[i + (1U << k)], k);
    }
}

// Writes, for each position, the high half of the double in [1, 2) whose mantissa starts with
// `digits`. Row i holds bit i of the results. Few rows are processed at a time, to keep them in
// registers.
static void transpose_planes(const Plane digits[HIGH_DIGIT_COUNT],
                             uint32_t high_digits[BLOCK_POINTS]) {
    const uint32_t one = BITS_OF_ONE >> 32;
    for (size_t v = 0; v < PLANE_VECTORS; v++) {
        VecHalves rows[32];
        UNROLLED
        for (size_t i = 0; i < HIGH_DIGIT_COUNT; i++) {
            rows[i] = digits[HIGH_DIGIT_COUNT - 1 - i].vectors[v];
            if (i % 8 == 7)
                swap_runs(rows + i - 7, 0, 3);
        }
        // The exponent's rows are constants, precomputed as the first swaps would leave them.
        swap_runs(rows + 16, 0, 2);
        UNROLLED
        for (size_t i = 16; i < HIGH_DIGIT_COUNT; i++) {
            rows[i + 4] = halves_splat((one >> HIGH_DIGIT_COUNT & 0xf) * RUN_STARTS[2]);
            swap_runs(rows + i, 2, 3);
        }
        UNROLLED
        for (size_t first = 0; first < 8; first++) {
            rows[first + 24] = halves_splat((one >> 24) * RUN_STARTS[3]);
            swap_runs(rows + first, 3, 5);
            UNROLLED
            for (size_t i = first; i < 32; i += 8)
                halves_store(high_digits + i * PLANE_HALVES + v * HALF_LANES, rows[i]);
        }
    }
}
