// The digital shift: each unit adds one random number to a coordinate, digit by digit.
#include "points/affine.h"
#include "points/net.h"

static PointSampler make_sampler(const PointSet *set) {
    return make_affine_sampler(set, false);
}

const Randomization digital_shift_randomization = {
    .name = "digital_shift", .applies_to = point_set_has_digits, .make_sampler = make_sampler};
