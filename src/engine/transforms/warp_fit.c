// The derivative of log |output| by the uniform u is fitted by least squares with a polynomial, and
// integrated to a density h. The ideal warp is the inverse of its distribution function H, whose
// derivative has the Legendre coefficients (2k + 1) times the integral of P_k(2 H(u) - 1) over u.
#include "engine/transforms/warp_fit.h"

#include "engine/transforms/steps.h"
#include "engine/transforms/vectors.h"

enum { TERM_COUNT = 3, CELL_COUNT = 128 };

// Solves the normal equations in the rows of `system`, whose last column is the right-hand side, by
// Gauss-Jordan elimination. The matrix is positive definite, so it needs no pivoting.
static void solve_system(double system[TERM_COUNT][TERM_COUNT + 1], double *solution) {
    for (size_t pivot = 0; pivot < TERM_COUNT; pivot++) {
        vector_scale(system[pivot], 1 / system[pivot][pivot], TERM_COUNT + 1);
        for (size_t row = 0; row < TERM_COUNT; row++)
            if (row != pivot)
                vector_add_scaled(system[row], -system[row][pivot], system[pivot], TERM_COUNT + 1);
    }
    for (size_t row = 0; row < TERM_COUNT; row++)
        solution[row] = system[row][TERM_COUNT];
}

// Writes the polynomial in t = 2u - 1 that fits the derivative of log |output| by u to `slope`. The
// residuals are those of the derivative by the score, which is bounded at the faces of the cube.
static void fit_log_slope(const FitSample *sample, const GradientSample *gradients,
                          size_t coordinate, double *slope) {
    size_t count = sample->point_count;
    g_autofree double *uniforms = g_new(double, count), *densities = g_new(double, count);
    for (size_t i = 0; i < count; i++)
        uniforms[i] = densities[i] = sample->points[i * sample->dimension + coordinate];
    vector_apply(OP_NORMAL_CDF, uniforms, count);
    vector_apply(OP_NORMAL_PDF, densities, count);
    double system[TERM_COUNT][TERM_COUNT + 1] = {};
    for (size_t i = 0; i < count; i++) {
        double t = 2 * uniforms[i] - 1, row[TERM_COUNT + 1] = {densities[i]};
        for (size_t power = 1; power < TERM_COUNT; power++)
            row[power] = row[power - 1] * t;
        row[TERM_COUNT] = gradients->rows[i * sample->dimension + coordinate] * gradients->scale /
                          sample->values[i * sample->value_count + OUTPUT_VALUE];
        for (size_t power = 0; power < TERM_COUNT && isfinite(row[TERM_COUNT]); power++)
            vector_add_scaled(system[power], row[power], row, TERM_COUNT + 1);
    }
    solve_system(system, slope);
}

// Writes the density at the middle of each cell to `densities`, and returns their sum.
static double tabulate_density(const double *slope, double *densities) {
    for (size_t cell = 0; cell < CELL_COUNT; cell++) {
        double t = (2 * (double)cell + 1) / CELL_COUNT - 1, integral = 0;
        for (size_t power = TERM_COUNT; power > 0; power--)
            integral = (integral + slope[power - 1] / (2 * (double)power)) * t;
        densities[cell] = integral;
    }
    vector_apply(OP_EXP, densities, CELL_COUNT);
    double sum = 0;
    for (size_t cell = 0; cell < CELL_COUNT; cell++)
        sum += densities[cell];
    return sum;
}

void warp_fit_coordinate(const FitSample *sample, const GradientSample *gradients,
                         size_t coordinate, double *coefficients) {
    double slope[TERM_COUNT], densities[CELL_COUNT];
    fit_log_slope(sample, gradients, coordinate, slope);
    double total = tabulate_density(slope, densities), cumulative = 0;
    memset(coefficients, 0, FITTED_WARP_DEGREE * sizeof *coefficients);
    for (size_t cell = 0; cell < CELL_COUNT; cell++) {
        double t = (2 * cumulative + densities[cell]) / total - 1, previous = 1, legendre = t;
        cumulative += densities[cell];
        for (size_t k = 1; k <= FITTED_WARP_DEGREE; k++) {
            double order = (double)k;
            coefficients[k - 1] += (2 * order + 1) * legendre / CELL_COUNT;
            double next = ((2 * order + 1) * t * legendre - order * previous) / (order + 1);
            previous = legendre;
            legendre = next;
        }
    }
    double sum = 0, max_sum = 0.99 * MAX_WARP_COEFFICIENT_SUM; // allows for rounding
    for (size_t k = 0; k < FITTED_WARP_DEGREE; k++)
        sum += fabs(coefficients[k]);
    vector_scale(coefficients, sum > max_sum ? max_sum / sum : 1, FITTED_WARP_DEGREE);
}
