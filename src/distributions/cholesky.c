// The Cholesky-Banachiewicz algorithm, on constants and on nodes. A dependent variable gets a
// column of zeros.
#include "distributions/cholesky.h"

#include <float.h>
#include <math.h>

#include "base/text.h"
#include "distributions/formulas.h"
#include "distributions/numerics/eigen.h"

// These tolerances are fractions of sqrt(A[i][i] A[j][j]).
constexpr double MAX_ASYMMETRY = 2e-6;
constexpr double MAX_RESIDUAL = 1e-11; // of a dependent column of a constant matrix

// A residual of a dependent column is the rounding error, amplified by the earlier pivots.
constexpr double RESIDUAL_AMPLIFICATION = 8.0;

enum { PRODUCTS_PER_NODE = 128 };

// Returns the fraction of a diagonal entry below which a pivot is rounding error.
static double get_min_pivot(size_t n) {
    return 4 * (double)n * DBL_EPSILON;
}

static double get_entry_scale(const double *a, size_t n, size_t i, size_t j) {
    return sqrt(fabs(a[i * n + i])) * sqrt(fabs(a[j * n + j]));
}

static bool check_entries(const double *a, size_t n, Error *error) {
    for (size_t i = 0; i < n * n; i++)
        if (!isfinite(a[i]))
            return fail(error, ERROR_MODEL,
                        "The matrix must be finite, but entry [%zu, %zu] is %s.", i / n, i % n,
                        text_number(a[i]).text);
    for (size_t i = 0; i < n; i++)
        for (size_t j = 0; j < i; j++) {
            double lower = a[i * n + j], upper = a[j * n + i];
            if (fabs(lower - upper) > MAX_ASYMMETRY * get_entry_scale(a, n, i, j))
                return fail(error, ERROR_MODEL,
                            "The matrix is not symmetric: entry [%zu, %zu] is %s, but entry "
                            "[%zu, %zu] is %s.",
                            j, i, text_number(upper).text, i, j, text_number(lower).text);
        }
    return true;
}

// Factors `a` with its off-diagonal entries divided by 1 + `shrinkage`.
static bool try_factor(const double *a, size_t n, double shrinkage, double *factor) {
    for (size_t i = 0; i < n; i++)
        for (size_t j = 0; j <= i; j++) {
            double residual = i == j ? a[i * n + j] : a[i * n + j] / (1 + shrinkage);
            for (size_t k = 0; k < j; k++)
                residual -= factor[i * n + k] * factor[j * n + k];
            bool is_dependent = i == j ? !(residual > get_min_pivot(n) * fabs(a[i * n + i]))
                                       : factor[j * n + j] == 0;
            if (is_dependent && !(fabs(residual) <= MAX_RESIDUAL * get_entry_scale(a, n, i, j)))
                return false;
            factor[i * n + j] = is_dependent ? 0
                                : i == j     ? sqrt(residual)
                                             : residual / factor[j * n + j];
        }
    return true;
}

// Returns the smallest eigenvalue of `a`, or of its correlation matrix if `is_normalized`.
static double find_min_eigenvalue(const double *a, size_t n, bool is_normalized) {
    g_autofree double *matrix = g_new(double, (n * n)), *eigenvalues = g_new(double, n);
    for (size_t i = 0; i < n; i++)
        for (size_t j = 0; j <= i; j++) {
            double scale = is_normalized ? get_entry_scale(a, n, i, j) : 1;
            double entry = scale > 0 ? fmax(fmin(a[i * n + j] / scale, DBL_MAX), -DBL_MAX) : 0;
            matrix[i * n + j] = matrix[j * n + i] = entry;
        }
    eigen_decompose(matrix, n, eigenvalues, nullptr);
    return eigenvalues[n - 1];
}

bool cholesky_fail_indefinite(Error *error, double min_eigenvalue) {
    return fail(error, ERROR_MODEL,
                "The matrix is not positive semi-definite: its smallest eigenvalue is %.6g.",
                min_eigenvalue);
}

