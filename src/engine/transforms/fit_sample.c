// Compiles the function of a fit, sizes its sample against the run, and counts its evaluations.
#include "engine/transforms/fit_sample.h"

#include "engine/transforms/outer_branches.h"
#include "engine/transforms/vectors.h"
#include "points/points.h"

enum {
    MIN_POINT_COUNT = 64,
    MAX_POINT_COUNT = 512,
    MAX_SCORE_COUNT = 1 << 15,       // of a sample above MIN_POINT_COUNT
    RUN_COST_PER_SAMPLE_COST = 1500, // a transform may shorten the run that much
    // Likewise, for a sample without gradients.
    MAX_VALUE_POINT_COUNT = 8192,
    MAX_VALUE_SCORE_COUNT = 1 << 18,
    RUN_COST_PER_VALUE_SAMPLE_COST = 25,
    // The evaluations of a small fit, and of the first stage of a proposal.
    FIT_EVALUATION_COUNT = 1000,
    PROPOSAL_EVALUATION_COUNT = 512,
    NODES_PER_COORDINATE = 6, // that a transform adds
};

// The estimated times to compile a graph, and to find the directions in one element of a gradient.
constexpr double COMPILE_NANOSECONDS = 25000;
constexpr double NODE_NANOSECONDS = 200;
constexpr double ELEMENT_NANOSECONDS = 15;
constexpr double SCORE_NANOSECONDS = 3; // to draw and store one

// Returns the time of the best run so far, which is at most that of the whole budget.
static double get_run_nanoseconds(const TransformFit *fit) {
    return fmin(fit->run_nanoseconds,
                (double)fit->spec->budget *
                    (program_get_nanoseconds(fit->model->compilation->program) + 1));
}

static double estimate_proposal_nanoseconds(const TransformFit *fit) {
    const ModelInfo *info = fit->model->info;
    size_t node_count = graph_get_node_count(program_get_graph(fit->model->compilation->program)) +
                        NODES_PER_COORDINATE * info->dimension;
    return COMPILE_NANOSECONDS + NODE_NANOSECONDS * (double)node_count +
           PROPOSAL_EVALUATION_COUNT * (program_get_nanoseconds(fit->model->compilation->program) +
                                        (double)info->dimension);
}

bool fit_sample_can_afford_proposal(const FitSample *sample, double factor) {
    return get_run_nanoseconds(sample->fit) > factor * estimate_proposal_nanoseconds(sample->fit);
}

// Counts `count` evaluations, and returns whether they may be made.
static bool charge_evaluations(TransformFit *fit, size_t count) {
    if (transform_fit_is_stopped(fit) || fit->evaluation_count + count > fit->max_evaluations)
        return false;
    fit->evaluation_count += count;
    return true;
}

double *fit_sample_evaluate(const FitSample *sample, const double *points, size_t count) {
    double *values = ARENA_NEW(sample->arena, double, count * sample->value_count);
    if (charge_evaluations(sample->fit, count))
        score_evaluator_evaluate(sample->evaluator, points, count, values);
    else
        for (size_t i = 0; i < count * sample->value_count; i++)
            values[i] = NAN;
    return values;
}

// Returns the greatest magnitude in `row`. If an element is not finite, it clears the row.
static double sanitize_row(double *row, size_t length) {
    if (!all_finite(row, length))
        memset(row, 0, length * sizeof *row);
    double magnitude = 0;
    for (size_t i = 0; i < length; i++)
        magnitude = MAX(magnitude, fabs(row[i]));
    return magnitude;
}

GradientSample fit_sample_differentiate(const FitSample *sample, size_t value, const double *points,
                                        size_t count, bool normalizes) {
    size_t dimension = sample->dimension;
    GradientSample gradients = {ARENA_NEW(sample->arena, double, count *dimension), count,
                                .energies = ARENA_NEW(sample->arena, double, dimension)};
    uint32_t *targets = ARENA_NEW(sample->arena, uint32_t, count);
    for (size_t i = 0; i < count; i++)
        targets[i] = (uint32_t)value;
    if (charge_evaluations(sample->fit, count))
        score_evaluator_differentiate(sample->evaluator, points, targets, count,
                                      ARENA_NEW(sample->arena, double, count), gradients.rows);
    double *end = gradients.rows + count * dimension;
    for (double *row = gradients.rows; row < end; row += dimension) {
        double magnitude = sanitize_row(row, dimension);
        if (normalizes && magnitude >= DBL_MIN) {
            vector_scale(row, 1 / magnitude, dimension);
            vector_scale(row, 1 / sqrt(vector_dot(row, row, dimension)), dimension);
        }
        gradients.scale = normalizes ? 1 : fmax(gradients.scale, fmax(magnitude, DBL_MIN));
    }
    for (double *row = gradients.rows; row < end; row += dimension) {
        vector_scale(row, 1 / gradients.scale, dimension);
        for (size_t i = 0; i < dimension; i++)
            gradients.energies[i] += row[i] * row[i];
    }
    return gradients;
}

