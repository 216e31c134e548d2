// The kernels of random streams, designs and randomizations. Their output defines the stream
// version, and must never change; see docs/designs.md.
//
// A "fraction" is a word interpreted as binary digits after the point, of which the first 52 are
// used. Unless stated otherwise, a kernel's arrays have capacity `count` rounded up to a multiple
// of STRIP.
#pragma once

#include "kernels/kernels.h"

enum {
    BLOCK_DIGITS = 9, // BLOCK is 2 to this power
    STRIP_DIGITS = 6,
    STRIP = 1 << STRIP_DIGITS, // the smallest number of rows that a kernel generates
    FRACTION_DIGITS = 52,
    MAX_NET_DIGITS = 32,
    PHILOX_ROUNDS = 10,
    PLANE_WORDS = BLOCK_POINTS / 64, // a "plane" has a bit for each row of a block
    SEED_PLANES = 3,                 // seed a block's generators, for nested scrambling in base 2
};

typedef struct {
    uint64_t rounds[PHILOX_ROUNDS][2];
} PhiloxKey;

// An unbounded sequence of random words. Words 2i and 2i + 1 are Philox4x32-10 of the counter (i
// mod 2^32, i / 2^32, coordinate, use).
typedef struct {
    const PhiloxKey *key;
    uint32_t coordinate, use;
} RandomStream;

// A range of rows within one block. `first` and `count` are multiples of STRIP.
typedef struct {
    uint64_t first;
    size_t count;
} StripRange;

// One coordinate of a base-2 net of 2^digits points. Bit k of columns[j] is digit k + 1 of point
// 2^j; bit j is its highest set bit. There are at least BLOCK_DIGITS columns, and unused ones are
// 2^j. Kernels may read one vector past the end.
typedef struct {
    const uint32_t *columns;
    unsigned digits;
} BinaryNet;

// The nested scramble of one such coordinate. A net's tree is a range of planes in the stream, and
// a block reads one plane from each level. The caller may supply the first levels from a cache.
typedef struct {
    RandomStream stream;
    unsigned cached_levels;
    const uint64_t *flips; // the planes of the cached levels
    const uint64_t *seeds; // the block's seed planes; null unless all levels are cached
} BinaryTree;

// Returns the number of levels of planes in the tree of a net of 2^digits points.
static inline unsigned binary_tree_count_levels(unsigned digits) {
    return digits > BLOCK_DIGITS ? digits - BLOCK_DIGITS + 1 : 1;
}

// Returns the number of planes in the first `levels` levels.
static inline uint64_t binary_tree_count_planes(unsigned levels) {
    return UINT64_C(1) << levels >> 1;
}

// Returns the index of the first seed plane of `block`. Seed planes do not overlap any tree.
static inline uint64_t get_first_seed_plane(uint64_t block) {
    return (UINT64_C(1) << 59) + SEED_PLANES * block;
}

// An affine map from the `inputs` lowest digits of a number, least significant first, to `outputs`
// digits, most significant first.
typedef struct {
    double base;
    unsigned inputs, outputs;
    const double *matrix;  // a row per output
    const double *offsets; // one per output, added modulo the base; null for none
} DigitMap;

// The nested scramble of one coordinate of a net of base^digits points. The node that permutes
// the digit after the k-digit prefix p of unit u is number u * points + base^k + p, where the
// first digit of p is its lowest.
typedef struct {
    RandomStream stream;
    uint64_t base, points;
    uint64_t prefixes;         // base^k, where the first k digits are looked up
    const uint32_t *scrambled; // those digits for each prefix, first digit highest; null if k = 0
} DigitTree;

enum { SHUFFLE_ROUNDS = 20 };

// The random numbers, all uniform on (0, 1), that define one permutation of a Latin hypercube.
typedef struct {
    double rotation;
    struct {
        double pivot, slope, intercept;
    } rounds[SHUFFLE_ROUNDS];
} ShuffleKey;

typedef struct PointKernels {
    // These two write values [first, first + count) of `stream` to `buffer`, which needs capacity
    // for one more, and return the address of the first value.
    uint64_t *(*generate_words)(RandomStream stream, uint64_t first, size_t count,
                                uint64_t *buffer);
    double *(*generate_uniforms)(RandomStream stream, uint64_t first, size_t count, double *buffer);
    // Generates uniforms at a third of that cost, from SFC64 generators that `stream` seeds per
    // block.
    void (*generate_samples)(RandomStream stream, StripRange rows, double *out);

    // Applies nested uniform scrambling to one net, or to several that share a block.
    void (*scramble_binary_net)(BinaryNet net, const BinaryTree *tree, StripRange rows,
                                double *out);
    // Row i is `offset` XOR the fractions columns[j] for the bits j of i, plus `cell_offset`.
    void (*span_binary_columns)(const uint64_t *columns, uint64_t offset, double cell_offset,
                                StripRange rows, double *out);
    // Writes the net's columns as fractions, multiplied by the unit lower triangular matrix that
    // has words[k] below the diagonal in column k, or by the identity if `words` is null. Writes
    // whole vectors.
    void (*multiply_binary_columns)(BinaryNet net, const uint64_t *words, uint64_t *columns);
    // Randomizes nets of at most STRIP points. Each reads a digital shift from `words` and then, if
    // `scrambled`, one column of its linear scramble per digit. Reads up to one vector past
    // `words`.
    void (*randomize_small_nets)(BinaryNet net, const uint64_t *words, bool scrambled, size_t count,
                                 double *out);

    // Writes the fractions start + i * step.
    void (*generate_progression)(uint64_t start, uint64_t step, size_t count, double *out);
    // Writes (start + i * step) % modulus / modulus, correctly rounded, for integers up to 2^32.
    void (*generate_residues)(double start, double step, double modulus, size_t count, double *out);
    // Writes `count` values (node + shift) mod 1 for each shift in turn, and up to a vector more.
    // With `round_nodes`, nodes are first rounded to FRACTION_DIGITS digits.
    void (*apply_shifts)(const double *nodes, size_t count, const double *shifts, size_t units,
                         bool round_nodes, double *out);
    // Applies the tent if asked, and keeps values at least 2^-53 from 0 and 1.
    void (*fold_and_clamp)(double *values, size_t count, bool tent);

    // Maps first, first + 1, ... and divides by `divisor`.
    void (*map_digits)(const DigitMap *map, uint64_t first, size_t count, double divisor,
                       double *out);
    // Scrambles the digits of rows first, first + 1, ... in `cells`. The first digit is the least
    // significant on input, and the most significant on output.
    void (*scramble_digits)(const DigitTree *tree, uint64_t first, size_t count, double *cells);
    // Writes the inverse permutation of each of `count` nodes: exactly count * base entries.
    void (*generate_permutations)(const DigitTree *tree, uint64_t first_node, size_t count,
                                  uint32_t *out);
    // Writes the images of first, first + 1, ... under the permutation of [0, `size`) that `key`
    // defines. `size` is at most 2^32.
    void (*shuffle_indexes)(const ShuffleKey *key, uint64_t size, uint64_t first, size_t count,
                            double *out);
    // Converts cell indexes below `cell_count` to points, each at the given offset within its cell.
    void (*convert_cells_to_points)(double *cells, const double *offsets, size_t count,
                                    double cell_count);
} PointKernels;
