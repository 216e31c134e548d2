// The two random number generators, with one independent sequence per lane. They are the only
// source of random words.
#pragma once

#include "numerics/vec_bits.h"

typedef struct {
    VecBits even, odd;
} WordPair;

// Philox4x32 (Salmon, Moraes, Dror and Shaw, 2011). Each 32-bit word occupies one 64-bit lane,
// whose upper half is ignored.
typedef struct {
    VecBits x0, x1, x2, x3;
} PhiloxState;

// Returns the state before the first round, for that `counter` of a stream.
VEC_INLINE PhiloxState philox_start(VecBits counter, uint32_t coordinate, uint32_t use) {
    return (PhiloxState){counter, counter >> 32, bits_splat(coordinate), bits_splat(use)};
}

// Applies the round whose key is `low_key` and `high_key`.
VEC_INLINE PhiloxState philox_apply_round(PhiloxState state, uint64_t low_key, uint64_t high_key) {
    VecBits first = bits_multiply_halves(state.x0, bits_splat(0xD2511F53));
    VecBits second = bits_multiply_halves(state.x2, bits_splat(0xCD9E8D57));
    return (PhiloxState){bits_xor3(state.x1, bits_splat(low_key), second >> 32), second,
                         bits_xor3(state.x3, bits_splat(high_key), first >> 32), first};
}

// Returns the output, after the last round.
VEC_INLINE WordPair philox_get_words(PhiloxState state) {
    return (WordPair){(state.x0 & 0xffffffff) | state.x1 << 32,
                      (state.x2 & 0xffffffff) | state.x3 << 32};
}

typedef struct {
    VecBits a, b, c, counter;
} Sfc64State;

// SFC64 (Doty-Humphrey). It needs no wide multiply, and its one rotation is by whole bytes, so
// every instruction set runs it at about the same cost for each vector.
VEC_INLINE VecBits sfc64_next(Sfc64State *state) {
    Sfc64State s = *state;
    VecBits word = s.a + (s.b + s.counter);
    *state = (Sfc64State){.a = s.b ^ s.b >> 11,
                          .b = s.c + (s.c << 3),
                          .c = bits_rotate_24(s.c) + word,
                          .counter = s.counter + 1};
    return word;
}
