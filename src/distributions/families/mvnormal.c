// The multivariate normal distribution: mean + L z, where L is the lower Cholesky factor of the
// covariance. The covariance of the result is as accurate as cholesky.h states.
#include "base/text.h"
#include "distributions/arguments.h"
#include "distributions/cholesky.h"
#include "distributions/families/families.h"

enum { MEAN_ARGUMENT, SD_ARGUMENT, COV_ARGUMENT = 1, CORR_ARGUMENT = 2, ENTRIES_PER_NODE = 8 };

constexpr double MAX_DIAGONAL_ERROR = 1e-6;

static bool has_correlation(const SamplingContext *context) {
    return context->arguments[CORR_ARGUMENT].name;
}

static NodeId read_score(SamplingContext *context, ElementIndex row, ElementIndex column) {
    ElementIndex index = index_flatten(context->graph, row, context->column_count, column);
    return probability_get_normal_score(context, sampling_read_probability(context, index));
}

// Writes mean + sd * `deviation`, where sd is 1 if the covariance was given.
static void write_value(SamplingContext *context, ElementIndex row, ElementIndex column,
                        NodeId deviation) {
    Graph *g = context->graph;
    if (has_correlation(context))
        deviation =
            make_product(g, sampling_read_argument(context, SD_ARGUMENT, row, column), deviation);
    NodeId x = make_sum(g, sampling_read_argument(context, MEAN_ARGUMENT, row, column), deviation);
    node_vector_write(g, &context->values, index_flatten(g, row, context->column_count, column),
                      sampling_guard(context, x));
}

static bool check_square(SamplingContext *context, const BoundArgument *matrix) {
    Shape shape = matrix->shape;
    if (context->column_count == 1 && shape_size(shape) == 1)
        return true;
    if (shape.rank != 2 || shape.lengths[0] != shape.lengths[1])
        return sampling_reject(context, "%s must be a square matrix, with a row for each variable.",
                               matrix->name);
    size_t n = shape.lengths[0];
    return n == context->column_count ||
           sampling_reject(context,
                           "%s is %zu by %zu, so the input must be x[%zu], or x[k, %zu] for k "
                           "draws.",
                           matrix->name, n, n, n, n);
}

// Exactly one member is set.
typedef struct {
    const double *constants;
    const NodeId *nodes;
} CholeskyFactor;

// Returns row `i` of `factor` times the `scores`, without its leading and interior zeros. `terms`
// and `weights` are scratch space for a row.
static NodeId make_deviation(Graph *g, CholeskyFactor factor, size_t n, size_t i,
                             const NodeId *scores, NodeId *terms, double *weights) {
    if (factor.nodes)
        return graph_make_dot(g, &factor.nodes[i * n], scores, i + 1);
    size_t count = 0;
    for (size_t k = 0; k <= i; k++)
        if (factor.constants[i * n + k] != 0) {
            weights[count] = factor.constants[i * n + k];
            terms[count++] = scores[k];
        }
    graph_charge(g, (i + 1 - count) / 16);
    return count > 0 ? graph_make_weighted_sum(g, weights, terms, count) : make_constant(g, 0);
}

static void sample_with_factor(SamplingContext *context, CholeskyFactor factor) {
    Graph *g = context->graph;
    size_t n = context->column_count;
    NodeId *scores = ARENA_NEW(context->scratch, NodeId, 2 * n);
    double *weights = ARENA_NEW(context->scratch, double, n);
    FOR_EACH_INDEX (row, g, context->row_count, context->statement->is_array,
                    &context->values.array)
        for (size_t i = 0; i < n && !graph_is_exhausted(g); i++) {
            scores[i] = read_score(context, row.index, index_from_size(i));
            write_value(context, row.index, index_from_size(i),
                        make_deviation(g, factor, n, i, scores, scores + n, weights));
        }
}

static void sample_with_matrix(SamplingContext *context, BoundArgument *matrix,
                               double rounding_error) {
    Graph *g = context->graph;
    size_t n = context->column_count;
    graph_charge(g, n * n / ENTRIES_PER_NODE);
    if (graph_is_exhausted(g) || context->is_rejected)
        return;
    if (matrix->values.data) {
        double *factor = ARENA_NEW(context->scratch, double, n *n);
        Error error;
        if (cholesky_factor_constants(g, matrix->values.data, n, rounding_error, factor, &error))
            sample_with_factor(context, (CholeskyFactor){.constants = factor});
        else
            sampling_reject(context, "%s is not valid. %s", matrix->name, error.detail);
        return;
    }
    NodeId *entries = ARENA_NEW(context->scratch, NodeId, n * n);
    NodeId *factor = ARENA_NEW(context->scratch, NodeId, n * n);
    for (size_t i = 0; i < n * n; i++)
        entries[i] = node_vector_read(g, &matrix->values, index_from_size(i));
    cholesky_make_factor(g, entries, n, rounding_error, factor);
    sample_with_factor(context, (CholeskyFactor){.nodes = factor});
}

