// Stream compaction within a vector.
#pragma once

#include "numerics/vec.h"

// Moves the lanes whose bits are set in `selected_lanes` to the lowest lanes, in order. The other
// lanes are unspecified.
VEC_INLINE Vec vec_compress(Vec x, unsigned selected_lanes) {
#if defined(ISA_AVX512)
    return _mm512_mask_compress_pd(x, (__mmask8)selected_lanes, x);
#elif defined(ISA_AVX2)
    // Each hexadecimal digit is the source index of one 32-bit half of a lane.
    static const uint32_t sources[16] = {0x0,    0x10,     0x32,     0x3210,    0x54,   0x5410,
                                         0x5432, 0x543210, 0x76,     0x7610,    0x7632, 0x763210,
                                         0x7654, 0x765410, 0x765432, 0x76543210};
    __m256i permutation = _mm256_srlv_epi32(_mm256_set1_epi32((int)sources[selected_lanes]),
                                            _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28));
    return (Vec)_mm256_permutevar8x32_ps((__m256)x, permutation);
#else
    x[0] = selected_lanes & 1 ? x[0] : x[LANES - 1];
    return x;
#endif
}

// For each 4-bit mask, the positions of its set bits, as 16-bit fields from the lowest up.
static const uint64_t SET_BIT_POSITIONS[16] = {
    0x0, 0x0,     0x1,     0x10000,     0x2,     0x20000,     0x20001,     0x200010000,
    0x3, 0x30000, 0x30001, 0x300010000, 0x30002, 0x300020000, 0x300020001, 0x3000200010000,
};

// Appends first_index + i for each set bit i of `lanes`, without a branch, and returns the new end.
// It may write 4 elements past that end.
VEC_INLINE uint16_t *append_lane_indices(uint16_t *end, unsigned lanes, size_t first_index) {
    UNROLLED
    for (unsigned lane = 0; lane < LANES; lane += 4) {
        unsigned nibble = lanes >> lane & 15;
        uint64_t positions = SET_BIT_POSITIONS[nibble] + (first_index + lane) * 0x0001000100010001;
        memcpy(end, &positions, sizeof positions);
        end += __builtin_popcount(nibble);
    }
    return end;
}
