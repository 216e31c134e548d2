// Applies each operation to arrays, in groups of vectors.
#include "kernels/math/math.h"

#include "kernels/math/normal_quantile.h"
#include "numerics/functions.h"
#include "numerics/uniforms.h"

enum { MAX_GROUP_SIZE = 8 };

// Returns how many vectors are interleaved to hide latency. A composition of two elementary
// functions has a longer dependency chain, and needs more.
VEC_INLINE size_t get_group_size(Operation operation) {
    bool is_composite = operation == OP_POWER || operation == OP_ROOT || operation == OP_CBRT ||
                        operation == OP_SOFTPLUS || operation == OP_TANH;
    return is_composite ? MAX_GROUP_SIZE : MAX_GROUP_SIZE / 2;
}

// Evaluates one group. Returns false, and writes nothing, unless all operands are in the fast
// domain.
VEC_INLINE bool try_map_group(Operation operation, const double *a, const double *b,
                              const double *c, double *out) {
    const size_t group_size = get_group_size(operation);
    Mask is_fast = mask_not((Mask){});
    UNROLLED
    for (size_t i = 0; i < group_size * LANES; i += LANES)
        is_fast &= is_in_fast_domain(operation, vec_load(a + i), vec_load(b + i));
    if (__builtin_expect(!mask_all(is_fast), 0))
        return false;
    Vec values[MAX_GROUP_SIZE];
    UNROLLED
    for (size_t k = 0, i = 0; k < group_size; k++, i += LANES)
        values[k] =
            evaluate_fast_path(operation, vec_load(a + i), vec_load(b + i), vec_load(c + i));
    UNROLLED
    for (size_t k = 0; k < group_size; k++)
        vec_store(out + k * LANES, values[k]);
    return true;
}

VEC_INLINE void map_operation(Operation operation, unsigned arity, const double *const *in,
                              double *out, size_t count) {
    if (operation == OP_NORMAL_QUANTILE) {
        if (out != in[0])
            memcpy(out, in[0], count * sizeof *out);
        PER_ISA(compute_normal_quantiles)(&out, 1, count, 0);
        return;
    }
    const double *a = in[0], *b = arity > 1 ? in[1] : a, *c = arity > 2 ? in[2] : a;
    const size_t stride = get_group_size(operation) * LANES;
    for (size_t i = 0; i < count;) {
        while (i + stride <= count && try_map_group(operation, a + i, b + i, c + i, out + i))
            i += stride;
        for (size_t end = i + stride < count ? i + stride : count; i < end; i += LANES)
            vec_store(out + i, evaluate_operation(operation, vec_load(a + i), vec_load(b + i),
                                                  vec_load(c + i)));
    }
}

#define X(constant, name, arity, ...)                                                              \
    static void map_##constant(const void *state, const double *const *in, double *out,            \
                               size_t count) {                                                     \
        (void)state;                                                                               \
        map_operation(constant, arity, in, out, count);                                            \
    }
OPERATIONS(X)
#undef X

static void reflect_uniforms(const void *state, const double *const *in, double *out,
                             size_t count) {
    (void)state;
    const double *u = in[0];
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i += LANES)
        vec_store(out + i, 1 - vec_load(u + i));
}

static void half_shift_uniforms(const void *state, const double *const *in, double *out,
                                size_t count) {
    (void)state;
    for (size_t i = 0; i < count; i += LANES)
        vec_store(out + i, shift_by_half(vec_load(in[0] + i)));
}

const MathKernels PER_ISA(math_kernels) = {
#define X(constant, name, arity, ...) [constant] = map_##constant,
    .operation = {OPERATIONS(X)},
#undef X
    .normal_quantiles = PER_ISA(compute_normal_quantiles),
    .reflect = reflect_uniforms,
    .half_shift = half_shift_uniforms,
};
