// Converts the accumulated moments of a series into its summary statistics.
#include "stats/intervals/series_statistics.h"

#include <float.h>

#include "stats/intervals/tails.h"

constexpr int ROUNDING_EPSILONS = 4;

static double estimate_evaluation_sd(const EstimatorConfig *config, const SeriesAccumulator *series,
                                     const SampleStatistics *units) {
    if (config->unit != UNIT_NET)
        return hypot(units->sd, units->half_difference_rms);
    double row_variance = moments_get_squared_deviations(&series->rows) / series->rows.count;
    return hypot(sqrt(row_variance) / series->rows.scaling.scale, units->sd / sqrt(units->count));
}

static void measure_series(SeriesStatistics *statistics, size_t index) {
    const EstimatorConfig *config = statistics->accumulator->config;
    const SeriesAccumulator *series = &statistics->accumulator->series[index];
    SampleStatistics units = moments_get_statistics(&series->units);
    if (estimator_has_many_units(config)) {
        units.skewness = 0;
        units.kurtosis = units.sd > 0 ? pow(sample_get_max_z_score(&units), 2) : 0;
    }
    statistics->series = index;
    statistics->units = units;
    statistics->df = units.count - 1;
    statistics->nonzero_count = (double)series->nonzero_count;
    statistics->sd = estimate_evaluation_sd(config, series, &units);
    statistics->range = tails_get_range(statistics->accumulator, index);
    statistics->rounding_error =
        (ROUNDING_EPSILONS * DBL_EPSILON + config->table_error) * hypot(units.mean, statistics->sd);
    // Each term of a net's mean may underflow.
    double underflow_error =
        ROUNDING_EPSILONS * DBL_TRUE_MIN * (double)estimator_count_unit_rows(config);
    statistics->rounding_error = fmax(statistics->rounding_error, underflow_error);
}

static bool is_proved_exact(const EstimatorConfig *config, size_t output, bool substituted) {
    return config->exact && config->exact[output] && !substituted;
}

// A value substituted for a failed evaluation introduces a jump.
static Regularity get_regularity(const EstimatorConfig *config, size_t output, bool substituted) {
    if (!config->regularity)
        return REGULARITY_SMOOTH;
    return substituted ? REGULARITY_JUMPS : config->regularity[output];
}

SeriesStatistics series_statistics_compute(const Accumulator *accumulator, size_t output,
                                           bool substituted) {
    const EstimatorConfig *config = accumulator->config;
    SeriesStatistics statistics = {
        .accumulator = accumulator,
        .output = output,
        .exact = is_proved_exact(config, output, substituted),
        .substituted = substituted,
        .regularity = get_regularity(config, output, substituted),
        .evaluations = (double)accumulator->rows * (double)estimator_count_unit_members(config),
    };
    measure_series(&statistics, output);
    statistics.raw_sd = statistics.sd;
    return statistics;
}

SeriesStatistics series_statistics_apply_controls(const SeriesStatistics *raw) {
    const EstimatorConfig *config = raw->accumulator->config;
    size_t output = raw->output, series = raw->accumulator->final_series[output];
    if (series == output)
        return *raw;
    SeriesStatistics statistics = *raw;
    measure_series(&statistics, series);
    for (size_t i = 0; i < config->control_count; i++) {
        if (config->controls[i].output != output)
            continue;
        size_t control = config->controls[i].control;
        statistics.exact &= is_proved_exact(config, control, raw->substituted);
        statistics.regularity = MAX(statistics.regularity, get_regularity(config, control, false));
    }
    statistics.rounding_error = fmax(statistics.rounding_error, raw->rounding_error);
    statistics.nonzero_count = fmin(statistics.nonzero_count, raw->nonzero_count);
    return statistics;
}

bool series_may_have_unsampled_kink(const SeriesStatistics *statistics) {
    return statistics->regularity > REGULARITY_SMOOTH &&
           statistics->raw_sd > statistics->rounding_error * statistics->evaluations;
}

double series_get_variance_df(const SeriesStatistics *statistics) {
    double count = statistics->units.count;
    double relative_variance = (statistics->units.kurtosis - (count - 3) / (count - 1)) / count;
    return relative_variance > 0 ? fmin(statistics->df, 2 / relative_variance) : statistics->df;
}
