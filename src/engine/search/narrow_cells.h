// Finds the narrow interior cells of a constant table: a rare category, or a spike between close
// knots. No branch marks them, and they lie in neither tail. Private to the search.
#pragma once

#include "ir/graph.h"

enum { MAX_NARROW_CELL_COUNT = 8 };

// Writes the centers of the narrowest such cells of node `id`, as values of its margin, to
// `centers`, and returns their number, which is at most MAX_NARROW_CELL_COUNT and is 0 for other
// nodes.
size_t find_narrow_cells(const Graph *graph, NodeId id, double *centers);
