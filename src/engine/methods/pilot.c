// The `pilot` method: it gives every candidate equal evaluations over a sequence of net sizes, and
// reports their variances and a recommendation. Transforms are fitted while it is planned, and each
// becomes one more candidate.
#include <inttypes.h>
#include <math.h>

#include "engine/methods/candidates.h"
#include "engine/transforms/fitting.h"

enum {
    MAX_LEVEL_COUNT = 4,
    LEVEL_SIZE_FACTOR = 4,
    MAX_REPORTED_COUNT = CANDIDATE_COUNT + MAX_PROPOSAL_COUNT,
    MIN_CANDIDATE_BUDGET = MIN_REPLICATE_COUNT * MIN_NET_SIZE,
    BUDGET_PER_FIT_EVALUATION = 10,
};

constexpr double MAX_FIT_NANOSECONDS = 2e8; // estimated; planning cannot be cancelled

// Returns the sum of the levels' net sizes, if the largest is `max_size`, and sets `*min_size`.
static uint64_t sum_level_sizes(uint64_t max_size, uint64_t *min_size) {
    uint64_t sum = *min_size = max_size;
    for (int level = 1; level < MAX_LEVEL_COUNT && *min_size / LEVEL_SIZE_FACTOR >= MIN_NET_SIZE;
         level++)
        sum += *min_size /= LEVEL_SIZE_FACTOR;
    return sum;
}

// Returns the output on which candidates are compared: the first that is not constant.
static size_t find_compared_output(const Plan *plan) {
    for (size_t output = 0; output < plan->model->info->output_count; output++)
        if (!plan->model->config.exact[output])
            return output;
    return 0;
}

// Returns the least-squares slope of log MCSE against log evaluations, or NaN if it is undefined.
static double fit_convergence_rate(const PilotLevel *levels, size_t count) {
    double x_sum = 0, y_sum = 0, xx_sum = 0, xy_sum = 0, n = (double)count;
    for (const PilotLevel *level = levels; level < levels + count; level++) {
        double x = log((double)level->evaluations), y = log(level->mcse);
        x_sum += x;
        y_sum += y;
        xx_sum += x * x;
        xy_sum += x * y;
    }
    // Two decimals exceed its statistical accuracy, and hide the rounding of the C library's log.
    double slope = round(100 * (n * xy_sum - x_sum * y_sum) / (n * xx_sum - x_sum * x_sum)) / 100;
    return count > 1 && isfinite(slope) ? slope : NAN;
}

static PilotLevel describe_level(const StageState *state, size_t output) {
    const Stage *stage = state->stage;
    const Estimate *estimate = &state->tuning_result.outputs[output];
    return (PilotLevel){.points = candidate_get_unit_size(stage->candidate, stage->net_size),
                        .evaluations = stage_count_evaluations(stage),
                        .mcse = estimate->mcse,
                        .variance_ratio = estimate->variance_ratio,
                        .variance_ratio_interval =
                            state->tuning_result.variance_bounds[output].variance_ratio};
}

// Returns a label such as "nested sobol after shift, rotation".
static const char *format_label(const Stage *stage, Arena *arena) {
    const Transform *transform = stage->model->transform;
    GString *label =
        g_string_append(arena_new_string(arena), candidate_get_label(stage->candidate));
    for (size_t i = 0; transform && i < transform->step_count; i++)
        g_string_append_printf(label, "%s%s", i == 0 ? " after " : ", ",
                               transform->steps[i].kind->name);
    return label->str;
}

// Describes the candidate of `states`. Its spec uses the pilot's budget at the largest net size.
static PilotCandidate describe_candidate(const Plan *plan, const Spec *request,
                                         StageStates states) {
    const StageState *largest = &states.items[states.count - 1];
    Contender contender = {largest->stage->model, .candidate = largest->stage->candidate};
    PilotLevel *levels = ARENA_NEW(request->arena, PilotLevel, states.count);
    for (size_t i = 0; i < states.count; i++)
        levels[i] = describe_level(&states.items[i], find_compared_output(plan));
    const PilotLevel *last = &levels[states.count - 1];
    return (PilotCandidate){
        .label = format_label(largest->stage, request->arena),
        .spec = candidate_make_spec(plan, request, contender, largest->stage->net_size,
                                    request->budget / last->points),
        .variance_ratio = last->variance_ratio,
        .variance_ratio_interval = last->variance_ratio_interval,
        .convergence = fit_convergence_rate(levels, states.count),
        .levels = levels,
        .level_count = states.count,
        .nanoseconds = plan->info.has_external_calls
                           ? NAN
                           : (double)largest->status.nanoseconds / (double)last->evaluations};
}

