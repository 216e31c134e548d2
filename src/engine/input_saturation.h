// Withholds the intervals that depend on digits lost by saturated inputs; see
// distributions/saturation.h. Private to the engine.
#pragma once

#include "engine/outcome.h"
#include "engine/stage.h"

// Estimates how far saturation can bias each output of `result`, which `stage` produced. Where that
// is significant next to the half-width, it withholds the output's intervals and adds the
// diagnostic `input_saturated`, with memory from `arena`. It is deterministic. It does nothing
// unless the model has saturation sites and no external calls; otherwise it takes at most about 50
// ms, or the time of a few evaluations.
void input_saturation_check_result(const Stage *stage, Result *result, Arena *arena);

// Returns whether `output` of `model`, which is not finite at `point`, becomes finite when the
// saturated inputs are perturbed.
bool input_saturation_explains_failure(const StageModel *model, const double *point, size_t output);
