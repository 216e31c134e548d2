// Creates, caches, evaluates and differentiates the Functions of solved distributions.
#include "distributions/solver.h"

#include <string.h>

#include "distributions/formulas.h"
#include "distributions/numerics/discrete_table.h"
#include "distributions/numerics/polynomial_fit.h"
#include "distributions/probability.h"
#include "distributions/sampler.h"
#include "kernels/inversion/inversion.h"
#include "kernels/kernels.h"

enum {
    CONTINUOUS_TABLE_WORK = 6000,
    CONTINUOUS_TABLE_BYTES = 24 << 10, // for the most pieces that a fit can give
    CONTINUOUS_TABLE_PICOSECONDS = 1800,
    SCALAR_LOG_ODDS_PICOSECONDS = 150000,
};

// Beyond these values of a quantile's polynomial, the quantile has saturated.
constexpr double UNDERFLOW_EXPONENT = -750.0;
constexpr double OVERFLOW_EXPONENT = 715.0;
constexpr double SATURATED_LOGIT = 40.0;

// A table for truncation to a far tail is centered at a multiple of this, so that tables are
// shared.
constexpr double TABLE_CENTER_SPACING = 16.0;

typedef enum { ROLE_QUANTILE, ROLE_QUANTILE_OF_LOG_ODDS, ROLE_LOG_ODDS } SolverRole;

// The state of a Function. With a table, its only operand is the argument; without one, the
// parameters follow.
typedef struct {
    const SolvedDistribution *distribution;
    SolverRole role;
    const void *table;       // a ContinuousTable, a DiscreteTable, or null
    ScalarFallback fallback; // with the parameters of the table
} SolverState;

static double evaluate_scalar(const SolverState *state, const double *const *in, size_t i) {
    if (state->table)
        return state->fallback.function(in[0][i], state->fallback.parameters);
    const double *last = in[state->distribution->parameter_count];
    return state->fallback.function(in[0][i], (double[]){in[1][i], last[i]});
}

static void compute_quantiles(const void *data, const double *const *in, double *out,
                              size_t count) {
    const SolverState *state = data;
    const TableKernels *tables = kernels_get_active()->tables;
    if (!state->table)
        tables->solve_quantiles[state->distribution->family](&state->fallback, in, out, count);
    else if (state->distribution->build_discrete_table)
        tables->discrete_quantiles(state->table, in, out, count);
    else
        tables->continuous_quantiles(state->table, in, out, count);
}

// Converts the log-odds to probabilities for compute_quantiles, and solves the far tails by
// scalars.
static void compute_converted_quantiles(const SolverState *state, const double *const *in,
                                        double *out, size_t count) {
    alignas(BLOCK_ALIGNMENT) double values[BLOCK_POINTS];
    bool is_far[BLOCK_POINTS], is_discrete = state->distribution->build_discrete_table;
    double max_log_odds =
        is_discrete ? MAX_CONVERTED_DISCRETE_LOG_ODDS : MAX_CONVERTED_CONTINUOUS_LOG_ODDS;
    kernels_get_active()->tables->log_odds_to_probability(nullptr, in, values, count);
    for (size_t i = 0; i < count; i++) {
        is_far[i] = !(in[0][i] > -MAX_COORDINATE_LOG_ODDS && in[0][i] < max_log_odds);
        values[i] = is_far[i] ? 0.25 : values[i] * (is_discrete ? CONVERTED_DISCRETE_FACTOR : 1);
    }
    const double *operands[MAX_OPERANDS] = {values};
    for (size_t k = 1; !state->table && k <= state->distribution->parameter_count; k++)
        operands[k] = in[k];
    compute_quantiles(state, operands, values, count);
    for (size_t i = 0; i < count; i++)
        out[i] = is_far[i] ? evaluate_scalar(state, in, i) : values[i];
}

static void compute_log_odds_quantiles(const void *data, const double *const *in, double *out,
                                       size_t count) {
    const SolverState *state = data;
    if (state->table && !state->distribution->build_discrete_table)
        kernels_get_active()->tables->log_odds_quantiles(state->table, in, out, count);
    else
        compute_converted_quantiles(state, in, out, count);
}

