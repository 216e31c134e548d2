// The derivative rules that the operation table names.
#include "ir/passes/derivative_rules.h"

#include <math.h>

#include "ir/algebra.h"

// One application of a rule: y = operation(a, b, c), differentiated by operand `index`.
typedef struct {
    Graph *graph;
    NodeId a, b, c, y;
    unsigned index;
    NodeId change;
} PartialRequest;

enum { DIGAMMA_SHIFT = 10 };

NodeId make_digamma(Graph *graph, NodeId x) {
    NodeId zero = make_constant(graph, 0), is_reflected = make_less(graph, x, zero);
    NodeId t = make_where(graph, is_reflected, make_complement(graph, x), x);

    // The terms 1 / (t + k) and 1 / (t + 9 - k) share the denominator t (t + 9) + k (9 - k).
    NodeId last = make_shifted(graph, DIGAMMA_SHIFT - 1, t), product = make_product(graph, t, last);
    NodeId reciprocals = zero;
    for (int k = 0; k < DIGAMMA_SHIFT / 2; k++) {
        NodeId denominator = make_shifted(graph, k * (DIGAMMA_SHIFT - 1 - k), product);
        reciprocals = make_sum(graph, reciprocals, make_reciprocal(graph, denominator));
    }
    NodeId recurrence = make_product(graph, make_sum(graph, t, last), reciprocals);

    // digamma(s) ~ log s - 1 / (2 s) - sum of B(2n) / (2n s^2n), with Bernoulli numbers B.
    static const double coefficients[] = {1. / 12,  -691. / 32760, 1. / 132, -1. / 240,
                                          1. / 252, -1. / 120,     1. / 12};
    NodeId shifted = make_shifted(graph, DIGAMMA_SHIFT, t), r = make_reciprocal(graph, shifted);
    NodeId series = zero;
    for (size_t i = 0; i < G_N_ELEMENTS(coefficients); i++)
        series = make_product(graph, make_square(graph, r),
                              make_shifted(graph, coefficients[i], series));
    NodeId correction =
        make_sum(graph, make_sum(graph, series, make_scaled(graph, 0.5, r)), recurrence);
    NodeId value = make_difference(graph, graph_make_unary(graph, OP_LOG, shifted), correction);

    NodeId fraction = make_difference(graph, x, graph_make_unary(graph, OP_ROUND, x));
    NodeId tangent = graph_make_unary(graph, OP_TAN, make_scaled(graph, M_PI, fraction));
    NodeId reflection = make_quotient(graph, make_constant(graph, M_PI), tangent);
    return make_difference(graph, value, make_where(graph, is_reflected, reflection, zero));
}

// Returns `change` * `partial`, which is 0 if either is.
static NodeId chain_partial(Graph *graph, NodeId change, NodeId partial) {
    double constant;
    if (is_constant_equal(graph, change, 0) || is_constant_equal(graph, partial, 0))
        return make_constant(graph, 0);
    bool is_finite_constant = graph_is_constant(graph, partial, &constant) && isfinite(constant);
    return graph_make_binary(graph, is_finite_constant ? OP_MULTIPLY : OP_CHAIN, change, partial);
}

static NodeId scale_change(const PartialRequest *x, NodeId partial) {
    return chain_partial(x->graph, x->change, partial);
}

// Returns the change times `numerator` / `denominator`.
static NodeId divide_change(const PartialRequest *x, double numerator, NodeId denominator) {
    return scale_change(x,
                        make_quotient(x->graph, make_constant(x->graph, numerator), denominator));
}

static NodeId negate_change_if(const PartialRequest *x, bool condition) {
    return condition ? make_negation(x->graph, x->change) : x->change;
}

// Returns `operation` of the first operand.
static NodeId make_of_operand(const PartialRequest *x, Operation operation) {
    return graph_make_unary(x->graph, operation, x->a);
}

// Returns sqrt(1 - a^2), without cancellation near |a| = 1.
static NodeId make_cosine_from_sine(const PartialRequest *x) {
    Graph *graph = x->graph;
    return graph_make_unary(
        graph, OP_SQRT,
        make_product(graph, make_complement(graph, x->a), make_shifted(graph, 1, x->a)));
}

// Returns the change times `factor` * exp(-a^2).
static NodeId scale_by_gaussian(const PartialRequest *x, double factor) {
    Graph *graph = x->graph;
    NodeId exponent = make_negation(graph, make_square(graph, x->a));
    return scale_change(x, make_scaled(graph, factor, graph_make_unary(graph, OP_EXP, exponent)));
}

