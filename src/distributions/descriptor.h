// How a distribution is defined. To add one, define a Distribution in families/, and list it in
// registry.c.
#pragma once

#include "distributions/distributions.h"

enum { MAX_DISTRIBUTION_PARAMETERS = 4, MAX_PARAMETERIZATIONS = 2 };

typedef struct SamplingContext SamplingContext;

// How the node of a Probability represents it.
typedef enum {
    PROBABILITY_COORDINATE,   // u, strictly inside (0, 1) and with an exact complement
    PROBABILITY_ROUNDED,      // u in [0, 1], whose complement may have lost its digits
    PROBABILITY_LOG_ODDS,     // log(u / (1 - u))
    PROBABILITY_NORMAL_SCORE, // the standard normal quantile of u
} ProbabilityKind;

// The argument of a quantile function; see probability.h.
typedef struct {
    ProbabilityKind kind;
    NodeId node;
    double typical_log_odds; // the center of a table: nonzero after a truncation to a far tail
} Probability;

// The support of a scalar distribution, as far as it does not depend on the parameters.
typedef enum {
    SUPPORT_REAL,
    SUPPORT_NONNEGATIVE, // bounded below, by 0 or more
    SUPPORT_BOUNDED,
} SupportKind;

// One way to give the parameters of a distribution. It has `validate` and `make_quantile`, or else
// `sample_joint`.
typedef struct {
    const char *parameters[MAX_DISTRIBUTION_PARAMETERS + 1];
    unsigned positional_count; // how many of the parameters may be given without a name
    unsigned infinite_mask;    // bit i allows parameter i to be infinite
    bool has_option;           // the last parameter is an optional string

    // For a scalar distribution, whose arguments broadcast. `p` holds one element of each.
    void (*validate)(SamplingContext *context, const NodeId *p);
    NodeId (*make_quantile)(SamplingContext *context, const NodeId *p, Probability u);
    // A continuous one has one of these, for `lower=` and `upper=`. The first is the log-odds of
    // P(X <= x), for any x. The second is the quantile of X conditioned on lower <= X <= upper.
    NodeId (*make_log_odds)(SamplingContext *context, const NodeId *p, NodeId x);
    NodeId (*make_truncated_quantile)(SamplingContext *context, const NodeId *p, NodeId lower,
                                      NodeId upper, Probability u);

    // For a distribution that takes its arguments whole: fills `context->values`.
    void (*sample_joint)(SamplingContext *context);
    bool joint_accepts_bounds;
} Parameterization;

struct Distribution {
    const char *name;
    const char *usage; // for error messages
    // Other libraries' parameter names, as space-separated `foreign=own` pairs.
    const char *foreign_names;
    SupportKind support;
    Parameterization parameterizations[MAX_PARAMETERIZATIONS];
};

// clang-format off
#define DISTRIBUTIONS(X)                                                                           \
    X(uniform) X(normal) X(lognormal) X(loguniform) X(truncnormal) X(triangular) X(exponential)    \
    X(gamma) X(chi_squared) X(weibull) X(pareto) X(gumbel) X(gev) X(beta) X(student_t)             \
    X(histogram) X(bernoulli) X(binomial) X(poisson) X(negative_binomial) X(categorical)           \
    X(empirical) X(dirichlet) X(mvnormal) X(brownian)
// clang-format on

#define DECLARE_DISTRIBUTION(name) extern const Distribution name##_distribution;
DISTRIBUTIONS(DECLARE_DISTRIBUTION)
#undef DECLARE_DISTRIBUTION
