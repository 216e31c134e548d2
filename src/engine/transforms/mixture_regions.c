// Runs the region search and the rounds of a formula, in memory.
#include "engine/transforms/mixture_regions.h"

#include "engine/search/search.h"
#include "engine/transforms/mixture_design_points.h"
#include "engine/transforms/mixture_round.h"
#include "engine/transforms/vectors.h"

enum {
    MIN_DESIGN_POINT_DIMENSION = 5, // in fewer, a sample locates the modes well enough
    POINTS_PER_MODE = 256,
    MAX_LATE_ROUND_COUNT = 3,  // of those that converge or do not improve
    MIN_RUN_ROUND_COUNT = 32,  // a run of fewer rounds' evaluations is not worth adapting for
    MAX_SEARCHED_OUTPUTS = 16, // besides the fitted one
    // With no sign of a rare event, the search takes this part of the run.
    SEARCH_COST_DIVISOR = 100,
    MIN_SEARCH_EVALUATIONS = 12000,
    SEARCH_EVALUATIONS_PER_COORDINATE = 200,
};

constexpr uint32_t ROUND_PURPOSE = (uint32_t)FIRST_FITTER_PURPOSE + (2U << 20);
constexpr double MIN_USABLE_EFFICIENCY = 0.01;
constexpr double MIN_IMPROVEMENT = 1.15;
constexpr double MIN_MISSED_MASS = 0.25; // relative to the target's half-width
// Every run of n evaluations misses a tail with a mass of a few standard deviations over n. A net
// integrates that far better than a mixture does.
constexpr double MAX_ORDINARY_TAIL_DEVIATIONS = 16;
constexpr double MIN_SAMPLED_COUNT = 1000; // of the run's points, in a region that it does not miss
// A mixture that the run does not need is fitted in this part of the run's time.
constexpr double OPTIONAL_FIT_FRACTION = 0.1;
constexpr double FIT_NANOSECONDS_PER_SCORE = 60; // of a round, for each of its points' coordinates
constexpr double MIN_PILOT_SEARCH_NANOSECONDS = 2e6;

typedef struct {
    TransformFit *fit;
    ScoreSource source;
    ScoreFunction *function; // compiled for the first round
    ScoreEvaluator *evaluator;
    const bool *is_fitted;
    size_t round_size;
    unsigned round_count;
    double remaining_nanoseconds;
} Adaptation;

static void adaptation_clear(Adaptation *adaptation) {
    score_evaluator_free(adaptation->evaluator);
    score_function_free(adaptation->function);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Adaptation, adaptation_clear)

static double estimate_round_nanoseconds(const Adaptation *adaptation) {
    return (double)adaptation->round_size *
           (program_get_nanoseconds(adaptation->fit->model->compilation->program) +
            FIT_NANOSECONDS_PER_SCORE * (double)adaptation->source.dimension);
}

// Returns whether the budgets allow another round, and leave as many evaluations for the race.
static bool can_run_round(const Adaptation *adaptation) {
    const TransformFit *fit = adaptation->fit;
    return adaptation->round_count < MAX_ROUND_COUNT && !transform_fit_is_stopped(fit) &&
           estimate_round_nanoseconds(adaptation) <= adaptation->remaining_nanoseconds &&
           fit->evaluation_count + 2 * adaptation->round_size <= fit->max_evaluations;
}

// Evaluates a round of points of `mixture`. `arena` owns the result.
static RoundResult run_round(Adaptation *adaptation, const Mixture *mixture, Arena *arena) {
    TransformFit *fit = adaptation->fit;
    if (!adaptation->function)
        adaptation->function = score_function_new(&adaptation->source);
    if (!adaptation->function)
        return (RoundResult){ROUND_STALLED, .spread = 1};
    if (!adaptation->evaluator)
        adaptation->evaluator = score_evaluator_new(adaptation->function);
    const ScoreFunctionInfo *info = score_function_get_info(adaptation->function);
    size_t count = adaptation->round_size;
    PointSpec spec = {.design = "sobol",
                      .seed = fit->spec->seed,
                      .purpose = ROUND_PURPOSE + adaptation->round_count++,
                      .dimension = info->dimension,
                      .points = count,
                      .units = 1};
    g_autofree double *points = mixture_draw_points(mixture, &spec);
    g_autofree double *values = g_new(double, count * info->value_count);
    score_evaluator_evaluate(adaptation->evaluator, points, count, values);
    fit->evaluation_count += count;
    adaptation->remaining_nanoseconds -= estimate_round_nanoseconds(adaptation);
    return mixture_analyze_round(&(MixtureRound){mixture, count, points, values, info->output_count,
                                                 info->margin_count, adaptation->is_fitted,
                                                 &fit->spec->target, fit->spec->on_failure.value},
                                 arena);
}

