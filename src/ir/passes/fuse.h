// Fusion of products into sums. It is the one pass that changes bits, so it defines a run's values.
//
// Whether a sum is fused depends only on the kinds of its two operands, never on use counts or on
// the order of nodes. So adding an output to a model does not change the bits of another output.
//
// A difference is fused only if its product is exact, and a sum with a negation never. The other
// operand may equal the rounded product p, as in p - min(p, cap), and the result must then be 0.
#pragma once

#include "ir/rewriter.h"

// The RewriteRule that turns a * b + c into OP_FMA, and copies every other node. In a sum of two
// products it fuses the second. `context` is unused.
NodeId fuse_node(Rewriter *rewriter, NodeId id, void *context);

// Returns a new graph with the fused form of the `roots` of `graph`, and writes their
// nodes in it to `fused_roots`, which may be `roots`. The caller frees the graph.
Graph *graph_fuse(const Graph *graph, const NodeId *roots, size_t root_count, NodeId *fused_roots);
