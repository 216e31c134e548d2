// Divides a search's budget among its steps: base points, a short run of subset simulation for
// every goal, jumps, long runs for the goals that matter, and rows.
#include <math.h>

#include "engine/search/jump_search.h"
#include "engine/search/refinement.h"
#include "engine/search/search_size.h"
#include "kernels/kernels.h"

// Coordinates end at 2^-53, and the last levels before that are distorted.
constexpr double MIN_PROBABILITY = 1e-13;
// A search that reaches only a larger multiple of 1 / run size is partial.
constexpr double MIN_COMPLETE_DEPTH = 1e-4;
constexpr double SCREENING_FRACTION = 0.45; // of the budget
constexpr double ROW_FRACTION = 0.15;

// The tails of a series begin where the run expects this many values beyond. Nets stratify any
// region of which each has more than half a point.
constexpr double TAIL_COUNT = 16;
constexpr double TAIL_COUNT_PER_NET = 0.5;

// Measured costs in nanoseconds: of compiling a node, and of a point apart from its evaluation.
constexpr double NODE_COST = 1500;
constexpr double POINT_COST = 60;
constexpr double COORDINATE_COST = 3;
constexpr double MARGIN_COST = 4;
constexpr double SERIES_COST = 12;

enum {
    MAX_MARGIN_COUNT = 512,
    MAX_GOAL_COUNT = 256,
    MIN_BASE_COUNT = 128,
    MAX_BASE_COUNT = 256,
    MIN_SCREENING_CHAINS = 4,
    MAX_CHAINS_PER_EFFORT = 8,
    MIN_ROW_COUNT = 128,
    MAX_ROW_COUNT = 1024,
    MAX_EVALUATIONS = 1 << 17,
    MAX_SAMPLE_BYTES = 16 << 20,
};

static bool is_plain(const GraphStructure *structure, const ScoreSource *source,
                     const SeriesQuery *query) {
    for (size_t i = 0; i < query->term_count; i++)
        if (!graph_structure_is_plain(structure, source->roots[query->terms[i].output]))
            return false;
    return true;
}

// Makes a series of each query that needs a search, and returns `source` with only their roots.
static ScoreSource select_series(Search *search, const GraphStructure *structure,
                                 const ScoreSource *source, const SeriesQuery *queries,
                                 size_t count) {
    g_autofree size_t *indexes = g_new0(size_t, source->root_count); // at first, whether it is used
    SeriesQuery *series = ARENA_NEW(search->arena, SeriesQuery, count);
    for (size_t k = 0; k < count; k++) {
        search->series_by_query[k] = NO_SERIES;
        if (isnan(queries[k].mcse) || is_plain(structure, source, &queries[k]))
            continue;
        for (size_t i = 0; i < queries[k].term_count; i++)
            indexes[queries[k].terms[i].output] = true;
        search->series_by_query[k] = search->sample.series_count;
        series[search->sample.series_count++] = queries[k];
    }
    NodeId *roots = ARENA_NEW(search->arena, NodeId, source->root_count + MAX_STEEP_TERM_COUNT);
    ScoreSource selected = {source->graph, roots, .dimension = source->dimension,
                            .parameters = source->parameters, .max_margin_count = MAX_MARGIN_COUNT};
    for (size_t i = 0; i < source->root_count; i++) {
        if (!indexes[i])
            continue;
        selected.unexposed_count += i >= source->root_count - source->unexposed_count;
        indexes[i] = selected.root_count;
        roots[selected.root_count++] = source->roots[i];
    }
    for (SeriesQuery *item = series; item < series + search->sample.series_count; item++) {
        SeriesTerm *terms = arena_copy(search->arena, item->terms, item->term_count, sizeof *terms);
        for (size_t i = 0; i < item->term_count; i++)
            terms[i].output = indexes[terms[i].output];
        item->terms = terms;
    }
    search->sample.series = series;
    if (selected.root_count > 0)
        selected.tail_count =
            graph_structure_list_steep_terms(structure, roots + selected.root_count);
    selected.root_count += selected.tail_count;
    selected.unexposed_count += selected.tail_count;
    return selected;
}

