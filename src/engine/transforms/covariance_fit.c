// By Stein's lemma, an output's covariance with the normal scores is its mean gradient, including
// the part that its jumps carry.
#include "engine/transforms/covariance_fit.h"

#include "base/sorting.h"
#include "engine/transforms/fitted_steps.h"
#include "engine/transforms/vectors.h"

constexpr double MIN_EFFECTIVE_COUNT = 12; // of the points that carry the output's variance
constexpr double NOISE_DEVIATIONS = 2.5;   // a smaller covariance counts as 0

static double get_value(const FitSample *sample, size_t point) {
    return sample->values[point * sample->value_count + OUTPUT_VALUE];
}

// Returns each point's deviation from the median, in standard deviations; 0 where it failed.
static const double *list_deviations(const FitSample *sample, double *median) {
    double *deviations = ARENA_NEW(sample->arena, double, sample->point_count);
    size_t count = 0;
    for (size_t i = 0; i < sample->point_count; i++)
        if (isfinite(get_value(sample, i)))
            deviations[count++] = get_value(sample, i);
    *median = select_descending(deviations, count, count / 2);
    for (size_t i = 0; i < sample->point_count; i++)
        deviations[i] =
            isfinite(get_value(sample, i)) ? (get_value(sample, i) - *median) / sample->sd : 0;
    return deviations;
}

// Returns the unit vector of the covariances of `deviations` with the scores, or null if none is
// significant. Each is shrunk by the nonnegative garrote (Breiman, 1995).
static double *find_direction(const FitSample *sample, const double *deviations) {
    size_t dimension = sample->dimension;
    double *direction = ARENA_NEW(sample->arena, double, dimension);
    for (size_t i = 0; i < sample->point_count; i++)
        vector_add_scaled(direction, deviations[i], sample->points + i * dimension, dimension);
    double noise = NOISE_DEVIATIONS * NOISE_DEVIATIONS *
                   vector_dot(deviations, deviations, sample->point_count);
    for (size_t j = 0; j < dimension; j++)
        direction[j] *= fmax(1 - noise / (direction[j] * direction[j]), 0);
    double length = sqrt(vector_dot(direction, direction, dimension));
    vector_scale(direction, 1 / length, dimension);
    return length > 0 ? direction : nullptr;
}

// Returns the mean score along `direction` under the density that is proportional to the magnitude
// of `deviations`, or NaN if too few points carry it.
static double find_mean(const FitSample *sample, const double *deviations,
                        const double *direction) {
    double sum = 0, moment = 0;
    for (size_t i = 0; i < sample->point_count; i++) {
        sum += fabs(deviations[i]);
        moment += fabs(deviations[i]) *
                  vector_dot(direction, sample->points + i * sample->dimension, sample->dimension);
    }
    double effective_count = sum * sum / vector_dot(deviations, deviations, sample->point_count);
    return effective_count >= MIN_EFFECTIVE_COUNT ? moment / sum : NAN;
}

// Returns the nonzero elements of `direction` as a set of one direction, with no rotation applied.
static DirectionSet restrict_direction(const FitSample *sample, const double *direction) {
    DirectionSet set = {{ARENA_NEW(sample->arena, double, sample->dimension), 0},
                        ARENA_NEW(sample->arena, double, sample->dimension),
                        1,
                        ARENA_NEW(sample->arena, double, sample->dimension)};
    for (size_t j = 0; j < sample->dimension; j++) {
        set.energies[j] = direction[j] * direction[j] + DBL_MIN; // so that the others come last
        if (direction[j] == 0)
            continue;
        set.rows[set.coordinates.count] = direction[j];
        set.coordinates.items[set.coordinates.count++] = (double)j;
    }
    return set;
}

// Jumps that are perpendicular to a coordinate stay so, which suits a net.
static void propose_shift(const FitSample *sample, const DirectionSet *set, double mean,
                          double center) {
    double *means = arena_copy(sample->arena, set->rows, set->coordinates.count, sizeof *means);
    vector_scale(means, mean, set->coordinates.count);
    StepList steps = {};
    steps_add_order(&steps, sample, set->energies);
    steps_add_shift(&steps, sample, set->coordinates, means, nullptr);
    steps_propose(&steps, sample, center, (TransformProposal){});
}

static void propose_rotation(const FitSample *sample, DirectionSet *set, double mean,
                             double center) {
    set->energies[(size_t)set->coordinates.items[0]] = 1;
    StepList steps = {};
    steps_add_order(&steps, sample, set->energies);
    steps_add_shift(&steps, sample, (CoordinateList){set->coordinates.items, 1}, &mean, nullptr);
    steps_add_rotation(&steps, sample, set);
    steps_propose(&steps, sample, center, (TransformProposal){});
}

void covariance_fit_propose(TransformFit *fit) {
    g_autoptr(Arena) arena = arena_new();
    FitSample sample;
    if (fit->model->info->smoothness[fit->output] != SMOOTHNESS_DISCONTINUOUS ||
        fit->spec->quantile_count + fit->spec->shortfall_count > 0 ||
        !fit_sample_init_without_gradients(&sample, fit, arena) || !(sample.sd > 0))
        return;
    double center;
    const double *deviations = list_deviations(&sample, &center);
    const double *direction = find_direction(&sample, deviations);
    double mean = direction ? find_mean(&sample, deviations, direction) : NAN;
    if (isnan(mean))
        return;
    DirectionSet set = restrict_direction(&sample, direction);
    propose_shift(&sample, &set, mean, center);
    if (set.coordinates.count > 1)
        propose_rotation(&sample, &set, mean, center);
}
