// Base-2 nets under a linear scramble (IS_SCRAMBLED), a digital shift, or a shift modulo 1
// (IS_ADDITIVE), as in points/affine.c and points/shift.c. A unit reads one word for its shift and
// then, if it is scrambled, one for each column of the scramble.
//
// A coordinate's table has the columns of its generating matrix.
#define LOW_DIGITS 5
#define LOW_COUNT (1 << LOW_DIGITS)
#define HIGH_COUNT (BLOCK_POINTS / LOW_COUNT)

// For nets of a block or more. A row's fraction is the XOR of an entry from each of the last three.
typedef struct {
    ulong words[SLOT_COUNT][1 + MAX_NET_DIGITS]; // the shift, and the columns of the scramble
    uint first_points[SLOT_COUNT];
    ulong first_fractions[SLOT_COUNT];
    ulong low_fractions[SLOT_COUNT][LOW_COUNT], high_fractions[SLOT_COUNT][HIGH_COUNT];
} SamplerState;

#include "backend/opencl/source/kernel/tile.cl"

// Returns the shift of `unit` if `index` is 0, and otherwise column `index` - 1 of its scramble.
VEC_INLINE ulong generate_unit_word(Block block, uint coordinate, ulong unit, uint index) {
    uint word_count = IS_SCRAMBLED ? block.points->digits + 1 : 1;
    ulong word = IS_SCRAMBLED || index == 0 ? generate_word(block, coordinate, unit * word_count + index) : 0;
    ulong diagonal = 1UL << (64 - index);
    return index == 0 ? word : diagonal | (word & (diagonal - 1));
}

VEC_INLINE double apply_shift(ulong fraction, ulong shift) {
    return uniform_from_fraction(IS_ADDITIVE ? fraction + shift : fraction ^ shift);
}

#if HAS_UNALIGNED_UNITS

VEC_INLINE void sampler_prepare_slot(Block block, uint slot, uint coordinate) {}

VEC_INLINE void sampler_prepare_rows(Block block, uint slot_count) {}

VEC_INLINE double sampler_get_uniform(Block block, uint slot, uint row) {
    uint coordinate = block.tile->coordinates[slot], digits = block.points->digits;
    ulong unit = (block.index * BLOCK_POINTS + row) >> digits, fraction = 0;
    uint point = span_columns(get_coordinate_table(block, coordinate), row, digits);
    for (; point; point &= point - 1)
        fraction ^= generate_unit_word(block, coordinate, unit, 32 - clz(point & -point));
    return apply_shift(fraction, generate_unit_word(block, coordinate, unit, 0));
}

#else

VEC_INLINE void sampler_prepare_slot(Block block, uint slot, uint coordinate) {
    block.tile->sampler.first_points[slot] =
        get_first_point(block, get_coordinate_table(block, coordinate));
}

// Returns the scrambled fraction of the `point` whose digits are among the first `digits`.
VEC_INLINE ulong scramble_point(Block block, uint slot, uint point, uint digits) {
    ulong fraction = 0;
    for (uint k = 0; k < digits; k++)
        fraction ^= point >> k & 1 ? block.tile->sampler.words[slot][1 + k] : 0;
    return fraction;
}

VEC_INLINE void sampler_prepare_rows(Block block, uint slot_count) {
    local SamplerState *state = &block.tile->sampler;
    uint digits = block.points->digits;
    FOR_EACH_TASK (task, (digits + 1) * slot_count) {
        uint index = task / slot_count, slot = task - index * slot_count;
        state->words[slot][index] = generate_unit_word(
            block, block.tile->coordinates[slot], block.index >> (digits - BLOCK_DIGITS), index);
    }
    synchronize_items();
    FOR_EACH_TASK (task, slot_count * LOW_COUNT) {
        uint slot = task / LOW_COUNT, index = task % LOW_COUNT;
        global const uint *columns = get_coordinate_table(block, block.tile->coordinates[slot]);
        state->low_fractions[slot][index] =
            scramble_point(block, slot, span_columns(columns, index, LOW_DIGITS), LOW_DIGITS);
    }
    FOR_EACH_TASK (task, slot_count * (HIGH_COUNT + 1)) {
        uint slot = task / HIGH_COUNT, index = task % HIGH_COUNT;
        if (slot < slot_count) {
            global const uint *columns = get_coordinate_table(block, block.tile->coordinates[slot]);
            uint point = span_columns(columns + LOW_DIGITS, index, BLOCK_DIGITS - LOW_DIGITS);
            state->high_fractions[slot][index] = scramble_point(block, slot, point, BLOCK_DIGITS);
        } else {
            state->first_fractions[index] =
                scramble_point(block, index, state->first_points[index], digits) ^
                (IS_ADDITIVE ? 0 : state->words[index][0]);
        }
    }
    synchronize_items();
}

VEC_INLINE double sampler_get_uniform(Block block, uint slot, uint row) {
    local const SamplerState *state = &block.tile->sampler;
    return apply_shift(state->first_fractions[slot] ^ state->low_fractions[slot][row % LOW_COUNT] ^
                           state->high_fractions[slot][row / LOW_COUNT],
                       IS_ADDITIVE ? state->words[slot][0] : 0);
}

#endif