static uint64_t count_storable_points(double dimension, double width) {
    return (uint64_t)fmin(MAX_SAMPLE_BYTES / (sizeof(double) * (dimension + width)),
                          MAX_EVALUATIONS);
}

static double get_point_cost(double dimension, double value_count, double series_count) {
    return POINT_COST + COORDINATE_COST * dimension + MARGIN_COST * value_count +
           SERIES_COST * series_count;
}

// Compiles `source`, and evaluates the base points. Returns false if the budget does not allow it.
static bool start_sample(Search *search, const SearchOptions *options, const ScoreSource *source) {
    SearchSample *sample = &search->sample;
    double nanoseconds =
        options->nanoseconds - NODE_COST * (double)graph_get_node_count(source->graph);
    if (nanoseconds < MIN_BASE_COUNT * COORDINATE_COST * (double)source->dimension)
        return false;
    search->function = score_function_new(source);
    if (!search->function)
        return false;
    const ScoreFunctionInfo *info = score_function_get_info(search->function);
    double cost =
        info->nanoseconds + get_point_cost((double)info->dimension, (double)info->value_count,
                                           (double)sample->series_count);
    sample->max_evaluations = (uint64_t)fmin(
        nanoseconds / cost,
        (double)count_storable_points((double)info->dimension,
                                      (double)(sample->series_count + info->margin_count)));
    if (options->max_evaluations)
        sample->max_evaluations = MIN(sample->max_evaluations, options->max_evaluations);
    if (sample->max_evaluations < 4 * MIN_BASE_COUNT)
        return false;
    sample->failure_value = options->substitutes_failures ? options->failure_value : NAN;
    sample->stop = options->stop;
    search_sample_init(sample, search->function, options->seed,
                       CLAMP(sample->max_evaluations / 24, MIN_BASE_COUNT, MAX_BASE_COUNT));
    return true;
}

// Runs every goal with a few chains. Returns whether they all went deep enough.
static bool screen_goals(Search *search, const GraphStructure *structure,
                         size_t chains_per_effort) {
    SearchSample *sample = &search->sample;
    uint64_t max_evaluations = sample->max_evaluations;
    uint64_t budget = (uint64_t)(SCREENING_FRACTION * (double)max_evaluations);
    size_t chain_budget = budget / (CHAIN_LENGTH * subset_simulation_count_levels(MIN_PROBABILITY));
    search->goals = goals_choose(
        sample, structure, MIN(chain_budget / MIN_SCREENING_CHAINS, MAX_GOAL_COUNT), search->arena);
    const Goal *goals = (const Goal *)search->goals->data;
    size_t count = search->goals->len, total_effort = 0;
    for (size_t k = 0; k < count; k++)
        total_effort += goals[k].effort;
    SubsetRun *runs = search->first_runs = ARENA_NEW(search->arena, SubsetRun, count);
    for (size_t k = 0; k < count; k++) {
        size_t chain_count = CLAMP(chain_budget * goals[k].effort / total_effort,
                                   MIN_SCREENING_CHAINS, chains_per_effort * goals[k].effort);
        double probability = goals[k].is_shallow ? MIN_COMPLETE_DEPTH / search->scale.size : 0;
        runs[k] = (SubsetRun){&goals[k], chain_count, fmax(probability, MIN_PROBABILITY),
                              .min_distance = -INFINITY};
    }
    sample->max_evaluations = sample->evaluation_count + budget;
    subset_simulation_run(sample, runs, count);
    sample->max_evaluations = max_evaluations;
    bool is_complete = true;
    for (const SubsetRun *run = runs; run < runs + count; run++) {
        arena_adopt(search->arena, run->points, (GDestroyNotify)g_array_unref);
        is_complete &=
            !run->is_interrupted ||
            run->levels[run->level_count - 1].probability * search->scale.size < MIN_COMPLETE_DEPTH;
    }
    search->runs = arena_copy(search->arena, runs, count, sizeof *runs);
    return is_complete;
}

// A refined run stops early, so the shape comes from the first runs.
static TailFinding complete_finding(const Search *search, size_t series, TailSide side,
                                    double moments) {
    const Tail *tail = &search->tails[series][side];
    TailFinding finding = tail->finding;
    for (size_t k = 0; k < search->goals->len && tail->point_count > 0; k++)
        finding.shape =
            fmax(finding.shape, tail_estimate_shape(tail, &search->sample, &search->first_runs[k],
                                                    series, side, search->scale));
    finding.shape = fmin(finding.shape, 1 / moments);
    return finding;
}

