// The methods whose spec gives the size of the run: `iid`, `antithetic` and `rqmc`. Each has one
// estimating stage. If a control lacks its coefficient, the plan instead has one tuning stage, and
// chooses the same spec with the coefficient fitted.
#include <inttypes.h>

#include "engine/methods/control_fitting.h"
#include "engine/methods/target.h"

// Suggests the valid budgets next to `budget`, for units of `unit_size` evaluations.
static void suggest_budgets(uint64_t budget, uint64_t unit_size, Error *error) {
    uint64_t below = budget / unit_size * unit_size, above = MAX(below, unit_size) + unit_size;
    if (below >= 2 * unit_size) {
        error_suggest_size(error, below);
        error_append(error, " Use %" PRIu64 " or %" PRIu64 ".", below, above);
    } else if (budget % unit_size) {
        error_append(error, " Use %" PRIu64 ".", above);
    }
    error_suggest_size(error, above);
}

// Sets `*unit_count` to the number of samples or pairs in the budget.
static bool count_budget_units(const Plan *plan, UnitKind unit, uint64_t *unit_count,
                               Error *error) {
    EstimatorConfig config = plan->model->config;
    config.unit = unit;
    uint64_t budget = plan->spec->budget, unit_size = estimator_count_members(&config);
    *unit_count = budget / unit_size;
    // The spec does not request the indices of dependent inputs, so its budget need not count them.
    const SensitivitySets *sets = plan->model->sensitivity_sets;
    uint64_t requested_size = unit_size - (sets ? sensitivity_sets_count_dependent(sets) : 0);
    if ((budget % unit_size == 0 || budget % requested_size == 0) && *unit_count >= 2)
        return true;
    if (budget % unit_size == 0)
        fail_field(error, ERROR_TOO_FEW_UNITS, "budget",
                   "An error bar needs at least two %s, so `budget` must be at least %" PRIu64 ".",
                   unit == UNIT_PAIR ? "pairs" : "samples", 2 * unit_size);
    else if (unit == UNIT_PAIR)
        fail_field(error, ERROR_ODD_BUDGET, "budget",
                   "`budget` is %" PRIu64 ", but a pair takes two evaluations, so it must be even.",
                   budget);
    else
        fail_field(error, ERROR_INVALID_VALUE, "budget",
                   "With `sensitivity` a sample takes %" PRIu64 " evaluations, two more than there "
                   "are inputs, groups and pairs, so `budget` must be a multiple of that.",
                   unit_size);
    suggest_budgets(budget, unit_size, error);
    return false;
}

// Sets `*unit_count` to the number of nets, which by default is the number of rows of `draws`.
static bool count_replicates(Spec *spec, size_t dimension, uint64_t *unit_count, Error *error) {
    if (!spec_has_field(spec, FIELD_REPLICATES)) {
        Shape shape = spec->draws.shape;
        spec->replicates = shape.rank == 2 || dimension == 1 ? shape.lengths[0] : 1;
        spec_mark_given(spec, FIELD_REPLICATES);
    }
    *unit_count = spec->replicates;
    if (spec->replicates >= 2)
        return true;
    fail_field(error, ERROR_TOO_FEW_UNITS, "replicates",
               "An error bar needs at least two `replicates`: the points of one net are not "
               "independent.");
    error_suggest_size(error, 2);
    error_suggest_size(error, 16);
    return false;
}

static PointSpec get_requested_points(const Plan *plan) {
    const Spec *spec = plan->spec;
    return (PointSpec){.design = spec->design,
                       .randomization = spec->randomization,
                       .seed = spec->seed,
                       .purpose = RESULT_PURPOSE,
                       .dimension = plan->model->info->dimension * (spec->sensitivity ? 2 : 1),
                       .points = spec->points,
                       .base = spec->base,
                       .generator = spec->generator,
                       .generator_length = spec->generator_length,
                       .nodes = spec->nodes,
                       .draws = spec->draws,
                       .tent = spec->tent};
}

// Writes the defaults that the design chose in `points` to the protocol.
static void record_design_defaults(Spec *spec, const PointSpec *points) {
    spec->points = points->points;
    spec_mark_given(spec, FIELD_POINTS);
    spec->randomization = points->randomization;
    spec_mark_given(spec, FIELD_RANDOMIZATION);
    spec->base = points->base;
    if (spec->base)
        spec_mark_given(spec, FIELD_BASE);
}

