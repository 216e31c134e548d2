// The pilot evaluates all levels on small nets. It then measures each term on larger nets, for as
// long as that saves more in the run than it costs. A term's run is sized only from nets that were
// measured.
#include "engine/methods/multilevel/level_pilot.h"

#include <inttypes.h>
#include <math.h>

#include "engine/methods/multilevel/allocation.h"

enum {
    NETS_PER_STAGE = MIN_TERM_NET_COUNT,
    INITIAL_NET_SIZE = 2, // if the budget allows
    // The pilot uses at most a third of the budget. The smallest run costs at most twice as much.
    BUDGET_PER_PILOT_COST = 3,
    // However cheap a level is, the pilot's evaluations are bounded, since quotas reserve for them.
    EVALUATIONS_PER_BUDGET = 16,
    // Stages run in index order, so returning to a cheaper level takes another copy of all stages.
    PASS_COUNT = 10,
    MAX_SIZE_FACTOR = 8,
    MIN_PROJECTED_NET_COUNT = 28, // larger nets pay only if the run would still need this many
    MAX_RUN_NET_COUNT = 128,      // beyond it, pairs of nets are replaced by one of twice the size
};

// The assumed decay of a net's variance with its size. It only decides what to measure next.
constexpr double ASSUMED_DECAY_RATE = 1.7;
// A stage for an unreliable term may take this fraction of the cost of the run without that term.
constexpr double MAX_EXPLORATION_SHARE = 0.1;
// The stream of a pilot stage is this plus its index, so that it differs from every term's.
constexpr uint32_t FIRST_PILOT_PURPOSE = MAX_LEVEL_COUNT;
constexpr double COORDINATE_NANOSECONDS = 0.5;

static double get_pilot_budget(const Plan *plan) {
    return (double)plan->spec->budget / BUDGET_PER_PILOT_COST;
}

// Returns the model whose outputs are the levels up to `last_level`, and their differences.
static const StageModel *add_pilot_model(Plan *plan, size_t last_level, const PlanContext *context,
                                         Error *error) {
    Arena *arena = plan->spec->arena;
    NameList levels = plan->spec->levels;
    size_t output_count = measurement_count_outputs(last_level + 1);
    const char **names = ARENA_NEW(arena, const char *, output_count + 1);
    double *weights = ARENA_NEW(arena, double, output_count *levels.count);
    for (size_t level = 0; level <= last_level; level++) {
        size_t output = measurement_get_output(level, NO_LEVEL);
        names[output] = levels.items[level];
        weights[output * levels.count + level] = 1;
        for (size_t coarse = 0; coarse < level; coarse++) {
            output = measurement_get_output(level, coarse);
            names[output] =
                arena_printf(arena, "%s - %s", levels.items[level], levels.items[coarse]);
            weights[output * levels.count + level] = 1;
            weights[output * levels.count + coarse] = -1;
        }
    }
    return levels_add_model(plan, (NameList){names, output_count}, weights, context, error);
}

static Stage make_stage(const Plan *plan, const StageModel *model, size_t last_level,
                        uint64_t net_size) {
    PointSpec points =
        levels_make_points(plan, net_size, NETS_PER_STAGE, FIRST_PILOT_PURPOSE + plan->stages->len);
    Stage stage = stage_make(model, STAGE_TUNING, UNIT_NET, &points, COORDINATE_NANOSECONDS);
    stage.candidate = (unsigned)last_level;
    stage.net_size = net_size;
    stage.config.confidence = 0.95; // how often the target is met is independent of `confidence`
    return stage;
}

// Returns whether `stage` fits the pilot's limits after the `completed` stages.
static bool is_affordable(const Plan *plan, StageStates completed, const Stage *stage) {
    double cost = measurement_get_total_cost(plan->spec, completed) +
                  measurement_get_stage_cost(plan->spec, stage);
    uint64_t evaluation_count =
        stage_states_count_evaluations(completed) + stage_count_evaluations(stage);
    return cost <= get_pilot_budget(plan) &&
           evaluation_count / EVALUATIONS_PER_BUDGET < plan->spec->budget &&
           stage->net_size <= plan->limits.net_points &&
           stage_estimate_seconds(stage) * MAX_LEVEL_PILOT_STAGE_RUNS <=
               (double)plan_get_max_seconds(plan);
}

// Adds the stage that evaluates all levels, with which the pilot starts.
static bool add_first_stage(Plan *plan, const StageModel *model, Error *error) {
    size_t last_level = plan->spec->levels.count - 1;
    Stage stage = make_stage(plan, model, last_level, INITIAL_NET_SIZE);
    if (!is_affordable(plan, (StageStates){}, &stage))
        stage = make_stage(plan, model, last_level, 1);
    double cost = measurement_get_stage_cost(plan->spec, &stage);
    plan_add_stage(plan, stage);
    if (cost <= get_pilot_budget(plan))
        return true;
    uint64_t min_budget = (uint64_t)(cost * BUDGET_PER_PILOT_COST) + 1;
    fail_field(error, ERROR_TOO_FEW_UNITS, "budget",
               "With these `costs`, `multilevel` needs a `budget` of at least %" PRIu64 ".",
               min_budget);
    error_suggest_size(error, min_budget);
    return false;
}

