// Rank-1 lattices under a shift modulo 1, as in points/lattice.c and points/shift.c. A coordinate's
// table has one entry: n times its increment per row.
typedef struct {
    ulong first_fractions[SLOT_COUNT];
    uint steps[SLOT_COUNT];
} SamplerState;

#include "backend/opencl/source/kernel/tile.cl"

VEC_INLINE void sampler_prepare_rows(Block block, uint slot_count) {}

#if HAS_UNALIGNED_UNITS

VEC_INLINE void sampler_prepare_slot(Block block, uint slot, uint coordinate) {
    block.tile->sampler.steps[slot] = *get_coordinate_table(block, coordinate);
}

VEC_INLINE double sampler_get_uniform(Block block, uint slot, uint row) {
    ulong points = block.points->points, index = block.index * BLOCK_POINTS + row;
    ulong unit = index / points, residue = (index - unit * points) * block.tile->sampler.steps[slot] % points;
    double node = compute_residue_fraction(residue, points, 1.0 / points) + 1 - 1;
    ulong shift = generate_word(block, block.tile->coordinates[slot], unit);
    return add_modulo_one(node, uniform_from_fraction(shift));
}

#else

// The blocks of a unit are shifted copies of its first, in radical-inverse order.
VEC_INLINE void sampler_prepare_slot(Block block, uint slot, uint coordinate) {
    uint level_count = block.points->digits - BLOCK_DIGITS;
    uint step = *get_coordinate_table(block, coordinate);
    ulong fraction = 0;
    for (uint k = 0; k < level_count; k++)
        fraction |= (block.index >> k & 1) << (63 - BLOCK_DIGITS - k);
    block.tile->sampler.steps[slot] = step << (32 - BLOCK_DIGITS);
    block.tile->sampler.first_fractions[slot] =
        fraction * step + generate_word(block, coordinate, block.index >> level_count);
}

VEC_INLINE double sampler_get_uniform(Block block, uint slot, uint row) {
    return uniform_from_fraction(block.tile->sampler.first_fractions[slot] +
                                 ((ulong)(row * block.tile->sampler.steps[slot]) << 32));
}

#endif
