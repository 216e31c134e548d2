// Inverts the distribution functions of counts by exponential search and bisection.
#include "kernels/inversion/count_inversion.h"

#include <math.h>

#define MATHLIB_STANDALONE
#include <Rmath.h>

constexpr double MAX_LOG_ODDS = 700.0;
constexpr double MAX_QUANTILE = 0x1p53;

long double count_compute_mass_ratio(const CountDistribution *distribution, double k) {
    long double mean = distribution->mean, size = distribution->size, p = distribution->p;
    if (distribution->family == FAMILY_POISSON)
        return mean / (k + 1);
    if (distribution->family == FAMILY_BINOMIAL)
        return p * (size - k) / ((1 - p) * (k + 1));
    return mean * (size + k) / ((mean + size) * (k + 1));
}

static double compute_tail(const CountDistribution *distribution, double k, bool is_lower) {
    if (distribution->family == FAMILY_POISSON)
        return ppois(k, distribution->mean, is_lower, false);
    if (distribution->family == FAMILY_BINOMIAL)
        return pbinom(k, distribution->size, distribution->p, is_lower, false);
    // The beta function is evaluated at whichever of p and 1 - p has full relative precision.
    double mean = distribution->mean, size = distribution->size;
    return size < mean ? pbeta(size / (size + mean), size, k + 1, is_lower, false)
                       : pbeta(mean / (size + mean), k + 1, size, !is_lower, false);
}

static double guess_quantile(const CountDistribution *distribution, double z) {
    // The negative binomial is formally a binomial with p = -mean / size.
    double p = distribution->family == FAMILY_NEGATIVE_BINOMIAL
                   ? -distribution->mean / distribution->size
                   : distribution->p;
    double sd = sqrt(distribution->mean * (1 - p));
    return round(distribution->mean + sd * z + (1 - 2 * p) * (z * z - 1) / 6);
}

double count_find_quantile(const CountDistribution *distribution, double log_odds) {
    double max_count = distribution->family == FAMILY_BINOMIAL ? distribution->size : INFINITY;
    if (distribution->p == 1)
        return max_count;
    if (log_odds == -INFINITY || distribution->mean == 0)
        return 0;
    if (log_odds == INFINITY)
        return max_count;

    bool is_lower = log_odds <= 0;
    double target = 1 / (1 + exp(fmin(fabs(log_odds), MAX_LOG_ODDS)));
    double below = -1, above = fmin(max_count, MAX_QUANTILE), stride = 1;
    double guess = guess_quantile(distribution, qnorm(target, 0, 1, is_lower, false));
    double k = fmin(fmax(guess, 0), above - 1);
    while (above - below > 1) {
        double tail = compute_tail(distribution, k, is_lower);
        bool is_reached = is_lower ? tail >= target * (1 - COUNT_TIE_TOLERANCE)
                                   : tail <= target * (1 + COUNT_TIE_TOLERANCE);
        *(is_reached ? &above : &below) = k;
        k += is_reached ? -stride : stride;
        stride *= 2;
        if (!(k > below && k < above))
            k = below + floor((above - below) / 2);
    }
    return above;
}
