// Quantiles of the Poisson, binomial and negative binomial distributions, one value at a time.
#pragma once

#include "kernels/tables/tables.h"

typedef struct {
    SolverFamily family;
    double mean; // in [0, MAX_COUNT]
    double size; // the binomial's n, or the negative binomial's size; infinite for a Poisson
    double p;    // of a binomial trial; otherwise 0
} CountDistribution;

// Returns P(k + 1) / P(k), for k and k + 1 in the support.
long double count_compute_mass_ratio(const CountDistribution *distribution, double k);

// Returns the smallest k whose distribution function reaches the probability with the given
// `log_odds`, within COUNT_TIE_TOLERANCE. Finite log-odds are clamped to [-700, 700]. It searches
// Rmath's distribution functions from a Cornish-Fisher guess, usually with two calls.
double count_find_quantile(const CountDistribution *distribution, double log_odds);
