// Margins. The margin of an operation is a value that is 0 exactly where the operation has a kink,
// a jump or a pole: a - b for `a < b` or max(a, b), and the denominator of a quotient. Operations
// that amplify the tails of an operand have that operand as their margin.
#pragma once

#include "ir/graph.h"
#include "ir/passes/range_rules.h"

// Returns the margin of `operation` at `operands`; a constant if the operation is smooth
// everywhere.
NodeId make_margin(Graph *graph, Operation operation, const NodeId *operands);

// Where a node's value can change abruptly, in terms of its margin.
typedef enum {
    MARGIN_NONE,
    MARGIN_JUMP, // at 0: comparisons and rounding
    MARGIN_KINK, // at 0: extrema, and sigmoids, which may be arbitrarily steep
    MARGIN_POLE, // near 0, without bound: quotients and negative powers
    // The others change at either extreme of the margin.
    MARGIN_EXPONENT, // of an exponential
    MARGIN_TAIL,     // high powers, continuous quantile functions and interpolation tables
    MARGIN_STEPS,    // discrete quantile functions
} MarginKind;

// Returns the kind of the margin of node `id`. It is MARGIN_NONE if `bounds`, which are those of
// graph_compute_bounds, prove that no branch is taken or that the amplification is small.
// Integrable singularities of logarithms and roots have no margin.
MarginKind graph_classify_margin(const Graph *graph, NodeId id, const Bounds *bounds);

typedef struct {
    NodeId branch; // a node of the original graph
    MarginKind kind;
    // A top-level node, so it can be an output or be differentiated. For a branch inside loops it
    // is an array with one element per iteration, NaN for the iterations that a lane does not
    // execute. Where a coordinate is compared with a constant or passed to a quantile function, the
    // margin is in normal scores.
    NodeId margin;
} BranchMargin;

// Appends to `graph` the margin of every node on which `roots` depend and whose kind is not
// MARGIN_NONE. Replaces `roots` by equal nodes that share their loops with the margins. Returns an
// array of BranchMargin, which the caller frees. The caller must check graph_is_exhausted.
GArray *graph_expose_margins(Graph *graph, NodeId *roots, size_t root_count);
