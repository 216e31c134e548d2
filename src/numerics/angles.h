// The tangent and the inverse trigonometric functions, on one vector. Each reduces its argument to
// the domain of an odd minimax polynomial, and has an error of at most 4 ulp.
#pragma once

#include "numerics/elementary.h"

// Evaluates x + x^3 P(x^2), where `square` is x^2.
#define ODD_SERIES(x, square, array) vec_fma((x) * (square), VEC_POLYNOMIAL(square, array), x)

// tan(x) for |x| <= 2^20. Near an odd multiple of pi / 2, tan(x) = -1 / tan(r).
VEC_INLINE Vec tan_fast_path(Vec x) {
    Vec magnitude = vec_abs(x);
    Vec k =
        0.5 * (vec_fma(magnitude, vec_splat(M_2_PI), vec_splat(ROUNDING_SHIFT)) - ROUNDING_SHIFT);
    Vec r = reduce_angle(magnitude, k), r2 = r * r, tangent = ODD_SERIES(r, r2, TAN_SERIES);
    tangent = vec_select(vec_equal(k, vec_floor(k)), tangent, -1 / tangent);
    return tangent * vec_copy_sign(vec_splat(1), x);
}

// Returns asin(|x|) where |x| <= 1/2, and elsewhere acos(|x|) / 2 = asin(sqrt((1 - |x|) / 2)).
VEC_INLINE Vec asin_reduced(Vec x) {
    Mask is_small = is_abs_less_equal(x, 0.5);
    Vec square = vec_select(is_small, x * x, 0.5 * (1 - vec_abs(x)));
    Vec sine = vec_select(is_small, vec_abs(x), vec_sqrt(square));
    return ODD_SERIES(sine, square, ASIN_SERIES);
}

// asin(x) for every x; NaN outside [-1, 1].
VEC_INLINE Vec vec_asin(Vec x) {
    Vec angle = asin_reduced(x);
    return vec_copy_sign(vec_select(is_abs_less_equal(x, 0.5), angle, M_PI_2 - 2 * angle), x);
}

// acos(x) for every x; NaN outside [-1, 1].
VEC_INLINE Vec vec_acos(Vec x) {
    Vec angle = asin_reduced(x);
    return vec_select(is_abs_less_equal(x, 0.5), M_PI_2 - vec_copy_sign(angle, x),
                      vec_select(vec_less(x, vec_splat(0)), M_PI - 2 * angle, 2 * angle));
}

// atan(y / x) for y, x >= 0, of which at least one is finite and at least one is positive.
VEC_INLINE Vec atan_of_quotient(Vec y, Vec x) {
    Mask is_steep = vec_less(x, y);
    Vec ratio = vec_select(is_steep, x, y) / vec_select(is_steep, y, x), square = ratio * ratio;
    Vec angle = ODD_SERIES(ratio, square, ATAN_SERIES);
    return vec_select(is_steep, M_PI_2 - angle, angle);
}

// atan(x) for every x.
VEC_INLINE Vec vec_atan(Vec x) {
    return vec_copy_sign(atan_of_quotient(vec_abs(x), vec_splat(1)), x);
}

// Accepts operands whose magnitudes have a positive finite sum.
VEC_INLINE Mask atan2_is_in_fast_domain(Vec y, Vec x) {
    Vec sum = vec_abs(y) + vec_abs(x);
    return vec_less(vec_splat(0), sum) & vec_less(sum, vec_splat(INFINITY));
}

// atan2(y, x) on its fast domain.
VEC_INLINE Vec atan2_fast_path(Vec y, Vec x) {
    Vec angle = atan_of_quotient(vec_abs(y), vec_abs(x));
    return vec_copy_sign(vec_select(vec_less(x, vec_splat(0)), M_PI - angle, angle), y);
}
