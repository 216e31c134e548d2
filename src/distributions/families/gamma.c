// The gamma and chi-squared distributions, and gamma_cdf. solver.h gives their methods and errors.
#include "distributions/cdf.h"
#include "distributions/families/shapes.h"
#include "distributions/sampler.h"
#include "distributions/solver.h"
#include "kernels/inversion/inversion.h"

constexpr double MAX_NONCENTRALITY = 1e8;

// The central gamma has the parameters {shape}, and the noncentral {shape, Poisson mean}.

static double compute_noncentral_linked_quantile(double log_odds, const double *p) {
    return noncentral_gamma_find_log_quantile(log_odds, p[0], p[1]);
}

static bool are_valid_noncentral_parameters(const double *p) {
    return is_valid_shape(p[0]) && p[1] >= 0 && p[1] <= MAX_NONCENTRALITY;
}

static double compute_noncentral_quantile(double log_odds, const double *p) {
    if (isnan(log_odds) || !are_valid_noncentral_parameters(p))
        return NAN;
    if (log_odds == -INFINITY || p[0] + p[1] == 0)
        return 0;
    if (p[0] == 0 && log1p(exp(-log_odds)) >= p[1]) // the atom at 0 has probability exp(-p[1])
        return 0;
    return isinf(log_odds) ? INFINITY : exp(compute_noncentral_linked_quantile(log_odds, p));
}

// The atom at 0 of a distribution with shape 0 counts as above x = 0, so that `lower=0` keeps it.
static double compute_noncentral_log_odds(double x, const double *p) {
    if (isnan(x) || !are_valid_noncentral_parameters(p))
        return NAN;
    if (x <= 0)
        return -INFINITY;
    return isinf(x) || p[0] + p[1] == 0 ? INFINITY
                                        : noncentral_gamma_compute_log_odds(x, p[0], p[1]);
}

static double compute_noncentral_linked_log_odds(double y, const double *p) {
    return compute_noncentral_log_odds(exp(y), p);
}

static double compute_gamma_linked_quantile(double log_odds, const double *p) {
    return gamma_find_log_quantile(log_odds, p[0]);
}

static double compute_gamma_quantile(double log_odds, const double *p) {
    return compute_noncentral_quantile(log_odds, (double[]){p[0], 0});
}

static double compute_gamma_log_odds(double x, const double *p) {
    return compute_noncentral_log_odds(x, (double[]){p[0], 0});
}

static double compute_gamma_linked_log_odds(double y, const double *p) {
    return compute_gamma_log_odds(exp(y), p);
}

static double estimate_gamma_table_cost(const double *p) {
    return p[0] > 0;
}

static double estimate_noncentral_table_cost(const double *p) {
    return p[0] >= MIN_TABLE_SHAPE ? 4 + sqrt(p[1]) / 4 : 0;
}

static NodeId make_gamma_log_density(Graph *g, NodeId x, const NodeId *p) {
    NodeId shape = make_max_constant(g, p[0], MIN_SHAPE);
    NodeId log_x = make_log(g, make_max_constant(g, x, DBL_MIN));
    NodeId power = make_product(g, make_shifted(g, -1, shape), log_x);
    return make_difference(g, make_difference(g, power, x), make_lgamma(g, shape));
}

static void compute_noncentral_log_densities([[maybe_unused]] const void *state,
                                             const double *const *in, double *out, size_t count) {
    for (size_t i = 0; i < count; i++) {
        double x = in[0][i], p[] = {in[1][i], in[2][i]};
        out[i] = isfinite(x) && are_valid_noncentral_parameters(p)
                     ? noncentral_gamma_compute_log_density(fmax(x, DBL_MIN), p[0], p[1])
                     : NAN;
    }
}

static NodeId differentiate_noncentral_log_density(Graph *graph, const Function *function,
                                                   const NodeId *operands,
                                                   [[maybe_unused]] NodeId value, unsigned index) {
    NodeId copied[] = {operands[0], operands[1], operands[2]};
    return make_central_difference(graph, function, copied, index, index == 2);
}

static NodeId make_noncentral_log_density(Graph *g, NodeId x, const NodeId *p) {
    static const Function log_density = {.name = "chi_squared",
                                         .kernel = compute_noncentral_log_densities,
                                         .arity = 3,
                                         .picoseconds = 300000,
                                         .relative_error = SOLVER_RELATIVE_ERROR,
                                         .smoothness = SMOOTHNESS_SMOOTH,
                                         .differentiate = differentiate_noncentral_log_density};
    return graph_make_function(g, &log_density, (NodeId[]){x, p[0], p[1]});
}

static const SolvedDistribution GAMMA = {
    .name = "gamma",
    .family = FAMILY_GAMMA,
    .parameter_count = 1,
    .picoseconds = 7000,
    .support = SUPPORT_NONNEGATIVE,
    .quantile = compute_gamma_quantile,
    .log_odds = compute_gamma_log_odds,
    .link = LINK_POSITIVE,
    .linked_quantile = compute_gamma_linked_quantile,
    .linked_log_odds = compute_gamma_linked_log_odds,
    .estimate_table_cost = estimate_gamma_table_cost,
    .make_log_density = make_gamma_log_density,
};

static const SolvedDistribution NONCENTRAL_GAMMA = {
    .name = "chi_squared",
    .family = FAMILY_NONCENTRAL_GAMMA,
    .parameter_count = 2,
    .picoseconds = 25000,
    .support = SUPPORT_NONNEGATIVE,
    .quantile = compute_noncentral_quantile,
    .log_odds = compute_noncentral_log_odds,
    .link = LINK_POSITIVE,
    .linked_quantile = compute_noncentral_linked_quantile,
    .linked_log_odds = compute_noncentral_linked_log_odds,
    .estimate_table_cost = estimate_noncentral_table_cost,
    .make_log_density = make_noncentral_log_density,
    .min_difference_scales = {0, 1},
};

