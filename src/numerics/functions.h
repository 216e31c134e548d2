// Every operation of the IR, on one vector. Most arguments are in the fast domain and take inline
// code; special cases, such as infinities and huge angles, go to SLEEF. The error is at most 4 ulp.
// `operation` must be a compile-time constant, so that the switches are folded.
#pragma once

#include "numerics/angles.h"
#include "numerics/arithmetic.h"
#include "numerics/gaussian.h"
#include "numerics/log_gamma.h"
#include "numerics/power.h"
#include "numerics/vec_sleef.h"

// Returns the lanes whose operands `a` and `b` evaluate_fast_path accepts.
VEC_INLINE Mask is_in_fast_domain(Operation operation, Vec a, Vec b) {
    switch (operation) {
    case OP_CBRT:
        return cbrt_is_in_fast_domain(a);
    case OP_EXP:
    case OP_EXPM1:
    case OP_SINH:
    case OP_COSH:
    case OP_SOFTPLUS:
        return exp_is_in_fast_domain(a);
    case OP_LOG:
    case OP_LOG2:
    case OP_LOG10:
        return log_is_in_fast_domain(a);
    case OP_LOG1P:
        return log1p_is_in_fast_domain(a);
    case OP_SIN:
    case OP_COS:
    case OP_TAN:
        return angle_is_in_fast_domain(a);
    case OP_LGAMMA:
        return lgamma_is_in_fast_domain(a);
    case OP_POWER:
        return power_is_in_fast_domain(a, b);
    case OP_ROOT:
        return root_is_in_fast_domain(a, b);
    case OP_ATAN2:
        return atan2_is_in_fast_domain(a, b);
    case OP_HYPOT:
        return hypot_is_in_fast_domain(a, b);
    case OP_MODULO:
        return is_abs_less_equal(a / b, 0x1p50) & vec_less(vec_abs(b), vec_splat(INFINITY));
    default:
        return mask_not(mask_none());
    }
}

// Converts a `remainder` of either sign, with |remainder| < |b|, to one with the sign of `b`, as
// Python does. Where the sum rounds to a finite `b`, it is moved one ulp toward 0, to stay in
// range.
VEC_INLINE Vec adjust_remainder_sign(Vec remainder, Vec b) {
    Vec sum = remainder + b;
    sum = vec_select(vec_equal(sum - b, vec_splat(0)), vec_from_bits(vec_to_bits(b) - 1), sum);
    return vec_select(vec_less(remainder * vec_copy_sign(vec_splat(1), b), vec_splat(0)), sum,
                      remainder);
}

// sinh(x) for |x| <= 707, from expm1(|x|).
VEC_INLINE Vec sinh_fast_path(Vec x) {
    Vec expm1_value = expm1_fast_path(vec_abs(x));
    return vec_copy_sign(0.5 * (expm1_value + expm1_value / (expm1_value + 1)), x);
}

// cosh(x) for |x| <= 707, from exp(|x|).
VEC_INLINE Vec cosh_fast_path(Vec x) {
    Vec exp_value = exp_fast_path(vec_abs(x));
    return vec_fma(exp_value, vec_splat(0.5), 0.5 / exp_value);
}

// log(1 + exp(x)) for |x| <= 707, as max(x, 0) + log1p(exp(-|x|)) with a rational log1p.
VEC_INLINE Vec softplus_fast_path(Vec x) {
    Vec e = exp_fast_path(-vec_abs(x));
    return vec_max(vec_splat(0), x) + vec_fma(e * e, VEC_RATIONAL(e, LOG1P_FRACTION), e);
}

// tanh(x) for every x, from expm1(2|x|). It rounds to 1 before |x| = 20.
VEC_INLINE Vec vec_tanh(Vec x) {
    Vec magnitude = vec_min(vec_splat(20), vec_abs(x)),
        expm1_value = expm1_fast_path(magnitude + magnitude);
    return vec_copy_sign(expm1_value / (expm1_value + 2), x);
}

