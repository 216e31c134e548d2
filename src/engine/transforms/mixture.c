// The parameters, points and density of a mixture.
#include "engine/transforms/mixture.h"

#include <string.h>

#include "engine/transforms/vectors.h"

MixtureComponent *mixture_add_component(Mixture *mixture, double weight, Arena *arena) {
    size_t dimension = mixture->dimension, rank = mixture->rank;
    g_assert(mixture->component_count < MAX_MIXTURE_COMPONENTS);
    MixtureComponent *component = &mixture->components[mixture->component_count++];
    *component = (MixtureComponent){.weight = weight,
                                    .mean = ARENA_NEW(arena, double, dimension),
                                    .scales = ARENA_NEW(arena, double, rank + 1),
                                    .directions = ARENA_NEW(arena, double, rank *dimension),
                                    .reflections = ARENA_NEW(arena, double, rank *dimension)};
    for (size_t j = 0; j <= rank; j++)
        component->scales[j] = 1;
    mixture_set_directions(mixture, component, component->directions);
    return component;
}

static void reflect_vector(const double *reflection, double *vector, size_t dimension) {
    vector_add_scaled(vector, -vector_dot(reflection, vector, dimension), reflection, dimension);
}

// Replaces `vector` by the reflection that maps axis `axis` to its part from that axis on, up to
// sign.
static void make_reflection(double *vector, size_t axis, size_t dimension) {
    memset(vector, 0, axis * sizeof *vector);
    double norm = sqrt(vector_dot(vector, vector, dimension));
    if (norm < 0x1p-400) {
        memset(vector, 0, dimension * sizeof *vector);
        vector[axis] = norm = 1;
    }
    vector[axis] += copysign(norm, vector[axis]);
    vector_scale(vector, sqrt(2 / vector_dot(vector, vector, dimension)), dimension);
}

void mixture_set_directions(const Mixture *mixture, MixtureComponent *component,
                            const double *directions) {
    size_t dimension = mixture->dimension;
    for (size_t j = 0; j < mixture->rank; j++) {
        double *reflection = component->reflections + j * dimension;
        memcpy(reflection, directions + j * dimension, dimension * sizeof *reflection);
        for (size_t k = 0; k < j; k++)
            reflect_vector(component->reflections + k * dimension, reflection, dimension);
        make_reflection(reflection, j, dimension);

        double *direction =
            memset(component->directions + j * dimension, 0, dimension * sizeof *direction);
        direction[j] = 1;
        for (size_t k = j + 1; k-- > 0;)
            reflect_vector(component->reflections + k * dimension, direction, dimension);
    }
}

void mixture_normalize_weights(Mixture *mixture) {
    double total = 0;
    for (size_t k = 0; k < mixture->component_count; k++)
        total += mixture->components[k].weight;
    for (size_t k = 0; k < mixture->component_count; k++)
        mixture->components[k].weight /= total;
}

Mixture mixture_from_step(const TransformStep *step, Arena *arena) {
    const Array *parameters = step->parameters;
    size_t dimension = parameters[MIXTURE_MEANS].shape.lengths[1];
    size_t rank = parameters[MIXTURE_SCALES].shape.lengths[1] - 1;
    Mixture mixture = {.dimension = dimension, .rank = rank};
    for (size_t k = 0; k < transform_step_count_values(step, MIXTURE_WEIGHTS); k++) {
        MixtureComponent *component =
            mixture_add_component(&mixture, parameters[MIXTURE_WEIGHTS].values[k], arena);
        memcpy(component->mean, parameters[MIXTURE_MEANS].values + k * dimension,
               dimension * sizeof(double));
        memcpy(component->scales, parameters[MIXTURE_SCALES].values + k * (rank + 1),
               (rank + 1) * sizeof(double));
        if (rank > 0)
            mixture_set_directions(&mixture, component,
                                   parameters[MIXTURE_DIRECTIONS].values + k * rank * dimension);
    }
    mixture_normalize_weights(&mixture);
    return mixture;
}

// Returns the smallest power of ten whose reciprocal is at most `resolution`.
static double find_decimal_factor(double resolution) {
    double factor = 1;
    while (factor * resolution < 1)
        factor *= 10;
    return factor;
}

// Writes `count` `values` to `out`, rounded to a decimal place that is at most `resolution`.
static void round_values(const double *values, size_t count, double resolution, double *out) {
    double factor = find_decimal_factor(resolution);
    for (size_t i = 0; i < count; i++)
        out[i] = round(values[i] * factor) / factor + 0.0; // the sum replaces -0 by 0
}

