// Automatic differentiation, forward and reverse, by parameters and by coordinates. Both modes
// append nodes to the graph, so a derivative runs on any backend and can be differentiated again.
//
// A derivative is that of the path that a lane takes: conditions, indices, iteration counts and
// discrete draws count as constants. It passes through loops, arrays and quantile functions, but
// not through a simulator.
#pragma once

#include "base/error.h"
#include "ir/graph.h"

// The variables of a differentiation, of which there is at least one: the first `parameter_count`
// run-time parameters, which include whole arrays, and then the coordinates. A direction or a
// gradient is a top-level array node with one element per variable.
typedef struct {
    uint32_t parameter_count;
    uint32_t dimension; // the number of coordinates; 0 to hold them constant
} DerivativeVariables;

// Forward mode: writes to derivatives[k] the derivative of roots[k] along `direction`. Replaces
// `roots` by equal nodes that share their loops with the derivatives. The run-time memory does not
// depend on a trip count. Fails if a root depends on the variables through a simulator, or if the
// graph is exhausted.
bool graph_differentiate_forward(Graph *graph, NodeId *roots, size_t root_count,
                                 const DerivativeVariables *variables, NodeId direction,
                                 NodeId *derivatives, Error *error);

// Reverse mode: writes the `gradient` of the scalar `*root`, at a cost that is a small multiple of
// one evaluation. Replaces `*root` by an equal node that shares its loops with the gradient. At run
// time it stores carried and expensive values for every iteration of a loop. Fails as
// graph_differentiate_forward does.
bool graph_differentiate_reverse(Graph *graph, NodeId *root, const DerivativeVariables *variables,
                                 NodeId *gradient, Error *error);
