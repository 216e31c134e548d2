// The exponential, Weibull, Pareto, Gumbel and generalized extreme value distributions. Each
// quantile is a closed form in the cumulative hazard -log(1 - u), or in -log u. The relative error
// is a few ulp times max(1, |log x|), or a few ulp of the location if that is larger.
#include "distributions/families/families.h"
#include "ir/scalar.h"

constexpr double EULER_GAMMA = 0.57721566490153286;
constexpr double GUMBEL_SCALE_PER_SD = 0.77969680123367611; // sqrt(6) / pi

// Below this |shape * y|, three terms of a series give expm1 or log1p of it to double precision.
constexpr double MAX_SERIES_ARGUMENT = 0x1p-18;

static void validate_rate(SamplingContext *context, const NodeId *p) {
    sampling_require_positive(context, p[0], "rate must be positive");
}

static void validate_mean(SamplingContext *context, const NodeId *p) {
    sampling_require_nonnegative(context, p[0], "mean must not be negative");
}

// The hazard of a coordinate is a negated logarithm, so its sign is moved into the parameter.
static NodeId make_exponential_quantile(SamplingContext *context, const NodeId *p, Probability u) {
    Graph *g = context->graph;
    NodeId parameter = p[0], hazard = probability_get_hazard(context, u, SUPPORT_NONNEGATIVE);
    if (graph_is_operation(g, hazard, OP_NEGATE)) {
        hazard = graph_get_operands(g, hazard)[0];
        parameter = make_negation(g, parameter);
    }
    return context->parameterization->validate == validate_rate
               ? make_fast_quotient(g, hazard, parameter)
               : make_product(g, parameter, hazard);
}

static NodeId make_exponential_log_odds(SamplingContext *context, const NodeId *p, NodeId x) {
    Graph *g = context->graph;
    x = make_max_constant(g, x, 0);
    return make_log_odds_from_hazard(g,
                                     context->parameterization->validate == validate_rate
                                         ? make_product(g, x, make_min_constant(g, p[0], DBL_MAX))
                                         : make_guarded_quotient(g, x, p[0]));
}

const Distribution exponential_distribution = {
    "exponential",
    "exponential(rate=...) or exponential(mean=...)",
    "lambda=rate lam=rate lambd=rate scale=mean mu=mean beta=mean theta=mean",
    SUPPORT_NONNEGATIVE,
    {{{"rate"},
      0,
      .infinite_mask = 1,
      .validate = validate_rate,
      .make_quantile = make_exponential_quantile,
      .make_log_odds = make_exponential_log_odds},
     {{"mean"},
      0,
      .validate = validate_mean,
      .make_quantile = make_exponential_quantile,
      .make_log_odds = make_exponential_log_odds}},
};

static void validate_shape_and_scale(SamplingContext *context, const NodeId *p) {
    sampling_require_positive(context, p[0], "shape must be positive");
    sampling_require_nonnegative(context, p[1], "scale must not be negative");
}

// Returns scale * exp(y / shape), which is at least `low`. That is twice as fast as a power, and as
// accurate as the rounding of 1 / shape allows.
static NodeId make_scaled_power(SamplingContext *context, const NodeId *p, NodeId y, NodeId low) {
    Graph *g = context->graph;
    NodeId x = make_product(g, p[1], make_exp(g, make_fast_quotient(g, y, p[0])));
    if (is_constant_between(g, MIN_UNSATURATED_SHAPE, p[0], 1 / MIN_UNSATURATED_RELATIVE_SCALE) ||
        is_constant_equal(g, p[0], INFINITY))
        return x;
    return sampling_mark_saturation(context, (SaturationSite){x, low, .exact_if_zero = {p[1]}});
}

// Returns shape * log(x / scale), for x >= 0. The logarithm is accurate near x = scale.
static NodeId make_scaled_log(Graph *g, const NodeId *p, NodeId x) {
    NodeId log_ratio = make_log(g, make_guarded_quotient(g, x, p[1]));
    return make_product(g, make_min_constant(g, p[0], DBL_MAX), log_ratio);
}