// Returns an upper confidence bound on MCSE times sqrt(evaluations), where an evaluation under a
// transform counts by its estimated time. It is infinite if the stage has no interval, and 0 if
// `output` is exact.
static double get_sd_bound(const StageState *state, size_t output) {
    const Stage *stage = state->stage;
    double relative_cost = 1;
    if (stage->model->transform) {
        double extra_nanoseconds =
            program_get_nanoseconds(stage->model->compilation->program) -
            program_get_nanoseconds(stage->model->plain->compilation->program);
        relative_cost = stage->row_nanoseconds / (stage->row_nanoseconds - extra_nanoseconds);
    }
    return state->tuning_result.variance_bounds[output].unit_sd_bound *
           sqrt(relative_cost * (double)candidate_get_unit_size(stage->candidate, stage->net_size));
}

static const char *explain_recommendation(const PilotCandidate *best, double sd_bound,
                                          Arena *arena) {
    if (isinf(sd_bound))
        return "No method gave a reliable error bar, so this is only the default. The diagnostics "
               "give the reason.";
    if (sd_bound == 0)
        return arena_printf(arena, "With %s, algebra proves that the variance is zero.",
                            best->label);
    if (best->spec->method == METHOD_IID)
        return "No other method was clearly better than iid.";
    return arena_printf(
        arena,
        "Of the methods tried, %s has the lowest upper bound on its variance. The "
        "variance was %.2g times that of iid at equal budget%s.",
        best->label, best->variance_ratio,
        best->spec->method == METHOD_RQMC
            ? arena_printf(arena, ", on nets of %" PRIu64 " points", best->spec->points)
            : "");
}

// Fills in `report`, and returns the index of the recommended candidate's largest stage.
static size_t compare_candidates(const Plan *plan, StageStates completed, PilotReport *report,
                                 Outcome *outcome) {
    size_t level_count = 1, output = find_compared_output(plan);
    while (completed.items[level_count].stage->candidate == CANDIDATE_IID)
        level_count++;
    size_t candidate_count = completed.count / level_count, best = 0;
    const Spec *request = outcome_copy_request(outcome, plan->spec);
    PilotCandidate *candidates = ARENA_NEW(outcome->arena, PilotCandidate, candidate_count);
    double min_bound = INFINITY;
    for (size_t i = 0; i < candidate_count; i++) {
        PilotCandidate *candidate = &candidates[i];
        const StageState *largest = &completed.items[(i + 1) * level_count - 1];
        *candidate = describe_candidate(
            plan, request, (StageStates){completed.items + i * level_count, level_count});
        // An external evaluation costs the same under every method.
        double relative_cost =
            plan->info.has_external_calls ? 1 : candidate->nanoseconds / candidates->nanoseconds;
        candidate->time_ratio =
            relative_cost * candidate->variance_ratio / candidates->variance_ratio;
        double bound = get_sd_bound(largest, output);
        if (bound < min_bound ||
            (isinf(min_bound) &&
             contender_has_stage((Contender){plan->model, .candidate = CANDIDATE_SOBOL},
                                 largest->stage))) {
            min_bound = bound;
            best = i;
        }
    }
    *report = (PilotReport){
        .output = arena_copy_string(outcome->arena, plan->model->config.outputs[output]),
        .candidates = candidates,
        .candidate_count = candidate_count,
        .recommended = candidates[best].spec,
        .reason = explain_recommendation(&candidates[best], min_bound, outcome->arena)};
    return (best + 1) * level_count - 1;
}

