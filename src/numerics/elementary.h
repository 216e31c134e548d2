// Fast paths of exp, log, sin and cos, on one vector. Each is valid only on the domain that its
// `_is_in_fast_domain` predicate accepts; functions.h sends other arguments to SLEEF.
// tests/unit/kernels checks every operation to 4 ulp.
#pragma once

#include "numerics/polynomials.h"

// For |x| < 2^51, x + ROUNDING_SHIFT is rounded to an integer, which is in its low mantissa bits.
constexpr double ROUNDING_SHIFT = 0x1.8p52;
constexpr double LN2_HIGH = 0x1.62e42fefa39efp-1;
constexpr double LN2_LOW = 0x1.abc9e3b39803fp-56;

// Returns the lanes where |x| <= bound.
VEC_INLINE Mask is_abs_less_equal(Vec x, double bound) {
    return vec_less_equal(vec_abs(x), vec_splat(bound));
}

// x = k ln 2 + r, with an integer k and |r| <= ln(2) / 2.
typedef struct {
    Vec r;
    VecBits exponent_bits; // k, shifted into the exponent field of a double
} ExpReduction;

// Cody-Waite range reduction with a two-term ln 2, for |x| < 2^20.
VEC_INLINE ExpReduction reduce_exp_argument(Vec x) {
    Vec shifted = vec_fma(x, vec_splat(M_LOG2E), vec_splat(ROUNDING_SHIFT));
    Vec k = shifted - ROUNDING_SHIFT;
    Vec r = vec_fma(k, vec_splat(-LN2_LOW), vec_fma(k, vec_splat(-LN2_HIGH), x));
    return (ExpReduction){r, vec_to_bits(shifted) << 52};
}

// exp(r) for |r| <= ln(2) / 2, by a minimax polynomial of degree 11. Error: 1 ulp.
VEC_INLINE Vec exp_reduced(Vec r) {
    Vec one = vec_splat(1);
    return vec_fma(vec_fma(VEC_POLYNOMIAL(r, EXP_SERIES), r, one), r, one);
}

// Returns x 2^k, where `exponent_bits` is k in the exponent field. The result must be normal.
VEC_INLINE Vec scale_by_power_of_two(Vec x, VecBits exponent_bits) {
    return vec_from_bits(vec_to_bits(x) + exponent_bits);
}

// Returns 2^k exp(r), which must be normal.
VEC_INLINE Vec exp_from_reduction(ExpReduction reduction) {
    return scale_by_power_of_two(exp_reduced(reduction.r), reduction.exponent_bits);
}

// Accepts |x| <= 707, where exp(x) is normal.
VEC_INLINE Mask exp_is_in_fast_domain(Vec x) {
    return is_abs_less_equal(x, 707);
}

// exp(x) for |x| <= 707, by range reduction and a polynomial. Error: 1 ulp.
VEC_INLINE Vec exp_fast_path(Vec x) {
    return exp_from_reduction(reduce_exp_argument(x));
}

// exp(r) for |r| <= ln(2) / 2, by an adapted polynomial of degree 10, which saves three
// multiplications. Error: 3 ulp, so other functions must use exp_reduced.
VEC_INLINE Vec exp_reduced_low_degree(Vec r) {
    Vec slope =
        vec_fma(ADAPTED_POLYNOMIAL(r + SHORT_EXP_SHIFT, SHORT_EXP), r, vec_splat(SHORT_EXP_SLOPE));
    return vec_fma(slope, r, vec_splat(1));
}

// exp(x) for |x| <= 707. Error: 3 ulp.
VEC_INLINE Vec exp_low_degree(Vec x) {
    ExpReduction reduction = reduce_exp_argument(x);
    return scale_by_power_of_two(exp_reduced_low_degree(reduction.r), reduction.exponent_bits);
}

// exp(x) for every x, with the bits of exp_low_degree where that applies. 2^k is split into two
// normal factors, so that only the last product underflows or overflows. Error: 3 ulp.
VEC_INLINE Vec vec_exp(Vec x) {
    ExpReduction reduction =
        reduce_exp_argument(vec_min(vec_splat(710), vec_max(vec_splat(-746), x)));
    VecBits split_bits = (512UL << 52) - (vec_to_bits(x) >> 63 << 62); // 512, with the sign of x
    return exp_reduced_low_degree(reduction.r) *
           scale_by_power_of_two(vec_splat(1), reduction.exponent_bits - split_bits) *
           scale_by_power_of_two(vec_splat(1), split_bits);
}

// expm1(x) for |x| <= 707, as 2^k expm1(r) + (2^k - 1). Error: 4 ulp.
VEC_INLINE Vec expm1_fast_path(Vec x) {
    ExpReduction reduction = reduce_exp_argument(x);
    Vec r = reduction.r, scale = scale_by_power_of_two(vec_splat(1), reduction.exponent_bits);
    return vec_fma(scale, vec_fma(r * r, VEC_POLYNOMIAL(r, EXP_SERIES), r), scale - 1);
}

// x = 2^k (1 + f), with an integer k and sqrt(1/2) <= 1 + f < sqrt(2).
typedef struct {
    Vec k, f;
    VecBits exponent_bits; // k, shifted into the exponent field of a double
} LogReduction;

