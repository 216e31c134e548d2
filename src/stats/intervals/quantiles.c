// Computes quantile estimates and rank intervals from the merged sketches.
#include "stats/intervals/quantiles.h"

#include <float.h>

#include "base/text.h"
#include "stats/accumulators/quantile_sketches.h"
#include "stats/intervals/classical.h"
#include "stats/intervals/shortfall.h"

// One output's sketches, with cumulative weights.
typedef struct {
    Sketch merged, groups[MAX_GROUPS];
    size_t group_count;
    double total;
} CumulativeSketches;

static CumulativeSketches accumulate_sketches(const Accumulator *accumulator, size_t output) {
    const QuantileSketches *quantiles = accumulator->quantiles;
    CumulativeSketches sketches = {.group_count = quantiles->group_count,
                                   .total =
                                       (double)accumulator->rows * (double)quantiles->member_count};
    for (size_t i = 0; i < sketches.group_count; i++) {
        Sketch sketch = quantiles->sketches[i * quantiles->output_count + output];
        sketch_merge(&sketches.merged, sketch, nullptr, 0);
        sketch_merge(&sketches.groups[i], sketch, nullptr, 0);
        sketch_accumulate_weights(&sketches.groups[i]);
    }
    sketch_accumulate_weights(&sketches.merged);
    return sketches;
}

// Estimates the variance of the run's count below `value` from the variance between groups. With
// ties, that count may be far from p * total, so the variance is rescaled as for a binomial count.
static double estimate_count_variance(const CumulativeSketches *sketches, double p, double value,
                                      bool or_equal) {
    double fraction = sketch_count_below(sketches->merged, value, or_equal) / sketches->total,
           squares = 0;
    for (size_t i = 0; i < sketches->group_count; i++) {
        double size = sketch_count_below(sketches->groups[i], INFINITY, false);
        double excess = sketch_count_below(sketches->groups[i], value, or_equal) - fraction * size;
        squares += excess * excess / (1 - size / sketches->total);
    }
    return squares * fmin(1, p * (1 - p) / (fraction * (1 - fraction)));
}

// Woodruff's method: an interval for the count below the estimate, used as an interval of ranks.
// Counts are integers, so each group's variance is at least 1/4 even if all groups agree.
static Interval compute_woodruff_ranks(const CumulativeSketches *sketches, double p, double value,
                                       double confidence) {
    double groups = (double)sketches->group_count;
    double variance = fmax(estimate_count_variance(sketches, p, value, false),
                           estimate_count_variance(sketches, p, value, true));
    double half_width = t_multiplier(confidence, groups - 1) * sqrt(fmax(variance, groups / 4));
    return (Interval){round(p * sketches->total - half_width),
                      round(p * sketches->total + half_width) + 1};
}

// Inverts the empirical distribution function: the estimate is the evaluation of rank ceil(p * N).
// It is never interpolated, because a value between two evaluations may be impossible for the
// output.
static QuantileEstimate estimate_quantile(const EstimatorConfig *config,
                                          const CumulativeSketches *sketches, double p) {
    // The tolerance keeps a product that is an integer in exact arithmetic from rounding up.
    double rank = ceil(p * sketches->total * (1 - 4 * DBL_EPSILON));
    double value = sketch_find_value(sketches->merged, rank);
    Interval ranks_interval = config->unit == UNIT_SAMPLE
                                  ? quantile_rank_interval(p, sketches->total, config->confidence)
                                  : compute_woodruff_ranks(sketches, p, value, config->confidence);
    Interval interval = {sketch_find_value(sketches->merged, ranks_interval.low),
                         sketch_find_value(sketches->merged, ranks_interval.high)};
    return (QuantileEstimate){p, value,
                              isnan(interval.low) || isnan(interval.high) ? NO_INTERVAL : interval};
}

// Reports the first of the `count` `estimates` of the kind `noun` that has no interval.
static void diagnose_withheld(const QuantileEstimate *estimates, size_t count, const char *noun,
                              const SeriesStatistics *raw, const char *output,
                              DiagnosticList *diagnostics) {
    for (size_t i = 0; i < count; i++) {
        if (interval_is_defined(estimates[i].interval))
            continue;
        diagnostics_add(diagnostics, "rare_event", output,
                        "Too few of the %.0f evaluations lie beyond the %s quantile to bound %s, "
                        "so it has no interval. Use more evaluations.",
                        raw->evaluations, text_number(estimates[i].p).text, noun);
        return;
    }
}

void quantiles_estimate_output(const OutputMean *mean, Estimate *estimate,
                               DiagnosticList *diagnostics) {
    const Accumulator *accumulator = mean->raw.accumulator;
    const EstimatorConfig *config = accumulator->config;
    if (!accumulator->quantiles)
        return;
    CumulativeSketches sketches = accumulate_sketches(accumulator, mean->raw.output);
    QuantileEstimate *estimates =
        ARENA_NEW(diagnostics->arena, QuantileEstimate, config->quantile_count);
    const size_t reported_count = config->quantile_count - config->shortfall_count;
    for (size_t i = 0; i < config->quantile_count; i++) {
        estimates[i] = estimate_quantile(config, &sketches, config->quantiles[i]);
        if (i >= reported_count)
            estimates[i] =
                shortfall_estimate(mean, estimates[i], sketches.groups, sketches.group_count);
    }
    estimate->quantiles = estimates;
    estimate->quantile_count = reported_count;
    estimate->shortfalls = estimates + reported_count;
    estimate->shortfall_count = config->shortfall_count;
    diagnose_withheld(estimates, reported_count, "it", &mean->raw, estimate->name, diagnostics);
    if (shortfall_has_reliable_mean(mean)) // otherwise the mean's diagnostic is the cause
        diagnose_withheld(estimate->shortfalls, config->shortfall_count, "their mean", &mean->raw,
                          estimate->name, diagnostics);
    sketch_clear(&sketches.merged);
    for (size_t i = 0; i < sketches.group_count; i++)
        sketch_clear(&sketches.groups[i]);
}
