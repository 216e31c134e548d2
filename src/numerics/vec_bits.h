// Primitives on vectors of 64-bit words, for random generators and digit arithmetic.
#pragma once

#include "numerics/vec.h"

// Returns `x` in every lane.
VEC_INLINE VecBits bits_splat(uint64_t x) {
    return x + (VecBits){};
}

// Loads LANES words; `source` needs no alignment.
VEC_INLINE VecBits bits_load(const uint64_t *source) {
    VecBits x;
    memcpy(&x, source, sizeof x);
    return x;
}

// Loads LANES 32-bit values, and zero-extends each.
VEC_INLINE VecBits bits_load_halves(const uint32_t *source) {
    uint32_t __attribute__((vector_size(4 * LANES))) halves;
    memcpy(&halves, source, sizeof halves);
    return __builtin_convertvector(halves, VecBits);
}

// Stores LANES words; `destination` needs no alignment.
VEC_INLINE void bits_store(uint64_t *destination, VecBits x) {
    memcpy(destination, &x, sizeof x);
}

// Returns i in lane i.
VEC_INLINE VecBits bits_get_lane_indices() {
    static const uint64_t indices[] = {0, 1, 2, 3, 4, 5, 6, 7};
    return bits_load(indices);
}

// All ones where the given bit of `x` is set, and zero elsewhere.
VEC_INLINE VecBits bits_test(VecBits x, unsigned bit) {
    return -((x >> bit) & 1);
}

// Returns a ^ b ^ c.
VEC_INLINE VecBits bits_xor3(VecBits a, VecBits b, VecBits c) {
#if defined(ISA_AVX512)
    return (VecBits)_mm512_ternarylogic_epi64((__m512i)a, (__m512i)b, (__m512i)c, 0x96);
#else
    return a ^ b ^ c;
#endif
}

// Each bit comes from `ones` where `mask` has a one, and from `zeros` elsewhere.
VEC_INLINE VecBits bits_select(VecBits mask, VecBits ones, VecBits zeros) {
#if defined(ISA_AVX512)
    return (VecBits)_mm512_ternarylogic_epi64((__m512i)ones, (__m512i)zeros, (__m512i)mask, 0xe4);
#else
    return zeros ^ ((zeros ^ ones) & mask);
#endif
}

// Rotates left by three bytes.
VEC_INLINE VecBits bits_rotate_24(VecBits x) {
#if defined(ISA_AVX2)
    const VecBits bytes = {0x0403020100070605, 0x0c0b0a09080f0e0d, 0x0403020100070605,
                           0x0c0b0a09080f0e0d};
    return (VecBits)_mm256_shuffle_epi8((__m256i)x, (__m256i)bytes);
#else
    return x << 24 | x >> 40;
#endif
}

// Returns the 64-bit product of the low 32 bits of `a` and `b`.
VEC_INLINE VecBits bits_multiply_halves(VecBits a, VecBits b) {
#if defined(ISA_AVX512)
    return (VecBits)_mm512_mul_epu32((__m512i)a, (__m512i)b);
#elif defined(ISA_AVX2)
    return (VecBits)_mm256_mul_epu32((__m256i)a, (__m256i)b);
#elif defined(ISA_NEON)
    return vmull_u32(vmovn_u64(a), vmovn_u64(b));
#else
    return (a & UINT32_MAX) * (b & UINT32_MAX);
#endif
}

// Encodes lane indices, modulo LANES, as the permutation that bits_permute takes.
VEC_INLINE VecBits bits_make_permutation(VecBits lanes) {
#if defined(ISA_AVX2)
    lanes &= LANES - 1;
    return lanes << 1 | lanes << 33 | UINT64_C(1) << 32;
#else
    return lanes;
#endif
}

// Returns in lane i the lane of `x` that `permutation` selects for it.
VEC_INLINE VecBits bits_permute(VecBits x, VecBits permutation) {
#if defined(ISA_AVX512)
    return (VecBits)_mm512_permutexvar_epi64((__m512i)permutation, (__m512i)x);
#elif defined(ISA_AVX2)
    return (VecBits)_mm256_permutevar8x32_epi32((__m256i)x, (__m256i)permutation);
#elif defined(ISA_NEON)
    return bits_select(bits_test(permutation, 0), bits_splat(x[1]), bits_splat(x[0]));
#else
    (void)permutation;
    return x;
#endif
}

// Stores a[0], b[0], a[1], b[1], ...
VEC_INLINE void bits_store_interleaved(uint64_t *destination, VecBits a, VecBits b) {
#if defined(ISA_AVX512)
    bits_store(destination, __builtin_shufflevector(a, b, 0, 8, 1, 9, 2, 10, 3, 11));
    bits_store(destination + LANES, __builtin_shufflevector(a, b, 4, 12, 5, 13, 6, 14, 7, 15));
#elif defined(ISA_AVX2)
    bits_store(destination, __builtin_shufflevector(a, b, 0, 4, 1, 5));
    bits_store(destination + LANES, __builtin_shufflevector(a, b, 2, 6, 3, 7));
#else
    for (size_t lane = 0; lane < LANES; lane++) {
        destination[2 * lane] = a[lane];
        destination[2 * lane + 1] = b[lane];
    }
#endif
}
