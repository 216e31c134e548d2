// Converts random words to numbers in the unit interval, and maps that interval to itself. These
// results define the stream version, and must never change.
#pragma once

#include "numerics/vec_bits.h"

constexpr uint64_t BITS_OF_ONE = 0x3ff0000000000000;
constexpr double HALF_CELL = 0x1p-53;

enum { SPARE_BITS = 12 }; // of a word, beyond the mantissa of a double

// Returns the number in [1, 2) whose mantissa is the lowest 52 bits of `word`.
VEC_INLINE Vec mantissa_to_double(VecBits word) {
    return vec_from_bits((word & ~0UL >> SPARE_BITS) | BITS_OF_ONE);
}

// Returns the midpoint of the cell that the lowest 52 bits index: an odd multiple of 2^-53, so
// never 0 or 1.
VEC_INLINE Vec uniform_from_low_bits(VecBits word) {
    return mantissa_to_double(word) - (1 - HALF_CELL);
}

// Likewise, for the highest 52 bits.
VEC_INLINE Vec uniform_from_fraction(VecBits fraction) {
    return uniform_from_low_bits(fraction >> SPARE_BITS);
}

typedef struct {
    Vec quotient, remainder;
} Division;

// Exact for integers below 2^50: adding 1/2 to x keeps the rounded quotient away from every
// integer.
VEC_INLINE Division divide_integers(Vec x, double divisor, double reciprocal) {
    Vec quotient = vec_floor(vec_fma(x, vec_splat(reciprocal), vec_splat(reciprocal / 2)));
    return (Division){quotient, vec_fma(quotient, vec_splat(-divisor), x)};
}

// Returns x % modulus / modulus, correctly rounded, for integers x < 2^50 and modulus <= 2^32.
// `reciprocal` is 1 / modulus.
VEC_INLINE Vec compute_residue_fraction(Vec x, double modulus, double reciprocal) {
    Vec residue = divide_integers(x, modulus, reciprocal).remainder;
    Vec approximate = residue * reciprocal; // one Newton correction gives the rounded quotient
    Vec residual = vec_fma(approximate, vec_splat(-modulus), residue);
    return vec_fma(residual, vec_splat(reciprocal), approximate);
}

// Returns node + shift modulo 1. The selected sum is below 1, so it is exact for a node rounded to
// 52 digits and a generated shift.
VEC_INLINE Vec add_modulo_one(Vec node, Vec shift) {
    Vec wrapped = node + (shift - 1);
    return vec_select(vec_less(wrapped, vec_splat(0)), node + shift, wrapped);
}

// Applies the tent transform if `tent`, and keeps the result at least 2^-53 from 0 and 1.
VEC_INLINE Vec fold_and_clamp_uniform(Vec u, bool tent) {
    if (tent)
        u = 2 * vec_min(u, 1 - u);
    return vec_min(vec_max(u, vec_splat(HALF_CELL)), vec_splat(1 - HALF_CELL));
}

// Returns u + 1/2 modulo 1, at least 2^-53 from 0 and 1.
VEC_INLINE Vec shift_by_half(Vec u) {
    Vec shifted_up = vec_min(u + 0.5, vec_splat(1 - HALF_CELL));
    Vec shifted_down = vec_max(u - 0.5, vec_splat(HALF_CELL));
    return vec_select(vec_less(u, vec_splat(0.5)), shifted_up, shifted_down);
}
