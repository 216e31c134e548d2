// Independent samples, as in kernels/points/streams.c. Sixteen SFC64 generators fill a block: two
// for each of its eight columns.
typedef uint SamplerState; // unused

#include "backend/opencl/source/kernel/tile.cl"

#define SAMPLE_COLUMNS 8
#define GENERATOR_COUNT (2 * SAMPLE_COLUMNS)

VEC_INLINE void sampler_prepare_slot(Block block, uint slot, uint coordinate) {}

VEC_INLINE void sampler_prepare_rows(Block block, uint slot_count) {
    FOR_EACH_TASK (task, slot_count * GENERATOR_COUNT) {
        uint slot = task / GENERATOR_COUNT, first_row = task % GENERATOR_COUNT;
        uint coordinate = block.tile->coordinates[slot], is_second = first_row / SAMPLE_COLUMNS;
        ulong counter = 3 * (block.index * SAMPLE_COLUMNS + task % SAMPLE_COLUMNS) + is_second;
        WordPair low = generate_words(block, coordinate, counter);
        WordPair high = generate_words(block, coordinate, counter + 1);
        Sfc64State generator = {is_second ? low.odd : low.even, is_second ? high.even : low.odd,
                                is_second ? high.odd : high.even, 0};
        UNROLLED
        for (uint row = 0; row < BLOCK_POINTS; row += GENERATOR_COUNT)
            get_entry(block, slot, first_row)[row].word = sfc64_next(&generator);
    }
    synchronize_items();
}

VEC_INLINE double sampler_get_uniform(Block block, uint slot, uint row) {
    return uniform_from_low_bits(get_entry(block, slot, row)->word);
}
