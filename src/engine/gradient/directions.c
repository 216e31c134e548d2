// Tries as the direction of each margin its mean gradient, and then parts of that gradient: the
// coordinates in which the margin appears monotone, each input, and the last coordinate alone, in
// which a margin is usually linear.
#include "engine/gradient/directions.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/gradient/margin_probe.h"
#include "ir/passes/smoothness.h"

enum {
    GROUP_LINE_COUNT = 2048, // shared by a group's instances, within the next two bounds
    MIN_INSTANCE_LINES = 4,
    MAX_INSTANCE_LINES = 256,
    MAX_TESTED_LINES = 512, // of one site
    MAX_INPUT_CANDIDATES = 4,
};

enum {
    CANDIDATE_ALL,
    CANDIDATE_MONOTONE,
    CANDIDATE_LAST_INPUT, // followed by the inputs before it
    CANDIDATE_LAST_COORDINATE = CANDIDATE_LAST_INPUT + MAX_INPUT_CANDIDATES,
    CANDIDATE_COUNT,
};

enum { SIGN_POSITIVE = 1, SIGN_NEGATIVE = 2 };

constexpr double MAX_CANDIDATE_NANOSECONDS = 2e9;

// A threshold moves its branch by at most this distance in scores. It is far above the error of a
// root, and far below any statistical error.
constexpr double THRESHOLD_DISTANCE = 0x1p-30;

// The points at which a line is sampled, as distances from its point nearest to the origin.
static const double GRID[] = {-8, -6, -5, -3, -2, -1, 0, 1, 2, 3, 5, 6, 8};
enum { GRID_SIZE = G_N_ELEMENTS(GRID), MAX_TRIMMED_POINTS = 2 };

// Lines at the larger scales reveal branches of the margin that a run would seldom reach.
static const double LINE_SCALES[] = {1, 1.5, 1, 2.5};

// The state of the choice for one site.
typedef struct {
    const JumpSites *sites;
    MarginProbe *probe;
    size_t dimension, instance_count, lines_per_instance, line_count;
    unsigned first_candidate;
    ProbePoint *lines;              // a point on each, by instance
    const ProbePoint *tested_lines; // those on which each candidate is tested
    size_t tested_count;
    double *mean_gradients;  // per instance
    uint8_t *observed_signs; // of each element of those gradients
    double *directions;      // per instance

    // The findings on the current candidate.
    bool is_parallel;     // the margin is constant along a line, and not across it
    size_t trimmed_count; // the points at each end of GRID where a margin is not finite
    GArray *slopes;       // of double: at each change of sign
    GArray *touching;     // of ProbePoint: the ends of lines at which the margin tends to 0
    bool has_moving_limit;
} DirectionSearch;

