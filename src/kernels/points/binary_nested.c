// Owen's nested uniform scrambling in base 2, exact and without storing the tree.
//
// A net's generating matrix is upper triangular. So within a block the first nine digits, the
// "position", take every value once, and digits 10 to m are constant. The flips of the tree's nodes
// are stored as planes, with one bit per position:
//
// - Level 0 is plane 0, in which position 2^k + p flips the digit after the k-digit prefix p.
// - In level k + 1, plane 2^k + q flips digit 10 + k of the points whose k digits from the tenth on
//   are q.
//
// No two points share m digits, so all later digits are independent bits from the block's SFC64
// generators. The first 20 digits, the high half of a double, are computed as planes and transposed
// into `high_digits` for each position. The low half, `low_digits`, is generated per row. Nets
// smaller than a block are adjacent in it, each with its own part of plane 0.
#include "kernels/points/family.h"
#include "kernels/points/generators.h"
#include "kernels/points/planes.h"

enum { PLANE_COUNTERS = PLANE_WORDS / 2 };

typedef struct {
    uint64_t index, first_of_net;
    uint32_t first_point; // unscrambled digits, the first least significant
    unsigned levels;
} NetBlock;

// Generates one plane per lane. It is not inlined, because GCC would copy all round keys before the
// caller's loop.
__attribute__((noinline)) static void fetch_batch(RandomStream stream, VecBits numbers,
                                                  Plane *planes) {
    static_assert((int)PHILOX_BATCH == PLANE_COUNTERS, "a batch has a plane for each lane");
    VecBits counters[PHILOX_BATCH];
    WordPair pairs[PHILOX_BATCH];
    UNROLLED
    for (size_t i = 0; i < PHILOX_BATCH; i++) {
        VecBits counter_index = bits_get_lane_indices() + i * LANES;
        counters[i] = bits_permute(numbers * PLANE_COUNTERS,
                                   bits_make_permutation(counter_index / PLANE_COUNTERS)) |
                      counter_index % PLANE_COUNTERS;
    }
    philox(stream, counters, PHILOX_BATCH, pairs);
    UNROLLED
    for (size_t i = 0; i < PHILOX_BATCH; i++)
        bits_store_interleaved((uint64_t *)planes + 2 * i * LANES, pairs[i].even, pairs[i].odd);
}

// Generates the block's seed planes, and then its plane in each level that is not cached.
VEC_INLINE void fetch_planes(const BinaryTree *tree, NetBlock block, Plane *planes) {
    for (size_t position = 0; position < SEED_PLANES + block.levels - tree->cached_levels;
         position += LANES) {
        VecBits slot = bits_get_lane_indices() + position;
        VecBits power = bits_splat(UINT64_C(1) << tree->cached_levels) << slot >> SEED_PLANES;
        VecBits in_tree = power >> 1 | ((power - 1) >> 1 & block.first_point / BLOCK_POINTS);
        VecBits numbers =
            bits_select((VecBits)((VecInt)slot < SEED_PLANES),
                        slot + get_first_seed_plane(block.index), in_tree + block.first_of_net);
        fetch_batch(tree->stream, numbers, planes + position);
    }
}

// Scrambles digits 10 to m, whose unscrambled values are constant within the block.
VEC_INLINE void scramble_block_digits(const BinaryTree *tree, NetBlock block, const Plane *fetched,
                                      Plane *scrambled) {
    const Plane *cached = (const Plane *)tree->flips;
    const uint32_t block_digits = block.first_point / BLOCK_POINTS,
                   cached_levels = tree->cached_levels;
    for (size_t k = 0, first = 1; k < block.levels - 1; k++, first *= 2) {
        const Plane *flips = k + 1 < cached_levels ? &cached[first | ((first - 1) & block_digits)]
                                                   : &fetched[k + 1 - cached_levels];
        UNROLLED
        for (size_t v = 0; v < PLANE_VECTORS; v++)
            scrambled[BLOCK_DIGITS + k].vectors[v] = flips->vectors[v] ^ -(block_digits >> k & 1);
    }
}

// Returns scrambled digit k + 1, one of the first four, which the half-word index encodes.
VEC_INLINE VecHalves scramble_half_word_digit(const Plane *root_plane, size_t v, unsigned k,
                                              unsigned digits) {
    unsigned run_digits = digits > HALF_DIGITS ? digits - HALF_DIGITS : 0;
    uint32_t first = (uint32_t)v * HALF_LANES, shared = -(1U << digits) | ((1U << k) - 1);
    VecHalves halves = halves_get_lane_indices() + first;
    VecHalves flips = halves_permute(root_plane->vectors[((first & shared) | 1U << k) / HALF_LANES],
                                     (halves & shared) | 1U << k);
    flips &= RUN_STARTS[run_digits];
    flips = (flips << ((1U << run_digits) - 1) << 1) - flips; // fills each net's run of bits
    return flips ^ halves_test(halves, k);
}

// Returns scrambled digit k + 5, up to the ninth, which the bit index encodes.
VEC_INLINE VecHalves scramble_bit_digit(const Plane *root_plane, size_t v, unsigned k,
                                        unsigned digits) {
    unsigned nodes = 1U << k, run = 1U << (digits - HALF_DIGITS);
    uint32_t first_nodes = RUN_STARTS[digits - HALF_DIGITS] * ((1U << nodes) - 1);
    uint32_t copies = RUN_STARTS[k] & UINT32_MAX >> (32 - run);
    return (root_plane->vectors[v] >> nodes & first_nodes) * copies ^ get_odd_run_mask(k);
}

