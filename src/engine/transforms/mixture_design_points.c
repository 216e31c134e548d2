// Moves each seed to the point of least norm on the linearized margins, and merges the results.
#include "engine/transforms/mixture_design_points.h"

#include "engine/transforms/vectors.h"

enum {
    SEED_COUNT = 192,
    MAX_SEED_MARGINS = 8,
    MAX_EXPOSED_MARGINS = 256,
    ITERATION_COUNT = 5,
    MAX_DESIGN_POINTS = 40,
};
static_assert(SEED_COUNT * (ITERATION_COUNT * MAX_SEED_MARGINS + 2) < MAX_DESIGN_POINT_EVALUATIONS);

constexpr double OVERSHOOT = 0.02; // past a margin's zero, relative to its value at the origin
constexpr double MIN_DISTANCE = 2; // between distinct modes

typedef struct {
    double *point;
    uint32_t margins[MAX_SEED_MARGINS]; // indexes of values
    size_t margin_count;
} DesignSeed;

typedef struct {
    const DesignPointQuery *query;
    const ScoreFunctionInfo *info;
    ScoreEvaluator *evaluator;
    double *points; // the seeds, and then the origin
    double *values, *origin_values;
    uint64_t evaluation_count;
} DesignSearch;

static bool is_in_event(const DesignSearch *search, size_t seed) {
    const DesignPointQuery *query = search->query;
    const double *values = search->values + seed * search->info->value_count;
    for (size_t k = 0; k < search->info->output_count; k++)
        if (query->is_fitted[k] && (!query->centers || fabs(values[k] - query->centers[k]) > 0))
            return true;
    return false;
}

// Selects the last margins of `kind` that the seed `index` has crossed or, if it is outside the
// event, all of them; every other such seed takes only the last, which is the outermost.
static void select_margins(const DesignSearch *search, size_t index, MarginKind kind,
                           DesignSeed *seed) {
    const ScoreFunctionInfo *info = search->info;
    const double *values = search->values + index * info->value_count;
    bool is_outside = !is_in_event(search, index);
    size_t max_count = is_outside && index % 2 ? 1 : MAX_SEED_MARGINS;
    for (size_t j = info->margin_count; j-- > 0 && seed->margin_count < max_count;) {
        size_t k = info->output_count + j;
        if (info->margins[j].kind == kind &&
            (is_outside || values[k] * search->origin_values[k] < 0))
            seed->margins[seed->margin_count++] = (uint32_t)k;
    }
}

// Replaces the seed's point by the one of least norm at which its linearized margins have just
// changed sign. `gradients` are overwritten. A margin that depends on earlier ones is ignored.
// Returns the distance moved.
static double take_step(const DesignSearch *search, const DesignSeed *seed, const double *values,
                        double *gradients) {
    size_t dimension = search->info->dimension;
    g_autofree double *next = g_new0(double, dimension);
    for (size_t j = 0; j < seed->margin_count; j++) {
        double *gradient = gradients + j * dimension;
        double residual = -OVERSHOOT * search->origin_values[seed->margins[j]] - values[j] +
                          vector_dot(gradient, seed->point, dimension) -
                          vector_dot(gradient, next, dimension);
        double full_norm = vector_dot(gradient, gradient, dimension);
        for (const double *earlier = gradients; earlier < gradient; earlier += dimension)
            vector_add_scaled(gradient, -vector_dot(gradient, earlier, dimension), earlier,
                              dimension);
        double norm = vector_dot(gradient, gradient, dimension);
        if (!(norm > 1e-6 * full_norm) || !isfinite(residual + norm)) {
            memset(gradient, 0, dimension * sizeof *gradient);
            continue;
        }
        vector_add_scaled(next, residual / norm, gradient, dimension);
        vector_scale(gradient, 1 / sqrt(norm), dimension);
    }
    vector_add_scaled(seed->point, -1, next, dimension);
    double distance = sqrt(vector_dot(seed->point, seed->point, dimension));
    memcpy(seed->point, next, dimension * sizeof *next);
    return distance;
}

// Takes one step from every seed that still has margins, and removes those of a converged one.
static void run_iteration(DesignSearch *search, DesignSeed *seeds) {
    enum { CAPACITY = SEED_COUNT * MAX_SEED_MARGINS };
    size_t dimension = search->info->dimension, count = 0;
    g_autofree double *points = g_new(double, 2 * dimension * CAPACITY);
    double *gradients = points + dimension * CAPACITY, values[CAPACITY];
    uint32_t targets[CAPACITY] = {};
    for (const DesignSeed *seed = seeds; seed < seeds + SEED_COUNT; seed++) {
        for (size_t j = 0; j < seed->margin_count; j++, count++) {
            memcpy(points + count * dimension, seed->point, dimension * sizeof *points);
            targets[count] = seed->margins[j];
        }
    }
    score_evaluator_differentiate(search->evaluator, points, targets, count, values, gradients);
    search->evaluation_count += count;
    count = 0;
    for (DesignSeed *seed = seeds; seed < seeds + SEED_COUNT; seed++) {
        size_t first = count;
        count += seed->margin_count;
        if (count > first &&
            take_step(search, seed, values + first, gradients + first * dimension) < 0.05)
            seed->margin_count = 0;
    }
}

