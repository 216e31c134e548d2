// Checks every operation against the C library's long double functions, which have at least 11 more
// bits, and checks its range and its exact values.
#include "support/check.h"

#include <float.h>
#include <stdio.h>

#include "kernels/math/math.h"

typedef long double Reference;

// Set MATH_BLOCKS for a longer search, which also prints the maximum errors.
static int get_blocks_per_range() {
    const char *blocks = g_getenv("MATH_BLOCKS");
    return blocks ? (int)g_ascii_strtoll(blocks, nullptr, 10) : 12;
}

// The square is split exactly into two terms, so the error does not grow with z.
static Reference reference_normal_pdf(Reference z) {
    if (fabsl(z) > 100)
        return 0;
    Reference square = z * z;
    return expl(-square / 2) * expl(-fmal(z, z, -square) / 2) / sqrtl(2 * M_PIl);
}

static Reference reference_normal_cdf(Reference z) {
    if (fabsl(z) > 100)
        return z > 0;
    Reference x = -z / M_SQRT2l, rounding = fmal(x, M_SQRT2l, z);
    Reference root_error = fmal(-M_SQRT2l, M_SQRT2l, 2) / (2 * M_SQRT2l);
    return erfcl(x) / 2 + reference_normal_pdf(z) * (rounding + x * root_error);
}

static Reference reference_normal_quantile(Reference p) {
    if (!(p > 0 && p < 1))
        return p == 0 ? -INFINITY : p == 1 ? INFINITY : NAN;
    if (p > 0.5)
        return -reference_normal_quantile(1 - p);
    Reference z = -sqrtl(-2 * logl(2 * p));
    for (int iteration = 0; iteration < 7; iteration++) {
        Reference cdf = erfcl(-z / M_SQRT2l) / 2;
        z -= (p > 0.25 ? erfl(z / M_SQRT2l) / 2 - (p - 0.5) : logl(cdf / p) * cdf) /
             reference_normal_pdf(z);
    }
    return z;
}

