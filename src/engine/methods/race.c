// The leader is measured at larger sizes while a stage saves more in the run's safety margin than
// it costs. Another contender is measured while it may plausibly win and its stage is cheap.
#include "engine/methods/race.h"

#include <math.h>

#include "engine/methods/control_fitting.h"
#include "stats/intervals/classical.h"

enum {
    INITIAL_NET_SIZE = 32, // if the budget allows
    NETS_PER_STAGE = 16,
    MIN_NETS_PER_STAGE = 8, // if the budget is small, or from LARGE_NET_SIZE
    LARGE_NET_SIZE = 1024,
    SIZE_FACTOR = 4,                 // from one stage of a challenger to its next
    MAX_SIZE_FACTOR = 8,             // likewise, for the leader
    MAX_NEGLIGIBLE_SIZE_FACTOR = 16, // likewise, while a stage costs almost nothing
    BUDGET_PER_PILOT_EVALUATION = 4, // the pilot uses at most a quarter of the budget
    LEADER_STAGE_COUNT = 12,         // the last of the stages are reserved for the leader
    MIN_TAIL_EVALUATION_COUNT = 100, // that must lie beyond each quantile

    // A stage must cost less than the shortest plausible run divided by one of these.
    PLAUSIBLE_COST_DIVISOR = 10,
    EXPLORATION_COST_DIVISOR = 50,
    IMPLAUSIBLE_COST_DIVISOR = 200,
    NEGLIGIBLE_COST_DIVISOR = 400,
    UNKNOWN_COST_DIVISOR = 16, // while no contender has an interval
};

// The times that the cost pass omits: of a stage's setup and statistics, and of accumulating a row.
constexpr double STAGE_NANOSECONDS = 15000;
constexpr double ROW_NANOSECONDS = 1;
constexpr double EXTERNAL_CALL_NANOSECONDS = 1e6; // nominal, so that only evaluations count
// A challenger is plausible if it wins by this score with a level one standard deviation lower.
constexpr double MIN_SCORE_GAIN = 0.6;
// An estimate is pessimistic, so that one lucky stage of an erratic design does not make a leader.
constexpr double ESTIMATE_DEVIATIONS = 1;
constexpr double MAX_STAGE_SHARE = 0.9;       // of the leader's run, for one of its own stages
constexpr double MAX_CHALLENGER_SHARE = 0.18; // of the leader's run, for the stages of all others

static double count_tail_evaluations(const double *probabilities, size_t count) {
    double evaluation_count = 0;
    for (size_t i = 0; i < count; i++)
        evaluation_count = fmax(evaluation_count, MIN_TAIL_EVALUATION_COUNT /
                                                      fmin(probabilities[i], 1 - probabilities[i]));
    return evaluation_count;
}

uint64_t race_count_remaining_evaluations(const Race *race) {
    uint64_t pilot_budget = race->plan->spec->budget / BUDGET_PER_PILOT_EVALUATION;
    return pilot_budget - MIN(race->evaluation_count, pilot_budget);
}

// Chooses the first stages, so that each candidate can afford one.
static void choose_stage_shape(Race *race) {
    uint64_t stage_budget = race_count_remaining_evaluations(race) / CANDIDATE_COUNT;
    race->net_count =
        MAX(stage_budget >= NETS_PER_STAGE * INITIAL_NET_SIZE ? NETS_PER_STAGE : MIN_NETS_PER_STAGE,
            control_fitting_get_min_units(race->plan->spec));
    uint64_t max_size = MIN(race->limits.max_net_size, stage_budget / race->net_count);
    for (uint64_t size = MIN_NET_SIZE; size <= MIN(max_size, INITIAL_NET_SIZE); size *= 2)
        race->min_net_size = size;
}

// A large stage has fewer nets: its size tells more about the run than its precision does.
static uint64_t count_nets(const Race *race, uint64_t net_size) {
    return net_size < LARGE_NET_SIZE
               ? race->net_count
               : MAX(MIN_NETS_PER_STAGE, control_fitting_get_min_units(race->plan->spec));
}