// Writes SEED_COUNT of the query's points, by systematic resampling.
static void choose_seeds(WeightedPoints sample, double *points) {
    double total = vector_sum(sample.weights, sample.count), cumulative = sample.weights[0];
    for (size_t k = 0, i = 0; k < SEED_COUNT; k++) {
        while (i + 1 < sample.count && cumulative < ((double)k + 0.5) / SEED_COUNT * total)
            cumulative += sample.weights[++i];
        memcpy(points + k * sample.dimension, sample.points + i * sample.dimension,
               sample.dimension * sizeof *points);
    }
}

static void evaluate_points(DesignSearch *search, size_t count) {
    score_evaluator_evaluate(search->evaluator, search->points, count, search->values);
    search->evaluation_count += count;
}

// Makes a mode of each point, nearest first, that is not close to an earlier one. `norms` has the
// squared norm of each point, or infinity if it has failed, and is overwritten.
static Mixture merge_points(const double *points, double *norms, size_t dimension, Arena *arena) {
    Mixture modes = {.dimension = dimension};
    double min_norm = INFINITY;
    for (;;) {
        size_t nearest = 0;
        for (size_t k = 1; k < SEED_COUNT; k++)
            nearest = norms[k] < norms[nearest] ? k : nearest;
        double norm = norms[nearest];
        min_norm = fmin(min_norm, norm);
        if (!(norm < min_norm + MAX_EXCESS_NORM))
            return modes;
        if (modes.component_count == MAX_DESIGN_POINTS)
            return (Mixture){};
        // The weight is the square root of the mode's probability, which is only approximate.
        double *mean =
            mixture_add_component(&modes, scalar_exp((min_norm - norm) / 4), arena)->mean;
        memcpy(mean, points + nearest * dimension, dimension * sizeof *mean);
        for (size_t k = 0; k < SEED_COUNT; k++)
            if (vector_get_squared_distance(points + k * dimension, mean, dimension) <
                MIN_DISTANCE * MIN_DISTANCE)
                norms[k] = INFINITY;
    }
}

Mixture mixture_find_design_points(const DesignPointQuery *query, uint64_t *evaluation_count,
                                   Arena *arena) {
    ScoreSource source = query->source;
    source.max_margin_count = MAX_EXPOSED_MARGINS;
    source.has_gradients = true;
    g_autoptr(ScoreFunction) function = score_function_new(&source);
    if (!function || !score_function_get_info(function)->has_gradients)
        return (Mixture){};
    g_autoptr(ScoreEvaluator) evaluator = score_evaluator_new(function);
    g_autoptr(Arena) scratch = arena_new();
    const ScoreFunctionInfo *info = score_function_get_info(function);
    size_t dimension = info->dimension;
    double *points = ARENA_NEW(scratch, double, (SEED_COUNT + 1) * dimension);
    double *values = ARENA_NEW(scratch, double, (SEED_COUNT + 1) * info->value_count);
    DesignSearch search = {query,     info,
                           evaluator, points,
                           values,    .origin_values = values + SEED_COUNT * info->value_count};
    choose_seeds(query->seeds, points);
    evaluate_points(&search, SEED_COUNT + 1);
    DesignSeed seeds[SEED_COUNT] = {};
    bool has_margins[SEED_COUNT];
    for (size_t k = 0; k < SEED_COUNT; k++) {
        seeds[k].point = points + k * dimension;
        select_margins(&search, k, MARGIN_JUMP, &seeds[k]);
        if (seeds[k].margin_count == 0)
            select_margins(&search, k, MARGIN_KINK, &seeds[k]);
        has_margins[k] = seeds[k].margin_count > 0;
    }
    for (int iteration = 0; iteration < ITERATION_COUNT; iteration++)
        run_iteration(&search, seeds);
    evaluate_points(&search, SEED_COUNT);
    *evaluation_count += search.evaluation_count;

    double norms[SEED_COUNT];
    size_t valid_count = 0;
    for (size_t k = 0; k < SEED_COUNT; k++) {
        double norm = vector_dot(seeds[k].point, seeds[k].point, dimension);
        bool is_valid = has_margins[k] && is_in_event(&search, k) && norm > 0 &&
                        norm < MAX_MIXTURE_MEAN * MAX_MIXTURE_MEAN;
        norms[k] = is_valid ? norm : INFINITY;
        valid_count += is_valid;
    }
    return valid_count >= SEED_COUNT / 3 ? merge_points(points, norms, dimension, arena)
                                         : (Mixture){};
}
