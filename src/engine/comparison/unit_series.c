// Buffers rows into the blocks that an accumulator takes.
#include "engine/comparison/unit_series.h"

#include <math.h>

#include "kernels/kernels.h"
#include "stats/estimator.h"

struct UnitSeries {
    EstimatorConfig config;
    Accumulator *accumulator;
    double *blocks;   // BLOCK_POINTS values for each output
    double **columns; // the start of each
    size_t buffered_count;
    bool *has_non_finite; // per output
};

static EstimatorConfig make_config(const char *const *names, size_t output_count,
                                   uint64_t unit_count, double confidence) {
    return (EstimatorConfig){.unit = UNIT_SAMPLE,
                             .units = unit_count,
                             .confidence = confidence,
                             .outputs = names,
                             .output_count = output_count};
}

UnitSeries *unit_series_new(const char *const *names, size_t output_count, uint64_t unit_count,
                            double confidence) {
    UnitSeries *series = g_new(UnitSeries, 1);
    *series = (UnitSeries){
        .config = make_config(names, output_count, unit_count, confidence),
        .blocks = g_aligned_alloc0(output_count * BLOCK_POINTS, sizeof(double), BLOCK_ALIGNMENT),
        .columns = g_new(double *, output_count),
        .has_non_finite = g_new0(bool, output_count),
    };
    series->accumulator = accumulator_new(&series->config, 0);
    for (size_t i = 0; i < output_count; i++)
        series->columns[i] = series->blocks + i * BLOCK_POINTS;
    return series;
}

void unit_series_free(UnitSeries *series) {
    if (!series)
        return;
    accumulator_free(series->accumulator);
    g_aligned_free(series->blocks);
    g_free(series->columns);
    g_free(series->has_non_finite);
    g_free(series);
}

size_t unit_series_get_max_bytes(const char *const *names, size_t output_count,
                                 uint64_t unit_count) {
    EstimatorConfig config = make_config(names, output_count, unit_count, 0.95);
    return accumulator_get_max_bytes(&config, unit_count) + estimator_get_result_bytes(&config) +
           output_count * (BLOCK_POINTS + 2) * sizeof(double);
}

static void flush_rows(UnitSeries *series) {
    if (series->buffered_count > 0)
        accumulator_add_rows(series->accumulator, series->columns, series->buffered_count);
    series->buffered_count = 0;
}

void unit_series_add_row(UnitSeries *series, const double *values) {
    for (size_t i = 0; i < series->config.output_count; i++) {
        bool is_finite = isfinite(values[i]);
        series->has_non_finite[i] |= !is_finite;
        series->columns[i][series->buffered_count] = is_finite ? values[i] : 0;
    }
    if (++series->buffered_count == BLOCK_POINTS)
        flush_rows(series);
}

const Uncertainty *unit_series_finish(UnitSeries *series, Arena *arena) {
    flush_rows(series);
    g_autoptr(Arena) scratch = arena_new();
    EstimatorResult result = estimator_compute_result(series->accumulator, 0, scratch);
    Uncertainty *uncertainties = ARENA_NEW(arena, Uncertainty, series->config.output_count);
    for (size_t i = 0; i < series->config.output_count; i++)
        uncertainties[i] =
            series->has_non_finite[i]
                ? (Uncertainty){NAN, 0, NAN, NAN}
                : uncertainty_from_estimate(&result.outputs[i], series->config.confidence);
    return uncertainties;
}
