// The target half-width of `auto`. Private to the engine.
#pragma once

#include "engine/outcome.h"

// Returns the half-width that `target` allows for a mean whose absolute value is `magnitude`.
double target_get_half_width(const Target *target, double magnitude);

// Appends a `target_not_met` diagnostic to `result` for each output that `is_targeted` and whose
// mean, quantiles or shortfalls have an interval wider than `target` allows. `arena` owns the new
// diagnostics.
void target_check_result(const Target *target, const bool *is_targeted, Result *result,
                         Arena *arena);
