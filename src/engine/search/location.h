// Says where a region is, in the model's own inputs. Private to the engine.
#pragma once

#include "engine/search/search.h"
#include "engine/stage_model.h"

// Returns a phrase such as "near load = 7.4, resistance = 7.3": the inputs that distinguish
// `region` of the integrand of `model` most, at its heaviest point. It is owned by `arena`.
const char *location_describe_region(const StageModel *model, const SearchRegion *region,
                                     Arena *arena);
