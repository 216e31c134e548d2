// Seeds SFC64 generators with three words of a Philox stream. The whole state is then random, so no
// initial outputs need to be discarded.
#pragma once

#include "kernels/points/generators.h"

enum {
    INTERLEAVE_FACTOR = 2, // vectors of generators that are seeded and advanced together
    INTERLEAVED_LANES = INTERLEAVE_FACTOR * LANES,
    // a block is a matrix with this many columns, each filled by two alternating generators
    SAMPLE_COLUMNS = 8,
};

// The generator of tree node s is seeded with words 4s to 4s + 2.
VEC_INLINE void seed_nodes(RandomStream stream, const VecBits nodes[INTERLEAVE_FACTOR],
                           Sfc64State generators[INTERLEAVE_FACTOR]) {
    VecBits counters[] = {2 * nodes[0], 2 * nodes[0] + 1, 2 * nodes[1], 2 * nodes[1] + 1};
    WordPair words[4];
    philox(stream, counters, 4, words);
    generators[0] = (Sfc64State){.a = words[0].even, .b = words[0].odd, .c = words[1].even};
    generators[1] = (Sfc64State){.a = words[2].even, .b = words[2].odd, .c = words[3].even};
}

// Seeds the generators of the columns that start at `row`, and advances them to that row, which
// must belong to the first generator. Column c, counted across all blocks, uses words 6c to 6c + 5.
VEC_INLINE void seed_columns(RandomStream stream, uint64_t row,
                             Sfc64State generators[INTERLEAVE_FACTOR]) {
    VecBits first = 3 * bits_get_lane_indices() +
                    3 * (row / BLOCK_POINTS * SAMPLE_COLUMNS + row % SAMPLE_COLUMNS);
    VecBits counters[] = {first, first + 1, first + 2};
    WordPair words[3];
    philox(stream, counters, 3, words);
    generators[0] = (Sfc64State){.a = words[0].even, .b = words[0].odd, .c = words[1].even};
    generators[1] = (Sfc64State){.a = words[1].odd, .b = words[2].even, .c = words[2].odd};
    for (size_t skipped = row % BLOCK_POINTS / SAMPLE_COLUMNS / INTERLEAVE_FACTOR; skipped > 0;
         skipped--) {
        sfc64_next(&generators[0]);
        sfc64_next(&generators[1]);
    }
}
