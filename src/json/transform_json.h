// The spec's `transform` in JSON: {"steps": [{"kind", ...parameters}], "centers": [...]}. The
// members of a step come from its TransformKind.
#pragma once

#include "engine/transforms/transform.h"
#include "json/reader.h"

// Reads a Transform. Each parameter gets the rank that its kind declares. transform_check then
// checks the values against the model.
JsonRead json_read_transform;
