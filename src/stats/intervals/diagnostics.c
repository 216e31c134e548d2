// Selects and formats diagnostic messages.
#include "stats/intervals/diagnostics.h"

#include <inttypes.h>

#include "stats/intervals/classical.h"

enum {
    MIN_NET_COUNT = 5,
    MIN_SAMPLE_COUNT = 30,
    MAX_DISCRETE_UNIT_COUNT = 64,
    MIN_MINORITY_COUNT = 10,
};

// The one-sided test of the variance ratio has a false-positive rate of 1%.
constexpr double VARIANCE_RATIO_CONFIDENCE = 0.98;

// A searched shape is accurate to about 10%, and the variance is infinite from 1/2.
constexpr double SEARCHED_SHAPE_WITHOUT_VARIANCE = 0.42;
constexpr double MIN_TAIL_SD_FRACTION = 0.2; // for a remark on that tail

static const char RARE_EVENT_REMEDY[] =
    "Use more evaluations, or the method `auto`, which uses importance sampling.";

static const char *get_units_name(const EstimatorConfig *config) {
    return (const char *[]){"samples", "pairs", "nets"}[config->unit];
}

static const char *get_size_remedy(const EstimatorConfig *config) {
    return config->unit == UNIT_NET ? "more replicates" : "a larger budget";
}

void diagnostics_add(DiagnosticList *diagnostics, const char *code, const char *output,
                     const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    Diagnostic diagnostic = {code, output, arena_copy_string(diagnostics->arena, message)};
    g_array_append_val(diagnostics->items, diagnostic);
}

void diagnose_job(DiagnosticList *diagnostics, uint64_t substituted_units) {
    const EstimatorConfig *config = diagnostics->config;
    if (config->caller_draws)
        diagnostics_add(diagnostics, "caller_draws", nullptr,
                        "The spec supplies `draws`, so the intervals are valid only if the draws "
                        "are independent and uniform. Omit `draws` to have them generated.");
    if (substituted_units > 0)
        diagnostics_add(diagnostics, "substituted_values", nullptr,
                        "Evaluations failed in %" PRIu64 " of %" PRIu64
                        " %s, and `on_failure.value` was substituted. The target has changed: it "
                        "is the mean of the model where it succeeds and of that value where it "
                        "fails. Correct the model if that is not intended.",
                        substituted_units, config->units, get_units_name(config));
    if (config->units < (config->unit == UNIT_NET ? MIN_NET_COUNT : MIN_SAMPLE_COUNT))
        diagnostics_add(diagnostics, "few_units", nullptr,
                        "The standard errors are based on only %" PRIu64
                        " %s, so they are imprecise, and the intervals assume a normal "
                        "distribution that cannot be checked. Use %s.",
                        config->units, get_units_name(config), get_size_remedy(config));
}

static void diagnose_rare_event(DiagnosticList *diagnostics, const char *output,
                                const SeriesStatistics *statistics,
                                const AdjustedInterval *adjusted) {
    if (statistics->nonzero_count == 0)
        diagnostics_add(diagnostics, "rare_event", output,
                        "0 of %.0f evaluations are non-zero, which is consistent with an event "
                        "probability of up to about %.1g. %s",
                        statistics->evaluations, fmin(3 / statistics->evaluations, 1),
                        RARE_EVENT_REMEDY);
    else
        diagnostics_add(diagnostics, "rare_event", output,
                        "Only %.0f of %.0f evaluations are non-zero, so %s. %s",
                        statistics->nonzero_count, statistics->evaluations,
                        interval_is_defined(adjusted->interval) ? "the interval is widened"
                                                                : "there is no interval",
                        RARE_EVENT_REMEDY);
}

static void diagnose_tails(DiagnosticList *diagnostics, const char *output,
                           const AdjustedInterval *adjusted) {
    const EstimatorConfig *config = diagnostics->config;
    double effective_sample_size = fmax(1, round(adjusted->effective_sample_size));
    if (adjusted->tails == TAILS_WITHOUT_MEAN)
        diagnostics_add(diagnostics, "heavy_tails", output,
                        "About %.0f of the evaluations dominate the variance, and the tail decays "
                        "so slowly that the mean may not exist, so there is no interval. Look for "
                        "a division by nearly 0 or a heavy-tailed input; request `quantiles`, or "
                        "use importance sampling for the large values.",
                        effective_sample_size);
    else if (adjusted->tails == TAILS_HEAVY_UNITS && config->linear_scramble)
        diagnostics_add(
            diagnostics, "heavy_tails", output,
            "Most of a linear scramble's variance comes from rare nets, so the MCSE is usually far "
            "too small, and the interval is widened. Use the `nested` randomization.");
    else
        diagnostics_add(diagnostics, "heavy_tails", output,
                        "About %.0f of the %s dominate the variance, so the MCSE is unreliable and "
                        "the interval is widened. Use more evaluations, or importance sampling for "
                        "the large values.",
                        effective_sample_size,
                        adjusted->tails == TAILS_HEAVY_UNITS ? get_units_name(config)
                                                             : "evaluations");
}

