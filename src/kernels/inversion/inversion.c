// Evaluates tail probabilities in logarithms, and inverts them by a safeguarded Halley iteration.
#include "kernels/inversion/inversion.h"

#include <float.h>
#include <math.h>

#define MATHLIB_STANDALONE
#include <Rmath.h>

// Beyond this |y|, exp(-|y|) approaches underflow, and a tail equals its leading power.
constexpr double MIN_POWER_TAIL_ARGUMENT = 690.0;
// Rmath's beta tails lose accuracy near underflow. Smaller ones use the continued fraction.
constexpr double MIN_RMATH_TAIL = 1e-250;
// Beyond this mode of its series, a noncentral tail is its leading exponential.
constexpr double MAX_SERIES_MODE = 1e9;
// With more degrees of freedom, the t distribution equals the normal to double precision.
constexpr double MAX_STUDENT_DF = 1e20;

enum { MAX_ITERATIONS = 200 };

// A tail of the distribution of y, which is log x for a gamma and logit x for a beta.
typedef struct {
    double log_tail;
    double log_density, log_density_slope;
} TailValue;

typedef struct TailFunction TailFunction;
struct TailFunction {
    // Returns the lower or upper tail at y. `exp_y` is exp(y), which a caller may know exactly.
    TailValue (*evaluate)(const TailFunction *function, double y, double exp_y, bool is_lower);
    double a, b;
    double log_normalizer; // of the density
};

// Returns log(1 + exp(x)) without overflow.
static double softplus(double x) {
    return fmax(x, 0) + log1p(exp(-fabs(x)));
}

// Returns log(1 - exp(x)), for x <= 0.
static double log_complement(double x) {
    return x < -M_LN2 ? log1p(-exp(x)) : log(-expm1(fmin(x, 0)));
}

static double approximate_normal_score(double log_odds) {
    return qnorm(-softplus(fabs(log_odds)), 0, 1, log_odds < 0, true);
}

// Solves for y by Halley's method on the logarithm of the smaller tail, from the guess `y`. The
// root is in [low, high]; a step that leaves the bracket is replaced by bisection of asinh y.
static double invert_tail(const TailFunction *function, double log_odds, double y, double low,
                          double high) {
    bool is_lower = log_odds < 0;
    double log_target = -softplus(fabs(log_odds)), direction = is_lower ? 1 : -1;
    y = fmin(fmax(y, low), high);
    low -= 1 + 1e-9 * fabs(low); // a tight bound may be wrong by its rounding error
    high += 1 + 1e-9 * fabs(high);
    for (int i = 0; i < MAX_ITERATIONS; i++) {
        TailValue value = function->evaluate(function, y, exp(y), is_lower);
        double residual = value.log_tail - log_target;
        if (fabs(residual) <= DBL_EPSILON * -log_target)
            break;
        *(direction * residual > 0 ? &high : &low) = y;
        double slope = direction * exp(value.log_density - value.log_tail);
        double step = -residual / slope;
        double correction = 1 + step * (value.log_density_slope - slope) / 2;
        if (correction > 0.25 && correction < 4)
            step /= correction;
        if (fabs(residual) < 1e-6 && fabs(step) < 1e-6 + 4 * DBL_EPSILON * fabs(y))
            return y + step;
        double next = y + step;
        if (!(next > low && next < high))
            next = sinh((asinh(low) + asinh(high)) / 2);
        if (!(next > low && next < high))
            break;
        y = next;
    }
    return y;
}

// `is_lower` is the tail that is expected to be the smaller.
static double compute_tail_log_odds(const TailFunction *function, double y, double exp_y,
                                    bool is_lower) {
    double log_tail = function->evaluate(function, y, exp_y, is_lower).log_tail;
    double log_other = log_tail < -0.1 ? log_complement(log_tail)
                                       : function->evaluate(function, y, exp_y, !is_lower).log_tail;
    return is_lower ? log_tail - log_other : log_other - log_tail;
}

static TailValue evaluate_gamma(const TailFunction *function, double y, double x, bool is_lower) {
    double a = function->a;
    TailValue value = {.log_density = a * y - x + function->log_normalizer,
                       .log_density_slope = a - x};
    if (y < -MIN_POWER_TAIL_ARGUMENT) {
        double log_lower = fmin(a * y - lgamma1p(a), 0);
        value.log_tail = is_lower ? log_lower : log_complement(log_lower);
    } else {
        value.log_tail = pgamma(x, a, 1, is_lower, true);
    }
    return value;
}

static TailFunction make_gamma_tail(double shape) {
    double a = fmax(shape, MIN_SHAPE);
    return (TailFunction){evaluate_gamma, a, 0, log(a) - lgamma1p(a)};
}