static double get_proved_moments(const GraphStructure *structure, const ScoreSource *source,
                                 const SeriesQuery *series) {
    double moments = INFINITY;
    for (size_t i = 0; i < series->term_count; i++)
        moments =
            fmin(moments,
                 graph_structure_get_moments(structure, source->roots[series->terms[i].output]));
    return moments;
}

static double average_pair([[maybe_unused]] const void *context, const double *members) {
    return 0.5 * members[0] + 0.5 * members[1];
}

// A pair's members may cancel, so a tail that matters for single evaluations is measured again.
static void analyze_pairs(Search *search, size_t series, const MirrorMap *mirrors) {
    constexpr double NEGLIGIBLE_FRACTION = 0.1;
    TailFinding *findings = search->findings[series].tails;
    double mcse = search->sample.series[series].mcse, largest = 0;
    for (TailSide side = 0; side < TAIL_SIDE_COUNT; side++)
        largest = fmax(largest, findings[side].mass_bound + findings[side].mcse);
    size_t count = MIN(search_sample_count_remaining(&search->sample), MAX_ROW_COUNT / 2);
    if (largest <= NEGLIGIBLE_FRACTION * mcse || count < MIN_ROW_COUNT)
        return;
    g_autoptr(Arena) arena = arena_new();
    WeightedRows rows = weighted_rows_draw_pairs(&search->sample, series, search->tails[series],
                                                 mirrors, count, arena);
    RunScale scale = search->scale;
    scale.size /= 2;
    SeriesFinding paired =
        weighted_rows_analyze(&rows, average_pair, nullptr, search->tails[series], scale, mcse);
    for (TailSide side = 0; side < TAIL_SIDE_COUNT; side++) {
        paired.tails[side].shape = findings[side].shape;
        findings[side] = paired.tails[side];
    }
}

// Returns whether the search was complete.
static bool search_series(Search *search, const SearchOptions *options,
                          const GraphStructure *structure, const ScoreSource *source) {
    SearchSample *sample = &search->sample;
    search->tails = arena_allocate(search->arena, sample->series_count, sizeof *search->tails);
    search->findings = ARENA_NEW(search->arena, SeriesFinding, sample->series_count);
    bool is_complete =
        screen_goals(search, structure,
                     options->is_repeated ? MIN_SCREENING_CHAINS : MAX_CHAINS_PER_EFFORT) &&
        sample->info->has_all_margins;
    if (options->net_size > 1 && !options->is_transformed)
        is_complete &=
            jump_search_run(sample, (double)options->net_size,
                            options->run_size / (double)options->net_size, search->findings);
    search_refine_tails(
        search, (uint64_t)((1 - ROW_FRACTION) * (double)search_sample_count_remaining(sample)));
    for (size_t series = 0; series < sample->series_count; series++) {
        double moments = get_proved_moments(structure, source, &sample->series[series]);
        search->findings[series].is_complete = is_complete;
        for (TailSide side = 0; side < TAIL_SIDE_COUNT; side++)
            search->findings[series].tails[side] = complete_finding(search, series, side, moments);
        if (options->has_pairs)
            analyze_pairs(search, series, options->mirrors);
    }
    return is_complete;
}

Search *search_run(const SearchOptions *options, const SeriesQuery *queries, size_t count) {
    Arena *arena = arena_new();
    Search *search = ARENA_NEW(arena, Search, 1);
    double net_count = options->net_size ? options->run_size / (double)options->net_size : INFINITY;
    *search = (Search){.arena = arena,
                       .scale = {options->run_size,
                                 CLAMP(TAIL_COUNT_PER_NET * net_count, TAIL_COUNT / 4, TAIL_COUNT),
                                 options->net_size > 1, options->is_reweighted},
                       .series_by_query = ARENA_NEW(arena, size_t, count),
                       .row_series = NO_SERIES};
    const ScoreSource *source = &options->source;
    g_autoptr(GraphStructure) structure =
        graph_structure_new(source->graph, source->roots, source->root_count);
    ScoreSource selected = select_series(search, structure, source, queries, count);
    if (selected.root_count == 0)
        return search;
    bool is_started = start_sample(search, options, &selected);
    for (size_t k = 0; k < count && !is_started; k++)
        search->series_by_query[k] = NO_SERIES;
    search->status = is_started && search_series(search, options, structure, &selected)
                         ? SEARCH_COMPLETE
                         : SEARCH_PARTIAL;
    return search;
}

