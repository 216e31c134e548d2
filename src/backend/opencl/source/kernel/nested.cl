// Nested uniform scrambling in base 2. kernels/points/binary_nested.c defines the planes. Here one
// work-item transposes one half-word of every plane into the first digits of 32 rows, while another
// runs one of the generators of the last digits.
//
// A coordinate's table has the first BLOCK_DIGITS columns of the inverse of its generating matrix,
// which map a position to its row, and then the columns of the matrix.
#define PLANE_HALVES (2 * PLANE_WORDS)
#define PLANE_COUNTERS (PLANE_WORDS / 2)
#define HALF_DIGITS 4
#define HIGH_DIGIT_COUNT (FRACTION_DIGITS - 32)
#define MAX_PLANE_COUNT (SEED_PLANES + MAX_NET_DIGITS - BLOCK_DIGITS + 1)

typedef union {
    ulong words[PLANE_WORDS];
    uint halves[PLANE_HALVES];
} Plane;

typedef struct {
    Plane planes[SLOT_COUNT][MAX_PLANE_COUNT]; // the seeds, and then one for each level
    uint first_points[SLOT_COUNT];
} SamplerState;

#include "backend/opencl/source/kernel/tile.cl"

// Returns the word that has every 2^k-th bit set, for k <= 5.
VEC_INLINE uint get_run_starts(uint k) {
    return k == 0   ? 0xffffffff
           : k == 1 ? 0x55555555
           : k == 2 ? 0x11111111
           : k == 3 ? 0x01010101
           : k == 4 ? 0x10001
                    : 1;
}

// Returns the mask of the bit positions whose index has bit k set, for k < 5.
VEC_INLINE uint get_odd_run_mask(uint k) {
    return ~(get_run_starts(k + 1) * ((1U << (1U << k)) - 1));
}

VEC_INLINE void sampler_prepare_slot(Block block, uint slot, uint coordinate) {
    block.tile->sampler.first_points[slot] =
        get_first_point(block, get_coordinate_table(block, coordinate) + BLOCK_DIGITS);
}

VEC_INLINE void fetch_planes(Block block, uint slot_count) {
    uint level_count = max(block.points->digits, (uint)BLOCK_DIGITS) - BLOCK_DIGITS + 1;
    ulong first_of_net = block.index & -(1UL << (level_count - 1));
    FOR_EACH_TASK (task, (SEED_PLANES + level_count) * slot_count * PLANE_COUNTERS) {
        uint counter = task % PLANE_COUNTERS, index = task / PLANE_COUNTERS / slot_count;
        uint slot = task / PLANE_COUNTERS - index * slot_count;
        uint power = 1U << index >> SEED_PLANES;
        uint block_digits = block.tile->sampler.first_points[slot] / BLOCK_POINTS;
        ulong plane = index < SEED_PLANES
                          ? FIRST_SEED_PLANE + SEED_PLANES * block.index + index
                          : first_of_net + (power >> 1 | ((power - 1) >> 1 & block_digits));
        WordPair words =
            generate_words(block, block.tile->coordinates[slot], plane * PLANE_COUNTERS + counter);
        block.tile->sampler.planes[slot][index].words[2 * counter] = words.even;
        block.tile->sampler.planes[slot][index].words[2 * counter + 1] = words.odd;
    }
}

VEC_INLINE Sfc64State seed_generator(local const Plane *seeds, uint word) {
    return (Sfc64State){seeds[0].words[word], seeds[1].words[word], seeds[2].words[word], 0};
}

// Returns half-word `index` of scrambled digit k + 1, which is among a block's `digits`.
VEC_INLINE uint scramble_position_digit(local const Plane *root, uint index, uint k, uint digits) {
    uint run_digits = max(digits, (uint)HALF_DIGITS) - HALF_DIGITS;
    uint run_starts = get_run_starts(run_digits), run_length = 1U << run_digits;
    if (k < HALF_DIGITS) {
        uint shared = -(1U << digits) | ((1U << k) - 1);
        uint flips = root->halves[(index & shared) | 1U << k] & run_starts;
        return ((flips << (run_length - 1) << 1) - flips) ^ -(index >> k & 1);
    }
    k -= HALF_DIGITS;
    uint node_count = 1U << k, copies = get_run_starts(k) & 0xffffffff >> (32 - run_length);
    uint first_nodes = run_starts * ((1U << node_count) - 1);
    return (root->halves[index] >> node_count & first_nodes) * copies ^ get_odd_run_mask(k);
}