static void sample_by_covariance(SamplingContext *context) {
    BoundArgument *cov = &context->arguments[COV_ARGUMENT];
    if (check_square(context, cov) && sampling_check_broadcast(context, MEAN_ARGUMENT))
        sample_with_matrix(context, cov, COVARIANCE_ROUNDING_ERROR);
}

// Returns the common correlation `rho`, clamped to the range in which it is valid for n > 1
// variables. The eigenvalues are 1 - rho and 1 + (n - 1) rho.
static NodeId validate_common_correlation(SamplingContext *context, NodeId rho) {
    Graph *g = context->graph;
    double pair_count = (double)context->column_count - 1, min_eigenvalue;
    NodeId eigenvalue =
        make_min(g, make_complement(g, rho), make_shifted(g, 1, make_scaled(g, pair_count, rho)));
    // A correlation of 1 is exact after rounding, and one of -1 / (n - 1) is not.
    NodeId is_valid = make_is_between(g, -1 / pair_count - CORRELATION_ROUNDING_ERROR, rho,
                                      1 + CORRELATION_ROUNDING_ERROR);
    if (is_constant_equal(g, is_valid, 0) && graph_is_constant(g, eigenvalue, &min_eigenvalue)) {
        Error error;
        cholesky_fail_indefinite(&error, min_eigenvalue);
        sampling_reject(context, "corr must be between %s and 1 for %zu variables. %s",
                        text_number(-1 / pair_count).text, context->column_count, error.detail);
    }
    sampling_require(context, is_valid, rho, "corr must be between -1 / (n - 1) and 1");
    return make_min_constant(g, make_max_constant(g, rho, -1 / pair_count), 1);
}

// Below its diagonal, each column of the Cholesky factor is constant. So x(i) = S(i) + d(i) z(i)
// and S(i + 1) = S(i) + c(i) z(i), in linear time. With m(i) = 1 + i rho and q = (1 - rho) / m(i -
// 1), d(i)^2 = q m(i) and c(i)^2 = rho^2 q / m(i).
static void sample_equicorrelated(SamplingContext *context, NodeId rho) {
    Graph *g = context->graph;
    bool is_array = context->statement->is_array;
    NodeId idiosyncratic = make_max_constant(g, make_complement(g, rho), DBL_MIN);
    FOR_EACH_INDEX (row, g, context->row_count, is_array, &context->values.array) {
        NodeId shared = make_constant(g, 0);
        FOR_EACH_INDEX (i, g, context->column_count, is_array, &context->values.array, &shared) {
            NodeId count = index_to_node(g, i.index), one = make_constant(g, 1);
            NodeId m = make_max_constant(g, make_affine(g, one, count, rho), 0);
            NodeId previous_m = make_affine(g, one, make_shifted(g, -1, count), rho);
            NodeId q = make_guarded_quotient(g, idiosyncratic, previous_m);
            NodeId d = make_sqrt(g, make_product(g, q, m));
            NodeId c = make_guarded_quotient(g, make_product(g, rho, d), m);
            NodeId z = read_score(context, row.index, i.index);
            write_value(context, row.index, i.index, make_affine(g, shared, d, z));
            shared = make_affine(g, shared, c, z);
        }
    }
}

static void sample_by_correlation(SamplingContext *context) {
    Graph *g = context->graph;
    BoundArgument *corr = &context->arguments[CORR_ARGUMENT];
    size_t n = context->column_count;
    bool is_common = corr->shape.rank < 2 && corr->values.length == 1;
    if (!(is_common || check_square(context, corr)) ||
        !sampling_check_broadcast(context, SD_ARGUMENT) ||
        !sampling_check_broadcast(context, MEAN_ARGUMENT))
        return;
    sampling_require_all_nonnegative(context, &context->arguments[SD_ARGUMENT].values,
                                     "sd must not be negative");
    if (is_common) {
        NodeId rho = node_vector_read(g, &corr->values, index_from_size(0));
        rho = n > 1 ? validate_common_correlation(context, rho) : make_constant(g, 0);
        if (!context->is_rejected)
            sample_equicorrelated(context, rho);
        return;
    }
    for (size_t i = 0; i < n; i++) {
        NodeId entry = node_vector_read(g, &corr->values, index_from_size(i * (n + 1)));
        sampling_require(context,
                         make_is_between(g, 1 - MAX_DIAGONAL_ERROR, entry, 1 + MAX_DIAGONAL_ERROR),
                         entry, "each entry on the diagonal of corr must be 1");
    }
    sample_with_matrix(context, corr, CORRELATION_ROUNDING_ERROR);
}

const Distribution mvnormal_distribution = {
    "mvnormal",
    "mvnormal(mean, cov) or mvnormal(mean, sd=..., corr=...)",
    "mu=mean loc=mean sigma=cov covariance=cov covariance_matrix=cov varcov=cov rho=corr cor=corr "
    "correlation=corr std=sd scale=sd",
    SUPPORT_REAL,
    {{{"mean", "cov"}, 2, .sample_joint = sample_by_covariance},
     {{"mean", "sd", "corr"}, 1, .sample_joint = sample_by_correlation}},
};
