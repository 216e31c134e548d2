// Runs the race's stages one at a time, and calls the fitters once, after the cheapest stages.
#include "engine/methods/serial_pilot.h"

#include <math.h>

#include "engine/chunk_internal.h"
#include "engine/failure_report.h"
#include "engine/methods/race.h"
#include "engine/workspace.h"

// A stage may take this fraction of the leader's run, or the minimum. The maximum is for all
// stages.
constexpr double SERIAL_FRACTION = 1.0 / 16;
constexpr double MIN_SERIAL_NANOSECONDS = 30e6;
constexpr double MAX_SERIAL_NANOSECONDS = 1e9;
// Stages that are much cheaper than a fit precede it, and show whether it can pay.
constexpr double MAX_UNFITTED_STAGE_NANOSECONDS = 28000;
constexpr double MIN_PROPOSAL_RATE = 1.5;

constexpr double CONTRADICTION_DEVIATIONS = 4;
constexpr double MIN_PEAK_SHARE = 0.5;

typedef struct {
    Plan plan; // a copy of the job's, to which stages are added
    Outcome *outcome;
    Arena *arena; // owns the transforms, their models and the stages' results
    Workspace *workspace;
    Race race;
    StageState states[MAX_RACE_STAGE_COUNT];
    size_t state_count;
    const StageState *reference; // the first stage of a proposal that `is_reference`, or null
    size_t output;               // on which proposals are compared with a reference
    double peak_magnitude;       // of the mean of `output`, if a proposal has revealed a peak
    double plain_rate;           // the convergence rate from which that of a proposal is predicted
    double nanoseconds;          // of the stages so far
} SerialPilot;

static StageStates get_states(const SerialPilot *pilot) {
    return (StageStates){pilot->states, pilot->state_count};
}

static bool has_ended(const SerialPilot *pilot) {
    return pilot->outcome->failure || (pilot->outcome->stop && *pilot->outcome->stop);
}

// Returns whether every chunk of the stage of `state` was merged.
static bool run_chunks(SerialPilot *pilot, StageState *state) {
    const Stage *stage = state->stage;
    for (; state->merged_chunk_count < stage->chunk_count; state->merged_chunk_count++) {
        g_autoptr(Chunk) chunk =
            chunk_run(pilot->workspace, stage->first_chunk + state->merged_chunk_count, nullptr,
                      pilot->outcome->stop);
        if (!chunk)
            return false;
        chunk_merge_into(chunk, &state->status, state->accumulator, false);
        if (evaluation_status_has_failure(&state->status))
            return false;
    }
    return true;
}

// Withholds the variances of `state` if it has missed the peak that a proposal revealed.
static void check_peak(SerialPilot *pilot, StageState *state) {
    EstimatorResult *result = &state->tuning_result;
    if (fabs(result->outputs[pilot->output].estimate) >= MIN_PEAK_SHARE * pilot->peak_magnitude)
        return;
    VarianceBounds *bounds = ARENA_NEW(pilot->arena, VarianceBounds, result->output_count);
    for (size_t i = 0; i < result->output_count; i++)
        bounds[i].unit_sd = INFINITY;
    result->variance_bounds = bounds;
}

// Records the estimate of the last stage as that of a peak, and checks the earlier stages.
static void apply_peak(SerialPilot *pilot) {
    const StageState *last = &pilot->states[pilot->state_count - 1];
    pilot->peak_magnitude = fabs(last->tuning_result.outputs[pilot->output].estimate);
    for (StageState *state = pilot->states; state < last; state++)
        check_peak(pilot, state);
}

// Runs the next stage of `entry`, and returns whether it completed. A transform under which an
// evaluation fails is excluded.
static bool run_stage(SerialPilot *pilot, const RaceEntry *entry) {
    Plan *plan = &pilot->plan;
    plan_add_stage(plan, race_make_stage(&pilot->race, plan, entry, entry->next_net_size));
    const Stage *stage = plan_get_stage(plan, plan->stages->len - 1);
    StageState state = {.stage = stage,
                        .accumulator = arena_adopt(pilot->arena, accumulator_new(&stage->config, 0),
                                                   (GDestroyNotify)accumulator_free)};
    pilot->nanoseconds += entry->next_nanoseconds;
    bool is_complete = run_chunks(pilot, &state);
    if (is_complete) {
        stage_state_set_tuning_result(&state, pilot->arena);
        if (!stage->config.weighting)
            check_peak(pilot, &state);
        pilot->states[pilot->state_count++] = state;
    } else if (stage->model->transform) {
        pilot->race.other_evaluations += stage_count_evaluations(stage);
        race_exclude_model(&pilot->race, stage->model);
    } else if (evaluation_status_has_failure(&state.status)) {
        pilot->outcome->failure = failure_report_new(plan, &state, pilot->outcome->arena);
    }
    race_update(&pilot->race, get_states(pilot));
    return is_complete;
}