static NodeId make_weibull_quantile(SamplingContext *context, const NodeId *p, Probability u) {
    NodeId log_hazard = probability_get_log_hazard(context, u, SUPPORT_NONNEGATIVE);
    return make_scaled_power(context, p, log_hazard, make_constant(context->graph, 0));
}

static NodeId make_weibull_log_odds(SamplingContext *context, const NodeId *p, NodeId x) {
    Graph *g = context->graph;
    return make_log_odds_from_log_hazard(g, make_scaled_log(g, p, make_max_constant(g, x, 0)));
}

const Distribution weibull_distribution = {
    "weibull",
    "weibull(shape, scale)",
    "a=shape c=shape k=shape alpha=shape concentration=shape lambda=scale lam=scale eta=scale "
    "sigma=scale",
    SUPPORT_NONNEGATIVE,
    {{{"shape", "scale"},
      2,
      .infinite_mask = 1,
      .validate = validate_shape_and_scale,
      .make_quantile = make_weibull_quantile,
      .make_log_odds = make_weibull_log_odds}},
};

static NodeId make_pareto_quantile(SamplingContext *context, const NodeId *p, Probability u) {
    NodeId hazard = probability_get_hazard(context, u, SUPPORT_NONNEGATIVE);
    return make_scaled_power(context, p, hazard, p[1]);
}

static NodeId make_pareto_log_odds(SamplingContext *context, const NodeId *p, NodeId x) {
    Graph *g = context->graph;
    NodeId hazard = make_max_constant(g, make_scaled_log(g, p, make_max_constant(g, x, 0)), 0);
    return make_log_odds_from_hazard(g, hazard);
}

const Distribution pareto_distribution = {
    "pareto",
    "pareto(shape, scale)",
    "a=shape b=shape alpha=shape k=shape xm=scale x_m=scale xmin=scale x_min=scale y_min=scale "
    "m=scale location=scale",
    SUPPORT_NONNEGATIVE,
    {{{"shape", "scale"},
      2,
      .infinite_mask = 1,
      .validate = validate_shape_and_scale,
      .make_quantile = make_pareto_quantile,
      .make_log_odds = make_pareto_log_odds}},
};

static void validate_scale(SamplingContext *context, const NodeId *p) {
    sampling_require_nonnegative(context, p[1], "scale must not be negative");
}

static void validate_sd(SamplingContext *context, const NodeId *p) {
    sampling_require_nonnegative(context, p[1], "sd must not be negative");
}

// Returns log(-log u), the negative of the standard Gumbel quantile.
static NodeId make_negated_gumbel_score(SamplingContext *context, Probability u) {
    if (u.kind != PROBABILITY_COORDINATE)
        u = probability_to_log_odds(context, u, SUPPORT_REAL);
    return probability_get_log_hazard(context, probability_complement(context->graph, u),
                                      SUPPORT_BOUNDED);
}

// Returns the log-odds of the standard Gumbel distribution at y.
static NodeId make_standard_gumbel_log_odds(Graph *g, NodeId y) {
    return make_negation(g, make_log_odds_from_log_hazard(g, make_negation(g, y)));
}

// Writes the location and the scale of either parameterization.
static void get_gumbel_parameters(const SamplingContext *context, const NodeId *p, NodeId *location,
                                  NodeId *scale) {
    Graph *g = context->graph;
    bool has_moments = context->parameterization->validate == validate_sd;
    *scale = has_moments ? make_scaled(g, GUMBEL_SCALE_PER_SD, p[1]) : p[1];
    *location = has_moments ? make_difference(g, p[0], make_scaled(g, EULER_GAMMA, *scale)) : p[0];
}

static NodeId make_gumbel_quantile(SamplingContext *context, const NodeId *p, Probability u) {
    Graph *g = context->graph;
    NodeId location, scale;
    get_gumbel_parameters(context, p, &location, &scale);
    NodeId x =
        make_difference(g, location, make_product(g, scale, make_negated_gumbel_score(context, u)));
    return is_scale_unresolved(g, location, scale)
               ? sampling_mark_saturation(context, (SaturationSite){.node = x})
               : x;
}