// Applies `operation` to as many of `a`, `b` and `c` as it takes. The result is unspecified in
// lanes outside the fast domain.
VEC_INLINE Vec evaluate_fast_path(Operation operation, Vec a, Vec b, Vec c) {
    switch (operation) {
    case OP_CBRT:
        return cbrt_fast_path(a);
    case OP_EXP:
        return exp_low_degree(a);
    case OP_EXPM1:
        return expm1_fast_path(a);
    case OP_LOG:
        return log_fast_path(a);
    case OP_LOG1P:
        return log1p_fast_path(a);
    case OP_LOG2:
        return log2_fast_path(a);
    case OP_LOG10:
        return log10_fast_path(a);
    case OP_SIN:
        return sin_fast_path(a);
    case OP_COS:
        return cos_fast_path(a);
    case OP_TAN:
        return tan_fast_path(a);
    case OP_ASIN:
        return vec_asin(a);
    case OP_ACOS:
        return vec_acos(a);
    case OP_ATAN:
        return vec_atan(a);
    case OP_SINH:
        return sinh_fast_path(a);
    case OP_COSH:
        return cosh_fast_path(a);
    case OP_TANH:
        return vec_tanh(a);
    case OP_ERF:
        return vec_erf(a);
    case OP_ERFC:
        return vec_erfc(a);
    case OP_LGAMMA:
        return lgamma_fast_path(a);
    case OP_SOFTPLUS:
        return softplus_fast_path(a);
    case OP_NORMAL_PDF:
        return vec_normal_pdf(a);
    case OP_NORMAL_CDF:
        return vec_normal_cdf(a);
    case OP_MODULO:
        return adjust_remainder_sign(vec_fma(-vec_round(a / b), b, a), b);
    case OP_POWER:
        return power_fast_path(a, b);
    case OP_ROOT:
        return root_fast_path(a, b);
    case OP_ATAN2:
        return atan2_fast_path(a, b);
    case OP_HYPOT:
        return hypot_fast_path(a, b);
    default:
        return evaluate_arithmetic(operation, a, b, c);
    }
}

// exp(|x|) / 2, computed as a square so that it overflows only where the result does.
VEC_INLINE Vec half_exp_of_abs(Vec x) {
    Vec root = SLEEF_1(exp, u10, 0.5 * vec_abs(x));
    return 0.5 * root * root;
}

// Applies `operation` in lanes outside the fast domain. The result is unspecified in the others.
VEC_INLINE Vec evaluate_special_case(Operation operation, Vec a, Vec b) {
    switch (operation) {
    case OP_CBRT:
        return SLEEF_1(cbrt, u10, a);
    case OP_EXP:
        return vec_exp(a);
    case OP_EXPM1:
        return vec_exp(a) - 1;
    case OP_SINH:
        return vec_copy_sign(half_exp_of_abs(a), a);
    case OP_COSH:
        return half_exp_of_abs(a);
    case OP_SOFTPLUS:
        return vec_max(vec_splat(0), a) + vec_exp(-vec_abs(a));
    case OP_LOG:
        return SLEEF_1(log, u10, a);
    case OP_LOG2:
        return SLEEF_1(log2, u10, a);
    case OP_LOG10:
        return SLEEF_1(log10, u10, a);
    case OP_LOG1P:
        return SLEEF_1(log, u10, a + 1);
    case OP_SIN:
        return SLEEF_1(sin, u10, a);
    case OP_COS:
        return SLEEF_1(cos, u10, a);
    case OP_TAN:
        return SLEEF_1(tan, u10, a);
    case OP_ATAN2:
        return SLEEF_2(atan2, u35, a, b);
    case OP_LGAMMA:
        return SLEEF_1(lgamma, u10, a);
    case OP_POWER:
    case OP_ROOT:
        return propagate_nan(a, propagate_nan(b, SLEEF_2(pow, u10, a, b)));
    case OP_HYPOT:
        return propagate_nan(a, propagate_nan(b, SLEEF_2(hypot, u35, a, b)));
    case OP_MODULO:
        return adjust_remainder_sign(vec_fmod(a, b), b);
    default:
        return a;
    }
}

// Applies `operation` to any operands. The path is chosen per lane, so a lane's bits depend neither
// on the other lanes nor on the vector width.
VEC_INLINE Vec evaluate_operation(Operation operation, Vec a, Vec b, Vec c) {
    Mask is_fast = is_in_fast_domain(operation, a, b);
    Vec value = evaluate_fast_path(operation, a, b, c);
    return mask_all(is_fast) ? value
                             : vec_select(is_fast, value, evaluate_special_case(operation, a, b));
}
