// Distribution functions and quantiles of the gamma, noncentral gamma, beta and t distributions,
// one value at a time. They work in log-odds, log(P(X <= x) / P(X > x)), so no tail underflows.
//
// The tails come from Rmath. Its quantile functions are not used, because they can print and are
// slower. Shapes are nonnegative and at most MAX_SHAPE; 0 is treated as MIN_SHAPE. The relative
// error of a quantile x is about 1e-14 + 2^-52 |log x|.
#pragma once

// Smaller shapes differ from this one only in values that underflow.
constexpr double MIN_SHAPE = 1e-100;

// Returns the logarithm of the standard gamma quantile at finite `log_odds`.
double gamma_find_log_quantile(double log_odds, double shape);

// Returns the log-odds of the standard gamma distribution at a finite x > 0.
double gamma_compute_log_odds(double x, double shape);

// The noncentral gamma is a gamma whose shape is `shape` plus a Poisson variable with mean
// `poisson_mean`. Each call takes time proportional to sqrt(poisson_mean).

// Returns the logarithm of the noncentral gamma quantile at finite `log_odds`.
double noncentral_gamma_find_log_quantile(double log_odds, double shape, double poisson_mean);

// Returns the log-odds of the noncentral gamma distribution at a finite x > 0.
double noncentral_gamma_compute_log_odds(double x, double shape, double poisson_mean);

// Returns the logarithm of the noncentral gamma density at a finite x > 0.
double noncentral_gamma_compute_log_density(double x, double shape, double poisson_mean);

// Returns log(x / (1 - x)) for the beta quantile x at finite `log_odds`.
double beta_find_logit_quantile(double log_odds, double a, double b);

// Returns the log-odds of the beta distribution at the x whose finite `logit` is given.
double beta_compute_log_odds(double logit, double a, double b);

// Returns the logarithm of the t quantile at finite `log_odds` > 0. `df` may be infinite.
double student_find_log_quantile(double log_odds, double df);

// Returns the log-odds of the t distribution at a finite x > 0. `df` may be infinite.
double student_compute_log_odds(double x, double df);
