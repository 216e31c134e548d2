// Kernels for the quantile and distribution functions that have no closed form: tables where the
// parameters are constant, and solvers that work across the lanes where they vary.
#pragma once

#include <math.h>
#include <stdint.h>

#include "kernels/math/math.h"
#include "numerics/table_types.h"

// Returns log(u / (1 - u)), within 4 ulp: infinite at 0 and 1, and NaN outside [0, 1].
static inline double compute_log_odds(double u) {
    double tail = u < 0.5 ? u : 1 - u;
    return copysign(tail < 0.25 ? log1p(-tail) - log(tail) : log1p((1 - 2 * tail) / tail), u - 0.5);
}

// A function of one value and the shape `parameters`: a quantile function of log-odds, or its
// inverse. It returns NaN for invalid operands, always terminates, and never prints.
typedef double ScalarFunction(double argument, const double *parameters);

// Computes the lanes that a kernel does not cover.
typedef struct {
    ScalarFunction *function;
    double parameters[MAX_SHAPE_PARAMETERS]; // if they are constant
} ScalarFallback;

// A piecewise polynomial on [start, end].
typedef struct {
    double start, end;
    const PolynomialPiece *pieces;
    // The upper end of each piece. The last is infinite, as is the padding to SHORT_TABLE_LENGTH.
    const double *piece_ends;
    // The SHORT_TABLE_LENGTH consecutive pieces of highest probability, transposed for lookups.
    size_t first_hot_piece;
    double hot_coefficients[POLYNOMIAL_TERM_COUNT][SHORT_TABLE_LENGTH];
    double hot_centers[SHORT_TABLE_LENGTH];
} PiecewisePolynomial;

// A quantile function or its inverse, for constant parameters.
typedef struct {
    Link link;
    PiecewisePolynomial polynomial;
    ScalarFallback fallback; // outside the polynomial's domain
} ContinuousTable;

// A discrete distribution: the quantile of u is the first value whose threshold is at least u.
typedef struct {
    size_t count;
    const double *thresholds; // the last is 1, as is the padding to SHORT_TABLE_LENGTH
    const double *values;     // padded likewise
    size_t cell_count;        // of the guide table: a power of two, or 0 for a short table
    const uint32_t *guide; // the index of the quantile of j / cell_count, for j <= cell_count + 1
    double min_u, max_u;   // the range that the table covers
    ScalarFallback fallback;
} DiscreteTable;

// Equally likely values, in ascending order.
typedef struct {
    size_t count;
    const double *values;
} SortedValues;

// The computations of a Function that the kernels below cover. The comments give the table's type.
typedef enum {
    FORM_CONTINUOUS_QUANTILE, // ContinuousTable
    FORM_LOG_ODDS_QUANTILE,   // ContinuousTable
    FORM_CONTINUOUS_LOG_ODDS, // ContinuousTable
    FORM_DISCRETE_QUANTILE,   // DiscreteTable
    FORM_SORTED_QUANTILE,     // SortedValues
    FORM_SOLVED_QUANTILE,
    FORM_LOGISTIC,
    FORM_NORMAL_SCORE,
    FORM_NORMAL_LOG_ODDS,
    FORM_FINITE_LOG_ODDS, // double[2]: the replacements of negative and of positive infinity
    FORM_RARE_SCALAR,     // scalar code whose value is discarded, except in rare lanes
} FunctionFormKind;

// Describes a Function to a backend that cannot call its kernel.
typedef struct FunctionForm {
    FunctionFormKind kind;
    const void *table;
    SolverFamily family; // of FORM_SOLVED_QUANTILE
    // Of that and FORM_DISCRETE_QUANTILE: the argument is log-odds, and is converted first.
    bool converts_log_odds;
} FunctionForm;

// Each comment gives the operands, and then the state.
typedef struct TableKernels {
    ArrayKernel *solve_quantiles[FAMILY_COUNT]; // u and the parameters; ScalarFallback
    ArrayKernel *continuous_quantiles;          // u; ContinuousTable
    ArrayKernel *log_odds_quantiles;            // log-odds; ContinuousTable
    ArrayKernel *continuous_log_odds;           // x; ContinuousTable of the inverse
    ArrayKernel *discrete_quantiles;            // u; DiscreteTable
    ArrayKernel *sorted_quantiles;              // u; SortedValues
    ArrayKernel *log_odds_to_probability;       // log-odds; none
    ArrayKernel *log_odds_to_normal_score;      // log-odds; none
    ArrayKernel *normal_score_to_log_odds;      // standard normal value; none
} TableKernels;
