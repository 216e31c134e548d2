// The accumulators of a reverse sweep. The adjoint of a node is the derivative of the root by that
// node; it is the sum of the contributions from the node's users.
//
// Inside a reversed loop, the adjoint of a node from outside the loop becomes a carried value. The
// contributions to an array's elements are deferred, so that all are applied in place.
#pragma once

#include "ir/graph.h"

typedef struct Adjoints Adjoints;

// Returns zero adjoints for the present nodes of `graph`, which must outlive them.
Adjoints *adjoints_new(Graph *graph);

// Frees `adjoints`, which may be null.
void adjoints_free(Adjoints *adjoints);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Adjoints, adjoints_free)

// Adds `contribution`, of the same length, to the adjoint of `node`.
void adjoints_add(Adjoints *adjoints, NodeId node, NodeId contribution);

// Adds `weight` * `contribution` to the adjoint of the scalar `node`.
void adjoints_add_weighted(Adjoints *adjoints, NodeId node, double weight, NodeId contribution);

// Adds the scalar `contribution` to element `index` of the adjoint of the array `node`. Where
// `contribution` is 0, `index` need not be valid.
void adjoints_add_element(Adjoints *adjoints, NodeId node, NodeId index, NodeId contribution);

// Returns whether the adjoint of `node` has received any contribution.
bool adjoints_is_nonzero(const Adjoints *adjoints, NodeId node);

// Returns the adjoint of `node`, and resets it to zero.
NodeId adjoints_take(Adjoints *adjoints, NodeId node);

// Declares that the open loop `reversed` is the reversal of the loop `source`, or of no loop
// if that is NO_LOOP.
void adjoints_begin_loop(Adjoints *adjoints, LoopId source, LoopId reversed);

// Ends the innermost reversed loop with graph_end_loop, and makes the final adjoints of the nodes
// outside it current.
void adjoints_end_loop(Adjoints *adjoints, NodeId guard, NodeId exit);
