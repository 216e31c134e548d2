// Recognizes the representation of a probability, and converts between representations.
#include "distributions/probability.h"

#include "distributions/formulas.h"
#include "ir/scalar.h"
#include "kernels/kernels.h"
#include "kernels/tables/tables.h"

// The log-odds of 2^-1022 and of 1 - 2^-53.
constexpr double MIN_GIVEN_LOG_ODDS = -708.3964185322641;
constexpr double MAX_GIVEN_LOG_ODDS = 36.7368005696771;

// Below this, the log-odds and the logarithm of the hazard are equal to double precision.
constexpr double MIN_DISTINCT_LOG_ODDS = -40.0;

static void compute_logistic(const void *state, const double *const *in, double *out,
                             size_t count) {
    kernels_get_active()->tables->log_odds_to_probability(state, in, out, count);
}

static void compute_normal_scores(const void *state, const double *const *in, double *out,
                                  size_t count) {
    kernels_get_active()->tables->log_odds_to_normal_score(state, in, out, count);
}

static void compute_normal_log_odds(const void *state, const double *const *in, double *out,
                                    size_t count) {
    kernels_get_active()->tables->normal_score_to_log_odds(state, in, out, count);
}

// Replaces an infinite value by the finite end of a given probability.
static void replace_infinities(const void *state, const double *const *in, double *out,
                               size_t count) {
    const double *replacements = state;
    for (size_t i = 0; i < count; i++)
        out[i] = isinf(in[0][i]) ? replacements[in[0][i] > 0] : in[0][i];
}

static NodeId differentiate_logistic(Graph *graph, const Function *function, const NodeId *operands,
                                     NodeId value, [[maybe_unused]] unsigned index) {
    NodeId negated = make_negation(graph, operands[0]);
    return make_product(graph, value, graph_make_function(graph, function, &negated));
}

// Returns log(dz / ds) = log(u (1 - u) / pdf(z)), for the normal score z and log-odds s of u.
static NodeId make_log_score_slope(Graph *g, NodeId s, NodeId z) {
    const double log_sqrt_two_pi = 0.91893853320467274;
    NodeId log_variance = make_sum(g, make_softplus(g, s), make_softplus(g, make_negation(g, s)));
    NodeId exponent = make_shifted(g, log_sqrt_two_pi, make_scaled(g, 0.5, make_square(g, z)));
    return make_difference(g, exponent, log_variance);
}

static NodeId differentiate_normal_score(Graph *graph, [[maybe_unused]] const Function *function,
                                         const NodeId *operands, NodeId value,
                                         [[maybe_unused]] unsigned index) {
    return make_exp(graph, make_log_score_slope(graph, operands[0], value));
}

static NodeId differentiate_normal_log_odds(Graph *graph, [[maybe_unused]] const Function *function,
                                            const NodeId *operands, NodeId value,
                                            [[maybe_unused]] unsigned index) {
    return make_exp(graph, make_negation(graph, make_log_score_slope(graph, value, operands[0])));
}

static NodeId differentiate_identity(Graph *graph, [[maybe_unused]] const Function *function,
                                     [[maybe_unused]] const NodeId *operands,
                                     [[maybe_unused]] NodeId value,
                                     [[maybe_unused]] unsigned index) {
    return make_constant(graph, 1);
}

#define UNARY_FUNCTION(function_name, function_kernel, derivative, cost, ...)                      \
    {.name = (function_name),                                                                      \
     .kernel = (function_kernel),                                                                  \
     .arity = 1,                                                                                   \
     .picoseconds = (cost),                                                                        \
     .differentiate = (derivative),                                                                \
     __VA_ARGS__}

// Like normal_cdf, the logistic function saturates, so it counts as kinked.
static const Function LOGISTIC = UNARY_FUNCTION(
    "cdf", compute_logistic, differentiate_logistic, 500, .smoothness = SMOOTHNESS_KINKED,
    .form = &(const FunctionForm){.kind = FORM_LOGISTIC});
static const Function NORMAL_SCORE = UNARY_FUNCTION(
    "normal_quantile", compute_normal_scores, differentiate_normal_score, 900,
    .smoothness = SMOOTHNESS_SMOOTH, .form = &(const FunctionForm){.kind = FORM_NORMAL_SCORE});
static const Function NORMAL_LOG_ODDS = UNARY_FUNCTION(
    "normal_cdf", compute_normal_log_odds, differentiate_normal_log_odds, 1200,
    .smoothness = SMOOTHNESS_SMOOTH, .form = &(const FunctionForm){.kind = FORM_NORMAL_LOG_ODDS});

