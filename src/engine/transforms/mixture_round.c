// Builds a round's target from goals: one per output that varied, and one per margin if an output
// did not. Each goal's weights are tempered until enough points share them, so that a mode with few
// points is followed and not dropped.
#include "engine/transforms/mixture_round.h"

#include "engine/search/weighted_quantile.h"
#include "engine/transforms/mixture_fitting.h"
#include "engine/transforms/vectors.h"

enum {
    MIN_ROUND_SIZE = 256,
    MIN_PREFERRED_ROUND_SIZE = 1024,
    MIN_AFFORDABLE_ROUND_COUNT = 6,
    MAX_ROUND_SIZE = 4096,
    POINTS_PER_COORDINATE = 32,
    MIN_HIT_COUNT = 16, // an output with fewer deviations is followed through the margins too
};

// Relative to the half-width. Tempering would raise smaller ones, such as rounding errors, to
// modes.
constexpr double NEGLIGIBLE_DEVIATION = 1e-3;
constexpr double ELITE_FRACTION = 0.06;       // of the points, which a margin's goal keeps
constexpr double MAX_RARE_PROBABILITY = 0.05; // of the side of a margin that is a goal
// This share of a goal is tempered until almost all of its points are effective. In high dimension,
// a mode whose component is still poor has typical weights far below its mass, and would be lost.
constexpr double FLAT_SHARE = 0.3;
constexpr double FLAT_FRACTION = 0.85;
constexpr double MIN_CONVERGED_FRACTION = 0.1; // effective points over all points

bool *mixture_list_fitted_outputs(const StageModel *model) {
    const EstimatorConfig *config = &model->config;
    size_t output_count = model->info->output_count;
    bool *is_fitted = g_new(bool, output_count);
    for (size_t k = 0; k < output_count; k++)
        is_fitted[k] = !model->is_targeted || model->is_targeted[k];
    for (size_t i = 0; i < config->derived_count && model->is_targeted; i++)
        for (size_t k = 0; k < config->derived[i].argument_count; k++)
            is_fitted[config->derived[i].arguments[k]] |= model->is_targeted[output_count + i];
    for (size_t k = 0; k < output_count; k++)
        is_fitted[k] &= !config->exact[k];
    return is_fitted;
}

Mixture mixture_new_initial(size_t dimension, Arena *arena) {
    Mixture mixture = {.dimension = dimension};
    mixture_add_component(&mixture, 0.25, arena);
    mixture_add_wide_components(&mixture, 0.75, arena);
    return mixture;
}

size_t mixture_get_max_round_size(size_t dimension, uint64_t max_evaluations) {
    size_t size = MAX_ROUND_SIZE;
    while ((size > MIN_ROUND_SIZE && size * MIN_AFFORDABLE_ROUND_COUNT > max_evaluations) ||
           size * dimension > MAX_ROUND_SCORES)
        size /= 2;
    return size;
}

size_t mixture_get_round_size(size_t dimension, uint64_t max_evaluations) {
    size_t size = mixture_get_max_round_size(dimension, max_evaluations);
    while (size > MIN_PREFERRED_ROUND_SIZE && size >= dimension * 2 * POINTS_PER_COORDINATE)
        size /= 2;
    return size;
}

// Returns the component in whose interval `*uniform` lies, and replaces that by its position there.
static const MixtureComponent *select_component(const Mixture *mixture, double *uniform) {
    const MixtureComponent *component = mixture->components;
    for (size_t k = 1; k < mixture->component_count && *uniform >= component->weight; k++)
        *uniform -= component++->weight;
    *uniform = CLAMP(*uniform / component->weight, 0x1p-53, 1 - 0x1p-53);
    return component;
}