bool cholesky_factor_constants(Graph *graph, const double *matrix, size_t n, double rounding_error,
                               double *factor, Error *error) {
    if (!check_entries(matrix, n, error))
        return false;
    graph_charge(graph, n * n * (n / 6 + 8) / PRODUCTS_PER_NODE);
    // Tiny pivots, as in a smooth Gaussian process, amplify the factorization's own rounding error
    // until a valid matrix appears indefinite. The second attempt corrects that.
    if (graph_is_exhausted(graph) || try_factor(matrix, n, 0, factor) ||
        try_factor(matrix, n, MAX_RESIDUAL, factor))
        return true;
    double deficit = fmax(-find_min_eigenvalue(matrix, n, true), 0);
    if (deficit <= (double)n * rounding_error &&
        try_factor(matrix, n, deficit + MAX_RESIDUAL, factor))
        return true;
    return cholesky_fail_indefinite(error, find_min_eigenvalue(matrix, n, false));
}

static NodeId make_is_negligible(Graph *graph, NodeId x, double tolerance, NodeId scale) {
    NodeId magnitude = make_abs(graph, x);
    return make_less_equal(graph, magnitude, make_scaled(graph, tolerance, scale));
}

typedef struct {
    Graph *graph;
    const NodeId *matrix;
    size_t n;
    double max_residual;
    NodeId *sd; // the square roots of the diagonal
    NodeId *factor;
} NodeFactorization;

// Fills entry [i, j] of the factor, given the entries before it.
static void make_factor_entry(const NodeFactorization *f, size_t i, size_t j) {
    Graph *g = f->graph;
    size_t n = f->n;
    NodeId zero = make_constant(g, 0), residual = f->matrix[i * n + j];
    NodeId scale = make_product(g, f->sd[i], f->sd[j]);
    if (residual != f->matrix[j * n + i]) {
        NodeId asymmetry = make_difference(g, residual, f->matrix[j * n + i]);
        residual =
            graph_make_require(g, residual, make_is_negligible(g, asymmetry, MAX_ASYMMETRY, scale),
                               "the matrix must be symmetric");
    }
    if (j > 0)
        residual = make_difference(g, residual,
                                   graph_make_dot(g, &f->factor[i * n], &f->factor[j * n], j));

    NodeId pivot = f->factor[j * n + j];
    NodeId is_independent =
        i == j ? make_less(g, make_scaled(g, get_min_pivot(n), f->matrix[i * n + i]), residual)
               : make_less(g, zero, pivot);
    NodeId entry = i == j ? make_sqrt(g, residual) : make_quotient(g, residual, pivot);
    NodeId dependent_entry =
        graph_make_require(g, zero, make_is_negligible(g, residual, f->max_residual, scale),
                           "the matrix must be positive semi-definite");
    f->factor[i * n + j] = make_where(g, is_independent, entry, dependent_entry);
}

void cholesky_make_factor(Graph *graph, const NodeId *matrix, size_t n, double rounding_error,
                          NodeId *factor) {
    g_autofree NodeId *sd = g_new(NodeId, n);
    NodeFactorization factorization = {
        graph, matrix, n, RESIDUAL_AMPLIFICATION * (double)n * rounding_error, sd, factor};
    NodeId zero = make_constant(graph, 0);
    for (size_t i = 0; i < n * n; i++)
        factor[i] = zero;
    for (size_t i = 0; i < n && !graph_is_exhausted(graph); i++) {
        sd[i] = make_sqrt(graph, make_abs(graph, matrix[i * n + i]));
        for (size_t j = 0; j <= i; j++)
            make_factor_entry(&factorization, i, j);
    }
    // A NaN in any entry reaches the last pivot, which propagates it to the earlier rows.
    NodeId last_pivot = factor[n * n - 1], is_valid = make_less_equal(graph, zero, last_pivot);
    for (size_t i = 0; i + 1 < n; i++)
        for (size_t j = 0; j <= i; j++)
            factor[i * n + j] = make_where(graph, is_valid, factor[i * n + j], last_pivot);
}