double compute_finite_mean(const double *values, size_t count, size_t stride, double *sd) {
    double mean = 0, deviation_norm = 0, finite_count = 0;
    for (const double *value = values; value < values + count * stride; value += stride) {
        if (!isfinite(*value))
            continue;
        double deviation = *value - mean;
        mean += deviation / ++finite_count;
        if (sd) // Welford's recurrence, in a form whose squares cannot overflow
            deviation_norm = hypot(deviation_norm, deviation * sqrt(1 - 1 / finite_count));
    }
    if (sd)
        *sd = deviation_norm / sqrt(finite_count);
    return finite_count > 0 ? mean : NAN;
}

static const double *draw_points(const FitSample *sample) {
    PointSpec spec = {.design = "sobol",
                      .seed = sample->fit->spec->seed,
                      .purpose = FIRST_FITTER_PURPOSE,
                      .dimension = sample->dimension,
                      .points = sample->point_count,
                      .units = 1};
    g_autoptr(PointSet) set = point_set_new(&spec, &(Error){});
    g_autoptr(PointCursor) cursor = point_cursor_new(set);
    size_t score_count = sample->point_count * sample->dimension;
    double *points = ARENA_NEW(sample->arena, double, score_count);
    alignas(BLOCK_ALIGNMENT) double block[BLOCK_POINTS];
    for (size_t first = 0; first < sample->point_count; first += BLOCK_POINTS) {
        size_t count = MIN(BLOCK_POINTS, sample->point_count - first);
        for (uint32_t coordinate = 0; coordinate < sample->dimension; coordinate++) {
            points_draw(cursor, coordinate, first, count, block);
            for (size_t i = 0; i < count; i++)
                points[(first + i) * sample->dimension + coordinate] = block[i];
        }
    }
    vector_apply(OP_NORMAL_QUANTILE, points, score_count);
    return points;
}

static size_t choose_point_count(const TransformFit *fit, const ScoreFunctionInfo *function) {
    double point_nanoseconds = function->nanoseconds + function->gradient_nanoseconds +
                               ELEMENT_NANOSECONDS * (double)function->dimension;
    double max_count = fmin(get_run_nanoseconds(fit) / RUN_COST_PER_SAMPLE_COST / point_nanoseconds,
                            (double)(fit->max_evaluations - fit->evaluation_count) / 16);
    size_t count = MIN_POINT_COUNT;
    while (isfinite(fit->run_nanoseconds) &&
           2 * count <= MIN(MAX_POINT_COUNT, MAX_SCORE_COUNT / function->dimension) &&
           2 * (double)count <= max_count)
        count *= 2;
    return count;
}

// Compiles `source` for `sample`, and returns its properties, or null if that fails.
static const ScoreFunctionInfo *compile_function(FitSample *sample, ScoreSource source) {
    source.dimension = sample->dimension;
    source.parameters = sample->fit->model->info->parameters;
    ScoreFunction *function = score_function_new(&source);
    if (!function)
        return nullptr;
    arena_adopt(sample->arena, function, (GDestroyNotify)score_function_free);
    sample->evaluator = arena_adopt(sample->arena, score_evaluator_new(function),
                                    (GDestroyNotify)score_evaluator_free);
    sample->value_count = source.root_count;
    return score_function_get_info(function);
}

// Evaluates `point_count` points, and returns whether the output is finite at any.
static bool evaluate_points(FitSample *sample, size_t point_count) {
    sample->point_count = point_count;
    sample->points = draw_points(sample);
    sample->values = fit_sample_evaluate(sample, sample->points, point_count);
    sample->mean =
        compute_finite_mean(sample->values, point_count, sample->value_count, &sample->sd);
    return isfinite(sample->mean);
}

bool fit_sample_init(FitSample *sample, TransformFit *fit, Arena *arena) {
    const ModelInfo *info = fit->model->info;
    *sample = (FitSample){.fit = fit, .arena = arena, .dimension = info->dimension};
    // The fit and the compilations of the run cost about five proposals, and must leave a saving.
    if (!fit_sample_can_afford_proposal(sample, 9) ||
        fit->max_evaluations < fit->evaluation_count + 2 * FIT_EVALUATION_COUNT)
        return false;
    g_auto(OuterBranches) branches = outer_branches_find(info, fit->output);
    const ScoreFunctionInfo *function =
        compile_function(sample, (ScoreSource){branches.graph, branches.roots,
                                               1 + branches.branch_count, .has_gradients = true});
    return function && function->has_gradients &&
           evaluate_points(sample, choose_point_count(fit, function));
}

bool fit_sample_init_without_gradients(FitSample *sample, TransformFit *fit, Arena *arena) {
    const ModelInfo *info = fit->model->info;
    *sample = (FitSample){.fit = fit, .arena = arena, .dimension = info->dimension};
    double point_nanoseconds = program_get_nanoseconds(fit->model->compilation->program) +
                               SCORE_NANOSECONDS * (double)info->dimension;
    double max_count =
        fmin(fmin(get_run_nanoseconds(fit) / RUN_COST_PER_VALUE_SAMPLE_COST / point_nanoseconds,
                  (double)(fit->max_evaluations - fit->evaluation_count) / 8),
             fmin((double)MAX_VALUE_SCORE_COUNT / (double)info->dimension, MAX_VALUE_POINT_COUNT));
    return max_count >= MAX_POINT_COUNT &&
           compile_function(sample, (ScoreSource){info->graph, &info->output_nodes[fit->output],
                                                  .root_count = 1}) &&
           evaluate_points(sample, (size_t)1 << (g_bit_storage((size_t)max_count) - 1));
}
