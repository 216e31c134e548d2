// Kernels for digital nets in any base, and for Latin hypercubes. Digits and cell indexes are
// integers, stored exactly in doubles.
#include "kernels/points/family.h"
#include "kernels/points/seeding.h"

enum { MAX_CHAINS = 8, MIN_CHAINS = 2 }; // vectors that are mapped together

VEC_INLINE void split_digits(const DigitMap *map, uint64_t first, size_t chains,
                             Vec digits[][MAX_CHAINS]) {
    const double base = map->base, reciprocal = 1 / base;
    Vec quotients[MAX_CHAINS];
    UNROLLED
    for (size_t i = 0; i < chains; i++)
        quotients[i] = vec_get_lane_indices() + (double)(first + i * LANES);
    for (size_t k = 0; k < map->inputs; k++) {
        UNROLLED
        for (size_t i = 0; i < chains; i++) {
            Division division = divide_integers(quotients[i], base, reciprocal);
            digits[k][i] = division.remainder;
            quotients[i] = division.quotient;
        }
    }
}

VEC_INLINE void map_vectors(const DigitMap *map, uint64_t first, size_t chains, double divisor,
                            double *out) {
    const double base = map->base, reciprocal = 1 / base;
    Vec digits[MAX_NET_DIGITS][MAX_CHAINS], cells[MAX_CHAINS] = {};
    split_digits(map, first, chains, digits);
    for (size_t output = 0; output < map->outputs; output++) {
        const double *weights = map->matrix + output * map->inputs;
        Vec sums[MAX_CHAINS];
        UNROLLED
        for (size_t i = 0; i < chains; i++)
            sums[i] = vec_splat(map->offsets ? map->offsets[output] : 0);
        for (size_t k = 0; k < map->inputs; k++) {
            if (chains == MAX_CHAINS && weights[k] == 0)
                continue;
            UNROLLED
            for (size_t i = 0; i < chains; i++)
                sums[i] = vec_fma(digits[k][i], vec_splat(weights[k]), sums[i]);
        }
        UNROLLED
        for (size_t i = 0; i < chains; i++)
            cells[i] = vec_fma(cells[i], vec_splat(base),
                               divide_integers(sums[i], base, reciprocal).remainder);
    }
    UNROLLED
    for (size_t i = 0; i < chains; i++) {
        if (divisor != 1)
            cells[i] /= divisor;
        vec_store(out + i * LANES, cells[i]);
    }
}

void PER_ISA(points_map_digits)(const DigitMap *map, uint64_t first, size_t count, double divisor,
                                double *out) {
    size_t row = 0;
    for (; row + MAX_CHAINS / 2 * LANES < count; row += MAX_CHAINS * LANES)
        map_vectors(map, first + row, MAX_CHAINS, divisor, out + row);
    for (; row < count; row += MIN_CHAINS * LANES)
        map_vectors(map, first + row, MIN_CHAINS, divisor, out + row);
}

VEC_INLINE VecBits convert_to_integer(Vec x) {
    return (VecBits)(x + 0x1p52) & UINT64_MAX >> SPARE_BITS;
}

// A node's permutation is a Fisher-Yates shuffle: each digit from 1 up is swapped with the returned
// index, which is uniform on [0, digit].
VEC_INLINE Vec draw_swap_index(Sfc64State *generator_state, double digit) {
    Vec choices = vec_splat(digit + 1);
    return vec_floor(vec_fma(mantissa_to_double(sfc64_next(generator_state)), choices, -choices));
}

VEC_INLINE void permute_digits(const DigitTree *tree, const VecBits nodes[INTERLEAVE_FACTOR],
                               Vec digits[INTERLEAVE_FACTOR]) {
    Sfc64State generators[INTERLEAVE_FACTOR];
    seed_nodes(tree->stream, nodes, generators);
    for (int64_t step = 1; step < (int64_t)tree->base; step++) {
        Vec step_digit = vec_splat((double)step);
        UNROLLED
        for (size_t i = 0; i < INTERLEAVE_FACTOR; i++) {
            Vec swap_index = draw_swap_index(&generators[i], (double)step);
            digits[i] =
                vec_select(vec_equal(digits[i], step_digit), swap_index,
                           vec_select(vec_equal(digits[i], swap_index), step_digit, digits[i]));
        }
    }
}

