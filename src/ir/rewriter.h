// The rewriter: rebuilds the live nodes of a source graph in a target graph, in order, and lets a
// rule replace any of them. Fusion, unrolling and differentiation are rules.
//
// The target may be the source itself. The rewriter then appends to it, and a node whose operands
// are unchanged maps to itself, unless it is a loop or a call, which are never shared.
#pragma once

#include "ir/regions.h"

typedef struct Rewriter Rewriter;

// Returns the target node that replaces source node `id`, whose operands have been rewritten. The
// identity rule returns rewriter_copy_node(rewriter, id). Constants are passed to the rule too.
//
// A rule is not called for a counter or a carried value, which belong to the rule for their
// NODE_LOOP, nor for the NODE_RESULT of a loop. A rule that handles a NODE_LOOP itself:
// 1. maps the counter and each live carried value with rewriter_set_replacement;
// 2. calls rewriter_rewrite_body, and reads the next values with rewriter_get_replacement;
// 3. repeats 1 and 2 as it needs to, inside or outside loops that it opens in the target;
// 4. maps each live carried value to its final value. Its own return value is ignored.
typedef NodeId RewriteRule(Rewriter *rewriter, NodeId id, void *context);

// Returns a rewriter for the nodes of `source` that `roots` need. `target` is `source`, or is from
// graph_new_derived(source). Both must outlive the rewriter.
Rewriter *rewriter_new(const Graph *source, const NodeId *roots, size_t root_count, Graph *target,
                       RewriteRule *rule, void *context);

// Frees `rewriter`, which may be null.
void rewriter_free(Rewriter *rewriter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rewriter, rewriter_free)

// Applies the rule to each live node of the region `loop`, in order. With NO_LOOP, this rewrites
// the whole graph. It returns early if the target is exhausted, which the caller checks at the end.
void rewriter_rewrite_body(Rewriter *rewriter, LoopId loop);

// Returns the latest replacement of source node `id`.
NodeId rewriter_get_replacement(const Rewriter *rewriter, NodeId id);

// Maps source node `id` to the target node `replacement`.
void rewriter_set_replacement(Rewriter *rewriter, NodeId id, NodeId replacement);

// Returns a copy of source node `id` on the replacements of its operands. It folds constants and
// shares equal nodes, but applies no identity that could change a bit. For a NODE_LOOP it builds
// the same loop without its dead carried values, and applies the rule to the body.
NodeId rewriter_copy_node(Rewriter *rewriter, NodeId id);

// Writes the replacements of the operands of source node `id` to `operands`.
void rewriter_get_operands(const Rewriter *rewriter, NodeId id, NodeId *operands);

// Opens a copy of the source NODE_LOOP `id`, maps its counter and live carried values, and returns
// it. A rule can then add carried values of its own, and must call rewriter_rewrite_body.
LoopId rewriter_begin_loop(Rewriter *rewriter, NodeId id);

// Ends the `copy` that rewriter_begin_loop opened, and maps the carried values to their final ones.
void rewriter_end_loop(Rewriter *rewriter, NodeId id, LoopId copy);

// As rewriter_end_loop, but every lane runs every iteration, whatever the guard and the exit were.
void rewriter_end_unmasked_loop(Rewriter *rewriter, NodeId id, LoopId copy);

// Returns the liveness of the source graph.
const Regions *rewriter_get_regions(const Rewriter *rewriter);

// Each returns that graph of `rewriter`.
const Graph *rewriter_get_source(const Rewriter *rewriter);
Graph *rewriter_get_target(const Rewriter *rewriter);

// Applies `rule` to all that `roots` need, and returns the new graph, which the caller frees.
// Writes the roots' replacements to `new_roots`, which may be `roots`; that of a root inside a loop
// is the latest. The new graph has no node limit, so `rule` must bound its growth.
Graph *graph_rewrite_roots(const Graph *source, const NodeId *roots, size_t root_count,
                           RewriteRule *rule, void *context, NodeId *new_roots);

// As graph_rewrite_roots with the identity rule: returns a copy that a pass may extend.
Graph *graph_copy_roots(const Graph *source, const NodeId *roots, size_t root_count,
                        NodeId *new_roots);
