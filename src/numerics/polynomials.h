// Evaluates polynomials and rational functions whose coefficients are constant arrays.
#pragma once

#include "numerics/coefficients.h"

// Horner's rule, on `count` coefficients with the highest power first.
VEC_INLINE Vec vec_polynomial(Vec x, CONSTANT_ARRAY double *coefficients, size_t count) {
    Vec sum = vec_splat(coefficients[0]);
    UNROLLED
    for (size_t i = 1; i < count; i++) {
        if (i == 1 && coefficients[0] == 1)
            sum = x + coefficients[i]; // the same bits, without using an FMA port
        else
            sum = vec_fma(sum, x, vec_splat(coefficients[i]));
    }
    return sum;
}

#define VEC_POLYNOMIAL(x, array) vec_polynomial(x, array, sizeof(array) / sizeof(array)[0])
#define VEC_RATIONAL(x, name)                                                                      \
    (VEC_POLYNOMIAL(x, name##_NUMERATOR) / VEC_POLYNOMIAL(x, name##_DENOMINATOR))

// Evaluates a polynomial with Knuth and Eve's adapted coefficients: each of the last ADAPTED_STEPS
// steps raises the degree by two with one FMA and one addition. That is faster than Horner's rule
// on a CPU with separate addition and multiplication ports.
VEC_INLINE Vec evaluate_adapted_polynomial(Vec t, CONSTANT_ARRAY double *coefficients,
                                           size_t count) {
    size_t horner_count = count - (size_t)2 * ADAPTED_STEPS;
    Vec sum = vec_polynomial(t, coefficients, horner_count), square = t * t;
    UNROLLED
    for (size_t i = horner_count; i < count; i += 2)
        sum = vec_fma(sum, square + coefficients[i], vec_splat(coefficients[i + 1]));
    return sum;
}

#define ADAPTED_POLYNOMIAL(t, array)                                                               \
    evaluate_adapted_polynomial(t, array, sizeof(array) / sizeof(array)[0])
