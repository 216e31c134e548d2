// Matoušek's random linear scramble, followed by a digital shift.
#include "points/affine.h"
#include "points/net.h"

static PointSampler make_sampler(const PointSet *set) {
    return make_affine_sampler(set, true);
}

const Randomization linear_randomization = {
    .name = "linear", .applies_to = point_set_has_digits, .make_sampler = make_sampler};
