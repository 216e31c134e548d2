// Co-moments between series, accumulated only for the series whose covariance the result needs.
// Merging uses the pairwise update of Chan, Golub and LeVeque.
#pragma once

#include "stats/accumulators/state.h"

// Selects the series to track, and allocates accumulator->comoments.
void comoments_init(Accumulator *accumulator);

// Frees the arrays of `comoments`.
void comoments_clear(CoMoments *comoments);

// Merges the units measured in accumulator->blocks into the co-moments and the series' moments.
void accumulator_merge_block_units(Accumulator *accumulator);

// Merges the co-moments of `next`. Call it before merging the series' own moments.
void comoments_merge(Accumulator *accumulator, const Accumulator *next);

// Returns the correlation between the units of two tracked series; 0 if either has zero variance.
double comoments_get_correlation(const Accumulator *accumulator, size_t first, size_t second);

// Returns whether the result includes the covariance matrix of its estimates.
static inline bool estimator_has_covariance(const EstimatorConfig *config) {
    return estimator_count_reported_outputs(config) + config->derived_count <=
           MAX_COVARIANCE_OUTPUTS;
}
