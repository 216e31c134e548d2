// Densities and tail probabilities of the gamma, noncentral gamma and beta distributions, for the
// continuous solver. x is the gamma variable or the odds of the beta variable, and the density is
// that of log x. The relative errors are about 1e-13.
//
// Division is the bottleneck, so sums are accumulated as fractions and rescaled by powers of two.
// A lane's sum is frozen once it has converged, so that other lanes cannot change its bits.
#pragma once

#include "numerics/elementary.h"

enum {
    GAMMA_SHIFT = 8, // Stirling's series is applied to a shape plus this
    SERIES_TERMS_PER_CHECK = 8,
    FRACTION_TERMS_PER_CHECK = 2,
    MAX_TERM_COUNT = 2000,
};
static_assert(GAMMA_SHIFT >= STIRLING_START);

// Bounds on the last term of a series, relative to the upper tail, and on the last change of a
// continued fraction, relative to its value.
constexpr double SERIES_TOLERANCE = 0x1p-42;
constexpr double FRACTION_TOLERANCE = 0x1p-44;

// The tail probability is density * numerator / denominator.
typedef struct {
    Vec density, numerator, denominator;
    Vec mixture_mean;  // noncentral gamma: the conditional mean of the Poisson variable, given x
    Mask is_upper;     // the tail is P(X > x), not P(X <= x)
    Mask is_converged; // in MAX_TERM_COUNT terms
} TailEvaluation;

// Returns 2^-floor(log2 |x|), for a normal x below 2^1023.
VEC_INLINE Vec get_normalizing_scale(Vec x) {
    return vec_from_bits(0x7fe0000000000000UL - (vec_to_bits(x) & 0x7ff0000000000000UL));
}

// lgamma(A) minus Stirling's formula, given `inverse` = 1 / A for A >= GAMMA_SHIFT.
VEC_INLINE Vec compute_stirling_error(Vec inverse) {
    return inverse * VEC_POLYNOMIAL(inverse * inverse, STIRLING_SERIES);
}

// Returns a (a + 1) ... (a + 7) inverse^8, with the factors paired from both ends.
VEC_INLINE Vec compute_scaled_rising_factorial(Vec a, Vec inverse) {
    Vec outer = a * (a + 7), square = inverse * inverse, fourth = square * square;
    return (outer * (outer + 6) * fourth) * ((outer + 10) * (outer + 12) * fourth);
}

// x^a exp(-x) / Gamma(a), for 0 < a <= MAX_SHAPE and a normal x. The exponent is a function of
// x / A that is stationary near the mode, so its error does not grow with a.
VEC_INLINE Vec compute_gamma_density(Vec a, Vec x) {
    Vec shifted = a + (double)GAMMA_SHIFT, inverse = 1 / shifted, ratio = x * inverse;
    Vec exponent = vec_fma(a, log_fast_path(ratio),
                           vec_fma(shifted, 1 - ratio, -compute_stirling_error(inverse)));
    return exp_clamped(exponent) * compute_scaled_rising_factorial(a, inverse) *
           vec_sqrt(shifted * (0.5 * M_1_PI));
}

// p^a q^b / B(a, b), where q = 1 - p, by the method of compute_gamma_density.
VEC_INLINE Vec compute_beta_density(Vec a, Vec b, Vec p, Vec q) {
    Vec a_shifted = a + (double)GAMMA_SHIFT, b_shifted = b + (double)GAMMA_SHIFT;
    Vec total = a_shifted + b_shifted, product = a_shifted * b_shifted;
    Vec shared_inverse = 1 / (product * total), total_inverse = shared_inverse * product;
    Vec a_inverse = shared_inverse * total * b_shifted;
    Vec b_inverse = shared_inverse * total * a_shifted;
    Vec a_ratio = p * total * a_inverse, b_ratio = q * total * b_inverse;
    // The terms in 1 - ratio sum to 0, and cancel the rounding errors of the ratios.
    Vec exponent = vec_fma(a, log_fast_path(a_ratio), a_shifted * (1 - a_ratio)) +
                   vec_fma(b, log_fast_path(b_ratio), b_shifted * (1 - b_ratio)) +
                   (compute_stirling_error(total_inverse) - compute_stirling_error(a_inverse) -
                    compute_stirling_error(b_inverse));
    Vec factor = compute_scaled_rising_factorial(a, a_inverse) *
                 compute_scaled_rising_factorial(b, b_inverse) /
                 (compute_scaled_rising_factorial(a + b, total_inverse) *
                  compute_scaled_rising_factorial(a + b + (double)GAMMA_SHIFT, total_inverse));
    return exp_clamped(exponent) * factor * vec_sqrt(product * total_inverse * (0.5 * M_1_PI));
}

