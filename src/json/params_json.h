// The `params` of a spec as JSON: numbers, lists and matrices, or references to datasets.
#pragma once

#include "engine/spec.h"
#include "json/reader.h"

// Reads an object of params into the Spec `out`, sorted by name.
JsonRead json_read_params;

// Checks that `value` is valid for a param. Sets `dataset_id` to the dataset that it refers to, or
// to null.
bool json_check_param(const JsonReader *reader, const Json *value, const char **dataset_id);

// Adds the params of the JSON object `text` to `spec`, in place of any of the same names.
bool spec_override_params(Spec *spec, const char *text, Error *error);