double *mixture_draw_points(const Mixture *mixture, const PointSpec *spec) {
    size_t dimension = mixture->dimension, count = spec->points * spec->units;
    g_autoptr(PointSet) set = point_set_new(spec, &(Error){});
    g_autoptr(PointCursor) cursor = point_cursor_new(set);
    double *points = g_new(double, count *dimension);
    alignas(BLOCK_ALIGNMENT) double block[BLOCK_POINTS];
    const MixtureComponent *components[BLOCK_POINTS] = {};
    for (size_t first = 0; first < count; first += BLOCK_POINTS) {
        size_t row_count = MIN(BLOCK_POINTS, count - first);
        double *rows = points + first * dimension;
        for (uint32_t coordinate = 0; coordinate < dimension; coordinate++) {
            points_draw(cursor, coordinate, first, row_count, block);
            for (size_t i = 0; i < row_count && coordinate == 0; i++)
                components[i] = select_component(mixture, &block[i]);
            vector_apply(OP_NORMAL_QUANTILE, block, row_count);
            for (size_t i = 0; i < row_count; i++)
                rows[i * dimension + coordinate] = block[i];
        }
        for (size_t i = 0; i < row_count; i++)
            mixture_map_point(mixture, components[i], rows + i * dimension);
    }
    return points;
}

Transform mixture_to_transform(const Mixture *mixture, const double *centers, size_t center_count,
                               Arena *arena) {
    TransformStep step = mixture_to_step(mixture, arena);
    Transform transform = {arena_copy(arena, &step, 1, sizeof step), .step_count = 1};
    for (size_t i = 0; centers && i < center_count && !transform.centers; i++)
        if (centers[i] != 0)
            transform.centers = arena_copy(arena, centers, center_count, sizeof *centers);
    transform.center_count = transform.centers ? center_count : 0;
    return transform;
}

// The arrays have one element per point.
typedef struct {
    const MixtureRound *round;
    double *weights;               // the standard normal density over the sampled one
    double *goal;                  // the weights of the goal that is being added
    double *target, *exact_target; // the sum of the goals so far, with and without tempering
    WeightedValue *sorted;
} TargetBuilder;

static double get_value(const MixtureRound *round, size_t point, size_t column) {
    double value = round->values[point * (round->output_count + round->margin_count) + column];
    return isfinite(value) || column >= round->output_count ? value : round->failure_value;
}

// Returns the median of `column` under the inputs' own distribution; 0 if no value is finite.
static double find_median(const TargetBuilder *builder, size_t column) {
    size_t count = 0;
    double total = 0;
    for (size_t i = 0; i < builder->round->point_count; i++) {
        double value = get_value(builder->round, i, column);
        if (!isfinite(value))
            continue;
        builder->sorted[count++] = (WeightedValue){value, builder->weights[i]};
        total += builder->weights[i];
    }
    double median = find_upper_quantile(builder->sorted, count, total / 2);
    return isfinite(median) ? median : 0;
}

static void add_normalized(double *sum, double share, const double *weights, size_t count) {
    double total = vector_sum(weights, count);
    for (size_t i = 0; i < count && total > 0; i++)
        sum[i] += share * (weights[i] / total);
}

// Adds the builder's goal to its targets, with the total weight `share`.
static void add_goal(TargetBuilder *builder, double share) {
    size_t count = builder->round->point_count;
    add_normalized(builder->exact_target, share, builder->goal, count);
    weights_temper(builder->goal, count, MIN_TEMPERED_FRACTION);
    add_normalized(builder->target, share * (1 - FLAT_SHARE), builder->goal, count);
    weights_temper(builder->goal, count, FLAT_FRACTION);
    add_normalized(builder->target, share * FLAT_SHARE, builder->goal, count);
}

typedef struct {
    size_t hit_count;  // of points that deviate from the center
    double difficulty; // the mean absolute deviation over the target's half-width
    double effective_count, spread;
} OutputGoal;

