// Base-2 nets whose points are an affine function of their index's bits.
#include "kernels/points/family.h"

void PER_ISA(points_span_binary_columns)(const uint64_t *columns, uint64_t offset,
                                         double cell_offset, StripRange rows, double *out) {
    VecBits span[STRIP_VECTORS];
    span_strip(columns, span);
    UNROLLED
    for (size_t v = 0; v < STRIP_VECTORS; v++)
        span[v] = span[v] >> SPARE_BITS | BITS_OF_ONE;
    for (uint64_t bits = rows.first & -BLOCK_POINTS; bits; bits &= bits - 1)
        offset ^= columns[__builtin_ctzll(bits)];

    uint64_t offsets[BLOCK_POINTS / STRIP] = {offset};
    UNROLLED
    for (size_t i = 0; i < BLOCK_POINTS / STRIP; i++) {
        if (i > 0)
            offsets[i] = offsets[i & (i - 1)] ^ columns[STRIP_DIGITS + __builtin_ctz(i)];
        size_t row = i * STRIP - rows.first % BLOCK_POINTS; // wraps around for strips before `rows`
        if (row >= rows.count)
            continue;
        UNROLLED
        for (size_t v = 0; v < STRIP_VECTORS; v++)
            vec_store(out + row + v * LANES,
                      (Vec)(span[v] ^ offsets[i] >> SPARE_BITS) - (1 - cell_offset));
    }
}

void PER_ISA(points_multiply_binary_columns)(BinaryNet net, const uint64_t *words,
                                             uint64_t *columns) {
    for (unsigned first = 0; first < net.digits; first += LANES) {
        unsigned end = first + LANES < net.digits ? first + LANES : net.digits;
        VecBits digits = bits_load_halves(net.columns + first), product = bits_splat(0);
        for (unsigned k = 0; k < end; k++) {
            uint64_t diagonal = SIGN_BIT >> k;
            product ^= bits_test(digits, k) & (diagonal | (words ? words[k] & (diagonal - 1) : 0));
        }
        bits_store(columns + first, product);
    }
}

// Loads the word of each lane's net. Nets may be smaller than a vector.
VEC_INLINE VecBits load_net_word(const uint64_t *words, VecBits order, unsigned digits) {
    return 1U << digits >= LANES ? bits_splat(*words) : bits_permute(bits_load(words), order);
}

// Processes one vector of points across all nets, since every net has the same unscrambled digits.
VEC_INLINE void randomize_fixed_size_nets(BinaryNet net, unsigned digits, const uint64_t *words,
                                          bool scrambled, size_t count, double *out) {
    const size_t points = (size_t)1 << digits, period = points > LANES ? points : LANES;
    const size_t stride = scrambled ? digits + 1 : 1;
    VecBits order = bits_make_permutation((bits_get_lane_indices() >> digits) * stride);
    VecBits span[STRIP_VECTORS];
    span_net_strip(net, span);
    for (size_t start = 0; start < period; start += LANES) {
        VecBits point = span[start / LANES];
        VecBits diagonal_bits = bits_splat(0), random_masks[STRIP_DIGITS];
        UNROLLED
        for (unsigned k = 0; k < digits; k++) {
            uint64_t digit = SIGN_BIT >> k;
            diagonal_bits |= bits_test(point, k) & digit;
            random_masks[k] = bits_test(point, k) & (digit - 1);
        }
        const uint64_t *net_words = words;
        for (size_t row = start; row < count; row += period) {
            VecBits fraction = diagonal_bits ^ load_net_word(net_words, order, digits);
            UNROLLED
            for (unsigned k = 0; k < stride - 1; k++)
                fraction ^= random_masks[k] & load_net_word(net_words + 1 + k, order, digits);
            vec_store(out + row, uniform_from_fraction(fraction));
            net_words += period / points * stride;
        }
    }
}

void PER_ISA(points_randomize_small_nets)(BinaryNet net, const uint64_t *words, bool scrambled,
                                          size_t count, double *out) {
    // Unrolling gives each size its own loop, with the digits' masks in registers.
    UNROLLED
    for (unsigned digits = 0; digits <= STRIP_DIGITS; digits++) {
        if (digits == net.digits && scrambled)
            randomize_fixed_size_nets(net, digits, words, true, count, out);
        else if (digits == net.digits)
            randomize_fixed_size_nets(net, digits, words, false, count, out);
    }
}
