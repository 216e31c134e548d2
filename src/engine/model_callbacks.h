// Adapts a compiled model and its derived expressions to the callbacks that src/stats accepts.
#pragma once

#include "base/arena.h"
#include "engine/stage_model.h"
#include "language/formula.h"
#include "stats/config.h"

// Returns the regularity of each output of `model`, allocated in `arena`.
const Regularity *regularity_from_model(const StageModel *model, Arena *arena);

// Returns the derived output that evaluates `formula`. `name` and `formula` must outlive it.
DerivedOutput derived_output_from_formula(const char *name, const Formula *formula);