// The rules

static NodeId derivative_zero(const PartialRequest *x) {
    return make_constant(x->graph, 0);
}

static NodeId derivative_negate(const PartialRequest *x) {
    return negate_change_if(x, true);
}

static NodeId derivative_abs(const PartialRequest *x) {
    Graph *graph = x->graph;
    NodeId is_negative = make_less(graph, x->a, make_constant(graph, 0));
    return scale_change(
        x, make_where(graph, is_negative, make_constant(graph, -1), make_constant(graph, 1)));
}

static NodeId derivative_sqrt(const PartialRequest *x) {
    return divide_change(x, 0.5, x->y);
}

static NodeId derivative_cbrt(const PartialRequest *x) {
    return divide_change(x, 1. / 3, make_square(x->graph, x->y));
}

static NodeId derivative_exp(const PartialRequest *x) {
    return scale_change(x, x->y);
}

static NodeId derivative_expm1(const PartialRequest *x) {
    return scale_change(x, make_of_operand(x, OP_EXP));
}

static NodeId derivative_log(const PartialRequest *x) {
    return divide_change(x, 1, x->a);
}

static NodeId derivative_log1p(const PartialRequest *x) {
    return divide_change(x, 1, make_shifted(x->graph, 1, x->a));
}

static NodeId derivative_log2(const PartialRequest *x) {
    return divide_change(x, M_LOG2E, x->a);
}

static NodeId derivative_log10(const PartialRequest *x) {
    return divide_change(x, M_LOG10E, x->a);
}

static NodeId derivative_sin(const PartialRequest *x) {
    return scale_change(x, make_of_operand(x, OP_COS));
}

static NodeId derivative_cos(const PartialRequest *x) {
    return scale_change(x, make_negation(x->graph, make_of_operand(x, OP_SIN)));
}

static NodeId derivative_tan(const PartialRequest *x) {
    return scale_change(x, make_shifted(x->graph, 1, make_square(x->graph, x->y)));
}

static NodeId derivative_asin(const PartialRequest *x) {
    return divide_change(x, 1, make_cosine_from_sine(x));
}

static NodeId derivative_acos(const PartialRequest *x) {
    return divide_change(x, -1, make_cosine_from_sine(x));
}

static NodeId derivative_atan(const PartialRequest *x) {
    return divide_change(x, 1, make_shifted(x->graph, 1, make_square(x->graph, x->a)));
}

static NodeId derivative_sinh(const PartialRequest *x) {
    return scale_change(x, make_of_operand(x, OP_COSH));
}

static NodeId derivative_cosh(const PartialRequest *x) {
    return scale_change(x, make_of_operand(x, OP_SINH));
}

static NodeId derivative_tanh(const PartialRequest *x) {
    return divide_change(x, 1, make_square(x->graph, make_of_operand(x, OP_COSH)));
}

static NodeId derivative_erf(const PartialRequest *x) {
    return scale_by_gaussian(x, M_2_SQRTPI);
}

static NodeId derivative_erfc(const PartialRequest *x) {
    return scale_by_gaussian(x, -M_2_SQRTPI);
}

static NodeId derivative_lgamma(const PartialRequest *x) {
    return scale_change(x, make_digamma(x->graph, x->a));
}

// The logistic function of a is 1 - exp(-softplus(a)).
static NodeId derivative_softplus(const PartialRequest *x) {
    Graph *graph = x->graph;
    return scale_change(
        x, make_negation(graph, graph_make_unary(graph, OP_EXPM1, make_negation(graph, x->y))));
}

static NodeId derivative_normal_pdf(const PartialRequest *x) {
    return scale_change(x, make_negation(x->graph, make_product(x->graph, x->a, x->y)));
}

static NodeId derivative_normal_cdf(const PartialRequest *x) {
    return scale_change(x, make_of_operand(x, OP_NORMAL_PDF));
}

// 1 / normal_pdf(y) = sqrt(2 pi) exp(y^2 / 2)
static NodeId derivative_normal_quantile(const PartialRequest *x) {
    Graph *graph = x->graph;
    NodeId exponent =
        make_shifted(graph, log(2 * M_PI) / 2, make_scaled(graph, 0.5, make_square(graph, x->y)));
    return scale_change(x, graph_make_unary(graph, OP_EXP, exponent));
}