bool level_pilot_plan_stages(Plan *plan, const PlanContext *context, Error *error) {
    const Spec *spec = plan->spec;
    if (spec->budget > MAX_EVALUATION_COUNT >> 16)
        return fail_field(error, ERROR_LIMIT_EXCEEDED, "budget",
                          "The `budget` of `multilevel` is at most 2^41. Request less.");
    const StageModel *models[MAX_LEVEL_COUNT] = {};
    for (size_t level = 0; level < spec->levels.count; level++) {
        models[level] = add_pilot_model(plan, level, context, error);
        if (!models[level])
            return false;
    }
    if (!add_first_stage(plan, models[spec->levels.count - 1], error))
        return false;
    for (unsigned pass = 0; pass < PASS_COUNT; pass++) {
        for (size_t level = 0; level < spec->levels.count; level++) {
            for (uint64_t net_size = INITIAL_NET_SIZE; net_size <= spec->budget; net_size *= 2) {
                Stage stage = make_stage(plan, models[level], level, net_size);
                if (is_affordable(plan, (StageStates){}, &stage))
                    plan_add_stage(plan, stage);
            }
        }
    }
    // Most stages never run, so the job's cost is that of its budget, not their sum.
    plan->info.evaluations = (uint64_t)fmin(get_pilot_budget(plan) / levels_get_cost(spec, 0),
                                            (double)(spec->budget * EVALUATIONS_PER_BUDGET));
    plan->info.core_seconds =
        1e-9 * plan_get_stage(plan, 0)->row_nanoseconds * (double)spec->budget;
    return true;
}

// Returns the factor by which the nets of `term` should grow; 1 if they should not.
static uint64_t choose_size_factor(const TermAllocation *term) {
    uint64_t factor = 1;
    while (factor < MAX_SIZE_FACTOR &&
           term->net_count / pow(2 * (double)factor, ASSUMED_DECAY_RATE) >= MIN_PROJECTED_NET_COUNT)
        factor *= 2;
    return factor;
}

// Writes the net size at which each level should be measured next to `net_sizes`; 0 for none.
static void choose_net_sizes(const Plan *plan, StageStates completed, uint64_t *net_sizes) {
    LevelAllocation reliable = allocation_compute(plan, completed, false);
    LevelAllocation optimistic = allocation_compute(plan, completed, true);
    // Two levels whose difference has no interval yet may be the best pair of all. They are
    // measured first, so that nothing is spent on the run that would replace them.
    bool is_exploring = false;
    for (size_t i = 0; i < optimistic.term_count; i++) {
        const TermAllocation *term = &optimistic.terms[i];
        double cost = 2 * measurement_get_stage_cost(plan->spec, term->pilot_stage);
        if (!term->moments.is_reliable && cost <= MAX_EXPLORATION_SHARE * reliable.cost) {
            net_sizes[term->level] = 2 * term->pilot_stage->net_size;
            is_exploring = true;
        }
    }
    for (size_t i = 0; i < reliable.term_count && !is_exploring; i++) {
        const TermAllocation *term = &reliable.terms[i];
        uint64_t factor = choose_size_factor(term);
        if (factor > 1)
            net_sizes[term->level] = factor * term->pilot_stage->net_size;
    }
}

const Stage *level_pilot_choose_stage(const Plan *plan, StageStates completed) {
    if (completed.count == 0)
        return plan_get_stage(plan, 0);
    uint64_t net_sizes[MAX_LEVEL_COUNT] = {};
    choose_net_sizes(plan, completed, net_sizes);
    size_t index = (size_t)(completed.items[completed.count - 1].stage - plan_get_stage(plan, 0));
    // The cheapest stage runs first, because its result may make the others unnecessary.
    const Stage *cheapest = nullptr;
    double min_cost = INFINITY;
    while (++index < plan->stages->len) {
        const Stage *stage = plan_get_stage(plan, index);
        if (stage->net_size != net_sizes[stage->candidate] ||
            !is_affordable(plan, completed, stage))
            continue;
        double cost = measurement_get_stage_cost(plan->spec, stage);
        if (cost < min_cost) {
            min_cost = cost;
            cheapest = stage;
        }
    }
    return cheapest;
}

// A net of twice the size is the union of two nets, and is at least about as precise as their mean.
static LevelTerm make_term(const Plan *plan, const TermAllocation *allocation) {
    uint64_t net_size = allocation->pilot_stage->net_size;
    double net_count = allocation->net_count;
    while (net_count > MAX_RUN_NET_COUNT && 2 * net_size <= plan->limits.net_points) {
        net_size *= 2;
        net_count = floor(net_count / 2);
    }
    return (LevelTerm){plan->spec->levels.items[allocation->level], allocation->coefficient,
                       net_size, (uint64_t)net_count};
}

void level_pilot_choose_run(const Plan *plan, StageStates completed, Outcome *outcome) {
    LevelAllocation allocation = allocation_compute(plan, completed, false);
    LevelTerm terms[MAX_LEVEL_COUNT];
    for (size_t i = 0; i < allocation.term_count; i++) {
        terms[i] = make_term(plan, &allocation.terms[i]);
        terms[i].level = arena_copy_string(outcome->arena, terms[i].level);
    }
    Spec *chosen = outcome_copy_request(outcome, plan->spec);
    chosen->terms = arena_copy(outcome->arena, terms, allocation.term_count, sizeof *terms);
    chosen->term_count = allocation.term_count;
    spec_mark_given(chosen, FIELD_TERMS);

    size_t last_level = plan->spec->levels.count - 1;
    const StageState *state = measurement_find_stage(completed, last_level);
    NetMoments difference = measurement_get_moments(state, last_level, last_level - 1);
    chosen->frozen.pilot_evaluations = stage_states_count_evaluations(completed);
    chosen->frozen.level_pilot =
        (LevelPilotSummary){.cost = measurement_get_total_cost(plan->spec, completed),
                            .difference = difference.mean,
                            .difference_mcse = difference.sd / sqrt(NETS_PER_STAGE)};
    outcome->chosen = chosen;
}
