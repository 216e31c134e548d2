// Computes the result of a run from its accumulator: estimates, intervals and diagnostics.
#pragma once

#include "base/arena.h"
#include "stats/accumulators/accumulator.h"
#include "stats/region_search.h"

// The uncertainty of one output's variance, from which a pilot sizes a run. A value that cannot be
// computed is NaN.
typedef struct {
    Interval variance_ratio; // at the configured confidence
    // An upper confidence bound on the standard deviation of a unit's value: 0 if the output is
    // exact, and infinite if its interval is withheld.
    double unit_sd_bound;
    double unit_sd, variance_df; // the estimate behind that bound, and its degrees of freedom
} VarianceBounds;

typedef struct {
    const Estimate *outputs;               // the reported outputs, then the derived outputs
    const VarianceBounds *variance_bounds; // one per element of `outputs`
    size_t output_count;
    const double *covariance; // of the estimates, row-major; null above MAX_COVARIANCE_OUTPUTS
    const Diagnostic *diagnostics;
    size_t diagnostic_count;
    const char *digest; // a hash of every unit's bits
} EstimatorResult;

// Returns the result of `accumulator`, which must hold every row of the run. `substituted_units`
// counts the units that contain an `on_failure.value`. `arena` owns the result and its strings.
// `search`, if not null, finds what the run missed.
EstimatorResult estimator_compute_searched_result(const Accumulator *accumulator,
                                                  uint64_t substituted_units,
                                                  const RegionSearch *search, Arena *arena);

// As estimator_compute_searched_result, from the run's own values alone.
static inline EstimatorResult estimator_compute_result(const Accumulator *accumulator,
                                                       uint64_t substituted_units, Arena *arena) {
    return estimator_compute_searched_result(accumulator, substituted_units, nullptr, arena);
}

// Returns an upper bound on the memory that estimator_compute_result uses for `config`, in its
// arena and temporarily, apart from the search.
size_t estimator_get_result_bytes(const EstimatorConfig *config);

// Writes one finite coefficient per control to `coefficients`: the configured one if there is one,
// and otherwise the least-squares coefficient over the units. `accumulator` must be complete.
void estimator_fit_controls(const Accumulator *accumulator, double *coefficients);