void diagnose_precision(DiagnosticList *diagnostics, const char *output, double half_width) {
    const EstimatorConfig *config = diagnostics->config;
    diagnostics_add(diagnostics, "precision_limited", output,
                    "The standard error over the %s is below the possible error from %s, so the "
                    "interval's half-width is raised to %.2g. To narrow it, remove large constants "
                    "or cancelling terms from the model.",
                    get_units_name(config),
                    config->table_error > 0 && !config->weighting
                        ? "rounding and interpolated quantiles"
                        : "rounding",
                    half_width);
}

static void diagnose_jump(DiagnosticList *diagnostics, const char *output,
                          const AdjustedInterval *adjusted) {
    if (adjusted->unobserved_jump > 0)
        diagnostics_add(diagnostics, "discrete_units", output,
                        "The model jumps by about %.2g, but nearly all nets have the same number "
                        "of points on a given side of the jump, so the MCSE omits its error. The "
                        "interval is widened to include it. Use more replicates to narrow it.",
                        adjusted->unobserved_jump);
}

// Appends `sentence` to the last diagnostic if its index is at least `first_item`, and returns
// whether it did.
static bool extend_diagnostic(DiagnosticList *diagnostics, size_t first_item,
                              const char *sentence) {
    GArray *items = diagnostics->items;
    if (items->len <= first_item)
        return false;
    Diagnostic *last = &g_array_index(items, Diagnostic, items->len - 1);
    last->message = arena_printf(diagnostics->arena, "%s %s", last->message, sentence);
    return true;
}

static TailSide find_heavier_side(const SeriesFinding *finding) {
    return finding->tails[TAIL_LOWER].mass > finding->tails[TAIL_UPPER].mass ? TAIL_LOWER
                                                                             : TAIL_UPPER;
}

// Reports the region that the search found, in the series' own diagnostic if it has one: those from
// `first_item` on.
static void diagnose_region(DiagnosticList *diagnostics, const char *output,
                            const SeriesFinding *finding, const AdjustedInterval *adjusted,
                            size_t first_item) {
    TailSide side =
        adjusted->has_missed_region ? adjusted->missed_side : find_heavier_side(finding);
    const TailFinding *tail = &finding->tails[side];
    bool is_explanation =
        tail->mass > 0 && (adjusted->is_rare || !interval_is_defined(adjusted->interval));
    if (!adjusted->has_missed_region && !is_explanation)
        return;
    const char *location =
        finding->search->describe_tail(finding->search->context, finding->query, side);
    g_autofree char *sentence =
        tail->mass > tail->mcse / 2
            ? g_strdup_printf("The search found values %s that the run did not sample. They have a "
                              "probability of about %.1g, and add about %.2g to the estimate.",
                              location, tail->probability, tail_side_get_sign(side) * tail->mass)
            : g_strdup_printf(
                  "The search found values %s that the run sampled too rarely for its MCSE "
                  "to show their standard error, which is about %.2g.",
                  location, tail->mcse);
    if (adjusted->tails == TAILS_UNBOUNDED)
        diagnostics_add(diagnostics, "heavy_tails", output,
                        "The search found values %s that grow about as fast as their probability "
                        "falls, so the mean may not exist, and there is no interval. Look for a "
                        "division by nearly 0 or a heavy-tailed input.",
                        location);
    else if (!extend_diagnostic(diagnostics, first_item, sentence))
        diagnostics_add(diagnostics, "rare_event", output,
                        "%s The interval is widened to include them. %s", sentence,
                        RARE_EVENT_REMEDY);
}