void race_init(Race *race, const Plan *plan) {
    const Spec *spec = plan->spec;
    *race =
        (Race){.plan = plan,
               .limits = {.multiplier = t_multiplier(spec->confidence, INFINITY),
                          .max_net_size = UINT64_C(1)
                                          << (g_bit_storage(candidate_get_max_net_size(plan)) - 1),
                          .min_evaluations = fmax(
                              count_tail_evaluations(spec->quantiles, spec->quantile_count),
                              count_tail_evaluations(spec->shortfalls, spec->shortfall_count))},
               .other_evaluations = spec->frozen.pilot_evaluations,
               .evaluation_count = spec->frozen.pilot_evaluations};
    choose_stage_shape(race);
    race->limits.min_net_size = MAX(race->min_net_size, 1);
    for (Candidate candidate = 0; candidate < CANDIDATE_COUNT; candidate++)
        race->is_supported[candidate] = candidate_is_supported(plan, candidate);
    race_add_contenders(race, (Contender){plan->model, .candidate = CANDIDATE_SOBOL});
}

static void add_entry(Race *race, Contender contender, bool is_default) {
    Stage stage = candidate_make_stage(race->plan, contender, INITIAL_NET_SIZE, 2);
    double member_count = (double)estimator_count_members(&stage.config);
    race->entries[race->entry_count++] = (RaceEntry){
        .contender = contender,
        .is_default = is_default,
        .evaluation_nanoseconds = contender.model->has_external_calls
                                      ? EXTERNAL_CALL_NANOSECONDS
                                      : stage.row_nanoseconds / member_count + ROW_NANOSECONDS};
}

void race_add_contenders(Race *race, Contender first) {
    if (!race->is_supported[first.candidate])
        first.candidate = CANDIDATE_IID;
    add_entry(race, first, true);
    for (Candidate candidate = 0; candidate < CANDIDATE_COUNT; candidate++)
        if (candidate != first.candidate && race->is_supported[candidate] &&
            (candidate_is_net(candidate) || !first.model->transform))
            add_entry(race, (Contender){first.model, candidate, first.prior_rate}, false);
}

void race_exclude_model(Race *race, const StageModel *model) {
    bool is_empty = true;
    for (size_t i = 0; i < race->entry_count; i++) {
        race->entries[i].is_excluded |= race->entries[i].contender.model == model;
        is_empty &= race->entries[i].is_excluded;
    }
    for (size_t i = 0; is_empty && i < race->entry_count; i++)
        race->entries[i].is_excluded = race->entries[i].contender.model != race->plan->model;
}

// A transform may raise the time of an evaluation, but must not take a run past the limit on work.
static RunLimits get_limits(const Race *race, const RaceEntry *entry) {
    RunLimits limits = race->limits;
    limits.evaluation_nanoseconds = entry->evaluation_nanoseconds;
    limits.max_evaluations = race->plan->spec->budget - race->evaluation_count;
    double affordable_count =
        0.8e9 * (double)plan_get_max_seconds(race->plan) / entry->evaluation_nanoseconds;
    if (entry->contender.model->transform && !entry->contender.model->has_external_calls &&
        affordable_count < (double)limits.max_evaluations)
        limits.max_evaluations = (uint64_t)affordable_count;
    return limits;
}

// Returns the time of a stage of `entry` at `net_size`, or infinity if the pilot cannot run it.
static double estimate_stage_nanoseconds(const Race *race, const RaceEntry *entry,
                                         uint64_t net_size) {
    uint64_t evaluation_count = net_size * count_nets(race, net_size);
    if (net_size > race->limits.max_net_size ||
        evaluation_count > race_count_remaining_evaluations(race))
        return INFINITY;
    return STAGE_NANOSECONDS + (double)evaluation_count * entry->evaluation_nanoseconds;
}

