// BFGS on several starts, which share each call of the evaluator.
#include "engine/transforms/mixture_maxima.h"

#include "base/array.h"
#include "engine/transforms/vectors.h"

enum { MIN_ITERATION_LIMIT = 150, ITERATIONS_PER_COORDINATE = 3 };

constexpr double MAX_STEP_LENGTH = 3;
constexpr double MIN_GAIN = 1e-6;
constexpr double ARMIJO_FRACTION = 1e-4;
constexpr double BACKTRACKING_FACTOR = 0.25;
constexpr double DIFFERENCE_STEP = 0.25; // of the peak's width

typedef struct {
    LocalMaximum *maximum;
    double *gradient, *step;
    double *inverse; // approximates the inverse of minus the Hessian
    bool has_curvature, is_finished;
} Ascent;

// Writes the objective and its gradient at `count` `points`.
static void differentiate(Maximizer *maximizer, const double *points, size_t count, double *values,
                          double *gradients) {
    size_t dimension = maximizer->dimension;
    g_autofree uint32_t *targets = g_new0(uint32_t, count);
    score_evaluator_differentiate(maximizer->evaluator, points, targets, count, values, gradients);
    maximizer->evaluation_count += count;
    vector_add_scaled(gradients, -1, points, count * dimension);
    for (size_t i = 0; i < count; i++) {
        const double *point = points + i * dimension;
        values[i] -= 0.5 * vector_dot(point, point, dimension);
        if (!isfinite(values[i]) || !all_finite(gradients + i * dimension, dimension))
            values[i] = -INFINITY;
    }
}

// Applies the BFGS update for the ascent's step, which has led to `gradient`.
static void update_inverse(Ascent *ascent, const double *gradient, size_t dimension) {
    g_autofree double *change = g_new(double, 2 * dimension);
    double *image = change + dimension;
    for (size_t k = 0; k < dimension; k++)
        change[k] = ascent->gradient[k] - gradient[k];
    double curvature = vector_dot(change, ascent->step, dimension);
    double change_norm = vector_dot(change, change, dimension);
    if (!(curvature > 1e-12 * change_norm))
        return;
    if (!ascent->has_curvature)
        vector_scale(ascent->inverse, fmin(curvature / change_norm, 1), dimension * dimension);
    ascent->has_curvature = true;
    for (size_t k = 0; k < dimension; k++)
        image[k] = vector_dot(ascent->inverse + k * dimension, change, dimension);
    double factor = (1 + vector_dot(change, image, dimension) / curvature) / curvature;
    for (size_t k = 0; k < dimension; k++) {
        double *row = ascent->inverse + k * dimension;
        vector_add_scaled(row, factor * ascent->step[k] - image[k] / curvature, ascent->step,
                          dimension);
        vector_add_scaled(row, -ascent->step[k] / curvature, image, dimension);
    }
}

// Accepts or shortens the ascent's step, at whose end are `point`, `value` and `gradient`.
static void advance(Ascent *ascent, const double *point, double value, const double *gradient,
                    size_t dimension) {
    LocalMaximum *maximum = ascent->maximum;
    double gain = vector_dot(ascent->gradient, ascent->step, dimension);
    if (value > maximum->value + ARMIJO_FRACTION * gain) {
        update_inverse(ascent, gradient, dimension);
        maximum->value = value;
        memcpy(maximum->point, point, dimension * sizeof *point);
        memcpy(ascent->gradient, gradient, dimension * sizeof *gradient);
        for (size_t k = 0; k < dimension; k++)
            ascent->step[k] = vector_dot(ascent->inverse + k * dimension, gradient, dimension);
        double length = sqrt(vector_dot(ascent->step, ascent->step, dimension));
        vector_scale(ascent->step, fmin(MAX_STEP_LENGTH / length, 1), dimension);
    } else {
        vector_scale(ascent->step, BACKTRACKING_FACTOR, dimension);
    }
    ascent->is_finished = !(vector_dot(ascent->gradient, ascent->step, dimension) > MIN_GAIN);
}

