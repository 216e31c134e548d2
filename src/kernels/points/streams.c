// Random words and independent uniforms.
#include "kernels/points/family.h"
#include "kernels/points/seeding.h"

VEC_INLINE void fill_buffer(RandomStream stream, uint64_t first, size_t count, bool as_uniform,
                            uint64_t *buffer) {
    for (size_t position = 0; position < first % 2 + count;
         position += (size_t)2 * PHILOX_BATCH * LANES) {
        VecBits counters[PHILOX_BATCH];
        WordPair pairs[PHILOX_BATCH];
        UNROLLED
        for (size_t i = 0; i < PHILOX_BATCH; i++)
            counters[i] = bits_get_lane_indices() + ((first + position) / 2 + i * LANES);
        philox(stream, counters, PHILOX_BATCH, pairs);
        UNROLLED
        for (size_t i = 0; i < PHILOX_BATCH; i++)
            bits_store_interleaved(
                buffer + position + 2 * i * LANES,
                as_uniform ? (VecBits)uniform_from_fraction(pairs[i].even) : pairs[i].even,
                as_uniform ? (VecBits)uniform_from_fraction(pairs[i].odd) : pairs[i].odd);
    }
}

uint64_t *PER_ISA(points_generate_words)(RandomStream stream, uint64_t first, size_t count,
                                         uint64_t *buffer) {
    fill_buffer(stream, first, count, false, buffer);
    return buffer + first % 2;
}

double *PER_ISA(points_generate_uniforms)(RandomStream stream, uint64_t first, size_t count,
                                          double *buffer) {
    fill_buffer(stream, first, count, true, (void *)buffer);
    return buffer + first % 2;
}

void PER_ISA(points_generate_samples)(RandomStream stream, StripRange rows, double *out) {
    for (size_t column = 0; column < SAMPLE_COLUMNS; column += LANES) {
        Sfc64State generators[INTERLEAVE_FACTOR];
        seed_columns(stream, rows.first + column, generators);
        for (double *strip = out + column; strip < out + rows.count; strip += STRIP) {
            UNROLLED
            for (size_t step = 0; step < STRIP / SAMPLE_COLUMNS; step++)
                vec_store(strip + step * SAMPLE_COLUMNS,
                          uniform_from_low_bits(sfc64_next(&generators[step % INTERLEAVE_FACTOR])));
        }
    }
}
