// The range rules that the operation table names. Whatever a rule cannot prove is unknown.
#include "ir/passes/range_rules.h"

#include <float.h>
#include <math.h>

#include "ir/scalar.h"

// Relative outward rounding of interval ends, so that rounding error cannot hide a pole.
constexpr double ROUNDING_MARGIN = 8 * DBL_EPSILON;

// Integers up to this magnitude, and their sums, are exact.
constexpr double MAX_EXACT_INTEGER = 0x1p52;

// The operands of one application of a rule. All are finite.
typedef struct {
    Operation operation;
    Bounds a, b, c;
    bool is_square;
} RangeOperands;

Bounds bounds_from_interval(double low, double high) {
    return isfinite(low) && isfinite(high) ? (Bounds){true, false, low, high, INFINITY, 0}
                                           : UNKNOWN_BOUNDS;
}

Bounds bounds_from_constant(double value) {
    Bounds bounds = bounds_from_interval(value, value);
    bounds.is_integer = value == floor(value);
    return bounds;
}

// Returns the range [low, high] with the tails of `tails`, or with none if the range is finite.
static Bounds set_range(Bounds tails, double low, double high) {
    if (isfinite(low) && isfinite(high))
        return bounds_from_interval(low, high);
    return low <= high ? (Bounds){true, false, low, high, tails.moments, tails.growth}
                       : UNKNOWN_BOUNDS;
}

// Marks `bounds` as those of an integer if `is_integer`, and rounds the ends inward.
static Bounds set_integer(Bounds bounds, bool is_integer) {
    if (is_integer) {
        bounds.is_integer = true;
        bounds.low = ceil(bounds.low);
        bounds.high = floor(bounds.high);
    }
    return bounds;
}

static Bounds get_heavier_tails(Bounds a, Bounds b) {
    return (Bounds){.moments = fmin(a.moments, b.moments), .growth = fmax(a.growth, b.growth)};
}

// Returns the bounds of a value in [low, high] that is always one of `a` and `b`.
static Bounds bound_choice(Bounds a, Bounds b, double low, double high) {
    return set_integer(set_range(get_heavier_tails(a, b), low, high), a.is_integer && b.is_integer);
}

Bounds bounds_join(Bounds a, Bounds b) {
    return a.is_finite && b.is_finite ? bound_choice(a, b, fmin(a.low, b.low), fmax(a.high, b.high))
                                      : UNKNOWN_BOUNDS;
}

static Bounds bound_negation(Bounds a) {
    return a.is_finite ? bound_choice(a, a, -a.high, -a.low) : UNKNOWN_BOUNDS;
}

static Bounds bound_magnitude(Bounds a) {
    return bound_choice(a, a, fmax(0, fmax(a.low, -a.high)), fmax(-a.low, a.high));
}

// Returns a + b, moved by `margin` times the size of the terms unless the sum is exact.
static double add_ends(double a, double b, double margin) {
    bool is_exact = a == 0 || b == 0 || isinf(a + b) ||
                    (a == floor(a) && b == floor(b) && fmax(fabs(a), fabs(b)) <= MAX_EXACT_INTEGER);
    return is_exact ? a + b : a + b + margin * (fabs(a) + fabs(b));
}

static Bounds bound_sum(Bounds a, Bounds b) {
    if (!a.is_finite || !b.is_finite)
        return UNKNOWN_BOUNDS;
    return set_integer(set_range(get_heavier_tails(a, b), add_ends(a.low, b.low, -ROUNDING_MARGIN),
                                 add_ends(a.high, b.high, ROUNDING_MARGIN)),
                       a.is_integer && b.is_integer);
}

