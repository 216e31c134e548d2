// The `auto` method. Its pilot races contenders at increasing net sizes, and then chooses a run.
//
// The pilot of a formula has one stage, after which serial_pilot.c fits transforms and continues
// the race on one thread. Any other pilot is parallel: its plan holds every stage that the race
// may request. That applies to a simulator, to a given transform, and to the rest of a long pilot.
#include "engine/methods/fitting_rounds.h"
#include "engine/methods/race.h"
#include "engine/methods/serial_pilot.h"

// Stages run in index order, so returning to a smaller size takes another copy of all sizes.
enum { PASS_COUNT = 8 };

static bool is_serial(const Plan *plan) {
    return !plan->info.has_external_calls && !plan->model->transform &&
           plan->spec->frozen.pilot_evaluations == 0;
}

// Returns the first stage after `completed` that the race requests, or null.
static const Stage *choose_next_stage(const Plan *plan, StageStates completed) {
    if (is_serial(plan))
        return plan_get_stage(plan, 0);
    if (fitting_rounds_should_start(plan, completed))
        return nullptr;
    g_autofree Race *race = g_new(Race, 1);
    race_init(race, plan);
    race_update(race, completed);
    size_t index = completed.count
                       ? completed.items[completed.count - 1].stage + 1 - plan_get_stage(plan, 0)
                       : 0;
    for (; index < plan->stages->len; index++) {
        const RaceEntry *entry = &race->entries[index % race->entry_count];
        if (plan_get_stage(plan, index)->net_size == entry->next_net_size)
            return plan_get_stage(plan, index);
    }
    return nullptr;
}

static void choose_run(const Plan *plan, StageStates completed, Outcome *outcome) {
    if (is_serial(plan)) {
        serial_pilot_run(plan, completed, outcome);
        return;
    }
    if (fitting_rounds_should_start(plan, completed)) {
        fitting_rounds_choose_first(plan, completed, outcome);
        return;
    }
    g_autofree Race *race = g_new(Race, 1);
    race_init(race, plan);
    race_update(race, completed);
    race_choose_run(race, outcome);
}

// Adds the stages of each entry in turn, for each size that the pilot can afford, in each pass.
static void add_parallel_stages(Plan *plan, const Race *race) {
    uint64_t max_size =
        MIN(race->limits.max_net_size, race_count_remaining_evaluations(race) / race->net_count);
    for (unsigned pass = 0; pass < PASS_COUNT; pass++)
        for (uint64_t net_size = race->min_net_size; net_size <= max_size; net_size *= 2)
            for (size_t i = 0; i < race->entry_count; i++)
                plan_add_stage(plan, race_make_stage(race, plan, &race->entries[i], net_size));
}

static bool plan_stages(Plan *plan, const PlanContext *context, Error *error) {
    uint64_t earlier_count = plan->spec->frozen.pilot_evaluations;
    if (!candidate_check_budget(plan, earlier_count + 2, error))
        return false;
    if (plan->spec->frozen.fitting_round > 0) {
        plan->method = &fitting_round_method;
        return plan->method->plan(plan, context, error);
    }
    g_autofree Race *race = g_new(Race, 1);
    race_init(race, plan);
    // If the budget is too small for a pilot, there are no stages, and the run uses all of it.
    if (race->min_net_size > 0 && is_serial(plan)) {
        plan_add_stage(plan, race_make_stage(race, plan, race->entries, race->min_net_size));
        plan->scratch_bytes = serial_pilot_get_max_bytes(plan);
        plan->info.has_long_chunks = true; // the serial pilot occupies a worker as one would
    } else if (race->min_net_size > 0) {
        add_parallel_stages(plan, race);
    }
    // Most stages never run, so the job's cost is that of its budget, not their sum.
    plan->info.evaluations = plan->spec->budget - earlier_count;
    Stage whole_budget =
        candidate_make_stage(plan, (Contender){plan->model->plain, .candidate = CANDIDATE_IID}, 1,
                             plan->info.evaluations);
    plan->info.core_seconds = stage_estimate_seconds(&whole_budget);
    return true;
}

const MethodDescriptor auto_method = {
    .fields = FIELD_BIT(FIELD_BUDGET) | FIELD_BIT(FIELD_MIRROR) | FIELD_BIT(FIELD_TARGET) |
              FIELD_BIT(FIELD_TRANSFORM),
    .plan = plan_stages,
    .next_stage = choose_next_stage,
    .combine = choose_run,
    .max_stage_runs = MAX_RACE_STAGE_COUNT,
};
