// What a backend that generates its own points needs to know of a lattice.
#pragma once

#include "points/design.h"

// Returns n times the increment of `coordinate` per row, for the lattice `set` of n points.
uint64_t lattice_get_step(const PointSet *set, uint32_t coordinate);
