// The part of a gradient that is due to moving jumps.
//
// For a branch, write the scores as z = y + t d, with d its direction and y orthogonal to d. If the
// margin m has its root at t = r(y), the branch adds E[(f1 - f0) phi(r) (dm/dparam) / (dm/dt)],
// where f1 and f0 are the outputs at the root with the branch forced to either side. A count N adds
// E[(f(N + 1) - f(N)) d(potential)/dparam]. Each lane evaluates every instance of a small group,
// and one random instance of a large group. Both are unbiased.
#pragma once

#include "engine/gradient/jump_sites.h"

// Adds the terms of all `sites` to `derivatives`, which has one node for each reported output and
// run-time parameter, by rows. Fails if a branch has no direction, or the graph is exhausted. An
// evaluation fails if it finds that a branch switches more than once along its direction.
bool jump_terms_add(JumpSites *sites, NodeId *derivatives, Error *error);
