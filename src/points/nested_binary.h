// Nested uniform scrambling in base 2.
#pragma once

#include "points/design.h"

// Returns the nested scrambling sampler for the base-2 net `set`.
PointSampler make_nested_binary_sampler(const PointSet *set);