static Bounds bound_product(Bounds a, Bounds b, bool is_square) {
    if (!a.is_finite || !b.is_finite)
        return UNKNOWN_BOUNDS;
    if (is_square)
        a = b = bound_magnitude(a);
    double low = INFINITY, high = -INFINITY;
    for (int corner = 0; corner < 4; corner++) {
        double x = corner & 1 ? a.low : a.high, y = corner & 2 ? b.low : b.high;
        if (isfinite(x) && isfinite(y) && isinf(x * y))
            return UNKNOWN_BOUNDS; // overflow
        double value = x == 0 || y == 0 ? 0 : x * y;
        low = fmin(low, value);
        high = fmax(high, value);
    }
    Bounds tails = get_heavier_tails(a, b);
    if (a.growth > 0 && b.growth > 0) {
        // The margin keeps a product whose mean just fails to exist from being rounded above 1.
        tails.moments = (1 - ROUNDING_MARGIN) / (1 / a.moments + 1 / b.moments);
        tails.growth = a.growth + b.growth;
    }
    return set_integer(set_range(tails, low, high), a.is_integer && b.is_integer);
}

static Bounds bound_reciprocal(Bounds a) {
    return a.low > 0 || a.high < 0 ? bounds_from_interval(1 / a.high, 1 / a.low) : UNKNOWN_BOUNDS;
}

// Returns the bounds of the increasing `operation` of `a`, given its `tails`. Outside the domain of
// the operation an end is NaN, and the result is unknown.
static Bounds bound_increasing(Operation operation, Bounds a, Bounds tails) {
    double low = operation_evaluate(operation, (double[MAX_OPERANDS]){a.low}),
           high = operation_evaluate(operation, (double[MAX_OPERANDS]){a.high});
    if ((isinf(low) && isfinite(a.low)) || (isinf(high) && isfinite(a.high)))
        return UNKNOWN_BOUNDS; // a pole, or overflow
    return set_range(tails, low * (low > 0 ? 1 - ROUNDING_MARGIN : 1 + ROUNDING_MARGIN),
                     high * (high > 0 ? 1 + ROUNDING_MARGIN : 1 - ROUNDING_MARGIN));
}

// An exponential has every moment if its argument grows at most like a normal variable.
static Bounds bound_exponential(Operation operation, Bounds a) {
    Bounds tails = {.moments = INFINITY, .growth = a.growth > 0 ? INFINITY : 0};
    Bounds bounds = bound_increasing(operation, a, tails);
    return a.growth <= 1 || bounds.growth == 0 ? bounds : UNKNOWN_BOUNDS;
}

// The rules

// For an increasing function that grows at most linearly.
static Bounds range_increasing(const RangeOperands *x) {
    return bound_increasing(x->operation, x->a, x->a);
}

static Bounds range_rounding(const RangeOperands *x) {
    return set_integer(range_increasing(x), true);
}

static Bounds range_unknown([[maybe_unused]] const RangeOperands *x) {
    return UNKNOWN_BOUNDS;
}

static Bounds range_signed_unit([[maybe_unused]] const RangeOperands *x) {
    return bounds_from_interval(-1, 1);
}

static Bounds range_unit([[maybe_unused]] const RangeOperands *x) {
    return bounds_from_interval(0, 1);
}

static Bounds range_erfc([[maybe_unused]] const RangeOperands *x) {
    return bounds_from_interval(0, 2);
}

static Bounds range_angle([[maybe_unused]] const RangeOperands *x) {
    return bounds_from_interval(-M_PI, M_PI);
}

static Bounds range_acos(const RangeOperands *x) {
    return x->a.low >= -1 && x->a.high <= 1 ? bounds_from_interval(0, M_PI) : UNKNOWN_BOUNDS;
}

static Bounds range_tan(const RangeOperands *x) {
    return fmax(-x->a.low, x->a.high) < M_PI_2 * (1 - ROUNDING_MARGIN) ? range_increasing(x)
                                                                       : UNKNOWN_BOUNDS;
}

static Bounds range_negate(const RangeOperands *x) {
    return bound_negation(x->a);
}

static Bounds range_abs(const RangeOperands *x) {
    return bound_magnitude(x->a);
}