static void report_candidates(const Plan *plan, StageStates completed, Outcome *outcome) {
    Arena *arena = outcome->arena;
    PilotReport *report = ARENA_NEW(arena, PilotReport, 1);
    size_t best_index = compare_candidates(plan, completed, report, outcome);
    // The result has the diagnostics of the recommended candidate.
    const Result *best =
        stage_state_compute_result(&completed.items[best_index], plan->spec, outcome);
    Result *result = ARENA_NEW(arena, Result, 1);
    *result =
        (Result){.pilot = report,
                 .evaluations = plan->fit_evaluations + stage_states_count_evaluations(completed),
                 .search = best->search,
                 .diagnostics = best->diagnostics,
                 .diagnostic_count = best->diagnostic_count};
    const char **digests = ARENA_NEW(arena, const char *, completed.count);
    for (size_t i = 0; i < completed.count; i++) {
        digests[i] = completed.items[i].tuning_result.digest;
        result->attempts += completed.items[i].status.retry_count;
        result->failed_units += completed.items[i].status.substituted_unit_count;
    }
    result->digest = combine_stage_digests(digests, completed.count, arena);
    outcome->result = result;
}

typedef struct {
    Plan *plan;
    Contender items[MAX_REPORTED_COUNT];
    size_t count;
} ContenderList;

static void add_proposal(TransformFit *fit, const TransformProposal *proposal) {
    ContenderList *list = fit->context;
    const StageModel *model = stage_model_transform(
        fit->model, fit->spec, arena_copy(fit->arena, &proposal->transform, 1, sizeof(Transform)),
        &list->plan->limits, fit->arena, &(Error){});
    if (!model)
        return;
    g_ptr_array_add(list->plan->models, (void *)model);
    list->items[list->count++] = (Contender){
        model, .candidate = proposal->prefers_lattice ? CANDIDATE_LATTICE : CANDIDATE_SOBOL};
}

static void add_transformed_contenders(ContenderList *list) {
    Plan *plan = list->plan;
    uint64_t max_count = plan->spec->budget / BUDGET_PER_FIT_EVALUATION;
    if (max_count < (uint64_t)MAX_REPORTED_COUNT * MIN_CANDIDATE_BUDGET)
        return;
    double affordable_count =
        MAX_FIT_NANOSECONDS / (program_get_nanoseconds(plan->model->compilation->program) +
                               (double)plan->model->info->dimension + 1);
    TransformFit fit = {.model = plan->model,
                        .spec = plan->spec,
                        .arena = plan->spec->arena,
                        .output = find_compared_output(plan),
                        .half_width = NAN,
                        .run_nanoseconds = 4 * MAX_FIT_NANOSECONDS,
                        .max_evaluations = MIN(max_count, (uint64_t)affordable_count),
                        .accept = add_proposal,
                        .context = list};
    transform_fit_run(&fit);
    plan->fit_evaluations = fit.evaluation_count;
    plan->info.evaluations += fit.evaluation_count;
}

static bool plan_stages(Plan *plan, [[maybe_unused]] const PlanContext *context, Error *error) {
    if (!candidate_check_budget(plan, (uint64_t)CANDIDATE_COUNT * MIN_CANDIDATE_BUDGET, error))
        return false;
    ContenderList list = {.plan = plan};
    for (Candidate candidate = 0; candidate < CANDIDATE_COUNT; candidate++)
        if (candidate_is_supported(plan, candidate))
            list.items[list.count++] = (Contender){plan->model, .candidate = candidate};
    add_transformed_contenders(&list);
    uint64_t candidate_budget =
        (plan->spec->budget - plan->fit_evaluations) / MAX(list.count, CANDIDATE_COUNT);
    uint64_t max_size = MIN_NET_SIZE, min_size;
    while (2 * max_size <= candidate_get_max_net_size(plan) &&
           sum_level_sizes(2 * max_size, &min_size) <= candidate_budget / MIN_REPLICATE_COUNT)
        max_size *= 2;
    uint64_t net_count = candidate_budget / sum_level_sizes(max_size, &min_size);
    for (size_t i = 0; i < list.count; i++) {
        for (uint64_t net_size = min_size; net_size <= max_size; net_size *= LEVEL_SIZE_FACTOR) {
            Stage stage = candidate_make_stage(plan, list.items[i], net_size, net_count);
            stage.is_timed = true;
            plan_add_stage(plan, stage);
        }
    }
    return true;
}

const MethodDescriptor pilot_method = {
    .fields = FIELD_BIT(FIELD_BUDGET) | FIELD_BIT(FIELD_MIRROR),
    .plan = plan_stages,
    .combine = report_candidates,
    .max_reported_specs = MAX_REPORTED_COUNT + 1,
};
