// Derives a search's options from a stage, and implements RegionSearch on it.
#include "engine/search/stage_search.h"

#include <math.h>

#include "engine/search/location.h"

// Of the run's estimated core time. The search has one thread, and the run may have several.
constexpr double RUN_TIME_FRACTION = 0.03;

// A weighted run already samples the regions that its pilot found, and is chosen for its few
// evaluations.
enum { MAX_WEIGHTED_EVALUATIONS = 12000 };

// Most transforms add branches that mean nothing, such as those of a root finder, so the plain
// model is searched.
static const StageModel *get_searched_model(const Stage *stage) {
    const StageModel *model = stage->model;
    return model->transform && !transform_samples_regions(model->transform) ? model->plain : model;
}

static ScoreSource make_source(const Stage *stage) {
    const StageModel *model = get_searched_model(stage);
    return (ScoreSource){.graph = model->compilation->graph,
                         .roots = model->compilation->output_nodes,
                         .root_count = estimator_count_model_outputs(&stage->config),
                         // The branches inside a derivative are those of its root finder.
                         .unexposed_count =
                             stage_count_reported_outputs(stage) * stage->config.gradient_count,
                         .dimension = model->info->dimension,
                         .parameters = model->info->parameters};
}

static double get_budget(const Stage *stage) {
    return fmax(MIN_SEARCH_NANOSECONDS, RUN_TIME_FRACTION * 1e9 * stage_estimate_seconds(stage));
}

static void search_queries(void *context, const SeriesQuery *queries, size_t count,
                           SeriesFinding *findings) {
    StageSearch *search = context;
    search->search = search_run(&search->options, queries, count);
    for (size_t k = 0; k < count; k++) {
        findings[k] = search_get_finding(search->search, k);
        findings[k].search = search_has_finding(search->search, k) ? &search->interface : nullptr;
        findings[k].query = k;
    }
}

static bool reads_second_point(const void *model, unsigned member, uint32_t coordinate) {
    return stage_model_map_coordinate(model, member, coordinate) != coordinate;
}

static SeriesFinding search_rows(void *context, size_t query, RowSeries *series,
                                 const void *series_context, double mcse) {
    StageSearch *search = context;
    const Stage *stage = search->stage;
    size_t output_count = stage_count_reported_outputs(stage);
    size_t later_count = query < output_count ? output_count - query : output_count;
    SeriesFinding finding = search_analyze_pick_freeze(
        search->search, query, estimator_count_members(&stage->config), reads_second_point,
        stage->model, series, series_context, mcse, 1 / (double)later_count);
    finding.search = &search->interface;
    return finding;
}

static const char *describe_tail(void *context, size_t query, TailSide side) {
    StageSearch *search = context;
    if (!search->arena)
        search->arena = arena_new();
    g_autoptr(Arena) scratch = arena_new();
    SearchRegion *regions;
    size_t count = search_list_regions(search->search, query, scratch, &regions);
    for (size_t i = 0; i < count; i++)
        if (regions[i].side == side)
            return location_describe_region(get_searched_model(search->stage), &regions[i],
                                            search->arena);
    return "at rare inputs";
}

void stage_search_init(StageSearch *search, const Stage *stage, const Spec *spec,
                       const atomic_bool *stop) {
    bool is_transformed = get_searched_model(stage) != stage->model;
    *search = (StageSearch){
        .interface = {search, search_queries, search_rows, describe_tail},
        .stage = stage,
        .options = {.source = make_source(stage),
                    .seed = stage->points.seed + ((uint64_t)stage->points.purpose << 53),
                    .run_size = (double)stage_count_rows(stage) * (stage_has_pairs(stage) ? 2 : 1),
                    .net_size = stage->config.unit == UNIT_NET ? stage->config.points : 0,
                    .is_transformed = is_transformed,
                    .is_reweighted = is_transformed && stage->config.weighting,
                    .has_pairs = stage_has_pairs(stage),
                    .mirrors = stage->model->mirrors,
                    .substitutes_failures = !isnan(spec->on_failure.value),
                    .failure_value = spec->on_failure.value,
                    .nanoseconds = get_budget(stage),
                    .max_evaluations = stage->config.weighting ? MAX_WEIGHTED_EVALUATIONS : 0,
                    .is_repeated = spec->frozen.chosen_by && spec->frozen.pilot_evaluations > 0 &&
                                   stage->model->is_targeted,
                    .stop = stop},
    };
}

void stage_search_clear(StageSearch *search) {
    g_clear_pointer(&search->search, search_free);
    g_clear_pointer(&search->arena, arena_free);
}

const RegionSearch *stage_search_get_interface(const StageSearch *search) {
    return search->stage->model->has_external_calls ? nullptr : &search->interface;
}

SearchReport stage_search_get_report(const StageSearch *search) {
    SearchReport report = search->search ? search_get_report(search->search)
                                         : (SearchReport){SEARCH_IMPOSSIBLE, 0, NAN};
    // The probability at which all the evaluations miss an event with probability 1 - confidence.
    if (report.status != SEARCH_COMPLETE)
        report.missed_probability =
            -expm1(log1p(-search->stage->config.confidence) / search->options.run_size);
    return report;
}

size_t stage_search_get_max_bytes(const Stage *stage) {
    return search_get_max_bytes(get_searched_model(stage)->compilation->search_size,
                                get_budget(stage));
}

SearchReport search_report_merge(SearchReport a, SearchReport b) {
    return (SearchReport){MAX(a.status, b.status), a.evaluations + b.evaluations,
                          fmax(a.missed_probability, b.missed_probability)};
}