static void compute_all_log_odds(const void *data, const double *const *in, double *out,
                                 size_t count) {
    const SolverState *state = data;
    if (state->table) {
        kernels_get_active()->tables->continuous_log_odds(state->table, in, out, count);
        return;
    }
    for (size_t i = 0; i < count; i++)
        out[i] = evaluate_scalar(state, in, i);
}

NodeId make_central_difference(Graph *graph, const Function *function, const NodeId *operands,
                               unsigned index, double min_scale) {
    Graph *g = graph;
    // A distribution with a large shape changes on the scale of the shape's square root.
    NodeId center = make_min_constant(g, operands[index], 0.999 * MAX_SHAPE);
    NodeId scale = make_min(g, center, make_scaled(g, 4, make_sqrt(g, center)));
    NodeId step = make_scaled(g, 0x1p-15, make_max_constant(g, scale, fmax(min_scale, MIN_SHAPE)));
    NodeId points[2] = {make_max_constant(g, make_difference(g, center, step), 0),
                        make_sum(g, center, step)};
    NodeId shifted[MAX_OPERANDS], values[2];
    memcpy(shifted, operands, function->arity * sizeof *operands);
    for (size_t k = 0; k < 2; k++) {
        shifted[index] = points[k];
        values[k] = graph_make_function(g, function, shifted);
    }
    NodeId difference = make_difference(g, values[1], values[0]);
    return make_quotient(g, difference, make_difference(g, points[1], points[0]));
}

// The derivative by the argument follows from the density, and that by a parameter is numerical.
static NodeId differentiate_solver(Graph *g, const Function *function, const NodeId *operands,
                                   NodeId value, unsigned index) {
    const SolverState *state = function->state;
    const SolvedDistribution *distribution = state->distribution;
    NodeId copied[MAX_OPERANDS] = {}; // `operands` may move when a node is made
    memcpy(copied, operands, function->arity * sizeof *operands);
    if (index > 0)
        return make_central_difference(g, function, copied, index,
                                       distribution->min_difference_scales[index - 1]);
    for (size_t k = 0; state->table && k < distribution->parameter_count; k++)
        copied[k + 1] = make_constant(g, state->fallback.parameters[k]);
    bool is_inverse = state->role == ROLE_LOG_ODDS;
    NodeId log_slope =
        distribution->make_log_density(g, is_inverse ? copied[0] : value, copied + 1);
    if (state->role != ROLE_QUANTILE) { // ds / du = 1 / (u (1 - u))
        NodeId s = is_inverse ? value : copied[0];
        log_slope = make_sum(g, log_slope, make_softplus(g, s));
        log_slope = make_sum(g, log_slope, make_softplus(g, make_negation(g, s)));
    }
    return make_exp(g, is_inverse ? log_slope : make_negation(g, log_slope));
}

static FitProblem describe_quantile_fit(const SolvedDistribution *distribution,
                                        const double *parameters, double center) {
    double radius = MAX_COORDINATE_LOG_ODDS + (center == 0 ? 0 : TABLE_CENTER_SPACING);
    bool is_symmetric = distribution->link == LINK_SYMMETRIC;
    center = is_symmetric ? -fabs(center) : center;
    return (FitProblem){.function = distribution->linked_quantile,
                        .parameters = parameters,
                        .start = center - radius,
                        .end = is_symmetric ? fmin(center + radius, 0) : center + radius,
                        .center = center,
                        .scale = 1,
                        .min_value = UNDERFLOW_EXPONENT,
                        .max_value = distribution->link == LINK_FRACTION ? SATURATED_LOGIT
                                                                         : OVERFLOW_EXPONENT};
}

// Returns the argument of a log-odds polynomial at the quantile of `log_odds`.
static double find_linked_argument(const SolvedDistribution *distribution, const double *parameters,
                                   double log_odds) {
    if (distribution->link == LINK_SYMMETRIC)
        return log_odds > 0 ? log1p(distribution->quantile(log_odds, parameters)) : 0;
    return fmin(fmax(distribution->linked_quantile(log_odds, parameters), -700), 700);
}

