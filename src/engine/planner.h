// Plans a spec with an explicit method. Private to the engine and its tests.
#pragma once

#include "engine/methods/method.h"

// As plan_new, but with `method` in place of the descriptor that `spec->method` selects.
Plan *plan_new_with_method(Spec *spec, const MethodDescriptor *method, const PlanContext *context,
                           Error *error);