static double count_run_evaluations(const TransformFit *fit) {
    enum { COORDINATES_PER_NANOSECOND = 2 };
    const Program *program = fit->model->compilation->program;
    return fit->run_nanoseconds /
           (program_get_nanoseconds(program) +
            (double)program_count_draws(program) / COORDINATES_PER_NANOSECOND);
}

// Returns whether the run is long, and the pilot saw a fitted output that is constant, or whose
// mean is small against its standard deviation.
static bool may_be_rare(const Adaptation *adaptation) {
    const TransformFit *fit = adaptation->fit;
    bool is_rare = !fit->means || !fit->sds;
    for (size_t k = 0; k < adaptation->source.root_count && !is_rare; k++)
        is_rare = adaptation->is_fitted[k] &&
                  (fit->sds[k] == 0 || fabs(fit->means[k]) < sqrt(MAX_RARE_SPREAD) * fit->sds[k]);
    return is_rare &&
           count_run_evaluations(fit) > MIN_RUN_ROUND_COUNT * (double)adaptation->round_size;
}

// Returns the options of a search for all that a round would miss if `is_rare`, and otherwise for
// what the projected run would miss.
static SearchOptions make_search_options(const Adaptation *adaptation, bool is_rare) {
    const TransformFit *fit = adaptation->fit;
    const Spec *spec = fit->spec;
    return (SearchOptions){
        .source = adaptation->source,
        .seed = spec->seed + ROUND_PURPOSE, // independent of the search that checks the run
        .run_size = is_rare ? (double)adaptation->round_size
                            : fmin(count_run_evaluations(fit), (double)spec->budget),
        .substitutes_failures = !isnan(spec->on_failure.value),
        .failure_value = spec->on_failure.value,
        .nanoseconds = is_rare ? INFINITY
                               : fmax(fit->run_nanoseconds / SEARCH_COST_DIVISOR,
                                      MIN_PILOT_SEARCH_NANOSECONDS),
        .max_evaluations = MIN((fit->max_evaluations - fit->evaluation_count) / 2,
                               MIN_SEARCH_EVALUATIONS + SEARCH_EVALUATIONS_PER_COORDINATE *
                                                            adaptation->source.dimension),
        .stop = fit->stop,
    };
}

static bool is_region_missed(const TransformFit *fit, const SearchRegion *region) {
    return region->is_unsampled &&
           (isinf(fit->run_nanoseconds) ||
            region->probability * count_run_evaluations(fit) < MIN_SAMPLED_COUNT);
}

