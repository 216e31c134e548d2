// The solvers of kernels/tables for one lane. Each is NaN where those use a scalar fallback.
#include "backend/opencl/source/kernel/operations.cl"
#include "numerics/continuous_solver.h"
#include "numerics/count_solver.h"

VEC_INLINE double solve_continuous_quantile(SolverFamily family, double u, double first,
                                            double second) {
    StartedEquations started =
        start_equations(family, u, compute_normal_quantile(u), first, second);
    Equations e = started.equations;
    double x = started.solution;
    bool is_unsolved = started.is_solvable;
    ROLLED
    for (int i = 0; i < MAX_SOLVER_ITERATIONS && is_unsolved && is_in_density_domain(&e); i++) {
        TailEvaluation tail;
        double q = evaluate_density(family, &e, &tail);
        evaluate_tail(family, &e, q, &tail);
        bool is_solved = take_step(family, &e, &tail, q) && tail.is_converged;
        x = is_solved ? e.x : vec_splat(NAN);
        is_unsolved = tail.is_converged && !is_solved;
    }
    return solution_to_quantile(family, x, u, first);
}

VEC_INLINE double solve_count_quantile(SolverFamily family, double u, double first, double second) {
    CountParameters parameters =
        make_count_parameters(family, first, family == FAMILY_POISSON ? 0 : second);
    SequentialSearch search = start_search(family, &parameters, u);
    double count = 0;
    while (search.remaining > 0)
        count = advance_search(&search, 1 / (count + 1), count);
    bool needs_expansion = family != FAMILY_NEGATIVE_BINOMIAL && !parameters.is_narrow, is_covered;
    double z = needs_expansion ? compute_normal_quantile(u) : 0;
    double k = finish_count_quantile(&parameters, u, count, needs_expansion, z, &is_covered);
    return is_covered ? k : vec_splat(NAN);
}
