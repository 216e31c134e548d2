// Gamma, noncentral gamma, beta and t quantiles whose shapes differ between lanes, on arrays. The
// lanes that an iteration does not solve are compacted for the next.
#include "numerics/continuous_solver.h"

#include <glib.h>

#include "kernels/tables/internal.h"
#include "numerics/vec_pack.h"

// Each stage is a loop over a batch of vectors, so that the CPU overlaps their dependency chains.
enum { BATCH_SIZE = 16 };

// The unsolved equations, stored densely by member.
typedef struct {
    alignas(BLOCK_ALIGNMENT) double lower[BLOCK_POINTS + MAX_VECTOR_LANES];
    double upper[BLOCK_POINTS + MAX_VECTOR_LANES], a[BLOCK_POINTS + MAX_VECTOR_LANES];
    double b[BLOCK_POINTS + MAX_VECTOR_LANES], x[BLOCK_POINTS + MAX_VECTOR_LANES];
    double index[BLOCK_POINTS + MAX_VECTOR_LANES];
    size_t count;
} EquationQueue;

VEC_INLINE Equations load_equations(SolverFamily family, const EquationQueue *queue, size_t i) {
    Vec a = family == FAMILY_STUDENT ? vec_splat(0.5) : vec_load(queue->a + i);
    Vec b = family == FAMILY_GAMMA ? a : vec_load(queue->b + i);
    return (Equations){vec_load(queue->lower + i), vec_load(queue->upper + i), a, b,
                       vec_load(queue->x + i),     vec_load(queue->index + i)};
}

// Appends the `selected` lanes of `equations` whose x is in the domain of the densities.
VEC_INLINE void enqueue_equations(SolverFamily family, EquationQueue *queue,
                                  const Equations *equations, Mask selected) {
    unsigned lanes = mask_to_bits(selected & is_in_density_domain(equations));
    size_t end = queue->count;
    vec_store(queue->lower + end, vec_compress(equations->lower, lanes));
    vec_store(queue->upper + end, vec_compress(equations->upper, lanes));
    if (family != FAMILY_STUDENT)
        vec_store(queue->a + end, vec_compress(equations->a, lanes));
    if (family != FAMILY_GAMMA)
        vec_store(queue->b + end, vec_compress(equations->b, lanes));
    vec_store(queue->x + end, vec_compress(equations->x, lanes));
    vec_store(queue->index + end, vec_compress(equations->index, lanes));
    queue->count = end + (size_t)__builtin_popcount(lanes);
}

// Fills the last vector of a nonempty `queue` with copies of its last equation.
VEC_INLINE void pad_queue(SolverFamily family, EquationQueue *queue) {
    double *members[] = {queue->lower,
                         queue->upper,
                         queue->x,
                         queue->index,
                         family == FAMILY_STUDENT ? queue->b : queue->a,
                         family == FAMILY_GAMMA ? queue->a : queue->b};
    for (size_t k = 0; k < G_N_ELEMENTS(members); k++)
        vec_store(members[k] + queue->count, vec_splat(members[k][queue->count - 1]));
}

// Returns the second operand of the vector at `offset`, or the first if `family` has only one.
VEC_INLINE Vec load_second_operand(SolverFamily family, const double *const *in, size_t offset) {
    return vec_load(in[family == FAMILY_BETA || family == FAMILY_NONCENTRAL_GAMMA ? 2 : 1] +
                    offset);
}

// Enqueues the vector at `offset`, with its initial guesses. Returns the x of the lanes that need
// no iteration, and NaN in the others.
VEC_INLINE Vec enqueue_guesses(SolverFamily family, const double *const *in, size_t offset, Vec z,
                               EquationQueue *queue) {
    static const double lane_indices[] = {0, 1, 2, 3, 4, 5, 6, 7};
    StartedEquations started =
        start_equations(family, vec_load(in[0] + offset), z, vec_load(in[1] + offset),
                        load_second_operand(family, in, offset));
    started.equations.index = vec_load(lane_indices) + (double)offset;
    enqueue_equations(family, queue, &started.equations, started.is_solvable);
    return started.solution;
}

