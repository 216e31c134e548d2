// Builds the index with which a search in a sorted constant array takes a few steps, however long
// the array is. Its results equal those of a binary search.
#pragma once

#include "base/arena.h"
#include "kernels/tiles/tiles.h"

// Initializes `table` for the `length` `elements`, which must outlive it, with storage from
// `arena`. Returns false if they are not in ascending order, or include a NaN.
bool search_table_init(SearchTable *table, const double *elements, size_t length, Arena *arena);
