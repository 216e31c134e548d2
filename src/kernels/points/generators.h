// Philox on the streams of the point kernels, with one counter per lane.
#pragma once

#include "kernels/points/points.h"
#include "numerics/generators.h"

// Several independent vectors are interleaved, to hide the latency of each round.
enum { PHILOX_BATCH = 4 };

// Writes the words of `stream` at `count` vectors of `counters`, which is at most PHILOX_BATCH.
VEC_INLINE void philox(RandomStream stream, const VecBits *counters, size_t count, WordPair *out) {
    PhiloxState states[PHILOX_BATCH];
    UNROLLED
    for (size_t i = 0; i < count; i++)
        states[i] = philox_start(counters[i], stream.coordinate, stream.use);
    UNROLLED
    for (size_t round = 0; round < PHILOX_ROUNDS; round++) {
        const uint64_t *key = stream.key->rounds[round];
        UNROLLED
        for (size_t i = 0; i < count; i++)
            states[i] = philox_apply_round(states[i], key[0], key[1]);
    }
    UNROLLED
    for (size_t i = 0; i < count; i++)
        out[i] = philox_get_words(states[i]);
}
