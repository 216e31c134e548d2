// Chooses, for each instance of a branch, a direction in normal scores along which its margin
// changes sign at most once, from negative to positive. The choice is tested on a sample of lines.
// Any direction with that property gives an unbiased gradient, and the run checks it again at each
// of its own points.
#pragma once

#include "engine/gradient/jump_sites.h"

// The directions of a group. The members that are nodes are constant arrays.
typedef struct {
    NodeId directions;   // one unit vector per instance, by rows
    NodeId slopes;       // per instance: a typical slope of the margin near its root
    NodeId thresholds;   // for JumpGroup.thresholds
    double max_distance; // from the origin, up to which the margins are finite along the lines
    bool may_be_flat;    // a margin has kinks, so it may be constant along a part of a line
} GroupDirections;

// Chooses the `directions` of the branches in `group`. Fails, with the line, if a site has none.
bool directions_choose(const JumpSites *sites, const JumpGroup *group, GroupDirections *directions,
                       Error *error);
