// Expresses outputs with controls, derived values and Sobol' indices as series.
#include "stats/intervals/findings.h"

#include "stats/intervals/classical.h"
#include "stats/intervals/derived.h"
#include "stats/intervals/tails.h"

// A query under construction.
typedef struct {
    GArray *terms;
    Interval range, unweighted_range;
} QueryBuilder;

static Interval add_scaled_range(Interval sum, Interval range, double weight) {
    return (Interval){sum.low + weight * (weight < 0 ? range.high : range.low),
                      sum.high + weight * (weight < 0 ? range.low : range.high)};
}

static void add_term(QueryBuilder *builder, const Accumulator *accumulator, SeriesTerm term) {
    const EstimatorConfig *config = accumulator->config;
    g_array_append_val(builder->terms, term);
    Interval range =
        config->weighting && term.output < estimator_count_reported_outputs(config)
            ? tails_get_range(accumulator, estimator_get_unweighted_output(config, term.output))
            : NO_INTERVAL;
    builder->unweighted_range = add_scaled_range(builder->unweighted_range, range, term.weight);
}

// Adds `weight` times the series `final`: an output minus its controls, whose means are left out.
static void add_series(QueryBuilder *builder, const SeriesStatistics *final, double weight) {
    const EstimatorConfig *config = final->accumulator->config;
    double offset = 0;
    add_term(builder, final->accumulator, (SeriesTerm){final->output, weight});
    for (const ControlVariate *control = config->controls;
         control < config->controls + config->control_count; control++) {
        if (control->output != final->output || isnan(control->coefficient) ||
            final->series == final->output)
            continue;
        add_term(builder, final->accumulator,
                 (SeriesTerm){control->control, -weight * control->coefficient});
        offset += control->coefficient * control->mean;
    }
    builder->range = add_scaled_range(
        builder->range, (Interval){final->range.low - offset, final->range.high - offset}, weight);
}

// Returns the query of `builder`, and empties it.
static SeriesQuery finish_query(QueryBuilder *builder, double mcse, Arena *arena) {
    GArray *terms = builder->terms;
    SeriesQuery query = {arena_copy(arena, terms->data, terms->len, sizeof(SeriesTerm)), terms->len,
                         mcse, builder->range, builder->unweighted_range};
    *builder = (QueryBuilder){.terms = g_array_set_size(terms, 0)};
    return query;
}

const SeriesFinding *findings_search(const RegionSearch *search, const Accumulator *accumulator,
                                     OutputMean *means, Arena *arena) {
    const EstimatorConfig *config = accumulator->config;
    // The final series, then the derived ones, then the raw series that indices and shortfalls
    // need.
    const size_t output_count = estimator_count_model_outputs(config),
                 first_raw = output_count + config->derived_count, count = first_raw + output_count;
    SeriesFinding *findings = ARENA_NEW(arena, SeriesFinding, count);
    if (!search)
        return findings;
    SeriesQuery *queries = ARENA_NEW(arena, SeriesQuery, count);
    g_autoptr(GArray) terms = g_array_new(false, false, sizeof(SeriesTerm));
    QueryBuilder builder = {.terms = terms};
    for (size_t i = 0; i < output_count; i++) {
        const SeriesStatistics *raw = &means[i].raw, *final = &means[i].final;
        add_series(&builder, final, 1);
        queries[i] = finish_query(&builder, final->exact ? NAN : series_get_mcse(final), arena);
        add_series(&builder, raw, 1);
        bool needs_raw =
            (config->sensitivity_count || config->shortfall_count) && raw->series != final->series;
        queries[first_raw + i] =
            finish_query(&builder, needs_raw ? series_get_mcse(raw) : NAN, arena);
    }
    for (size_t i = 0; i < config->derived_count; i++) {
        const DerivedOutput *derived = &config->derived[i];
        g_autofree double *gradient = g_new(double, derived->argument_count + 1);
        double mcse = derived_linearize(accumulator, means, derived, gradient);
        for (size_t k = 0; k < derived->argument_count; k++)
            if (!means[derived->arguments[k]].final.exact)
                add_series(&builder, &means[derived->arguments[k]].final, gradient[k]);
        queries[output_count + i] = finish_query(&builder, mcse, arena);
    }
    search->search(search->context, queries, count, findings);
    for (size_t i = 0; i < output_count; i++) {
        means[i].final.finding = findings[i];
        means[i].raw.finding =
            findings[means[i].raw.series == means[i].final.series ? i : first_raw + i];
    }
    return findings + output_count;
}

