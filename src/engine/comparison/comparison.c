// Matches two runs' outputs, and turns the uncertainty of each difference into an interval.
#include "engine/comparison/comparison.h"

#include <float.h>

#include "engine/comparison/pairing.h"
#include "engine/comparison/unit_series.h"
#include "engine/plan_internal.h"
#include "stats/intervals/classical.h"

// An end of a run's interval that is further than this multiple of a t interval's reflects values
// that the run did not sample. Up to it, it reflects the shape of those that it did.
constexpr double MAX_SHAPE_FACTOR = 2;

constexpr int ROUNDING_EPSILONS = 4;

static MatchedOutputs match_outputs(const ComparedRun runs[2], Arena *arena) {
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < runs[1].output_count; i++)
        g_hash_table_insert(by_name, (void *)runs[1].outputs[i].name, (void *)&runs[1].outputs[i]);
    size_t max_count = runs[0].output_count;
    MatchedOutputs matched = {.names = ARENA_NEW(arena, const char *, max_count + 1),
                              .estimates = {ARENA_NEW(arena, const Estimate *, max_count),
                                            ARENA_NEW(arena, const Estimate *, max_count)}};
    bool have_single_outputs = runs[0].output_count == 1 && runs[1].output_count == 1;
    for (const Estimate *first = runs[0].outputs; first < runs[0].outputs + max_count; first++) {
        const Estimate *second =
            have_single_outputs ? runs[1].outputs : g_hash_table_lookup(by_name, first->name);
        if (!second)
            continue;
        matched.names[matched.count] = first->name;
        matched.estimates[0][matched.count] = first;
        matched.estimates[1][matched.count++] = second;
    }
    return matched;
}

// Returns the factor, from 1 to MAX_SHAPE_FACTOR, by which a run widened its t interval.
static double get_shape_factor(Uncertainty own) {
    return own.mcse > 0 ? CLAMP(fmax(own.below, own.above) / own.mcse, 1, MAX_SHAPE_FACTOR) : 1;
}

// Returns what an end of a run's interval, at `side` standard errors, allows for unsampled values.
static double get_unsampled_error(double side, double mcse) {
    return side <= MAX_SHAPE_FACTOR * mcse ? 0 : side - mcse;
}

// Returns the allowance for unsampled values at the upper end of the difference, given the signed
// uncertainty of each run. The runs' allowances for the same tail cancel as far as their units do,
// to `ratio` of their size, but never to less than their difference.
static double combine_unsampled_errors(Uncertainty first, Uncertainty second, double ratio) {
    double first_high = get_unsampled_error(first.above, first.mcse);
    double first_low = get_unsampled_error(first.below, first.mcse);
    double second_low = get_unsampled_error(second.above, second.mcse);
    double second_high = get_unsampled_error(second.below, second.mcse);
    return fmax(ratio * (first_high + second_low),
                fdim(first_high, second_high) + fdim(second_low, first_low));
}

// The differences of units do not show all that the runs know: neither the values that they never
// sampled nor, with a few net means, the skewness of the evaluations. `own` has the signed
// uncertainty of each run.
static Uncertainty add_run_adjustments(Uncertainty paired, const Uncertainty own[2],
                                       bool has_nets) {
    if (isnan(paired.below) || isnan(own[0].below) || isnan(own[1].below))
        return (Uncertainty){paired.mcse, paired.df, NAN, NAN};
    double factor = has_nets ? fmax(get_shape_factor(own[0]), get_shape_factor(own[1])) : 1;
    double ratio = fmin(paired.mcse / hypot(own[0].mcse, own[1].mcse), 1);
    paired.above =
        fmax(paired.above, factor * paired.mcse) + combine_unsampled_errors(own[0], own[1], ratio);
    paired.below = fmax(paired.below, factor * paired.mcse) +
                   combine_unsampled_errors(uncertainty_scale(own[0], -1),
                                            uncertainty_scale(own[1], -1), ratio);
    return paired;
}