TransformStep mixture_to_step(const Mixture *mixture, Arena *arena) {
    constexpr double RESOLUTION = 1e-4;
    size_t count = mixture->component_count, dimension = mixture->dimension, rank = mixture->rank;
    double *weights = ARENA_NEW(arena, double, count);
    double *means = ARENA_NEW(arena, double, count *dimension);
    double *scales = ARENA_NEW(arena, double, count *(rank + 1));
    double *directions = ARENA_NEW(arena, double, count * rank * dimension);
    double min_scale = 1;
    for (size_t k = 0; k < count; k++) {
        const MixtureComponent *component = &mixture->components[k];
        round_values(&component->weight, 1, MIN_MIXTURE_WEIGHT / 100, &weights[k]);
        weights[k] = CLAMP(weights[k], MIN_MIXTURE_WEIGHT, 1);
        for (size_t j = 0; j <= rank; j++) {
            double scale = CLAMP(component->scales[j], MIN_MIXTURE_SCALE, MAX_MIXTURE_SCALE);
            round_values(&scale, 1, RESOLUTION * scale, &scales[k * (rank + 1) + j]);
            min_scale = fmin(min_scale, scale);
        }
    }
    for (size_t k = 0; k < count; k++) {
        const MixtureComponent *component = &mixture->components[k];
        round_values(component->mean, dimension, RESOLUTION * min_scale, means + k * dimension);
        round_values(component->directions, rank * dimension, RESOLUTION * min_scale,
                     directions + k * rank * dimension);
    }
    TransformStep step = {&mixture_transform,
                          {[MIXTURE_WEIGHTS] = {{1, {count}}, weights},
                           [MIXTURE_MEANS] = {{2, {count, dimension}}, means},
                           [MIXTURE_SCALES] = {{2, {count, rank + 1}}, scales}}};
    if (rank > 0)
        step.parameters[MIXTURE_DIRECTIONS] = (Array){{2, {count * rank, dimension}}, directions};
    return step;
}

double mixture_get_log_factor(const Mixture *mixture, const MixtureComponent *component) {
    double log_factor =
        scalar_log(component->weight) -
        (double)(mixture->dimension - mixture->rank) * scalar_log(component->scales[mixture->rank]);
    for (size_t j = 0; j < mixture->rank; j++)
        log_factor -= scalar_log(component->scales[j]);
    return log_factor;
}

void mixture_map_point(const Mixture *mixture, const MixtureComponent *component, double *point) {
    size_t dimension = mixture->dimension;
    for (size_t i = 0; i < dimension; i++)
        point[i] *= component->scales[MIN(i, mixture->rank)];
    for (size_t j = mixture->rank; j-- > 0;)
        reflect_vector(component->reflections + j * dimension, point, dimension);
    vector_add_scaled(point, 1, component->mean, dimension);
}

void mixture_compute_log_ratios(const Mixture *mixture, const MixtureComponent *component,
                                const double *points, size_t count, double *log_ratios) {
    size_t dimension = mixture->dimension, rank = mixture->rank;
    const double *scales = component->scales;
    double log_factor = mixture_get_log_factor(mixture, component);
    double other_precision = rank < dimension ? 1 / (scales[rank] * scales[rank]) : 0;
    g_autofree double *offset = g_new(double, dimension);
    g_autofree double *precisions = g_new(double, rank);
    for (size_t j = 0; j < rank; j++)
        precisions[j] = 1 / (scales[j] * scales[j]) - other_precision;
    for (size_t i = 0; i < count; i++) {
        const double *point = points + i * dimension;
        for (size_t k = 0; k < dimension; k++)
            offset[k] = point[k] - component->mean[k];
        double distance = other_precision * vector_dot(offset, offset, dimension);
        for (size_t j = 0; j < rank; j++) {
            double projection =
                vector_dot(component->directions + j * dimension, offset, dimension);
            distance += precisions[j] * projection * projection;
        }
        log_ratios[i] = log_factor + 0.5 * (vector_dot(point, point, dimension) - distance);
    }
}

void mixture_compute_weights(const Mixture *mixture, const double *points, size_t count,
                             double *weights) {
    g_autofree double *ratios = g_new(double, count);
    for (size_t i = 0; i < count; i++)
        weights[i] = 0;
    for (size_t k = 0; k < mixture->component_count; k++) {
        mixture_compute_log_ratios(mixture, &mixture->components[k], points, count, ratios);
        vector_apply(OP_EXP, ratios, count);
        vector_add_scaled(weights, 1, ratios, count);
    }
    for (size_t i = 0; i < count; i++)
        weights[i] = 1 / weights[i];
}
