// The Markov chains of subset simulation. Every move leaves the standard normal law invariant, and
// is rejected if it leaves the level's set. The step sizes adapt to the acceptance rate.
#include "engine/search/subset_simulation.h"

#include <math.h>
#include <string.h>

#include "engine/search/weighted_quantile.h"

typedef enum {
    MOVE_ROTATE,     // preconditioned Crank-Nicolson: towards an independent normal point
    MOVE_DIFFERENCE, // differential evolution: along the difference of two seeds, for thin sets
    MOVE_REDRAW,     // a large rotation of a few coordinates, which frees the unconstrained ones
} MoveKind;

// The variance of a level's estimate over that from as many independent points.
constexpr double CHAIN_VARIANCE_FACTOR = 6;

typedef struct {
    PointIndex point;
    double distance;
} ChainState;

typedef struct {
    SubsetRun *run;
    bool is_active;
    double step_sizes[MOVE_REDRAW]; // per kind of move
    ChainState *seeds;              // one per chain
    ChainState *states;             // of the current level, chain by chain
    size_t state_count;
} Chains;

static void record_point(SubsetRun *run, PointIndex point, double weight) {
    GArray *points = run->points;
    WeightedPoint *last =
        points->len ? &g_array_index(points, WeightedPoint, points->len - 1) : nullptr;
    if (last && last->point == point && points->len > run->levels[run->level_count - 1].first_point)
        last->weight += weight;
    else
        g_array_append_vals(points, &(WeightedPoint){point, weight}, 1);
}

// Returns the threshold of the next level, and writes the number of states within it. That number
// is 0 if all the states are equally near.
static double choose_threshold(const Chains *chains, size_t *count) {
    size_t total = chains->state_count, equal_count = 0;
    g_autofree WeightedValue *values = g_new(WeightedValue, total);
    for (size_t i = 0; i < total; i++)
        values[i] = (WeightedValue){-chains->states[i].distance, 1};
    size_t survivor_count = total / CHAIN_LENGTH;
    double threshold = -find_upper_quantile(values, total, (double)survivor_count);
    double previous = -INFINITY;
    *count = 0;
    for (const ChainState *state = chains->states; state < chains->states + total; state++) {
        equal_count += state->distance == threshold;
        *count += state->distance < threshold;
        if (state->distance < threshold && state->distance > previous)
            previous = state->distance;
    }
    if (2 * (*count + equal_count) > total) // a plateau
        return previous;
    *count += equal_count;
    return threshold;
}

static bool has_reached_limit(const SubsetRun *run) {
    const SubsetLevel *level = &run->levels[run->level_count - 1];
    return run->level_count == MAX_SUBSET_LEVELS || level->threshold <= run->min_distance ||
           (level->probability < run->min_probability &&
            !(run->goal->is_branch && level->threshold > 0));
}

// Ends the current level. Unless it is the last, opens the next, and selects the chains' seeds.
static void advance_level(Chains *chains, bool is_last) {
    SubsetRun *run = chains->run;
    const SubsetLevel level = run->levels[run->level_count - 1];
    size_t count = 0, total = chains->state_count;
    is_last |= has_reached_limit(run);
    double threshold = is_last ? NAN : choose_threshold(chains, &count);
    chains->is_active = count > 0;
    for (size_t i = 0, inside_count = 0; i < total; i++) {
        ChainState state = chains->states[i];
        if (count == 0 || state.distance > threshold)
            record_point(run, state.point, level.probability / (double)total);
        else
            chains->states[inside_count++] = state;
    }
    if (count == 0)
        return;
    for (size_t chain = 0; chain < run->chain_count; chain++)
        chains->seeds[chain] = chains->states[(2 * chain + 1) * count / (2 * run->chain_count)];
    double variance = (1 / (double)count - 1 / (double)total) *
                      (run->level_count == 1 ? 1 : CHAIN_VARIANCE_FACTOR);
    run->levels[run->level_count++] =
        (SubsetLevel){threshold, level.probability * (double)count / (double)total,
                      level.log_variance + variance, run->points->len};
    chains->state_count = run->chain_count * CHAIN_LENGTH;
}

