// The random streams of a point set: their Philox key, and the offsets of points within cells.
#include "points/design.h"

PhiloxKey philox_expand_key(uint64_t key) {
    PhiloxKey schedule;
    for (uint32_t round = 0; round < PHILOX_ROUNDS; round++) {
        schedule.rounds[round][0] = (uint32_t)key + round * 0x9E3779B9;
        schedule.rounds[round][1] = (uint32_t)(key >> 32) + round * 0xBB67AE85;
    }
    return schedule;
}

PhiloxKey derive_stream_key(uint64_t seed, uint32_t purpose) {
    PhiloxKey root = philox_expand_key(seed);
    uint64_t buffer[STRIP];
    return philox_expand_key(*kernels_get_active()->points->generate_words(
        (RandomStream){&root, purpose, USE_KEY}, 0, 1, buffer));
}

void jitter_cells(const PointSet *set, uint32_t coordinate, uint64_t first, size_t count,
                  uint64_t cell_count, double *cells) {
    const PointKernels *kernels = kernels_get_active()->points;
    BLOCK_ARRAY(double, buffer);
    const double *offsets = kernels->generate_uniforms(get_stream(set, coordinate, USE_LOW_DIGITS),
                                                       first, count + MAX_VECTOR_LANES, buffer);
    kernels->convert_cells_to_points(cells, offsets, count, (double)cell_count);
}
