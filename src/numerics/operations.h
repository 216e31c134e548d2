// The operation table: every property of every scalar operation. A NaN operand gives NaN, except in
// the branch that OP_WHERE discards.
#pragma once

// The regularity of a function, from best to worst. A function that saturates to the last bit, such
// as tanh, counts as kinked: it is numerically a clip.
typedef enum { SMOOTHNESS_SMOOTH, SMOOTHNESS_KINKED, SMOOTHNESS_DISCONTINUOUS } Smoothness;

// The columns are:
// - the enumerator, the name in messages, and the arity;
// - the estimated cost of one value in picoseconds. Costs determine chunk bounds, so changing one
//   raises NUMERICS_VERSION;
// - the Smoothness;
// - the names of the range, symmetry, derivative and margin rules, which the passes in ir/passes
//   expand to their functions. A margin is a value whose zero is a branch point or a pole.
// No column has a default: a row that lacks one, or names an undefined rule, does not compile.
//
// OP_MODULO has the sign of the divisor. OP_ROOT is OP_POWER for exponents of magnitude at most 1.
// A comparison gives 0 or 1. OP_REQUIRE is b != 0 ? a : NaN, and OP_WHERE is a != 0 ? b : c.
// OP_CHAIN is the product of the chain rule: 0 if either factor is 0, even if the other is NaN.
// OP_FMA, OP_FMS and OP_FNMA are a * b + c, a * b - c and c - a * b, rounded once.
#define OPERATIONS(X)                                                                              \
    X(OP_NEGATE, "-", 1, 30, SMOOTH, negate, negate, negate, none)                                 \
    X(OP_ABS, "abs", 1, 30, KINKED, abs, even, abs, first)                                         \
    X(OP_SIGN, "sign", 1, 80, DISCONTINUOUS, signed_unit, odd, zero, first)                        \
    X(OP_FLOOR, "floor", 1, 30, DISCONTINUOUS, rounding, none, zero, integer)                      \
    X(OP_CEIL, "ceil", 1, 30, DISCONTINUOUS, rounding, none, zero, integer)                        \
    X(OP_ROUND, "round", 1, 30, DISCONTINUOUS, rounding, odd, zero, round)                         \
    X(OP_SQRT, "sqrt", 1, 250, SMOOTH, increasing, none, sqrt, first)                              \
    X(OP_CBRT, "cbrt", 1, 750, SMOOTH, increasing, odd, cbrt, first)                               \
    X(OP_EXP, "exp", 1, 250, SMOOTH, exponential, none, exp, none)                                 \
    X(OP_EXPM1, "expm1", 1, 250, SMOOTH, exponential, none, expm1, none)                           \
    X(OP_LOG, "log", 1, 250, SMOOTH, increasing, none, log, first)                                 \
    X(OP_LOG1P, "log1p", 1, 300, SMOOTH, increasing, none, log1p, log1p)                           \
    X(OP_LOG2, "log2", 1, 250, SMOOTH, increasing, none, log2, first)                              \
    X(OP_LOG10, "log10", 1, 600, SMOOTH, increasing, none, log10, first)                           \
    X(OP_SIN, "sin", 1, 250, SMOOTH, signed_unit, sin, sin, none)                                  \
    X(OP_COS, "cos", 1, 250, SMOOTH, signed_unit, cos, cos, none)                                  \
    X(OP_TAN, "tan", 1, 450, SMOOTH, tan, odd, tan, tan)                                           \
    X(OP_ASIN, "asin", 1, 400, SMOOTH, increasing, odd, asin, asin)                                \
    X(OP_ACOS, "acos", 1, 450, SMOOTH, acos, none, acos, asin)                                     \
    X(OP_ATAN, "atan", 1, 550, SMOOTH, increasing, odd, atan, none)                                \
    X(OP_SINH, "sinh", 1, 350, SMOOTH, exponential, odd, sinh, none)                               \
    X(OP_COSH, "cosh", 1, 300, SMOOTH, cosh, even, cosh, none)                                     \
    X(OP_TANH, "tanh", 1, 400, KINKED, increasing, odd, tanh, none)                                \
    X(OP_ERF, "erf", 1, 1000, KINKED, increasing, odd, erf, none)                                  \
    X(OP_ERFC, "erfc", 1, 700, KINKED, erfc, erfc, erfc, none)                                     \
    X(OP_LGAMMA, "lgamma", 1, 850, SMOOTH, unknown, none, lgamma, first)                           \
    X(OP_SOFTPLUS, "softplus", 1, 500, KINKED, increasing, none, softplus, none)                   \
    X(OP_NORMAL_PDF, "normal_pdf", 1, 350, SMOOTH, unit, even, normal_pdf, none)                   \
    X(OP_NORMAL_CDF, "normal_cdf", 1, 700, KINKED, unit, normal_cdf, normal_cdf, none)             \
    X(OP_NORMAL_QUANTILE, "normal_quantile", 1, 400, SMOOTH, increasing, normal_quantile,          \
      normal_quantile, normal_quantile)                                                            \
    X(OP_ADD, "+", 2, 30, SMOOTH, add, add, add, none)                                             \
    X(OP_SUBTRACT, "-", 2, 30, SMOOTH, subtract, subtract, subtract, none)                         \
    X(OP_MULTIPLY, "*", 2, 30, SMOOTH, multiply, multiply, multiply, none)                         \
    X(OP_DIVIDE, "/", 2, 150, SMOOTH, divide, divide, divide, second)                              \
    X(OP_MODULO, "%", 2, 150, DISCONTINUOUS, modulo, none, modulo, modulo)                         \
    X(OP_POWER, "^", 2, 1000, SMOOTH, power, power, power, power)                                  \
    X(OP_ROOT, "^", 2, 700, SMOOTH, power, none, power, power)                                     \
    X(OP_ATAN2, "atan2", 2, 750, DISCONTINUOUS, angle, none, atan2, hypot)                         \
    X(OP_HYPOT, "hypot", 2, 400, SMOOTH, hypot, none, hypot, hypot)                                \
    X(OP_MIN, "min", 2, 50, KINKED, min, none, extremum, difference)                               \
    X(OP_MAX, "max", 2, 50, KINKED, max, none, extremum, difference)                               \
    X(OP_LESS, "<", 2, 80, DISCONTINUOUS, comparison, less, zero, difference)                      \
    X(OP_LESS_EQUAL, "<=", 2, 80, DISCONTINUOUS, comparison, less, zero, difference)               \
    X(OP_EQUAL, "==", 2, 80, DISCONTINUOUS, comparison, none, zero, difference)                    \
    X(OP_NOT_EQUAL, "!=", 2, 80, DISCONTINUOUS, comparison, none, zero, difference)                \
    X(OP_REQUIRE, "require", 2, 80, SMOOTH, require, require, require, none)                       \
    X(OP_CHAIN, "*", 2, 45, SMOOTH, multiply, multiply, multiply, none)                            \
    X(OP_FMA, "+", 3, 40, SMOOTH, fma, fma, fma, none)                                             \
    X(OP_FMS, "-", 3, 40, SMOOTH, fms, fms, fms, none)                                             \
    X(OP_FNMA, "-", 3, 40, SMOOTH, fnma, fnma, fnma, none)                                         \
    X(OP_WHERE, "where", 3, 80, DISCONTINUOUS, where, where, where, none)

typedef enum {
#define X(enumerator, name, arity, cost, smoothness, range, symmetry, derivative, margin)          \
    enumerator,
    OPERATIONS(X)
#undef X
        OPERATION_COUNT
} Operation;

enum { MAX_OPERANDS = 3 };

#ifndef __OPENCL_C_VERSION__
// The columns of the table that are plain values.
typedef struct {
    const char *name;
    unsigned arity;
    unsigned picoseconds;
    Smoothness smoothness;
} OperationInfo;

extern const OperationInfo operations[OPERATION_COUNT];
#endif