// Transposes a square bit matrix, by swapping runs of 2^k bits between rows 2^k apart.
VEC_INLINE void transpose_bits(uint rows[32]) {
    UNROLLED
    for (uint k = 0; k < 5; k++) {
        UNROLLED
        for (uint i = 0; i < 32; i++) {
            if (i >> k & 1)
                continue;
            uint first = rows[i], second = rows[i | 1U << k], odd_mask = get_odd_run_mask(k);
            rows[i] = select_bits(first, second << (1U << k), odd_mask);
            rows[i | 1U << k] = select_bits(first >> (1U << k), second, odd_mask);
        }
    }
}

// Writes the first max(m, HIGH_DIGIT_COUNT) digits of the positions in half-word `index`, to the
// high half of their rows' entries.
VEC_INLINE void write_first_digits(Block block, uint slot, uint index) {
    local const Plane *planes = block.tile->sampler.planes[slot], *root = planes + SEED_PLANES;
    uint digits = block.points->digits, first_point = block.tile->sampler.first_points[slot];
    Sfc64State generator = seed_generator(planes, index / 2);
    uint position_digits = HAS_UNALIGNED_UNITS ? digits : BLOCK_DIGITS, matrix[32];
    UNROLLED
    for (uint k = 0; k < 32; k++) {
        uint plane = 0;
        if (k < position_digits)
            plane = scramble_position_digit(root, index, k, position_digits);
        else if (k < digits)
            plane = root[k - BLOCK_DIGITS + 1].halves[index] ^ -(first_point >> k & 1);
        else if (k < HIGH_DIGIT_COUNT)
            plane = (uint)(sfc64_next(&generator) >> (index % 2 * 32));
        matrix[31 - k] = plane;
    }
    transpose_bits(matrix);

    global const uint *inverse = get_coordinate_table(block, block.tile->coordinates[slot]);
    uint offset = span_columns(inverse, index ^ first_point, BLOCK_DIGITS) * sizeof(TileEntry);
    local char *entries = (local char *)get_entry(block, slot, 0);
    uint steps[BLOCK_DIGITS - HALF_DIGITS];
    UNROLLED
    for (uint j = 0; j < BLOCK_DIGITS - HALF_DIGITS; j++)
        steps[j] = inverse[HALF_DIGITS + j] * sizeof(TileEntry);
    UNROLLED
    for (uint i = 0; i < 32; i++) { // in Gray code order
        if (i > 0)
            offset ^= steps[i % 2 ? 0 : i % 4 ? 1 : i % 8 ? 2 : i % 16 ? 3 : 4];
        ((local TileEntry *)(entries + offset))->halves[1] = matrix[i ^ i >> 1];
    }
}

// Writes the last digits of the rows that generator `index` serves, to their entries' low halves.
VEC_INLINE void write_last_digits(Block block, uint slot, uint index) {
    Sfc64State generator = seed_generator(block.tile->sampler.planes[slot], index);
    ROLLED
    for (uint k = block.points->digits; k < HIGH_DIGIT_COUNT; k++)
        sfc64_next(&generator);
    local TileEntry *entries = get_entry(block, slot, 2 * index);
    UNROLLED_BY(8)
for (uint row = 0; row < BLOCK_POINTS; row += PLANE_HALVES) {
        ulong word = sfc64_next(&generator);
        entries[row].halves[0] = (uint)word;
        entries[row + 1].halves[0] = (uint)(word >> 32);
    }
}

VEC_INLINE void sampler_prepare_rows(Block block, uint slot_count) {
    fetch_planes(block, slot_count);
    synchronize_items();
    uint first_generator = (slot_count + slot_count % 2) * PLANE_HALVES; // starts a warp
    FOR_EACH_TASK (task, first_generator + slot_count * PLANE_WORDS) {
        if (task >= first_generator)
            write_last_digits(block, (task - first_generator) / PLANE_WORDS, task % PLANE_WORDS);
        else if (task < slot_count * PLANE_HALVES)
            write_first_digits(block, task / PLANE_HALVES, task % PLANE_HALVES);
    }
    synchronize_items();
}

VEC_INLINE double sampler_get_uniform(Block block, uint slot, uint row) {
    ulong word = get_entry(block, slot, row)->word;
    uint last_mask = 0xffffffff >> (max(block.points->digits, (uint)HIGH_DIGIT_COUNT) - HIGH_DIGIT_COUNT);
    return uniform_from_low_bits(word >> 32 << HIGH_DIGIT_COUNT | ((uint)word & last_mask));
}
