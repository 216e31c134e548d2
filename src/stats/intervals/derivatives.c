// A derivative's interval is that of its own series, with a floor for its numerical error.
#include "stats/intervals/derivatives.h"

#include "stats/intervals/classical.h"

// Of the roots of branches, and of the central differences by the shape of a distribution.
constexpr double DERIVATIVE_RELATIVE_ERROR = 1e-6;

// Where a jump is integrated in closed form, as for a digital option, every evaluation has the same
// derivative. Then only a region that no evaluation reached can change the mean: its probability
// has the binomial bound, and the derivative there is taken to differ by its own size.
static Interval bound_constant_derivative(const SeriesStatistics *series, double confidence) {
    double probability = binomial_interval(0, series->evaluations, confidence).high;
    return interval_from_half_width(series->units.mean, fabs(series->units.mean) * probability);
}

static Interval compute_interval(const OutputMean *mean, DiagnosticList *diagnostics) {
    const EstimatorConfig *config = diagnostics->config;
    const SeriesStatistics *series = &mean->final;
    double error = DERIVATIVE_RELATIVE_ERROR * fabs(series->units.mean);
    Interval interval = mean->adjusted.interval;
    if (series->exact)
        return interval_hull(interval, interval_from_half_width(series->units.mean, error));
    if (series->units.sd < error && !interval_is_defined(interval))
        interval = bound_constant_derivative(series, config->confidence);
    else if (series->sd >= error)
        diagnose_adjustments(diagnostics,
                             arena_copy_string(diagnostics->arena, config->outputs[series->output]),
                             series, &mean->adjusted);
    interval_add_error(&interval, error);
    return interval;
}

void derivatives_estimate_gradient(const OutputMean *means, size_t output, Estimate *estimate,
                                   DiagnosticList *diagnostics) {
    const EstimatorConfig *config = diagnostics->config;
    const size_t count = config->gradient_count;
    if (count == 0)
        return;
    means += estimator_count_model_outputs(config) -
             (estimator_count_reported_outputs(config) - output) * count;
    DerivativeEstimate *gradient = ARENA_NEW(diagnostics->arena, DerivativeEstimate, count);
    for (size_t i = 0; i < count; i++)
        gradient[i] = (DerivativeEstimate){
            .param = arena_copy_string(diagnostics->arena, config->gradient_params[i]),
            .estimate = means[i].final.units.mean,
            .mcse = series_get_mcse(&means[i].final),
            .interval = compute_interval(&means[i], diagnostics),
        };
    estimate->gradient = gradient;
    estimate->gradient_count = count;
}