// Excludes the plain model, and each transform that contradicts the reference.
static void apply_reference(SerialPilot *pilot) {
    const StageState *reference = pilot->reference;
    const Estimate *expected = &reference->tuning_result.outputs[pilot->output];
    FOR_EACH_STAGE_STATE (state, get_states(pilot)) {
        const Estimate *actual = &state->tuning_result.outputs[pilot->output];
        bool agrees = fabs(actual->estimate - expected->estimate) <=
                      CONTRADICTION_DEVIATIONS * hypot(actual->mcse, expected->mcse);
        if (state != reference && (!state->stage->config.weighting || !agrees))
            race_exclude_model(&pilot->race, state->stage->model);
    }
    race_update(&pilot->race, get_states(pilot));
}

static double project_job_nanoseconds(const Race *race) {
    const RaceEntry *leader = &race->entries[race->leader];
    return leader->projection.is_known ? leader->estimate.nanoseconds : INFINITY;
}

// Moves the evaluations of `fit` to the race, and updates both.
static void synchronize_fit(SerialPilot *pilot, TransformFit *fit) {
    pilot->race.other_evaluations = fit->evaluation_count;
    race_update(&pilot->race, get_states(pilot));
    fit->run_nanoseconds = project_job_nanoseconds(&pilot->race);
    fit->max_evaluations = fit->evaluation_count + race_count_remaining_evaluations(&pilot->race);
}

static void measure_proposal(TransformFit *fit, const TransformProposal *proposal) {
    SerialPilot *pilot = fit->context;
    Race *race = &pilot->race;
    const StageModel *model = stage_model_transform(
        fit->model, fit->spec, arena_copy(pilot->arena, &proposal->transform, 1, sizeof(Transform)),
        &pilot->plan.limits, pilot->arena, &(Error){});
    if (!model)
        return;
    const RaceEntry *entry = &race->entries[race->entry_count];
    Candidate candidate = proposal->prefers_lattice ? CANDIDATE_LATTICE : CANDIDATE_SOBOL;
    race_add_contenders(race,
                        (Contender){model, candidate, pilot->plain_rate + proposal->rate_gain});
    synchronize_fit(pilot, fit);
    bool is_measured = entry->next_net_size > 0 && run_stage(pilot, entry);
    if (is_measured && proposal->is_reference)
        pilot->reference = &pilot->states[pilot->state_count - 1];
    if (is_measured && pilot->reference)
        apply_reference(pilot);
    if (is_measured && proposal->reveals_peak)
        apply_peak(pilot);
    fit->evaluation_count = race->other_evaluations;
    synchronize_fit(pilot, fit);
}

// Returns the reported output to fit for `output`. For a derived one it is the least variable
// argument, which in a ratio is the common weight. For a quantile it is the first output.
static size_t find_fitted_output(const StageState *state, size_t output) {
    size_t reported_count = stage_count_reported_outputs(state->stage);
    if (output < reported_count)
        return output;
    if (output >= reported_count + state->stage->config.derived_count)
        return 0;
    const DerivedOutput *derived = &state->stage->config.derived[output - reported_count];
    size_t best = 0;
    double min_variation = INFINITY;
    for (size_t i = 0; i < derived->argument_count; i++) {
        const Estimate *argument = &state->tuning_result.outputs[derived->arguments[i]];
        double variation = argument->sd / fabs(argument->estimate);
        if (i == 0 || (variation > 0 && variation < min_variation)) {
            min_variation = variation > 0 ? variation : INFINITY;
            best = derived->arguments[i];
        }
    }
    return best;
}

