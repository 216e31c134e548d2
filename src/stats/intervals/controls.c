// Fits control coefficients by a Cholesky factorisation of the controls' correlation matrix, which
// drops collinear controls, and tests the stated means.
#include "stats/intervals/controls.h"

#include <float.h>

#include "base/text.h"
#include "stats/accumulators/covariance.h"
#include "stats/intervals/classical.h"

constexpr double MISMATCH_CONFIDENCE = 0.9999;
// A control is dropped as collinear if the earlier ones leave less than this fraction of its
// variance.
constexpr double MIN_RESIDUAL_FRACTION = 1e-10;

enum { MIN_ROUNDED_DIGITS = 4 };

// The regression of an output's units on those of its controls, all standardised.
typedef struct {
    size_t count;
    size_t *controls; // indexes in config->controls of the controls that were not dropped
    double *slopes;
    double residual_fraction; // of the output's variance
} ControlFit;

// Solves the first `count` rows of the lower triangular system `factor`, in place in `x`.
static void solve_lower(const double *factor, size_t stride, size_t count, double *x) {
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < i; j++)
            x[i] -= factor[i * stride + j] * x[j];
        x[i] /= factor[i * stride + i];
    }
}

// Writes the Cholesky row of `series` to `row`. Returns the fraction of its variance that the
// controls in `fit` do not explain.
static double project_series(const Accumulator *accumulator, const ControlFit *fit,
                             const double *factor, size_t stride, size_t series, double *row) {
    for (size_t i = 0; i < fit->count; i++)
        row[i] = comoments_get_correlation(accumulator, series,
                                           accumulator->config->controls[fit->controls[i]].control);
    solve_lower(factor, stride, fit->count, row);
    double residual = 1;
    for (size_t i = 0; i < fit->count; i++)
        residual -= row[i] * row[i];
    return fmax(residual, 0);
}

static bool needs_fit(const ControlVariate *control, size_t output) {
    return control->output == output && isnan(control->coefficient);
}

static ControlFit fit_output(const Accumulator *accumulator, const OutputMean *means, size_t output,
                             Arena *arena) {
    const EstimatorConfig *config = accumulator->config;
    size_t max_count = 0;
    for (size_t i = 0; i < config->control_count; i++)
        max_count += needs_fit(&config->controls[i], output);
    if (max_count == 0 || means[output].error.count == 0)
        return (ControlFit){};
    // the residual keeps most degrees of freedom
    max_count = MIN(max_count, (config->units - 1) / 2);

    ControlFit fit = {0, ARENA_NEW(arena, size_t, max_count), ARENA_NEW(arena, double, max_count),
                      1};
    double *factor = ARENA_NEW(arena, double, max_count *max_count);
    for (size_t i = 0; i < config->control_count && fit.count < max_count; i++) {
        const SeriesStatistics *control = &means[config->controls[i].control].raw;
        if (!needs_fit(&config->controls[i], output) ||
            control->units.sd <= control->rounding_error)
            continue;
        double *row = factor + fit.count * max_count;
        double residual =
            project_series(accumulator, &fit, factor, max_count, control->series, row);
        if (residual > MIN_RESIDUAL_FRACTION) {
            row[fit.count] = sqrt(residual);
            fit.controls[fit.count++] = i;
        }
    }
    fit.residual_fraction = project_series(accumulator, &fit, factor, max_count,
                                           accumulator->final_series[output], fit.slopes);
    for (size_t i = fit.count; i-- > 0;) {
        for (size_t j = i + 1; j < fit.count; j++)
            fit.slopes[i] -= factor[j * max_count + i] * fit.slopes[j];
        fit.slopes[i] /= factor[i * max_count + i];
    }
    return fit;
}

static double convert_slope_to_coefficient(const OutputMean *means, const ControlVariate *control,
                                           double slope) {
    const Accumulator *accumulator = means->raw.accumulator;
    double output_sd = moments_get_statistics(
                           &accumulator->series[accumulator->final_series[control->output]].units)
                           .sd;
    return slope * (output_sd / means[control->control].raw.units.sd);
}

void controls_apply_fit(const Accumulator *accumulator, OutputMean *means, size_t output,
                        Arena *arena) {
    ControlFit fit = fit_output(accumulator, means, output, arena);
    if (fit.count == 0)
        return;
    SeriesStatistics *final = &means[output].final;
    // the precision of the correlations
    double residual = sqrt(fmax(fit.residual_fraction, 0x1p-50));
    ErrorTerm *terms = ARENA_NEW(arena, ErrorTerm, fit.count + 1);
    terms[fit.count] = (ErrorTerm){final->series, 1 / residual};
    for (size_t i = 0; i < fit.count; i++) {
        const ControlVariate *control = &accumulator->config->controls[fit.controls[i]];
        final->units.mean -= convert_slope_to_coefficient(means, control, fit.slopes[i]) *
                             (means[control->control].raw.units.mean - control->mean);
        terms[i] = (ErrorTerm){control->control, -fit.slopes[i] / residual};
    }
    means[output].error = (ErrorSum){terms, fit.count + 1};

    // Each coefficient uses a degree of freedom, and its error adds variance to the main run.
    double df = final->df - (double)fit.count;
    final->units.sd *= residual * sqrt(final->df / df * (final->df - 1) / fmax(df - 1, 1));
    final->df = df;
    final->has_fitted_controls = true;
}

