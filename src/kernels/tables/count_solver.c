// Poisson, binomial and negative binomial quantiles whose parameters differ between lanes, on
// arrays.
#include "numerics/count_solver.h"

#include "kernels/tables/internal.h"

// This many searches are interleaved, to hide the latency of each one's recurrence.
enum { SEARCH_INTERLEAVE = 4, TERMS_PER_CHECK = 4 };

VEC_INLINE CountParameters load_parameters(SolverFamily family, const double *const *in, size_t i) {
    return make_count_parameters(family, vec_load(in[1] + i),
                                 family == FAMILY_POISSON ? vec_splat(0) : vec_load(in[2] + i));
}

// Runs SEARCH_INTERLEAVE searches, and writes the first k at which each has nothing remaining.
VEC_INLINE void finish_searches(const SequentialSearch *started, double *quantiles) {
    SequentialSearch searches[SEARCH_INTERLEAVE];
    Vec counts[SEARCH_INTERLEAVE];
    UNROLLED
    for (int j = 0; j < SEARCH_INTERLEAVE; j++) {
        searches[j] = started[j];
        counts[j] = vec_splat(0);
    }
    for (int k = 0;;) {
        Vec max_remaining = searches[0].remaining;
        UNROLLED
        for (int j = 1; j < SEARCH_INTERLEAVE; j++)
            max_remaining = vec_max(max_remaining, searches[j].remaining);
        if (!mask_any(vec_less(vec_splat(0), max_remaining)))
            break;
        UNROLLED
        for (int term = 0; term < TERMS_PER_CHECK; term++) {
            Vec inverse = vec_splat(1.0 / ++k);
            UNROLLED
            for (int j = 0; j < SEARCH_INTERLEAVE; j++)
                counts[j] = advance_search(&searches[j], inverse, counts[j]);
        }
    }
    UNROLLED
    for (size_t j = 0; j < SEARCH_INTERLEAVE; j++)
        vec_store(quantiles + j * LANES, counts[j]);
}

VEC_INLINE void solve_count_quantiles(SolverFamily family, const ScalarFallback *fallback,
                                      const double *const *in, double *out, size_t count) {
    alignas(BLOCK_ALIGNMENT) double quantiles[BLOCK_POINTS], scores[BLOCK_POINTS];
    SequentialSearch searches[BLOCK_POINTS / LANES];
    bool needs_expansion = false;
    size_t vector_count = count / LANES;
    for (size_t v = 0; v < vector_count; v++) {
        CountParameters parameters = load_parameters(family, in, v * LANES);
        needs_expansion |= family != FAMILY_NEGATIVE_BINOMIAL && !mask_all(parameters.is_narrow);
        searches[v] = mask_any(parameters.is_narrow)
                          ? start_search(family, &parameters, vec_load(in[0] + v * LANES))
                          : (SequentialSearch){};
    }
    for (size_t v = vector_count; v % SEARCH_INTERLEAVE; v++)
        searches[v] = (SequentialSearch){};
    for (size_t v = 0; v < vector_count; v += SEARCH_INTERLEAVE)
        finish_searches(searches + v, quantiles + v * LANES);
    if (needs_expansion)
        apply_operation(OP_NORMAL_QUANTILE, in[0], scores, count);

    for (size_t i = 0; i < count; i += LANES) {
        CountParameters parameters = load_parameters(family, in, i);
        Vec u = vec_load(in[0] + i), z = needs_expansion ? vec_load(scores + i) : u;
        Mask is_covered;
        Vec k = finish_count_quantile(&parameters, u, vec_load(quantiles + i), needs_expansion, z,
                                      &is_covered);
        FallbackOperands operands = {u, parameters.first, parameters.second, true};
        vec_store(out + i, apply_fallback(is_covered, k, fallback->function, operands));
    }
}

void PER_ISA(solve_poisson_quantiles)(const void *state, const double *const *in, double *out,
                                      size_t count) {
    solve_count_quantiles(FAMILY_POISSON, state, in, out, count);
}

void PER_ISA(solve_binomial_quantiles)(const void *state, const double *const *in, double *out,
                                       size_t count) {
    solve_count_quantiles(FAMILY_BINOMIAL, state, in, out, count);
}

void PER_ISA(solve_negative_binomial_quantiles)(const void *state, const double *const *in,
                                                double *out, size_t count) {
    solve_count_quantiles(FAMILY_NEGATIVE_BINOMIAL, state, in, out, count);
}
