// Randomizations that map a point's digit vector x to L x + e, modulo the base. The digital shift e
// is uniform. L is the identity, or a random nonsingular lower triangular matrix.
#pragma once

#include "points/design.h"

// Returns the sampler for the digital net `set`, with a random L if `scrambled`.
PointSampler make_affine_sampler(const PointSet *set, bool scrambled);