void controls_fit_coefficients(const Accumulator *accumulator, const OutputMean *means,
                               double *coefficients, Arena *arena) {
    const EstimatorConfig *config = accumulator->config;
    for (size_t i = 0; i < config->control_count; i++)
        coefficients[i] =
            isnan(config->controls[i].coefficient) ? 0 : config->controls[i].coefficient;
    for (size_t output = 0; output < config->output_count; output++) {
        ControlFit fit = fit_output(accumulator, means, output, arena);
        for (size_t i = 0; i < fit.count; i++) {
            double fitted = convert_slope_to_coefficient(means, &config->controls[fit.controls[i]],
                                                         fit.slopes[i]);
            coefficients[fit.controls[i]] = isfinite(fitted) ? fitted : 0;
        }
    }
}

// Returns the control's means that are consistent with the run; NO_INTERVAL if any mean is.
static Interval compute_plausible_means(const SeriesStatistics *control) {
    AdjustedInterval adjusted = interval_compute_adjusted(control, MISMATCH_CONFIDENCE);
    if (adjusted.has_zero_variance) {
        // A small fraction of the units may differ, each by at most the range of the evaluations.
        double size = control->range.high - control->range.low;
        double probability = binomial_interval(0, control->units.count, MISMATCH_CONFIDENCE).high;
        return interval_from_half_width(control->units.mean,
                                        probability *
                                            (size > 0 ? size : fmax(fabs(control->units.mean), 1)));
    }
    return (Interval){adjusted.interval.low - control->rounding_error,
                      adjusted.interval.high + control->rounding_error};
}

// Returns the error that decimal rounding may have left in a stated mean. Short decimals and binary
// fractions, such as 0.35 and 0.03125, are assumed exact; 0.3333 is assumed rounded.
static double estimate_rounding_error(double mean) {
    if (fmod(mean, 0x1p-20) == 0)
        return 0;
    for (int digits = 1; digits <= DBL_DIG; digits++) {
        char text[G_ASCII_DTOSTR_BUF_SIZE];
        g_snprintf(text, sizeof text, "%.*e", digits - 1, mean);
        if (g_ascii_strtod(text, nullptr) == mean)
            return digits < MIN_ROUNDED_DIGITS
                       ? 0
                       : 0.5 * pow(10, floor(log10(fabs(mean))) + 1 - digits);
    }
    return 0;
}

// A run can estimate an output far more precisely than its control, so the mismatch test does not
// detect a rounded mean that still biases the estimate.
static void adjust_for_rounded_mean(const ControlVariate *control, OutputMean *output,
                                    DiagnosticList *diagnostics) {
    const char *const *names = diagnostics->config->outputs;
    double error = fabs(control->coefficient) * estimate_rounding_error(control->mean);
    if (!interval_add_error(&output->adjusted.interval, error))
        return;
    output->adjusted.precision_limited = false; // superseded by this larger error
    diagnostics_add(diagnostics, "precision_limited",
                    arena_copy_string(diagnostics->arena, names[control->output]),
                    "The mean of the control `%s`, %s, appears to be rounded, which may bias the "
                    "estimate by %.2g, so the interval is widened. Specify more digits; if it is "
                    "exact, subtract it inside the model and state a mean of 0.",
                    names[control->control], text_number(control->mean).text, error);
}

void controls_check_means(const Accumulator *accumulator, OutputMean *means,
                          DiagnosticList *diagnostics) {
    const EstimatorConfig *config = accumulator->config;
    for (size_t i = 0; i < config->control_count; i++) {
        const ControlVariate *control = &config->controls[i];
        const SeriesStatistics *observed = &means[control->control].raw;
        Interval plausible = compute_plausible_means(observed);
        if (!(control->mean < plausible.low || control->mean > plausible.high)) {
            adjust_for_rounded_mean(control, &means[control->output], diagnostics);
            continue;
        }
        means[control->output].adjusted.interval = NO_INTERVAL;
        diagnostics_add(diagnostics, "control_mean_mismatch",
                        arena_copy_string(diagnostics->arena, config->outputs[control->output]),
                        "The control `%s` has a stated mean of %s, but this run estimates %.10g "
                        "with an MCSE of %.2g. A wrong mean biases the estimate, so the interval "
                        "is withheld. Correct the mean, or specify more digits.",
                        config->outputs[control->control], text_number(control->mean).text,
                        observed->units.mean, series_get_mcse(observed));
    }
}