static FitProblem describe_log_odds_fit(const SolvedDistribution *distribution,
                                        const double *parameters) {
    double center = find_linked_argument(distribution, parameters, 0);
    return (FitProblem){
        .function = distribution->linked_log_odds,
        .parameters = parameters,
        .start = find_linked_argument(distribution, parameters, -MAX_COORDINATE_LOG_ODDS),
        .end = find_linked_argument(distribution, parameters, MAX_COORDINATE_LOG_ODDS),
        .center = center,
        .scale = find_linked_argument(distribution, parameters, 1) - center,
        .min_value = -INFINITY,
        .max_value = INFINITY};
}

// Sets the table of `state` and the properties of `function`, or returns false.
static bool build_table(Sampler *sampler, SolverState *state, double center, Function *function) {
    const SolvedDistribution *distribution = state->distribution;
    const double *parameters = state->fallback.parameters;
    if (distribution->build_discrete_table) {
        state->table = distribution->build_discrete_table(sampler, &state->fallback);
        if (state->table)
            function->picoseconds = discrete_table_get_picoseconds(state->table);
        return state->table;
    }
    uint64_t work =
        (uint64_t)(distribution->estimate_table_cost(parameters) * CONTINUOUS_TABLE_WORK);
    if (work == 0 || !sampler_reserve_table(sampler, work, CONTINUOUS_TABLE_BYTES))
        return false;
    FitProblem problem = state->role == ROLE_LOG_ODDS
                             ? describe_log_odds_fit(distribution, parameters)
                             : describe_quantile_fit(distribution, parameters, center);
    Arena *arena = graph_get_arena(sampler->graph);
    ContinuousTable table = {.link = distribution->link, .fallback = state->fallback};
    // The polynomial is a logarithm, so its absolute error is a relative error.
    if (!polynomial_fit(&problem, arena, &table.polynomial, &function->relative_error))
        return false;
    state->table = arena_copy(arena, &table, 1, sizeof table);
    function->picoseconds = CONTINUOUS_TABLE_PICOSECONDS;
    return true;
}

// Returns the form of the Function with `state`, or null if it is scalar code.
static const FunctionForm *create_form(Arena *arena, const SolverState *state) {
    static const FunctionFormKind continuous_kinds[] = {[ROLE_QUANTILE] = FORM_CONTINUOUS_QUANTILE,
                                                        [ROLE_QUANTILE_OF_LOG_ODDS] =
                                                            FORM_LOG_ODDS_QUANTILE,
                                                        [ROLE_LOG_ODDS] = FORM_CONTINUOUS_LOG_ODDS};
    if (!state->table && state->role == ROLE_LOG_ODDS)
        return nullptr;
    FunctionForm form = {.table = state->table, .family = state->distribution->family};
    if (state->table && !state->distribution->build_discrete_table) {
        form.kind = continuous_kinds[state->role];
    } else {
        form.kind = state->table ? FORM_DISCRETE_QUANTILE : FORM_SOLVED_QUANTILE;
        form.converts_log_odds = state->role == ROLE_QUANTILE_OF_LOG_ODDS;
    }
    return arena_copy(arena, &form, 1, sizeof form);
}

