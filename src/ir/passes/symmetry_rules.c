// The symmetry rules that the operation table names.
#include "ir/passes/symmetry_rules.h"

#include <float.h>
#include <math.h>

#include "ir/scalar.h"

// Beyond this, a shift in multiples of pi is too inaccurate to give an exact symmetry.
constexpr double MAX_HALF_TURNS = 1e6;

static bool has_center(Symmetry x) {
    return x.kind == SYMMETRY_ODD || x.kind == SYMMETRY_CONSTANT;
}

// Returns a + b, or NaN if it is rounded.
static double add_exactly(double a, double b) {
    double sum = a + b;
    return sum - a == b && sum - b == a ? sum : NAN;
}

// Returns a * b, or NaN if it is rounded. Zero times an unknown value is zero.
static double multiply_exactly(double a, double b) {
    double product = a * b;
    if (a == 0 || b == 0)
        return 0;
    return isnormal(product) && fma(a, b, -product) == 0 ? product : NAN;
}

Symmetry symmetry_join(Symmetry a, Symmetry b) {
    double value = a.value == b.value ? a.value : NAN;
    if (a.kind == b.kind)
        return (Symmetry){a.kind, a.is_atomless && b.is_atomless, value};
    if (has_center(a) && has_center(b))
        return symmetry_from_kind(SYMMETRY_ODD, value);
    return symmetry_is_even(a) && symmetry_is_even(b) ? symmetry_from_kind(SYMMETRY_EVEN, 0)
                                                      : NO_SYMMETRY;
}

Symmetry symmetry_select(Symmetry selector, Symmetry candidates) {
    bool has_common_center = has_center(candidates) && !isnan(candidates.value);
    if (selector.kind == SYMMETRY_CONSTANT ||
        (candidates.kind == SYMMETRY_CONSTANT && has_common_center))
        return candidates;
    if (selector.kind != SYMMETRY_EVEN)
        return NO_SYMMETRY;
    if (symmetry_is_even(candidates))
        return symmetry_from_kind(SYMMETRY_EVEN, 0);
    return has_common_center ? symmetry_from_kind(SYMMETRY_ODD, candidates.value) : NO_SYMMETRY;
}

static Symmetry derive_sum(Symmetry a, Symmetry b) {
    if (a.kind == SYMMETRY_CONSTANT && b.kind == SYMMETRY_CONSTANT)
        return symmetry_from_kind(SYMMETRY_CONSTANT, a.value + b.value);
    if (has_center(a) && has_center(b)) {
        bool is_atomless = a.kind == SYMMETRY_CONSTANT
                               ? b.is_atomless
                               : b.kind == SYMMETRY_CONSTANT && a.is_atomless;
        return (Symmetry){SYMMETRY_ODD, is_atomless, add_exactly(a.value, b.value)};
    }
    if (a.kind == SYMMETRY_SHIFTED && symmetry_is_even(b))
        return a;
    if (b.kind == SYMMETRY_SHIFTED && symmetry_is_even(a))
        return b;
    return symmetry_is_even(a) && symmetry_is_even(b) ? symmetry_from_kind(SYMMETRY_EVEN, 0)
                                                      : NO_SYMMETRY;
}

// `factor` is NaN if it is deterministic but unknown, and then it may be 0.
static Symmetry derive_scaled(double factor, Symmetry x) {
    if (factor == 0)
        return symmetry_from_kind(SYMMETRY_CONSTANT, 0);
    x.is_atomless &= !isnan(factor);
    x.value = x.kind == SYMMETRY_ODD ? multiply_exactly(factor, x.value) : factor * x.value;
    return x;
}

static Symmetry derive_difference(Symmetry a, Symmetry b) {
    return derive_sum(a, derive_scaled(-1, b));
}

// Returns the symmetry of a product or a quotient from the parities of its operands.
static Symmetry combine_parities(Symmetry a, Symmetry b) {
    bool is_a_odd = symmetry_is_odd_about(a, 0), is_b_odd = symmetry_is_odd_about(b, 0);
    if (!(is_a_odd || symmetry_is_even(a)) || !(is_b_odd || symmetry_is_even(b)))
        return NO_SYMMETRY;
    return symmetry_from_kind(is_a_odd == is_b_odd ? SYMMETRY_EVEN : SYMMETRY_ODD, 0);
}

// Returns `kind` and `value` if the operand x[0] is odd about 0.
static Symmetry map_odd_operand(const Symmetry *x, SymmetryKind kind, double value) {
    return symmetry_is_odd_about(x[0], 0) ? symmetry_from_kind(kind, value) : NO_SYMMETRY;
}

// Returns the symmetry of the sine or cosine of an angle that the mirror moves by `shift`. A shift
// within 2 ulp of a multiple of pi counts as that multiple, because the model's `pi` is rounded.
static Symmetry derive_shifted_angle(double shift) {
    double half_turns = round(shift / M_PI);
    if (fabs(half_turns) > MAX_HALF_TURNS ||
        !(fabs(shift - half_turns * M_PI) <= 2 * DBL_EPSILON * fabs(shift)))
        return NO_SYMMETRY;
    return symmetry_from_kind(fmod(half_turns, 2) == 0 ? SYMMETRY_EVEN : SYMMETRY_ODD, 0);
}

