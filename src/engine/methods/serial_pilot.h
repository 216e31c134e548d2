// The part of the pilot of `auto` that runs on one thread, with no checkpoints. Its stages are made
// as it goes, so they can evaluate transforms that it has fitted. Private to the engine.
#pragma once

#include "engine/methods/method.h"

// Continues the pilot of `plan`, whose model calls no simulator, after its `completed` stages. Sets
// `outcome->failure` if the plain model fails, and otherwise `outcome->chosen`: to the run or, if
// the remaining stages are long, to an `auto` spec with the best transform, whose stages run on the
// pool. Sets neither if `outcome->stop` becomes true.
void serial_pilot_run(const Plan *plan, StageStates completed, Outcome *outcome);

// Returns an upper bound on the memory of serial_pilot_run for `plan`, which has its first stage.
size_t serial_pilot_get_max_bytes(const Plan *plan);
