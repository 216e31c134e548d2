// Combines the terms of a multilevel run into its result. Private to the method.
#pragma once

#include "engine/stage_state.h"

// Returns the result of `plan`, whose `completed` stages are its terms. `outcome` owns it.
Result *level_result_compute(const Plan *plan, StageStates completed, const Outcome *outcome);
