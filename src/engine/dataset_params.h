// Params whose values are columns of a dataset. A protocol holds only the reference. Whoever plans
// the spec first binds the values: from the store, from a CSV file or from a cluster's directory.
#pragma once

#include "engine/spec.h"

enum { DATASET_ID_LENGTH = 64 }; // in lower-case hexadecimal digits

// The spec's `params` has an element of the same name, which has no values until they are bound.
struct DatasetParam {
    const char *name, *dataset_id;
    NameList columns;
    bool is_matrix; // it has one row per row of the dataset; otherwise it is a vector
    GBytes *values; // doubles, by rows; null until bound. Copies of the spec share them.
};

// Returns whether `text` has the form of a dataset's id.
bool dataset_id_is_valid(const char *text);

// Returns the dataset param of `spec` that is called `name`, or null.
const DatasetParam *spec_find_dataset_param(const Spec *spec, const char *name);

// Binds the dataset param `index` of `spec`. Takes ownership of `values`, which has whole rows.
void spec_bind_dataset_param(Spec *spec, size_t index, GBytes *values);

// Returns the id of the dataset of each dataset param of `spec`. `arena` owns the list and its
// text.
NameList spec_list_dataset_ids(const Spec *spec, Arena *arena);

// Returns the total size of the bound values of `spec`.
size_t spec_get_dataset_bytes(const Spec *spec);

// Fails if any dataset param of `spec` is not bound.
bool spec_check_datasets_bound(const Spec *spec, Error *error);
