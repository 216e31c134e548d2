// The `sensitivity` field of a spec: a boolean, or an object with `groups` and `order`.
#pragma once

#include "engine/spec.h"
#include "json/reader.h"

// Reads the field into the Spec `out`.
JsonRead json_read_sensitivity;
