// Models whose means are known in closed form or by quadrature.
#pragma once

#include <stddef.h>

typedef struct {
    const char *name;
    const char *model;
    double mean;
} TestProblem;

// Sets `problems` to a static array of the problems on which every method is measured, and returns
// its length.
size_t list_test_problems(const TestProblem **problems);

// A call on the geometric mean of `steps` prices in a year: spot and strike 100, rate 5%, and
// volatility 20%. With one step it is the European call.
double geometric_call_price(int steps);

// E[b | data] for the logistic regression of LOGISTIC_MODEL, by quadrature.
double logistic_posterior_mean();

// 20 trials at each of five doses. `w` is the likelihood of a draw from the prior.
#define LOGISTIC_MODEL                                                                             \
    "a ~ normal(0, 1); b ~ normal(0, 2); eta = a + b * linspace(-1, 1, 5);"                        \
    "w = exp(sum([3, 6, 11, 15, 17] * eta - 20 * softplus(eta))); wb = w * b"
