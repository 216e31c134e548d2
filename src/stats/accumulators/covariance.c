// Accumulates sums of products of deviations between series.
#include "stats/accumulators/covariance.h"

#include <math.h>

#include "kernels/kernels.h"

static void track_series(CoMoments *comoments, size_t series) {
    if (comoments->position[series] != SIZE_MAX)
        return;
    comoments->position[series] = comoments->count;
    comoments->series[comoments->count++] = series;
}

void comoments_init(Accumulator *accumulator) {
    const EstimatorConfig *config = accumulator->config;
    CoMoments *comoments = &accumulator->comoments;
    if (accumulator->series_count == 1)
        return;
    comoments->series = g_new(size_t, accumulator->series_count);
    comoments->position = g_new(size_t, accumulator->series_count);
    for (size_t i = 0; i < accumulator->series_count; i++)
        comoments->position[i] = SIZE_MAX;

    for (size_t i = 0;
         estimator_has_covariance(config) && i < estimator_count_reported_outputs(config); i++)
        track_series(comoments, accumulator->final_series[i]);
    for (size_t i = 0; i < config->derived_count; i++) {
        const DerivedOutput *derived = &config->derived[i];
        for (size_t k = derived->argument_count; k-- > 0;)
            track_series(comoments, accumulator->final_series[derived->arguments[k]]);
    }
    for (size_t i = 0; i < config->control_count; i++) {
        if (isnan(config->controls[i].coefficient)) {
            track_series(comoments, accumulator->final_series[config->controls[i].output]);
            track_series(comoments, config->controls[i].control);
        }
    }
    comoments->products = g_new0(double, triangle_size(comoments->count));
    comoments->merge_factors = g_new(MergeFactors, comoments->count);
}

void comoments_clear(CoMoments *comoments) {
    g_free(comoments->series);
    g_free(comoments->position);
    g_free(comoments->products);
    g_free(comoments->merge_factors);
}

// Applies the pairwise update with comoments->merge_factors. If `next` is null, the caller adds the
// products of the second part.
static void merge_products(CoMoments *comoments, const double *next) {
    const MergeFactors *merge_factors = comoments->merge_factors;
    for (size_t i = 0, entry = 0; i < comoments->count; i++) {
        for (size_t j = 0; j < i; j++, entry++) {
            comoments->products[entry] =
                comoments->products[entry] * merge_factors[i].factor * merge_factors[j].factor +
                merge_factors[i].between * merge_factors[j].between;
            if (next)
                comoments->products[entry] +=
                    next[entry] * merge_factors[i].next_factor * merge_factors[j].next_factor;
        }
    }
}

static void comoments_add_block(Accumulator *accumulator) {
    const SumKernels *kernel = kernels_get_active()->sums;
    CoMoments *comoments = &accumulator->comoments;
    if (comoments->count < 2)
        return;
    for (size_t i = 0; i < comoments->count; i++) {
        size_t series = comoments->series[i];
        comoments->merge_factors[i] = moments_get_merge_factors(
            &accumulator->series[series].units, &accumulator->blocks[series].moments);
    }
    merge_products(comoments, nullptr);

    // A block is measured with the scaling of the merged result, so its products need no factor.
    size_t count = accumulator->blocks[0].moments.count;
    if (count == 1)
        return;
    if (!accumulator->centred)
        accumulator->centred =
            g_aligned_alloc0(comoments->count * BLOCK_POINTS, sizeof(double), BLOCK_ALIGNMENT);
    for (size_t i = 0; i < comoments->count; i++) {
        const SeriesBlock *block = &accumulator->blocks[comoments->series[i]];
        kernel->centre_column(block->values, block->mirrors, count, block->moments.scaling,
                              block->moments.sums.powers[0] / count,
                              accumulator->centred + i * BLOCK_POINTS);
    }
    kernel->add_products(accumulator->centred, comoments->count, count, comoments->products);
}

void comoments_merge(Accumulator *accumulator, const Accumulator *next) {
    CoMoments *comoments = &accumulator->comoments;
    for (size_t i = 0; i < comoments->count; i++) {
        size_t series = comoments->series[i];
        comoments->merge_factors[i] = moments_get_merge_factors(&accumulator->series[series].units,
                                                                &next->series[series].units);
    }
    merge_products(comoments, next->comoments.products);
}

double comoments_get_correlation(const Accumulator *accumulator, size_t first, size_t second) {
    if (first == second)
        return 1;
    size_t i = MAX(accumulator->comoments.position[first], accumulator->comoments.position[second]);
    size_t j = MIN(accumulator->comoments.position[first], accumulator->comoments.position[second]);
    double norm_product = sqrt(moments_get_squared_deviations(&accumulator->series[first].units)) *
                          sqrt(moments_get_squared_deviations(&accumulator->series[second].units));
    double correlation =
        norm_product > 0 ? accumulator->comoments.products[triangle_size(i) + j] / norm_product : 0;
    return CLAMP(correlation, -1, 1);
}

void accumulator_merge_block_units(Accumulator *accumulator) {
    comoments_add_block(accumulator);
    for (size_t i = 0; i < accumulator->series_count; i++) {
        moments_merge(&accumulator->series[i].units, &accumulator->blocks[i].moments);
        accumulator->series[i].checksum += accumulator->blocks[i].checksum;
    }
}
