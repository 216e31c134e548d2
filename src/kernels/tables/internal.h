// The helpers that the table and solver kernels share, and the kernels that tables.c lists.
#pragma once

#include "kernels/kernels.h"
#include "kernels/tables/tables.h"
#include "numerics/tables.h"

extern const MathKernels PER_ISA(math_kernels);

// See TableKernels.
ArrayKernel PER_ISA(solve_gamma_quantiles), PER_ISA(solve_beta_quantiles),
    PER_ISA(solve_student_quantiles), PER_ISA(solve_noncentral_gamma_quantiles),
    PER_ISA(solve_poisson_quantiles), PER_ISA(solve_binomial_quantiles),
    PER_ISA(solve_negative_binomial_quantiles), PER_ISA(log_odds_to_probability),
    PER_ISA(log_odds_to_normal_score), PER_ISA(normal_score_to_log_odds);

// Applies the unary `operation` to `count` values. `out` may be `in`.
VEC_INLINE void apply_operation(Operation operation, const double *in, double *out, size_t count) {
    PER_ISA(math_kernels).operation[operation](nullptr, &in, out, count);
}

// The operands of one vector's scalar fallback.
typedef struct {
    Vec argument, first_parameter, second_parameter;
    bool is_probability; // the argument is converted to log-odds first
} FallbackOperands;

// Replaces the lanes of `x` that are not in the bit set `covered_lanes` by results of `function`.
static __attribute__((noinline, cold)) Vec compute_uncovered_lanes(ScalarFunction *function,
                                                                   const FallbackOperands *operands,
                                                                   Vec x, unsigned covered_lanes) {
    for (int lane = 0; lane < LANES; lane++) {
        if (covered_lanes >> lane & 1)
            continue;
        double argument = operands->argument[lane];
        x[lane] =
            function(operands->is_probability ? compute_log_odds(argument) : argument,
                     (double[]){operands->first_parameter[lane], operands->second_parameter[lane]});
    }
    return x;
}

// Returns `x` where it `is_covered`, and `function` of the `operands` elsewhere.
VEC_INLINE Vec apply_fallback(Mask is_covered, Vec x, ScalarFunction *function,
                              FallbackOperands operands) {
    if (__builtin_expect(mask_all(is_covered), 1))
        return x;
    FallbackOperands copy = operands; // only this path needs them in memory
    return compute_uncovered_lanes(function, &copy, x, mask_to_bits(is_covered));
}
