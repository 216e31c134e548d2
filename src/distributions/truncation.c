// Maps a probability into the window between two bounds, for any distribution that has log-odds.
#include "distributions/truncation.h"

#include "distributions/formulas.h"
#include "distributions/probability.h"

// In a window whose log-odds differ by less, the density is constant to about this fraction, and
// the log-odds resolve the window no better.
constexpr double MAX_UNIFORM_WINDOW = 0x1p-24;

void truncation_validate_bounds(SamplingContext *context, NodeId lower, NodeId upper) {
    sampling_require(context, make_less_equal(context->graph, lower, upper), lower,
                     "lower must not be above upper");
}

void truncation_require_overlap(SamplingContext *context, NodeId condition) {
    sampling_require(context, condition, NAN_NODE,
                     "the probability between lower and upper must be positive");
}

// With F and S for the lower and upper tails, and a and b for the bounds, the result has the tails
// F = F(b) (u + (1 - u) F(a) / F(b)) and S = S(a) (1 - u + u S(b) / S(a)).
typedef struct {
    NodeId offset;      // log(F(b) / S(a))
    NodeId lower_ratio; // F(a) / F(b)
    NodeId upper_ratio; // S(b) / S(a)
} TruncationWindow;

static TruncationWindow make_window(Graph *g, NodeId lower_log_odds, NodeId upper_log_odds) {
    // Each is minus the logarithm of a tail.
    NodeId fa = make_softplus(g, make_negation(g, lower_log_odds));
    NodeId fb = make_softplus(g, make_negation(g, upper_log_odds));
    NodeId sa = make_softplus(g, lower_log_odds), sb = make_softplus(g, upper_log_odds);
    NodeId zero = make_constant(g, 0), offset = make_difference(g, sa, fb);
    return (TruncationWindow){
        offset, is_constant_equal(g, fa, INFINITY) ? zero : make_exp(g, make_difference(g, fb, fa)),
        is_constant_equal(g, sb, INFINITY) ? zero : make_exp(g, make_difference(g, sa, sb))};
}

// Returns first + second * ratio.
static NodeId make_tail_share(Graph *g, NodeId first, NodeId second, NodeId ratio) {
    return is_constant_equal(g, ratio, 0) ? first : make_affine(g, first, ratio, second);
}

static Probability map_into_window(SamplingContext *context, TruncationWindow window,
                                   Probability u) {
    Graph *g = context->graph;
    if (u.kind == PROBABILITY_ROUNDED)
        u = probability_to_log_odds(context, u, context->statement->distribution->support);
    NodeId lower = probability_get_lower(g, u), upper = probability_get_upper(g, u);
    if (u.kind != PROBABILITY_COORDINATE) {
        lower = make_max_constant(g, lower, DBL_MIN);
        upper = make_max_constant(g, upper, DBL_MIN);
    }
    NodeId lower_share = make_tail_share(g, lower, upper, window.lower_ratio);
    NodeId upper_share = make_tail_share(g, upper, lower, window.upper_ratio);
    Probability mapped = {
        .kind = PROBABILITY_LOG_ODDS,
        .node =
            make_sum(g, window.offset, make_log(g, make_quotient(g, lower_share, upper_share)))};
    graph_is_constant(g, window.offset, &mapped.typical_log_odds);
    // Far from the location, the log-odds can be too large to resolve the window.
    if (!is_constant_between(g, -0x1p20, window.offset, 0x1p20))
        sampling_mark_saturation(context, (SaturationSite){.node = mapped.node});
    return mapped;
}

// Returns the log-odds of a bound, without evaluating one that is outside every support.
static NodeId make_bound_log_odds(SamplingContext *context, const NodeId *p, NodeId bound) {
    Graph *g = context->graph;
    if (is_constant_equal(g, bound, -INFINITY) || is_constant_equal(g, bound, INFINITY))
        return bound;
    return context->parameterization->make_log_odds(context, p, bound);
}

// Returns whether [lower, upper] is known to contain so many doubles that none is a likely value.
static bool is_resolved(const Graph *g, NodeId lower, NodeId upper, NodeId offset) {
    double bounds[2];
    if (!get_constant_values(g, (NodeId[]){lower, upper}, 2, bounds) ||
        !is_constant_between(g, -0x1p20, offset, 0x1p20))
        return false;
    return bounds[1] - bounds[0] >= 0x1p-20 * fmin(fabs(bounds[0]), fabs(bounds[1]));
}

NodeId truncation_make_quantile(SamplingContext *context, const NodeId *p, NodeId lower,
                                NodeId upper, Probability u) {
    Graph *g = context->graph;
    const Parameterization *parameterization = context->parameterization;
    truncation_validate_bounds(context, lower, upper);
    if (parameterization->make_truncated_quantile)
        return parameterization->make_truncated_quantile(context, p, lower, upper, u);

    NodeId lower_log_odds = make_bound_log_odds(context, p, lower);
    NodeId upper_log_odds = make_bound_log_odds(context, p, upper);
    NodeId distance = make_max(g, lower_log_odds, make_negation(g, upper_log_odds));
    truncation_require_overlap(context, make_less(g, distance, make_constant(g, INFINITY)));
    if (context->is_rejected)
        return NAN_NODE;

    TruncationWindow window = make_window(g, lower_log_odds, upper_log_odds);
    NodeId x = parameterization->make_quantile(context, p, map_into_window(context, window, u));
    // A quantile of a nonnegative distribution has a small relative error, even in a narrow window.
    // Others have a small error relative to their scale, which may be far wider than the window.
    bool has_both_bounds =
        !is_constant_equal(g, lower, -INFINITY) && !is_constant_equal(g, upper, INFINITY);
    if (has_both_bounds && context->statement->distribution->support == SUPPORT_REAL) {
        NodeId is_uniform = make_less(g, make_difference(g, upper_log_odds, lower_log_odds),
                                      make_constant(g, MAX_UNIFORM_WINDOW));
        NodeId width = make_difference(g, upper, lower);
        x = make_where(g, is_uniform, make_affine(g, lower, width, probability_get_lower(g, u)), x);
    }
    x = make_clamp(g, x, lower, upper);
    if (is_resolved(g, lower, upper, window.offset))
        return x;
    return sampling_mark_saturation(context, (SaturationSite){x, .low = lower, .high = upper});
}