static Reference python_remainder(Reference a, Reference b) {
    Reference remainder = fmodl(a, b);
    return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

static Reference evaluate_reference(Operation operation, Reference a, Reference b) {
    static Reference (*const unary[OPERATION_COUNT])(Reference) = {
        [OP_ABS] = fabsl,
        [OP_FLOOR] = floorl,
        [OP_CEIL] = ceill,
        [OP_ROUND] = rintl,
        [OP_SQRT] = sqrtl,
        [OP_CBRT] = cbrtl,
        [OP_EXP] = expl,
        [OP_EXPM1] = expm1l,
        [OP_LOG] = logl,
        [OP_LOG1P] = log1pl,
        [OP_LOG2] = log2l,
        [OP_LOG10] = log10l,
        [OP_SIN] = sinl,
        [OP_COS] = cosl,
        [OP_TAN] = tanl,
        [OP_ASIN] = asinl,
        [OP_ACOS] = acosl,
        [OP_ATAN] = atanl,
        [OP_SINH] = sinhl,
        [OP_COSH] = coshl,
        [OP_TANH] = tanhl,
        [OP_ERF] = erfl,
        [OP_ERFC] = erfcl,
        [OP_LGAMMA] = lgammal,
        [OP_NORMAL_PDF] = reference_normal_pdf,
        [OP_NORMAL_CDF] = reference_normal_cdf,
        [OP_NORMAL_QUANTILE] = reference_normal_quantile,
    };
    if (operation == OP_CHAIN)
        return a == 0 || b == 0 ? 0 : a * b;
    if (isnan(a) || (operations[operation].arity > 1 && isnan(b)))
        return NAN;
    switch (operation) {
    case OP_NEGATE:
        return -a;
    case OP_SIGN:
        return (a > 0) - (a < 0);
    case OP_SOFTPLUS:
        return a > 100 ? a : log1pl(expl(a));
    case OP_ADD:
        return a + b;
    case OP_SUBTRACT:
        return a - b;
    case OP_MULTIPLY:
        return a * b;
    case OP_DIVIDE:
        return a / b;
    case OP_MODULO:
        return python_remainder(a, b);
    case OP_POWER:
    case OP_ROOT:
        return powl(a, b);
    case OP_ATAN2:
        return atan2l(a, b);
    case OP_HYPOT:
        return hypotl(a, b);
    case OP_MIN:
        return fminl(a, b);
    case OP_MAX:
        return fmaxl(a, b);
    case OP_LESS:
        return a < b;
    case OP_LESS_EQUAL:
        return a <= b;
    case OP_EQUAL:
        return a == b;
    case OP_NOT_EQUAL:
        return a != b;
    case OP_REQUIRE:
        return b != 0 ? a : NAN;
    default:
        return unary[operation](a);
    }
}

// Returns the error as a fraction of the tolerance: 4 ulp, or 1e-15 relative for the normal
// quantile. Near the negative zeros of lgamma only the absolute error is small. SLEEF overflows a
// relative 2e-6 too early.
static double measure_error(Operation operation, double a, double value, Reference expected) {
    double rounded = (double)(isinf(value) ? expected * (1 + 2e-6) : expected);
    if (!isfinite(rounded) || !isfinite(value))
        return value == rounded || (isnan(value) && isnan(rounded)) ? 0 : INFINITY;
    Reference tolerance =
        4 * fmaxl(ldexpl(DBL_EPSILON, expected == 0 ? -9999 : ilogbl(expected)), DBL_TRUE_MIN);
    if (operation == OP_NORMAL_QUANTILE)
        tolerance = fmaxl(1e-15L * fabsl(expected), DBL_TRUE_MIN);
    if (operation == OP_LGAMMA && a < 0)
        tolerance = fmaxl(tolerance, 1e-15L);
    return (double)(fabsl(value - expected) / tolerance);
}

typedef struct {
    alignas(BLOCK_ALIGNMENT) double a[BLOCK_POINTS], b[BLOCK_POINTS];
} OperandBlock;

// Checks that every kernel set gives the same bits, and returns the maximum error.
static double check_block(Operation operation, const OperandBlock *in) {
    alignas(BLOCK_ALIGNMENT) double primary[BLOCK_POINTS], alternative[BLOCK_POINTS];
    const double *operands[] = {in->a, in->b, in->b};
    const char *name = operations[operation].name;
    kernels_get_active()->math->operation[operation](nullptr, operands, primary, BLOCK_POINTS);
    for (const Kernels *const *set = kernels_get_available(); *set; set++) {
        (*set)->math->operation[operation](nullptr, operands, alternative, BLOCK_POINTS);
        for (int i = 0; i < BLOCK_POINTS; i++) {
            if (memcmp(&primary[i], &alternative[i], sizeof(double)) &&
                !(isnan(primary[i]) && isnan(alternative[i])))
                fail_msg("%s(%a, %a) differs on %s", name, in->a[i], in->b[i], (*set)->name);
        }
    }
    double max_error = 0;
    for (int i = 0; i < BLOCK_POINTS; i++) {
        Reference expected = evaluate_reference(operation, in->a[i], in->b[i]);
        double error = measure_error(operation, in->a[i], primary[i], expected);
        if (error > 1)
            fail_msg("%s(%.17g, %.17g) is %.17g; expected %.20Lg", name, in->a[i], in->b[i],
                     primary[i], expected);
        max_error = fmax(max_error, error);
    }
    return max_error;
}

enum { RANGE_COUNT = 12 };

static double draw_operand(GRand *random, int range) {
    static const double widths[] = {0.05, 1, 2, 6, 40, 760, 3e6};
    double uniform = g_rand_double_range(random, -1, 1);
    if (range < (int)G_N_ELEMENTS(widths))
        return uniform * widths[range];
    switch (RANGE_COUNT - range) {
    case 1:
        return ldexp(uniform, g_rand_int_range(random, -1074, 1025));
    case 2:
        return ldexp(uniform, g_rand_int_range(random, -60, 10));
    case 3: // near the zeros of the logarithms and of lgamma, and the bounds of domains
        return g_rand_int_range(random, -1, 3) + ldexp(uniform, g_rand_int_range(random, -54, 0));
    case 4:
        return g_rand_int_range(random, -500000, 500000) * M_PI_2;
    default:
        return round(uniform * 70);
    }
}

TEST(random_operands_are_within_the_stated_error) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (Operation operation = 0; operation < OPERATION_COUNT; operation++) {
        double max_error = 0;
        for (int block = 0; block < RANGE_COUNT * get_blocks_per_range(); block++) {
            OperandBlock in;
            for (int i = 0; i < BLOCK_POINTS; i++) {
                in.a[i] = draw_operand(random, block % RANGE_COUNT);
                in.b[i] = draw_operand(random, block / RANGE_COUNT % RANGE_COUNT);
            }
            if (operations[operation].arity <= 2)
                max_error = fmax(max_error, check_block(operation, &in));
        }
        if (g_getenv("MATH_BLOCKS"))
            printf("# %-16s %.2f of the tolerance\n", operations[operation].name, max_error);
    }
}