// Returns the net size of the stage with the greatest expected saving, or 0 if none has any.
static uint64_t choose_leader_size(const Race *race, const RaceEntry *leader) {
    Candidate candidate = leader->contender.candidate;
    RunLimits limits = get_limits(race, leader);
    uint64_t current_size = leader->projection.net_size, best_size = 0;
    RunSize current = run_size_choose(candidate, leader->projection, &limits);
    // The saving of one stage omits what a chain of them shows about the rate, so a cheap one
    // always runs. That matters most while the run would take the whole budget.
    double divisor =
        current.score > OVER_BUDGET_SCORE ? PLAUSIBLE_COST_DIVISOR : EXPLORATION_COST_DIVISOR;
    if (estimate_stage_nanoseconds(race, leader, current_size * MAX_SIZE_FACTOR) * divisor <
        leader->estimate.nanoseconds)
        return current_size * MAX_SIZE_FACTOR;
    double min_nanoseconds = current.nanoseconds;
    for (uint64_t size = current_size * (leader->projection.has_repeated_size ? 2 : 1);
         size <= current_size * MAX_SIZE_FACTOR; size *= 2) {
        uint64_t unit_count =
            size * count_nets(race, size) / candidate_get_unit_size(candidate, size);
        Projection anticipated = projection_anticipate_stage(
            projection_extrapolate(leader->projection, size), (double)unit_count);
        double stage_nanoseconds = estimate_stage_nanoseconds(race, leader, size);
        double nanoseconds =
            stage_nanoseconds + run_size_choose(candidate, anticipated, &limits).nanoseconds;
        if (nanoseconds < min_nanoseconds &&
            stage_nanoseconds < MAX_STAGE_SHARE * leader->estimate.nanoseconds) {
            min_nanoseconds = nanoseconds;
            best_size = size;
        }
    }
    return best_size;
}

// Returns whether algebra proves that pairs have no variance, on the outputs that have a target.
static bool are_pairs_exact(const StageModel *model) {
    bool is_exact = true;
    for (size_t output = 0; output < model->info->output_count; output++)
        is_exact &= model->exact_for_pairs[output] || !model->is_targeted[output];
    return is_exact;
}

// Returns the factor by which the shortest plausible run must exceed the next stage of `entry`.
static double get_cost_divisor(const Race *race, const RaceEntry *entry) {
    const RaceEntry *leader = &race->entries[race->leader];
    Contender contender = entry->contender;
    if (!entry->projection.latest) {
        if (entry->is_default ||
            (contender.candidate == CANDIDATE_PAIRS && are_pairs_exact(contender.model)))
            return 0;
        return contender.model == leader->contender.model && candidate_is_net(contender.candidate)
                   ? PLAUSIBLE_COST_DIVISOR
                   : IMPLAUSIBLE_COST_DIVISOR;
    }
    if (!leader->projection.is_known && entry->is_default)
        return UNKNOWN_COST_DIVISOR;
    if (!entry->projection.is_known && entry->is_default) // its nets may have been too small
        return PLAUSIBLE_COST_DIVISOR;
    if (!entry->projection.is_known)
        return leader->projection.is_known && contender.model != leader->contender.model
                   ? INFINITY
                   : IMPLAUSIBLE_COST_DIVISOR;
    if (entry->optimistic_score + MIN_SCORE_GAIN < leader->estimate.score)
        return PLAUSIBLE_COST_DIVISOR;
    return candidate_is_net(contender.candidate) ? IMPLAUSIBLE_COST_DIVISOR : INFINITY;
}

// Doubles `size` while the stage is negligible against the shortest plausible run. Smaller stages
// would say little about that run, and the number of stages is limited.
static uint64_t enlarge_negligible_stage(const Race *race, const RaceEntry *entry, uint64_t size) {
    uint64_t max_size =
        MAX(entry->projection.net_size, race->min_net_size) * MAX_NEGLIGIBLE_SIZE_FACTOR;
    while (size > 0 && size < max_size && race->entries[race->leader].projection.is_known &&
           estimate_stage_nanoseconds(race, entry, 2 * size) * NEGLIGIBLE_COST_DIVISOR <
               race->min_nanoseconds)
        size *= 2;
    return size;
}

static uint64_t choose_next_size(const Race *race, const RaceEntry *entry) {
    const RaceEntry *leader = &race->entries[race->leader];
    if (entry == leader && entry->projection.is_known)
        return enlarge_negligible_stage(race, leader, choose_leader_size(race, leader));
    uint64_t size = enlarge_negligible_stage(
        race, entry,
        entry->projection.latest ? entry->projection.net_size * SIZE_FACTOR : race->min_net_size);
    double nanoseconds = estimate_stage_nanoseconds(race, entry, size);
    double divisor = get_cost_divisor(race, entry);
    if (divisor > 0 && leader->projection.is_known &&
        race->challenger_nanoseconds + nanoseconds >
            MAX_CHALLENGER_SHARE * leader->estimate.nanoseconds)
        return 0;
    // An infinite time, for a stage that cannot run, fails the comparison for a divisor of 0 too.
    return nanoseconds * divisor < race->min_nanoseconds ? size : 0;
}