// Sets the builder's goal to the weighted absolute deviations of `output`, and describes it.
static OutputGoal load_output_goal(TargetBuilder *builder, size_t output, double center) {
    const MixtureRound *round = builder->round;
    OutputGoal goal = {};
    double count = (double)round->point_count, mean = center, mean_deviation = 0;
    for (size_t i = 0; i < round->point_count; i++) {
        double term = builder->weights[i] * (get_value(round, i, output) - center);
        mean += isfinite(term) ? term / count : 0;
    }
    double half_width = fmax(round->target->absolute, round->target->relative * fabs(mean));
    double min_deviation = fmax(NEGLIGIBLE_DEVIATION * half_width, 0);
    for (size_t i = 0; i < round->point_count; i++) {
        double deviation = fabs(get_value(round, i, output) - center);
        double term = builder->weights[i] * deviation;
        builder->goal[i] = deviation > min_deviation && isfinite(term) ? term : 0;
        goal.hit_count += builder->goal[i] > 0;
        mean_deviation += builder->goal[i] / count;
    }
    if (!(mean_deviation > 0))
        return (OutputGoal){};
    double relative_square = 0;
    for (size_t i = 0; i < round->point_count; i++) {
        double relative = builder->goal[i] / mean_deviation;
        relative_square += relative > 0 ? relative * relative / builder->weights[i] / count : 0;
    }
    goal.difficulty = half_width > 0 ? CLAMP(mean_deviation / half_width, 1e-100, 1e100) : 1;
    goal.effective_count = weights_count_effective(builder->goal, round->point_count);
    goal.spread = 1 / relative_square;
    return goal;
}

// Adds the goals of the outputs, with the total weight 1, and sets the progress and the spread of
// `result`. Returns whether an output has too few deviations.
static bool add_output_goals(TargetBuilder *builder, RoundResult *result) {
    const MixtureRound *round = builder->round;
    g_autofree OutputGoal *goals = g_new0(OutputGoal, round->output_count);
    double total_difficulty = 0, max_difficulty = 0;
    bool has_unseen_output = false;
    for (size_t k = 0; k < round->output_count; k++) {
        if (!round->is_fitted[k])
            continue;
        goals[k] = load_output_goal(builder, k, result->centers[k]);
        has_unseen_output |= goals[k].hit_count < MIN_HIT_COUNT;
        total_difficulty += goals[k].difficulty;
        if (goals[k].difficulty > max_difficulty)
            result->spread = goals[k].spread;
        max_difficulty = fmax(max_difficulty, goals[k].difficulty);
    }
    if (total_difficulty == 0)
        return has_unseen_output;
    result->progress = has_unseen_output ? ROUND_ADAPTING : ROUND_CONVERGED;
    result->spread = has_unseen_output ? 0 : result->spread;
    result->efficiency = INFINITY;
    for (size_t k = 0; k < round->output_count; k++) {
        double share = goals[k].difficulty / total_difficulty;
        if (share == 0)
            continue;
        double efficiency = goals[k].effective_count / (share * (double)round->point_count);
        result->efficiency = fmin(result->efficiency, has_unseen_output ? 0 : efficiency);
        if (efficiency < MIN_CONVERGED_FRACTION)
            result->progress = ROUND_ADAPTING;
        load_output_goal(builder, k, result->centers[k]);
        add_goal(builder, share);
    }
    return has_unseen_output;
}

// Writes the distance of each point from the rare side of `margin`, in standard deviations of the
// sample; infinity where it is not finite. Returns false if neither side is rare.
static bool measure_distances(const TargetBuilder *builder, size_t margin, double *distances) {
    const MixtureRound *round = builder->round;
    size_t column = round->output_count + margin;
    double median = find_median(builder, column), sign = median < 0 ? -1 : 1;
    double rare_weight = 0, mean_deviation = 0;
    for (size_t i = 0; i < round->point_count; i++) {
        double value = get_value(round, i, column);
        distances[i] = isfinite(value) ? sign * value : INFINITY;
        rare_weight += distances[i] <= 0 ? builder->weights[i] : 0;
        mean_deviation += isfinite(value) ? builder->weights[i] * fabs(value - median) : 0;
    }
    double total_weight = vector_sum(builder->weights, round->point_count);
    if (!(mean_deviation > 0) || rare_weight > MAX_RARE_PROBABILITY * total_weight)
        return false;
    vector_scale(distances, total_weight / mean_deviation, round->point_count);
    return true;
}

