// Iteration over the elements of a sampling statement.
#pragma once

#include "distributions/context.h"

// Returns the value of the element at `row` and `column`, whose probability is `u`.
typedef NodeId ElementSampler(SamplingContext *context, ElementIndex row, ElementIndex column,
                              Probability u, void *data);

// Fills `context->values` by calling `sample` with `data`, and guards each value by the conditions
// that were present before or that its call adds. If `unrolls_columns`, `column` is always
// constant.
void sampling_sample_elements(SamplingContext *context, bool unrolls_columns,
                              ElementSampler *sample, void *data);