void PER_ISA(points_scramble_digits)(const DigitTree *tree, uint64_t first, size_t count,
                                     double *cells) {
    const double base = (double)tree->base, points = (double)tree->points;
    const double table_size = (double)tree->prefixes;
    const uint64_t unit_offset = first % tree->points;
    for (size_t row = 0; row < count; row += INTERLEAVED_LANES) {
        Vec original[INTERLEAVE_FACTOR], cell[INTERLEAVE_FACTOR] = {};
        UNROLLED
        for (size_t i = 0; i < INTERLEAVE_FACTOR; i++) {
            original[i] = vec_load(cells + row + i * LANES);
            VecBits prefix = convert_to_integer(
                divide_integers(original[i], table_size, 1 / table_size).remainder);
            for (size_t lane = 0; tree->scrambled && lane < LANES; lane++)
                cell[i][lane] = tree->scrambled[prefix[lane]];
        }
        for (uint64_t prefixes = tree->prefixes; prefixes < tree->points; prefixes *= tree->base) {
            VecBits nodes[INTERLEAVE_FACTOR];
            Vec digits[INTERLEAVE_FACTOR];
            UNROLLED
            for (size_t i = 0; i < INTERLEAVE_FACTOR; i++) {
                Vec index = vec_get_lane_indices() + (double)(unit_offset + row + i * LANES);
                Vec unit_start = divide_integers(index, points, 1 / points).quotient * points;
                Division split =
                    divide_integers(original[i], (double)prefixes, 1 / (double)prefixes);
                nodes[i] = convert_to_integer(unit_start + split.remainder) +
                           (first - unit_offset + prefixes);
                digits[i] = divide_integers(split.quotient, base, 1 / base).remainder;
            }
            permute_digits(tree, nodes, digits);
            UNROLLED
            for (size_t i = 0; i < INTERLEAVE_FACTOR; i++)
                cell[i] = vec_fma(cell[i], vec_splat(base), digits[i]);
        }
        UNROLLED
        for (size_t i = 0; i < INTERLEAVE_FACTOR; i++)
            vec_store(cells + row + i * LANES, cell[i]);
    }
}

void PER_ISA(points_generate_permutations)(const DigitTree *tree, uint64_t first_node, size_t count,
                                           uint32_t *out) {
    const size_t base = tree->base;
    for (size_t position = 0; position < count; position += INTERLEAVED_LANES) {
        Sfc64State generators[INTERLEAVE_FACTOR];
        VecBits first = bits_get_lane_indices() + (first_node + position);
        seed_nodes(tree->stream, (VecBits[]){first, first + LANES}, generators);
        size_t nodes = count - position < INTERLEAVED_LANES ? count - position : INTERLEAVED_LANES;
        uint32_t *permutations = out + position * base;
        for (size_t node = 0; node < nodes; node++)
            permutations[node * base] = 0;
        for (uint32_t digit = 1; digit < base; digit++) {
            uint64_t swap_indexes[INTERLEAVED_LANES];
            UNROLLED
            for (size_t i = 0; i < INTERLEAVE_FACTOR; i++)
                bits_store(swap_indexes + i * LANES,
                           convert_to_integer(draw_swap_index(&generators[i], digit)));
            for (size_t node = 0; node < nodes; node++) {
                uint32_t *permutation = permutations + node * base;
                permutation[digit] = permutation[swap_indexes[node]];
                permutation[swap_indexes[node]] = digit;
            }
        }
    }
}

// Returns x modulo `size`, for x in [-size, size).
VEC_INLINE Vec wrap_index(Vec x, double size) {
    return vec_select(vec_less(x, vec_splat(0)), x + size, x);
}

// Hoang, Morris and Rogaway's swap-or-not shuffle. A round pairs each index x with pivot - x, and
// swaps the two if a pairwise independent hash of the larger one is below 1/2. Two indexes become
// a uniform pair once exactly one of them is swapped, so each round halves their distance from
// that distribution. The final rotation makes each image exactly uniform.
void PER_ISA(points_shuffle_indexes)(const ShuffleKey *key, uint64_t size, uint64_t first,
                                     size_t count, double *out) {
    enum { CHAINS = 4 };
    const double modulus = (double)size;
    double pivots[SHUFFLE_ROUNDS];
    for (size_t round = 0; round < SHUFFLE_ROUNDS; round++)
        pivots[round] = (double)(int64_t)((key->rounds[round].pivot - HALF_CELL) * modulus);
    const double rotation = (double)(int64_t)((key->rotation - HALF_CELL) * modulus);
    for (size_t row = 0; row < count; row += CHAINS * LANES) {
        Vec indexes[CHAINS];
        UNROLLED
        for (size_t i = 0; i < CHAINS; i++)
            indexes[i] = vec_get_lane_indices() + (double)(first + row + i * LANES);
        for (size_t round = 0; round < SHUFFLE_ROUNDS; round++) {
            UNROLLED
            for (size_t i = 0; i < CHAINS; i++) {
                Vec partner = wrap_index(pivots[round] - indexes[i], modulus);
                Vec hash =
                    vec_fma(vec_max(indexes[i], partner), vec_splat(key->rounds[round].slope),
                            vec_splat(key->rounds[round].intercept));
                indexes[i] = vec_select(vec_less(hash - vec_floor(hash), vec_splat(0.5)), partner,
                                        indexes[i]);
            }
        }
        UNROLLED
        for (size_t i = 0; i < CHAINS; i++)
            vec_store(out + row + i * LANES, wrap_index(indexes[i] - rotation, modulus));
    }
}

void PER_ISA(points_convert_cells_to_points)(double *cells, const double *offsets, size_t count,
                                             double cell_count) {
    // At this distance from the cell boundaries, rounding cannot move a point into another cell.
    const double margin = cell_count * 0x1p-50, width = 1 / cell_count;
    for (size_t row = 0; row < count; row += LANES) {
        Vec offset = vec_max(vec_load(offsets + row), vec_splat(margin));
        offset = vec_min(offset, vec_splat(1 - margin));
        Vec offset_by_one = vec_fma(vec_load(cells + row) + offset, vec_splat(width), vec_splat(1));
        vec_store(cells + row, offset_by_one - (1 - HALF_CELL));
    }
}
