// The kernels that apply the operations of the IR to arrays.
#pragma once

#include <stddef.h>

#include "numerics/operations.h"

// out[i] = f(in[0][i], in[1][i], ...) for i < count, which is a multiple of MAX_VECTOR_LANES and at
// most BLOCK. `out` may be one of the inputs. `state` is the constant data of f, or null.
typedef void ArrayKernel(const void *state, const double *const *in, double *out, size_t count);

enum { MAX_QUANTILE_COLUMNS = 4 };

// Replaces the `count` probabilities in each of up to MAX_QUANTILE_COLUMNS arrays by their normal
// quantiles. More columns amortize the cost of the tails. Unless `negation_offset` is 0, the
// negated quantile of columns[k][i] is written to columns[k][i + negation_offset].
typedef void NormalQuantileKernel(double *const *columns, size_t column_count, size_t count,
                                  size_t negation_offset);

typedef struct MathKernels {
    ArrayKernel *operation[OPERATION_COUNT];
    NormalQuantileKernel *normal_quantiles;
    ArrayKernel *reflect;    // 1 - u
    ArrayKernel *half_shift; // u + 1/2 modulo 1, clamped to the open interval (0, 1)
} MathKernels;
