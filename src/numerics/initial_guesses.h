// Starting values for the continuous solver, from the probability u and its normal score z. They
// have no error bound: a poor guess costs iterations, never accuracy.
#pragma once

#include "numerics/log_gamma.h"

// For each power of 1 / sqrt(a), from the highest: a polynomial in z^2.
static CONSTANT_ARRAY double GAMMA_EXPANSION_TERMS[][4] = {
    {-3753 / 146966400.0, -4353 / 146966400.0, 289517 / 146966400.0, 289717 / 146966400.0},
    {12 / 204120.0, -243 / 204120.0, -923 / 204120.0, 1472 / 204120.0},
    {9 / 38880.0, 256 / 38880.0, -433 / 38880.0},
    {-3 / 810.0, -7 / 810.0, 16 / 810.0},
    {1 / 36.0, -7 / 36.0},
    {1 / 3.0, -1 / 3.0},
};

// The gamma quantile by the Cornish-Fisher expansion in 1 / sqrt(a). For a >= 1000 and |z| < 3.1,
// the relative error is below 1e-13.
VEC_INLINE Vec expand_gamma_quantile(Vec a, Vec z) {
    Vec root = vec_sqrt(a), s = 1 / root, z2 = z * z, sum = vec_splat(0);
    UNROLLED
    for (size_t i = 0; i < 6; i++) {
        Vec term = vec_polynomial(z2, GAMMA_EXPANSION_TERMS[i], 4 - i / 2);
        sum = vec_fma(sum, s, i % 2 ? term : (Vec)(term * z));
    }
    return a + vec_fma(root, z, sum);
}

// The gamma quantile: the expansion, or near 0 the inverse of the series u = (x / scale)^a + ...
VEC_INLINE Vec guess_gamma_quantile(Vec u, Vec z, Vec a) {
    Vec x = expand_gamma_quantile(a, z);
    Mask has_small_shape = vec_less(a, vec_splat(0.6));
    Mask is_doubtful = has_small_shape | vec_less(x, 0.2 * (a + 1)) |
                       (vec_less(z, vec_splat(-3.2)) & vec_less(a, vec_splat(30)));
    if (!mask_any(is_doubtful))
        return x;
    Vec shared_inverse = 1 / (a * (a + 1)), inverse = shared_inverse * (a + 1);
    Vec next_inverse = shared_inverse * a, power = exp_clamped(log_fast_path(u) * inverse);
    Vec scale = exp_clamped(lgamma_fast_path(a + 1) * inverse), t = scale * power * next_inverse;
    Vec series = 1 + t * (1 + t * (1.5 - 0.25 * next_inverse + t * (2.7 - next_inverse)));
    if (mask_any(has_small_shape)) // the upper tail is approximately exponential
        x = vec_select(has_small_shape, (scale + 0.2 * power * (1 - a)) * -log_fast_path(1 - power),
                       x);
    return vec_select(is_doubtful & vec_less(t, vec_splat(0.17)), scale * power * series, x);
}

// The quantile of a gamma whose shape is `a` plus a Poisson variable with the given mean. It uses
// the gamma with the same two moments or, where that is concentrated, the shifted gamma with the
// same three moments and a correction for the kurtosis.
VEC_INLINE Vec guess_noncentral_gamma_quantile(Vec u, Vec z, Vec a, Vec poisson_mean) {
    Vec mean = a + poisson_mean, variance = mean + poisson_mean;
    Mask is_shifted = vec_less(8 * variance, mean * mean);
    Vec scale = vec_select(is_shifted, variance + poisson_mean, variance) /
                vec_select(is_shifted, variance, mean);
    Vec shape = variance / (scale * scale);
    Vec x = mean + scale * (guess_gamma_quantile(u, z, shape) - shape);
    Vec kurtosis_excess = (variance + 2 * poisson_mean) / variance - scale * scale;
    Vec correction = 0.25 * kurtosis_excess * z * (z * z - 3) / vec_sqrt(variance);
    return vec_max(vec_select(is_shifted, x + correction, x), 1e-6 * mean);
}

// Approximate cumulants of log(G / center), for a gamma variable G with a shape of at least 1.
typedef struct {
    Vec k1, k2, k3, k4, k5;
} LogGammaCumulants;

// `r` is 1 / center, and `damped` is 1 / (center^2 + 0.4), where center = shape - 1/2.
VEC_INLINE LogGammaCumulants approximate_cumulants(Vec r, Vec damped) {
    Vec r2 = r * r;
    return (LogGammaCumulants){r2 * (1.0 / 24) * (1 - 0.18 * damped), r * (1 - damped * (1.0 / 12)),
                               r2 * (0.25 * damped - 1), r * r2 * (2 - damped),
                               r2 * r2 * (3.7 * damped - 6)};
}

