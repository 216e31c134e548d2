// Loads the values of a spec's dataset params from the store.
#pragma once

#include "store/datasets.h"

// The graph holds this many constants for each step of `[limits] steps`.
enum { DATASET_VALUES_PER_STEP = 8 };

// Checks the dataset params of `spec`, and sets `value_count` to their total size. That may be at
// most what `max_steps` allows. May block.
bool spec_measure_datasets(const Spec *spec, Store *store, uint64_t max_steps,
                           uint64_t *value_count, Error *error);

// Binds the dataset params of `spec` that are not yet bound. May block.
bool spec_load_datasets(Spec *spec, Store *store, Error *error);

// Fails with the error for a spec that refers to the missing dataset `id`.
bool fail_dataset_missing(const char *id, Error *error);
