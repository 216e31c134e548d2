// The derivative rule of each operation, as nodes. The rules are exact, up to the rounding of the
// nodes that they make. At a kink a rule gives a one-sided derivative, and at a jump it ignores the
// jump.
#pragma once

#include "ir/graph.h"

// Returns whether the scalar `node` (an operation, a function or a requirement) can have a nonzero
// partial derivative by its operand `index`.
bool node_has_partial(const Node *node, unsigned index);

// Returns `change` times the partial derivative of `node` by its operand `index`, which
// node_has_partial accepts. `operands` and `value` are the nodes of its operands and of its value
// in `graph`. Where `change` is 0 so is the result, even if the partial derivative is not finite: a
// discarded branch cannot make a derivative NaN.
NodeId apply_partial(Graph *graph, const Node *node, const NodeId *operands, NodeId value,
                     unsigned index, NodeId change);

// Returns the digamma function of `x`, by the recurrence to x + 10 and the asymptotic series there,
// and by reflection for x < 0. For x > 0 the error is below 1e-14 * max(1, |value|).
NodeId make_digamma(Graph *graph, NodeId x);
