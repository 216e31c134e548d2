// The `multilevel` method. Without `terms`, its plan is a pilot that chooses them. With `terms`, it
// has one estimating stage for each, on a stream of its own.
#include <inttypes.h>
#include <math.h>

#include "engine/methods/multilevel/level_pilot.h"
#include "engine/methods/multilevel/level_result.h"
#include "engine/methods/multilevel/levels.h"
#include "engine/methods/target.h"

// Returns `term` as it appears in messages, such as "0.98 * coarse".
static const char *describe_product(const LevelTerm *term, Arena *arena) {
    return term->coefficient == 1
               ? term->level
               : arena_printf(arena, "%.4g * %s", term->coefficient, term->level);
}

static const StageModel *add_term_model(Plan *plan, size_t index, const PlanContext *context,
                                        Error *error) {
    const Spec *spec = plan->spec;
    const LevelTerm *term = &spec->terms[index];
    const char **name = ARENA_NEW(spec->arena, const char *, 2);
    double *weights = ARENA_NEW(spec->arena, double, spec->levels.count);
    weights[levels_find_index(spec, term->level)] = term->coefficient;
    *name = describe_product(term, spec->arena);
    if (index > 0) {
        const LevelTerm *previous = term - 1;
        weights[levels_find_index(spec, previous->level)] = -previous->coefficient;
        *name =
            arena_printf(spec->arena, "%s - %s", *name, describe_product(previous, spec->arena));
    }
    return levels_add_model(plan, (NameList){name, 1}, weights, context, error);
}

static bool add_term_stage(Plan *plan, size_t index, const PlanContext *context, Error *error) {
    Spec *spec = plan->spec;
    const LevelTerm *term = &spec->terms[index];
    const char *field = arena_printf(spec->arena, "terms[%zu]", index);
    if (term->points > plan->limits.net_points)
        return fail_field(error, ERROR_LIMIT_EXCEEDED, field,
                          "The limit on the points of a net (net_points) is %" PRIu64 ".",
                          plan->limits.net_points);
    uint32_t purpose = (uint32_t)levels_find_index(spec, term->level);
    PointSpec points = levels_make_points(plan, term->points, term->replicates, purpose);
    PointSet *set = point_set_new(&points, error);
    if (!set) {
        error_set_field(error, field);
        return false;
    }
    arena_adopt(spec->arena, set, (GDestroyNotify)point_set_free);
    const PointSetInfo *set_info = point_set_get_info(set);
    spec->frozen.random_digits = set_info->random_digits;
    const StageModel *model = add_term_model(plan, index, context, error);
    if (!model)
        return false;
    Stage stage =
        stage_make(model, STAGE_ESTIMATING, UNIT_NET, &set_info->spec, set_info->nanoseconds);
    stage.point_set = set;
    plan_add_stage(plan, stage);
    return true;
}

static bool check_term_cost(const Spec *spec, Error *error) {
    double cost = 0, coarse_cost = 0;
    for (size_t i = 0; i < spec->term_count; i++) {
        const LevelTerm *term = &spec->terms[i];
        double level_cost = levels_get_cost(spec, levels_find_index(spec, term->level));
        cost += (double)term->points * (double)term->replicates * (level_cost + coarse_cost);
        coarse_cost = level_cost;
    }
    return cost <= (double)spec->budget ||
           fail_field(
               error, ERROR_INVALID_VALUE, "budget",
               "The `terms` cost %.0f evaluations of the last level, and `budget` is %" PRIu64 ".",
               ceil(cost), spec->budget);
}

static bool plan_levels(Plan *plan, const PlanContext *context, Error *error) {
    const Spec *spec = plan->spec;
    if (!levels_check_spec(spec, error))
        return false;
    if (spec->term_count == 0)
        return level_pilot_plan_stages(plan, context, error);
    for (size_t i = 0; i < spec->term_count; i++)
        if (!add_term_stage(plan, i, context, error))
            return false;
    return check_term_cost(spec, error);
}

static const Stage *choose_next_stage(const Plan *plan, StageStates completed) {
    return plan->info.is_tuning ? level_pilot_choose_stage(plan, completed)
                                : plan_get_stage(plan, completed.count);
}

static void combine_levels(const Plan *plan, StageStates completed, Outcome *outcome) {
    if (plan->info.is_tuning) {
        level_pilot_choose_run(plan, completed, outcome);
        return;
    }
    Result *result = level_result_compute(plan, completed, outcome);
    target_check_result(&plan->spec->target, plan->model->is_targeted, result, outcome->arena);
    outcome->result = result;
}

const MethodDescriptor multilevel_method = {
    .fields = FIELD_BIT(FIELD_LEVELS) | FIELD_BIT(FIELD_COSTS) | FIELD_BIT(FIELD_TERMS) |
              FIELD_BIT(FIELD_TARGET) | FIELD_BIT(FIELD_BUDGET),
    .plan = plan_levels,
    .next_stage = choose_next_stage,
    .combine = combine_levels,
    .max_stage_runs = MAX_LEVEL_PILOT_STAGE_RUNS,
};
