// Fits the missing coefficients of controls on a tuning stage. Private to the engine.
#pragma once

#include "engine/methods/method.h"

// Returns the minimum number of units on which the missing coefficients of `spec` may be fitted,
// or 0 if none is missing.
uint64_t control_fitting_get_min_units(const Spec *spec);

// Returns a tuning stage that fits the missing coefficients of `spec` for the estimating stage
// `run`, which has a point set.
Stage control_fitting_make_stage(const Spec *spec, const Stage *run);

// Sets the missing coefficients of `spec` to those fitted on `state`, or to 0 if that is null.
void control_fitting_apply(Spec *spec, const StageState *state);
