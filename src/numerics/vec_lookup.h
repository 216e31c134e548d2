// Lookups in small tables. AVX-512 holds a table of 16 doubles in two registers.
#pragma once

#include "numerics/vec.h"

#define HAS_REGISTER_LOOKUP (LANES == 8)

// table[index], lane by lane, for indexes below 16.
VEC_INLINE Vec vec_lookup_16(const double *table, VecBits index) {
#if defined(ISA_AVX512)
    return _mm512_permutex2var_pd(vec_load(table), (__m512i)index, vec_load(table + 8));
#else
    return vec_gather(table, index);
#endif
}

// Returns how many of the first 15 `bounds`, which are sorted, are less than x.
VEC_INLINE VecBits vec_rank_16(const double *bounds, Vec x) {
    VecBits rank = {};
#if defined(ISA_AVX512)
    UNROLLED
    for (uint64_t stride = 8; stride > 0; stride /= 2) {
        Mask is_below = vec_less(vec_lookup_16(bounds, rank + (stride - 1)), x);
        rank = (VecBits)vec_select(is_below, (Vec)(rank + stride), (Vec)rank);
    }
#else
    UNROLLED
    for (int i = 0; i < 15; i++)
        rank -= (VecBits)vec_less(vec_splat(bounds[i]), x);
#endif
    return rank;
}

typedef struct {
    Vec first, second;
} VecPair;

// table[index] and table[index + 1], lane by lane.
VEC_INLINE VecPair vec_gather_pairs(const double *table, VecBits index) {
#if defined(ISA_AVX2)
    Vec even = _mm256_loadu2_m128d(table + index[2], table + index[0]);
    Vec odd = _mm256_loadu2_m128d(table + index[3], table + index[1]);
    return (VecPair){_mm256_unpacklo_pd(even, odd), _mm256_unpackhi_pd(even, odd)};
#else
    return (VecPair){vec_gather(table, index), vec_gather(table + 1, index)};
#endif
}
