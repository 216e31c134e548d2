// Computes the statistics and control fit of every output.
#include "stats/intervals/means.h"

#include "stats/accumulators/covariance.h"
#include "stats/intervals/controls.h"

double error_covariance(const Accumulator *accumulator, ErrorSum first, ErrorSum second) {
    double covariance = 0;
    for (const ErrorTerm *a = first.terms; a < first.terms + first.count; a++)
        for (const ErrorTerm *b = second.terms; b < second.terms + second.count; b++)
            covariance += a->weight * b->weight *
                          comoments_get_correlation(accumulator, a->series, b->series);
    return covariance;
}

OutputMean *means_compute(const Accumulator *accumulator, bool substituted, Arena *arena) {
    const EstimatorConfig *config = accumulator->config;
    OutputMean *means = ARENA_NEW(arena, OutputMean, config->output_count);
    ErrorTerm *terms = ARENA_NEW(arena, ErrorTerm, config->output_count);
    for (size_t i = 0; i < config->output_count; i++) {
        means[i].raw = series_statistics_compute(accumulator, i, substituted);
        means[i].final = series_statistics_apply_controls(&means[i].raw);
        terms[i] = (ErrorTerm){accumulator->final_series[i], 1};
        means[i].error = (ErrorSum){&terms[i], series_get_mcse(&means[i].final) > 0};
    }
    for (size_t i = 0; i < config->output_count; i++)
        controls_apply_fit(accumulator, means, i, arena);
    return means;
}
