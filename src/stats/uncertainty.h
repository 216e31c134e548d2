// The error of a sum of independent estimates, each of which has an interval of its own.
//
// Standard errors add in quadrature, and degrees of freedom combine by the Welch-Satterthwaite
// formula. Each end of an interval is converted to the standard error that a t interval would need
// to reach it, and those add in quadrature too: the method of variance estimates recovery (Zou and
// Donner, 2008). So a sum of t intervals gives Welch's interval, and a term whose interval was
// widened on one side widens that side of the sum.
#pragma once

#include "stats/estimate.h"

// Zero describes an exact value.
typedef struct {
    double mcse, df;
    double below, above; // the standard errors that the interval's ends imply; NaN if it has none
} Uncertainty;

// Returns the uncertainty of `estimate`, whose interval has the two-sided `confidence`.
Uncertainty uncertainty_from_estimate(const Estimate *estimate, double confidence);

// Returns the uncertainty of `factor` times the estimate. A `factor` of 0 gives zero.
Uncertainty uncertainty_scale(Uncertainty uncertainty, double factor);

// Returns the uncertainty of the sum of two independent estimates.
Uncertainty uncertainty_add(Uncertainty first, Uncertainty second);

// Returns the interval around `centre` at the two-sided `confidence`, or NO_INTERVAL.
Interval uncertainty_get_interval(Uncertainty uncertainty, double centre, double confidence);
