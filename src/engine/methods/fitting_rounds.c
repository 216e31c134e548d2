// A round's one stage evaluates the outputs and the margins of the model under the round's mixture,
// and its row sample keeps every row.
#include "engine/methods/fitting_rounds.h"

#include "engine/methods/candidates.h"
#include "engine/methods/target.h"
#include "engine/transforms/mixture_round.h"
#include "ir/passes/margins.h"
#include "ir/rewriter.h"
#include "stats/intervals/weighting.h"

enum {
    MAX_FITTED_OUTPUTS = 64,
    MIN_RUN_ROUND_COUNT = 8, // a plain run of fewer rounds' evaluations is not worth adapting for
    // The rounds are sized for the first part of the budget, and may use the second: a run on an
    // unfinished mixture would waste the rest.
    NOMINAL_BUDGET_DIVISOR = 5,
    MAX_BUDGET_DIVISOR = 2,
    ROUND_PURPOSE = 0xB0000000,
};

// Stands for a margin that is not finite, which would otherwise fail its evaluation.
constexpr double MISSING_MARGIN = 0x1p300;

static size_t get_round_size(const Plan *plan) {
    const ModelInfo *info = plan->model->info;
    size_t size =
        mixture_get_round_size(info->dimension, plan->spec->budget / NOMINAL_BUDGET_DIVISOR);
    while (size > weighting_count_kept_rows(info->output_count + MAX_ROUND_MARGINS))
        size /= 2;
    return size;
}

static bool can_afford_round(const Plan *plan, uint64_t evaluation_count) {
    return evaluation_count + get_round_size(plan) <= plan->spec->budget / MAX_BUDGET_DIVISOR;
}

// Returns whether `estimate` is constant, or is rarely non-zero and needs a long run.
static bool is_rare(const Plan *plan, const Estimate *estimate) {
    double mean = fabs(estimate->estimate), sd = estimate->sd;
    double sd_ratio = 2 * sd / target_get_half_width(&plan->spec->target, mean);
    return sd == 0 || (mean < sqrt(MAX_RARE_SPREAD) * sd &&
                       sd_ratio * sd_ratio > MIN_RUN_ROUND_COUNT * (double)get_round_size(plan));
}

bool fitting_rounds_should_start(const Plan *plan, StageStates completed) {
    const Spec *spec = plan->spec;
    const ModelInfo *info = plan->model->info;
    if (!plan->info.has_external_calls || completed.count != 1 || plan->model->transform ||
        spec->frozen.pilot_evaluations > 0 || !mixture_is_applicable(spec) ||
        info->dimension == 0 || info->dimension > MAX_TRANSFORM_DIMENSION ||
        info->output_count > MAX_FITTED_OUTPUTS ||
        spec->budget / NOMINAL_BUDGET_DIVISOR < 2 * get_round_size(plan))
        return false;
    g_autofree bool *is_fitted = mixture_list_fitted_outputs(plan->model);
    for (size_t k = 0; k < info->output_count; k++)
        if (is_fitted[k] && is_rare(plan, &completed.items[0].tuning_result.outputs[k]))
            return true;
    return false;
}

// Sets `outcome->chosen` to the request of `plan` with no transform, and returns it.
static Spec *choose_request(const Plan *plan, StageStates completed, Outcome *outcome) {
    Spec *spec = outcome_copy_request(outcome, plan->spec);
    spec->transform = (Transform){};
    spec_mark_absent(spec, FIELD_TRANSFORM);
    spec->frozen.pilot_evaluations =
        plan->spec->frozen.pilot_evaluations + stage_states_count_evaluations(completed);
    outcome->chosen = spec;
    return spec;
}

static void set_mixture(Spec *spec, const Mixture *mixture, const double *centers,
                        size_t center_count) {
    spec->transform = mixture_to_transform(mixture, centers, center_count, spec->arena);
    spec_mark_given(spec, FIELD_TRANSFORM);
}

void fitting_rounds_choose_first(const Plan *plan, StageStates completed, Outcome *outcome) {
    g_autoptr(Arena) scratch = arena_new();
    Spec *spec = choose_request(plan, completed, outcome);
    Mixture mixture = mixture_new_initial(plan->model->info->dimension, scratch);
    set_mixture(spec, &mixture, nullptr, 0);
    spec->frozen.fitting_round = 1;
}

static void replace_non_finite([[maybe_unused]] const void *state, const double *const *in,
                               double *out, size_t count) {
    for (size_t i = 0; i < count; i++)
        out[i] = fabs(in[0][i]) < MISSING_MARGIN ? in[0][i] : MISSING_MARGIN;
}

static const Function FINITE_MARGIN = {.name = "margin",
                                       .kernel = replace_non_finite,
                                       .arity = 1,
                                       .picoseconds = 400,
                                       .smoothness = SMOOTHNESS_DISCONTINUOUS};

// Appends to `roots` the last MAX_ROUND_MARGINS of the margins at which they jump or have a kink:
// those nearest to the outputs. The outputs of a client have no visible branches, so each is taken
// as a margin itself.
static void append_margins(Graph *graph, GArray *roots, bool is_client) {
    size_t output_count = roots->len;
    g_autoptr(GArray) margins = g_array_new(false, false, sizeof(NodeId));
    g_autoptr(GArray) branches = graph_expose_margins(graph, (NodeId *)roots->data, output_count);
    for (size_t i = 0; i < branches->len; i++) {
        BranchMargin branch = g_array_index(branches, BranchMargin, i);
        uint32_t length = graph_get_node(graph, branch.margin)->length;
        if (length > 0) // in a loop: its last iteration
            branch.margin =
                graph_make_read(graph, branch.margin, graph_make_constant(graph, length - 1));
        if (branch.kind == MARGIN_JUMP || branch.kind == MARGIN_KINK)
            g_array_append_val(margins, branch.margin);
    }
    if (is_client)
        g_array_append_vals(margins, roots->data, (guint)output_count);
    for (size_t i = margins->len - MIN(margins->len, MAX_ROUND_MARGINS); i < margins->len; i++) {
        NodeId margin =
            graph_make_function(graph, &FINITE_MARGIN, &g_array_index(margins, NodeId, i));
        g_array_append_val(roots, margin);
    }
}

