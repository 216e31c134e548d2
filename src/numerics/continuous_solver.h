// The steps that solve for gamma, noncentral gamma, beta and t quantiles whose shapes differ
// between lanes. Each iteration evaluates a tail probability and takes a fifth-order step in log x,
// where x is the gamma quantile or the odds of the beta quantile. Most lanes need one iteration.
// Lanes outside the domain below are left to a scalar fallback. The relative error is below 5e-12.
#pragma once

#include "numerics/initial_guesses.h"
#include "numerics/tables.h"
#include "numerics/tail_probabilities.h"

constexpr double MIN_SERIES_UPPER_TAIL = 5e-4; // a series for the lower tail cannot resolve less
constexpr double MIN_SOLVED_SHAPE = 0.02;
constexpr double MAX_SOLVED_SHAPE = 20000.0; // for a beta, of the smaller shape
constexpr double MAX_SOLVED_POISSON_MEAN = 10000.0;
constexpr double MIN_EXPANSION_SHAPE = 1000.0; // from here a gamma's guess needs no correction
constexpr double MAX_STEP_ERROR = 5e-13;

enum { MAX_SOLVER_ITERATIONS = 8 };

// One vector of equations P(X <= x) = lower. `upper` is 1 - lower. T^2 / df is the odds of a
// beta(1/2, df/2), and `b` is a noncentral gamma's Poisson mean.
typedef struct {
    Vec lower, upper, a, b, x;
    Vec index; // the caller's label of each lane
} Equations;

// Returns whether x is the odds of a beta variable.
VEC_INLINE bool is_beta_family(SolverFamily family) {
    return family == FAMILY_BETA || family == FAMILY_STUDENT;
}

// Returns the lanes whose x is in the domain of the densities.
VEC_INLINE Mask is_in_density_domain(const Equations *e) {
    return is_between(1e-280, e->x, 1e280);
}

typedef struct {
    Equations equations; // with their initial guesses
    Mask is_solvable;
    Vec solution; // the x of the lanes that need no iteration, and NaN in the others
} StartedEquations;

// Starts the solver at the probability `u`, whose normal score is `z`, for the operands `first` and
// `second` of `family`. A family with one operand ignores `second`.
VEC_INLINE StartedEquations start_equations(SolverFamily family, Vec u, Vec z, Vec first,
                                            Vec second) {
    Vec solution = vec_splat(NAN);
    Equations e = {.lower = u, .upper = 1 - u, .a = first, .b = first};
    if (family == FAMILY_STUDENT) {
        e.lower = vec_abs(2 * u - 1);
        e.upper = 2 * vec_min(u, 1 - u);
        e.a = vec_splat(0.5);
        e.b = 0.5 * first;
    } else if (family != FAMILY_GAMMA) {
        e.b = second;
    }
    Mask is_solvable =
        is_between(0x1p-53, e.lower, 1) &
        is_between(is_beta_family(family) ? 0x1p-53 : MIN_SERIES_UPPER_TAIL, e.upper, 1) &
        is_between(MIN_SOLVED_SHAPE, is_beta_family(family) ? vec_min(e.a, e.b) : e.a,
                   MAX_SOLVED_SHAPE);
    if (is_beta_family(family)) {
        is_solvable &= is_between(0, e.a, MAX_SHAPE) & is_between(0, e.b, MAX_SHAPE);
        e.x = family == FAMILY_STUDENT ? guess_student_odds(e.lower, e.upper, z, e.b)
                                       : guess_beta_odds(e.lower, e.upper, z, e.a, e.b);
    } else if (family == FAMILY_NONCENTRAL_GAMMA) {
        is_solvable &= is_between(0, e.b, MAX_SOLVED_POISSON_MEAN);
        e.x = guess_noncentral_gamma_quantile(u, z, e.a, e.b);
    } else {
        e.x = guess_gamma_quantile(u, z, e.a);
        Mask is_expanded =
            is_between(1e-3, u, 1 - 1e-3) & is_between(MIN_EXPANSION_SHAPE, e.a, MAX_SHAPE);
        Mask is_degenerate = is_between(0, u, 1) & vec_equal(e.a, vec_splat(0));
        solution = vec_select(is_expanded, e.x, vec_select(is_degenerate, vec_splat(0), solution));
        is_solvable &= mask_not(is_expanded);
    }
    return (StartedEquations){e, is_solvable, solution};
}

// The first stage of an iteration. Sets the density of `tail`, unless the second stage does, and
// returns the `q` that the other stages take.
VEC_INLINE Vec evaluate_density(SolverFamily family, const Equations *e, TailEvaluation *tail) {
    Vec q = is_beta_family(family) ? (Vec)(1 / (1 + e->x)) : e->x;
    if (family != FAMILY_NONCENTRAL_GAMMA)
        tail->density = family == FAMILY_GAMMA ? compute_gamma_density(e->a, e->x)
                                               : compute_beta_density(e->a, e->b, e->x * q, q);
    return q;
}