static void diagnose_infinite_variance(DiagnosticList *diagnostics, const char *output,
                                       const SeriesStatistics *statistics,
                                       const AdjustedInterval *adjusted, size_t first_item) {
    const char *sentence = "The tail decays so slowly that the variance is infinite, or nearly so: "
                           "`sd` and the MCSE describe this sample only.";
    bool is_infinite = false;
    for (const TailFinding *tail = statistics->finding.tails;
         tail < statistics->finding.tails + TAIL_SIDE_COUNT; tail++)
        is_infinite |=
            tail->shape > SEARCHED_SHAPE_WITHOUT_VARIANCE &&
            (adjusted->tails != TAILS_LIGHT ||
             tail->mcse * sqrt(statistics->evaluations) > MIN_TAIL_SD_FRACTION * statistics->sd);
    if (is_infinite && interval_is_defined(adjusted->interval) &&
        !extend_diagnostic(diagnostics, first_item, sentence))
        diagnostics_add(diagnostics, "heavy_tails", output, "%s The interval allows for that tail.",
                        sentence);
}

void diagnose_finding(DiagnosticList *diagnostics, const char *output, const SeriesFinding *finding,
                      const AdjustedInterval *adjusted) {
    diagnose_jump(diagnostics, output, adjusted);
    diagnose_region(diagnostics, output, finding, adjusted, diagnostics->items->len);
}

void diagnose_missed_index(DiagnosticList *diagnostics, const char *output, const char *input,
                           const SeriesFinding *finding) {
    const char *location = finding->search->describe_tail(finding->search->context, finding->query,
                                                          find_heavier_side(finding));
    diagnostics_add(
        diagnostics, "rare_event", output,
        "Some Sobol' indices, such as those of `%s`, depend on values %s that the run "
        "sampled rarely or never, so their intervals are widened. Use more evaluations.",
        input, location);
}

void diagnose_adjustments(DiagnosticList *diagnostics, const char *output,
                          const SeriesStatistics *statistics, const AdjustedInterval *adjusted) {
    const EstimatorConfig *config = diagnostics->config;
    size_t first_item = diagnostics->items->len;
    if (adjusted->has_zero_variance)
        diagnostics_add(diagnostics, "zero_variance_observed", output,
                        "All %" PRIu64
                        " %s have the value %.6g, but the output is not proved constant, so there "
                        "is no interval: a rare value may not have been sampled. Use %s%s.",
                        config->units, get_units_name(config), statistics->units.mean,
                        get_size_remedy(config),
                        config->unit == UNIT_SAMPLE ? "" : ", or the method `iid`");
    bool is_small_sample = config->units <= MAX_DISCRETE_UNIT_COUNT ||
                           (adjusted->minority_count < MIN_MINORITY_COUNT && !adjusted->is_rare);
    if (adjusted->minority_count > 0 && is_small_sample && interval_is_defined(adjusted->interval))
        diagnostics_add(
            diagnostics, "discrete_units", output,
            "The %" PRIu64
            " %s take only two values, %.3g apart. A t interval undercovers in that case, so it is "
            "widened to the exact binomial interval. Use %s to narrow it.",
            config->units, get_units_name(config), statistics->units.high - statistics->units.low,
            get_size_remedy(config));
    else if (is_small_sample)
        diagnose_jump(diagnostics, output, adjusted);
    if (adjusted->is_rare)
        diagnose_rare_event(diagnostics, output, statistics, adjusted);
    if (adjusted->tails != TAILS_LIGHT && adjusted->tails != TAILS_UNBOUNDED)
        diagnose_tails(diagnostics, output, adjusted);
    diagnose_region(diagnostics, output, &statistics->finding, adjusted, first_item);
    diagnose_infinite_variance(diagnostics, output, statistics, adjusted, first_item);
    if (adjusted->precision_limited)
        diagnose_precision(diagnostics, output, statistics->rounding_error);
}

void diagnose_variance_ratio(DiagnosticList *diagnostics, const Estimate *estimate,
                             const SeriesStatistics *statistics) {
    double ratio = estimate->variance_ratio;
    // The test treats the variance of one evaluation as known.
    if (!(ratio > 1) || statistics->evaluations < MIN_SAMPLE_COUNT ||
        statistics->units.sd <= statistics->rounding_error ||
        ratio * variance_interval(series_get_variance_df(statistics), VARIANCE_RATIO_CONFIDENCE)
                    .low <=
            1)
        return;
    const char *cause =
        statistics->series >= diagnostics->config->output_count
            ? "Check the controls' coefficients, or omit them to have them fitted"
        : diagnostics->config->unit == UNIT_PAIR
            ? "A pair's two values are positively correlated: try another `mirror`, `rqmc` or `iid`"
            : "The design aliases a frequency of the model: try nested Sobol' points, or another n";
    diagnostics_add(diagnostics, "worse_than_iid", estimate->name,
                    "The variance is %.3g times that of independent sampling with the same number "
                    "of evaluations. %s.",
                    ratio, cause);
}
