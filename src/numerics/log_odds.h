// The last steps of the conversions between log-odds, probabilities and standard normal scores,
// which accept every argument. The error is at most 1e-15 max(1, |result|), and 4 ulp for a
// probability.
#pragma once

#include "numerics/elementary.h"

// Beyond this score the normal tail probability approaches underflow, and is handled in logarithms.
constexpr double FAR_SCORE = 37.0;
constexpr double FAR_LOG_ODDS = 690.0;

enum { FAR_SCORE_ITERATIONS = 5 };

static CONSTANT_ARRAY double MILLS_SERIES[] = {10395, -945, 105, -15, 3, -1, 1};

// Returns -log P(Z > z) - z^2 / 2 for 36 < z < 1e155, by the asymptotic series of Mills' ratio.
// The truncation error is below 1e-15.
VEC_INLINE Vec compute_far_tail_correction(Vec z) {
    const double sqrt_two_pi = 2.5066282746310002;
    Vec inverse = 1 / z;
    return log_fast_path(z * sqrt_two_pi / VEC_POLYNOMIAL(inverse * inverse, MILLS_SERIES));
}

// Returns the probability with log-odds `s`. `tail` is the smaller of it and its complement.
VEC_INLINE Vec tail_to_probability(Vec s, Vec tail) {
    return vec_select(vec_less(vec_splat(0), s), 1 - tail, tail);
}

// Returns the normal score with log-odds `s`. `z` is the normal quantile of the smaller tail.
VEC_INLINE Vec finish_normal_score(Vec s, Vec z) {
    Vec magnitude = vec_abs(s);
    Mask is_far =
        vec_less(vec_splat(FAR_LOG_ODDS), magnitude) & vec_less(magnitude, vec_splat(INFINITY));
    if (mask_any(is_far)) { // a fixed-point iteration that contracts by 1 / z^2
        Vec far_score = M_SQRT2 * vec_sqrt(magnitude);
        for (int iteration = 0; iteration < FAR_SCORE_ITERATIONS; iteration++)
            far_score = M_SQRT2 * vec_sqrt(magnitude - compute_far_tail_correction(far_score));
        z = vec_select(is_far, far_score, z);
    }
    return vec_copy_sign(z, s);
}

// Returns the log-odds of the normal score `z`. `s` is the log-odds of normal_cdf(-|z|).
VEC_INLINE Vec finish_normal_log_odds(Vec z, Vec s) {
    Vec magnitude = vec_abs(z);
    Mask is_far = vec_less(vec_splat(FAR_SCORE), magnitude) & is_abs_less_equal(z, 1e155);
    if (mask_any(is_far))
        s = vec_select(is_far, vec_fma(0.5 * z, z, compute_far_tail_correction(magnitude)), s);
    return vec_copy_sign(s, z);
}