// Returns the plain model of `plan`, with its margins as further outputs, and with no controls or
// derived values. It is not compiled.
static const StageModel *expose_margins(const Plan *plan) {
    Arena *arena = plan->spec->arena;
    const StageModel *plain = plan->model->plain;
    ModelInfo *info = arena_copy(arena, plain->info, 1, sizeof *info);
    g_autoptr(GArray) roots = g_array_new(false, false, sizeof(NodeId));
    g_array_set_size(roots, (guint)info->output_count);
    Graph *graph = arena_adopt(arena,
                               graph_copy_roots(info->graph, info->output_nodes, info->output_count,
                                                (NodeId *)roots->data),
                               (GDestroyNotify)graph_free);
    append_margins(graph, roots, plan->spec->evaluator == EVALUATOR_CLIENT);
    size_t count = roots->len;
    const char **names = ARENA_NEW(arena, const char *, count + 1);
    for (size_t i = 0; i < count; i++)
        names[i] = i < info->output_count ? info->outputs[i] : "margin";
    info->graph = graph;
    info->output_nodes = arena_copy(arena, roots->data, count, sizeof(NodeId));
    info->outputs = names;
    info->output_count = count;
    info->hidden_count = 0;
    StageModel *model = arena_copy(arena, plain, 1, sizeof *model);
    model->info = info;
    model->is_control = ARENA_NEW(arena, bool, count);
    model->config = (EstimatorConfig){.confidence = plain->config.confidence,
                                      .outputs = names,
                                      .output_count = count,
                                      .exact = ARENA_NEW(arena, bool, count)};
    return model;
}

static bool plan_round(Plan *plan, const PlanContext *context, Error *error) {
    Spec *spec = plan->spec;
    const Transform *transform = &spec->transform;
    if (transform->step_count != 1 || transform->steps[0].kind != &mixture_transform ||
        transform->center_count > 0 || plan->model->info->output_count > MAX_FITTED_OUTPUTS)
        return fail_field(error, ERROR_INVALID_VALUE, "frozen.fitting_round",
                          "`frozen.fitting_round` requires the `transform` that its pilot chose. "
                          "Use the protocol as it was saved.");
    const StageModel *model = stage_model_transform(expose_margins(plan), spec, transform,
                                                    context->limits, spec->arena, error);
    if (!model)
        return false;
    g_ptr_array_add(plan->models, (void *)model);
    Stage stage = candidate_make_stage(plan, (Contender){model, .candidate = CANDIDATE_SOBOL},
                                       get_round_size(plan) / 2, 2);
    stage.points.purpose = ROUND_PURPOSE + spec->frozen.fitting_round;
    stage.config.pilot = false; // so that it has a row sample
    plan_add_stage(plan, stage);
    plan->info.evaluations = spec->budget - MIN(spec->frozen.pilot_evaluations, spec->budget);
    return true;
}

static RoundResult analyze_round(const Plan *plan, const StageState *state, Arena *arena) {
    const Stage *stage = state->stage;
    size_t row_count = stage_count_rows(stage), width = stage_count_reported_outputs(stage);
    size_t output_count = plan->model->info->output_count;
    g_autofree double *values = g_new(double, row_count *width);
    weighting_copy_rows(state->accumulator, values);
    for (size_t i = 0; i < row_count * width; i++)
        values[i] = i % width >= output_count && values[i] == MISSING_MARGIN ? NAN : values[i];
    Mixture *mixture = ARENA_NEW(arena, Mixture, 1);
    *mixture = mixture_from_step(plan->spec->transform.steps, arena);
    g_autofree double *points = mixture_draw_points(mixture, &stage->points);
    g_autofree bool *is_fitted = mixture_list_fitted_outputs(plan->model);
    return mixture_analyze_round(&(MixtureRound){mixture, row_count, points, values, output_count,
                                                 width - output_count, is_fitted,
                                                 &plan->spec->target, NAN},
                                 arena);
}

// If no output has varied or none is rare, the pilot continues with no transform.
static void choose_after_round(const Plan *plan, StageStates completed, Outcome *outcome) {
    g_autoptr(Arena) scratch = arena_new();
    RoundResult result = analyze_round(plan, &completed.items[0], scratch);
    Spec *spec = choose_request(plan, completed, outcome);
    unsigned round = plan->spec->frozen.fitting_round;
    bool is_last = result.progress == ROUND_CONVERGED || round >= MAX_ROUND_COUNT ||
                   !can_afford_round(plan, spec->frozen.pilot_evaluations);
    if (result.progress < (is_last ? ROUND_ADAPTING : ROUND_SEARCHING) ||
        result.spread >= MAX_RARE_SPREAD)
        return;
    Mixture mixture = mixture_fit_target(&result.target, is_last, scratch).mixture;
    set_mixture(spec, &mixture, is_last ? result.centers : nullptr,
                plan->model->info->output_count);
    spec->frozen.fitting_round = is_last ? 0 : round + 1;
}

const MethodDescriptor fitting_round_method = {
    .plan = plan_round,
    .combine = choose_after_round,
};
