// Reads the hidden outputs of a Weighting.
#include "stats/intervals/weighting.h"

#include "stats/accumulators/row_sample.h"
#include "stats/intervals/classical.h"
#include "stats/intervals/diagnostics.h"

static SampleStatistics get_row_statistics(const Accumulator *accumulator, size_t output) {
    return moments_get_statistics(&accumulator->series[output].rows);
}

static double get_mean(const Accumulator *accumulator, size_t output) {
    return moments_get_statistics(&accumulator->series[output].units).mean;
}

// With w the weight, d the deviation from the center and m the mean of w d, the mean of
// w (d - m)^2 is that of w d^2, minus m^2 (2 - the mean of w).
double weighting_estimate_sd(const Accumulator *accumulator, size_t output) {
    const EstimatorConfig *config = accumulator->config;
    if (config->exact && config->exact[output])
        return 0;
    SampleStatistics deviations =
        get_row_statistics(accumulator, estimator_get_deviation_output(config, output));
    double rms = hypot(deviations.mean, deviations.sd);
    if (!(rms > 0))
        return 0;
    double mean = (get_mean(accumulator, output) - config->weighting->centers[output]) / rms;
    double mean_weight = get_mean(accumulator, estimator_get_weight_output(config));
    return rms * sqrt(fmax(1 - mean * mean * (2 - mean_weight), 0));
}

// Returns the greatest observed deviation of the reported `output` from its center.
static double get_max_deviation(const Accumulator *accumulator, size_t output) {
    const EstimatorConfig *config = accumulator->config;
    SampleStatistics values =
        get_row_statistics(accumulator, estimator_get_unweighted_output(config, output));
    double center = config->weighting->centers[output];
    return fmax(fabs(values.high - center), fabs(values.low - center));
}

// Returns the first-order effect on a derived value of `errors` in the reported `outputs`.
static double propagate_errors(const DerivedOutput *derived, const Estimate *outputs,
                               const double *errors) {
    size_t count = derived->argument_count;
    g_autofree double *means = g_new0(double, (count + 2) * count + 1);
    double *gradient = means + count, error = 0;
    for (size_t i = 0; i < count; i++)
        means[i] = outputs[derived->arguments[i]].estimate;
    derived->evaluate(derived->context, means, gradient, gradient + count);
    for (size_t i = 0; i < count; i++)
        error += fabs(gradient[i]) * errors[derived->arguments[i]];
    return error;
}

void weighting_widen_intervals(const Accumulator *accumulator, double excluded_probability,
                               EstimatorResult *result, Arena *arena) {
    const EstimatorConfig *config = accumulator->config;
    double probability = excluded_probability + config->weighting->unresolved_probability;
    if (probability == 0)
        return;
    g_autoptr(GArray) items = g_array_new(false, false, sizeof(Diagnostic));
    g_array_append_vals(items, result->diagnostics, result->diagnostic_count);
    DiagnosticList diagnostics = {config, arena, items};
    if (excluded_probability > 0)
        diagnostics_add(&diagnostics, "excluded_evaluations", nullptr,
                        "The transform reached inputs at which the model fails. They have a "
                        "probability of about %.2g, so a run of this size without the transform "
                        "would probably not reach them. They are excluded, and the intervals allow "
                        "for any observed value there. Correct the model, or set "
                        "`on_failure.value`.",
                        excluded_probability);
    Estimate *outputs = arena_copy(arena, result->outputs, result->output_count, sizeof *outputs);
    size_t reported_count = estimator_count_reported_outputs(config);
    g_autofree double *errors = g_new(double, reported_count);
    for (size_t i = 0; i < result->output_count; i++) {
        double error;
        if (i < reported_count)
            error = errors[i] =
                outputs[i].exact ? 0 : probability * get_max_deviation(accumulator, i);
        else
            error = propagate_errors(&config->derived[i - reported_count], outputs, errors);
        if (interval_add_error(&outputs[i].interval, error) && excluded_probability == 0)
            diagnostics_add(&diagnostics, "precision_limited", outputs[i].name,
                            "An input is computed from a uniform number, which cannot resolve a "
                            "probability below %.2g, so the interval is widened by %.2g. To narrow "
                            "it, write that input as a function of a normal one.",
                            probability, error);
    }
    result->outputs = outputs;
    result->diagnostics = arena_copy(arena, items->data, items->len, sizeof(Diagnostic));
    result->diagnostic_count = items->len;
}

size_t weighting_count_kept_rows(size_t reported_count) {
    return row_sample_get_max_rows(reported_count + 1);
}

void weighting_copy_rows(const Accumulator *accumulator, double *values) {
    const RowSegments *sample = &accumulator->row_sample;
    g_assert(sample->count == accumulator->rows);
    for (size_t row = 0; row < sample->count; row++) {
        const double *record = sample->records + row * sample->width;
        for (size_t k = 0; k + 1 < sample->width; k++)
            *values++ = record[sample->width - 1] > 0 ? record[k] : NAN;
    }
}
