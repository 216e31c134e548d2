// The fast path of the logarithm of the gamma function, on one vector.
#pragma once

#include "numerics/elementary.h"

// Accepts normal x with 0 < x < 2^1000.
VEC_INLINE Mask lgamma_is_in_fast_domain(Vec x) {
    return vec_less_equal(vec_splat(0x1p-1022), x) & vec_less(x, vec_splat(0x1p1000));
}

// lgamma(x) on its fast domain: Stirling's series from STIRLING_START, and a rational function
// below it. Error: 4 ulp; exactly 0 at 1 and 2.
VEC_INLINE Vec lgamma_fast_path(Vec x) {
    const double stirling_constant = 0.4189385332046727; // (log(2 pi) - 1) / 2
    LogReduction reduction = reduce_log_argument(x);
    Vec log_mantissa = log1p_reduced(reduction.f), ln2 = vec_splat(LN2_HIGH);

    Vec w = 1 / x;
    Vec series = vec_fma(w, VEC_POLYNOMIAL(w * w, STIRLING_SERIES), vec_splat(stirling_constant));
    Vec stirling = vec_fma(x - 0.5, vec_fma(reduction.k, ln2, log_mantissa - 1), series);

    // The zeros at 1 and 2 are factored out. Below 1/2, lgamma(x) = lgamma(x + 1) - log(x).
    Mask is_shifted = vec_less(x, vec_splat(0.5));
    Vec y = vec_select(is_shifted, x + 1, x);
    Vec divisor = vec_fma(y, vec_splat(LGAMMA_SLOPE), LGAMMA_BASE + VEC_RATIONAL(y, LGAMMA));
    Vec rational = (x - 1) * vec_select(is_shifted, x, x - 2) / divisor;
    rational = vec_select(is_shifted, rational - vec_fma(reduction.k, ln2, log_mantissa), rational);
    return vec_select(vec_less(x, vec_splat(STIRLING_START)), rational, stirling);
}