// Returns a bound on the effect of rounding and interpolation on the mean `estimate` of `plan`.
static double get_rounding_error(const Plan *plan, const Estimate *estimate) {
    double relative_error = ROUNDING_EPSILONS * DBL_EPSILON + plan->model->config.table_error;
    return relative_error * hypot(estimate->estimate, isnan(estimate->sd) ? 0 : estimate->sd);
}

// Returns whether the plans compute the same function, so that equal units prove equal means.
static bool have_same_integrand(const Plan *first, const Plan *second) {
    double a = first->spec->on_failure.value, b = second->spec->on_failure.value;
    return !first->info.has_external_calls && (a == b || (isnan(a) && isnan(b))) &&
           g_str_equal(first->model->info->problem_hash, second->model->info->problem_hash);
}

static const char *explain_missing_interval(const Uncertainty own[2], double mcse) {
    if (isnan(own[0].below) || isnan(own[1].below))
        return isnan(own[0].below) ? "This job has no interval for the output: see its diagnostics."
                                   : "The other job has no interval for the output: see its "
                                     "diagnostics.";
    return mcse == 0 ? "Every unit has the same difference, which does not prove that all possible "
                       "units do."
                     : "The difference is too rare or too heavy-tailed for these units to bound "
                       "it. Run both jobs with more evaluations.";
}

// `paired` is null for independent runs.
static OutputDifference estimate_difference(const ComparedRun runs[2], const Estimate *first,
                                            const Estimate *second, const Uncertainty *paired) {
    Uncertainty own[2] = {
        uncertainty_from_estimate(first, runs[0].confidence),
        uncertainty_scale(uncertainty_from_estimate(second, runs[1].confidence), -1)};
    double estimate = first->estimate - second->estimate, rounding_error = 0;
    Uncertainty total = uncertainty_add(own[0], own[1]);
    if (paired && !first->exact && !second->exact) {
        if (estimate == 0 && paired->mcse == 0 && have_same_integrand(runs[0].plan, runs[1].plan))
            return (OutputDifference){.name = first->name};
        bool has_nets = runs[0].plan->info.unit == UNIT_NET || runs[1].plan->info.unit == UNIT_NET;
        total = add_run_adjustments(*paired, own, has_nets);
        rounding_error =
            get_rounding_error(runs[0].plan, first) + get_rounding_error(runs[1].plan, second);
    }
    Interval interval = uncertainty_get_interval(total, estimate, runs[0].confidence);
    interval_add_error(&interval, rounding_error);
    return (OutputDifference){
        first->name, estimate, total.mcse, interval,
        interval_is_defined(interval) ? nullptr : explain_missing_interval(own, total.mcse)};
}

bool comparison_compute(const ComparedRun runs[2], Arena *arena, Comparison *comparison,
                        Error *error) {
    MatchedOutputs matched = match_outputs(runs, arena);
    if (matched.count == 0)
        return fail(
            error, ERROR_CONFLICT,
            "The two jobs have no output of the same name, so there is nothing to compare.");
    bool is_paired = runs[0].plan && runs[1].plan && pairing_applies(runs[0].plan, runs[1].plan);
    Uncertainty *paired = is_paired ? ARENA_NEW(arena, Uncertainty, matched.count) : nullptr;
    if (is_paired && !pairing_compute(runs, &matched, paired, error))
        return false;
    OutputDifference *outputs = ARENA_NEW(arena, OutputDifference, matched.count);
    for (size_t i = 0; i < matched.count; i++)
        outputs[i] = estimate_difference(runs, matched.estimates[0][i], matched.estimates[1][i],
                                         paired ? &paired[i] : nullptr);
    *comparison = (Comparison){is_paired, runs[0].confidence, outputs, matched.count};
    return true;
}

// There are at most two series at a time, and each run accounts for one.
size_t comparison_get_max_bytes(const Plan *plan) {
    const EstimatorConfig *config = &plan->model->config;
    size_t count = config->output_count + config->derived_count;
    g_autofree const char **names = g_new(const char *, count);
    for (size_t i = 0; i < count; i++)
        names[i] = i < config->output_count ? config->outputs[i]
                                            : config->derived[i - config->output_count].name;
    return unit_series_get_max_bytes(names, count, MAX(plan->info.units, 2));
}