// The influence function of an index: that of its numerator, minus the index times that of the
// variance. The numerator is a sum of first-order terms with `signs`, or a total effect.
typedef struct {
    double mean, sd, index;
    size_t members[3];
    double signs[3];
    bool is_total;
} IndexSeries;

static double evaluate_index_series(const void *context, const double *members) {
    const IndexSeries *series = context;
    double a = (members[0] - series->mean) / series->sd,
           b = (members[1] - series->mean) / series->sd;
    double numerator = 0;
    for (size_t k = 0; k < G_N_ELEMENTS(series->members); k++) {
        double change = (members[2 + series->members[k]] - members[0]) / series->sd;
        numerator += series->signs[k] * change * (series->is_total ? change / 2 : b);
    }
    return numerator - series->index * (a * a + b * b) / 2;
}

// Returns whether the widening is large enough to report.
static bool widen_index(const SeriesStatistics *raw, IndexSeries series, Interval *interval) {
    const EstimatorConfig *config = raw->accumulator->config;
    if (!interval_is_defined(*interval))
        return false;
    series.mean = raw->units.mean;
    series.sd = raw->sd;
    double df = (double)raw->accumulator->pick_freeze.count - 1;
    double mcse = interval_half_width(*interval) / t_multiplier(config->confidence, df);
    const RegionSearch *search = raw->finding.search;
    SeriesFinding finding = search->search_rows(search->context, raw->finding.query,
                                                evaluate_index_series, &series, mcse);
    AdjustedInterval adjusted = {.interval = *interval};
    interval_apply_finding(&adjusted, &finding, series.index, mcse, df, config->confidence);
    *interval = interval_hull(
        *interval, (Interval){fmax(adjusted.interval.low, 0), fmin(adjusted.interval.high, 1)});
    return adjusted.has_missed_region;
}

void findings_widen_indices(const SeriesStatistics *raw, Estimate *estimate,
                            DiagnosticList *diagnostics) {
    const EstimatorConfig *config = diagnostics->config;
    if (!raw->finding.search || estimate->sensitivity_count == 0)
        return;
    SensitivityEstimate *indices = arena_copy(diagnostics->arena, estimate->sensitivity,
                                              estimate->sensitivity_count, sizeof *indices);
    InteractionEstimate *pairs = arena_copy(diagnostics->arena, estimate->interactions,
                                            estimate->interaction_count, sizeof *pairs);
    const char *input = nullptr;
    for (size_t i = 0; i < estimate->sensitivity_count; i++) {
        IndexSeries first = {.index = indices[i].first, .members = {i}, .signs = {1}},
                    total = first;
        total.index = indices[i].total;
        total.is_total = true;
        bool widens_first = widen_index(raw, first, &indices[i].first_interval);
        bool widens_total = widen_index(raw, total, &indices[i].total_interval);
        if (widens_first || widens_total)
            input = indices[i].input;
    }
    for (size_t i = 0; i < estimate->interaction_count; i++) {
        InputPair pair = config->input_pairs[i];
        size_t both = config->sensitivity_count - config->input_pair_count + i;
        IndexSeries series = {.index = pairs[i].estimate,
                              .members = {both, pair.first, pair.second},
                              .signs = {1, -1, -1}};
        input = widen_index(raw, series, &pairs[i].interval) ? pairs[i].inputs[0] : input;
    }
    estimate->sensitivity = indices;
    estimate->interactions = pairs;
    if (input)
        diagnose_missed_index(diagnostics, estimate->name, input, &raw->finding);
}
