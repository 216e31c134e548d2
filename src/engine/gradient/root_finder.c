// The safeguarded secant method, as nodes.
#include "engine/gradient/root_finder.h"

#include "distributions/formulas.h"

enum { MAX_SECANT_STEPS = 16, MAX_BISECTION_STEPS = 48 };

constexpr double POSITION_TOLERANCE = 1e-12;
constexpr double MAX_VALUE = 1e150; // so that no difference of values overflows
// A secant through points that are farther apart says too little about the slope at the root.
constexpr double MAX_LOCAL_SPACING = 0.01;
constexpr double MIN_STEP = 1e-8; // a shorter secant would be dominated by rounding

static NodeId make_clamped(Graph *graph, NodeId x, double bound) {
    return make_min_constant(graph, make_max_constant(graph, x, -bound), bound);
}

static NodeId make_is_below(Graph *graph, NodeId x, double bound) {
    return make_less(graph, x, make_constant(graph, bound));
}

RootSolution root_finder_solve(Graph *graph, const RootProblem *problem) {
    Graph *g = graph;
    const double range = problem->max_distance;
    NodeId zero = make_constant(g, 0), one = make_constant(g, 1);
    LoopId loop = graph_begin_loop(g, MAX_SECANT_STEPS + MAX_BISECTION_STEPS);
    NodeId counter = graph_get_loop(g, loop)->counter, is_first = make_less(g, counter, one);
    NodeId position = graph_make_carried(g, loop, zero);
    NodeId previous_position = graph_make_carried(g, loop, one);
    NodeId previous_value = graph_make_carried(g, loop, zero);
    NodeId origin_value = graph_make_carried(g, loop, zero);
    // The bracket starts beyond the range, so that the range's ends can be tried.
    NodeId previous_low = graph_make_carried(g, loop, make_constant(g, -range - 1));
    NodeId previous_high = graph_make_carried(g, loop, make_constant(g, range + 1));

    NodeId value = make_clamped(g, problem->make_value(g, position, problem->context), MAX_VALUE);
    NodeId is_above = make_less(g, zero, value);
    NodeId low = make_where(g, is_above, previous_low, position);
    NodeId high = make_where(g, is_above, position, previous_high);

    NodeId spacing = make_difference(g, position, previous_position);
    NodeId slope = make_where(g, is_first, problem->typical_slope,
                              make_quotient(g, make_difference(g, value, previous_value), spacing));
    NodeId length =
        make_where(g, make_less(g, zero, slope),
                   make_min_constant(g, make_quotient(g, make_abs(g, value), slope), 2 * range),
                   make_constant(g, 2 * range));
    // The error after a secant step is proportional to the product of the last two errors.
    NodeId error = make_product(g, length, make_sum(g, length, make_abs(g, spacing)));
    NodeId has_converged = make_product(g, make_is_below(g, error, POSITION_TOLERANCE / 10),
                                        make_is_below(g, make_abs(g, spacing), MAX_LOCAL_SPACING));
    length = make_where(g, has_converged, length, make_max_constant(g, length, MIN_STEP));
    NodeId secant =
        make_sum(g, position, make_where(g, is_above, make_negation(g, length), length));
    secant = make_clamped(g, secant, range);

    NodeId is_inside = make_product(g, make_less(g, low, secant), make_less(g, secant, high));
    NodeId is_accepted = make_max(
        g, has_converged, make_product(g, is_inside, make_is_below(g, counter, MAX_SECANT_STEPS)));
    NodeId middle = make_clamped(g, make_scaled(g, 0.5, make_sum(g, low, high)), range);
    NodeId next = make_where(g, is_accepted, secant, middle);
    NodeId has_stalled =
        make_is_below(g, make_abs(g, make_difference(g, next, position)), POSITION_TOLERANCE);

    graph_set_next(g, position, next);
    graph_set_next(g, previous_position, position);
    graph_set_next(g, previous_value, value);
    graph_set_next(g, origin_value, make_where(g, is_first, value, origin_value));
    graph_set_next(g, previous_low, low);
    graph_set_next(g, previous_high, high);
    graph_end_loop(g, loop, one, make_max(g, has_converged, has_stalled));
    return (RootSolution){graph_make_final(g, position), graph_make_final(g, origin_value)};
}