// The odds of a beta quantile. Their logarithm is a difference of two log-gamma variables, and this
// is its Cornish-Fisher expansion.
VEC_INLINE Vec expand_beta_odds(Vec z, Vec a, Vec b) {
    Vec a_center = vec_max(a - 0.5, vec_splat(0.5)), b_center = vec_max(b - 0.5, vec_splat(0.5));
    Vec a_square = a_center * a_center + 0.4, b_square = b_center * b_center + 0.4;
    Vec a_product = a_center * a_square, b_product = b_center * b_square;
    Vec shared_inverse = 1 / (a_product * b_product); // one division serves for four reciprocals
    Vec a_inverse = shared_inverse * b_product, b_inverse = shared_inverse * a_product;
    LogGammaCumulants first = approximate_cumulants(a_inverse * a_square, a_inverse * a_center);
    LogGammaCumulants second = approximate_cumulants(b_inverse * b_square, b_inverse * b_center);

    Vec variance = first.k2 + second.k2, inverse = 1 / variance, z2 = z * z;
    Vec c3 = (first.k3 - second.k3) * inverse, c4 = (first.k4 + second.k4) * inverse;
    Vec c5 = (first.k5 - second.k5) * inverse;
    Vec order_2 = c4 * (z2 - 3) * (1.0 / 24) - c3 * c3 * (2 * z2 - 5) * (1.0 / 36);
    Vec order_3 = c5 * (z2 * (z2 - 6) + 3) * (1.0 / 120) -
                  c3 * c4 * (z2 * (z2 - 5) + 2) * (1.0 / 24) +
                  c3 * c3 * c3 * (z2 * (12 * z2 - 53) + 17) * (1.0 / 324);
    Vec y = first.k1 - second.k1 + c3 * (z2 - 1) * (1.0 / 6) + order_3 * inverse +
            z * vec_sqrt(variance) * (1 + order_2 * inverse);
    return a_center * (b_inverse * b_square) * exp_clamped(y);
}

// The odds of a beta quantile where a shape is below 1, from the power laws of the two tails.
// `lower` is the probability, and `upper` its complement.
static __attribute__((noinline)) Vec guess_skewed_beta_odds(Vec lower, Vec upper, Vec a, Vec b) {
    Mask is_flipped = vec_less(b, a); // so that the smaller shape is first
    Vec smaller = vec_min(a, b), larger = vec_max(a, b), total = a + b;
    Vec log_beta = lgamma_fast_path(a) + lgamma_fast_path(b) - lgamma_fast_path(total);
    Vec p = vec_select(is_flipped, upper, lower), q = vec_select(is_flipped, lower, upper);
    Vec near_zero = exp_clamped((log_fast_path(p * smaller) + log_beta) / smaller);
    Vec near_one = exp_clamped(-(log_fast_path(q * larger) + log_beta) / larger);
    Vec t = near_zero * total / (smaller + 1);
    Vec odds = vec_select(vec_less(t, vec_splat(0.8)) & vec_less(p * total, 1.05 * larger),
                          near_zero * (1 + t * (1 + 1.5 * t)),
                          vec_max(near_one - total / (larger + 1), near_zero));
    return vec_select(is_flipped, 1 / odds, odds);
}

// The odds of a beta quantile.
VEC_INLINE Vec guess_beta_odds(Vec lower, Vec upper, Vec z, Vec a, Vec b) {
    Vec odds = expand_beta_odds(z, a, b);
    Mask is_skewed = vec_less(vec_min(a, b), vec_splat(1));
    return mask_any(is_skewed)
               ? vec_select(is_skewed, guess_skewed_beta_odds(lower, upper, a, b), odds)
               : odds;
}

// T^2 / df, for df = 2b. With r = 1 / (df - 1/2), log(1 + T^2 / df) is approximately r z^2.
VEC_INLINE Vec guess_student_odds(Vec lower, Vec upper, Vec z, Vec b) {
    Vec r = 1 / (2 * b - 0.5), z2 = z * z;
    Vec correction = r * r * (z2 + 3) * (1.0 / 24) / (1 + r * r * (z2 + 6) * (1.0 / 14));
    Vec odds = expm1_fast_path(vec_min(vec_splat(700), vec_abs(r * z2 * (1 - correction))));
    Mask is_skewed = vec_less(b, vec_splat(0.75));
    return mask_any(is_skewed)
               ? vec_select(is_skewed, guess_skewed_beta_odds(lower, upper, vec_splat(0.5), b),
                            odds)
               : odds;
}
