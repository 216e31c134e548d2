// The beta distribution, and beta_cdf. solver.h gives their methods and errors.
#include "distributions/cdf.h"
#include "distributions/families/shapes.h"
#include "distributions/sampler.h"
#include "distributions/solver.h"
#include "kernels/inversion/inversion.h"

static bool are_valid_beta_shapes(const double *p) {
    return is_valid_shape(p[0]) && is_valid_shape(p[1]) && p[0] + p[1] > 0;
}

static double compute_beta_linked_quantile(double log_odds, const double *p) {
    return beta_find_logit_quantile(log_odds, p[0], p[1]);
}

static double compute_beta_quantile(double log_odds, const double *p) {
    if (isnan(log_odds) || !are_valid_beta_shapes(p))
        return NAN;
    if (p[0] == 0 || p[1] == 0)
        return p[1] == 0;
    if (isinf(log_odds))
        return log_odds > 0;
    double logit = compute_beta_linked_quantile(log_odds, p), odds = exp(-fabs(logit));
    return logit > 0 ? 1 - odds / (1 + odds) : odds / (1 + odds);
}

static double compute_beta_linked_log_odds(double logit, const double *p) {
    return beta_compute_log_odds(logit, p[0], p[1]);
}

static double compute_beta_log_odds(double x, const double *p) {
    if (isnan(x) || !are_valid_beta_shapes(p))
        return NAN;
    if (x <= 0 || x >= 1)
        return x <= 0 ? -INFINITY : INFINITY;
    if (p[0] == 0 || p[1] == 0)
        return p[0] == 0 ? INFINITY : -INFINITY;
    return compute_beta_linked_log_odds(compute_log_odds(x), p);
}

static double estimate_beta_table_cost(const double *p) {
    return fmin(p[0], p[1]) >= MIN_TABLE_SHAPE;
}

static NodeId make_beta_log_density(Graph *g, NodeId x, const NodeId *p) {
    NodeId sides[] = {x, make_complement(g, x)}, log_density = make_constant(g, 0);
    for (size_t k = 0; k < 2; k++) {
        NodeId shape = make_max_constant(g, p[k], MIN_SHAPE);
        NodeId log_side = make_log(g, make_max_constant(g, sides[k], DBL_MIN));
        log_density = make_affine(g, log_density, make_shifted(g, -1, shape), log_side);
        log_density = make_difference(g, log_density, make_lgamma(g, shape));
    }
    return make_sum(g, log_density, make_lgamma(g, make_sum(g, p[0], p[1])));
}

static const SolvedDistribution BETA = {
    .name = "beta",
    .family = FAMILY_BETA,
    .parameter_count = 2,
    .picoseconds = 12000,
    .support = SUPPORT_BOUNDED,
    .quantile = compute_beta_quantile,
    .log_odds = compute_beta_log_odds,
    .link = LINK_FRACTION,
    .linked_quantile = compute_beta_linked_quantile,
    .linked_log_odds = compute_beta_linked_log_odds,
    .estimate_table_cost = estimate_beta_table_cost,
    .make_log_density = make_beta_log_density,
};

static void validate_beta(SamplingContext *context, const NodeId *p) {
    Graph *g = context->graph;
    require_shape(context, p[0], "a must not be negative", "a must be at most 1e12");
    require_shape(context, p[1], "b must not be negative", "b must be at most 1e12");
    if (!is_constant_between(g, DBL_MIN, p[0], INFINITY) &&
        !is_constant_between(g, DBL_MIN, p[1], INFINITY))
        sampling_require_positive(context, make_sum(g, p[0], p[1]), "a + b must be positive");
}

// The probability that x rounds to 1 is about (2^-53 (a + b))^b. It is marked above 1e-12.
static bool can_beta_saturate(const Graph *g, const NodeId *p) {
    double shapes[2];
    if (!get_constant_values(g, p, 2, shapes))
        return true;
    return shapes[0] < MIN_UNSATURATED_SHAPE ||
           shapes[1] * log(0x1p-53 * (1 + shapes[0] + shapes[1])) > log(1e-12);
}

static NodeId make_beta_quantile(SamplingContext *context, const NodeId *p, Probability u) {
    Graph *g = context->graph;
    NodeId x = solver_make_quantile(context, &BETA, p, u);
    if (u.kind == PROBABILITY_COORDINATE && !can_beta_saturate(g, p))
        return x;
    NodeId zero = make_constant(g, 0), one = make_constant(g, 1);
    return sampling_mark_saturation(context,
                                    (SaturationSite){x, zero, one, .exact_if_zero = {p[0], p[1]}});
}

static NodeId make_beta_log_odds(SamplingContext *context, const NodeId *p, NodeId x) {
    return solver_make_log_odds(context->sampler, &BETA, p, x);
}

const Distribution beta_distribution = {
    "beta",
    "beta(a, b)",
    "alpha=a beta=b shape1=a shape2=b concentration1=a concentration0=b",
    SUPPORT_BOUNDED,
    {{{"a", "b"},
      2,
      .validate = validate_beta,
      .make_quantile = make_beta_quantile,
      .make_log_odds = make_beta_log_odds}},
};

NodeId sampler_make_beta_cdf(Sampler *sampler, NodeId x, NodeId a, NodeId b) {
    Graph *g = sampler->graph;
    x = guard_by_shape(g, x, DBL_TRUE_MIN, make_sum(g, a, b), INFINITY,
                       "in beta_cdf, a + b must be positive");
    x = guard_by_shape(g, x, 0, b, MAX_SHAPE, "in beta_cdf, b must be between 0 and 1e12");
    x = guard_by_shape(g, x, 0, a, MAX_SHAPE, "in beta_cdf, a must be between 0 and 1e12");
    return make_logistic(g, solver_make_log_odds(sampler, &BETA, (NodeId[]){a, b}, x));
}
