// The Function nodes of distributions that have no closed form. Constant parameters get a table
// while the model's budget lasts; other parameters are solved for each value. A table's
// error is estimated by its fit; see numerics/polynomial_fit.h and kernels/tables.
#pragma once

#include "distributions/context.h"
#include "kernels/tables/tables.h"

// The error of a continuous quantile that is solved for each value.
constexpr double SOLVER_RELATIVE_ERROR = 5e-12;

// A distribution with unit scale.
typedef struct {
    const char *name;
    SolverFamily family;
    unsigned parameter_count;
    unsigned picoseconds; // of the vector solver
    SupportKind support;
    ScalarFunction *quantile; // of log-odds

    // For a discrete distribution: returns its table, or null if that would cost too much.
    const DiscreteTable *(*build_discrete_table)(Sampler *sampler, const ScalarFallback *fallback);
    // See solver_make_count_potential. It holds for changes of p[potential_parameter].
    NodeId (*make_potential)(Graph *graph, NodeId count, const NodeId *p);
    unsigned potential_parameter;

    // For a continuous distribution.
    ScalarFunction *log_odds; // the inverse of `quantile`
    Link link;
    ScalarFunction *linked_quantile, *linked_log_odds; // the two polynomials P that `link` defines
    // Returns the work to fit a table, in multiples of a gamma's, or 0 if no table should be
    // fitted.
    double (*estimate_table_cost)(const double *parameters);
    NodeId (*make_log_density)(Graph *graph, NodeId x, const NodeId *p);
    double min_difference_scales[MAX_SHAPE_PARAMETERS]; // see make_central_difference
} SolvedDistribution;

// Returns the quantile at `u` of `distribution` with parameters `p`.
NodeId solver_make_quantile(SamplingContext *context, const SolvedDistribution *distribution,
                            const NodeId *p, Probability u);

// Returns the log-odds of P(X <= x), for the continuous `distribution` with parameters `p`.
NodeId solver_make_log_odds(Sampler *sampler, const SolvedDistribution *distribution,
                            const NodeId *p, NodeId x);

// Returns whether `function` draws a count that has a potential for changes of its operand `index`.
bool solver_has_count_potential(const Function *function, unsigned index);

// Returns the potential V of the `count` N that `function` draws from `operands`. For any f, the
// derivative of E f(N) by a parameter is E[(f(N + 1) - f(N)) V'], where V' is that of V at fixed N.
// That is, V' is minus the derivative of the distribution function at N, divided by the mass at N.
NodeId solver_make_count_potential(Graph *graph, const Function *function, const NodeId *operands,
                                   NodeId count);

// Returns the derivative of `function` by the nonnegative operand `index`, by a central difference.
// The step is 2^-15 times the operand's scale, which is taken to be at least `min_scale`; near 0
// the difference is one-sided. The relative error is about 1e-8, and 1e-5 where it is one-sided.
NodeId make_central_difference(Graph *graph, const Function *function, const NodeId *operands,
                               unsigned index, double min_scale);
