// Lets the code that compiled a model add outputs to its graph, before any other thread uses it.
#pragma once

#include "ir/regions.h"
#include "language/model.h"

// Returns the graph of `model`, to which nodes may be appended.
Graph *model_get_mutable_graph(Model *model);

// Returns a new set of the nodes that choose the knots of an interpolation and have no other use.
// Each is discontinuous, but the interpolated value is not.
GHashTable *model_find_interpolation_nodes(const Model *model);

// Replaces the output nodes of `model` by the `count` `nodes`. The first ones equal its present
// outputs, hidden ones included, and the others become further hidden outputs.
void model_extend_outputs(Model *model, const NodeId *nodes, size_t count);

// Returns the output nodes of `model` before any extension. ModelInfo.saturation_sites are among
// the nodes that these need.
NodeList model_get_lowered_outputs(const Model *model);
