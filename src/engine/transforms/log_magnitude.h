// The logarithm of an output's factors of constant sign. It does not underflow far from a peak, and
// a moment such as x * likelihood has the likelihood's.
#pragma once

#include "language/model.h"

// Adds that logarithm for `output` of `model` to the new `graph`, and returns it. Sets
// `*has_exponential` to whether a factor is an exponential.
NodeId log_magnitude_make(const ModelInfo *model, size_t output, Graph *graph,
                          bool *has_exponential);
