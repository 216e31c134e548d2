// The constants and plain types of the quantile tables and solvers.
//
// A probability u is often represented by its log-odds, log(u / (1 - u)), which resolves both tails
// to any depth.
#pragma once

enum {
    SHORT_TABLE_LENGTH = 16, // a table of this many entries is searched and read in registers
    POLYNOMIAL_TERM_COUNT = 16,
    MAX_SHAPE_PARAMETERS = 2,
};

// Exceeds the magnitude of the log-odds of every coordinate, which is in [2^-53, 1 - 2^-53].
constexpr double MAX_COORDINATE_LOG_ODDS = 37.0;

constexpr double MAX_SHAPE = 1e12; // of a gamma or beta distribution
constexpr double MAX_COUNT = 1e15; // of a count distribution's mean or number of trials

// A u that equals P(X <= k), such as 1/2 for an odd number of fair trials, must give k despite
// rounding error. So a u that is larger by this fraction of its tail gives k too.
constexpr double COUNT_TIE_TOLERANCE = 1e-13;

// Converted to a probability, log-odds resolve the upper tail well enough up to these values.
constexpr double MAX_CONVERTED_CONTINUOUS_LOG_ODDS = 7.0;
constexpr double MAX_CONVERTED_DISCRETE_LOG_ODDS = 13.0;

// A probability that is converted for a discrete distribution is multiplied by this, so that the
// conversion's rounding error cannot move a u that is on a discontinuity past it.
constexpr double CONVERTED_DISCRETE_FACTOR = 1 - 0x1p-48;

// A polynomial in (argument - center), with the highest power first.
typedef struct {
    double coefficients[POLYNOMIAL_TERM_COUNT], center;
} PolynomialPiece;

// How a polynomial P relates a value x to the log-odds s of its probability u. Each link makes P
// nearly linear in both tails. The two formulas are for the quantile function and for its inverse.
typedef enum {
    LINK_POSITIVE,  // log x = P(s);                   s = P(log x)
    LINK_FRACTION,  // logit x = P(s);                 s = P(logit x)
    LINK_SYMMETRIC, // x = (u - 1/2) exp(P(-|s|));     s = sign(x) y P(y), where y = log(1 + |x|)
} Link;

// The distributions that have a vector solver, with their operands after u.
typedef enum {
    FAMILY_GAMMA,             // shape
    FAMILY_BETA,              // a, b
    FAMILY_STUDENT,           // df
    FAMILY_NONCENTRAL_GAMMA,  // shape, mean of the Poisson variable that is added to the shape
    FAMILY_POISSON,           // mean
    FAMILY_BINOMIAL,          // n, p
    FAMILY_NEGATIVE_BINOMIAL, // mean, size
    FAMILY_COUNT
} SolverFamily;
