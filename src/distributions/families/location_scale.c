// The uniform, normal, lognormal, loguniform and triangular distributions. Each quantile is its
// closed form, with an error of a few ulp of the largest term.
#include "distributions/families/families.h"
#include "distributions/truncation.h"

// Marks `x`, the quantile at `u` in [low, high], if that interval holds few doubles, or if `u` is
// not a coordinate and so may be arbitrarily close to 0 or 1.
static NodeId mark_bounded(SamplingContext *context, NodeId x, NodeId low, NodeId high,
                           Probability u) {
    if (u.kind == PROBABILITY_COORDINATE &&
        !is_scale_unresolved(context->graph, low, make_difference(context->graph, high, low)))
        return x;
    return sampling_mark_saturation(context, (SaturationSite){x, .low = low, .high = high});
}

static void validate_interval(SamplingContext *context, const NodeId *p) {
    sampling_require(context, make_less_equal(context->graph, p[0], p[1]), p[0],
                     "low must not be above high");
}

static NodeId make_uniform_quantile(SamplingContext *context, const NodeId *p, Probability u) {
    Graph *g = context->graph;
    NodeId width = make_difference(g, p[1], p[0]), fraction = probability_get_lower(g, u);
    if (is_constant_equal(g, width, INFINITY)) // finite bounds of opposite signs
        return make_affine(g, make_product(g, p[1], fraction), p[0], probability_get_upper(g, u));
    NodeId x = make_affine(g, p[0], width, fraction);
    // Only at u = 1 can the rounding error of the width carry x past the bound.
    if (u.kind != PROBABILITY_COORDINATE && !is_constant_equal(g, p[0], 0))
        x = make_min(g, x, p[1]);
    return mark_bounded(context, x, p[0], p[1], u);
}

// Truncation of a uniform or loguniform distribution only narrows its interval.
static NodeId make_narrowed_quantile(SamplingContext *context, const NodeId *p, NodeId lower,
                                     NodeId upper, Probability u) {
    Graph *g = context->graph;
    NodeId interval[] = {make_max(g, p[0], lower), make_min(g, p[1], upper)};
    truncation_require_overlap(context, make_less_equal(g, interval[0], interval[1]));
    return context->parameterization->make_quantile(context, interval, u);
}

const Distribution uniform_distribution = {
    "uniform",
    "uniform(low, high)",
    "min=low max=high a=low b=high loc=low lo=low hi=high start=low stop=high end=high",
    SUPPORT_BOUNDED,
    {{{"low", "high"},
      2,
      .validate = validate_interval,
      .make_quantile = make_uniform_quantile,
      .make_truncated_quantile = make_narrowed_quantile}},
};

static void validate_normal(SamplingContext *context, const NodeId *p) {
    sampling_require_nonnegative(context, p[1], "sd must not be negative");
}

static NodeId make_normal_quantile(SamplingContext *context, const NodeId *p, Probability u) {
    NodeId x = make_affine(context->graph, p[0], p[1], probability_get_normal_score(context, u));
    return is_scale_unresolved(context->graph, p[0], p[1])
               ? sampling_mark_saturation(context, (SaturationSite){.node = x})
               : x;
}

static NodeId truncate_normal(SamplingContext *context, const NodeId *p, NodeId lower, NodeId upper,
                              Probability u) {
    return make_truncated_normal_quantile(context, p[0], p[1], lower, upper, u);
}

const Distribution normal_distribution = {
    "normal",
    "normal(mean, sd)",
    "mu=mean loc=mean location=mean m=mean sigma=sd scale=sd std=sd stdev=sd stddev=sd std_dev=sd "
    "s=sd",
    SUPPORT_REAL,
    {{{"mean", "sd"},
      2,
      .validate = validate_normal,
      .make_quantile = make_normal_quantile,
      .make_truncated_quantile = truncate_normal}},
};

// x = factor * exp(mu + sigma z).
typedef struct {
    NodeId factor, mu, sigma;
} LognormalParameters;

static void validate_lognormal(SamplingContext *context, const NodeId *p) {
    sampling_require_nonnegative(context, p[1], "sigma must not be negative");
}

static void validate_lognormal_moments(SamplingContext *context, const NodeId *p) {
    Graph *g = context->graph;
    NodeId zero = make_constant(g, 0), is_positive = make_less(g, zero, p[0]);
    NodeId is_zero = make_less_equal(g, make_sum(g, make_abs(g, p[0]), p[1]), zero);
    sampling_require_nonnegative(context, p[1], "sd must not be negative");
    sampling_require(context, make_max(g, is_positive, is_zero), p[0],
                     "mean must be positive unless mean and sd are both 0");
}

