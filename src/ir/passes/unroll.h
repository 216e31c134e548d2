// Loop unrolling. It is an optimisation only: it changes no bit, and adds a bounded number of
// nodes.
//
// A short loop is replaced by its iterations. A long loop with a small body runs several iterations
// in each of its own, followed by the remainder. A loop with a guard or an exit is left as it is.
#pragma once

#include "ir/rewriter.h"

// Returns, for each loop of `graph`, the number of copies of its body to make: 1 to leave it, or
// its trip count to remove it. The caller frees the array with g_free.
uint32_t *unroll_choose_factors(const Graph *graph, const Regions *regions);

// Rewrites the NODE_LOOP `id` with `factor` copies of its body, as a RewriteRule does. A factor
// above 1 must come from unroll_choose_factors.
void unroll_loop(Rewriter *rewriter, NodeId id, uint32_t factor);
