// Fast paths of powers, log10, cube roots and hypot, on one vector.
#pragma once

#include "numerics/elementary.h"

// The unevaluated sum high + low, which has about twice the precision of a double.
typedef struct {
    Vec high, low;
} DoubleDouble;

// Dekker's Fast2Sum: the exact sum, provided that `large` is 0 or |large| >= |small|.
VEC_INLINE DoubleDouble fast_two_sum(Vec large, Vec small) {
    Vec high = large + small;
    return (DoubleDouble){high, small - (high - large)};
}

// k ln 2 + log(1 + f) in double-double, by the series of log1p_reduced with a compensated leading
// term. Absolute error: 2^-58 |log(1 + f)|.
VEC_INLINE DoubleDouble log_double_double(LogReduction reduction) {
    // ln2_high has 42 significant bits, so its product with any k is exact.
    const double ln2_high = 0x1.62e42fefa38p-1, ln2_low = 0x1.ef35793c7673p-45;
    Vec f = reduction.f, reciprocal = 1 / (f + 2), s = f * reciprocal, s2 = s * s;
    Vec s_low = vec_fma(-s, f, f - (s + s)) * reciprocal;
    DoubleDouble sum = fast_two_sum(reduction.k * ln2_high, s + s);
    Vec low = vec_fma(reduction.k, vec_splat(ln2_low), vec_fma(s_low + s_low, s2, s_low + s_low));
    return fast_two_sum(sum.high, vec_fma(s * s2, VEC_POLYNOMIAL(s2, LOG_SERIES), sum.low + low));
}

// log10(x) for a positive normal x, from a double-double logarithm. Error: 0.6 ulp, so it is exact
// at the powers of ten.
VEC_INLINE Vec log10_fast_path(Vec x) {
    const double log10_e_low = 0x1.95355baaafad3p-57; // log10(e) - M_LOG10E
    DoubleDouble log = log_double_double(reduce_log_argument(x));
    return vec_fma(log.high, vec_splat(M_LOG10E),
                   vec_fma(log.high, vec_splat(log10_e_low), log.low * M_LOG10E));
}

// Returns the lanes where x is an integer or infinite.
VEC_INLINE Mask vec_is_integer(Vec x) {
    return vec_equal(x, vec_round(x));
}

// Accepts |exponent| <= 64 where the power is real and normal, and 0 to a positive exponent. An
// integer power of an integer is excluded: SLEEF computes it exactly where it is representable.
VEC_INLINE Mask power_is_in_fast_domain(Vec base, Vec exponent) {
    Vec magnitude = vec_abs(base), zero = vec_splat(0);
    Mask has_integer_exponent = vec_is_integer(exponent);
    Mask is_real = (has_integer_exponent & mask_not(vec_is_integer(base))) |
                   (mask_not(has_integer_exponent) & vec_less(zero, base));
    Mask is_in_range = log_is_in_fast_domain(magnitude) & is_abs_less_equal(exponent, 64) &
                       is_abs_less_equal(exponent * reduce_log_argument(magnitude).k, 980);
    return (is_real & is_in_range) | (vec_equal(base, zero) & vec_less(zero, exponent));
}

// base^exponent on its fast domain, as exp(exponent log|base|) with a double-double logarithm.
// Error: 4 ulp.
VEC_INLINE Vec power_fast_path(Vec base, Vec exponent) {
    DoubleDouble log = log_double_double(reduce_log_argument(vec_abs(base)));
    Vec product = exponent * log.high;
    ExpReduction reduction = reduce_exp_argument(product);
    reduction.r += vec_fma(exponent, log.low, vec_fma(exponent, log.high, -product));
    VecBits sign = vec_to_bits(base) & vec_to_bits(exponent + ROUNDING_SHIFT) << 63;
    Vec power = vec_from_bits(vec_to_bits(exp_from_reduction(reduction)) | sign);
    return vec_select(vec_equal(base, vec_splat(0)), vec_splat(0), power);
}

// Accepts |exponent| <= 1 with 2^-1000 < base < 2^1000, or with 0 to a positive exponent.
VEC_INLINE Mask root_is_in_fast_domain(Vec base, Vec exponent) {
    Vec zero = vec_splat(0);
    Mask is_in_range = vec_less(vec_splat(0x1p-1000), base) & vec_less(base, vec_splat(0x1p1000));
    return is_abs_less_equal(exponent, 1) &
           (is_in_range | (vec_equal(base, zero) & vec_less(zero, exponent)));
}

// base^exponent on the fast domain of roots. |exponent| <= 1 does not amplify the rounding error
// of log(1 + f), so no double-double is needed. Error: 4 ulp.
VEC_INLINE Vec root_fast_path(Vec base, Vec exponent) {
    LogReduction reduction = reduce_log_argument(base);
    Vec log_mantissa = log1p_reduced(reduction.f);
    Vec shifted = vec_fma(exponent, vec_fma(log_mantissa, vec_splat(M_LOG2E), reduction.k),
                          vec_splat(ROUNDING_SHIFT));
    Vec k_remainder = vec_fma(exponent, reduction.k, ROUNDING_SHIFT - shifted);
    Vec r = vec_fma(k_remainder, vec_splat(LN2_HIGH), exponent * log_mantissa);
    Vec root = exp_from_reduction((ExpReduction){r, vec_to_bits(shifted) << 52});
    return vec_select(vec_equal(base, vec_splat(0)), vec_splat(0), root);
}

// Accepts 2^-900 < |x| <= 2^900.
VEC_INLINE Mask cbrt_is_in_fast_domain(Vec x) {
    return vec_less(vec_splat(0x1p-900), vec_abs(x)) & is_abs_less_equal(x, 0x1p900);
}

// Refines root = exp(log|x| / 3) by one Newton iteration. The residual root^3 - |x| is computed
// with FMA, so its rounding error is negligible. Error: 1 ulp on the fast domain.
VEC_INLINE Vec cbrt_fast_path(Vec x) {
    Vec magnitude = vec_abs(x), root = exp_fast_path(log_fast_path(magnitude) * (1.0 / 3));
    Vec square = root * root;
    Vec residual = vec_fma(vec_fma(root, root, -square), root, vec_fma(square, root, -magnitude));
    return vec_copy_sign(root - residual / (3 * square), x);
}

// Accepts operands whose sum of squares is in (2^-900, 2^900).
VEC_INLINE Mask hypot_is_in_fast_domain(Vec a, Vec b) {
    Vec sum = a * a + b * b;
    return vec_less(vec_splat(0x1p-900), sum) & vec_less(sum, vec_splat(0x1p900));
}

// sqrt(a^2 + b^2) on its fast domain, by that formula. Error: 2 ulp. The result is symmetric, at
// least max(|a|, |b|), and exact for Pythagorean triples below 2^26.
VEC_INLINE Vec hypot_fast_path(Vec a, Vec b) {
    return vec_sqrt(a * a + b * b);
}
