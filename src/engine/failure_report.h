// Describes the evaluation that failed a job. Private to the engine.
#pragma once

#include "engine/plan_internal.h"
#include "engine/stage_state.h"

// Returns the report of the failure in `state`, a stage of `plan`. It is owned by `arena`.
const FailureReport *failure_report_new(const Plan *plan, const StageState *state, Arena *arena);