TEST(extreme_operands_are_within_the_stated_error) {
    static const double magnitudes[] = {
        0,      DBL_TRUE_MIN, DBL_MIN, 1e-200, 0x1p-53, 0.5,   1 - 0x1p-53, 1,     1.5,      2,
        3,      26.6,         27.2,    37.5,   38.4,    64,    707,         709.7, 710.4,    745,
        0x1p20, 0x1p52 + 1,   0x1p53,  1e22,   1e154,   1e300, DBL_MAX,     NAN,   INFINITY,
    };
    enum { COUNT = 2 * G_N_ELEMENTS(magnitudes) };
    for (Operation operation = 0; operation < OPERATION_COUNT; operation++) {
        for (int offset = 0; operations[operation].arity <= 2 && offset < COUNT * COUNT;
             offset += BLOCK_POINTS) {
            OperandBlock in;
            for (int i = 0; i < BLOCK_POINTS; i++) {
                int a = (offset + i) % COUNT, b = (offset + i) / COUNT % COUNT;
                in.a[i] = a % 2 ? -magnitudes[a / 2] : magnitudes[a / 2];
                in.b[i] = b % 2 ? -magnitudes[b / 2] : magnitudes[b / 2];
            }
            check_block(operation, &in);
        }
    }
}

static double evaluate_scalar(Operation operation, double a, double b) {
    OperandBlock in = {{a}, {b}};
    kernels_get_active()->math->operation[operation](nullptr, (const double *[]){in.a, in.b}, in.a,
                                                     MAX_VECTOR_LANES);
    return in.a[0];
}

TEST(integer_results_are_exact) {
    for (int base = 2; base <= 200; base++) {
        double power = 1;
        for (int exponent = 0; power < 0x1p53; exponent++, power *= base) {
            assert_near(evaluate_scalar(OP_POWER, base, exponent), power, 0);
            if (base == 2 || base == 10)
                assert_near(evaluate_scalar(base == 2 ? OP_LOG2 : OP_LOG10, power, 0), exponent, 0);
        }
        assert_near(evaluate_scalar(OP_CBRT, -base * base * base, 0), -base, 0);
    }
}

TEST(pythagorean_triples_are_exact) {
    for (int m = 2; m < 60; m++)
        for (int n = 1; n < m; n++)
            assert_near(evaluate_scalar(OP_HYPOT, m * m - n * n, -2 * m * n), m * m + n * n, 0);
}

// Returns whether `value` is in the mathematical range of `operation` at operands like `a` and `b`:
// the bounds on which a following sqrt, log, acos or index depends.
static bool is_in_range(Operation operation, double a, double b, double value) {
    bool has_sign_of_a = a == 0 ? value == 0 : value == 0 || (value > 0) == (a > 0);
    switch (operation) {
    case OP_SIN:
    case OP_TANH:
        return fabs(value) <= 1 && (fabs(a) > 3 || has_sign_of_a);
    case OP_COS:
    case OP_SIGN:
        return fabs(value) <= 1;
    case OP_ERF:
        return fabs(value) <= 1 && has_sign_of_a;
    case OP_ERFC:
        return a >= 0 ? value >= 0 && value <= 1 : value >= 1 && value <= 2;
    case OP_NORMAL_CDF:
        return a >= 0 ? value >= 0.5 && value <= 1 : value >= 0 && value <= 0.5;
    case OP_NORMAL_PDF:
        return value >= 0 && value <= 0.3989422804014327;
    case OP_NORMAL_QUANTILE:
        return a >= 0.5 ? value >= 0 : value < 0;
    case OP_EXP:
        return a >= 0 ? value >= 1 : value >= 0 && value <= 1;
    case OP_EXPM1:
        return value >= -1 && has_sign_of_a;
    case OP_LOG:
    case OP_LOG2:
    case OP_LOG10:
        return a >= 1 ? value >= 0 : value < 0;
    case OP_LOG1P:
    case OP_SINH:
    case OP_CBRT:
        return has_sign_of_a;
    case OP_COSH:
        return value >= 1;
    case OP_SOFTPLUS:
        return value >= fmax(a, 0);
    case OP_ASIN:
    case OP_ATAN:
        return fabs(value) <= M_PI_2 && has_sign_of_a;
    case OP_ACOS:
        return value >= 0 && value <= M_PI;
    case OP_ATAN2:
        return fabs(value) <= M_PI;
    case OP_LGAMMA:
        return a <= 0 || (a >= 1 && a <= 2 ? value <= 0 : value >= 0);
    case OP_HYPOT:
        return value >= fmax(fabs(a), fabs(b));
    case OP_MODULO:
        return isinf(b) || (b > 0 ? value >= 0 && value < b : value <= 0 && value > b);
    case OP_POWER:
    case OP_ROOT:
        return a <= 0 || ((a <= 1) == (b >= 0) ? value >= 0 && value <= 1 : value >= 1);
    default:
        return true; // exact or correctly rounded, or its range is the real line
    }
}