static NodeId derivative_add(const PartialRequest *x) {
    return x->change;
}

static NodeId derivative_subtract(const PartialRequest *x) {
    return negate_change_if(x, x->index == 1);
}

static NodeId derivative_multiply(const PartialRequest *x) {
    return scale_change(x, x->index == 0 ? x->b : x->a);
}

static NodeId derivative_divide(const PartialRequest *x) {
    NodeId by_numerator = divide_change(x, 1, x->b);
    return x->index == 0 ? by_numerator
                         : make_negation(x->graph, chain_partial(x->graph, by_numerator, x->y));
}

// y = a - floor(a / b) b
static NodeId derivative_modulo(const PartialRequest *x) {
    Graph *graph = x->graph;
    if (x->index == 0)
        return x->change;
    NodeId multiple = make_quotient(graph, make_difference(graph, x->y, x->a), x->b);
    return scale_change(x, graph_make_unary(graph, OP_ROUND, multiple));
}

static NodeId derivative_power(const PartialRequest *x) {
    Graph *graph = x->graph;
    if (x->index == 1)
        return scale_change(x, chain_partial(graph, x->y, make_of_operand(x, OP_LOG)));
    NodeId power = graph_make_binary(graph, OP_POWER, x->a, make_shifted(graph, -1, x->b));
    return scale_change(x, chain_partial(graph, x->b, power));
}

static NodeId derivative_atan2(const PartialRequest *x) {
    Graph *graph = x->graph;
    NodeId scale = make_reciprocal(graph, graph_make_binary(graph, OP_HYPOT, x->a, x->b));
    NodeId numerator = x->index == 0 ? x->b : make_negation(graph, x->a);
    return scale_change(x, make_product(graph, make_product(graph, numerator, scale), scale));
}

static NodeId derivative_hypot(const PartialRequest *x) {
    return scale_change(x, make_quotient(x->graph, x->index == 0 ? x->a : x->b, x->y));
}

// For min and max. A tie counts for the first operand.
static NodeId derivative_extremum(const PartialRequest *x) {
    Operation comparison = x->index == 0 ? OP_EQUAL : OP_NOT_EQUAL;
    return scale_change(x, graph_make_binary(x->graph, comparison, x->y, x->a));
}

static NodeId derivative_require(const PartialRequest *x) {
    return x->change;
}

static NodeId derivative_fma(const PartialRequest *x) {
    return x->index == 2 ? x->change : derivative_multiply(x);
}

static NodeId derivative_fms(const PartialRequest *x) {
    return x->index == 2 ? negate_change_if(x, true) : derivative_multiply(x);
}

static NodeId derivative_fnma(const PartialRequest *x) {
    return x->index == 2 ? x->change : make_negation(x->graph, derivative_multiply(x));
}

static NodeId derivative_where(const PartialRequest *x) {
    Operation comparison = x->index == 1 ? OP_NOT_EQUAL : OP_EQUAL;
    NodeId is_taken = graph_make_binary(x->graph, comparison, x->a, make_constant(x->graph, 0));
    return scale_change(x, is_taken);
}

static NodeId (*const derivative_rules[OPERATION_COUNT])(const PartialRequest *) = {
#define X(constant, name, arity, cost, smoothness, range, symmetry, derivative, ...)               \
    [constant] = derivative_##derivative,
    OPERATIONS(X)
#undef X
};

bool node_has_partial(const Node *node, unsigned index) {
    if (node->kind == NODE_FUNCTION)
        return node->function->differentiate;
    bool is_condition = (node->operation == OP_WHERE && index == 0) ||
                        (node->operation == OP_REQUIRE && index == 1);
    return !is_condition && derivative_rules[node->operation] != derivative_zero;
}

NodeId apply_partial(Graph *graph, const Node *node, const NodeId *operands, NodeId value,
                     unsigned index, NodeId change) {
    if (node->kind == NODE_FUNCTION) {
        const Function *function = node->function;
        return chain_partial(graph, change,
                             function->differentiate(graph, function, operands, value, index));
    }
    NodeId padded[MAX_OPERANDS] = {};
    for (size_t i = 0; i < node->operand_count; i++)
        padded[i] = operands[i];
    return derivative_rules[node->operation](
        &(PartialRequest){graph, padded[0], padded[1], padded[2], value, index, change});
}
