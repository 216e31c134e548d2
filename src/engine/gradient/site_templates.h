// Templates in score form that single out one instance of a group of jump sites: the one whose
// number is PLACEHOLDER_INSTANCE. The caller checks that the graph is not exhausted.
#pragma once

#include "engine/gradient/jump_sites.h"

// Returns the margin of the instance, less its threshold: the comparison is true where that is
// positive. For a count, returns its potential; see solver_make_count_potential. The group's loop
// runs to its end, so that the margin is defined where a lane would have left before it.
NodeId site_template_make_margin(const JumpSites *sites, const JumpGroup *group);

// Writes to `outputs` the model's outputs with the instance forced: a comparison has the value of
// PLACEHOLDER_SIDE, which is 0 or 1, and a count is raised by it.
void site_template_force_outputs(const JumpSites *sites, const JumpGroup *group, NodeId *outputs);
