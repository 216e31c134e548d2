// Maximizes the output's log magnitude, and proposes densities from Laplace's approximation.
#include "engine/transforms/mixture_peak.h"

#include "distributions/numerics/eigen.h"
#include "engine/transforms/log_magnitude.h"
#include "engine/transforms/mixture_fitting.h"
#include "engine/transforms/mixture_maxima.h"
#include "engine/transforms/mixture_round.h"
#include "engine/transforms/steps.h"
#include "engine/transforms/vectors.h"

enum {
    SCAN_POINT_COUNT = 256,
    SCAN_COST_DIVISOR = 10, // without an exponential factor, the scan takes this part of the run
};

constexpr uint32_t PEAK_PURPOSE = (uint32_t)FIRST_FITTER_PURPOSE + (1U << 20);
constexpr double SCAN_OVERHEAD_NANOSECONDS = 2e5;
constexpr double MAX_PEAKED_FRACTION = 0.2;  // effective points over those with a non-zero output
constexpr double MAX_MISSED_FRACTION = 0.04; // below this, a plain pilot's variance is unreliable
constexpr double MIN_PRECISION = 0.25;       // bounds the scale along a flat direction
constexpr double MIN_LOG_SHARE = -14;        // of a peak, relative to the largest
constexpr double STANDARD_WEIGHT = 1.0 / 32;
constexpr double MAX_WIDENED_SCALE = 1.5; // unless the peak itself is wider

// A `peak` step has wider scales in fewer dimensions. Width speeds its convergence, and raises its
// error on small nets by a factor for each direction.
constexpr double TOTAL_SMOOTH_WIDTH = 5.6;
constexpr double MIN_SMOOTH_WIDTH = 0.6;
constexpr double MAX_SMOOTH_WIDTH = 1.5;
constexpr double MIN_SMOOTH_RUN_NANOSECONDS = 3e5; // a shorter run does not repay a second proposal

// One of a peak's components. `widening` applies to a peak in up to 8 directions, and less of it in
// more. Laplace's own scales leave weights that grow in the tails, which costs a net most of its
// gain.
typedef struct {
    double weight, widening;
} PeakLayer;

// Each list is terminated by {}. The second suits a peak that is curved or has heavy tails.
static const PeakLayer NORMAL_LAYERS[] = {{28.0 / 32, 0.2}, {3.0 / 32, 1}, {}};
static const PeakLayer HEAVY_LAYERS[] = {
    {7.0 / 32, 0.3}, {8.0 / 32, 1.5}, {8.0 / 32, 4}, {8.0 / 32, 11}, {}};

typedef struct {
    LocalMaximum starts[MAX_START_COUNT];
    size_t start_count;
    double effective_fraction;
} PeakScan;

// Evaluates `source` at points of the inputs' own distribution, and keeps the highest.
static PeakScan scan_for_peaks(TransformFit *fit, const ScoreSource *source, Arena *arena) {
    size_t dimension = source->dimension, finite_count = 0;
    g_autoptr(ScoreFunction) function = score_function_new(source);
    if (!function)
        return (PeakScan){};
    Mixture standard = {.dimension = dimension};
    mixture_add_component(&standard, 1, arena);
    PointSpec spec = {
        .seed = fit->spec->seed,
        .purpose = PEAK_PURPOSE,
        .dimension = dimension,
        .points = 1,
        .units = SCAN_POINT_COUNT,
    };
    double *points = arena_adopt(arena, mixture_draw_points(&standard, &spec), g_free);
    double values[SCAN_POINT_COUNT], weights[SCAN_POINT_COUNT], max_value = -DBL_MAX;
    g_autoptr(ScoreEvaluator) evaluator = score_evaluator_new(function);
    score_evaluator_evaluate(evaluator, points, SCAN_POINT_COUNT, values);
    fit->evaluation_count += SCAN_POINT_COUNT;
    for (size_t i = 0; i < SCAN_POINT_COUNT; i++) {
        values[i] = isfinite(values[i]) ? values[i] : -INFINITY;
        finite_count += isfinite(values[i]) != 0;
        max_value = fmax(max_value, values[i]);
    }
    for (size_t i = 0; i < SCAN_POINT_COUNT; i++)
        weights[i] = values[i] - max_value;
    vector_apply(OP_EXP, weights, SCAN_POINT_COUNT);
    PeakScan scan = {.start_count = MIN(finite_count, MAX_START_COUNT),
                     .effective_fraction =
                         weights_count_effective(weights, SCAN_POINT_COUNT) / (double)finite_count};
    for (size_t k = 0; k < scan.start_count; k++) {
        size_t best = 0;
        for (size_t i = 1; i < SCAN_POINT_COUNT; i++)
            best = values[i] > values[best] ? i : best;
        scan.starts[k].point = points + best * dimension;
        values[best] = -INFINITY;
    }
    return scan;
}