NodeId make_standard_gamma_quantile(SamplingContext *context, NodeId shape, Probability u) {
    return solver_make_quantile(context, &GAMMA, &shape, u);
}

// Marks the scaled gamma variable `x` if its `shape` may make it underflow.
static NodeId mark_gamma(SamplingContext *context, NodeId x, NodeId shape, NodeId scale) {
    Graph *g = context->graph;
    if (is_constant_between(g, MIN_UNSATURATED_SHAPE, shape, INFINITY))
        return x;
    return sampling_mark_saturation(
        context, (SaturationSite){x, .low = make_constant(g, 0), .exact_if_zero = {shape, scale}});
}

static void validate_gamma_rate(SamplingContext *context, const NodeId *p) {
    require_shape(context, p[0], "shape must not be negative", "shape must be at most 1e12");
    sampling_require_positive(context, p[1], "rate must be positive");
}

static void validate_gamma_scale(SamplingContext *context, const NodeId *p) {
    require_shape(context, p[0], "shape must not be negative", "shape must be at most 1e12");
    sampling_require_nonnegative(context, p[1], "scale must not be negative");
}

static NodeId make_gamma_quantile(SamplingContext *context, const NodeId *p, Probability u) {
    Graph *g = context->graph;
    NodeId standard = make_standard_gamma_quantile(context, p[0], u);
    if (context->parameterization->validate == validate_gamma_scale)
        return mark_gamma(context, make_product(g, p[1], standard), p[0], p[1]);
    NodeId x = make_fast_quotient(g, standard, p[1]);
    return is_constant_equal(g, p[1], INFINITY) ? x : mark_gamma(context, x, p[0], NAN_NODE);
}

static NodeId make_gamma_log_odds(SamplingContext *context, const NodeId *p, NodeId x) {
    Graph *g = context->graph;
    NodeId standard = context->parameterization->validate == validate_gamma_scale
                          ? make_guarded_quotient(g, x, p[1])
                          : make_product(g, x, make_min_constant(g, p[1], DBL_MAX));
    return solver_make_log_odds(context->sampler, &GAMMA, p, standard);
}

const Distribution gamma_distribution = {
    "gamma",
    "gamma(shape, rate=...) or gamma(shape, scale=...)",
    "a=shape k=shape alpha=shape concentration=shape beta=rate lambda=rate lam=rate theta=scale",
    SUPPORT_NONNEGATIVE,
    {{{"shape", "rate"},
      1,
      .infinite_mask = 1 << 1,
      .validate = validate_gamma_rate,
      .make_quantile = make_gamma_quantile,
      .make_log_odds = make_gamma_log_odds},
     {{"shape", "scale"},
      1,
      .validate = validate_gamma_scale,
      .make_quantile = make_gamma_quantile,
      .make_log_odds = make_gamma_log_odds}},
};

NodeId sampler_make_gamma_cdf(Sampler *sampler, NodeId x, NodeId shape) {
    Graph *g = sampler->graph;
    x = guard_by_shape(g, x, 0, shape, MAX_SHAPE, "in gamma_cdf, shape must be between 0 and 1e12");
    return make_logistic(g, solver_make_log_odds(sampler, &GAMMA, &shape, x));
}

static void validate_chi_squared(SamplingContext *context, const NodeId *p) {
    require_shape(context, p[0], "df must not be negative", "df must be at most 1e12");
    if (p[1] == NAN_NODE)
        return;
    sampling_require_nonnegative(context, p[1], "noncentrality must not be negative");
    sampling_require_at_most(context, p[1], MAX_NONCENTRALITY, "noncentrality must be at most 1e8");
}

// Half of a chi-squared variable is a gamma. Returns that distribution, and writes its parameters.
static const SolvedDistribution *get_half_chi_squared(Graph *g, const NodeId *p, NodeId *halves) {
    halves[0] = make_scaled(g, 0.5, p[0]);
    if (p[1] == NAN_NODE || is_constant_equal(g, p[1], 0))
        return &GAMMA;
    halves[1] = make_scaled(g, 0.5, p[1]);
    return &NONCENTRAL_GAMMA;
}

static NodeId make_chi_squared_quantile(SamplingContext *context, const NodeId *p, Probability u) {
    NodeId halves[2];
    const SolvedDistribution *half = get_half_chi_squared(context->graph, p, halves);
    NodeId x = make_scaled(context->graph, 2, solver_make_quantile(context, half, halves, u));
    return mark_gamma(context, x, halves[0], NAN_NODE);
}

static NodeId make_chi_squared_log_odds(SamplingContext *context, const NodeId *p, NodeId x) {
    NodeId halves[2];
    const SolvedDistribution *half = get_half_chi_squared(context->graph, p, halves);
    return solver_make_log_odds(context->sampler, half, halves,
                                make_scaled(context->graph, 0.5, x));
}

const Distribution chi_squared_distribution = {
    "chi_squared",
    "chi_squared(df) or chi_squared(df, noncentrality=...)",
    "nu=df k=df dof=df ncp=noncentrality nc=noncentrality nonc=noncentrality lambda=noncentrality",
    SUPPORT_NONNEGATIVE,
    {{{"df"},
      1,
      .validate = validate_chi_squared,
      .make_quantile = make_chi_squared_quantile,
      .make_log_odds = make_chi_squared_log_odds},
     {{"df", "noncentrality"},
      1,
      .validate = validate_chi_squared,
      .make_quantile = make_chi_squared_quantile,
      .make_log_odds = make_chi_squared_log_odds}},
};