// Exact range reduction of a positive normal x.
VEC_INLINE LogReduction reduce_log_argument(Vec x) {
    const uint64_t one_bits = 0x3ff0000000000000, sqrt_half_bits = 0x3fe6a09e667f3bcd;
    VecBits biased_k = (vec_to_bits(x) + (one_bits - sqrt_half_bits)) >> 52;
    Vec k = vec_from_bits(biased_k | vec_to_bits(vec_splat(0x1p52))) - (0x1p52 + 1023);
    VecBits exponent_bits = (biased_k << 52) - one_bits;
    return (LogReduction){k, scale_by_power_of_two(x, -exponent_bits) - 1, exponent_bits};
}

// log(1 + f) for a reduced f, as 2 atanh(s) with s = f / (2 + f). The identity 2s = f - sf keeps
// the rounding error of s out of the leading term. Error: 2 ulp.
VEC_INLINE Vec log1p_reduced(Vec f) {
    Vec s = vec_divide_moderate(f, f + 2), s2 = s * s;
    return vec_fma(s, vec_fma(s2, VEC_POLYNOMIAL(s2, LOG_SERIES), -f), f);
}

// Returns k ln 2 + log(1 + f).
VEC_INLINE Vec log_from_reduction(LogReduction reduction) {
    return vec_fma(reduction.k, vec_splat(LN2_HIGH), log1p_reduced(reduction.f));
}

// Accepts positive normal numbers.
VEC_INLINE Mask log_is_in_fast_domain(Vec x) {
    return vec_less_equal(vec_splat(0x1p-1022), x) & vec_less(x, vec_splat(INFINITY));
}

// log(x) for a positive normal x, by range reduction and a polynomial. Error: 2 ulp.
VEC_INLINE Vec log_fast_path(Vec x) {
    return log_from_reduction(reduce_log_argument(x));
}

// log2(x) for a positive normal x, as k + log(1 + f) / ln 2. Error: 4 ulp; exact at powers of two.
VEC_INLINE Vec log2_fast_path(Vec x) {
    LogReduction reduction = reduce_log_argument(x);
    return vec_fma(log1p_reduced(reduction.f), vec_splat(M_LOG2E), reduction.k);
}

// Accepts -1 < x < 2^1000.
VEC_INLINE Mask log1p_is_in_fast_domain(Vec x) {
    return vec_less(vec_splat(-1), x) & vec_less(x, vec_splat(0x1p1000));
}

// log(1 + x) for -1 < x < 2^1000. The rounding error of 1 + x is added to the reduced argument.
// Error: 4 ulp.
VEC_INLINE Vec log1p_fast_path(Vec x) {
    Vec sum = x + 1, rounding_error = x - (sum - 1);
    LogReduction reduction = reduce_log_argument(sum);
    reduction.f = vec_fma(
        rounding_error, scale_by_power_of_two(vec_splat(1), -reduction.exponent_bits), reduction.f);
    return log_from_reduction(reduction);
}

// Returns x - k pi, by Cody-Waite reduction with a three-term pi. 2k must be an integer.
VEC_INLINE Vec reduce_angle(Vec x, Vec k) {
    Vec r = vec_fma(k, vec_splat(-0x1.921fb54442d18p+1), x);
    r = vec_fma(k, vec_splat(-0x1.1a62633145c07p-53), r);
    return vec_fma(k, vec_splat(0x1.f1976b7ed8fbcp-109), r);
}

// sin(r) for r = x - k pi, negated where `parity` is odd. 2k must be an integer, and |r| <= pi / 2.
// The polynomial is odd, of degree 17. Its rounding error can exceed 1 - |sin r|, so the result is
// clamped to [-1, 1].
VEC_INLINE Vec sin_reduced(Vec x, Vec k, VecBits parity) {
    Vec r = reduce_angle(x, k), r2 = r * r;
    Vec sine = vec_clamp_abs(vec_fma(r * r2, VEC_POLYNOMIAL(r2, SINE_SERIES), r), 1);
    return vec_from_bits(vec_to_bits(sine) ^ (parity << 63));
}

// Accepts |x| <= 2^20, for sin, cos and tan.
VEC_INLINE Mask angle_is_in_fast_domain(Vec x) {
    return is_abs_less_equal(x, 0x1p20);
}

// sin(x) for |x| <= 2^20. Error: 4 ulp.
VEC_INLINE Vec sin_fast_path(Vec x) {
    Vec shifted = vec_fma(x, vec_splat(M_1_PI), vec_splat(ROUNDING_SHIFT));
    return sin_reduced(x, shifted - ROUNDING_SHIFT, vec_to_bits(shifted));
}

// cos(x) for |x| <= 2^20, as a sine at a half-integer multiple of pi. Error: 4 ulp.
VEC_INLINE Vec cos_fast_path(Vec x) {
    Vec shifted = vec_fma(x, vec_splat(M_1_PI), vec_splat(0.5)) + ROUNDING_SHIFT;
    return sin_reduced(x, shifted - ROUNDING_SHIFT - 0.5, vec_to_bits(shifted));
}

// Returns the lanes where low <= x <= high.
VEC_INLINE Mask is_between(double low, Vec x, double high) {
    return vec_less_equal(vec_splat(low), x) & vec_less_equal(x, vec_splat(high));
}

// exp(x) with x clamped to [-700, 700].
VEC_INLINE Vec exp_clamped(Vec x) {
    return exp_fast_path(vec_min(vec_splat(700), vec_max(vec_splat(-700), x)));
}
