// The terms are independent, so their variances add. The sum has a t interval with Welch and
// Satterthwaite's degrees of freedom. Whatever widened a term's own interval beyond its t interval,
// such as a region that its points missed, may be a bias, and so is added in full.
#include "engine/methods/multilevel/level_result.h"

#include <math.h>

#include "engine/methods/multilevel/levels.h"
#include "engine/search/stage_search.h"
#include "stats/intervals/classical.h"

// Returns the estimate of the sum of the `count` independent `terms`, each times its weight.
static Estimate sum_terms(const Estimate *terms, const double *weights, size_t count,
                          double confidence) {
    Estimate sum = {
        .exact = true, .sd = NAN, .variance_ratio = NAN, .correlation = NAN, .bias = NAN};
    Interval excess = {};
    for (size_t i = 0; i < count; i++) {
        const Estimate *term = &terms[i];
        sum.estimate += weights[i] * term->estimate;
        sum.mcse = hypot(sum.mcse, weights[i] * term->mcse);
        sum.exact &= term->exact;
        double half_width = t_multiplier(confidence, (double)term->df) * term->mcse;
        double below = weights[i] * (term->interval.low - term->estimate + half_width),
               above = weights[i] * (term->interval.high - term->estimate - half_width);
        excess.low += weights[i] < 0 ? above : below;
        excess.high += weights[i] < 0 ? below : above;
    }
    double reciprocal_df = 0;
    for (size_t i = 0; i < count; i++) {
        double share =
            sum.mcse > 0 ? pow(weights[i] * terms[i].mcse / sum.mcse, 2) : 1. / (double)count;
        reciprocal_df += share * share / (double)terms[i].df;
    }
    sum.df = (uint64_t)round(1 / reciprocal_df);
    double half_width = t_multiplier(confidence, (double)sum.df) * sum.mcse;
    sum.interval =
        (Interval){sum.estimate - half_width + excess.low, sum.estimate + half_width + excess.high};
    return sum;
}

// Sets the mean of the last level minus the one before it, with its standard error.
static void estimate_last_difference(const Spec *spec, const Estimate *terms, LevelReport *report) {
    size_t count = spec->term_count;
    if (count < 2 ||
        levels_find_index(spec, spec->terms[count - 2].level) + 2 != spec->levels.count) {
        const LevelPilotSummary *pilot = &spec->frozen.level_pilot;
        report->difference = pilot->cost > 0 ? pilot->difference : NAN;
        report->difference_mcse = pilot->cost > 0 ? pilot->difference_mcse : NAN;
        return;
    }
    // The earlier terms add up to the mean of that level times its coefficient.
    double weights[MAX_LEVEL_COUNT];
    for (size_t i = 0; i < count; i++)
        weights[i] = i + 1 < count ? 1 - 1 / spec->terms[count - 2].coefficient : 1;
    Estimate difference = sum_terms(terms, weights, count, spec->confidence);
    report->difference = difference.estimate;
    report->difference_mcse = difference.mcse;
}

static const LevelReport *report_levels(const Spec *spec, const Estimate *terms, double total_mcse,
                                        Arena *arena) {
    LevelRow *rows = ARENA_NEW(arena, LevelRow, spec->levels.count);
    for (size_t level = 0; level < spec->levels.count; level++)
        rows[level] = (LevelRow){.name = arena_copy_string(arena, spec->levels.items[level]),
                                 .estimate = NAN,
                                 .mcse = NAN};
    double run_cost = 0;
    for (size_t i = 0, coarse = NO_LEVEL; i < spec->term_count; i++) {
        const LevelTerm *term = &spec->terms[i];
        size_t level = levels_find_index(spec, term->level);
        uint64_t row_count = term->points * term->replicates;
        LevelRow *row = &rows[level];
        row->coefficient = term->coefficient;
        row->evaluations = row_count;
        row->estimate = terms[i].estimate;
        row->mcse = terms[i].mcse;
        row->variance_share = pow(terms[i].mcse / total_mcse, 2);
        row->cost_share =
            (double)row_count * (levels_get_cost(spec, level) + levels_get_cost(spec, coarse));
        run_cost += row->cost_share;
        if (coarse != NO_LEVEL)
            rows[coarse].evaluations += row_count;
        coarse = level;
    }
    for (size_t level = 0; level < spec->levels.count; level++)
        rows[level].cost_share /= run_cost;
    LevelReport *report = ARENA_NEW(arena, LevelReport, 1);
    *report =
        (LevelReport){rows, spec->levels.count, .cost = run_cost + spec->frozen.level_pilot.cost};
    estimate_last_difference(spec, terms, report);
    return report;
}

// Appends the diagnostics of `term` to `diagnostics`, as diagnostics of the job's `output`.
static void append_term_diagnostics(GArray *diagnostics, const Result *term, const char *output,
                                    Arena *arena) {
    for (size_t i = 0; i < term->diagnostic_count; i++) {
        Diagnostic diagnostic = term->diagnostics[i];
        diagnostic.output = output;
        diagnostic.message =
            arena_printf(arena, "In the term `%s`: %s", term->outputs[0].name, diagnostic.message);
        g_array_append_val(diagnostics, diagnostic);
    }
}

Result *level_result_compute(const Plan *plan, StageStates completed, const Outcome *outcome) {
    Arena *arena = outcome->arena;
    const Spec *spec = plan->spec;
    const char *name = arena_copy_string(arena, spec->levels.items[spec->levels.count - 1]);
    Result *result = ARENA_NEW(arena, Result, 1);
    g_autoptr(GArray) diagnostics = g_array_sized_new(false, false, sizeof(Diagnostic), 1);
    Estimate terms[MAX_LEVEL_COUNT] = {};
    const char *digests[MAX_LEVEL_COUNT];
    double weights[MAX_LEVEL_COUNT] = {};
    for (size_t i = 0; i < completed.count; i++) {
        const Result *term = stage_state_compute_result(&completed.items[i], spec, outcome);
        result->search = i ? search_report_merge(result->search, term->search) : term->search;
        terms[i] = term->outputs[0];
        digests[i] = term->digest;
        weights[i] = 1;
        result->units += term->units;
        result->evaluations += term->evaluations;
        result->attempts += term->attempts;
        append_term_diagnostics(diagnostics, term, name, arena);
    }
    Estimate sum = sum_terms(terms, weights, completed.count, spec->confidence);
    sum.name = name;
    result->unit = UNIT_NET;
    result->digest = combine_stage_digests(digests, completed.count, arena);
    result->outputs = arena_copy(arena, &sum, 1, sizeof sum);
    result->output_count = 1;
    result->covariance = arena_copy(arena, &(double){sum.mcse * sum.mcse}, 1, sizeof(double));
    result->diagnostics =
        arena_copy(arena, diagnostics->data, diagnostics->len, sizeof(Diagnostic));
    result->diagnostic_count = diagnostics->len;
    result->levels = report_levels(spec, terms, sum.mcse, arena);
    return result;
}