void race_update(Race *race, StageStates completed) {
    race->evaluation_count = race->other_evaluations + stage_states_count_evaluations(completed);
    const RaceEntry *leader = nullptr;
    race->min_nanoseconds = INFINITY;
    for (RaceEntry *entry = race->entries; entry < race->entries + race->entry_count; entry++) {
        if (entry->is_excluded)
            continue;
        RunLimits limits = get_limits(race, entry);
        entry->projection = projection_compute(race->plan, completed, entry->contender, nullptr);
        entry->estimate = run_size_estimate(entry->contender.candidate, entry->projection, &limits,
                                            ESTIMATE_DEVIATIONS);
        RunSize optimistic =
            run_size_estimate(entry->contender.candidate, entry->projection, &limits, -1);
        entry->optimistic_score = optimistic.score;
        race->min_nanoseconds = fmin(race->min_nanoseconds, optimistic.nanoseconds);
        if (!leader || entry->estimate.score < leader->estimate.score)
            leader = entry;
    }
    g_assert(leader); // race_exclude_model always leaves one
    race->leader = (size_t)(leader - race->entries);
    race->challenger_nanoseconds = 0;
    FOR_EACH_STAGE_STATE (state, completed)
        if (!contender_has_stage(leader->contender, state->stage))
            race->challenger_nanoseconds += 1e9 * stage_estimate_seconds(state->stage);
    for (RaceEntry *entry = race->entries; entry < race->entries + race->entry_count; entry++) {
        bool is_essential = entry == leader || (entry->is_default && !entry->projection.latest);
        bool can_run =
            !entry->is_excluded && race->min_net_size > 0 &&
            completed.count + (is_essential ? 0 : LEADER_STAGE_COUNT) < MAX_RACE_STAGE_COUNT;
        entry->next_net_size = can_run ? choose_next_size(race, entry) : 0;
        entry->next_nanoseconds = estimate_stage_nanoseconds(race, entry, entry->next_net_size);
    }
}

const RaceEntry *race_find_next_entry(const Race *race) {
    const RaceEntry *next = nullptr;
    for (const RaceEntry *entry = race->entries; entry < race->entries + race->entry_count; entry++)
        if (entry->next_net_size > 0 && (!next || entry->next_nanoseconds < next->next_nanoseconds))
            next = entry;
    return next;
}

Stage race_make_stage(const Race *race, const Plan *plan, const RaceEntry *entry,
                      uint64_t net_size) {
    Stage stage =
        candidate_make_stage(plan, entry->contender, net_size, count_nets(race, net_size));
    stage.config.confidence = 0.95; // how often the target is met is independent of `confidence`
    return stage;
}

static RunSize size_run(const Race *race, const RaceEntry *entry) {
    RunLimits limits = get_limits(race, entry);
    return run_size_choose(entry->contender.candidate, entry->projection, &limits);
}

void race_choose_run(const Race *race, Outcome *outcome) {
    const Plan *plan = race->plan;
    const RaceEntry *best = &race->entries[race->leader];
    RunSize size = size_run(race, best);
    for (const RaceEntry *entry = race->entries; entry < race->entries + race->entry_count;
         entry++) {
        RunSize other = size_run(race, entry);
        if (!entry->is_excluded && other.score < size.score) {
            best = entry;
            size = other;
        }
    }
    if (plan->info.has_external_calls)
        size.unit_count = CLAMP(candidate_count_storable_units(plan, best->contender.candidate), 2,
                                size.unit_count);
    Spec *chosen = candidate_make_spec(plan, outcome_copy_request(outcome, plan->spec),
                                       best->contender, size.net_size, size.unit_count);
    control_fitting_apply(chosen, best->projection.latest);
    chosen->frozen.pilot_evaluations = race->evaluation_count;
    outcome->chosen = chosen;
}