// Returns log(x^shape exp(-x) / Gamma(shape + 1)), where x = exp(y).
static double compute_log_poisson_mass(double shape, double y, double x) {
    return x < DBL_MIN || shape < 20 ? shape * y - x - lgamma1p(shape)
                                     : dgamma(x, shape + 1, 1, true);
}

// With Poisson masses w(n) and g(n) = x^(a + n) exp(-x) / Gamma(a + n + 1), the lower tail is the
// sum of g(n) (w(0) + ... + w(n)), and the upper tail is the sum of w(n) Q(a + n, x). Both follow
// forward recurrences of positive terms. The lower is summed only up to the mean, where it
// converges fast.
static TailValue evaluate_noncentral_gamma(const TailFunction *function, double y, double x,
                                           bool is_lower) {
    double a = function->a, mean = function->b, product = mean * x;
    double mode = 2 * product / (a + hypot(a, 2 * sqrt(product)));
    if (!(mode < MAX_SERIES_MODE)) {
        double distance = sqrt(x) - sqrt(mean), exponent = -distance * distance;
        double slope = distance * sqrt(x);
        return (TailValue){is_lower ? 0 : exponent, exponent + log(slope), -slope};
    }
    bool sums_lower = x <= a + mean && (is_lower || a + mean > 1);
    double n = floor(fmax(mode - 9 * sqrt(mode) - 10, 0));
    double log_g = compute_log_poisson_mass(a + n, y, x);
    double log_first = log_g + compute_log_poisson_mass(n, log(mean), mean);
    double mass_term = 1, tail_term = 1, mass_sum = 0, density_sum = 0, tail_sum = 0;
    if (!sums_lower) {
        TailFunction central = make_gamma_tail(a + n);
        double log_upper = evaluate_gamma(&central, y, x, false).log_tail;
        // The first term is scaled to at most 1, since Q / g is unbounded near x = 0.
        double log_scale = fmax(log_upper - log_g, 0);
        tail_term = exp(log_upper - log_g - log_scale);
        mass_term = exp(-log_scale);
        log_first += log_scale;
    }
    do {
        mass_sum += mass_term;
        density_sum += mass_term * (a + n);
        tail_sum += tail_term;
        n++;
        double inverse = 1 / (n * (a + n)), next_mass_term = mass_term * product * inverse;
        tail_term = sums_lower ? tail_term * x * n * inverse + next_mass_term
                               : (tail_term + mass_term) * mean * (a + n) * inverse;
        mass_term = next_mass_term;
    } while (tail_term > tail_sum * 0x1p-60 || mass_term * (a + n) > density_sum * 0x1p-60);
    double log_tail = fmin(log_first + log(tail_sum), 0);
    return (TailValue){sums_lower == is_lower ? log_tail : log_complement(log_tail),
                       log_first + log(density_sum), a + product * mass_sum / density_sum - x};
}

static TailFunction make_noncentral_gamma_tail(double shape, double poisson_mean) {
    return (TailFunction){evaluate_noncentral_gamma, fmax(shape, MIN_SHAPE), poisson_mean, 0};
}

// `poisson_mean` is 0 for the central distribution, whose quantiles are lower bounds.
static double find_gamma_log_quantile(const TailFunction *function, double log_odds,
                                      double poisson_mean) {
    double a = function->a, mean = a + poisson_mean, variance = mean + poisson_mean;
    double hazard = softplus(log_odds);
    double low = (lgamma1p(a) - softplus(-log_odds)) / a;
    double high = log(mean + sqrt(2 * variance) * sqrt(hazard) + hazard); // Bernstein's inequality
    // Wilson and Hilferty's approximation: the cube root is nearly normal.
    double root_variance = variance / (9 * mean * mean);
    double root = 1 - root_variance + approximate_normal_score(log_odds) * sqrt(root_variance);
    return invert_tail(function, log_odds, root > 0 ? log(mean) + 3 * log(root) : low, low, high);
}

double gamma_find_log_quantile(double log_odds, double shape) {
    TailFunction function = make_gamma_tail(shape);
    return find_gamma_log_quantile(&function, log_odds, 0);
}

double gamma_compute_log_odds(double x, double shape) {
    TailFunction function = make_gamma_tail(shape);
    return compute_tail_log_odds(&function, log(x), x, x < shape);
}

double noncentral_gamma_find_log_quantile(double log_odds, double shape, double poisson_mean) {
    if (poisson_mean == 0)
        return gamma_find_log_quantile(log_odds, shape);
    TailFunction function = make_noncentral_gamma_tail(shape, poisson_mean);
    return find_gamma_log_quantile(&function, log_odds, poisson_mean);
}

