// Sorting and selection of doubles, in the total order of IEEE 754, so any value is allowed.
#pragma once

#include <stddef.h>

// Sorts `count` `values` in descending order.
void sort_descending(double *values, size_t count);

// Returns the value with the 0-based descending `rank`, which is below `count`. Reorders `values`
// so that it has that index, and the greater ones precede it.
double select_descending(double *values, size_t count, size_t rank);
