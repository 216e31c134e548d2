// The first direction is the mean unit normal of the margin near its root, and the others are those
// in which that normal varies, and so in which the root moves.
#include "engine/transforms/branch_fit.h"

#include "engine/transforms/fitted_steps.h"
#include "engine/transforms/line_scan.h"
#include "engine/transforms/outer_branches.h"
#include "engine/transforms/vectors.h"
#include "ir/passes/smoothness.h"

enum { LINE_COUNT = 16, MAX_FITTED_ITERATIONS = 4, SEARCH_ITERATION_COUNT = 6 };

// A branch is out of reach if its margin's mean is this many deviations from 0, in a sample where
// the output varies.
constexpr double MAX_MARGIN_DEVIATIONS = 4;
constexpr double MIN_NORMAL_LENGTH = 0.5; // of the mean of the unit normals
constexpr double MAX_ROOT = 7;
constexpr double MAX_SEARCH_STEP = 2;
// A margin is planar if its normals at widened points are within this cosine of their mean.
constexpr double MIN_PLANAR_COSINE = 0.85;
constexpr double PLANAR_TEST_SCALE = 3;
constexpr double ALIGNMENT_RATE_GAIN = 0.15;
constexpr double SHIFT_SCALE = 1.25;
// The misaligned part of the integral must be below this share of the target's half-width or, if
// that is unknown, of the output's standard deviation.
constexpr double MAX_MISALIGNED_SHARE = 0.1;
constexpr double DEFAULT_RELATIVE_HALF_WIDTH = 1e-4;

typedef struct {
    const FitSample *sample;
    size_t value; // of the margin
    double *direction;
    double root, slope; // medians over the lines
    double roots[LINE_COUNT];
} BranchFit;

// Returns the value of the margin that is nearest to 0 relative to its spread, or OUTPUT_VALUE.
static size_t choose_margin(const FitSample *sample) {
    size_t best = OUTPUT_VALUE;
    double min_distance = sample->sd > 0 ? MAX_MARGIN_DEVIATIONS : INFINITY;
    for (size_t value = OUTPUT_VALUE + 1; value < sample->value_count; value++) {
        double sd, mean = compute_finite_mean(sample->values + value, sample->point_count,
                                              sample->value_count, &sd);
        if (fabs(mean) / sd < min_distance) {
            min_distance = fabs(mean) / sd;
            best = value;
        }
    }
    return best;
}

// Sets the direction to that of the mean of `normals`, and returns whether they agree on it.
static bool set_direction(BranchFit *fit, const GradientSample *normals) {
    size_t dimension = fit->sample->dimension;
    fit->direction = ARENA_NEW(fit->sample->arena, double, dimension);
    for (size_t i = 0; i < normals->row_count; i++)
        vector_add_scaled(fit->direction, 1, normals->rows + i * dimension, dimension);
    double length = sqrt(vector_dot(fit->direction, fit->direction, dimension));
    vector_scale(fit->direction, 1 / length, dimension);
    return length > MIN_NORMAL_LENGTH * (double)normals->row_count;
}

// Writes value number `value` at each line's element of `positions` to `results`.
static void evaluate_lines(const BranchFit *fit, size_t value, const double *positions,
                           double *results) {
    const FitSample *sample = fit->sample;
    const double *values = fit_sample_evaluate(
        sample, line_scan_make_points(sample, fit->direction, positions, LINE_COUNT), LINE_COUNT);
    for (size_t line = 0; line < LINE_COUNT; line++)
        results[line] = values[line * sample->value_count + value];
}

// Returns the median of the finite ones among a value for each line, or NaN.
static double compute_median(const double *values) {
    double finite[LINE_COUNT];
    uint32_t order[LINE_COUNT];
    size_t count = 0;
    for (size_t line = 0; line < LINE_COUNT; line++)
        if (isfinite(values[line]))
            finite[count++] = values[line];
    if (count == 0)
        return NAN;
    find_sorting_permutation(finite, count, order);
    return finite[order[count / 2]];
}

