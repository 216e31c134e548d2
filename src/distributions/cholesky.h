// Cholesky factorization of symmetric positive semi-definite matrices, which may be singular and
// may have been rounded to 6 digits. Matrices are n by n, and stored by rows.
#pragma once

#include "base/error.h"
#include "ir/graph.h"

// The change in a correlation when it is rounded to 6 decimals, and when the covariances that it
// comes from are rounded to 6 significant digits. An eigenvalue changes by at most n times as much.
constexpr double CORRELATION_ROUNDING_ERROR = 5e-7;
constexpr double COVARIANCE_ROUNDING_ERROR = 1e-5;

// Writes the lower factor of the constant `matrix`, and charges the work to `graph`. If the matrix
// is indefinite by no more than `rounding_error` explains, its correlations are first shrunk by the
// smallest factor that makes it semi-definite; the variances are kept. Otherwise the factor's
// product is within 1e-11 of each entry, relative to its variances. Returns false with ERROR_MODEL
// if the matrix is asymmetric or indefinite.
bool cholesky_factor_constants(Graph *graph, const double *matrix, size_t n, double rounding_error,
                               double *factor, Error *error);

// Writes the nodes of the lower factor of a `matrix` of nodes. A pivot that is negative by no more
// than `rounding_error` explains is treated as 0. Where the matrix is invalid, every row is NaN.
void cholesky_make_factor(Graph *graph, const NodeId *matrix, size_t n, double rounding_error,
                          NodeId *factor);

// Sets `error` to the ERROR_MODEL for a matrix with the negative `min_eigenvalue`. Returns false.
bool cholesky_fail_indefinite(Error *error, double min_eigenvalue);