double noncentral_gamma_compute_log_odds(double x, double shape, double poisson_mean) {
    if (poisson_mean == 0)
        return gamma_compute_log_odds(x, shape);
    TailFunction function = make_noncentral_gamma_tail(shape, poisson_mean);
    return compute_tail_log_odds(&function, log(x), x, x < shape + poisson_mean);
}

double noncentral_gamma_compute_log_density(double x, double shape, double poisson_mean) {
    TailFunction function = make_noncentral_gamma_tail(shape, fmax(poisson_mean, DBL_MIN));
    return evaluate_noncentral_gamma(&function, log(x), x, true).log_density - log(x);
}

// Returns density / tail for the lower tail of a beta at p = 1 - q, where p is far below the mean,
// by the continued fraction of DiDonato and Morris (1992) and Lentz's method.
static double evaluate_beta_continued_fraction(double a, double b, double p, double q) {
    double offset = 1 + a * q - b * p, value = a * offset / (a + 1), c = value, d = 0;
    for (int term = 1; term <= MAX_ITERATIONS; term++) {
        double m = term, w = m * (b - m) * p / (a + 2 * m - 1);
        double alpha = (a + m - 1) * (a + b + m - 1) * p * w / (a + 2 * m - 1);
        double beta = m + w + (a + m) * (offset + m * (1 + q)) / (a + 2 * m + 1);
        d = 1 / (beta + alpha * d);
        c = beta + alpha / c;
        value *= c * d;
        if (!(fabs(c * d - 1) > DBL_EPSILON))
            break;
    }
    return value;
}

static TailValue evaluate_beta(const TailFunction *function, double y, double exp_y,
                               bool is_lower) {
    // Measures from the nearer end of [0, 1], where p has full relative precision.
    bool is_flipped = y > 0, is_near_tail = is_lower != is_flipped;
    double a = is_flipped ? function->b : function->a, b = is_flipped ? function->a : function->b;
    double odds = is_flipped ? 1 / exp_y : exp_y, q = 1 / (1 + odds), p = odds / (1 + odds);
    TailValue value = {.log_density =
                           function->log_normalizer - a * fabs(y) - (a + b) * log1p(odds),
                       .log_density_slope = (is_flipped ? -1 : 1) * (a - (a + b) * p)};
    if (fabs(y) > MIN_POWER_TAIL_ARGUMENT) {
        double log_near = fmin(function->log_normalizer - log(a) - a * fabs(y), 0);
        value.log_tail = is_near_tail ? log_near : log_complement(log_near);
        return value;
    }
    double tail = pbeta(p, a, b, is_near_tail, false);
    value.log_tail =
        tail > MIN_RMATH_TAIL
            ? log(tail)
            : value.log_density - log(is_near_tail ? evaluate_beta_continued_fraction(a, b, p, q)
                                                   : evaluate_beta_continued_fraction(b, a, q, p));
    return value;
}

static TailFunction make_beta_tail(double a, double b) {
    a = fmax(a, MIN_SHAPE);
    b = fmax(b, MIN_SHAPE);
    return (TailFunction){evaluate_beta, a, b, -lbeta(a, b)};
}

double beta_find_logit_quantile(double log_odds, double a, double b) {
    TailFunction function = make_beta_tail(a, b);
    a = function.a;
    b = function.b;
    double low = (log(a) - function.log_normalizer - softplus(-log_odds)) / a;
    double high = -(log(b) - function.log_normalizer - softplus(log_odds)) / b;
    // The normal approximation, corrected for skewness.
    double z = approximate_normal_score(log_odds);
    double guess = log(a / b) + z * sqrt(1 / a + 1 / b) + (z * z + 2) / 6 * (1 / b - 1 / a);
    return invert_tail(&function, log_odds, guess, low, high);
}

double beta_compute_log_odds(double logit, double a, double b) {
    TailFunction function = make_beta_tail(a, b);
    double odds = exp(logit);
    return compute_tail_log_odds(&function, logit, odds, odds * b < a);
}

static double clamp_df(double df) {
    return fmin(fmax(df, 2 * MIN_SHAPE), MAX_STUDENT_DF);
}

// T^2 / df is the odds of a beta(1/2, df/2), and P(|T| <= x) has the odds (exp(log_odds) - 1) / 2.
double student_find_log_quantile(double log_odds, double df) {
    df = clamp_df(df);
    double two_sided_log_odds = log_odds + log_complement(-log_odds) - M_LN2;
    return (log(df) + beta_find_logit_quantile(two_sided_log_odds, 0.5, df / 2)) / 2;
}

double student_compute_log_odds(double x, double df) {
    df = clamp_df(df);
    TailFunction function = make_beta_tail(0.5, df / 2);
    return softplus(compute_tail_log_odds(&function, 2 * log(x) - log(df), x / df * x, x < 1) +
                    M_LN2);
}