static bool check_run_size(const Plan *plan, const Stage *run, Error *error) {
    if (run->config.points > plan->limits.net_points)
        return fail_field(error, ERROR_LIMIT_EXCEEDED, "points",
                          "The limit on the points of a net (net_points) is %" PRIu64
                          ". For more evaluations, raise `replicates`.",
                          plan->limits.net_points);
    return stage_count_rows(run) <= MAX_EVALUATION_COUNT / estimator_count_members(&run->config) ||
           fail_field(error, ERROR_LIMIT_EXCEEDED, "sensitivity",
                      "A job has at most 2^57 evaluations in total. Request fewer points.");
}

static bool plan_run(Plan *plan, UnitKind unit, Error *error) {
    Spec *spec = plan->spec;
    PointSpec points = get_requested_points(plan);
    if (unit == UNIT_NET ? !count_replicates(spec, points.dimension, &points.units, error)
                         : !count_budget_units(plan, unit, &points.units, error))
        return false;
    PointSet *set = point_set_new(&points, error);
    if (!set) {
        if (spec->sensitivity)
            error_append(error, " With `sensitivity`, a point has twice the model's coordinates.");
        return false;
    }
    arena_adopt(spec->arena, set, (GDestroyNotify)point_set_free);
    const PointSetInfo *set_info = point_set_get_info(set);
    spec->frozen.random_digits = set_info->random_digits;
    if (unit == UNIT_NET)
        record_design_defaults(spec, &set_info->spec);
    Stage run =
        stage_make(plan->model, STAGE_ESTIMATING, unit, &set_info->spec, set_info->nanoseconds);
    run.point_set = set;
    if (!check_run_size(plan, &run, error))
        return false;
    if (control_fitting_get_min_units(spec)) {
        plan_add_cost(plan, &run); // so that the limits reject the run before its pilot starts
        plan_add_stage(plan, control_fitting_make_stage(spec, &run));
    } else {
        plan_add_stage(plan, run);
    }
    return true;
}

static bool plan_samples(Plan *plan, [[maybe_unused]] const PlanContext *context, Error *error) {
    return plan_run(plan, UNIT_SAMPLE, error);
}

static bool plan_pairs(Plan *plan, [[maybe_unused]] const PlanContext *context, Error *error) {
    return plan_run(plan, UNIT_PAIR, error);
}

static bool plan_nets(Plan *plan, [[maybe_unused]] const PlanContext *context, Error *error) {
    return plan_run(plan, UNIT_NET, error);
}

static void report_run(const Plan *plan, StageStates completed, Outcome *outcome) {
    const StageState *state = &completed.items[0];
    if (state->stage->role == STAGE_TUNING) {
        Spec *chosen = outcome_copy_request(outcome, plan->spec);
        control_fitting_apply(chosen, state);
        chosen->frozen.pilot_evaluations = stage_states_count_evaluations(completed);
        outcome->chosen = chosen;
        return;
    }
    Result *result = stage_state_compute_result(state, plan->spec, outcome);
    if (plan->model->is_targeted)
        target_check_result(&plan->spec->target, plan->model->is_targeted, result, outcome->arena);
    outcome->result = result;
}

const MethodDescriptor iid_method = {
    .fields = FIELD_BIT(FIELD_BUDGET) | FIELD_BIT(FIELD_DRAWS) | FIELD_BIT(FIELD_SENSITIVITY),
    .plan = plan_samples,
    .combine = report_run,
};

const MethodDescriptor antithetic_method = {
    .fields = FIELD_BIT(FIELD_BUDGET) | FIELD_BIT(FIELD_DRAWS) | FIELD_BIT(FIELD_MIRROR),
    .plan = plan_pairs,
    .combine = report_run,
};

const MethodDescriptor rqmc_method = {
    .fields = FIELD_BIT(FIELD_POINTS) | FIELD_BIT(FIELD_REPLICATES) | FIELD_BIT(FIELD_DESIGN) |
              FIELD_BIT(FIELD_RANDOMIZATION) | FIELD_BIT(FIELD_BASE) | FIELD_BIT(FIELD_GENERATOR) |
              FIELD_BIT(FIELD_NODES) | FIELD_BIT(FIELD_TENT) | FIELD_BIT(FIELD_TRANSFORM) |
              FIELD_BIT(FIELD_DRAWS) | FIELD_BIT(FIELD_SENSITIVITY),
    .plan = plan_nets,
    .combine = report_run,
};