// Adds the goal of the points with the lowest `distances`, or of all that have crossed 0.
static void add_distance_goal(TargetBuilder *builder, const double *distances, double share) {
    size_t count = builder->round->point_count;
    for (size_t i = 0; i < count; i++)
        builder->sorted[i] = (WeightedValue){-distances[i], 1};
    double level =
        fmax(-find_upper_quantile(builder->sorted, count, ELITE_FRACTION * (double)count), 0);
    size_t closer_count = 0;
    for (size_t i = 0; i < count; i++)
        closer_count += distances[i] < level;
    for (size_t i = 0; i < count; i++) { // a margin that counts failures has many ties
        bool is_elite = closer_count > 0 ? distances[i] < level : distances[i] <= level;
        builder->goal[i] = is_elite && isfinite(distances[i]) ? builder->weights[i] : 0;
    }
    add_goal(builder, share);
}

// Adds a goal for each margin with a rare side, and one for all those sides at once. Returns
// whether there is any.
static bool add_margin_goals(TargetBuilder *builder) {
    const MixtureRound *round = builder->round;
    size_t count = round->point_count, rare_count = 0;
    g_autofree double *distances = g_new(double, (round->margin_count + 1) * count);
    for (size_t j = 0; j < round->margin_count; j++)
        rare_count += measure_distances(builder, j, distances + rare_count * count);
    if (rare_count == 0)
        return false;
    for (size_t j = 0; j < rare_count; j++)
        add_distance_goal(builder, distances + j * count, 0.5 / (double)rare_count);
    for (size_t j = 1; j < rare_count; j++)
        for (size_t i = 0; i < count; i++)
            distances[i] = fmax(distances[i], distances[j * count + i]);
    add_distance_goal(builder, distances, 0.5);
    return true;
}

// Returns the points that have a share of the builder's target.
static MixtureTarget collect_target(const TargetBuilder *builder, Arena *arena) {
    const MixtureRound *round = builder->round;
    size_t dimension = round->mixture->dimension, count = 0;
    double *points = ARENA_NEW(arena, double, round->point_count *dimension);
    double *weights = ARENA_NEW(arena, double, round->point_count);
    double *heights = ARENA_NEW(arena, double, round->point_count);
    double *exact_weights = ARENA_NEW(arena, double, round->point_count);
    for (size_t i = 0; i < round->point_count; i++) {
        if (!(builder->target[i] > 1e-6 / (double)round->point_count))
            continue;
        memcpy(points + count * dimension, round->points + i * dimension,
               dimension * sizeof *points);
        weights[count] = builder->target[i];
        exact_weights[count] = builder->exact_target[i];
        heights[count++] = (double)round->point_count * builder->target[i] / builder->weights[i];
    }
    return (MixtureTarget){
        {count, dimension, points, .weights = weights}, heights, exact_weights, round->mixture};
}

RoundResult mixture_analyze_round(const MixtureRound *round, Arena *arena) {
    g_autoptr(Arena) scratch = arena_new();
    size_t count = round->point_count;
    TargetBuilder builder = {round,
                             ARENA_NEW(scratch, double, count),
                             ARENA_NEW(scratch, double, count),
                             ARENA_NEW(scratch, double, count),
                             ARENA_NEW(scratch, double, count),
                             ARENA_NEW(scratch, WeightedValue, count)};
    mixture_compute_weights(round->mixture, round->points, count, builder.weights);
    double *centers = ARENA_NEW(arena, double, round->output_count);
    for (size_t k = 0; k < round->output_count; k++)
        centers[k] = find_median(&builder, k);
    RoundResult result = {ROUND_STALLED, .centers = centers};
    if (add_output_goals(&builder, &result) && add_margin_goals(&builder))
        result.progress = MAX(result.progress, ROUND_SEARCHING);
    result.target = collect_target(&builder, arena);
    result.progress = result.target.sample.count > 0 ? result.progress : ROUND_STALLED;
    return result;
}

size_t mixture_get_round_bytes(size_t dimension, size_t value_count) {
    enum { POINT_COPY_COUNT = 4, VALUES_PER_POINT = 2 * MAX_MIXTURE_COMPONENTS };
    size_t component_values = 2 * (MAX_FITTED_RANK + 1) * dimension;
    return sizeof(double) * (mixture_get_max_round_size(dimension, UINT64_MAX) *
                                 (POINT_COPY_COUNT * dimension + value_count + VALUES_PER_POINT) +
                             POINT_COPY_COUNT * MAX_MIXTURE_COMPONENTS * component_values);
}