typedef struct {
    const double *mean;
    double *scales, *directions; // `dimension` of each, narrowest first
    size_t rank;                 // the scales after these are close to 1
    double log_mass;
} Peak;

static bool is_within_peak(const Peak *peak, const double *point, size_t dimension) {
    double distance = 0;
    for (size_t j = 0; j < dimension; j++) {
        const double *direction = peak->directions + j * dimension;
        double offset =
            vector_dot(direction, point, dimension) - vector_dot(direction, peak->mean, dimension);
        distance += offset * offset / (peak->scales[j] * peak->scales[j]);
    }
    return distance < 1;
}

static bool measure_peak(Maximizer *maximizer, const LocalMaximum *maximum, Peak *peak,
                         Arena *arena) {
    size_t dimension = maximizer->dimension;
    g_autofree double *precision = g_new(double, dimension *dimension);
    if (!maximizer_compute_precision(maximizer, maximum, precision))
        return false;
    *peak = (Peak){maximum->point, ARENA_NEW(arena, double, dimension),
                   ARENA_NEW(arena, double, dimension *dimension), 1, maximum->value};
    eigen_decompose(precision, dimension, peak->scales, peak->directions);
    for (size_t j = 0; j < dimension; j++) {
        peak->scales[j] = 1 / sqrt(fmax(peak->scales[j], MIN_PRECISION));
        peak->log_mass += scalar_log(peak->scales[j]);
        peak->rank = fabs(peak->scales[j] - 1) > 0.01 ? j + 1 : peak->rank;
    }
    return true;
}

static int compare_maxima(const void *first, const void *second) {
    const LocalMaximum *a = first, *b = second;
    return a->value != b->value ? (a->value < b->value) - (a->value > b->value)
                                : (a->point > b->point) - (a->point < b->point);
}

// Writes the distinct peaks that the starts of `scan` lead to, and returns their count.
static size_t find_peaks(Maximizer *maximizer, PeakScan *scan, Peak *peaks, Arena *arena) {
    maximizer_ascend(maximizer, scan->starts, scan->start_count, arena);
    qsort(scan->starts, scan->start_count, sizeof *scan->starts, compare_maxima);
    size_t count = 0;
    for (const LocalMaximum *maximum = scan->starts; maximum < scan->starts + scan->start_count;
         maximum++) {
        bool is_new = isfinite(maximum->value);
        for (size_t k = 0; k < count && is_new; k++)
            is_new = !is_within_peak(&peaks[k], maximum->point, maximizer->dimension);
        if (is_new && measure_peak(maximizer, maximum, &peaks[count], arena))
            count += count == 0 || peaks[count].log_mass > peaks[0].log_mass + MIN_LOG_SHARE;
    }
    return count;
}

static void add_peak_component(Mixture *mixture, const Peak *peak, double weight, double widening,
                               Arena *arena) {
    MixtureComponent *component = mixture_add_component(mixture, weight, arena);
    memcpy(component->mean, peak->mean, mixture->dimension * sizeof(double));
    mixture_set_directions(mixture, component, peak->directions);
    double factor = 1 + widening * sqrt(fmin(8 / (double)peak->rank, 1));
    for (size_t j = 0; j < peak->rank; j++)
        component->scales[j] =
            fmin(peak->scales[j] * factor, fmax(MAX_WIDENED_SCALE, 1.2 * peak->scales[j]));
}

