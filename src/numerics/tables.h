// The steps that evaluate the tables of distributions with constant parameters, on one vector.
// Their errors are those of the tables, which distributions/numerics builds.
#pragma once

#include <float.h>

#include "numerics/elementary.h"
#include "numerics/table_types.h"
#include "numerics/vec_lookup.h"

enum { PIECE_STRIDE = sizeof(PolynomialPiece) / sizeof(double) };

// Returns coefficients `term` and `term` + 1 of `piece`.
VEC_INLINE VecPair load_coefficients(GLOBAL_ARRAY double *coefficients, bool is_transposed,
                                     VecBits piece, size_t term) {
    if (is_transposed)
        return (VecPair){vec_lookup_16(coefficients + term * SHORT_TABLE_LENGTH, piece),
                         vec_lookup_16(coefficients + (term + 1) * SHORT_TABLE_LENGTH, piece)};
    return vec_gather_pairs(coefficients + term, piece * PIECE_STRIDE);
}

// Evaluates `piece` by the second-order Horner's rule, whose two chains halve the latency. The
// arrays are the members of a PolynomialPiece array or, if `is_transposed`, have SHORT_TABLE_LENGTH
// consecutive entries for each term.
VEC_INLINE Vec evaluate_polynomial_piece(GLOBAL_ARRAY double *coefficients,
                                         GLOBAL_ARRAY double *centers, bool is_transposed,
                                         VecBits piece, Vec argument) {
    Vec t = argument - (is_transposed ? vec_lookup_16(centers, piece)
                                      : vec_gather(centers, piece * PIECE_STRIDE));
    Vec square = t * t;
    VecPair sums = load_coefficients(coefficients, is_transposed, piece, 0);
    UNROLLED
    for (size_t term = 2; term < POLYNOMIAL_TERM_COUNT; term += 2) {
        VecPair next = load_coefficients(coefficients, is_transposed, piece, term);
        sums.first = vec_fma(sums.first, square, next.first);
        sums.second = vec_fma(sums.second, square, next.second);
    }
    return vec_fma(sums.first, t, sums.second);
}

// Returns the lanes where `u` is in the range of the coordinates, which a quantile table covers.
VEC_INLINE Mask is_coordinate(Vec u) {
    return is_between(0x1p-53, u, 1 - 0x1p-53);
}

// Returns odds / (1 + odds), computed from the smaller tail so that it is accurate near 1.
VEC_INLINE Vec odds_to_probability(Vec odds) {
    Vec one = vec_splat(1), tail = vec_min(one, odds) / (one + odds);
    return vec_select(vec_less(one, odds), one - tail, tail);
}

// Returns the odds of `u` whose logarithm is the argument of a quantile's polynomial.
VEC_INLINE Vec get_linked_odds(Link link, Vec u) {
    Vec complement = 1 - u;
    return link == LINK_SYMMETRIC ? vec_min(u, complement) / vec_max(u, complement)
                                  : u / complement;
}

// Returns the number whose logarithm, or log1p for LINK_SYMMETRIC, is the argument of the
// polynomial for the log-odds of `x`.
VEC_INLINE Vec apply_link(Link link, Vec x) {
    return link == LINK_SYMMETRIC ? vec_abs(x) : link == LINK_FRACTION ? (Vec)(x / (1 - x)) : x;
}

// Converts exp(P) to the quantile. `centered_u` is u - 1/2, which only LINK_SYMMETRIC uses.
VEC_INLINE Vec invert_link(Link link, Vec exponential, Vec centered_u) {
    if (link == LINK_FRACTION)
        return odds_to_probability(exponential);
    if (link == LINK_SYMMETRIC)
        return vec_copy_sign(vec_min(vec_splat(DBL_MAX), exponential * vec_abs(centered_u)),
                             centered_u);
    return exponential;
}

// Returns the index of the first of `thresholds` that is at least `u`, in [0, 1]. The `guide` of a
// DiscreteTable gives the answer or its predecessor, except in the tails.
VEC_INLINE size_t find_guided_index(GLOBAL_ARRAY double *thresholds, GLOBAL_ARRAY uint32_t *guide,
                                    size_t cell_count, double u) {
    int64_t cell = (int64_t)(u * (double)(int64_t)cell_count);
    size_t low = guide[cell];
    low += thresholds[low] < u;
    if (__builtin_expect(thresholds[low] < u, 0))
        for (size_t high = guide[cell + 1]; low < high;) {
            size_t middle = (low + high) / 2;
            if (thresholds[middle] < u)
                low = middle + 1;
            else
                high = middle;
        }
    return low;
}

// Returns the quantile of `u` among `count` equally likely ascending `values`; NaN outside [0, 1].
VEC_INLINE Vec read_sorted_quantile(GLOBAL_ARRAY double *values, size_t count, Vec u) {
    Vec one = vec_splat(1);
    Mask is_valid = is_between(0, u, 1);
    Vec rank = vec_select(is_valid, vec_max(vec_ceil(u * (double)count), one), one);
    VecBits index = vec_to_bits(rank + (0x1p52 - 1)) - vec_to_bits(vec_splat(0x1p52));
    return vec_select(is_valid, vec_gather(values, index), vec_splat(NAN));
}
