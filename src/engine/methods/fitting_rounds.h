// Fits a mixture to a rare event of a model that calls a simulator or a client. Its values arrive
// only through a plan, so each round is a plan of its own: an `auto` protocol with the round's
// mixture as its `transform`, and with `frozen.fitting_round`. So a round resumes, and stores its
// answers, as any pilot does. Private to the engine.
#pragma once

#include "engine/methods/method.h"

// The method of a protocol that has `frozen.fitting_round`. It chooses the next round or, after the
// last, an `auto` spec that sizes the run.
extern const MethodDescriptor fitting_round_method;

// Returns whether the pilot of `plan` should continue with rounds: it is the job's first, calls an
// external evaluator, and its first stage, the only `completed` one, shows a rare event.
bool fitting_rounds_should_start(const Plan *plan, StageStates completed);

// Sets `outcome->chosen` to the first round. Requires fitting_rounds_should_start.
void fitting_rounds_choose_first(const Plan *plan, StageStates completed, Outcome *outcome);