static MoveKind get_move(const SearchSample *sample, const Chains *chains, size_t step) {
    if (sample->dimension == 1)
        return MOVE_ROTATE;
    GoalKind kind = chains->run->goal->kind;
    if ((step == 2 && kind != GOAL_COUNT) || (step == 6 && kind == GOAL_ZERO))
        return MOVE_DIFFERENCE;
    // Each taken branch constrains its own coordinates, which makes moves in all of them small.
    return step == 4 || (step % 2 == 0 && kind == GOAL_COUNT) ? MOVE_REDRAW : MOVE_ROTATE;
}

static ChainState get_current_state(const Chains *chains, size_t chain, size_t step) {
    return step ? chains->states[chain * CHAIN_LENGTH + step - 1] : chains->seeds[chain];
}

// Returns a random factor of a step size, with a random sign, so that one size suits a range of
// sets.
static double draw_step_factor(SearchSample *sample) {
    static const double factors[] = {0.4, 0.8, 1.2, 2, -0.4, -0.8, -1.2, -2};
    return factors[search_sample_draw_index(sample, G_N_ELEMENTS(factors))];
}

static void propose_rotation(SearchSample *sample, double step_size, const double *restrict point,
                             double *restrict proposal) {
    const double *noise = search_sample_draw_noise(sample);
    double sine = step_size * draw_step_factor(sample);
    sine = CLAMP(sine, -1, 1);
    double cosine = sqrt(1 - sine * sine);
    for (size_t i = 0; i < sample->dimension; i++)
        proposal[i] = cosine * point[i] + sine * noise[i];
}

// Returns whether the move passes Metropolis's test on the normal density.
static bool propose_difference(SearchSample *sample, const Chains *chains,
                               const double *restrict point, double *restrict proposal) {
    const double *ends[2];
    for (size_t k = 0; k < 2; k++)
        ends[k] = search_sample_get_point(
            sample,
            chains->seeds[search_sample_draw_index(sample, chains->run->chain_count)].point);
    double factor = chains->step_sizes[MOVE_DIFFERENCE] * draw_step_factor(sample), growth = 0;
    for (size_t i = 0; i < sample->dimension; i++) {
        proposal[i] = point[i] + factor * (ends[0][i] - ends[1][i]);
        growth += proposal[i] * proposal[i] - point[i] * point[i];
    }
    const double *noise = search_sample_draw_noise(sample); // two squares are twice an exponential
    return ends[0] != ends[1] && growth <= noise[0] * noise[0] + noise[1] * noise[1];
}

static void propose_redraw(SearchSample *sample, const double *point, double *proposal) {
    const double *noise = search_sample_draw_noise(sample);
    memcpy(proposal, point, sample->dimension * sizeof *point);
    size_t count = 1 + search_sample_draw_index(sample, (sample->dimension + 3) / 4);
    double sine = draw_step_factor(sample);
    sine = CLAMP(sine, -1, 1);
    for (size_t k = 0; k < count; k++) {
        double *score = &proposal[search_sample_draw_index(sample, sample->dimension)];
        *score = sqrt(1 - sine * sine) * *score + sine * noise[k];
    }
}

// One step's proposals, for every chain of every active run.
typedef struct {
    double *points, *columns;
    uint32_t *chains; // the chain, within its run, that made each
    size_t *ends;     // per run: the number of proposals up to its last
} ProposalBatch;

static size_t propose_moves(SearchSample *sample, const Chains *chains, size_t step,
                            ProposalBatch *batch, size_t count) {
    const MoveKind move = get_move(sample, chains, step);
    for (size_t chain = 0; chain < chains->run->chain_count; chain++) {
        const double *point =
            search_sample_get_point(sample, get_current_state(chains, chain, step).point);
        double *proposal = batch->points + count * sample->dimension;
        if (move == MOVE_ROTATE)
            propose_rotation(sample, chains->step_sizes[MOVE_ROTATE], point, proposal);
        else if (move == MOVE_REDRAW)
            propose_redraw(sample, point, proposal);
        else if (!propose_difference(sample, chains, point, proposal))
            continue;
        batch->chains[count++] = (uint32_t)chain;
    }
    return count;
}

