// Checks the fields of a spec that do not depend on its model, and fills in their defaults.
#pragma once

#include "engine/spec.h"

// Checks `spec` and sets its defaults, including a random seed. `method_fields` has the FIELD_BIT
// of each method-specific field that applies to its method.
bool spec_check_and_complete(Spec *spec, uint32_t method_fields, Error *error);