static Mixture make_mixture(const Peak *peaks, size_t count, size_t dimension,
                            const PeakLayer *layers, Arena *arena) {
    Mixture mixture = {.dimension = dimension};
    double max_log_mass = -INFINITY, shares[MAX_START_COUNT], total_share = 0;
    for (size_t k = 0; k < count; k++) {
        mixture.rank = MAX(mixture.rank, peaks[k].rank);
        max_log_mass = fmax(max_log_mass, peaks[k].log_mass);
    }
    // A net's error falls faster than that of samples, so a small peak gets more than its mass.
    for (size_t k = 0; k < count; k++)
        total_share += shares[k] = scalar_exp((peaks[k].log_mass - max_log_mass) * 2 / 3);
    for (size_t k = 0; k < count; k++)
        for (const PeakLayer *layer = layers; layer->weight > 0; layer++)
            add_peak_component(&mixture, &peaks[k], layer->weight * shares[k] / total_share,
                               layer->widening, arena);
    // Equal directions in all components are constants of the graph, and not table reads.
    mixture_set_directions(&mixture, mixture_add_component(&mixture, STANDARD_WEIGHT, arena),
                           peaks[0].directions);
    mixture_round_weights(&mixture);
    return mixture;
}

// Returns whether `heavy` gives the weighted output a lower second moment than `normal`. Both are
// estimated from points of `heavy`, since those of `normal` would miss its own largest weights.
static bool prefers_heavy_tails(TransformFit *fit, ScoreEvaluator *evaluator, const Mixture *normal,
                                const Mixture *heavy) {
    enum { COUNT = 4 * SCAN_POINT_COUNT };
    if (fit->evaluation_count + 2 * (uint64_t)COUNT > fit->max_evaluations)
        return false;
    PointSpec spec = {.design = "sobol",
                      .seed = fit->spec->seed,
                      .purpose = PEAK_PURPOSE + 1,
                      .dimension = heavy->dimension,
                      .points = COUNT,
                      .units = 1};
    g_autofree double *points = mixture_draw_points(heavy, &spec);
    double values[COUNT], normal_weights[COUNT], heavy_weights[COUNT], max_value = -DBL_MAX;
    score_evaluator_evaluate(evaluator, points, COUNT, values);
    fit->evaluation_count += COUNT;
    mixture_compute_weights(normal, points, COUNT, normal_weights);
    mixture_compute_weights(heavy, points, COUNT, heavy_weights);
    for (size_t i = 0; i < COUNT; i++)
        max_value = fmax(max_value, values[i]);
    for (size_t i = 0; i < COUNT; i++)
        values[i] = isfinite(values[i]) ? 2 * (values[i] - max_value) : -INFINITY;
    vector_apply(OP_EXP, values, COUNT);
    double excess = 0;
    for (size_t i = 0; i < COUNT; i++)
        excess += values[i] * heavy_weights[i] * (normal_weights[i] - heavy_weights[i]);
    return excess > 0;
}

// Returns whether the objective falls far more steeply than Laplace's approximation along an axis
// of `peak`, as it does where the axis leaves a curved ridge. A sample would often miss the ridge's
// ends.
static bool is_curved(TransformFit *fit, ScoreEvaluator *evaluator, const Peak *peak,
                      size_t dimension) {
    constexpr double DEVIATIONS = 3;
    constexpr double MAX_RELATIVE_FALL = 1.8;
    size_t count = 2 * dimension + 1; // both ends of each axis, and then the mean
    if (fit->evaluation_count + count > fit->max_evaluations)
        return false;
    g_autofree double *points = g_new(double, count *dimension), *values = g_new(double, count);
    for (size_t i = 0; i < count; i++) {
        double *point = memcpy(points + i * dimension, peak->mean, dimension * sizeof *points);
        if (i / 2 < dimension)
            vector_add_scaled(point, (i % 2 ? DEVIATIONS : -DEVIATIONS) * peak->scales[i / 2],
                              peak->directions + i / 2 * dimension, dimension);
    }
    score_evaluator_evaluate(evaluator, points, count, values);
    fit->evaluation_count += count;
    for (size_t i = 0; i < count; i++)
        values[i] -= vector_dot(points + i * dimension, points + i * dimension, dimension) / 2;
    bool is_curved = false;
    for (size_t i = 0; i + 1 < count; i += 2) { // a skewed peak is steep on one side only
        double fall = values[count - 1] - fmax(values[i], values[i + 1]);
        is_curved |= fall > MAX_RELATIVE_FALL * DEVIATIONS * DEVIATIONS / 2;
    }
    return is_curved;
}

