// Resolves the fields of a spec that name a model's inputs and outputs. Private to the engine.
#pragma once

#include "engine/stage_model.h"

// Resolves `mirror`, `controls`, `derived`, `quantiles`, `sensitivity` and `target` of `spec`
// against `model`, which was compiled from `source`, and fills in the rest of `model`. Writes every
// input's mirror to `spec`, whose arena owns the allocations.
bool estimator_config_resolve(StageModel *model, Spec *spec, const ModelSource *source,
                              const Limits *limits, Error *error);