static NodeId make_gumbel_log_odds(SamplingContext *context, const NodeId *p, NodeId x) {
    Graph *g = context->graph;
    NodeId location, scale;
    get_gumbel_parameters(context, p, &location, &scale);
    return make_standard_gumbel_log_odds(
        g, make_guarded_quotient(g, make_difference(g, x, location), scale));
}

const Distribution gumbel_distribution = {
    "gumbel",
    "gumbel(loc, scale) or gumbel(mean=..., sd=...)",
    "mu=loc location=loc beta=scale sigma=scale std=sd",
    SUPPORT_REAL,
    {{{"loc", "scale"},
      2,
      .validate = validate_scale,
      .make_quantile = make_gumbel_quantile,
      .make_log_odds = make_gumbel_log_odds},
     {{"mean", "sd"},
      0,
      .validate = validate_sd,
      .make_quantile = make_gumbel_quantile,
      .make_log_odds = make_gumbel_log_odds}},
};

// Returns f(shape * y) / shape for f = OP_EXPM1 or OP_LOG1P, which is y at shape 0. An argument of
// log1p below -1, beyond the bound of the support, counts as -1.
static NodeId make_shape_transform(Graph *g, Operation operation, NodeId shape, NodeId y) {
    if (is_constant_equal(g, shape, 0))
        return y;
    bool is_log = operation == OP_LOG1P;
    NodeId t = make_product(g, shape, y);
    NodeId exact = make_fast_quotient(
        g, graph_make_unary(g, operation, is_log ? make_max_constant(g, t, -1) : t), shape);
    if (graph_is_constant(g, shape, nullptr) && !is_constant_between(g, -1e-100, shape, 1e-100))
        return exact;
    NodeId slope =
        make_shifted(g, is_log ? -0.5 : 0.5, make_scaled(g, is_log ? 1.0 / 3 : 1.0 / 6, t));
    NodeId series = make_product(g, y, make_affine(g, make_constant(g, 1), slope, t));
    NodeId is_small = make_less(g, make_abs(g, t), make_constant(g, MAX_SERIES_ARGUMENT));
    return make_where(g, is_small, series, exact);
}

static NodeId make_gev_quantile(SamplingContext *context, const NodeId *p, Probability u) {
    Graph *g = context->graph;
    NodeId y = make_negation(g, make_negated_gumbel_score(context, u));
    NodeId standard = make_shape_transform(g, OP_EXPM1, p[2], y);
    // Beyond these shapes, values round to the bound -1 / shape.
    if (!is_constant_between(g, -1.25, p[2], 8)) {
        NodeId low = NAN_NODE, high = NAN_NODE;
        if (graph_is_constant(g, p[2], nullptr))
            *(is_constant_between(g, 0, p[2], INFINITY) ? &low : &high) =
                make_negation(g, make_reciprocal(g, p[2]));
        sampling_mark_saturation(context, (SaturationSite){standard, .low = low, .high = high});
    }
    NodeId x = make_affine(g, p[0], p[1], standard);
    return is_scale_unresolved(g, p[0], p[1])
               ? sampling_mark_saturation(context, (SaturationSite){.node = x})
               : x;
}

static NodeId make_gev_log_odds(SamplingContext *context, const NodeId *p, NodeId x) {
    Graph *g = context->graph;
    NodeId z = make_guarded_quotient(g, make_difference(g, x, p[0]), p[1]);
    z = make_min_constant(g, make_max_constant(g, z, -DBL_MAX),
                          DBL_MAX); // 0 * infinity would be NaN
    return make_standard_gumbel_log_odds(g, make_shape_transform(g, OP_LOG1P, p[2], z));
}

const Distribution gev_distribution = {
    "gev",
    "gev(loc, scale, shape), where a positive shape is a heavy tail (SciPy's c is -shape)",
    "mu=loc location=loc sigma=scale xi=shape k=shape c=shape",
    SUPPORT_REAL,
    {{{"loc", "scale", "shape"},
      3,
      .validate = validate_scale,
      .make_quantile = make_gev_quantile,
      .make_log_odds = make_gev_log_odds}},
};