// Iterates once on the equations from `first` to `end`, at most a batch. Writes their `solutions`,
// or NaN, and enqueues the unsolved ones again. `queue->count` is at most `first`.
VEC_INLINE void iterate_batch(SolverFamily family, EquationQueue *queue, size_t first, size_t end,
                              double *solutions) {
    TailEvaluation tails[BATCH_SIZE];
    Vec complements[BATCH_SIZE];
    for (size_t v = 0, i = first; i < end; v++, i += LANES) {
        Equations e = load_equations(family, queue, i);
        complements[v] = evaluate_density(family, &e, &tails[v]);
    }
    for (size_t v = 0, i = first; i < end; v++, i += LANES) {
        Equations e = load_equations(family, queue, i);
        evaluate_tail(family, &e, complements[v], &tails[v]);
    }
    for (size_t v = 0, i = first; i < end; v++, i += LANES) {
        Equations e = load_equations(family, queue, i);
        Mask is_solved = take_step(family, &e, &tails[v], complements[v]) & tails[v].is_converged;
        Vec solution = vec_select(is_solved, e.x, vec_splat(NAN));
        VecBits index = (VecBits)(e.index + 0x1p52) - (VecBits)vec_splat(0x1p52);
        UNROLLED
        for (int lane = 0; lane < LANES; lane++)
            solutions[index[lane]] = solution[lane];
        enqueue_equations(family, queue, &e, tails[v].is_converged & mask_not(is_solved));
    }
}

VEC_INLINE void solve_continuous_quantiles(SolverFamily family, const ScalarFallback *fallback,
                                           const double *const *in, double *out, size_t count) {
    alignas(BLOCK_ALIGNMENT) double solutions[BLOCK_POINTS];
    EquationQueue queue;
    queue.count = 0;
    apply_operation(OP_NORMAL_QUANTILE, in[0], solutions, count);
    for (size_t i = 0; i < count; i += LANES)
        vec_store(solutions + i, enqueue_guesses(family, in, i, vec_load(solutions + i), &queue));

    for (int iteration = 0; iteration < MAX_SOLVER_ITERATIONS && queue.count > 0; iteration++) {
        pad_queue(family, &queue);
        size_t end = queue.count;
        queue.count = 0;
        for (size_t first = 0; first < end; first += (size_t)BATCH_SIZE * LANES)
            iterate_batch(family, &queue, first, MIN(end, first + (size_t)BATCH_SIZE * LANES),
                          solutions);
    }

    for (size_t i = 0; i < count; i += LANES) {
        Vec u = vec_load(in[0] + i), first = vec_load(in[1] + i), x = vec_load(solutions + i);
        Mask is_solved = mask_not(vec_is_nan(x));
        x = solution_to_quantile(family, x, u, first);
        FallbackOperands operands = {u, first, load_second_operand(family, in, i), true};
        vec_store(out + i, apply_fallback(is_solved, x, fallback->function, operands));
    }
}

void PER_ISA(solve_gamma_quantiles)(const void *state, const double *const *in, double *out,
                                    size_t count) {
    solve_continuous_quantiles(FAMILY_GAMMA, state, in, out, count);
}

void PER_ISA(solve_noncentral_gamma_quantiles)(const void *state, const double *const *in,
                                               double *out, size_t count) {
    solve_continuous_quantiles(FAMILY_NONCENTRAL_GAMMA, state, in, out, count);
}

void PER_ISA(solve_beta_quantiles)(const void *state, const double *const *in, double *out,
                                   size_t count) {
    solve_continuous_quantiles(FAMILY_BETA, state, in, out, count);
}

void PER_ISA(solve_student_quantiles)(const void *state, const double *const *in, double *out,
                                      size_t count) {
    solve_continuous_quantiles(FAMILY_STUDENT, state, in, out, count);
}
