// Finds the inputs of a model whose values depend on one another, because the arguments of one's
// distribution are computed from another.
#pragma once

#include "language/model.h"

// Returns, for each of ModelInfo.inputs, the first input of its connected component under that
// dependence. Whether a statement is executed does not count as a dependence. The time is nearly
// linear in the size of the graph. The caller frees the array with g_free.
uint32_t *model_find_dependent_inputs(const Model *model);
