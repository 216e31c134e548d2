// The `warp` step: each listed uniform x becomes the integral from 0 to x of the weight
// 1 + sum of c[k] P_k(2x - 1), where P_k is the Legendre polynomial of degree k >= 1. The integral
// is x - 2x(1 - x) times the sum of c[k] P_k'(2x - 1) / (k (k + 1)), which is exact at both ends.
#include "distributions/formulas.h"
#include "engine/transforms/steps.h"
#include "engine/transforms/transform_builder.h"

static bool check_warp(const TransformCheck *check) {
    Array coefficients = check->step->parameters[WARP_COEFFICIENTS];
    size_t count = transform_step_count_values(check->step, WARP_COORDINATES);
    size_t degree = coefficients.shape.lengths[1];
    if (!transform_check_coordinates(check, WARP_COORDINATES) ||
        !transform_check_shape(check, WARP_COEFFICIENTS, count, CLAMP(degree, 1, MAX_WARP_DEGREE)))
        return false;
    for (size_t row = 0; row < count; row++) {
        double sum = 0;
        for (size_t k = 0; k < degree; k++)
            sum += fabs(coefficients.values[row * degree + k]);
        if (sum > MAX_WARP_COEFFICIENT_SUM)
            return transform_reject_parameter(
                check, WARP_COEFFICIENTS,
                "must have absolute values that sum to at most %g in each row, so that the warp "
                "is increasing.",
                MAX_WARP_COEFFICIENT_SUM);
    }
    return true;
}

// Polynomials in t = 2x - 1, by increasing power.
typedef struct {
    double weight[MAX_WARP_DEGREE + 1];
    double displacement[MAX_WARP_DEGREE + 1]; // (u - x) / (x (1 - x))
} WarpPolynomials;

// Expands the Legendre series by Bonnet's recurrence.
static WarpPolynomials expand_series(const double *coefficients, size_t degree) {
    WarpPolynomials warp = {.weight = {1}};
    double legendre[MAX_WARP_DEGREE + 1][MAX_WARP_DEGREE + 1] = {{1}, {0, 1}};
    for (size_t k = 1; k <= degree; k++) {
        double order = (double)k, coefficient = coefficients[k - 1];
        for (size_t power = 0; power <= k; power++) {
            if (k > 1)
                legendre[k][power] = ((2 * order - 1) * (power ? legendre[k - 1][power - 1] : 0) -
                                      (order - 1) * legendre[k - 2][power]) /
                                     order;
            double term = coefficient * legendre[k][power];
            warp.weight[power] += term;
            if (power > 0)
                warp.displacement[power - 1] -= 2 * (double)power * term / (order * (order + 1));
        }
    }
    return warp;
}

static NodeId make_polynomial(Graph *graph, const double *coefficients, size_t degree, NodeId t) {
    NodeId value = make_constant(graph, coefficients[degree]);
    while (degree-- > 0)
        value = make_shifted(graph, coefficients[degree], make_product(graph, value, t));
    return value;
}

static void apply_warp(const TransformStep *step, TransformBuilder *builder) {
    Graph *graph = transform_builder_get_graph(builder);
    Array coefficients = step->parameters[WARP_COEFFICIENTS];
    size_t degree = coefficients.shape.lengths[1];
    for (size_t i = 0; i < transform_step_count_values(step, WARP_COORDINATES); i++) {
        size_t coordinate = (size_t)step->parameters[WARP_COORDINATES].values[i];
        WarpPolynomials warp = expand_series(coefficients.values + i * degree, degree);
        NodeId x = transform_builder_get_uniform(builder, coordinate);
        NodeId t = make_shifted(graph, -1, make_scaled(graph, 2, x));
        NodeId u = make_affine(graph, x, make_product(graph, x, make_complement(graph, x)),
                               make_polynomial(graph, warp.displacement, degree - 1, t));
        transform_builder_set_uniform(
            builder, coordinate,
            make_min_constant(graph, make_max_constant(graph, u, 0x1p-53), 1 - 0x1p-53));
        transform_builder_multiply_weight(builder, make_polynomial(graph, warp.weight, degree, t));
    }
}

const TransformKind warp_transform = {
    .name = "warp",
    .parameters = {[WARP_COORDINATES] = {"coordinates", .rank = 1},
                   [WARP_COEFFICIENTS] = {"coefficients", .rank = 2}},
    .is_weighted = true,
    .check = check_warp,
    .apply = apply_warp,
};
