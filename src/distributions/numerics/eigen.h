// The eigendecomposition of a symmetric matrix. It uses only correctly rounded operations, so its
// bits are the same on every system.
#pragma once

#include <stddef.h>

// Writes the eigenvalues of the finite symmetric n-by-n `matrix` in descending order. If `vectors`
// is not null, its row k receives the unit eigenvector of eigenvalue k. The method is Householder
// tridiagonalization and the implicit QR algorithm (Golub and Van Loan, section 8.3). The error is
// about n 2^-52 times the largest magnitude of an eigenvalue. It takes about n^3 multiplications,
// or 6 n^3 with vectors.
void eigen_decompose(const double *matrix, size_t n, double *eigenvalues, double *vectors);
