// The normal distribution between two bounds. In this file, a and b are the bounds in standard
// units. The formula mean + sd z cancels where the values are close to a bound relative to the mean
// or to sd, so those cases compute the offset from the bound instead.
#include <string.h>

#include "distributions/families/families.h"
#include "distributions/truncation.h"
#include "kernels/tables/tables.h"

// Beyond this many sd from the mean, tail probabilities are handled as logarithms.
constexpr double MIN_FAR_DISTANCE = 20.0;
// Up to this width times (1 + |a|), the series of the offset has a relative error below 1e-13.
constexpr double MAX_SERIES_WIDTH = 1e-3;
// Standard units are clamped to this, so that their squares are finite when sd is 0.
constexpr double MAX_STANDARD_UNITS = 1e150;

// Returns log(x Q(x) / pdf(x)) for x >= MIN_FAR_DISTANCE, where Q is the upper tail, by the
// asymptotic series of Mills' ratio. The truncation error is below 1e-19.
static double compute_log_mills_factor(double x) {
    double sum = 0;
    for (int k = 21; k > 0; k -= 2)
        sum = -k / (x * x) * (1 + sum);
    return log1p(sum);
}

// Returns log(Q(a) / Q(a + offset)).
static double compute_tail_hazard(double a, double offset) {
    return offset * (a + offset / 2) + log1p(offset / a) +
           (compute_log_mills_factor(a) - compute_log_mills_factor(a + offset));
}

// Returns the offset from a > MIN_FAR_DISTANCE of the quantile in [a, a + width], by Newton's
// method on the hazard. The relative error is about 1e-15.
static double solve_far_offset(double log_odds, double a, double width) {
    if (!(a > MIN_FAR_DISTANCE / 2 && width >= 0) || isnan(log_odds))
        return NAN;
    double lower = 1 / (1 + exp(-log_odds)), upper = 1 / (1 + exp(log_odds));
    double total_hazard = compute_tail_hazard(a, width), share = -lower * expm1(-total_hazard);
    double hazard = share < 0.5 ? -log1p(-share) : -log(upper + lower * exp(-total_hazard));
    if (isinf(hazard)) // both terms underflowed
        hazard = fmin(log_odds, total_hazard);
    double offset = 2 * hazard / (a + 1 / a + hypot(a + 1 / a, sqrt(2 * hazard)));
    for (int i = 0; i < 4 && a * offset > 1e-9; i++)
        offset -= (compute_tail_hazard(a, offset) - hazard) *
                  exp(compute_log_mills_factor(a + offset)) / (a + offset);
    return offset;
}

static void solve_far_offsets([[maybe_unused]] const void *state, const double *const *in,
                              double *out, size_t count) {
    for (size_t i = 0; i < count; i++)
        out[i] = solve_far_offset(in[0][i], in[1][i], in[2][i]);
}

// A central difference, with a relative error of about 1e-9. The offset varies on the scale of 1 in
// the log-odds, of a in a, and of 1 / a in the width, beyond which it is constant.
static NodeId differentiate_far_offset(Graph *g, const Function *function, const NodeId *operands,
                                       [[maybe_unused]] NodeId value, unsigned index) {
    NodeId shifted[MAX_OPERANDS], values[2];
    memcpy(shifted, operands, sizeof shifted);
    NodeId center = shifted[index];
    NodeId scale = index == 0   ? make_constant(g, 1)
                   : index == 1 ? center
                                : make_min(g, center, make_reciprocal(g, shifted[1]));
    NodeId step = make_scaled(g, 0x1p-16, scale);
    for (size_t k = 0; k < 2; k++) {
        shifted[index] = k ? make_sum(g, center, step) : make_difference(g, center, step);
        values[k] = graph_make_function(g, function, shifted);
    }
    return make_guarded_quotient(g, make_difference(g, values[1], values[0]),
                                 make_scaled(g, 2, step));
}

// The operands are the log-odds, a and the width. It is NaN, at little cost, unless a is far.
static const Function FAR_OFFSET = {.name = "truncnormal",
                                    .kernel = solve_far_offsets,
                                    .arity = 3,
                                    .picoseconds = 20000,
                                    .smoothness = SMOOTHNESS_SMOOTH,
                                    .differentiate = differentiate_far_offset,
                                    .form = &(const FunctionForm){.kind = FORM_RARE_SCALAR}};

typedef struct {
    NodeId mean, sd, low, high;
    NodeId a, b, width; // in standard units
} NormalWindow;

static NodeId make_normal_cdf(Graph *g, NodeId z) {
    return graph_make_unary(g, OP_NORMAL_CDF, z);
}