// The second stage, which completes `tail`. The third is take_step.
VEC_INLINE void evaluate_tail(SolverFamily family, const Equations *e, Vec q,
                              TailEvaluation *tail) {
    if (family == FAMILY_GAMMA)
        sum_gamma_series(e->a, e->x, e->upper, tail);
    else if (family == FAMILY_NONCENTRAL_GAMMA)
        sum_noncentral_series(e->a, e->b, e->x, e->upper, tail);
    else
        evaluate_beta_fraction(e->a, e->b, e->x * q, q, tail);
}

// The first four derivatives by log x of the logarithm of the density of log x.
typedef struct {
    Vec d1, d2, d3, d4;
} LogDensityDerivatives;

// `q` is 1 / (1 + x), for a beta.
VEC_INLINE LogDensityDerivatives differentiate_log_density(SolverFamily family, const Equations *e,
                                                           const TailEvaluation *tail, Vec q) {
    Vec x = e->x;
    if (family == FAMILY_GAMMA)
        return (LogDensityDerivatives){e->a - x, -x, -x, -x};
    if (family == FAMILY_NONCENTRAL_GAMMA) { // the mixture mean satisfies a Riccati equation
        Vec r = tail->mixture_mean, product = e->b * x, slope = 2 * r + (e->a - 1);
        Vec r1 = product - r * (r + (e->a - 1)), r2 = product - r1 * slope;
        Vec r3 = product - r2 * slope - 2 * r1 * r1;
        return (LogDensityDerivatives){e->a + r - x, r1 - x, r2 - x, r3 - x};
    }
    Vec p = x * q, d2 = -(e->a + e->b) * p * q;
    return (LogDensityDerivatives){e->a * q - e->b * p, d2, d2 * (q - p), d2 * (1 - 6 * p * q)};
}

// Newton's step on the logarithm of the smaller tail, limited to about one standard deviation.
// `w` is Newton's step on the distribution function.
VEC_INLINE Vec compute_damped_step(const Equations *e, Vec density, Vec w, Vec sharpness) {
    Vec target = vec_select(vec_less(e->lower, e->upper), e->lower, -e->upper);
    Vec tail = target - w * density;
    Vec step = log_fast_path(vec_max(target / tail, vec_splat(1e-300))) * tail / density;
    return vec_copy_sign(vec_min(vec_abs(step), 1 / (0.3 + sharpness)), w);
}

// Updates x by the Taylor series of the inverse function in Newton's step w. Returns the lanes
// where the first omitted term is below MAX_STEP_ERROR.
VEC_INLINE Mask take_step(SolverFamily family, Equations *e, const TailEvaluation *tail, Vec q) {
    Vec target = vec_select(tail->is_upper, e->upper, e->lower);
    Vec w = vec_fma(target, tail->denominator, -tail->density * tail->numerator) /
            (tail->density * tail->denominator);
    w = vec_select(tail->is_upper, -w, w);
    LogDensityDerivatives d = differentiate_log_density(family, e, tail, q);
    Vec square = d.d1 * d.d1;
    Vec step = (square * (24 * square - 46 * d.d2) + 11 * d.d1 * d.d3 + 7 * d.d2 * d.d2 - d.d4) *
               (1.0 / 120);
    step = vec_fma(step, w, (d.d1 * (7 * d.d2 - 6 * square) - d.d3) * (1.0 / 24));
    step = vec_fma(step, w, (2 * square - d.d2) * (1.0 / 6));
    step = vec_fma(vec_fma(step, w, -0.5 * d.d1) * w, w, w);

    // Halving the bits of |d2| gives its square root, at most 7% too large.
    Vec sharpness = vec_from_bits((vec_to_bits(vec_abs(d.d2)) + vec_to_bits(vec_splat(1))) >> 1);
    Vec ratio = vec_abs(w) * (vec_abs(d.d1) + sharpness + 0.5), ratio2 = ratio * ratio;
    Mask is_in_radius = vec_less(ratio, vec_splat(0.7));
    if (!mask_all(is_in_radius))
        step = vec_select(is_in_radius, step, compute_damped_step(e, tail->density, w, sharpness));
    e->x *= exp_clamped(step);
    return vec_less(vec_abs(w) * ratio2 * ratio2 * ratio, vec_splat(6 * MAX_STEP_ERROR));
}

// Converts the solution `x` to the quantile of `u`. `first` is the family's first operand.
VEC_INLINE Vec solution_to_quantile(SolverFamily family, Vec x, Vec u, Vec first) {
    if (family == FAMILY_BETA)
        return odds_to_probability(x);
    return family == FAMILY_STUDENT ? vec_copy_sign(vec_sqrt(first * x), u - 0.5) : x;
}
