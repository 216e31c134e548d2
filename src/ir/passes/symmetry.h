// The proof of zero variance: follows the effect of the antithetic mirror on each node.
#pragma once

#include "ir/coordinates.h"
#include "ir/graph.h"

// Sets is_exact[k] to whether algebra proves that every unit of roots[k] has the same value. For
// pairs under `mirrors`, that is a constant plus an odd part that has a mean; if `mirrors` is null,
// a constant. The proof is sound but not complete.
void graph_prove_exact(const Graph *graph, const NodeId *roots, size_t root_count,
                       const MirrorMap *mirrors, bool *is_exact);