static NodeId make_far_quantile(SamplingContext *context, const NormalWindow *window,
                                NodeId distance, NodeId is_far, Probability u) {
    Graph *g = context->graph;
    NodeId is_above = make_less(g, make_constant(g, 0), window->a);
    NodeId direction = make_shifted(g, -1, make_scaled(g, 2, is_above));
    NodeId log_odds = probability_to_log_odds(context, u, SUPPORT_REAL).node;
    NodeId operands[] = {make_product(g, direction, log_odds), make_product(g, is_far, distance),
                         window->width};
    NodeId offset = graph_make_function(g, &FAR_OFFSET, operands);
    NodeId bound = make_where(g, is_above, window->low, window->high);
    return make_affine(g, bound, make_product(g, direction, window->sd), offset);
}

// Returns the offset from a, divided by w, of the point where the probability above a is w pdf(a).
// It is the Taylor series in w, for w (1 + |a|) <= MAX_SERIES_WIDTH.
static NodeId make_offset_series(Graph *g, NodeId a, NodeId w) {
    NodeId t = make_product(g, a, w), w2 = make_square(g, w);
    NodeId sum = make_shifted(g, 1.0 / 3, make_scaled(g, 0.25, t));
    sum = make_affine(g, make_shifted(g, 0.5, make_scaled(g, 7.0 / 24, w2)), sum, t);
    return make_affine(g, make_shifted(g, 1, make_scaled(g, 1.0 / 6, w2)), sum, t);
}

// The quantile in a window so narrow that the density is nearly constant.
static NodeId make_narrow_quantile(Graph *g, const NormalWindow *window, NodeId lower) {
    // The mean of pdf(a + x) / pdf(a) over the window, by its Taylor series.
    NodeId t = make_product(g, window->a, window->width), w2 = make_square(g, window->width);
    NodeId sum = make_shifted(g, 1.0 / 6, make_scaled(g, -1.0 / 24, t));
    sum = make_affine(g, make_shifted(g, -0.5, make_scaled(g, 1.0 / 8, w2)), sum, t);
    NodeId mean_density = make_affine(g, make_shifted(g, 1, make_scaled(g, -1.0 / 6, w2)), sum, t);
    NodeId share = make_product(g, mean_density, lower);
    NodeId series = make_offset_series(g, window->a, make_product(g, window->width, share));
    return make_affine(g, window->low, make_difference(g, window->high, window->low),
                       make_product(g, share, series));
}

// Returns the largest w for which make_offset_series is accurate.
static NodeId make_max_series_width(Graph *g, NodeId a) {
    NodeId scale = make_shifted(g, 1, make_abs(g, a));
    return make_quotient(g, make_constant(g, MAX_SERIES_WIDTH), scale);
}

// The probabilities below and above the quantile are both sums of positive terms, and the smaller
// one is inverted.
static NodeId make_central_quantile(Graph *g, const NormalWindow *window, NodeId lower,
                                    NodeId upper) {
    NodeId below_window = make_normal_cdf(g, window->a);
    NodeId above_window = make_normal_cdf(g, make_negation(g, window->b));
    NodeId mass_from_above =
        make_difference(g, make_normal_cdf(g, make_negation(g, window->a)), above_window);
    NodeId mass_from_below = make_difference(g, make_normal_cdf(g, window->b), below_window);
    NodeId mass =
        make_where(g, make_less(g, above_window, below_window), mass_from_above, mass_from_below);
    NodeId below = make_affine(g, below_window, mass, lower);
    NodeId above = make_affine(g, above_window, mass, upper);
    NodeId z = graph_make_unary(g, OP_NORMAL_QUANTILE, make_min(g, below, above));
    NodeId is_upper = make_less(g, above, below);
    NodeId x = make_affine(g, window->mean,
                           make_where(g, is_upper, make_negation(g, window->sd), window->sd), z);
    if (!is_constant_equal(g, window->low, 0))
        return x;
    // Values just above a bound of 0 keep their relative precision.
    NodeId density = graph_make_unary(g, OP_NORMAL_PDF, window->a);
    NodeId w = make_product(g, make_guarded_quotient(g, mass, density), lower);
    NodeId near_zero =
        make_product(g, make_product(g, window->sd, w), make_offset_series(g, window->a, w));
    return make_where(g, make_less(g, w, make_max_series_width(g, window->a)), near_zero, x);
}

