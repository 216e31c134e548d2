// Householder tridiagonalization, and QR iterations with Wilkinson's shift.
#include "distributions/numerics/eigen.h"

#include <float.h>
#include <glib.h>
#include <math.h>
#include <string.h>

enum { MAX_ITERATIONS_PER_EIGENVALUE = 60 };

// The matrix V^T T V, for a tridiagonal T and an orthogonal V.
typedef struct {
    size_t n;
    double *diagonal;
    double *subdiagonal; // element i couples rows i and i + 1
    double *vectors;     // V by rows, or null
} Tridiagonal;

// Replaces rows `first` and above of the n-by-n `matrix` M by those of (I - 2 v v^T) M, for a unit
// vector v. `projection` is scratch space.
static void reflect_rows(double *matrix, size_t n, size_t first, const double *v,
                         double *projection) {
    memset(projection, 0, n * sizeof *projection);
    for (size_t i = first; i < n; i++)
        for (size_t j = 0; j < n; j++)
            projection[j] += v[i] * matrix[i * n + j];
    for (size_t i = first; i < n; i++)
        for (size_t j = 0; j < n; j++)
            matrix[i * n + j] -= 2 * v[i] * projection[j];
}

// Replaces the trailing block A from `first` on by H A H, where H = I - 2 v v^T. `w` is scratch
// space.
static void reflect_block(double *a, size_t n, size_t first, const double *v, double *w) {
    double quadratic_form = 0;
    memset(w, 0, n * sizeof *w);
    for (size_t i = first; i < n; i++)
        for (size_t j = first; j < n; j++)
            w[j] += 2 * v[i] * a[i * n + j];
    for (size_t i = first; i < n; i++)
        quadratic_form += v[i] * w[i];
    for (size_t i = first; i < n; i++)
        w[i] -= quadratic_form * v[i];
    for (size_t i = first; i < n; i++)
        for (size_t j = first; j < n; j++)
            a[i * n + j] -= v[i] * w[j] + w[i] * v[j];
}

// Overwrites `a`, whose entries are at most 1 in magnitude.
static void tridiagonalize(double *a, const Tridiagonal *out) {
    size_t n = out->n;
    g_autofree double *scratch = g_new(double, n);
    for (size_t k = 0; k < n; k++) {
        double *v = &a[k * n], square_sum = 0;
        out->diagonal[k] = v[k];
        for (size_t j = k + 1; j < n; j++)
            square_sum += v[j] * v[j];
        out->subdiagonal[k] = 0;
        if (square_sum < 0x1p-200)
            continue;
        double pivot = out->subdiagonal[k] = -copysign(sqrt(square_sum), v[k + 1]);
        double norm = sqrt(2 * (square_sum - pivot * v[k + 1]));
        v[k + 1] -= pivot;
        for (size_t j = k + 1; j < n; j++)
            v[j] /= norm;
        reflect_block(a, n, k + 1, v, scratch);
        if (out->vectors)
            reflect_rows(out->vectors, n, k + 1, v, scratch);
    }
}

// One implicit QR iteration on the unreduced block from row `first` to row `last`.
static void iterate_qr(const Tridiagonal *t, size_t first, size_t last) {
    double *d = t->diagonal, *e = t->subdiagonal;
    double half_gap = (d[last - 1] - d[last]) / 2, square = e[last - 1] * e[last - 1];
    double shift =
        d[last] - square / (half_gap + copysign(sqrt(half_gap * half_gap + square), half_gap));
    double x = d[first] - shift, bulge = e[first];
    for (size_t k = first; k < last; k++) {
        double radius = sqrt(x * x + bulge * bulge);
        double c = radius > 0 ? x / radius : 1, s = radius > 0 ? bulge / radius : 0;
        if (k > first)
            e[k - 1] = radius;
        double mixed = s * (d[k + 1] - d[k]) + 2 * c * e[k];
        d[k] += s * mixed;
        d[k + 1] -= s * mixed;
        x = e[k] = c * mixed - e[k];
        if (k + 1 < last) {
            bulge = s * e[k + 1];
            e[k + 1] *= c;
        }
        for (size_t j = 0; t->vectors && j < t->n; j++) {
            double *upper = &t->vectors[k * t->n + j], *lower = upper + t->n, old_upper = *upper;
            *upper = c * old_upper + s * *lower;
            *lower = c * *lower - s * old_upper;
        }
    }
}

static void diagonalize(const Tridiagonal *t) {
    for (size_t last = t->n - 1; last > 0; last--)
        for (int iteration = 0; iteration < MAX_ITERATIONS_PER_EIGENVALUE; iteration++) {
            size_t first = last;
            while (first > 0 && fabs(t->subdiagonal[first - 1]) >
                                    DBL_EPSILON * (DBL_EPSILON + fabs(t->diagonal[first - 1]) +
                                                   fabs(t->diagonal[first])))
                first--;
            if (first == last)
                break;
            iterate_qr(t, first, last);
        }
}

static void swap_values(double *a, double *b) {
    double old_a = *a;
    *a = *b;
    *b = old_a;
}

static void sort_descending(const Tridiagonal *t) {
    for (size_t i = 0; i < t->n; i++) {
        size_t largest = i;
        for (size_t k = i + 1; k < t->n; k++)
            if (t->diagonal[k] > t->diagonal[largest])
                largest = k;
        swap_values(&t->diagonal[i], &t->diagonal[largest]);
        for (size_t j = 0; t->vectors && j < t->n; j++)
            swap_values(&t->vectors[i * t->n + j], &t->vectors[largest * t->n + j]);
    }
}

void eigen_decompose(const double *matrix, size_t n, double *eigenvalues, double *vectors) {
    g_autofree double *scaled = g_new0(double, (n * n)), *subdiagonal = g_new0(double, n);
    double scale = DBL_MIN;
    for (size_t i = 0; i < n * n; i++)
        scale = fmax(scale, fabs(matrix[i]));
    for (size_t i = 0; i < n * n; i++) {
        scaled[i] = matrix[i] / scale;
        if (vectors)
            vectors[i] = i % (n + 1) == 0;
    }
    Tridiagonal tridiagonal = {n, eigenvalues, subdiagonal, vectors};
    tridiagonalize(scaled, &tridiagonal);
    diagonalize(&tridiagonal);
    sort_descending(&tridiagonal);
    for (size_t i = 0; i < n; i++)
        eigenvalues[i] *= scale;
}