// Appends the regions of the fitted outputs to `regions`, which is an array of SearchRegion, each
// with its mass relative to the output's. Returns whether the projected run would miss one that
// matters. `arena` owns their points.
static bool search_regions(Adaptation *adaptation, bool is_rare, GArray *regions, Arena *arena) {
    TransformFit *fit = adaptation->fit;
    SeriesTerm terms[MAX_SEARCHED_OUTPUTS + 1] = {{fit->output, 1}};
    SeriesQuery queries[MAX_SEARCHED_OUTPUTS + 1];
    size_t count = 1;
    for (size_t k = 0; k < adaptation->source.root_count && count <= MAX_SEARCHED_OUTPUTS; k++)
        if (adaptation->is_fitted[k] && k != fit->output)
            terms[count++] = (SeriesTerm){k, 1};
    double half_widths[MAX_SEARCHED_OUTPUTS + 1];
    for (size_t i = 0; i < count; i++) {
        const Target *target = &fit->spec->target;
        double mean = fit->means ? fabs(fit->means[terms[i].output]) : 0;
        half_widths[i] = fmax(fmax(target->absolute, target->relative * mean), 0);
        queries[i] = (SeriesQuery){&terms[i], 1, .mcse = is_rare ? 0 : half_widths[i] / 2};
    }
    SearchOptions options = make_search_options(adaptation, is_rare);
    g_autoptr(Search) search = search_run(&options, queries, count);
    fit->evaluation_count += search_get_report(search).evaluations;
    bool is_missed = false;
    for (size_t i = 0; i < count; i++) {
        SearchRegion *found;
        size_t found_count = search_list_regions(search, i, arena, &found);
        double total_mass = 0, missed_mass = 0;
        for (size_t k = 0; k < found_count; k++) {
            total_mass += fabs(found[k].mass);
            missed_mass += is_region_missed(fit, &found[k]) ? fabs(found[k].mass) : 0;
        }
        double sd = fit->sds && !is_rare ? fit->sds[terms[i].output] : 0;
        is_missed |= missed_mass > fmax(MIN_MISSED_MASS * half_widths[i],
                                        MAX_ORDINARY_TAIL_DEVIATIONS * sd / options.run_size);
        for (size_t k = 0; k < found_count && total_mass > 0; k++) {
            found[k].mass = fabs(found[k].mass) / total_mass;
            if (found[k].mass > 0 && found[k].probability > 0)
                g_array_append_val(regions, found[k]);
        }
    }
    return is_missed;
}

// Adds the points of `regions` to the target of `result`, with the total weight 1. The search's
// masses are rough, so the shares follow their square roots.
static void add_regions(RoundResult *result, const GArray *regions, size_t dimension,
                        Arena *arena) {
    const SearchRegion *items = (const SearchRegion *)regions->data;
    MixtureTarget old = result->target;
    size_t count = old.sample.count, capacity = count;
    double total_share = 0;
    for (size_t k = 0; k < regions->len; k++) {
        capacity += items[k].point_count;
        total_share += sqrt(items[k].mass);
    }
    if (capacity == count)
        return;
    double *points = ARENA_NEW(arena, double, capacity *dimension);
    double *weights = ARENA_NEW(arena, double, capacity);
    double *heights = ARENA_NEW(arena, double, capacity);
    double *exact_weights = ARENA_NEW(arena, double, capacity);
    vector_add_scaled(points, 1, old.sample.points, count * dimension);
    // An exploring round has few points in each mode, so its weights say little.
    for (size_t i = 0; i < count; i++)
        weights[i] = 1 / (double)count;
    vector_add_scaled(exact_weights, 1, old.sample.weights, count);
    for (size_t i = 0; i < count; i++)
        heights[i] = old.heights[i] * weights[i] / old.sample.weights[i];
    for (const SearchRegion *region = items; region < items + regions->len; region++) {
        double share = sqrt(region->mass) / total_share;
        memcpy(points + count * dimension, region->points,
               region->point_count * dimension * sizeof *points);
        for (size_t i = 0; i < region->point_count; i++, count++) {
            weights[count] = exact_weights[count] = share * region->weights[i];
            heights[count] = share / region->probability;
        }
    }
    result->target = (MixtureTarget){
        {count, dimension, points, .weights = weights}, heights, exact_weights, nullptr};
    result->progress = ROUND_SEARCHING;
}

// Doubles the size of the rounds until each of `mode_count` modes has enough points.
static void enlarge_rounds(Adaptation *adaptation, size_t mode_count) {
    const TransformFit *fit = adaptation->fit;
    size_t max_size = mixture_get_max_round_size(adaptation->source.dimension,
                                                 fit->max_evaluations - fit->evaluation_count);
    while (adaptation->round_size < MIN(POINTS_PER_MODE * mode_count, max_size))
        adaptation->round_size *= 2;
}

// Replaces `*result` by a round around the design points that its target leads to, if there are
// any.
static void explore_design_points(Adaptation *adaptation, RoundResult *result, Arena *arena) {
    TransformFit *fit = adaptation->fit;
    if (adaptation->source.dimension < MIN_DESIGN_POINT_DIMENSION ||
        result->target.sample.count == 0 ||
        fit->evaluation_count + MAX_DESIGN_POINT_EVALUATIONS + 2 * adaptation->round_size >
            fit->max_evaluations)
        return;
    Mixture modes =
        mixture_find_design_points(&(DesignPointQuery){adaptation->source, adaptation->is_fitted,
                                                       result->centers, result->target.sample},
                                   &fit->evaluation_count, arena);
    if (modes.component_count == 0)
        return;
    enlarge_rounds(adaptation, modes.component_count);
    Mixture *mixture = ARENA_NEW(arena, Mixture, 1);
    *mixture = mixture_explore_modes(&modes, arena);
    RoundResult explored = run_round(adaptation, mixture, arena);
    if (explored.efficiency > 0)
        *result = explored;
}