static const double REAL_LOG_ODDS_ENDS[] = {MIN_GIVEN_LOG_ODDS, MAX_GIVEN_LOG_ODDS};
static const double NONNEGATIVE_LOG_ODDS_ENDS[] = {-INFINITY, MAX_GIVEN_LOG_ODDS};
static const Function FINITE_LOG_ODDS[] = {
    [SUPPORT_REAL] = UNARY_FUNCTION(
        "u", replace_infinities, differentiate_identity, 400, .state = REAL_LOG_ODDS_ENDS,
        .smoothness = SMOOTHNESS_SMOOTH,
        .form = &(const FunctionForm){.kind = FORM_FINITE_LOG_ODDS, .table = REAL_LOG_ODDS_ENDS}),
    [SUPPORT_NONNEGATIVE] =
        UNARY_FUNCTION("u", replace_infinities, differentiate_identity, 400,
                       .state = NONNEGATIVE_LOG_ODDS_ENDS, .smoothness = SMOOTHNESS_SMOOTH,
                       .form = &(const FunctionForm){.kind = FORM_FINITE_LOG_ODDS,
                                                     .table = NONNEGATIVE_LOG_ODDS_ENDS}),
};

NodeId make_logistic(Graph *graph, NodeId log_odds) {
    return graph_make_function(graph, &LOGISTIC, &log_odds);
}

// Returns x if `id` is 1 `operation` x, and otherwise NAN_NODE.
static NodeId match_operation_on_one(const Graph *graph, NodeId id, Operation operation) {
    if (!graph_is_operation(graph, id, operation))
        return NAN_NODE;
    const NodeId *operands = graph_get_operands(graph, id);
    return is_constant_equal(graph, operands[0], 1) ? operands[1] : NAN_NODE;
}

static Probability recognize_probability(Graph *graph, NodeId u) {
    const Node *node = graph_get_node(graph, u);
    if (node->kind == NODE_COORDINATE)
        return (Probability){.kind = PROBABILITY_COORDINATE, .node = u};
    if (node->kind == NODE_FUNCTION && node->function == &LOGISTIC)
        return (Probability){.kind = PROBABILITY_LOG_ODDS, .node = graph_get_operands(graph, u)[0]};
    if (graph_is_operation(graph, u, OP_NORMAL_CDF))
        return (Probability){.kind = PROBABILITY_NORMAL_SCORE,
                             .node = graph_get_operands(graph, u)[0]};

    // 1 / (1 + exp(-s))
    NodeId exponential =
        match_operation_on_one(graph, match_operation_on_one(graph, u, OP_DIVIDE), OP_ADD);
    if (graph_is_operation(graph, exponential, OP_EXP))
        return (Probability){.kind = PROBABILITY_LOG_ODDS,
                             .node =
                                 make_negation(graph, graph_get_operands(graph, exponential)[0])};

    NodeId complement = match_operation_on_one(graph, u, OP_SUBTRACT);
    if (complement != NAN_NODE &&
        match_operation_on_one(graph, complement, OP_SUBTRACT) == NAN_NODE) {
        Probability inner = recognize_probability(graph, complement);
        if (inner.kind != PROBABILITY_ROUNDED)
            return probability_complement(graph, inner);
    }
    return (Probability){.kind = PROBABILITY_ROUNDED, .node = u};
}

static NodeId read_uniform(const SamplingContext *context, ElementIndex index) {
    const SamplingStatement *statement = context->statement;
    Graph *g = context->graph;
    if (!statement->is_array)
        return statement->uniforms.items[index.offset];
    if (!statement->from_cube)
        return graph_make_read(g, statement->uniform_array, index_to_node(g, index));
    ElementIndex start = index_from_node(g, statement->coordinate_offset);
    ElementIndex offset = index_flatten(g, start, 1, index);
    uint32_t base = statement->first_coordinate + (uint32_t)offset.offset;
    return offset.node == NAN_NODE ? graph_make_coordinate(g, base)
                                   : graph_make_coordinate_at(g, base, offset.node);
}

