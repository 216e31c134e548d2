// Chooses the sampler of kernel/ that generates a point set, and builds its tables.
#pragma once

#include "points/points.h"

// Appends the definitions and the source of the sampler for `set` to `text`, and its PointHeader
// and tables to the empty `data`. Returns null, or a literal that names what is not supported.
const char *point_source_append(const PointSet *set, GString *text, GByteArray *data);