// Evaluates the end of each unfinished ascent's step. Returns false if there is none.
static bool run_iteration(Maximizer *maximizer, Ascent *ascents, size_t count, double *points,
                          double *gradients) {
    size_t dimension = maximizer->dimension, active_count = 0;
    Ascent *active[MAX_START_COUNT];
    double values[MAX_START_COUNT];
    for (Ascent *ascent = ascents; ascent < ascents + count; ascent++) {
        if (ascent->is_finished)
            continue;
        for (size_t k = 0; k < dimension; k++)
            points[active_count * dimension + k] = ascent->maximum->point[k] + ascent->step[k];
        active[active_count++] = ascent;
    }
    if (active_count == 0 || (maximizer->stop && *maximizer->stop) ||
        maximizer->evaluation_count + active_count > maximizer->max_evaluations)
        return false;
    differentiate(maximizer, points, active_count, values, gradients);
    for (size_t i = 0; i < active_count; i++)
        advance(active[i], points + i * dimension, values[i], gradients + i * dimension, dimension);
    return true;
}

void maximizer_ascend(Maximizer *maximizer, LocalMaximum *maxima, size_t count, Arena *arena) {
    g_autoptr(Arena) scratch = arena_new();
    size_t dimension = maximizer->dimension;
    Ascent ascents[MAX_START_COUNT];
    for (size_t i = 0; i < count; i++) { // the first step is 0, and evaluates the start
        maxima[i].value = -INFINITY;
        ascents[i] = (Ascent){&maxima[i], ARENA_NEW(scratch, double, dimension),
                              ARENA_NEW(scratch, double, dimension),
                              .inverse = ARENA_NEW(scratch, double, dimension *dimension)};
        for (size_t k = 0; k < dimension; k++)
            ascents[i].inverse[k * dimension + k] = 1;
    }
    double *points = ARENA_NEW(scratch, double, count *dimension);
    double *gradients = ARENA_NEW(scratch, double, count *dimension);
    size_t iteration_limit = MIN_ITERATION_LIMIT + ITERATIONS_PER_COORDINATE * dimension;
    for (size_t iteration = 0; iteration < iteration_limit; iteration++)
        if (!run_iteration(maximizer, ascents, count, points, gradients))
            break;
    for (size_t i = 0; i < count; i++) {
        maxima[i].steps = ARENA_NEW(arena, double, dimension);
        for (size_t k = 0; k < dimension; k++)
            maxima[i].steps[k] = sqrt(CLAMP(ascents[i].inverse[k * dimension + k], 1e-16, 1));
    }
}

bool maximizer_compute_precision(Maximizer *maximizer, const LocalMaximum *maximum,
                                 double *precision) {
    size_t dimension = maximizer->dimension, count = 2 * dimension;
    if (maximizer->evaluation_count + count > maximizer->max_evaluations)
        return false;
    g_autofree double *points = g_new(double, count *dimension);
    g_autofree double *gradients = g_new(double, count *dimension);
    g_autofree double *values = g_new(double, count);
    for (size_t i = 0; i < count; i++) {
        memcpy(points + i * dimension, maximum->point, dimension * sizeof *points);
        points[i * dimension + i / 2] += (i % 2 ? 1 : -1) * DIFFERENCE_STEP * maximum->steps[i / 2];
    }
    differentiate(maximizer, points, count, values, gradients);
    memset(precision, 0, dimension * dimension * sizeof *precision);
    for (size_t j = 0; j < dimension; j++) {
        const double *below = gradients + 2 * j * dimension, *above = below + dimension;
        for (size_t k = 0; k < dimension; k++) {
            double half = (below[k] - above[k]) / (4 * DIFFERENCE_STEP * maximum->steps[j]);
            precision[j * dimension + k] += half;
            precision[k * dimension + j] += half;
        }
    }
    return all_finite(precision, dimension * dimension);
}
