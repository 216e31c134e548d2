// Computes classical intervals from the t, beta, binomial and gamma distributions.
#include "stats/intervals/classical.h"

#define MATHLIB_STANDALONE
#include <Rmath.h>

#include "kernels/inversion/count_inversion.h"
#include "kernels/inversion/inversion.h"

// Returns the log-odds of (1 + confidence) / 2, the probability below an interval's upper end.
static double get_upper_log_odds(double confidence) {
    return log1p(confidence) - log1p(-confidence);
}

double t_multiplier(double confidence, double df) {
    return qt((1 - confidence) / 2, df, false, false);
}

static double compute_beta_quantile(double log_odds, double a, double b) {
    return 1 / (1 + exp(-beta_find_logit_quantile(log_odds, a, b)));
}

Interval binomial_interval(double successes, double trials, double confidence) {
    double failures = trials - successes, log_odds = get_upper_log_odds(confidence);
    return (Interval){
        successes > 0 ? compute_beta_quantile(-log_odds, successes, failures + 1) : 0,
        failures > 0 ? compute_beta_quantile(log_odds, successes + 1, failures) : 1,
    };
}

Interval quantile_rank_interval(double p, double count, double confidence) {
    CountDistribution count_below = {FAMILY_BINOMIAL, .mean = count * p, .size = count, .p = p};
    double log_odds = get_upper_log_odds(confidence);
    return (Interval){count_find_quantile(&count_below, -log_odds),
                      count_find_quantile(&count_below, log_odds) + 1};
}

Interval variance_interval(double df, double confidence) {
    double shape = fmin(df / 2, MAX_SHAPE), log_odds = get_upper_log_odds(confidence);
    return (Interval){shape * exp(-gamma_find_log_quantile(log_odds, shape)),
                      shape * exp(-gamma_find_log_quantile(-log_odds, shape))};
}

double outlier_probability(double fraction, double count) {
    if (count < 3)
        return 1;
    return count *
           pbeta(fmin(fraction * count / (count - 1), 1), 0.5, (count - 2) / 2, false, false);
}
