// The pilot of the multilevel method, as the functions of a MethodDescriptor. Private to the
// method.
#pragma once

#include "engine/methods/method.h"

enum { MAX_LEVEL_PILOT_STAGE_RUNS = 40 };

// Adds every stage that the pilot may run to `plan`.
bool level_pilot_plan_stages(Plan *plan, const PlanContext *context, Error *error);

// Returns the stage to run after the `completed` ones, or null to end the pilot.
const Stage *level_pilot_choose_stage(const Plan *plan, StageStates completed);

// Sets `outcome->chosen` to the spec with the `terms` that the `completed` stages call for.
void level_pilot_choose_run(const Plan *plan, StageStates completed, Outcome *outcome);
