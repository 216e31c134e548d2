// The standard normal quantile over arrays, for one instruction set.
#pragma once

#include "kernels/math/math.h"
#include "numerics/vec.h"

// See NormalQuantileKernel.
NormalQuantileKernel PER_ISA(compute_normal_quantiles);