static void accept_moves(SearchSample *sample, Chains *chains, size_t step,
                         const ProposalBatch *batch, size_t first, size_t end) {
    const SubsetRun *run = chains->run;
    double threshold = run->levels[run->level_count - 1].threshold, accepted_count = 0;
    for (size_t chain = 0; chain < run->chain_count; chain++)
        chains->states[chain * CHAIN_LENGTH + step] = get_current_state(chains, chain, step);
    for (size_t i = first; i < end; i++) {
        const double *columns = batch->columns + i * sample->width;
        double distance = goal_get_distance(run->goal, columns);
        if (distance > threshold)
            continue;
        chains->states[batch->chains[i] * CHAIN_LENGTH + step] = (ChainState){
            search_sample_append(sample, batch->points + i * sample->dimension, columns), distance};
        accepted_count++;
    }
    const MoveKind move = get_move(sample, chains, step);
    if (move == MOVE_REDRAW)
        return;
    // The size is steady at a rate of 0.4. A slab needs it to fall by 8 in each level.
    double *size = &chains->step_sizes[move], rate = accepted_count / (double)run->chain_count;
    *size = move == MOVE_ROTATE ? *size * (0.3 + 1.75 * rate) : fmax(*size * (0.7 + rate), 0.05);
    *size = fmin(*size, 1);
}

static void sample_level(SearchSample *sample, Chains *chains, size_t count, ProposalBatch *batch) {
    for (size_t step = 0; step < CHAIN_LENGTH; step++) {
        size_t proposal_count = 0;
        for (size_t k = 0; k < count; k++) {
            if (chains[k].is_active)
                proposal_count = propose_moves(sample, &chains[k], step, batch, proposal_count);
            batch->ends[k] = proposal_count;
        }
        search_sample_evaluate(sample, batch->points, proposal_count, batch->columns);
        for (size_t k = 0; k < count; k++)
            if (chains[k].is_active)
                accept_moves(sample, &chains[k], step, batch, k ? batch->ends[k - 1] : 0,
                             batch->ends[k]);
    }
}

static Chains start_chains(const SearchSample *sample, SubsetRun *run, Arena *arena) {
    size_t capacity = MAX(run->chain_count * CHAIN_LENGTH, sample->base_count);
    Chains chains = {run,
                     true,
                     {0.6, 0.5},
                     ARENA_NEW(arena, ChainState, run->chain_count),
                     ARENA_NEW(arena, ChainState, capacity),
                     sample->base_count};
    for (PointIndex i = 0; i < sample->base_count; i++)
        chains.states[i] =
            (ChainState){i, goal_get_distance(run->goal, search_sample_get_columns(sample, i))};
    run->levels[0] = (SubsetLevel){.threshold = INFINITY, .probability = 1};
    run->level_count = 1;
    run->points = g_array_new(false, false, sizeof(WeightedPoint));
    return chains;
}

void subset_simulation_run(SearchSample *sample, SubsetRun *runs, size_t count) {
    g_autoptr(Arena) arena = arena_new();
    Chains *chains = ARENA_NEW(arena, Chains, count);
    size_t chain_count = 0;
    for (size_t k = 0; k < count; k++) {
        chains[k] = start_chains(sample, &runs[k], arena);
        chain_count += runs[k].chain_count;
    }
    ProposalBatch batch = {ARENA_NEW(arena, double, chain_count * sample->dimension),
                           ARENA_NEW(arena, double, chain_count * sample->width),
                           ARENA_NEW(arena, uint32_t, chain_count),
                           ARENA_NEW(arena, size_t, count)};
    while (chain_count > 0) {
        bool is_last = search_sample_count_remaining(sample) < chain_count * CHAIN_LENGTH;
        chain_count = 0;
        for (size_t k = 0; k < count; k++) {
            if (!chains[k].is_active)
                continue;
            runs[k].is_interrupted = is_last && !has_reached_limit(&runs[k]);
            advance_level(&chains[k], is_last);
            chain_count += chains[k].is_active ? runs[k].chain_count : 0;
        }
        sample_level(sample, chains, count, &batch);
    }
}

size_t subset_simulation_count_levels(double probability) {
    size_t count = 0;
    for (double reached = 1; reached >= probability && count + 1 < MAX_SUBSET_LEVELS; count++)
        reached /= CHAIN_LENGTH;
    return count;
}