// Returns (to - from) / sd, clamped to MAX_STANDARD_UNITS. A constant infinite bound gives a
// constant.
static NodeId standardize(Graph *g, NodeId from, NodeId to, NodeId sd) {
    if (is_constant_equal(g, to, INFINITY) || is_constant_equal(g, from, -INFINITY))
        return make_constant(g, MAX_STANDARD_UNITS);
    if (is_constant_equal(g, to, -INFINITY))
        return make_constant(g, -MAX_STANDARD_UNITS);
    NodeId units = make_guarded_quotient(g, make_difference(g, to, from), sd);
    return make_min_constant(g, make_max_constant(g, units, -MAX_STANDARD_UNITS),
                             MAX_STANDARD_UNITS);
}

// Returns whether constant parameters put the values within few ulp of each other.
static bool is_window_unresolved(Graph *g, const NormalWindow *window, NodeId distance) {
    NodeId nearest = make_clamp(g, window->mean, window->low, window->high);
    NodeId spread = make_quotient(g, window->sd, make_max_constant(g, distance, 1));
    return is_scale_unresolved(g, nearest, spread) ||
           is_scale_unresolved(g, window->low, make_difference(g, window->high, window->low));
}

NodeId make_truncated_normal_quantile(SamplingContext *context, NodeId mean, NodeId sd, NodeId low,
                                      NodeId high, Probability u) {
    Graph *g = context->graph;
    NormalWindow window = {.mean = mean, .sd = sd, .low = low, .high = high};
    window.a = standardize(g, mean, low, sd);
    window.b = standardize(g, mean, high, sd);
    window.width = standardize(g, low, high, sd);
    truncation_require_overlap(context, make_less(g, make_max(g, low, make_negation(g, high)),
                                                  make_constant(g, INFINITY)));
    if (u.kind == PROBABILITY_ROUNDED)
        u = probability_to_log_odds(context, u, SUPPORT_REAL);
    NodeId lower = probability_get_lower(g, u), upper = probability_get_upper(g, u);
    // The floor keeps the tails of the central formula above underflow.
    double min_tail = u.kind == PROBABILITY_COORDINATE ? 0 : 0x1p-720;
    NodeId x =
        make_central_quantile(g, &window, min_tail ? make_max_constant(g, lower, min_tail) : lower,
                              min_tail ? make_max_constant(g, upper, min_tail) : upper);

    NodeId distance = make_max(g, window.a, make_negation(g, window.b));
    NodeId is_far = make_less(g, make_constant(g, MIN_FAR_DISTANCE), distance);
    if (!is_constant_equal(g, is_far, 0))
        x = make_where(g, is_far, make_far_quantile(context, &window, distance, is_far, u), x);
    if (!is_constant_equal(g, window.width, MAX_STANDARD_UNITS)) {
        NodeId is_narrow = make_less(g, window.width, make_max_series_width(g, window.a));
        if (!is_constant_equal(g, is_narrow, 0))
            x = make_where(g, is_narrow, make_narrow_quantile(g, &window, lower), x);
    }
    x = make_clamp(g, x, low, high);
    if (!is_window_unresolved(g, &window, distance))
        return x;
    return sampling_mark_saturation(context, (SaturationSite){x, .low = low, .high = high});
}

static void validate_truncnormal(SamplingContext *context, const NodeId *p) {
    sampling_require_nonnegative(context, p[1], "sd must not be negative");
    sampling_require(context, make_less_equal(context->graph, p[2], p[3]), p[2],
                     "low must not be above high");
}

static NodeId make_truncnormal_quantile(SamplingContext *context, const NodeId *p, Probability u) {
    return make_truncated_normal_quantile(context, p[0], p[1], p[2], p[3], u);
}

static NodeId truncate_truncnormal(SamplingContext *context, const NodeId *p, NodeId lower,
                                   NodeId upper, Probability u) {
    Graph *g = context->graph;
    NodeId low = make_max(g, p[2], lower), high = make_min(g, p[3], upper);
    truncation_require_overlap(context, make_less_equal(g, low, high));
    return make_truncated_normal_quantile(context, p[0], p[1], low, high, u);
}

const Distribution truncnormal_distribution = {
    "truncnormal",
    "truncnormal(mean, sd, low, high)",
    "mu=mean loc=mean sigma=sd scale=sd std=sd stddev=sd a=low b=high min=low max=high lb=low "
    "ub=high",
    SUPPORT_REAL,
    {{{"mean", "sd", "low", "high"},
      4,
      .infinite_mask = 1 << 2 | 1 << 3,
      .validate = validate_truncnormal,
      .make_quantile = make_truncnormal_quantile,
      .make_truncated_quantile = truncate_truncnormal}},
};