// The secant method on every line, as the `alignment` step runs it.
typedef struct {
    double positions[LINE_COUNT], slopes[LINE_COUNT];
    double previous_positions[LINE_COUNT], previous_margins[LINE_COUNT];
    unsigned iteration_count;
} SecantSearch;

static SecantSearch start_search(double root, double slope) {
    SecantSearch search = {};
    for (size_t line = 0; line < LINE_COUNT; line++) {
        search.positions[line] = root;
        search.slopes[line] = slope;
    }
    return search;
}

static void advance_search(const BranchFit *fit, SecantSearch *search, double max_step) {
    double margins[LINE_COUNT];
    evaluate_lines(fit, fit->value, search->positions, margins);
    for (size_t line = 0; line < LINE_COUNT; line++) {
        double position = search->positions[line];
        double slope = (margins[line] - search->previous_margins[line]) /
                       (position - search->previous_positions[line]);
        if (search->iteration_count > 0 && isfinite(slope) && slope != 0)
            search->slopes[line] = slope;
        double step = -margins[line] / search->slopes[line];
        search->previous_positions[line] = position;
        search->previous_margins[line] = margins[line];
        search->positions[line] += isfinite(step) ? CLAMP(step, -max_step, max_step) : 0;
    }
    search->iteration_count++;
}

// Moves the nominal root and slope to their medians over the lines, and returns whether they are
// usable.
static bool find_roots(BranchFit *fit) {
    SecantSearch search = start_search(fit->root, fit->slope);
    while (search.iteration_count < SEARCH_ITERATION_COUNT)
        advance_search(fit, &search, MAX_SEARCH_STEP);
    fit->root = compute_median(search.positions);
    fit->slope = compute_median(search.slopes);
    for (size_t line = 0; line < LINE_COUNT; line++)
        fit->roots[line] = CLAMP(search.positions[line], fit->root - MAX_ROOT_DISTANCE,
                                 fit->root + MAX_ROOT_DISTANCE);
    return fabs(fit->root) < MAX_ROOT && fit->slope > 0;
}

// Returns the mean over the lines of the integral that lies between `positions` and the roots.
static double estimate_misaligned_mass(const BranchFit *fit, const double *positions) {
    double mirrored[LINE_COUNT], near_values[LINE_COUNT], far_values[LINE_COUNT];
    double masses[LINE_COUNT];
    for (size_t line = 0; line < LINE_COUNT; line++)
        mirrored[line] = 2 * fit->roots[line] - positions[line];
    evaluate_lines(fit, OUTPUT_VALUE, positions, near_values);
    evaluate_lines(fit, OUTPUT_VALUE, mirrored, far_values);
    for (size_t line = 0; line < LINE_COUNT; line++) {
        double root = fit->roots[line];
        masses[line] = fabs((far_values[line] - near_values[line]) * (positions[line] - root)) *
                       scalar_exp(-root * root / 2) / sqrt(2 * G_PI);
    }
    return compute_finite_mean(masses, LINE_COUNT, 1, nullptr);
}

// A thin misaligned slab is rarely sampled, so it biases a small run's interval instead of widening
// it. Returns the fewest iterations that make it negligible.
static unsigned choose_iteration_count(const BranchFit *fit) {
    const FitSample *sample = fit->sample;
    double half_width = isnan(sample->fit->half_width) ? DEFAULT_RELATIVE_HALF_WIDTH * sample->sd
                                                       : sample->fit->half_width;
    SecantSearch search = start_search(fit->root, fit->slope);
    do
        advance_search(fit, &search, MAX_ROOT_DISTANCE);
    while (search.iteration_count < MAX_FITTED_ITERATIONS &&
           estimate_misaligned_mass(fit, search.positions) > MAX_MISALIGNED_SHARE * half_width);
    return search.iteration_count;
}