// Returns a new Function with a table for `parameters`, or null if there is none. If `parameters`
// is null, the Function takes them as operands.
static const Function *create_function(Sampler *sampler, const SolvedDistribution *distribution,
                                       SolverRole role, const double *parameters, double center) {
    static ArrayKernel *const role_kernels[] = {compute_quantiles, compute_log_odds_quantiles,
                                                compute_all_log_odds};
    bool is_discrete = distribution->build_discrete_table, is_inverse = role == ROLE_LOG_ODDS;
    SolverState state = {distribution, role,
                         .fallback.function =
                             is_inverse ? distribution->log_odds : distribution->quantile};
    Function function = {.name = distribution->name,
                         .kernel = role_kernels[role],
                         .arity = parameters ? 1 : 1 + distribution->parameter_count,
                         .picoseconds =
                             is_inverse ? SCALAR_LOG_ODDS_PICOSECONDS : distribution->picoseconds,
                         .relative_error = is_discrete ? 0 : SOLVER_RELATIVE_ERROR,
                         .smoothness = is_discrete ? SMOOTHNESS_DISCONTINUOUS : SMOOTHNESS_SMOOTH,
                         .differentiate = is_discrete ? nullptr : differentiate_solver};
    if (parameters) {
        memcpy(state.fallback.parameters, parameters, sizeof state.fallback.parameters);
        if (!build_table(sampler, &state, center, &function))
            return nullptr;
        if (role == ROLE_QUANTILE) {
            function.odd = distribution->family == FAMILY_STUDENT;
            function.finite_moments = function.odd ? parameters[0] : INFINITY;
        }
    }
    function.state = arena_copy(graph_get_arena(sampler->graph), &state, 1, sizeof state);
    function.form = create_form(graph_get_arena(sampler->graph), &state);
    return sampler_copy_function(sampler, function);
}

// Returns the cached Function for `parameters`, which may be null.
static const Function *get_function(Sampler *sampler, const SolvedDistribution *distribution,
                                    SolverRole role, const double *parameters, double center) {
    double key_values[2 + MAX_SHAPE_PARAMETERS] = {role, center};
    if (parameters)
        memcpy(key_values + 2, parameters, MAX_SHAPE_PARAMETERS * sizeof *parameters);
    FunctionKey key = {distribution->name, key_values, parameters ? G_N_ELEMENTS(key_values) : 1};
    const Function *function = sampler_find_function(sampler, key);
    if (function)
        return function;
    function = create_function(sampler, distribution, role, parameters, center);
    if (!function)
        function = get_function(sampler, distribution, role, nullptr, 0);
    sampler_cache_function(sampler, key, function);
    return function;
}

static NodeId make_solver_node(Sampler *sampler, const SolvedDistribution *distribution,
                               SolverRole role, const NodeId *p, NodeId argument, double center) {
    Graph *g = sampler->graph;
    double parameters[MAX_SHAPE_PARAMETERS] = {};
    size_t count = distribution->parameter_count;
    // The scalar function is NaN exactly for invalid parameters, which get no table.
    bool has_table = !graph_is_constant(g, argument, nullptr) &&
                     get_constant_values(g, p, count, parameters) &&
                     !isnan(distribution->quantile(-INFINITY, parameters));
    const Function *function =
        get_function(sampler, distribution, role, has_table ? parameters : nullptr, center);
    return graph_make_function(g, function, (NodeId[]){argument, p[0], p[count - 1]});
}

NodeId solver_make_quantile(SamplingContext *context, const SolvedDistribution *distribution,
                            const NodeId *p, Probability u) {
    if (u.kind == PROBABILITY_COORDINATE)
        return make_solver_node(context->sampler, distribution, ROLE_QUANTILE, p, u.node, 0);
    NodeId log_odds = probability_to_log_odds(context, u, distribution->support).node;
    double center = TABLE_CENTER_SPACING * trunc(u.typical_log_odds / TABLE_CENTER_SPACING) + 0;
    return make_solver_node(context->sampler, distribution, ROLE_QUANTILE_OF_LOG_ODDS, p, log_odds,
                            center);
}

NodeId solver_make_log_odds(Sampler *sampler, const SolvedDistribution *distribution,
                            const NodeId *p, NodeId x) {
    return make_solver_node(sampler, distribution, ROLE_LOG_ODDS, p, x, 0);
}

bool solver_has_count_potential(const Function *function, unsigned index) {
    if (function->kernel != compute_quantiles && function->kernel != compute_log_odds_quantiles)
        return false;
    const SolvedDistribution *distribution = ((const SolverState *)function->state)->distribution;
    return distribution->make_potential && index == 1 + distribution->potential_parameter;
}

NodeId solver_make_count_potential(Graph *graph, const Function *function, const NodeId *operands,
                                   NodeId count) {
    const SolverState *state = function->state;
    return state->distribution->make_potential(graph, count, operands + 1);
}