void search_free(Search *search) {
    if (!search)
        return;
    for (size_t series = 0; search->tails && series < search->sample.series_count; series++)
        for (TailSide side = 0; side < TAIL_SIDE_COUNT; side++)
            g_free(search->tails[series][side].points);
    search_sample_clear(&search->sample);
    score_function_free(search->function);
    g_clear_pointer(&search->goals, g_array_unref);
    arena_free(search->row_arena);
    arena_free(search->arena);
}

SearchSize search_measure(const Graph *graph, const NodeId *roots, size_t root_count,
                          size_t dimension) {
    g_autoptr(GraphStructure) structure = graph_structure_new(graph, roots, root_count);
    SearchSize size = {.margin_count = graph_structure_count_margins(structure),
                       .node_count = (double)graph_get_node_count(graph),
                       .dimension = (double)dimension};
    for (size_t i = 0; i < root_count; i++)
        size.series_count += !graph_structure_is_plain(structure, roots[i]);
    return size;
}

size_t search_get_max_bytes(SearchSize size, double nanoseconds) {
    // A growing array holds up to twice its content, and the runs index it.
    enum {
        BYTES_PER_STORED_BYTE = 2,
        BYTES_PER_EVALUATION = 64,
        BYTES_PER_NODE = 1024,
        EXECUTOR_LANES = 2 * BLOCK_POINTS
    };
    if (size.series_count == 0)
        return 0;
    double margin_count = size.margin_count, dimension = size.dimension;
    double width = size.series_count + fmin(2 * margin_count, MAX_MARGIN_COUNT);
    double point_count = fmin((double)count_storable_points(dimension, width),
                              nanoseconds / get_point_cost(dimension, width, 1));
    double lane_bytes = fmin(EXECUTOR_LANES * sizeof(double) * (margin_count + width + dimension),
                             2 * MAX_SCORE_EVALUATOR_BYTES);
    double compiled_bytes = BYTES_PER_NODE * fmin(size.node_count, nanoseconds / NODE_COST);
    return (size_t)(point_count * (BYTES_PER_STORED_BYTE * sizeof(double) * (dimension + width) +
                                   BYTES_PER_EVALUATION) +
                    lane_bytes + compiled_bytes);
}

SearchReport search_get_report(const Search *search) {
    return (SearchReport){search->status, search->sample.evaluation_count, NAN};
}

bool search_has_finding(const Search *search, size_t query) {
    return search->series_by_query[query] != NO_SERIES;
}

SeriesFinding search_get_finding(const Search *search, size_t query) {
    size_t series = search->series_by_query[query];
    return series == NO_SERIES ? (SeriesFinding){} : search->findings[series];
}

SeriesFinding search_analyze_pick_freeze(Search *search, size_t query, size_t member_count,
                                         MemberSelector *selector, const void *selector_context,
                                         RowSeries *function, const void *function_context,
                                         double mcse, double budget_fraction) {
    size_t series = search->series_by_query[query];
    if (series == NO_SERIES)
        return (SeriesFinding){};
    if (series != search->row_series) {
        arena_free(search->row_arena);
        search->row_arena = arena_new();
        search->row_series = series;
        search->rows = (WeightedRows){};
        double budget = budget_fraction * (double)search_sample_count_remaining(&search->sample);
        size_t count = (size_t)fmin(budget / (double)member_count, MAX_ROW_COUNT);
        if (count < MIN_ROW_COUNT)
            search->status = SEARCH_PARTIAL;
        else
            search->rows = weighted_rows_draw_pick_freeze(
                &search->sample, series, search->tails[series], selector, selector_context,
                member_count, count, search->row_arena);
    }
    return weighted_rows_analyze(&search->rows, function, function_context, search->tails[series],
                                 search->scale, mcse);
}
