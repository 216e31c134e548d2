// Activity analysis, which both modes of differentiation start with. A node is active if its
// derivative by the variables may be nonzero.
#pragma once

#include "ir/passes/differentiate.h"

// Returns whether each node that `roots` need is active, indexed by NodeId; the caller frees the
// array with g_free. Returns null and sets `error` if the result of a simulator is active.
bool *graph_find_active_nodes(const Graph *graph, const NodeId *roots, size_t root_count,
                              const DerivativeVariables *variables, Error *error);

// Returns false and sets `error` if a derivative has exhausted `graph`.
bool graph_check_derivative_size(const Graph *graph, Error *error);