// Runs rounds until one converges with every mode settled, or they stop improving, and proposes the
// mixture that the last gives. `result` is owned by `*arena`, which is replaced.
static void adapt_mixture(Adaptation *adaptation, RoundResult result, bool is_reference,
                          Arena **arena) {
    double max_efficiency = 0;
    unsigned late_round_count = 0;
    for (;;) {
        bool is_converged = result.progress == ROUND_CONVERGED;
        late_round_count += is_converged || (result.efficiency > MIN_USABLE_EFFICIENCY &&
                                             result.efficiency < MIN_IMPROVEMENT * max_efficiency);
        max_efficiency = fmax(max_efficiency, result.efficiency);
        bool is_last = late_round_count >= MAX_LATE_ROUND_COUNT || !can_run_round(adaptation);
        if (result.progress < (is_last ? ROUND_ADAPTING : ROUND_SEARCHING))
            return;
        g_autoptr(Arena) previous_arena = *arena;
        *arena = arena_new();
        MixtureFit *next = ARENA_NEW(*arena, MixtureFit, 1);
        *next = mixture_fit_target(&result.target, is_converged || is_last, *arena);
        if (is_last || (is_converged && next->is_settled)) {
            TransformFit *fit = adaptation->fit;
            Transform transform = mixture_to_transform(&next->mixture, result.centers,
                                                       adaptation->source.root_count, fit->arena);
            transform_fit_add_proposal(
                fit, (TransformProposal){transform, .is_reference = is_reference});
            fit->is_finished = is_reference && next->mode_count > 1;
            return;
        }
        g_clear_pointer(&previous_arena, arena_free);
        enlarge_rounds(adaptation, next->mode_count);
        result = run_round(adaptation, &next->mixture, *arena);
    }
}

void mixture_propose_regions(TransformFit *fit) {
    const ModelInfo *model = fit->model->info;
    g_autoptr(Arena) arena = arena_new();
    g_autofree bool *is_fitted = mixture_list_fitted_outputs(fit->model);
    g_auto(Adaptation) adaptation = {
        fit,
        {model->graph, model->output_nodes, model->output_count, model->dimension,
         model->parameters, .max_margin_count = MAX_ROUND_MARGINS},
        .is_fitted = is_fitted,
        .remaining_nanoseconds = INFINITY,
        .round_size = mixture_get_round_size(model->dimension, fit->max_evaluations / 2)};
    if (!mixture_is_applicable(fit->spec) || !can_run_round(&adaptation))
        return;
    RoundResult result = {ROUND_STALLED, .spread = 1};
    if (may_be_rare(&adaptation)) {
        Mixture mixture = mixture_new_initial(model->dimension, arena);
        result = run_round(&adaptation, &mixture, arena);
        result.target.previous = nullptr;
    }
    bool is_rare = result.spread < MAX_RARE_SPREAD;
    g_autoptr(GArray) regions = g_array_new(false, false, sizeof(SearchRegion));
    bool is_missed = search_regions(&adaptation, is_rare, regions, arena);
    if (!is_missed)
        adaptation.remaining_nanoseconds = OPTIONAL_FIT_FRACTION * fit->run_nanoseconds;
    if (!is_missed && (!is_rare || !can_run_round(&adaptation)))
        return;
    add_regions(&result, regions, model->dimension, arena);
    result.progress = MIN(result.progress, ROUND_ADAPTING);
    explore_design_points(&adaptation, &result, arena);
    adapt_mixture(&adaptation, result, is_missed, &arena);
}

size_t mixture_get_fit_bytes(const StageModel *model) {
    const ModelInfo *info = model->info;
    return mixture_get_round_bytes(info->dimension, info->output_count + MAX_ROUND_MARGINS) +
           search_get_max_bytes(model->plain->compilation->search_size, INFINITY);
}