// The lower tail of a gamma, by the series sum x^n / (a (a + 1) ... (a + n)). `upper` is the
// expected upper tail, which sets the tolerance.
VEC_INLINE void sum_gamma_series(Vec a, Vec x, Vec upper, TailEvaluation *tail) {
    Vec term = vec_splat(1), sum = term, denominator = a, tolerance = upper * SERIES_TOLERANCE;
    Vec square = x * x, shape = a;
    Mask is_active = mask_not(mask_none());
    for (int n = 0; n < MAX_TERM_COUNT && mask_any(is_active); n += SERIES_TERMS_PER_CHECK) {
        Vec next_sum = sum, next_denominator = denominator;
        UNROLLED
        for (int k = 1; k < SERIES_TERMS_PER_CHECK; k += 2) { // two terms at a time
            shape += 2;
            Vec divisor = vec_fma(shape, shape, -shape);
            next_sum = vec_fma(next_sum, divisor, term * vec_fma(x, shape, square));
            next_denominator *= divisor;
            term *= square;
        }
        Vec scale = get_normalizing_scale(next_denominator);
        sum = vec_select(is_active, next_sum * scale, sum);
        denominator = vec_select(is_active, next_denominator * scale, denominator);
        is_active &= vec_less(next_sum * tolerance, term);
        term = vec_select(is_active, term * scale, vec_splat(0));
    }
    tail->numerator = sum;
    tail->denominator = denominator;
    tail->is_upper = mask_none();
    tail->is_converged = mask_not(is_active);
}

// A tail of a beta at p = 1 - q, by the continued fraction of DiDonato and Morris (1992), with its
// divisions cleared. It is taken from the end nearer to p, unless that is far beyond the mean.
VEC_INLINE void evaluate_beta_fraction(Vec a, Vec b, Vec p, Vec q, TailEvaluation *tail) {
    const double max_overshoot = 2.5;
    Vec lambda = vec_fma(a, q, -b * p);
    Mask is_upper = vec_less(
        lambda, vec_select(vec_less(q, p), vec_splat(max_overshoot), vec_splat(-max_overshoot)));
    Vec shape = vec_select(is_upper, b, a), other = vec_select(is_upper, a, b), total = a + b;
    Vec x = vec_select(is_upper, q, p), slope = 1 + vec_select(is_upper, p, q);
    Vec offset = 1 + vec_select(is_upper, -lambda, lambda);

    // The last two convergents, and the determinant that bounds their difference.
    Vec numerator = shape + 1, previous_numerator = vec_splat(0), previous_factor = vec_splat(1);
    Vec denominator = shape * offset, previous_denominator = vec_splat(1), determinant = numerator;
    // At term m, `shifted_shape` is shape + m, and `above` is shape + 2m + 1.
    Vec m = vec_splat(0), shifted_shape = shape, above = shape + 1, total_x = total * x;
    Mask is_active = mask_not(mask_none());
    tail->numerator = tail->denominator = vec_splat(1);
    for (int count = 0; count < MAX_TERM_COUNT && mask_any(is_active);
         count += FRACTION_TERMS_PER_CHECK) {
        UNROLLED
        for (int k = 0; k < FRACTION_TERMS_PER_CHECK; k++) {
            Vec alpha = shifted_shape * vec_fma(m, x, total_x) * previous_factor;
            Vec below = above;
            m += 1;
            shifted_shape += 1;
            above += 2;
            Vec w = (other - m) * x, scaled_above = above * m;
            alpha *= w * scaled_above;
            Vec beta =
                vec_fma(scaled_above, below + w, shifted_shape * below * vec_fma(slope, m, offset));
            Vec next_numerator = vec_fma(beta, numerator, alpha * previous_numerator);
            Vec next_denominator = vec_fma(beta, denominator, alpha * previous_denominator);
            previous_numerator = numerator;
            previous_denominator = denominator;
            numerator = next_numerator;
            denominator = next_denominator;
            determinant *= alpha;
            previous_factor = below;
        }
        Vec scale = get_normalizing_scale(numerator);
        numerator *= scale;
        denominator *= scale;
        previous_numerator *= scale;
        previous_denominator *= scale;
        determinant = vec_select(is_active, determinant * scale * scale, vec_splat(0));
        tail->numerator = vec_select(is_active, numerator, tail->numerator);
        tail->denominator = vec_select(is_active, denominator, tail->denominator);
        is_active &= vec_less(vec_abs(numerator * previous_denominator) * FRACTION_TOLERANCE,
                              vec_abs(determinant));
    }
    tail->is_upper = is_upper;
    tail->is_converged = mask_not(is_active);
}

