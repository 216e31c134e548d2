// erf, erfc and the standard normal density and distribution function, on one vector. Each accepts
// every argument, and has an error of at most 4 ulp.
#pragma once

#include "numerics/elementary.h"

// exp(-rate x^2) = mantissa * scale / GAUSSIAN_SCALE_BIAS. The bias keeps both factors normal where
// the product is subnormal.
typedef struct {
    Vec mantissa, scale;
} GaussianFactor;

constexpr double GAUSSIAN_SCALE_BIAS = 0x1p128;

// Factors exp(-rate x^2), for a `rate` that is a power of two and rate x^2 < 790. The rounding
// error of the square is recovered with FMA, so the error of 1 ulp does not grow with x.
VEC_INLINE GaussianFactor compute_gaussian_factor(Vec x, double rate) {
    Vec scaled = -rate * x, exponent = scaled * x;
    ExpReduction reduction = reduce_exp_argument(exponent);
    return (GaussianFactor){
        exp_reduced(reduction.r + vec_fma(scaled, x, -exponent)),
        scale_by_power_of_two(vec_splat(GAUSSIAN_SCALE_BIAS), reduction.exponent_bits)};
}

// The standard normal density, exp(-x^2 / 2) / sqrt(2 pi).
VEC_INLINE Vec vec_normal_pdf(Vec x) {
    GaussianFactor factor =
        compute_gaussian_factor(vec_min(vec_splat(NORMAL_TAIL_END), vec_abs(x)), 0.5);
    return factor.mantissa * factor.scale * (0.3989422804014327 / GAUSSIAN_SCALE_BIAS);
}

// Returns multiplier * factor / (1 + x (slope - correction)), for x >= 0. In this form, at most a
// fifth of the rounding error of the rational `correction` reaches the result.
VEC_INLINE Vec compute_gaussian_tail(GaussianFactor factor, Vec x, double slope, Vec correction,
                                     double multiplier) {
    Vec divisor = vec_fma(x, slope - correction, vec_splat(1));
    return factor.mantissa / divisor * factor.scale * (multiplier / GAUSSIAN_SCALE_BIAS);
}

// erfc(|x|), by a minimax rational function. It underflows to 0 from ERFC_END.
VEC_INLINE Vec erfc_of_abs(Vec x) {
    Vec magnitude = vec_min(vec_splat(ERFC_END), vec_abs(x));
    return compute_gaussian_tail(compute_gaussian_factor(magnitude, 1), magnitude, ERFC_SLOPE,
                                 VEC_RATIONAL(magnitude, ERFC), 1);
}

// erfc(x), with erfc(-x) = 2 - erfc(x).
VEC_INLINE Vec vec_erfc(Vec x) {
    Vec tail = erfc_of_abs(x);
    return vec_select(vec_less(x, vec_splat(0)), 2 - tail, tail);
}

// erf(x), by an odd polynomial for |x| <= 1, and from erfc elsewhere.
VEC_INLINE Vec vec_erf(Vec x) {
    Vec series = vec_fma(x, VEC_POLYNOMIAL(x * x, ERF_SERIES), x);
    return vec_select(is_abs_less_equal(x, 1), series, vec_copy_sign(1 - erfc_of_abs(x), x));
}

// The standard normal distribution function. It has its own rational function, because rounding
// x / sqrt(2) for erfc would add an error of x^2 ulp.
VEC_INLINE Vec vec_normal_cdf(Vec x) {
    Vec magnitude = vec_min(vec_splat(NORMAL_TAIL_END), vec_abs(x));
    Vec tail = compute_gaussian_tail(compute_gaussian_factor(magnitude, 0.5), magnitude,
                                     NORMAL_TAIL_SLOPE, VEC_RATIONAL(magnitude, NORMAL_TAIL), 0.5);
    return vec_select(vec_less(x, vec_splat(0)), tail, 1 - tail);
}