// The rules. None needs to detect that a function of even operands is even.

static Symmetry symmetry_none([[maybe_unused]] const Symmetry *x) {
    return NO_SYMMETRY;
}

static Symmetry symmetry_odd(const Symmetry *x) {
    return map_odd_operand(x, SYMMETRY_ODD, 0);
}

static Symmetry symmetry_even(const Symmetry *x) {
    return map_odd_operand(x, SYMMETRY_EVEN, 0);
}

static Symmetry symmetry_sin(const Symmetry *x) {
    return x[0].kind == SYMMETRY_SHIFTED ? derive_shifted_angle(x[0].value) : symmetry_odd(x);
}

static Symmetry symmetry_cos(const Symmetry *x) {
    return x[0].kind == SYMMETRY_SHIFTED ? derive_shifted_angle(x[0].value) : symmetry_even(x);
}

static Symmetry symmetry_erfc(const Symmetry *x) {
    return map_odd_operand(x, SYMMETRY_ODD, 1);
}

static Symmetry symmetry_normal_cdf(const Symmetry *x) {
    return map_odd_operand(x, SYMMETRY_ODD, 0.5);
}

static Symmetry symmetry_normal_quantile(const Symmetry *x) {
    return symmetry_is_odd_about(x[0], 0.5) ? (Symmetry){SYMMETRY_ODD, x[0].is_atomless, 0}
                                            : NO_SYMMETRY;
}

static Symmetry symmetry_negate(const Symmetry *x) {
    return derive_scaled(-1, x[0]);
}

static Symmetry symmetry_add(const Symmetry *x) {
    return derive_sum(x[0], x[1]);
}

static Symmetry symmetry_subtract(const Symmetry *x) {
    return derive_difference(x[0], x[1]);
}

static Symmetry symmetry_multiply(const Symmetry *x) {
    if (x[0].kind == SYMMETRY_CONSTANT)
        return derive_scaled(x[0].value, x[1]);
    return x[1].kind == SYMMETRY_CONSTANT ? derive_scaled(x[1].value, x[0])
                                          : combine_parities(x[0], x[1]);
}

static Symmetry symmetry_divide(const Symmetry *x) {
    if (x[1].kind != SYMMETRY_CONSTANT)
        return combine_parities(x[0], x[1]);
    Symmetry quotient = x[0];
    double value = x[0].value == 0 ? 0 : x[0].value / x[1].value;
    bool is_exact = multiply_exactly(value, x[1].value) == x[0].value;
    quotient.value = quotient.kind != SYMMETRY_ODD || is_exact ? value : NAN;
    return quotient;
}

static Symmetry symmetry_power(const Symmetry *x) {
    if (x[1].kind != SYMMETRY_CONSTANT || x[1].value != floor(x[1].value))
        return NO_SYMMETRY;
    return fmod(x[1].value, 2) == 0 ? symmetry_even(x) : symmetry_odd(x);
}

static Symmetry symmetry_less(const Symmetry *x) {
    Symmetry margin = derive_difference(x[0], x[1]);
    return symmetry_is_odd_about(margin, 0) && margin.is_atomless
               ? symmetry_from_kind(SYMMETRY_ODD, 0.5)
               : NO_SYMMETRY;
}

// The range analysis has proved that the condition holds.
static Symmetry symmetry_require(const Symmetry *x) {
    return x[0];
}

static Symmetry symmetry_fma(const Symmetry *x) {
    return derive_sum(symmetry_multiply(x), x[2]);
}

static Symmetry symmetry_fms(const Symmetry *x) {
    return derive_difference(symmetry_multiply(x), x[2]);
}

static Symmetry symmetry_fnma(const Symmetry *x) {
    return derive_difference(x[2], symmetry_multiply(x));
}

static Symmetry symmetry_where(const Symmetry *x) {
    return symmetry_select(x[0], symmetry_join(x[1], x[2]));
}

static Symmetry (*const symmetry_rules[OPERATION_COUNT])(const Symmetry *) = {
#define X(constant, name, arity, cost, smoothness, range, symmetry, ...)                           \
    [constant] = symmetry_##symmetry,
    OPERATIONS(X)
#undef X
};

Symmetry symmetry_apply_operation(Operation operation, const Symmetry operands[MAX_OPERANDS]) {
    bool are_constant = true, are_even = true;
    double values[MAX_OPERANDS];
    for (size_t i = 0; i < MAX_OPERANDS; i++) {
        are_constant &= operands[i].kind == SYMMETRY_CONSTANT;
        are_even &= symmetry_is_even(operands[i]);
        values[i] = operands[i].value;
    }
    if (are_constant)
        return symmetry_from_kind(SYMMETRY_CONSTANT, operation_evaluate(operation, values));
    Symmetry result = symmetry_rules[operation](operands);
    return result.kind == SYMMETRY_NONE && are_even ? symmetry_from_kind(SYMMETRY_EVEN, 0) : result;
}