static Bounds range_exponential(const RangeOperands *x) {
    return bound_exponential(x->operation, x->a);
}

static Bounds range_cosh(const RangeOperands *x) {
    return bound_exponential(x->operation, bound_magnitude(x->a));
}

static Bounds range_add(const RangeOperands *x) {
    return bound_sum(x->a, x->b);
}

static Bounds range_subtract(const RangeOperands *x) {
    return bound_sum(x->a, bound_negation(x->b));
}

static Bounds range_multiply(const RangeOperands *x) {
    return bound_product(x->a, x->b, x->is_square);
}

static Bounds range_divide(const RangeOperands *x) {
    return bound_product(x->a, bound_reciprocal(x->b), false);
}

static Bounds range_modulo(const RangeOperands *x) {
    if (!(x->b.low > 0))
        return UNKNOWN_BOUNDS;
    bool is_integer = x->a.is_integer && x->b.is_integer;
    return set_integer(set_range(x->b, 0, x->b.high - is_integer), is_integer);
}

static Bounds range_power(const RangeOperands *x) {
    Bounds base = x->a;
    double exponent = x->b.low;
    if (exponent != x->b.high || (exponent != floor(exponent) && base.low < 0))
        return UNKNOWN_BOUNDS;
    if (exponent < 0)
        base = bound_reciprocal(base);
    if (!base.is_finite || exponent == 0)
        return UNKNOWN_BOUNDS;
    exponent = fabs(exponent);
    if (fmod(exponent, 2) == 0)
        base = bound_magnitude(base);
    Bounds tails = {.moments = base.moments / exponent, .growth = base.growth * exponent};
    return set_range(tails, pow(base.low, exponent), pow(base.high, exponent));
}

static Bounds range_hypot(const RangeOperands *x) {
    Bounds sum = bound_sum(bound_magnitude(x->a), bound_magnitude(x->b));
    return set_range(sum, 0, sum.high);
}

static Bounds range_min(const RangeOperands *x) {
    return bound_choice(x->a, x->b, fmin(x->a.low, x->b.low), fmin(x->a.high, x->b.high));
}

static Bounds range_max(const RangeOperands *x) {
    return bound_choice(x->a, x->b, fmax(x->a.low, x->b.low), fmax(x->a.high, x->b.high));
}

static Bounds range_comparison(const RangeOperands *x) {
    bool always_holds = (x->operation == OP_LESS && x->a.high < x->b.low) ||
                        (x->operation == OP_LESS_EQUAL && x->a.high <= x->b.low);
    return set_integer(bounds_from_interval(always_holds, 1), true);
}

static Bounds range_require(const RangeOperands *x) {
    return x->b.low > 0 ? x->a : UNKNOWN_BOUNDS;
}

static Bounds range_fma(const RangeOperands *x) {
    return bound_sum(range_multiply(x), x->c);
}

static Bounds range_fms(const RangeOperands *x) {
    return bound_sum(range_multiply(x), bound_negation(x->c));
}

static Bounds range_fnma(const RangeOperands *x) {
    return bound_sum(bound_negation(range_multiply(x)), x->c);
}

static Bounds range_where(const RangeOperands *x) {
    return bounds_join(x->b, x->c);
}

static Bounds (*const range_rules[OPERATION_COUNT])(const RangeOperands *) = {
#define X(constant, name, arity, cost, smoothness, range, ...) [constant] = range_##range,
    OPERATIONS(X)
#undef X
};

Bounds bounds_apply_operation(Operation operation, const Bounds *operands, bool is_square) {
    Bounds known[MAX_OPERANDS] = {};
    for (size_t i = 0; i < MIN(operations[operation].arity, MAX_OPERANDS); i++) {
        if (!operands[i].is_finite)
            return UNKNOWN_BOUNDS;
        known[i] = operands[i];
    }
    return range_rules[operation](
        &(RangeOperands){operation, known[0], known[1], known[2], is_square});
}
