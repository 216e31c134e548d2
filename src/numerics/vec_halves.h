// Vectors of the 32-bit halves of words, low half first.
#pragma once

#include "numerics/vec_bits.h"

enum { HALF_LANES = 2 * LANES };

typedef uint32_t VecHalves __attribute__((vector_size(8 * LANES), may_alias));

// Returns `x` in every lane.
VEC_INLINE VecHalves halves_splat(uint32_t x) {
    return x + (VecHalves){};
}

// Loads HALF_LANES values; `source` needs no alignment.
VEC_INLINE VecHalves halves_load(const uint32_t *source) {
    VecHalves x;
    memcpy(&x, source, sizeof x);
    return x;
}

// Stores HALF_LANES values; `destination` needs no alignment.
VEC_INLINE void halves_store(uint32_t *destination, VecHalves x) {
    memcpy(destination, &x, sizeof x);
}

// Returns i in lane i.
VEC_INLINE VecHalves halves_get_lane_indices() {
    static const uint32_t indices[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return halves_load(indices);
}

// All ones where the given bit of `x` is set, and zero elsewhere.
VEC_INLINE VecHalves halves_test(VecHalves x, unsigned bit) {
    return -((x >> bit) & 1);
}

// Returns x[permutation[i] % HALF_LANES] in lane i.
VEC_INLINE VecHalves halves_permute(VecHalves x, VecHalves permutation) {
#if defined(ISA_AVX512)
    return (VecHalves)_mm512_permutexvar_epi32((__m512i)permutation, (__m512i)x);
#elif defined(ISA_AVX2)
    return (VecHalves)_mm256_permutevar8x32_epi32((__m256i)x, (__m256i)permutation);
#elif defined(ISA_NEON)
    VecHalves bytes = permutation % HALF_LANES * 0x04040404 + 0x03020100;
    return (VecHalves)vqtbl1q_u8((uint8x16_t)x, (uint8x16_t)bytes);
#else
    return (VecHalves){x[permutation[0] % HALF_LANES], x[permutation[1] % HALF_LANES]};
#endif
}

// Fills two vectors of words: word i has low[i] as its low half and high[i] as its high half.
VEC_INLINE void halves_interleave(VecHalves low, VecHalves high, VecBits words[2]) {
#if defined(ISA_AVX512)
    words[0] = (VecBits)__builtin_shufflevector(low, high, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21,
                                                6, 22, 7, 23);
    words[1] = (VecBits)__builtin_shufflevector(low, high, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13,
                                                29, 14, 30, 15, 31);
#elif defined(ISA_AVX2)
    words[0] = (VecBits)__builtin_shufflevector(low, high, 0, 8, 1, 9, 2, 10, 3, 11);
    words[1] = (VecBits)__builtin_shufflevector(low, high, 4, 12, 5, 13, 6, 14, 7, 15);
#elif defined(ISA_NEON)
    words[0] = (VecBits)vzip1q_u32(low, high);
    words[1] = (VecBits)vzip2q_u32(low, high);
#else
    words[0] = (VecBits)(VecHalves){low[0], high[0]};
    words[1] = (VecBits)(VecHalves){low[1], high[1]};
#endif
}

// Returns the mask of the bit positions whose index has bit k set, for k < 5.
VEC_INLINE uint32_t get_odd_run_mask(unsigned k) {
    return ~(UINT32_MAX / ((UINT32_C(1) << (1U << k)) + 1));
}

// Swaps the odd runs of 2^k bits in `a` with the even runs in `b`: one stage of a bit-matrix
// transposition.
VEC_INLINE void halves_swap_runs(VecHalves *a, VecHalves *b, unsigned k) {
    const unsigned run_length = 1U << k;
#if defined(ISA_AVX512)
    __m512i x = (__m512i)*a, y = (__m512i)*b;
    if (run_length >= 8) {
        VecHalves bytes = halves_get_lane_indices() % 4 * 0x04040404 + 0x03020100;
        __m512i swap = (__m512i)(bytes ^ run_length / 8 * 0x01010101);
        __mmask64 odd_mask = get_odd_run_mask(k - 3) * UINT64_C(0x100000001);
        *a = (VecHalves)_mm512_mask_shuffle_epi8(x, odd_mask, y, swap);
        *b = (VecHalves)_mm512_mask_shuffle_epi8(y, ~odd_mask, x, swap);
    } else {
        VecBits odd_mask = (VecBits)halves_splat(get_odd_run_mask(k));
        *a = (VecHalves)bits_select(odd_mask, (VecBits)y << run_length, (VecBits)x);
        *b = (VecHalves)bits_select(odd_mask, (VecBits)y, (VecBits)x >> run_length);
    }
#else
    VecHalves difference = (*a >> run_length ^ *b) & ~get_odd_run_mask(k);
    *a ^= difference << run_length;
    *b ^= difference;
#endif
}
