// The operations of the IR. Where the CPU calls SLEEF, the result is one that mathematics fixes, or
// else NaN, which makes the CPU recompute the block.
#define SLEEF_1(name, ulps, a) get_exact_##name(a)
#define SLEEF_2(name, ulps, a, b) get_exact_##name(a, b)

#define get_exact_sin(x) vec_splat(NAN)
#define get_exact_cos(x) vec_splat(NAN)
#define get_exact_tan(x) vec_splat(NAN)
#define get_exact_atan2(y, x) vec_splat(NAN)
#define get_exact_log2 get_exact_log
#define get_exact_log10 get_exact_log
#define vec_fmod(a, b) vec_splat(NAN)

VEC_INLINE double get_exact_exp(double x) {
    return x > 710 ? vec_splat(INFINITY) : vec_splat(NAN);
}

VEC_INLINE double get_exact_log(double x) {
    return x == 0 ? vec_splat(-INFINITY) : x == INFINITY ? x : vec_splat(NAN);
}

VEC_INLINE double get_exact_cbrt(double x) {
    return x == 0 ? x : vec_splat(NAN);
}

VEC_INLINE double get_exact_lgamma(double x) {
    return x == 0 ? vec_splat(INFINITY) : vec_splat(NAN);
}

VEC_INLINE double get_exact_hypot(double a, double b) {
    return a == 0 && b == 0 ? 0 : vec_splat(NAN);
}

// Integer powers of integers, where the result is representable: by repeated squaring.
NOT_INLINE double get_exact_pow(double base, double exponent) {
    if (base != rint(base) || exponent != rint(exponent) || !(fabs(exponent) < 0x1p31))
        return NAN;
    double power = 1;
    for (uint bits = (uint)fabs(exponent); bits; bits >>= 1, base *= base)
        power *= bits & 1 ? base : 1;
    bool is_power_of_two = as_ulong(power) << 12 == 0 && power != 0;
    if (!(fabs(power) < 0x1p53) || (exponent < 0 && !is_power_of_two))
        return NAN;
    return exponent < 0 ? 1 / power : power;
}

#include "numerics/functions.h"
#include "numerics/normal_quantile.h"

// The normal quantile of any `p`. The work-items of a warp run both formulas, so draws do not use
// this.
VEC_INLINE double compute_normal_quantile(double p) {
    return is_in_normal_tail(p) ? compute_tail_quantile(p, compute_tail_radius(p))
                                : compute_central_quantile(p);
}

// Applies `operation`, a compile-time constant, to as many operands as it takes.
VEC_INLINE double apply_operation(Operation operation, double a, double b) {
    return operation == OP_NORMAL_QUANTILE ? compute_normal_quantile(a)
           : operation == OP_EXP ? vec_exp(a) // the same bits, without a branch
                                           : evaluate_operation(operation, a, b, 0);
}
