// Arithmetic on vectors of doubles, for fitting transforms. The order of every sum is fixed, and
// elementary functions are the project's kernels, so the bits are the same on every system.
#pragma once

#include <string.h>

#include "ir/scalar.h"
#include "kernels/kernels.h"

// Returns the sum of a[i] * b[i], accumulated in four interleaved parts.
static inline double vector_dot(const double *a, const double *b, size_t count) {
    double sums[4] = {};
    size_t i = 0;
    for (; i + 4 <= count; i += 4)
        for (size_t lane = 0; lane < 4; lane++)
            sums[lane] += a[i + lane] * b[i + lane];
    for (; i < count; i++)
        sums[0] += a[i] * b[i];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

// Returns the sum of `count` `values`, in order.
static inline double vector_sum(const double *values, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += values[i];
    return sum;
}

// Returns the squared Euclidean distance between `a` and `b`.
static inline double vector_get_squared_distance(const double *a, const double *b, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += (a[i] - b[i]) * (a[i] - b[i]);
    return sum;
}

// Adds factor * `addend` to `vector`.
static inline void vector_add_scaled(double *restrict vector, double factor,
                                     const double *restrict addend, size_t count) {
    for (size_t i = 0; i < count; i++)
        vector[i] += factor * addend[i];
}

// Multiplies `vector` by `factor`.
static inline void vector_scale(double *vector, double factor, size_t count) {
    for (size_t i = 0; i < count; i++)
        vector[i] *= factor;
}

// Replaces each of `count` `values` by the unary `operation` of it.
static inline void vector_apply(Operation operation, double *values, size_t count) {
    alignas(BLOCK_ALIGNMENT) double block[BLOCK_POINTS];
    const double *operand = block;
    for (size_t first = 0; first < count; first += BLOCK_POINTS) {
        size_t length = MIN(BLOCK_POINTS, count - first), lane_count = length;
        memcpy(block, values + first, length * sizeof *block);
        while (lane_count % MAX_VECTOR_LANES)
            block[lane_count++] = block[0];
        kernels_get_active()->math->operation[operation](nullptr, &operand, block, lane_count);
        memcpy(values + first, block, length * sizeof *block);
    }
}

// Returns the natural logarithm of `x`.
static inline double scalar_log(double x) {
    return operation_evaluate(OP_LOG, (double[MAX_OPERANDS]){x});
}

// Returns e to the power `x`.
static inline double scalar_exp(double x) {
    return operation_evaluate(OP_EXP, (double[MAX_OPERANDS]){x});
}
