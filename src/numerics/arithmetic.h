// The operations that take a few instructions, on one vector. Each is exact or correctly rounded.
// The tile interpreter evaluates them in registers.
#pragma once

#include "numerics/operations.h"
#include "numerics/vec.h"

// Returns `x` in the lanes where it is NaN, and `result` in the others.
VEC_INLINE Vec propagate_nan(Vec x, Vec result) {
    return vec_select(vec_is_nan(x), x, result);
}

// Returns 1 where `comparison` of `a` and `b` is true, 0 where it is false, and NaN where an
// operand is NaN.
VEC_INLINE Vec comparison_to_number(Mask comparison, Vec a, Vec b) {
    return propagate_nan(a, propagate_nan(b, vec_select(comparison, vec_splat(1), vec_splat(0))));
}

// Returns `if_true` where `condition` is nonzero, `if_false` where it is 0, and NaN where it is
// NaN.
VEC_INLINE Vec select_by_number(Vec condition, Vec if_true, Vec if_false) {
    return propagate_nan(condition,
                         vec_select(vec_equal(condition, vec_splat(0)), if_false, if_true));
}

// Applies `operation` to as many of `a`, `b` and `c` as it takes. `operation` must be a
// compile-time constant, so that the switch is folded.
VEC_INLINE Vec evaluate_arithmetic(Operation operation, Vec a, Vec b, Vec c) {
    switch (operation) {
    case OP_NEGATE:
        return -a;
    case OP_ABS:
        return vec_abs(a);
    case OP_SIGN:
        return vec_select(vec_less(vec_splat(0), vec_abs(a)), vec_copy_sign(vec_splat(1), a), a);
    case OP_FLOOR:
        return vec_floor(a);
    case OP_CEIL:
        return vec_ceil(a);
    case OP_ROUND:
        return vec_round(a);
    case OP_SQRT:
        return vec_sqrt(a);
    case OP_ADD:
        return a + b;
    case OP_SUBTRACT:
        return a - b;
    case OP_MULTIPLY:
        return a * b;
    case OP_CHAIN:
        return vec_select(vec_equal(a, vec_splat(0)) | vec_equal(b, vec_splat(0)), vec_splat(0),
                          a * b);
    case OP_DIVIDE:
        return a / b;
    case OP_MIN:
        return propagate_nan(a, vec_min(a, b));
    case OP_MAX:
        return propagate_nan(a, vec_max(a, b));
    case OP_LESS:
        return comparison_to_number(vec_less(a, b), a, b);
    case OP_LESS_EQUAL:
        return comparison_to_number(vec_less_equal(a, b), a, b);
    case OP_EQUAL:
        return comparison_to_number(vec_equal(a, b), a, b);
    case OP_NOT_EQUAL:
        return comparison_to_number(mask_not(vec_equal(a, b)), a, b);
    case OP_REQUIRE:
        return select_by_number(b, a, vec_splat(NAN));
    case OP_FMA:
        return vec_fma(a, b, c);
    case OP_FMS:
        return vec_fma(a, b, -c);
    case OP_FNMA:
        return vec_fma(-a, b, c);
    case OP_WHERE:
        return select_by_number(a, b, c);
    default:
        unreachable();
    }
}
