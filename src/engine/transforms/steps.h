// The parameters of the steps other than `mixture`, as indexes of TransformStep.parameters.
// Each kind's file defines what they mean.
#pragma once

#include "engine/transforms/transform.h"

enum { ORDER_COORDINATES };
enum { PEAK_MEANS, PEAK_SCALES, PEAK_DIRECTIONS };
enum { ROTATION_COORDINATES, ROTATION_DIRECTIONS };
enum { SHIFT_COORDINATES, SHIFT_MEANS, SHIFT_SCALES };
enum { WARP_COORDINATES, WARP_COEFFICIENTS };
enum {
    ALIGNMENT_COORDINATE,
    ALIGNMENT_OUTPUT,
    ALIGNMENT_BRANCH,
    ALIGNMENT_ROOT,
    ALIGNMENT_SLOPE,
    ALIGNMENT_ITERATIONS,
    ALIGNMENT_SPLIT,
};

enum { MAX_WARP_DEGREE = 8, MAX_ALIGNMENT_ITERATIONS = 6, MAX_PEAK_DIMENSION = 12 };

// A warp's derivative is at least 1 minus the sum of the absolute values of its coefficients.
constexpr double MAX_WARP_COEFFICIENT_SUM = 0.95;

// The iterations of an alignment stay within this distance of its nominal root.
constexpr double MAX_ROOT_DISTANCE = 4;