static void run_fitters(SerialPilot *pilot) {
    const Plan *plan = &pilot->plan;
    const StageState *latest = &pilot->states[pilot->state_count - 1];
    size_t output = 0, reported_count = stage_count_reported_outputs(latest->stage);
    Projection plain = projection_compute(
        plan, get_states(pilot), pilot->race.entries[pilot->race.leader].contender, &output);
    pilot->plain_rate = fmax(plain.means[STATE_RATE], MIN_PROPOSAL_RATE);
    pilot->output = find_fitted_output(latest, output);
    double *means = ARENA_NEW(pilot->arena, double, reported_count);
    double *sds = ARENA_NEW(pilot->arena, double, reported_count);
    for (size_t i = 0; i < reported_count; i++) {
        means[i] = latest->tuning_result.outputs[i].estimate;
        sds[i] = latest->tuning_result.outputs[i].sd;
    }
    double half_width =
        output < reported_count ? projection_get_half_width(plan, get_states(pilot), output) : 0;
    TransformFit fit = {.model = plan->model,
                        .spec = plan->spec,
                        .arena = pilot->arena,
                        .stop = pilot->outcome->stop,
                        .output = pilot->output,
                        .means = means,
                        .sds = sds,
                        .half_width = half_width > 0 ? half_width : NAN,
                        .accept = measure_proposal,
                        .context = pilot};
    synchronize_fit(pilot, &fit);
    transform_fit_run(&fit);
    synchronize_fit(pilot, &fit);
}

static bool is_stage_short(const SerialPilot *pilot, const RaceEntry *entry) {
    double share = SERIAL_FRACTION * pilot->race.entries[pilot->race.leader].estimate.nanoseconds;
    return entry->next_nanoseconds <= fmax(share, MIN_SERIAL_NANOSECONDS) &&
           pilot->nanoseconds + entry->next_nanoseconds <= MAX_SERIAL_NANOSECONDS;
}

// Chooses an `auto` spec that continues with the leader's model.
static void choose_continuation(const SerialPilot *pilot) {
    Spec *spec = outcome_copy_request(pilot->outcome, pilot->plan.spec);
    candidate_set_model(spec, pilot->race.entries[pilot->race.leader].contender.model);
    spec->frozen.pilot_evaluations = pilot->race.evaluation_count;
    pilot->outcome->chosen = spec;
}

static void run_race(SerialPilot *pilot) {
    bool has_fitted = pilot->state_count == 0; // the budget is too small for any stage
    while (!has_ended(pilot)) {
        const RaceEntry *entry = race_find_next_entry(&pilot->race);
        bool can_run = entry && is_stage_short(pilot, entry);
        if (!has_fitted && (!can_run || entry->next_nanoseconds > MAX_UNFITTED_STAGE_NANOSECONDS)) {
            run_fitters(pilot);
            has_fitted = true;
        } else if (can_run) {
            run_stage(pilot, entry);
        } else if (entry) {
            choose_continuation(pilot);
            return;
        } else {
            race_choose_run(&pilot->race, pilot->outcome);
            return;
        }
    }
}

size_t serial_pilot_get_max_bytes(const Plan *plan) {
    const Stage *stage = plan_get_stage(plan, 0);
    size_t fit_bytes = transform_fit_get_max_bytes(plan->model, plan->spec);
    // A weight triples the outputs.
    size_t state_bytes =
        (fit_bytes > 0 ? 3 : 1) * accumulator_get_max_bytes(&stage->config, MAX_EVALUATION_COUNT) +
        stage_get_tuning_result_bytes(stage) + sizeof(Stage);
    return sizeof(SerialPilot) + fit_bytes + workspace_get_max_bytes(stage) +
           (MAX_RACE_STAGE_COUNT + 1) * state_bytes;
}

void serial_pilot_run(const Plan *plan, StageStates completed, Outcome *outcome) {
    g_autoptr(Arena) arena = arena_new();
    // Stages are never moved: a failed one excludes a proposal, and each other one has a state.
    g_autoptr(GArray) stages =
        g_array_sized_new(false, false, sizeof(Stage), MAX_RACE_STAGE_COUNT + MAX_PROPOSAL_COUNT);
    g_array_append_vals(stages, plan->stages->data, plan->stages->len);
    SerialPilot *pilot = ARENA_NEW(arena, SerialPilot, 1);
    pilot->plan = (Plan){.reference_count = 1,
                         .spec = plan->spec,
                         .info = plan->info,
                         .limits = plan->limits,
                         .method = plan->method,
                         .model = plan->model,
                         .stages = stages};
    pilot->outcome = outcome;
    pilot->arena = arena;
    g_autoptr(Workspace) workspace = pilot->workspace = workspace_new(&pilot->plan);
    FOR_EACH_STAGE_STATE (state, completed)
        pilot->states[pilot->state_count++] = *state;
    race_init(&pilot->race, &pilot->plan);
    race_update(&pilot->race, get_states(pilot));
    run_race(pilot);
}