// The mean stays a factor, so that a small coefficient of variation is not lost in log(mean).
static LognormalParameters get_lognormal_parameters(const SamplingContext *context,
                                                    const NodeId *p) {
    Graph *g = context->graph;
    if (context->parameterization->validate == validate_lognormal)
        return (LognormalParameters){make_constant(g, 1), p[0], p[1]};
    NodeId variance = make_log1p(g, make_square(g, make_guarded_quotient(g, p[1], p[0])));
    return (LognormalParameters){p[0], make_scaled(g, -0.5, variance), make_sqrt(g, variance)};
}

// Returns factor * exp(exponent), marked if constant parameters make it saturate.
static NodeId make_lognormal_value(SamplingContext *context, LognormalParameters parameters,
                                   NodeId exponent) {
    Graph *g = context->graph;
    NodeId x = make_product(g, parameters.factor, make_exp(g, exponent));
    double values[2];
    if (!get_constant_values(g, (NodeId[]){parameters.mu, parameters.sigma}, 2, values) ||
        values[1] == 0 ||
        (values[1] > MIN_UNSATURATED_RELATIVE_SCALE && fabs(values[0]) + 9 * values[1] < 700))
        return x;
    return sampling_mark_saturation(context, (SaturationSite){x, .low = make_constant(g, 0)});
}

static NodeId make_lognormal_quantile(SamplingContext *context, const NodeId *p, Probability u) {
    LognormalParameters parameters = get_lognormal_parameters(context, p);
    NodeId z = probability_get_normal_score(context, u);
    return make_lognormal_value(context, parameters,
                                make_affine(context->graph, parameters.mu, parameters.sigma, z));
}

// Returns log(bound / factor), which is minus infinity for a bound that is not positive.
static NodeId make_log_bound(Graph *g, NodeId bound, NodeId factor) {
    if (is_constant_between(g, -INFINITY, bound, 0))
        return make_constant(g, -INFINITY);
    if (is_constant_equal(g, bound, INFINITY))
        return bound;
    return make_log(g, make_guarded_quotient(g, make_max_constant(g, bound, 0), factor));
}

static NodeId truncate_lognormal(SamplingContext *context, const NodeId *p, NodeId lower,
                                 NodeId upper, Probability u) {
    Graph *g = context->graph;
    LognormalParameters parameters = get_lognormal_parameters(context, p);
    NodeId low = make_log_bound(g, lower, parameters.factor);
    NodeId high = make_log_bound(g, upper, parameters.factor);
    truncation_require_overlap(context, make_less(g, make_constant(g, 0), upper));
    NodeId exponent =
        make_truncated_normal_quantile(context, parameters.mu, parameters.sigma, low, high, u);
    NodeId x = make_clamp(g, make_lognormal_value(context, parameters, exponent), lower, upper);
    return mark_bounded(context, x, lower, upper, u);
}

const Distribution lognormal_distribution = {
    "lognormal",
    "lognormal(mu, sigma) or lognormal(mean=..., sd=...)",
    "meanlog=mu log_mean=mu loc=mu sdlog=sigma log_sd=sigma s=sigma shape=sigma std=sd stdev=sd "
    "stddev=sd",
    SUPPORT_NONNEGATIVE,
    {{{"mu", "sigma"},
      2,
      .validate = validate_lognormal,
      .make_quantile = make_lognormal_quantile,
      .make_truncated_quantile = truncate_lognormal},
     {{"mean", "sd"},
      0,
      .validate = validate_lognormal_moments,
      .make_quantile = make_lognormal_quantile,
      .make_truncated_quantile = truncate_lognormal}},
};

static void validate_loguniform(SamplingContext *context, const NodeId *p) {
    sampling_require_positive(context, p[0], "low must be positive");
    validate_interval(context, p);
}

// The geometric mean of the bounds is a factor, and log(high / low) is computed as a log1p. So a
// narrow interval keeps its digits, and a wide one does not overflow.
static NodeId make_loguniform_quantile(SamplingContext *context, const NodeId *p, Probability u) {
    Graph *g = context->graph;
    NodeId low_root = make_sqrt(g, p[0]), high_root = make_sqrt(g, p[1]);
    NodeId center = make_product(g, low_root, high_root);
    NodeId root_excess =
        make_quotient(g, make_difference(g, p[1], p[0]), make_sum(g, p[0], center));
    NodeId half_width = make_log1p(g, root_excess);
    NodeId exponent = make_product(g, make_scaled(g, 2, half_width),
                                   make_shifted(g, -0.5, probability_get_lower(g, u)));
    NodeId x = make_clamp(g, make_product(g, center, make_exp(g, exponent)), p[0], p[1]);
    return mark_bounded(context, x, p[0], p[1], u);
}

const Distribution loguniform_distribution = {
    "loguniform",
    "loguniform(low, high)",
    "min=low max=high a=low b=high",
    SUPPORT_BOUNDED,
    {{{"low", "high"},
      2,
      .validate = validate_loguniform,
      .make_quantile = make_loguniform_quantile,
      .make_truncated_quantile = make_narrowed_quantile}},
};