Probability sampling_read_probability(SamplingContext *context, ElementIndex index) {
    Graph *g = context->graph;
    NodeId u = read_uniform(context, index);
    const Node *node = graph_get_node(g, u);
    context->coordinate = node->kind == NODE_COORDINATE ? node->coordinate : UNKNOWN_COORDINATE;
    Probability probability = recognize_probability(g, u);
    if (probability.kind == PROBABILITY_ROUNDED) {
        const char *requirement = "u must be between 0 and 1";
        NodeId is_valid = make_is_between(g, 0, u, 1);
        if (graph_is_constant(g, is_valid, nullptr))
            sampling_require(context, is_valid, u, requirement);
        probability.node = graph_make_require(g, u, is_valid, requirement);
    }
    return probability;
}

Probability probability_complement(Graph *graph, Probability u) {
    bool is_linear = u.kind == PROBABILITY_COORDINATE || u.kind == PROBABILITY_ROUNDED;
    return (Probability){u.kind,
                         is_linear ? make_complement(graph, u.node) : make_negation(graph, u.node),
                         -u.typical_log_odds};
}

NodeId probability_get_lower(Graph *graph, Probability u) {
    if (u.kind == PROBABILITY_LOG_ODDS)
        return make_logistic(graph, u.node);
    return u.kind == PROBABILITY_NORMAL_SCORE ? graph_make_unary(graph, OP_NORMAL_CDF, u.node)
                                              : u.node;
}

NodeId probability_get_upper(Graph *graph, Probability u) {
    return probability_get_lower(graph, probability_complement(graph, u));
}

Probability probability_to_log_odds(SamplingContext *context, Probability u, SupportKind support) {
    Graph *g = context->graph;
    NodeId s = u.node;
    if (u.kind == PROBABILITY_NORMAL_SCORE)
        s = graph_make_function(g, &NORMAL_LOG_ODDS, &u.node);
    else if (u.kind != PROBABILITY_LOG_ODDS)
        s = make_log(g, make_quotient(g, u.node, make_complement(g, u.node)));
    bool may_be_infinite = u.kind == PROBABILITY_ROUNDED || u.kind == PROBABILITY_LOG_ODDS;
    if (may_be_infinite && support != SUPPORT_BOUNDED)
        s = graph_make_function(g, &FINITE_LOG_ODDS[support], &s);
    if (u.kind == PROBABILITY_ROUNDED)
        sampling_mark_saturation(context, (SaturationSite){s, .is_rounded_log_odds = true});
    return (Probability){PROBABILITY_LOG_ODDS, s, u.typical_log_odds};
}

NodeId probability_get_hazard(SamplingContext *context, Probability u, SupportKind support) {
    Graph *g = context->graph;
    if (u.kind != PROBABILITY_COORDINATE)
        return make_softplus(g, probability_to_log_odds(context, u, support).node);
    NodeId complement = match_operation_on_one(g, u.node, OP_SUBTRACT);
    return make_negation(g, complement != NAN_NODE ? make_log(g, complement)
                                                   : make_log1p(g, make_negation(g, u.node)));
}

NodeId probability_get_log_hazard(SamplingContext *context, Probability u, SupportKind support) {
    Graph *g = context->graph;
    if (u.kind == PROBABILITY_COORDINATE)
        return make_log(g, probability_get_hazard(context, u, support));
    NodeId s = probability_to_log_odds(context, u, support).node;
    return make_min(g, s,
                    make_log(g, make_softplus(g, make_max_constant(g, s, MIN_DISTINCT_LOG_ODDS))));
}

NodeId probability_get_normal_score(SamplingContext *context, Probability u) {
    if (u.kind == PROBABILITY_NORMAL_SCORE)
        return u.node;
    if (u.kind == PROBABILITY_COORDINATE)
        return graph_make_unary(context->graph, OP_NORMAL_QUANTILE, u.node);
    NodeId s = probability_to_log_odds(context, u, SUPPORT_REAL).node;
    return graph_make_function(context->graph, &NORMAL_SCORE, &s);
}

NodeId make_log_odds_from_hazard(Graph *graph, NodeId hazard) {
    NodeId lower =
        make_negation(graph, graph_make_unary(graph, OP_EXPM1, make_negation(graph, hazard)));
    return make_sum(graph, hazard, make_log(graph, lower));
}

NodeId make_log_odds_from_log_hazard(Graph *graph, NodeId log_hazard) {
    NodeId hazard = make_exp(graph, make_max_constant(graph, log_hazard, MIN_DISTINCT_LOG_ODDS));
    NodeId excess =
        make_min_constant(graph, make_shifted(graph, -MIN_DISTINCT_LOG_ODDS, log_hazard), 0);
    return make_sum(graph, make_log_odds_from_hazard(graph, hazard), excess);
}
