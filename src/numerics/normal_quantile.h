// The standard normal quantile, for 0 <= p <= 1, by minimax rational functions. The relative error
// is at most 1e-15, and the result is exactly odd about 1/2.
#pragma once

#include "numerics/elementary.h"

// Returns the lanes that need compute_tail_quantile, which are 3.7% of uniform inputs.
VEC_INLINE Mask is_in_normal_tail(Vec p) {
    return vec_less(vec_fma(-p, p, p), vec_splat(QUANTILE_EDGE));
}

// The quantile of p outside the tails. The rational function of p (1 - p) is a correction to
// QUANTILE_MIDDLE, which attenuates its rounding error.
VEC_INLINE Vec compute_central_quantile(Vec p) {
    Vec t = vec_fma(-p, p, p);
    Vec correction = vec_divide_moderate(ADAPTED_POLYNOMIAL(t, QUANTILE_CENTRE_NUMERATOR),
                                         ADAPTED_POLYNOMIAL(t, QUANTILE_CENTRE_DENOMINATOR));
    return (p - 0.5) * (QUANTILE_MIDDLE + correction);
}

// Returns sqrt(-2 log min(p, 1 - p)).
VEC_INLINE Vec compute_tail_radius(Vec p) {
    LogReduction reduction =
        reduce_log_argument(vec_min(1 - p, p) * 0x1p60); // normalizes subnormals
    reduction.k -= 60;
    return vec_sqrt(-2 * log_from_reduction(reduction));
}

// The quantile of a tail probability p with radius r: infinite at 0 and 1, and NaN outside [0, 1].
VEC_INLINE Vec compute_tail_quantile(Vec p, Vec r) {
    Vec z = r - VEC_RATIONAL(r, QUANTILE_TAIL);
    Mask is_near_tail = vec_less_equal(r, vec_splat(QUANTILE_FAR));
    Vec tail_probability = vec_min(1 - p, p);
    Mask is_interior = vec_less(vec_splat(0), tail_probability);
    if (__builtin_expect(!mask_all(is_near_tail & is_interior), 0)) {
        Vec limit = vec_select(vec_equal(tail_probability, vec_splat(0)), vec_splat(INFINITY),
                               vec_splat(NAN));
        z = vec_select(is_near_tail, z, r - VEC_RATIONAL(r, QUANTILE_FAR_TAIL));
        z = vec_select(is_interior, z, limit);
    }
    return vec_copy_sign(z, p - 0.5);
}
