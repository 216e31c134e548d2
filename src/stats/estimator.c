// Assembles the result of a completed run.
#include "stats/estimator.h"

#include <sodium.h>

#include "stats/accumulators/covariance.h"
#include "stats/accumulators/pick_freeze.h"
#include "stats/accumulators/quantile_sketches.h"
#include "stats/intervals/classical.h"
#include "stats/intervals/controls.h"
#include "stats/intervals/derivatives.h"
#include "stats/intervals/derived.h"
#include "stats/intervals/findings.h"
#include "stats/intervals/histogram.h"
#include "stats/intervals/quantiles.h"
#include "stats/intervals/sensitivity.h"
#include "stats/intervals/weighting.h"

enum {
    MAX_DIAGNOSTIC_BYTES = 512, // of a message, excluding names
    MAX_DIAGNOSTICS_PER_OUTPUT = 6,
    FIXED_SCRATCH_BYTES = 256 << 10, // arena blocks, and one output's row sample
};

static double square(double x) {
    return x * x;
}

static Estimate estimate_output(const Accumulator *accumulator, size_t output,
                                const OutputMean *mean, Arena *arena) {
    const EstimatorConfig *config = accumulator->config;
    const SeriesStatistics *raw = &mean->raw, *final = &mean->final;
    double unit_sd = final->exact ? 0 : final->units.sd;
    double sd = config->weighting ? weighting_estimate_sd(accumulator, output) : raw->sd;
    double even_variance_fraction = square(raw->units.sd / raw->sd);
    return (Estimate){
        .name = arena_copy_string(arena, config->outputs[output]),
        .estimate = final->units.mean,
        .mcse = series_get_mcse(final),
        .interval = mean->adjusted.interval,
        .df = (uint64_t) final->df,
        .exact = final->exact,
        .sd = sd,
        .variance_ratio = sd > 0 ? raw->evaluations / raw->units.count * square(unit_sd / sd) : NAN,
        .correlation = config->unit == UNIT_PAIR ? 2 * even_variance_fraction - 1 : NAN,
        .bias = NAN,
        .histogram = histogram_compute(accumulator, output, raw->units.mean, sd, arena),
    };
}

static VarianceBounds compute_variance_bounds(const EstimatorConfig *config,
                                              const Estimate *estimate, double variance_df) {
    Interval factors = variance_interval(variance_df, config->confidence);
    // A widened interval is treated as the t interval of a proportionally larger standard
    // deviation.
    double half_width = interval_half_width(estimate->interval);
    double mcse = half_width / t_multiplier(config->confidence, (double)estimate->df);
    double unit_sd = estimate->exact ? 0 : fmax(mcse, estimate->mcse) * sqrt((double)config->units);
    if (!interval_is_defined(estimate->interval))
        unit_sd = INFINITY;
    return (VarianceBounds){
        .variance_ratio = {estimate->variance_ratio * factors.low,
                           estimate->variance_ratio * factors.high},
        .unit_sd_bound = isinf(unit_sd) ? INFINITY : unit_sd * sqrt(factors.high),
        .unit_sd = unit_sd,
        .variance_df = variance_df,
    };
}

static const double *compute_covariance(const Accumulator *accumulator, const Estimate *outputs,
                                        const ErrorSum *errors, size_t count, Arena *arena) {
    if (!estimator_has_covariance(accumulator->config))
        return nullptr;
    double *covariance = ARENA_NEW(arena, double, count *count);
    for (size_t i = 0; i < count; i++) {
        covariance[i * count + i] = square(outputs[i].mcse);
        for (size_t j = 0; j < i; j++)
            covariance[i * count + j] = covariance[j * count + i] =
                error_covariance(accumulator, errors[i], errors[j]) * outputs[i].mcse *
                outputs[j].mcse;
    }
    return covariance;
}

static const char *compute_digest(const Accumulator *accumulator, Arena *arena) {
    unsigned char hash[crypto_generichash_BYTES_MIN];
    crypto_generichash_state state;
    crypto_generichash_init(&state, nullptr, 0, sizeof hash);
    crypto_generichash_update(&state, (const void *)&accumulator->config->units, sizeof(uint64_t));
    for (size_t i = 0; i < estimator_count_reported_outputs(accumulator->config); i++)
        crypto_generichash_update(
            &state, (const void *)&accumulator->series[accumulator->final_series[i]].checksum,
            sizeof(uint64_t));
    crypto_generichash_final(&state, hash, sizeof hash);
    size_t size = 2 * sizeof hash + 1;
    return sodium_bin2hex(ARENA_NEW(arena, char, size), size, hash, sizeof hash);
}