// Returns the output's value on `side` of the root, 0 or 1, if it is constant there; otherwise NaN.
static double find_constant_value(const LineScan *scan, size_t side) {
    enum { NEAR_CELL_COUNT = SCAN_SIDE_COUNT / 2 };
    size_t first = side ? SCAN_SIDE_COUNT : SCAN_SIDE_COUNT - NEAR_CELL_COUNT;
    double value = scan->values[first][0];
    for (size_t cell = first; cell < first + NEAR_CELL_COUNT; cell++)
        for (size_t line = 0; line < SCAN_LINE_COUNT; line++)
            if (scan->values[cell][line] != value)
                return NAN;
    return value;
}

// Returns the dyadic fraction nearest to `share`, so that it is a face of a net's boxes. Each side
// keeps a sixteenth of the points, in case the root is wrong.
static double choose_split(double share) {
    double smaller = fmin(share, 1 - share), split = 0.5;
    while (split > 1.0 / 16 && smaller < 0.7 * split)
        split /= 2;
    return share < 0.5 ? split : 1 - split;
}

// The center is the output's value on a side where it is constant, which then has no variance. The
// scale is 1 if it is constant on both, since the weighted output is then constant too.
static LineSampling choose_sampling(const LineScan *scan) {
    double lower = find_constant_value(scan, 0), upper = find_constant_value(scan, 1);
    LineSampling sampling = {.scale = isnan(lower) || isnan(upper) ? SHIFT_SCALE : 1};
    if (isnan(lower) && isnan(upper))
        sampling.center =
            compute_finite_mean(scan->values[SCAN_SIDE_COUNT], SCAN_LINE_COUNT, 1, nullptr);
    else
        sampling.center = isnan(upper) || (!isnan(lower) && scan->origin > 0) ? lower : upper;
    sampling.split = choose_split(line_scan_get_lower_share(scan, sampling.center));
    return sampling;
}

// The alignment precedes the shift, so its root and slope are in terms of the unshifted score.
static void add_alignment(StepList *steps, const BranchFit *fit, CoordinateList leading,
                          LineSampling sampling, double mean) {
    const FitSample *sample = fit->sample;
    double values[] = {[ALIGNMENT_OUTPUT] = (double)sample->fit->output,
                       [ALIGNMENT_BRANCH] = (double)(fit->value - 1),
                       [ALIGNMENT_ROOT] = (fit->root - mean) / sampling.scale,
                       [ALIGNMENT_SLOPE] = fit->slope * sampling.scale,
                       [ALIGNMENT_ITERATIONS] = choose_iteration_count(fit),
                       [ALIGNMENT_SPLIT] = sampling.split};
    const double *copy = arena_copy(sample->fit->arena, values, 1, sizeof values);
    TransformStep *step = steps_add(steps, sample, &alignment_transform, leading);
    for (size_t i = ALIGNMENT_OUTPUT; i < G_N_ELEMENTS(values); i++)
        step->parameters[i] = (Array){.values = &copy[i]};
}

// Proposes the rotation onto `directions`, after the first score is sampled by `sampling`.
static void propose_sampling(const BranchFit *fit, const DirectionSet *directions,
                             const LineScan *scan, LineSampling sampling) {
    const FitSample *sample = fit->sample;
    CoordinateList leading = {directions->coordinates.items, 1};
    bool is_aligned = !isnan(sampling.split), is_shifted = !is_aligned || sampling.scale != 1;
    double mean = is_shifted ? line_scan_choose_mean(scan, sampling) : 0;
    StepList steps = {};
    steps_add_order(&steps, sample, directions->energies);
    if (is_aligned)
        add_alignment(&steps, fit, leading, sampling, mean);
    if (is_shifted)
        steps_add_shift(&steps, sample, leading, &mean, &sampling.scale);
    steps_add_rotation(&steps, sample, directions);
    steps_propose(&steps, sample, sampling.center,
                  (TransformProposal){.rate_gain = is_aligned ? ALIGNMENT_RATE_GAIN : 0});
}

