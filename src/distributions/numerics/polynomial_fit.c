// Adaptive piecewise Chebyshev interpolation.
#include "distributions/numerics/polynomial_fit.h"

#include <float.h>
#include <math.h>

enum { DEGREE = POLYNOMIAL_TERM_COUNT - 1, MAX_ATTEMPTS = 160 };

typedef struct {
    double start, end;
    double values[POLYNOMIAL_TERM_COUNT]; // at the Chebyshev points, from `end` to `start`
    double series[POLYNOMIAL_TERM_COUNT]; // Chebyshev coefficients, lowest degree first
    double tolerance;                     // the function's own rounding error
} ChebyshevPiece;

// `cosines[j]` is cos(pi j / DEGREE).
static void sample_piece(const FitProblem *problem, const double *cosines, ChebyshevPiece *piece) {
    double center = (piece->start + piece->end) / 2, radius = (piece->end - piece->start) / 2;
    double min_magnitude = INFINITY, min_slope = INFINITY;
    for (int j = 0; j <= DEGREE; j++) {
        piece->values[j] = problem->function(center + radius * cosines[j], problem->parameters);
        min_magnitude = fmin(min_magnitude, fabs(piece->values[j]));
        if (j > 0)
            min_slope = fmin(min_slope, fabs(piece->values[j] - piece->values[j - 1]) /
                                            (radius * (cosines[j - 1] - cosines[j])));
    }
    piece->tolerance = DBL_EPSILON * (64 + 2 * min_magnitude + 8 * min_slope);
}

static bool is_saturated(const FitProblem *problem, const ChebyshevPiece *piece) {
    double first = piece->values[DEGREE], last = piece->values[0];
    return fmax(first, last) < problem->min_value || fmin(first, last) > problem->max_value;
}

// Computes the series, and returns its estimated error as a multiple of the tolerance.
static double fit_piece(const FitProblem *problem, const double *cosines, ChebyshevPiece *piece) {
    sample_piece(problem, cosines, piece);
    double offset = piece->values[DEGREE / 2];
    piece->series[0] = offset;
    if (is_saturated(problem, piece))
        return 0;
    for (int k = 0; k <= DEGREE; k++) {
        double sum = 0;
        for (int j = 0; j <= DEGREE; j++)
            sum += (piece->values[j] - offset) * cosines[j * k % (2 * DEGREE)] *
                   (j % DEGREE ? 1 : 0.5);
        piece->series[k] += sum * (k % DEGREE ? 2 : 1) / DEGREE;
    }
    // The coefficients decrease by a factor of about 5, and the error is about the first omitted
    // one. It is extrapolated from three, since any one may be close to 0.
    const double *last = &piece->series[DEGREE];
    return (fabs(last[0]) / 2 + fabs(last[-1]) / 8 + fabs(last[-2]) / 64) / piece->tolerance;
}

static void convert_to_monomials(const ChebyshevPiece *piece, PolynomialPiece *out) {
    double monomials[POLYNOMIAL_TERM_COUNT] = {};
    double chebyshev[POLYNOMIAL_TERM_COUNT][POLYNOMIAL_TERM_COUNT] = {{1}, {0, 1}};
    for (int k = 2; k <= DEGREE; k++)
        for (int j = 0; j <= k; j++)
            chebyshev[k][j] = (j > 0 ? 2 * chebyshev[k - 1][j - 1] : 0) - chebyshev[k - 2][j];
    for (int k = DEGREE; k >= 0; k--)
        for (int j = 0; j <= k; j++)
            monomials[j] += piece->series[k] * chebyshev[k][j];
    out->center = (piece->start + piece->end) / 2;
    double radius = (piece->end - piece->start) / 2, scale = 1;
    for (size_t j = 0; j <= DEGREE; j++) {
        out->coefficients[DEGREE - j] = monomials[j] / scale;
        scale *= radius;
    }
}

// Returns the first of the SHORT_TABLE_LENGTH consecutive pieces with the highest probability.
static size_t find_hot_pieces(const FitProblem *problem, const ChebyshevPiece *pieces,
                              size_t count) {
    size_t best_first = 0;
    double best_mass = 0;
    for (size_t first = 0; first + SHORT_TABLE_LENGTH <= count; first++) {
        double start = pieces[first].start, end = pieces[first + SHORT_TABLE_LENGTH - 1].end;
        double mass = tanh((end - problem->center) / (2 * problem->scale)) -
                      tanh((start - problem->center) / (2 * problem->scale));
        if (mass > best_mass) {
            best_mass = mass;
            best_first = first;
        }
    }
    return best_first;
}

static void write_polynomial(const FitProblem *problem, const ChebyshevPiece *pieces, size_t count,
                             Arena *arena, PiecewisePolynomial *polynomial) {
    size_t padded_count = MAX(count, SHORT_TABLE_LENGTH);
    double *ends = ARENA_NEW(arena, double, padded_count);
    PolynomialPiece *converted = ARENA_NEW(arena, PolynomialPiece, padded_count);
    for (size_t i = 0; i < padded_count; i++)
        ends[i] = i + 1 < count ? pieces[i].end : INFINITY;
    for (size_t i = 0; i < count; i++)
        convert_to_monomials(&pieces[i], &converted[i]);
    *polynomial = (PiecewisePolynomial){.start = problem->start,
                                        .end = problem->end,
                                        .pieces = converted,
                                        .piece_ends = ends,
                                        .first_hot_piece = find_hot_pieces(problem, pieces, count)};
    for (size_t i = 0; i < SHORT_TABLE_LENGTH; i++) {
        const PolynomialPiece *piece = &converted[polynomial->first_hot_piece + i];
        polynomial->hot_centers[i] = piece->center;
        for (size_t term = 0; term < POLYNOMIAL_TERM_COUNT; term++)
            polynomial->hot_coefficients[term][i] = piece->coefficients[term];
    }
}

// The error of the fit, plus the rounding error of evaluating it.
static double estimate_piece_error(const FitProblem *problem, const ChebyshevPiece *piece) {
    double magnitude = fmax(fabs(piece->values[0]), fabs(piece->values[DEGREE]));
    return 2 * piece->tolerance + 4 * DBL_EPSILON * fmin(magnitude, -problem->min_value);
}

bool polynomial_fit(const FitProblem *problem, Arena *arena, PiecewisePolynomial *polynomial,
                    double *max_error) {
    double cosines[2 * DEGREE];
    for (int j = 0; j < 2 * DEGREE; j++)
        cosines[j] = cos(M_PI * j / DEGREE);

    g_autofree ChebyshevPiece *pieces = g_new(ChebyshevPiece, MAX_ATTEMPTS);
    size_t count = 0;
    double start = problem->start, width = (problem->end - start) / 4;
    *max_error = 0;
    for (int attempt = 0; attempt < MAX_ATTEMPTS && start < problem->end; attempt++) {
        ChebyshevPiece *piece = &pieces[count];
        *piece = (ChebyshevPiece){.start = start, .end = fmin(start + width, problem->end)};
        double error_ratio = fit_piece(problem, cosines, piece);
        width = (piece->end - start) * fmin(fmax(0.95 * pow(error_ratio, -1.0 / DEGREE), 0.4), 2);
        if (error_ratio <= 1) {
            if (!is_saturated(problem, piece))
                *max_error = fmax(*max_error, estimate_piece_error(problem, piece));
            width *= 1.25; // a rejected attempt is paid for once, and an extra piece in every call
            start = piece->end;
            count++;
        }
    }
    if (start < problem->end || count == 0)
        return false;
    write_polynomial(problem, pieces, count, arena, polynomial);
    return true;
}