EstimatorResult estimator_compute_searched_result(const Accumulator *accumulator,
                                                  uint64_t substituted_units,
                                                  const RegionSearch *search, Arena *arena) {
    const EstimatorConfig *config = accumulator->config;
    g_assert(accumulator->first_row == 0 && accumulator->rows == estimator_count_rows(config));
    const size_t reported_count = estimator_count_reported_outputs(config),
                 count = reported_count + config->derived_count;
    g_autoptr(Arena) scratch = arena_new();
    g_autoptr(GArray) items = g_array_new(false, false, sizeof(Diagnostic));
    DiagnosticList diagnostics = {config, arena, items};
    Estimate *outputs = ARENA_NEW(arena, Estimate, count);
    VarianceBounds *variance_bounds = ARENA_NEW(arena, VarianceBounds, count);
    ErrorSum *errors = ARENA_NEW(scratch, ErrorSum, count);

    diagnose_job(&diagnostics, substituted_units);
    OutputMean *means = means_compute(accumulator, substituted_units > 0, scratch);
    const SeriesFinding *derived_findings = findings_search(search, accumulator, means, scratch);
    for (size_t i = 0; i < config->output_count; i++)
        means[i].adjusted = interval_compute_adjusted(&means[i].final, config->confidence);
    controls_check_means(accumulator, means, &diagnostics);
    for (size_t i = 0; i < reported_count; i++) {
        outputs[i] = estimate_output(accumulator, i, &means[i], arena);
        variance_bounds[i] =
            compute_variance_bounds(config, &outputs[i], series_get_variance_df(&means[i].final));
        errors[i] = means[i].error;
        diagnose_adjustments(&diagnostics, outputs[i].name, &means[i].final, &means[i].adjusted);
        diagnose_variance_ratio(&diagnostics, &outputs[i], &means[i].final);
        derivatives_estimate_gradient(means, i, &outputs[i], &diagnostics);
        quantiles_estimate_output(&means[i], &outputs[i], &diagnostics);
        sensitivity_estimate_indices(&means[i].raw, &outputs[i], &diagnostics);
        findings_widen_indices(&means[i].raw, &outputs[i], &diagnostics);
    }
    for (size_t i = reported_count; i < count; i++) {
        DerivedMean derived =
            derived_estimate_output(accumulator, means, &config->derived[i - reported_count],
                                    &derived_findings[i - reported_count], &diagnostics, scratch);
        outputs[i] = derived.estimate;
        variance_bounds[i] = compute_variance_bounds(config, &outputs[i], derived.variance_df);
        errors[i] = derived.error;
    }
    return (EstimatorResult){
        .outputs = outputs,
        .variance_bounds = variance_bounds,
        .output_count = count,
        .covariance = compute_covariance(accumulator, outputs, errors, count, arena),
        .diagnostics = arena_copy(arena, items->data, items->len, sizeof(Diagnostic)),
        .diagnostic_count = items->len,
        .digest = compute_digest(accumulator, arena),
    };
}

static size_t count_name_bytes(const char *const *names, size_t count) {
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += strlen(names[i]) + alignof(max_align_t);
    return bytes;
}

// Returns a bound on the temporary memory for one output's quantiles, indices or delta method.
static size_t get_output_scratch_bytes(const EstimatorConfig *config) {
    size_t bytes =
        (MAX_GROUPS + 2) * pick_freeze_get_width(config->sensitivity_count) * sizeof(double);
    QuantileSketches *quantiles = quantile_sketches_new(config);
    if (quantiles) // each group's sketch is copied, and their union exists twice during a merge
        bytes += 3 * quantiles->group_count * sizeof(SketchItem) *
                 sketch_get_max_count(&quantiles->sketch_config,
                                      quantiles->group_rows * quantiles->member_count);
    quantile_sketches_free(quantiles);
    for (size_t i = 0; i < config->derived_count; i++) {
        size_t order = config->derived[i].argument_count + 2;
        bytes =
            MAX(bytes, (3 * order + config->derived[i].singularity_count) * order * sizeof(double));
    }
    return bytes;
}

size_t estimator_get_result_bytes(const EstimatorConfig *config) {
    const size_t count = config->output_count + config->derived_count;
    size_t diagnostic_count = MAX_DIAGNOSTICS_PER_OUTPUT * count + config->control_count;
    size_t output_bytes =
        sizeof(Estimate) + sizeof(VarianceBounds) + sizeof(OutputMean) + sizeof(ErrorSum) +
        sizeof(ErrorTerm) + 2 * (sizeof(SeriesFinding) + sizeof(SeriesQuery)) +
        MAX_HISTOGRAM_BINS * sizeof(uint64_t) + config->quantile_count * sizeof(QuantileEstimate) +
        2 * config->sensitivity_count * sizeof(SensitivityEstimate) +
        config->gradient_count * sizeof(DerivativeEstimate) +
        count_name_bytes(config->gradient_params, config->gradient_count) +
        count_name_bytes(config->sensitivity_inputs,
                         config->sensitivity_count - config->input_pair_count);
    size_t matrix_entries = (estimator_has_covariance(config) ? count * count : 0) +
                            config->control_count * (config->control_count + 4);
    size_t bytes = count * output_bytes + diagnostic_count * MAX_DIAGNOSTIC_BYTES +
                   matrix_entries * sizeof(double) +
                   count_name_bytes(config->outputs, config->output_count);
    for (size_t i = 0; i < config->derived_count; i++)
        bytes += strlen(config->derived[i].name) +
                 (config->derived[i].argument_count + config->control_count) * sizeof(ErrorTerm);
    return FIXED_SCRATCH_BYTES + bytes + get_output_scratch_bytes(config);
}

void estimator_fit_controls(const Accumulator *accumulator, double *coefficients) {
    g_autoptr(Arena) scratch = arena_new();
    controls_fit_coefficients(accumulator, means_compute(accumulator, true, scratch), coefficients,
                              scratch);
}