// The density and lower tail of a gamma whose shape is a + N, where N is Poisson with the given
// `mean`. With g(n) = x^(a + n) exp(-x) / Gamma(a + n + 1), the tail is the sum of g(n) P(N <= n),
// and the density is the sum of (a + n) g(n) P(N = n). The sums start where their terms are
// negligible, so they take about 15 sqrt(mean) terms.
VEC_INLINE void sum_noncentral_series(Vec a, Vec mean, Vec x, Vec upper, TailEvaluation *tail) {
    mean = vec_max(mean, vec_splat(1e-100));
    Vec product = mean * x, mode = vec_min(0.5 * (vec_sqrt(vec_fma(a, a, 4 * product)) - a), mean);
    Vec n = vec_floor(vec_max(mode - 8 * vec_sqrt(vec_abs(mode)), vec_splat(0)));
    Vec first_term =
        compute_gamma_density(n + 1, mean) / mean * (compute_gamma_density(a + n + 1, x) / x);

    // The terms and sums are relative to `first_term`, and have a common denominator.
    Vec one = vec_splat(1), zero = vec_splat(0), tolerance = upper * SERIES_TOLERANCE;
    Vec mass_term = one, tail_term = one, mass_sum = one, tail_sum = one, density_sum = a + n;
    Vec denominator = one;
    Mask is_active = mask_not(mask_none());
    for (int count = 0; count < MAX_TERM_COUNT && mask_any(is_active);
         count += SERIES_TERMS_PER_CHECK) {
        Vec next_mass_sum = mass_sum, next_tail_sum = tail_sum, next_density_sum = density_sum;
        Vec next_denominator = denominator;
        UNROLLED
        for (int k = 0; k < SERIES_TERMS_PER_CHECK; k++) {
            n += 1;
            Vec shape = a + n, divisor = n * shape;
            mass_term *= product;
            tail_term = vec_fma(tail_term, x * n, mass_term);
            next_mass_sum = vec_fma(next_mass_sum, divisor, mass_term);
            next_tail_sum = vec_fma(next_tail_sum, divisor, tail_term);
            next_density_sum = vec_fma(next_density_sum, divisor, mass_term * shape);
            next_denominator *= divisor;
        }
        Vec scale = get_normalizing_scale(next_denominator);
        mass_sum = vec_select(is_active, next_mass_sum * scale, mass_sum);
        tail_sum = vec_select(is_active, next_tail_sum * scale, tail_sum);
        density_sum = vec_select(is_active, next_density_sum * scale, density_sum);
        denominator = vec_select(is_active, next_denominator * scale, denominator);
        is_active &= vec_less(next_tail_sum * tolerance, tail_term);
        mass_term = vec_select(is_active, mass_term * scale, zero);
        tail_term = vec_select(is_active, tail_term * scale, zero);
    }
    // The weight (a + n) g(n) P(N = n), times n, equals mean x g(n - 1) P(N = n - 1).
    tail->mixture_mean = product * mass_sum / density_sum;
    tail->density = first_term * (density_sum / denominator);
    tail->numerator = tail_sum;
    tail->denominator = density_sum;
    tail->is_upper = mask_none();
    // exp_clamped makes a first term near underflow inaccurate.
    tail->is_converged = mask_not(is_active) & vec_less(vec_splat(1e-150), first_term);
}