static void propose_smooth_peak(TransformFit *fit, const Peak *peak, size_t dimension) {
    double width =
        CLAMP(TOTAL_SMOOTH_WIDTH / (double)dimension, MIN_SMOOTH_WIDTH, MAX_SMOOTH_WIDTH);
    Mixture mixture = {.dimension = dimension, .rank = dimension};
    MixtureComponent *component = mixture_add_component(&mixture, 1, fit->arena);
    memcpy(component->mean, peak->mean, dimension * sizeof(double));
    mixture_set_directions(&mixture, component, peak->directions);
    for (size_t j = 0; j < dimension; j++)
        component->scales[j] = width * peak->scales[j];
    const TransformStep rounded = mixture_to_step(&mixture, fit->arena);
    TransformStep *step = ARENA_NEW(fit->arena, TransformStep, 1);
    *step = (TransformStep){
        &peak_transform,
        {[PEAK_MEANS] = {{1, {dimension}}, rounded.parameters[MIXTURE_MEANS].values},
         [PEAK_SCALES] = {{1, {dimension}}, rounded.parameters[MIXTURE_SCALES].values},
         [PEAK_DIRECTIONS] = rounded.parameters[MIXTURE_DIRECTIONS]}};
    transform_fit_add_proposal(fit, (TransformProposal){{step, .step_count = 1},
                                                        .prefers_lattice = true,
                                                        .rate_gain = width - MIN_SMOOTH_WIDTH});
}

void mixture_propose_peaks(TransformFit *fit) {
    const ModelInfo *model = fit->model->info;
    if (model->dimension > MAX_MIXTURE_RANK || !mixture_is_applicable(fit->spec) ||
        fit->evaluation_count + 2 * SCAN_POINT_COUNT > fit->max_evaluations)
        return;
    g_autoptr(Arena) scratch = arena_new();
    g_autoptr(Graph) graph = graph_new(UINT64_MAX);
    bool has_exponential;
    NodeId objective = log_magnitude_make(model, fit->output, graph, &has_exponential);
    // A pilot that missed a narrow peak projects a short run, so the run's time is then no guide.
    double scan_nanoseconds =
        SCAN_OVERHEAD_NANOSECONDS +
        SCAN_POINT_COUNT * program_get_nanoseconds(fit->model->compilation->program);
    if (graph_get_node(graph, objective)->is_uniform ||
        (!has_exponential && SCAN_COST_DIVISOR * scan_nanoseconds > fit->run_nanoseconds))
        return;
    ScoreSource source = {graph, &objective, 1, model->dimension, .parameters = model->parameters};
    PeakScan scan = scan_for_peaks(fit, &source, scratch);
    if (scan.start_count == 0 || scan.effective_fraction > MAX_PEAKED_FRACTION)
        return;
    source.has_gradients = true;
    g_autoptr(ScoreFunction) function = score_function_new(&source);
    if (!function || !score_function_get_info(function)->has_gradients)
        return;
    g_autoptr(ScoreEvaluator) evaluator = score_evaluator_new(function);
    Maximizer maximizer = {evaluator, model->dimension, fit->stop, fit->evaluation_count,
                           fit->max_evaluations};
    Peak peaks[MAX_START_COUNT];
    size_t peak_count = find_peaks(&maximizer, &scan, peaks, scratch);
    fit->evaluation_count = maximizer.evaluation_count;
    if (peak_count == 0)
        return;
    Mixture mixture = make_mixture(peaks, peak_count, model->dimension, NORMAL_LAYERS, scratch);
    Mixture heavy = make_mixture(peaks, peak_count, model->dimension, HEAVY_LAYERS, scratch);
    bool has_ridge = is_curved(fit, evaluator, peaks, model->dimension);
    if (has_ridge || prefers_heavy_tails(fit, evaluator, &mixture, &heavy))
        mixture = heavy;
    fit->is_finished = scan.effective_fraction < MAX_MISSED_FRACTION;
    transform_fit_add_proposal(
        fit, (TransformProposal){mixture_to_transform(&mixture, nullptr, 0, fit->arena),
                                 .reveals_peak = fit->is_finished});
    if (peak_count == 1 && !has_ridge && model->dimension <= MAX_PEAK_DIMENSION &&
        fit->run_nanoseconds > MIN_SMOOTH_RUN_NANOSECONDS)
        propose_smooth_peak(fit, peaks, model->dimension);
}
