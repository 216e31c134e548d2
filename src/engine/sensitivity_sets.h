// The sets of inputs that have Sobol' indices. A *factor* is an independent element of an input, or
// a whole input that is a path or a correlated vector. Each factor is in one primary set: its
// group, or a set of its own. Inputs that depend on one another form further sets, and second-order
// indices add the union of each two primary sets. Private to the engine.
#pragma once

#include "engine/outcome.h"
#include "stats/config.h"

typedef struct SensitivitySets SensitivitySets;

// Resolves the `sensitivity` of `spec` against `model`, and sets the members of `config` for it.
// Returns the sets, which the spec's arena owns, or null after an error.
const SensitivitySets *sensitivity_sets_resolve(const Spec *spec, const Model *model,
                                                EstimatorConfig *config, Error *error);

// Returns whether the model's `coordinate` belongs to `set`, an index below
// EstimatorConfig.sensitivity_count.
bool sensitivity_sets_contain(const SensitivitySets *sets, size_t set, uint32_t coordinate);

// Returns the number of sets of dependent inputs, which the spec did not request.
size_t sensitivity_sets_count_dependent(const SensitivitySets *sets);

// Appends a `dependent_inputs` diagnostic, owned by `arena`, for each of those sets to `result`.
void sensitivity_sets_diagnose(const SensitivitySets *sets, Result *result, Arena *arena);
