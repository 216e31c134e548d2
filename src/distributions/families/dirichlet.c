// The Dirichlet distribution: independent gamma variables, one per coordinate, divided by their
// sum. The relative error of a component is twice that of a gamma quantile.
#include "distributions/arguments.h"
#include "distributions/families/families.h"
#include "kernels/tables/tables.h"

// Below this, a gamma quantile is given by the leading power of its distribution function.
constexpr double MIN_DIRECT_GAMMA = 1e-290;

// With a smaller concentration in the other components, one may round to 1.
constexpr double MIN_UNSATURATED_CONCENTRATION = 0.75;

// Returns the logarithm of the gamma quantile, even where the quantile underflows.
static NodeId make_log_gamma_quantile(SamplingContext *context, NodeId shape, Probability u) {
    Graph *g = context->graph;
    if (u.kind != PROBABILITY_COORDINATE)
        u = probability_to_log_odds(context, u, SUPPORT_REAL);
    NodeId x = make_standard_gamma_quantile(context, shape, u);
    NodeId minus_log_u =
        probability_get_hazard(context, probability_complement(g, u), SUPPORT_BOUNDED);
    NodeId log_power = make_difference(g, make_lgamma(g, make_shifted(g, 1, shape)), minus_log_u);
    NodeId is_direct = make_less(g, make_constant(g, MIN_DIRECT_GAMMA), x);
    NodeId direct = make_log(g, x);
    return make_where(g, is_direct, direct, make_quotient(g, log_power, shape));
}

// Fills `gammas` for one `row`, scaled so that the largest is 1 if `uses_logs`. Returns their sum.
static NodeId make_gammas(SamplingContext *context, ElementIndex row, bool uses_logs,
                          NodeVector *gammas) {
    Graph *g = context->graph;
    bool is_array = context->statement->is_array;
    size_t n = context->column_count;
    NodeId max_log = make_constant(g, -INFINITY), total = make_constant(g, 0);
    FOR_EACH_INDEX (i, g, n, is_array, &gammas->array, &max_log) {
        NodeId shape = sampling_read_argument(context, 0, row, i.index);
        Probability u = sampling_read_probability(context, index_flatten(g, row, n, i.index));
        NodeId x = uses_logs ? make_log_gamma_quantile(context, shape, u)
                             : make_standard_gamma_quantile(context, shape, u);
        if (uses_logs)
            max_log = make_max(g, max_log, x);
        node_vector_write(g, gammas, i.index, x);
    }
    FOR_EACH_INDEX (i, g, n, is_array, &gammas->array, &total) {
        NodeId x = node_vector_read(g, gammas, i.index);
        if (uses_logs) {
            x = make_exp(g, make_difference(g, x, max_log));
            node_vector_write(g, gammas, i.index, x);
        }
        total = make_sum(g, total, x);
    }
    return total;
}

static void sample_dirichlet_row(SamplingContext *context, ElementIndex row, NodeId min_alpha) {
    Graph *g = context->graph;
    bool is_array = context->statement->is_array;
    size_t n = context->column_count;
    bool uses_logs = !context->statement->from_cube ||
                     !is_constant_between(g, MIN_UNSATURATED_SHAPE, min_alpha, INFINITY);
    bool can_saturate = !is_constant_between(g, MIN_UNSATURATED_CONCENTRATION, min_alpha, INFINITY);
    NodeVector gammas = node_vector_new(g, context->scratch, n, is_array);
    NodeId total = make_gammas(context, row, uses_logs, &gammas);
    NodeId zero = make_constant(g, 0), one = make_constant(g, 1);
    context->coordinate = UNKNOWN_COORDINATE; // each component depends on all of the row's
    FOR_EACH_INDEX (i, g, n, is_array, &context->values.array) {
        NodeId x = make_quotient(g, node_vector_read(g, &gammas, i.index), total);
        if (can_saturate && n > 1) { // a component with alpha 0 is exactly 0
            NodeId alpha = sampling_read_argument(context, 0, row, i.index);
            sampling_mark_saturation(context, (SaturationSite){x, .low = zero, .high = one});
            x = make_product(g, make_less(g, zero, alpha), x);
        }
        node_vector_write(g, &context->values, index_flatten(g, row, n, i.index),
                          sampling_guard(context, x));
    }
}

static void sample_dirichlet(SamplingContext *context) {
    Graph *g = context->graph;
    BoundArgument *alpha = &context->arguments[0];
    if (!sampling_check_broadcast(context, 0))
        return;
    sampling_require_all_nonnegative(context, &alpha->values, "alpha must not be negative");
    sampling_require_at_most(context, node_vector_reduce(g, &alpha->values, OP_MAX), MAX_SHAPE,
                             "alpha must be at most 1e12");
    for (size_t row = 0; row < get_shape_row_count(alpha->shape); row++) {
        NodeVector concentrations = sampling_get_argument_row(context, 0, row);
        sampling_require_positive(context, node_vector_reduce(g, &concentrations, OP_MAX),
                                  "the sum of alpha must be positive");
    }
    if (context->is_rejected)
        return;
    NodeId min_alpha = node_vector_reduce(g, &alpha->values, OP_MIN);
    FOR_EACH_INDEX (row, g, context->row_count, context->statement->is_array,
                    &context->values.array)
        sample_dirichlet_row(context, row.index, min_alpha);
}

const Distribution dirichlet_distribution = {
    "dirichlet",
    "dirichlet(alpha)",
    "a=alpha concentration=alpha shape=alpha",
    SUPPORT_BOUNDED,
    {{{"alpha"}, 1, .sample_joint = sample_dirichlet}},
};