static void validate_triangular(SamplingContext *context, const NodeId *p) {
    Graph *g = context->graph;
    sampling_require(context, make_less_equal(g, p[0], p[2]), p[0], "low must not be above high");
    sampling_require(context, make_less_equal(g, p[0], p[1]), p[1], "mode must not be below low");
    sampling_require(context, make_less_equal(g, p[1], p[2]), p[1], "mode must not be above high");
}

// Returns the distance of the quantile at `near_tail` from that end of a triangle of width 1, whose
// mode is at the distance `near_side`. It has no cancellation for a small `near_tail`.
static NodeId make_triangular_distance(Graph *g, NodeId near_side, NodeId far_side,
                                       NodeId near_tail, NodeId far_tail) {
    NodeId root = make_sqrt(g, make_guarded_quotient(g, far_tail, far_side));
    NodeId beyond_mode =
        make_quotient(g, make_difference(g, near_tail, near_side), make_shifted(g, 1, root));
    if (is_constant_equal(g, near_side, 0))
        return beyond_mode;
    return make_where(g, make_less_equal(g, near_tail, near_side),
                      make_sqrt(g, make_product(g, near_tail, near_side)),
                      make_sum(g, near_side, beyond_mode));
}

static NodeId make_triangular_quantile(SamplingContext *context, const NodeId *p, Probability u) {
    Graph *g = context->graph;
    NodeId low = p[0], mode = p[1], high = p[2], width = make_difference(g, high, low);
    NodeId left = make_guarded_quotient(g, make_difference(g, mode, low), width);
    NodeId right = make_guarded_quotient(g, make_difference(g, high, mode), width);
    NodeId lower = probability_get_lower(g, u), upper = probability_get_upper(g, u), x;
    if (is_constant_equal(g, left, 0) && u.kind == PROBABILITY_COORDINATE) {
        x = make_affine(g, low, width, make_triangular_distance(g, left, right, lower, upper));
    } else if (u.kind == PROBABILITY_COORDINATE) { // one square root serves both sides of the mode
        NodeId is_left = make_less_equal(g, lower, left);
        NodeId left_area = make_product(g, lower, left), right_area = make_product(g, upper, right);
        NodeId distance =
            make_product(g, width, make_sqrt(g, make_where(g, is_left, left_area, right_area)));
        NodeId from_low = make_sum(g, low, distance);
        x = make_where(g, is_left, from_low, make_difference(g, high, distance));
    } else { // either tail may be far smaller than 2^-53
        NodeId from_low = make_triangular_distance(g, left, right, lower, upper);
        NodeId from_high = make_triangular_distance(g, right, left, upper, lower);
        from_low = make_affine(g, low, width, from_low);
        from_high = make_difference(g, high, make_product(g, width, from_high));
        x = make_where(g, make_less_equal(g, lower, upper), from_low, from_high);
    }
    return mark_bounded(context, make_clamp(g, x, low, high), low, high, u);
}

// Returns the probability below x, times the width, as a sum of nonnegative terms. It is positive
// from `high` on, even if the width is 0.
static NodeId make_triangular_area(Graph *g, NodeId low, NodeId mode, NodeId high, NodeId x) {
    NodeId rising = make_difference(g, make_clamp(g, x, low, mode), low);
    NodeId falling = make_difference(g, make_clamp(g, x, mode, high), mode);
    NodeId rising_share = make_guarded_quotient(g, rising, make_difference(g, mode, low));
    NodeId falling_share = make_guarded_quotient(g, falling, make_difference(g, high, mode));
    NodeId area = make_affine(g, make_product(g, rising, rising_share), falling,
                              make_shifted(g, 2, make_negation(g, falling_share)));
    return make_sum(g, area, make_scaled(g, DBL_MIN, make_less_equal(g, high, x)));
}

static NodeId make_triangular_log_odds(SamplingContext *context, const NodeId *p, NodeId x) {
    Graph *g = context->graph;
    NodeId negated[4];
    for (size_t i = 0; i < 4; i++)
        negated[i] = make_negation(g, i < 3 ? p[i] : x);
    NodeId below = make_triangular_area(g, p[0], p[1], p[2], x);
    NodeId above = make_triangular_area(g, negated[2], negated[1], negated[0], negated[3]);
    return make_log(g, make_quotient(g, below, above));
}

const Distribution triangular_distribution = {
    "triangular",
    "triangular(low, mode, high)",
    "left=low right=high min=low max=high a=low b=high c=mode peak=mode loc=low",
    SUPPORT_REAL,
    {{{"low", "mode", "high"},
      3,
      .validate = validate_triangular,
      .make_quantile = make_triangular_quantile,
      .make_log_odds = make_triangular_log_odds}},
};
