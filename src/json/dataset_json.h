// A dataset as a JSON document and as CSV.
#pragma once

#include "dataset/dataset.h"

// Appends the document of `dataset`, whose owners are `owner_names`.
void dataset_to_json(GString *out, const DatasetInfo *dataset, NameList owner_names);

// Appends the header row of `dataset`.
void dataset_write_csv_header(GString *out, const DatasetInfo *dataset);

// Appends `rows`, the doubles of some rows of `dataset`. A cell that was not a number is "NaN", so
// that no row is empty, and reading the CSV gives the same id.
void dataset_write_csv_rows(GString *out, const DatasetInfo *dataset, GBytes *rows);