// Sets the direction and the root of `fit`, and `*normals` to the margin's normals at that root.
static bool locate_branch(BranchFit *fit, GradientSample *normals) {
    const FitSample *sample = fit->sample;
    *normals = fit_sample_differentiate(sample, fit->value, sample->points, 2 * LINE_COUNT, true);
    compute_finite_mean(sample->values + fit->value, sample->point_count, sample->value_count,
                        &fit->slope); // the standard deviation is the slope of a linear margin
    if (!set_direction(fit, normals) || !find_roots(fit))
        return false;
    double *positions = ARENA_NEW(sample->arena, double, sample->point_count);
    for (size_t i = 0; i < sample->point_count; i++)
        positions[i] = fit->root;
    const double *points =
        line_scan_make_points(sample, fit->direction, positions, sample->point_count);
    *normals = fit_sample_differentiate(sample, fit->value, points, sample->point_count, true);
    return set_direction(fit, normals) && find_roots(fit);
}

bool branch_fit_propose(const FitSample *sample) {
    BranchFit fit = {.sample = sample, .value = choose_margin(sample)};
    GradientSample normals;
    if (fit.value == OUTPUT_VALUE || !locate_branch(&fit, &normals))
        return false;
    CoordinateList coordinates = {.items = ARENA_NEW(sample->arena, double, sample->dimension)};
    for (size_t i = 0; i < sample->dimension; i++)
        if (normals.energies[i] > 0)
            coordinates.items[coordinates.count++] = (double)i;
    DirectionSet directions = directions_find(sample, &normals, coordinates, fit.direction);
    LineScan scan = line_scan_run(sample, fit.direction, fit.root, fit.roots);
    LineSampling sampling = choose_sampling(&scan);
    propose_sampling(&fit, &directions, &scan, sampling);
    if (fit_sample_can_afford_proposal(sample, ALTERNATIVE_PROPOSAL_COST_FACTOR))
        propose_sampling(&fit, &directions, &scan,
                         (LineSampling){sampling.center, NAN, SHIFT_SCALE});
    if (fit_sample_can_afford_proposal(sample, 4 * ALTERNATIVE_PROPOSAL_COST_FACTOR))
        steps_propose_rotation(sample, &directions);
    return true;
}

static bool has_one_smooth_margin(const ModelInfo *model) {
    if (model->output_count != 1 || model->smoothness[0] == SMOOTHNESS_SMOOTH)
        return false;
    g_auto(OuterBranches) branches = outer_branches_find(model, 0);
    if (branches.branch_count != 1)
        return false;
    Smoothness smoothness;
    graph_find_smoothness(branches.graph, &branches.roots[OUTPUT_VALUE + 1], 1, &smoothness);
    return smoothness == SMOOTHNESS_SMOOTH;
}

static bool is_planar(const FitSample *sample) {
    enum { POINT_COUNT = 4 * LINE_COUNT };
    size_t dimension = sample->dimension;
    double *points =
        arena_copy(sample->arena, sample->points, POINT_COUNT * dimension, sizeof *points);
    vector_scale(points, PLANAR_TEST_SCALE, POINT_COUNT * dimension);
    GradientSample normals =
        fit_sample_differentiate(sample, OUTPUT_VALUE + 1, points, POINT_COUNT, true);
    BranchFit fit = {.sample = sample};
    bool is_planar = set_direction(&fit, &normals);
    for (size_t i = 0; i < POINT_COUNT; i++)
        is_planar &=
            vector_dot(normals.rows + i * dimension, fit.direction, dimension) > MIN_PLANAR_COSINE;
    return is_planar;
}

void branch_fit_propose_if_planar(TransformFit *fit) {
    g_autoptr(Arena) arena = arena_new();
    FitSample sample;
    fit->is_finished = fit->spec->quantile_count + fit->spec->shortfall_count == 0 &&
                       has_one_smooth_margin(fit->model->info) &&
                       fit_sample_init(&sample, fit, arena) && is_planar(&sample) &&
                       branch_fit_propose(&sample) && isfinite(fit->run_nanoseconds);
}