static double compute_dot(const double *a, const double *b, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

// Adds `vector`, scaled to the length `weight`, to `sum`, unless it is zero or not finite.
static void add_normalized(double *sum, const double *vector, double weight, size_t count) {
    double length = sqrt(compute_dot(vector, vector, count));
    for (size_t i = 0; isnormal(length) && i < count; i++)
        sum[i] += weight * (vector[i] / length);
}

static double *get_row(const DirectionSearch *search, double *table, const ProbePoint *point) {
    return table + (point->instance - search->lines->instance) * search->dimension;
}

static void add_gradient(void *context, size_t line, const double *by_scores) {
    DirectionSearch *search = context;
    uint8_t *signs = search->observed_signs + line / search->lines_per_instance * search->dimension;
    for (size_t i = 0; i < search->dimension; i++)
        signs[i] |= by_scores[i] > 0 ? SIGN_POSITIVE : by_scores[i] < 0 ? SIGN_NEGATIVE : 0;
    add_normalized(get_row(search, search->mean_gradients, &search->lines[line]), by_scores,
                   1 / (double)search->lines_per_instance, search->dimension);
}

// The few lines of one instance may miss a branch of a margin with kinks, such as one asset of a
// worst-of option, so each instance also gets a part of the gradient of all.
static void pool_gradients(DirectionSearch *search) {
    const size_t dimension = search->dimension;
    g_autofree double *pooled = g_new0(double, dimension);
    for (size_t i = 0; i < search->instance_count; i++)
        add_normalized(pooled, search->mean_gradients + i * dimension, 1, dimension);
    for (size_t i = 0; i < search->instance_count; i++)
        add_normalized(search->mean_gradients + i * dimension, pooled, 0.25, dimension);
}

// Zeroes the elements of the `gradient` of `instance` that `candidate` does not use.
static void restrict_gradient(const DirectionSearch *search, unsigned candidate, size_t instance,
                              double *gradient) {
    const uint8_t *signs = search->observed_signs + instance * search->dimension;
    for (size_t i = 0; candidate == CANDIDATE_MONOTONE && i < search->dimension; i++)
        if (signs[i] == (SIGN_POSITIVE | SIGN_NEGATIVE))
            gradient[i] = 0;
    uint32_t inputs[MAX_INPUT_CANDIDATES + 1] = {};
    size_t input_count = 0;
    for (size_t i = search->dimension; candidate >= CANDIDATE_LAST_INPUT && i-- > 0;) {
        if (gradient[i] == 0)
            continue;
        uint32_t input = coordinate_layout_find_input(search->sites->info->layout, (uint32_t)i);
        bool is_last_coordinate = input_count == 0;
        size_t rank = 0;
        while (rank < input_count && inputs[rank] != input)
            rank++;
        if (rank == input_count && input_count < MAX_INPUT_CANDIDATES)
            inputs[input_count++] = input;
        if (candidate == CANDIDATE_LAST_COORDINATE ? !is_last_coordinate
                                                   : CANDIDATE_LAST_INPUT + rank != candidate)
            gradient[i] = 0;
    }
}

// Sets the directions of `candidate`. Returns false if it leaves nothing of any gradient.
static bool set_directions(DirectionSearch *search, unsigned candidate) {
    const size_t dimension = search->dimension;
    g_autofree double *gradient = g_new(double, dimension);
    bool has_gradient = false;
    for (size_t i = 0; i < search->instance_count; i++) {
        memcpy(gradient, search->mean_gradients + i * dimension, dimension * sizeof *gradient);
        restrict_gradient(search, candidate, i, gradient);
        bool is_zero = !isnormal(compute_dot(gradient, gradient, dimension));
        has_gradient |= !is_zero;
        for (size_t k = 0; is_zero && k < dimension; k++)
            gradient[k] = 1;
        double *direction =
            memset(search->directions + i * dimension, 0, dimension * sizeof(double));
        add_normalized(direction, gradient, 1, dimension);
    }
    return has_gradient || candidate == CANDIDATE_ALL;
}

static void check_transversal(void *context, size_t line, const double *by_scores) {
    DirectionSearch *search = context;
    const double *direction = get_row(search, search->directions, &search->tested_lines[line]);
    search->is_parallel |= compute_dot(by_scores, direction, search->dimension) == 0 &&
                           compute_dot(by_scores, by_scores, search->dimension) > 0;
}

// Returns whether the `margins` at the grid `points` of one line change sign at most once, upward.
static bool check_line(DirectionSearch *search, const ProbePoint *points, const double *margins) {
    size_t previous = GRID_SIZE;
    for (size_t i = 0; i < GRID_SIZE; i++) {
        if (isnan(margins[i])) {
            if (points->scale == 1)
                search->trimmed_count = MAX(search->trimmed_count, MIN(i + 1, GRID_SIZE - i));
            continue;
        }
        if (previous < GRID_SIZE && margins[previous] > 0 && margins[i] <= 0)
            return false;
        if (previous < GRID_SIZE && margins[previous] <= 0 && margins[i] > 0) {
            double slope = (margins[i] - margins[previous]) / (GRID[i] - GRID[previous]);
            if (isfinite(slope))
                g_array_append_val(search->slopes, slope);
        }
        previous = i;
    }
    for (size_t end = 0; end < GRID_SIZE; end += GRID_SIZE - 1)
        if (fabs(margins[end]) < 1e-14 * fabs(margins[GRID_SIZE / 2]))
            g_array_append_val(search->touching, points[end]);
    return search->trimmed_count <= MAX_TRIMMED_POINTS;
}

static bool check_lines(DirectionSearch *search) {
    g_autofree ProbePoint *points = g_new(ProbePoint, search->tested_count * GRID_SIZE);
    g_autofree double *margins = g_new(double, search->tested_count *GRID_SIZE);
    for (size_t line = 0; line < search->tested_count; line++) {
        ProbePoint point = search->tested_lines[line];
        const double *direction = get_row(search, search->directions, &point);
        double position = 0;
        for (uint32_t k = 0; k < search->dimension; k++)
            position += direction[k] * probe_point_get_score(&point, k);
        point.direction = direction;
        for (size_t i = 0; i < GRID_SIZE; i++) {
            point.distance = GRID[i] - position;
            points[line * GRID_SIZE + i] = point;
        }
    }
    margin_probe_evaluate(search->probe, points, search->tested_count * GRID_SIZE, margins);
    for (size_t line = 0; line < search->tested_count; line++)
        if (!check_line(search, points + line * GRID_SIZE, margins + line * GRID_SIZE))
            return false;
    return true;
}

static bool try_candidate(DirectionSearch *search, unsigned candidate) {
    search->is_parallel = false;
    search->trimmed_count = 0;
    g_array_set_size(search->slopes, 0);
    g_array_set_size(search->touching, 0);
    if (!set_directions(search, candidate) || !check_lines(search))
        return false;
    margin_probe_differentiate(search->probe, GRADIENT_BY_SCORES, search->tested_lines,
                               search->tested_count, check_transversal, search);
    return !search->is_parallel;
}

static void check_limit(void *context, [[maybe_unused]] size_t index, const double *by_parameters) {
    DirectionSearch *search = context;
    for (size_t i = 0; i < search->sites->info->parameter_count; i++)
        search->has_moving_limit |= fabs(by_parameters[i]) > 1e-9;
}

static bool choose_candidate(DirectionSearch *search, NodeId node, Error *error) {
    const Graph *graph = search->sites->graph;
    unsigned attempt = 0;
    while (attempt < CANDIDATE_COUNT &&
           !try_candidate(search, (search->first_candidate + attempt) % CANDIDATE_COUNT))
        attempt++;
    if (attempt == CANDIDATE_COUNT)
        return jump_sites_reject(
            graph, node,
            "has a branch that moves with the params, and no direction was found in which it "
            "switches only once. Split it into comparisons that are each monotone in some input.",
            error);
    // As for bernoulli(0): no line has a root, but any change of the params would make one.
    if (search->slopes->len == 0)
        margin_probe_differentiate(search->probe, GRADIENT_BY_PARAMETERS,
                                   (const void *)search->touching->data, search->touching->len,
                                   check_limit, search);
    return !search->has_moving_limit ||
           jump_sites_reject(graph, node,
                             "has a branch at the end of a random value's range, such as a "
                             "probability of 0 or 1, where the mean has no two-sided derivative.",
                             error);
}

static int compare_slopes(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

// The tables of a group, with one row or element per instance.
typedef struct {
    double *directions, *slopes, *thresholds;
} DirectionTables;

// Sets the slopes and thresholds of the instances of `site`. The thresholds are multiples of the
// golden ratio modulo 1, which keeps any number of them apart.
static void set_thresholds(const DirectionSearch *search, const JumpSite *site,
                           DirectionTables tables) {
    g_array_sort(search->slopes, compare_slopes);
    size_t count = search->slopes->len;
    double slope = count ? g_array_index(search->slopes, double, count / 2) : 0;
    bool is_strict = graph_get_node(search->sites->graph, site->node)->operation == OP_LESS;
    uint32_t phase = (uint32_t)site->node * UINT32_C(2246822519);
    for (uint32_t i = 0; i < site->instance_count; i++) {
        double fraction = (uint32_t)(phase + i * UINT32_C(2654435769)) / 0x1p33 + 0.5;
        tables.slopes[site->first_instance + i] = slope;
        tables.thresholds[site->first_instance + i] =
            (is_strict ? 1 : -1) * fraction * THRESHOLD_DISTANCE * slope;
    }
}

static size_t count_instance_lines(const JumpGroup *group) {
    return CLAMP(GROUP_LINE_COUNT / group->instance_count, MIN_INSTANCE_LINES, MAX_INSTANCE_LINES);
}

static bool choose_for_site(DirectionSearch search, const JumpSite *site, DirectionTables tables,
                            GroupDirections *directions, Error *error) {
    search.instance_count = site->instance_count;
    search.line_count = search.lines_per_instance * site->instance_count;
    g_autofree ProbePoint *lines = search.lines = g_new(ProbePoint, search.line_count);
    g_autofree double *mean_gradients = search.mean_gradients =
        g_new0(double, site->instance_count *search.dimension);
    g_autofree uint8_t *observed_signs = search.observed_signs =
        g_malloc0_n(site->instance_count, search.dimension);
    g_autoptr(GArray) slopes = search.slopes = g_array_new(false, false, sizeof(double));
    g_autoptr(GArray) touching = search.touching = g_array_new(false, false, sizeof(ProbePoint));
    search.directions = tables.directions + site->first_instance * search.dimension;
    for (uint32_t i = 0; i < search.line_count; i++)
        lines[i] = (ProbePoint){site->first_instance + i / (uint32_t)search.lines_per_instance, i,
                                .scale = LINE_SCALES[i % G_N_ELEMENTS(LINE_SCALES)]};
    ProbePoint tested_lines[MAX_TESTED_LINES];
    search.tested_lines = tested_lines;
    search.tested_count = MIN(search.line_count, MAX_TESTED_LINES);
    for (size_t i = 0; i < search.tested_count; i++) {
        tested_lines[i] = lines[i * search.line_count / search.tested_count];
        tested_lines[i].scale = LINE_SCALES[i % G_N_ELEMENTS(LINE_SCALES)];
    }
    margin_probe_differentiate(search.probe, GRADIENT_BY_SCORES, lines, search.line_count,
                               add_gradient, &search);
    if (directions->may_be_flat)
        pool_gradients(&search);
    if (!choose_candidate(&search, site->node, error))
        return false;
    directions->max_distance = fmin(directions->max_distance, -GRID[search.trimmed_count]);
    set_thresholds(&search, site, tables);
    return true;
}

static Smoothness find_worst_smoothness(const JumpSites *sites, const JumpGroup *group) {
    const size_t count = 2 * (size_t)group->sites->len;
    g_autofree NodeId *operands = g_new(NodeId, count);
    g_autofree Smoothness *smoothness = g_new(Smoothness, count);
    for (size_t i = 0; i < count; i++)
        operands[i] =
            graph_get_operands(sites->graph, jump_group_get_site(group, i / 2)->node)[i % 2];
    graph_find_smoothness(sites->graph, operands, count, smoothness);
    Smoothness worst = SMOOTHNESS_SMOOTH;
    for (size_t i = 0; i < count; i++)
        worst = MAX(worst, smoothness[i]);
    return worst;
}

bool directions_choose(const JumpSites *sites, const JumpGroup *group, GroupDirections *directions,
                       Error *error) {
    g_autoptr(MarginProbe) probe = margin_probe_new(sites, group, error);
    if (!probe)
        return false;
    const size_t count = group->instance_count, dimension = sites->info->dimension;
    DirectionSearch search = {sites, probe, dimension,
                              .lines_per_instance = count_instance_lines(group)};
    size_t line_count = count * search.lines_per_instance;
    size_t tested_count = MIN(line_count, (size_t)group->sites->len * MAX_TESTED_LINES);
    if ((double)(line_count + tested_count * GRID_SIZE) * margin_probe_get_nanoseconds(probe) >
        MAX_CANDIDATE_NANOSECONDS)
        return jump_sites_reject(sites->graph, jump_group_get_site(group, 0)->node,
                                 "has too many branches that move with the params for a model of "
                                 "this cost. Use fewer steps.",
                                 error);
    g_autofree double *storage = g_new(double, count *(dimension + 2));
    DirectionTables tables = {storage + 2 * count, storage, storage + count};
    Smoothness smoothness = find_worst_smoothness(sites, group);
    *directions =
        (GroupDirections){.max_distance = -GRID[0], .may_be_flat = smoothness != SMOOTHNESS_SMOOTH};
    // Where earlier branches make a margin jump, its last coordinate is the least likely to move
    // them.
    if (smoothness == SMOOTHNESS_DISCONTINUOUS && count > 1)
        search.first_candidate = CANDIDATE_LAST_COORDINATE;
    for (size_t i = 0; i < group->sites->len; i++)
        if (!choose_for_site(search, jump_group_get_site(group, i), tables, directions, error))
            return false;
    directions->directions = graph_make_data(sites->graph, tables.directions, count * dimension);
    directions->slopes = graph_make_data(sites->graph, tables.slopes, count);
    directions->thresholds = graph_make_data(sites->graph, tables.thresholds, count);
    return true;
}