VEC_INLINE void scramble_positions(const Plane *root_plane, unsigned digits, Plane *scrambled) {
    UNROLLED
    for (unsigned k = 0; k < BLOCK_DIGITS; k++) {
        UNROLLED
        for (size_t v = 0; v < PLANE_VECTORS; v++)
            if (k < digits)
                scrambled[k].vectors[v] =
                    k < HALF_DIGITS ? scramble_half_word_digit(root_plane, v, k, digits)
                                    : scramble_bit_digit(root_plane, v, k - HALF_DIGITS, digits);
    }
}

// Combines the high digits of each row's position with random low digits. The matrix is triangular,
// so the high digits of a vector of rows are in one aligned vector. In a net of more than 2^20
// points, the low half starts with the last digits of the position's entry in `middle_digits`.
VEC_INLINE void combine_digits(BinaryNet net, NetBlock block, const uint32_t *high_digits,
                               const uint32_t *middle_digits, Sfc64State *generators,
                               StripRange rows, double *out) {
    enum { VECTORS = STRIP / HALF_LANES };
    const unsigned lane_digits = __builtin_ctz(HALF_LANES),
                   free_digits = FRACTION_DIGITS - net.digits;
    VecHalves orders[VECTORS] = {};
    uint32_t sources[VECTORS] = {};
    UNROLLED
    for (unsigned j = 0; j < lane_digits; j++)
        orders[0] ^= halves_test(halves_get_lane_indices(), j) & net.columns[j];
    UNROLLED
    for (size_t v = 1; v < VECTORS; v++) {
        uint32_t column = net.columns[lane_digits + __builtin_ctz(v)];
        orders[v] = orders[v & (v - 1)] ^ column;
        sources[v] = sources[v & (v - 1)] ^ column;
    }
    uint32_t changes[BLOCK_DIGITS + 1] = {};
    UNROLLED
    for (size_t j = STRIP_DIGITS; j < BLOCK_DIGITS; j++)
        changes[j] = changes[j - 1] ^ net.columns[j];
    uint32_t position =
        block.first_point % BLOCK_POINTS ^ net_get_point(net, rows.first % BLOCK_POINTS);
    for (size_t strip = 0; strip < rows.count; strip += STRIP) {
        UNROLLED
        for (size_t v = 0; v < VECTORS; v++) {
            size_t source = (sources[v] ^ position) & ~(HALF_LANES - 1);
            VecHalves order = orders[v] ^ position;
            VecHalves low_digits = (VecHalves)sfc64_next(&generators[v % PLANE_VECTORS]);
            if (middle_digits)
                low_digits = halves_permute(halves_load(middle_digits + source), order)
                                 << free_digits |
                             (low_digits & ((1U << free_digits) - 1));
            VecBits points[2];
            halves_interleave(low_digits, halves_permute(halves_load(high_digits + source), order),
                              points);
            vec_store(out + strip + v * HALF_LANES, (Vec)points[0] - (1 - HALF_CELL));
            vec_store(out + strip + v * HALF_LANES + LANES, (Vec)points[1] - (1 - HALF_CELL));
        }
        position ^= changes[__builtin_ctzll(rows.first % BLOCK_POINTS + strip + STRIP)];
    }
}

VEC_INLINE void generate_plane(Sfc64State generators[PLANE_VECTORS], Plane *plane) {
    UNROLLED
    for (size_t v = 0; v < PLANE_VECTORS; v++)
        plane->vectors[v] = (VecHalves)sfc64_next(&generators[v]);
}

void PER_ISA(points_scramble_binary_net)(BinaryNet net, const BinaryTree *tree, StripRange rows,
                                         double *out) {
    NetBlock block = {.index = rows.first / BLOCK_POINTS,
                      .levels = binary_tree_count_levels(net.digits)};
    block.first_of_net = block.index & -binary_tree_count_planes(block.levels);
    block.first_point = net_get_point(net, (block.index - block.first_of_net) * BLOCK_POINTS);

    Plane fetched[SEED_PLANES + MAX_NET_DIGITS];
    if (!tree->seeds)
        fetch_planes(tree, block, fetched);
    const Plane *seeds = tree->seeds ? (const Plane *)tree->seeds : fetched;
    const Plane *root_plane =
        tree->cached_levels ? (const Plane *)tree->flips : fetched + SEED_PLANES;
    Sfc64State generators[PLANE_VECTORS];
    UNROLLED
    for (size_t v = 0; v < PLANE_VECTORS; v++)
        generators[v] = (Sfc64State){.a = (VecBits)seeds[0].vectors[v],
                                     .b = (VecBits)seeds[1].vectors[v],
                                     .c = (VecBits)seeds[2].vectors[v]};

    Plane digits[MAX_NET_DIGITS];
    if (net.digits >= BLOCK_DIGITS) // the common case, in which all masks are constants
        scramble_positions(root_plane, BLOCK_DIGITS, digits);
    else
        scramble_positions(root_plane, net.digits, digits);
    scramble_block_digits(tree, block, fetched + SEED_PLANES, digits);
    for (unsigned k = net.digits; k < HIGH_DIGIT_COUNT; k++)
        generate_plane(generators, &digits[k]);
    for (size_t row = 0; row < rows.first % BLOCK_POINTS; row += PLANE_HALVES)
        generate_plane(generators, &(Plane){}); // skips the low digits of earlier rows

    alignas(BLOCK_ALIGNMENT) uint32_t high_digits[BLOCK_POINTS], middle_digits[BLOCK_POINTS];
    transpose_planes(digits, high_digits);
    if (net.digits <= HIGH_DIGIT_COUNT) {
        combine_digits(net, block, high_digits, nullptr, generators, rows, out);
    } else {
        transpose_planes(digits + net.digits - HIGH_DIGIT_COUNT, middle_digits);
        combine_digits(net, block, high_digits, middle_digits, generators, rows, out);
    }
}