// Returns an operand close to one at which some function reaches a bound of its range.
static double draw_critical_operand(GRand *random) {
    static const double centers[] = {0, 0.5, 1, 2, M_PI_2, M_PI, 1001 * M_PI_2, 6, 19, 37, 709};
    double center = centers[g_rand_int_range(random, 0, G_N_ELEMENTS(centers))];
    double offset = ldexp(g_rand_double_range(random, -1, 1), g_rand_int_range(random, -60, 1));
    return (g_rand_boolean(random) ? center : -center) + offset;
}

TEST(every_operation_stays_in_its_range) {
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (int block = 0; block < 40 * get_blocks_per_range(); block++) {
        OperandBlock in;
        alignas(BLOCK_ALIGNMENT) double out[BLOCK_POINTS];
        for (int i = 0; i < BLOCK_POINTS; i++) {
            in.a[i] =
                block % 4 ? draw_critical_operand(random) : draw_operand(random, i % RANGE_COUNT);
            in.b[i] = block % 3 ? draw_critical_operand(random) : draw_operand(random, i % 11);
        }
        for (Operation operation = 0; operation < OPERATION_COUNT; operation++) {
            const double *operands[] = {in.a, in.b, in.b};
            kernels_get_active()->math->operation[operation](nullptr, operands, out, BLOCK_POINTS);
            for (int i = 0; i < BLOCK_POINTS; i++)
                if (!isnan(out[i]) && !is_in_range(operation, in.a[i], in.b[i], out[i]))
                    fail_msg("%s(%.17g, %.17g) is %.17g, which is out of range",
                             operations[operation].name, in.a[i], in.b[i], out[i]);
        }
    }
}

