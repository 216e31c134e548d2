// The `gradient` of a spec. The derivative of each mean by each param is itself the mean of a
// further output of the model's graph, so every backend and method estimates it as any other.
#pragma once

#include "engine/spec.h"

// Checks the `gradient` of `spec` against its other fields, before its model is compiled with those
// params as run-time params.
bool gradient_check_spec(const Spec *spec, Error *error);

// Returns the name of each element of the params in `gradient`, such as "w[0]", owned by the spec.
NameList gradient_list_params(const Spec *spec);

// Appends to `model`, as hidden outputs, the derivatives of each reported output in turn by each
// run-time parameter. `text` is the model's text, for the excerpt of an error. Fails, with the
// line, where an unbiased derivative cannot be built.
bool gradient_extend_model(Model *model, const char *text, const Limits *limits, Error *error);