TEST(special_values_are_exact) {
    // clang-format off
    static const struct {
        Operation operation;
        double a, b, expected;
    } cases[] = {
        {OP_EXP, 0, 0, 1}, {OP_EXP, 1, 0, M_E}, {OP_EXP, -INFINITY, 0, 0},
        {OP_EXPM1, 0, 0, 0}, {OP_EXPM1, 1e-20, 0, 1e-20}, {OP_EXPM1, -50, 0, -1},
        {OP_LOG, 1, 0, 0}, {OP_LOG, M_E, 0, 1}, {OP_LOG, 2, 0, M_LN2}, {OP_LOG, 0, 0, -INFINITY},
        {OP_LOG1P, 0, 0, 0}, {OP_LOG1P, 1e-20, 0, 1e-20}, {OP_LOG1P, -1, 0, -INFINITY},
        {OP_LOG2, 0.125, 0, -3}, {OP_LOG10, 0.001, 0, -3}, {OP_LOG10, 1e22, 0, 22},
        {OP_SQRT, 0, 0, 0}, {OP_CBRT, 0, 0, 0}, {OP_CBRT, 0.125, 0, 0.5}, {OP_CBRT, 1, 0, 1},
        {OP_SIN, 0, 0, 0}, {OP_SIN, 1e-20, 0, 1e-20}, {OP_SIN, M_PI_2, 0, 1},
        {OP_SIN, -M_PI_2, 0, -1}, {OP_SIN, 3 * M_PI_2, 0, -1},
        {OP_COS, 0, 0, 1}, {OP_COS, 1e-20, 0, 1}, {OP_COS, M_PI, 0, -1}, {OP_COS, 2 * M_PI, 0, 1},
        {OP_TAN, 0, 0, 0}, {OP_ASIN, 0, 0, 0}, {OP_ASIN, 1, 0, M_PI_2}, {OP_ASIN, -1, 0, -M_PI_2},
        {OP_ACOS, 1, 0, 0}, {OP_ACOS, 0, 0, M_PI_2}, {OP_ACOS, -1, 0, M_PI},
        {OP_ATAN, 0, 0, 0}, {OP_ATAN, 1, 0, M_PI_4}, {OP_ATAN, INFINITY, 0, M_PI_2},
        {OP_ATAN2, 0, 0, 0}, {OP_ATAN2, 0, -1, M_PI}, {OP_ATAN2, 1, 0, M_PI_2},
        {OP_ATAN2, 1, 1, M_PI_4},
        {OP_SINH, 0, 0, 0}, {OP_SINH, 1e-20, 0, 1e-20}, {OP_COSH, 0, 0, 1}, {OP_COSH, 1e-9, 0, 1},
        {OP_TANH, 0, 0, 0}, {OP_TANH, 1e-20, 0, 1e-20}, {OP_TANH, 20, 0, 1},
        {OP_TANH, -INFINITY, 0, -1},
        {OP_ERF, 0, 0, 0}, {OP_ERF, 6, 0, 1}, {OP_ERF, -INFINITY, 0, -1},
        {OP_ERFC, 0, 0, 1}, {OP_ERFC, -6, 0, 2}, {OP_ERFC, INFINITY, 0, 0},
        {OP_LGAMMA, 1, 0, 0}, {OP_LGAMMA, 2, 0, 0}, {OP_LGAMMA, 0, 0, INFINITY},
        {OP_SOFTPLUS, 40, 0, 40}, {OP_SOFTPLUS, -INFINITY, 0, 0},
        {OP_NORMAL_PDF, 0, 0, 0.3989422804014327}, {OP_NORMAL_PDF, INFINITY, 0, 0},
        {OP_NORMAL_CDF, 0, 0, 0.5}, {OP_NORMAL_CDF, 9, 0, 1}, {OP_NORMAL_CDF, -INFINITY, 0, 0},
        {OP_NORMAL_QUANTILE, 0.5, 0, 0}, {OP_NORMAL_QUANTILE, 0, 0, -INFINITY},
        {OP_NORMAL_QUANTILE, 1, 0, INFINITY},
        {OP_POWER, 0, 0, 1}, {OP_POWER, 0.3, 0, 1}, {OP_POWER, 1, 0.3, 1}, {OP_POWER, 0, 0.3, 0},
        {OP_POWER, 0.3, 1, 0.3}, {OP_POWER, 0.5, 10, 0x1p-10}, {OP_POWER, 4, 0.5, 2},
        {OP_POWER, -1, 7, -1}, {OP_ROOT, 1, 0.3, 1}, {OP_ROOT, 0, 0.3, 0}, {OP_ROOT, 16, 0.25, 2},
        {OP_HYPOT, 0, 0, 0}, {OP_HYPOT, -0.3, 0, 0.3}, {OP_HYPOT, 1e300, 1, 1e300},
        {OP_MODULO, 6, 3, 0}, {OP_MODULO, -1, 3, 2}, {OP_MODULO, 5.5, -2, -0.5},
    };
    // clang-format on
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        double actual = evaluate_scalar(cases[i].operation, cases[i].a, cases[i].b);
        if (actual != cases[i].expected)
            fail_msg("%s(%g, %g) is %.17g; expected %.17g", operations[cases[i].operation].name,
                     cases[i].a, cases[i].b, actual, cases[i].expected);
    }
}

TEST(the_normal_quantile_is_exactly_odd) {
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (int i = 0; i < 20000; i++) {
        double p = 1 - ldexp(g_rand_double(random), -(i % 50));
        assert_near(evaluate_scalar(OP_NORMAL_QUANTILE, p, 0),
                    -evaluate_scalar(OP_NORMAL_QUANTILE, 1 - p, 0), 0);
    }
}

TEST_MAIN(cmocka_unit_test(random_operands_are_within_the_stated_error),
          cmocka_unit_test(extreme_operands_are_within_the_stated_error),
          cmocka_unit_test(integer_results_are_exact),
          cmocka_unit_test(pythagorean_triples_are_exact),
          cmocka_unit_test(every_operation_stays_in_its_range),
          cmocka_unit_test(special_values_are_exact),
          cmocka_unit_test(the_normal_quantile_is_exactly_odd))
