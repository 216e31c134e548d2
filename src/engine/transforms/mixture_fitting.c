// Finds modes by incremental expectation-maximization on isotropic components, and judges each
// addition by the sampling weights that it would give.
#include "engine/transforms/mixture_fitting.h"

#include "engine/transforms/vectors.h"

enum {
    MAX_MODE_COUNT = 40,
    MAX_NARROW_MODE_COUNT = 24, // with more modes, each has only its broad component
    EM_ITERATION_COUNT = 3,     // after each addition
    MAX_FAILED_ADDITIONS = 3,   // in a row
    WEIGHT_DENOMINATOR = 256,
    MAX_LOG_RATIO = 700, // so that no ratio overflows
};

constexpr double MIN_STANDARD_WEIGHT = 1.0 / 16;
// The gain in the loss that each mode must bring, and that which each coordinate of its mean brings
// by fitting noise, times the effective sample size.
constexpr double MODE_PENALTY = 0.1;
constexpr double COORDINATE_PENALTY = 2;
constexpr double EVEN_SHARE = 0.15; // of the modes' weight, which is divided equally
constexpr double EXPLORING_EVEN_SHARE = 0.5;
// Relative to the other components together.
constexpr double EXPLORING_WIDE_WEIGHT = 1.0 / 3;
constexpr double FINAL_WIDE_WEIGHT = 1.0 / 15;
constexpr double MIN_MODE_SHARE = 0.02; // of an even share of the target
constexpr double MIN_MODE_DISTANCE = 1.5;
constexpr double MIN_RESPONSIBILITY = 0.1; // of a mode for a point from which it is fitted
constexpr double NARROW_SHARE = 0.6;       // of a mode's weight
constexpr double NARROW_WIDENING = 0.2;
// A failure region's extent behind its boundary is exponential, so a normal distribution with its
// variance has tails that are too light. The broad component is this much wider, up to MAX_BROAD.
constexpr double BROAD_FACTOR = 5;
constexpr double MAX_BROAD_SCALE = 1.1;
constexpr double MIN_BROAD_OTHER_SCALE = 0.8; // above sqrt(1/2), for weights of finite variance

typedef struct {
    const MixtureTarget *target;
    Mixture modes;        // isotropic; component 0 is the standard normal distribution
    double *norms;        // per point, squared
    double *ratios;       // per mode and point: its weighted density over the standard normal
    double *total_ratios; // per point
    double *mode_weights; // scratch, per point
    Arena *arena;
    const double *prior_means[MAX_MODE_COUNT + 1]; // null for a new mode
} ModeSearch;

static void update_ratios(ModeSearch *search) {
    WeightedPoints sample = search->target->sample;
    size_t dimension = sample.dimension;
    memset(search->total_ratios, 0, sample.count * sizeof(double));
    for (size_t k = 0; k < search->modes.component_count; k++) {
        double *ratios = search->ratios + k * sample.count;
        const MixtureComponent *mode = &search->modes.components[k];
        double precision = 1 / (mode->scales[0] * mode->scales[0]);
        double offset = mixture_get_log_factor(&search->modes, mode) -
                        0.5 * precision * vector_dot(mode->mean, mode->mean, dimension);
        for (size_t i = 0; i < sample.count; i++) {
            double product =
                k == 0 ? 0 : vector_dot(mode->mean, sample.points + i * dimension, dimension);
            double log_ratio =
                offset + precision * product + 0.5 * (1 - precision) * search->norms[i];
            ratios[i] = MIN(log_ratio, MAX_LOG_RATIO);
        }
        vector_apply(OP_EXP, ratios, sample.count);
        vector_add_scaled(search->total_ratios, 1, ratios, sample.count);
    }
}

// Returns the sample with the part of each weight that belongs to `mode`, and sets `*total` to the
// sum of those parts. It is valid until the next call.
static WeightedPoints get_mode_sample(ModeSearch *search, size_t mode, double *total) {
    WeightedPoints sample = search->target->sample;
    const double *ratios = search->ratios + mode * sample.count;
    *total = 0;
    for (size_t i = 0; i < sample.count; i++)
        *total += search->mode_weights[i] =
            sample.weights[i] * (ratios[i] / search->total_ratios[i]);
    sample.weights = search->mode_weights;
    sample.prior_mean = search->prior_means[mode];
    return sample;
}

static void run_em_iteration(ModeSearch *search) {
    Mixture *modes = &search->modes;
    double total = 0;
    for (size_t k = 0; k < modes->component_count; k++) {
        MixtureComponent *mode = &modes->components[k];
        WeightedPoints sample = get_mode_sample(search, k, &mode->weight);
        total += mode->weight;
        if (k > 0 && mode->weight > 0)
            mode->scales[0] = sqrt(fmax(weighted_points_estimate_mean(sample, mode->mean), 1));
    }
    for (size_t k = 0; k < modes->component_count; k++) {
        double min_weight =
            k == 0 ? MIN_STANDARD_WEIGHT : EVEN_SHARE / (double)modes->component_count;
        modes->components[k].weight = fmax(modes->components[k].weight / total, min_weight);
    }
    mixture_normalize_weights(modes);
    update_ratios(search);
}

// Returns the loss of the modes, up to a constant: the logarithm of the second moment of the
// sampling weights, which any missed mode dominates, plus the cross-entropy, which falls with each
// mode that is found. Sets `*worst_point` to the point that contributes most to the second moment.
static double estimate_loss(const ModeSearch *search, size_t *worst_point) {
    const MixtureTarget *target = search->target;
    double moment = 0, max_term = -1;
    for (size_t i = 0; i < target->sample.count; i++) {
        double term = target->sample.weights[i] * (target->heights[i] / search->total_ratios[i]);
        moment += term;
        if (term > max_term) {
            max_term = term;
            *worst_point = i;
        }
    }
    size_t count = target->sample.count;
    double *log_ratios = memcpy(search->mode_weights, search->total_ratios, count * sizeof(double));
    vector_apply(OP_LOG, log_ratios, count);
    return scalar_log(moment) - vector_dot(target->sample.weights, log_ratios, count) /
                                    vector_sum(target->sample.weights, count);
}

// Adds a mode in the direction of `point`. In high dimension most of a point's norm is noise, which
// is removed.
static void add_mode(ModeSearch *search, const double *point) {
    size_t dimension = search->modes.dimension;
    MixtureComponent *mode = mixture_add_component(
        &search->modes, 1 / (double)search->modes.component_count, search->arena);
    double norm = vector_dot(point, point, dimension);
    double signal = fmax(norm - (double)dimension, 0) + 4;
    vector_add_scaled(mode->mean, norm > signal ? sqrt(signal / norm) : 1, point, dimension);
    mixture_normalize_weights(&search->modes);
    update_ratios(search);
    for (int iteration = 0; iteration < EM_ITERATION_COUNT; iteration++)
        run_em_iteration(search);
}

// Returns whether `mode` is far less probable than the one whose mean has the squared norm
// `min_norm`, and the exact weights agree. Such a mode was fitted to the noise of one outlier.
static bool is_mode_implausible(const ModeSearch *search, size_t mode, double min_norm) {
    const MixtureTarget *target = search->target;
    size_t count = target->sample.count;
    const double *mean = search->modes.components[mode].mean;
    if (vector_dot(mean, mean, target->sample.dimension) < min_norm + MAX_EXCESS_NORM)
        return false;
    double total = 0;
    for (size_t i = 0; i < count; i++)
        total +=
            target->exact_weights[i] * (search->ratios[mode * count + i] / search->total_ratios[i]);
    return total < MIN_MODE_SHARE * vector_sum(target->exact_weights, count);
}

// Removes each mode that has a negligible part of the target, is implausible, or is close to an
// earlier one.
static void prune_modes(ModeSearch *search) {
    Mixture *modes = &search->modes;
    WeightedPoints sample = search->target->sample;
    double min_total =
        MIN_MODE_SHARE * vector_sum(sample.weights, sample.count) / (double)modes->component_count;
    double min_norm = INFINITY;
    for (size_t k = 1; k < modes->component_count; k++)
        min_norm = fmin(min_norm, vector_dot(modes->components[k].mean, modes->components[k].mean,
                                             modes->dimension));
    size_t count = 1;
    for (size_t k = 1; k < modes->component_count; k++) {
        double total;
        get_mode_sample(search, k, &total);
        bool is_kept = total > min_total && !is_mode_implausible(search, k, min_norm);
        for (size_t j = 1; j < count && is_kept; j++)
            is_kept = vector_get_squared_distance(modes->components[j].mean,
                                                  modes->components[k].mean, modes->dimension) >
                      MIN_MODE_DISTANCE * MIN_MODE_DISTANCE;
        search->prior_means[count] = search->prior_means[k];
        modes->components[count] = modes->components[k];
        count += is_kept;
    }
    for (size_t k = count; k < modes->component_count; k++)
        search->prior_means[k] = nullptr;
    modes->component_count = count;
    mixture_normalize_weights(modes);
    update_ratios(search);
}

// Adds the modes of the target's previous mixture, and adapts them.
static void add_previous_modes(ModeSearch *search) {
    const Mixture *previous = search->target->previous;
    Mixture *modes = &search->modes;
    for (size_t k = 0;
         previous && k < previous->component_count && modes->component_count <= MAX_MODE_COUNT;
         k++) {
        const double *mean = previous->components[k].mean;
        const double *last = modes->components[modes->component_count - 1].mean;
        if (vector_dot(mean, mean, modes->dimension) == 0 ||
            vector_get_squared_distance(mean, last, modes->dimension) == 0)
            continue;
        search->prior_means[modes->component_count] = mean;
        memcpy(mixture_add_component(modes, 1, search->arena)->mean, mean,
               modes->dimension * sizeof *mean);
    }
    mixture_normalize_weights(modes);
    update_ratios(search);
    if (modes->component_count == 1)
        return;
    for (int iteration = 0; iteration < EM_ITERATION_COUNT; iteration++)
        run_em_iteration(search);
    prune_modes(search);
}

static double compute_penalty(const Mixture *modes, double effective_count) {
    double coordinate_count = 0;
    for (size_t k = 1; k < modes->component_count; k++)
        for (size_t i = 0; i < modes->dimension; i++)
            coordinate_count += modes->components[k].mean[i] != 0;
    return MODE_PENALTY * (double)modes->component_count +
           COORDINATE_PENALTY * coordinate_count / effective_count;
}

static Mixture copy_modes(const Mixture *modes, Arena *arena) {
    Mixture copy = *modes;
    for (MixtureComponent *mode = copy.components; mode < copy.components + copy.component_count;
         mode++) {
        mode->mean = arena_copy(arena, mode->mean, copy.dimension, sizeof(double));
        mode->scales = arena_copy(arena, mode->scales, 1, sizeof(double));
    }
    return copy;
}

// Leaves the best modes in `search`: at least one besides the standard normal distribution.
static void find_modes(ModeSearch *search) {
    WeightedPoints sample = search->target->sample;
    for (size_t i = 0; i < sample.count; i++) {
        const double *point = sample.points + i * sample.dimension;
        search->norms[i] = vector_dot(point, point, sample.dimension);
    }
    double effective_count = weights_count_effective(sample.weights, sample.count);
    mixture_add_component(&search->modes, 1, search->arena);
    add_previous_modes(search);
    size_t worst_point = 0;
    double min_cost =
        estimate_loss(search, &worst_point) + compute_penalty(&search->modes, effective_count);
    Mixture best = copy_modes(&search->modes, search->arena);
    for (int failure_count = 0;
         failure_count < MAX_FAILED_ADDITIONS && search->modes.component_count <= MAX_MODE_COUNT;) {
        add_mode(search, sample.points + worst_point * sample.dimension);
        double cost =
            estimate_loss(search, &worst_point) + compute_penalty(&search->modes, effective_count);
        failure_count = cost < min_cost ? 0 : failure_count + 1;
        if (cost < min_cost || best.component_count == 1) {
            min_cost = cost;
            best = copy_modes(&search->modes, search->arena);
        }
    }
    search->modes = best;
    update_ratios(search);
}

// Returns the factor by which `widening` in one direction is spread over `direction_count`, so that
// the loss of efficiency does not grow with their number.
static double get_widening_factor(double widening, size_t direction_count) {
    return 1 + widening / sqrt((double)MAX(direction_count, 1));
}

static void add_mode_component(Mixture *mixture, const FittedNormal *normal, double weight,
                               bool is_broad, Arena *arena) {
    size_t dimension = mixture->dimension;
    MixtureComponent *component = mixture_add_component(mixture, weight, arena);
    memcpy(component->mean, normal->mean, dimension * sizeof(double));
    mixture_set_directions(mixture, component, normal->directions);
    double other_scale =
        is_broad ? fmax(normal->other_scale, MIN_BROAD_OTHER_SCALE) : normal->other_scale;
    other_scale *= get_widening_factor(NARROW_WIDENING, dimension - normal->rank);
    for (size_t j = 0; j <= mixture->rank; j++) {
        double scale = j < normal->rank
                           ? normal->scales[j] *
                                 get_widening_factor(NARROW_WIDENING, j == 0 ? 1 : normal->rank)
                           : other_scale;
        if (is_broad && j < normal->rank)
            scale = fmax(scale, fmin(BROAD_FACTOR * normal->scales[j], MAX_BROAD_SCALE));
        component->scales[j] = scale;
    }
}

void mixture_add_wide_components(Mixture *mixture, double weight, Arena *arena) {
    // In two dimensions the scales are 2 and 3.5. In higher ones, the norm grows equally much.
    static const double widenings[] = {1.4, 3.5};
    for (size_t k = 0; k < G_N_ELEMENTS(widenings); k++) {
        MixtureComponent *component =
            mixture_add_component(mixture, weight / G_N_ELEMENTS(widenings), arena);
        for (size_t j = 0; j <= mixture->rank; j++)
            component->scales[j] = get_widening_factor(widenings[k], MAX(mixture->dimension, 2));
    }
}

void mixture_round_weights(Mixture *mixture) {
    mixture_normalize_weights(mixture);
    double spare_count = WEIGHT_DENOMINATOR - (double)mixture->component_count;
    double cumulative = 0, assigned_count = 0;
    for (size_t k = 0; k < mixture->component_count; k++) {
        cumulative += mixture->components[k].weight;
        double count = round(cumulative * spare_count) - assigned_count;
        assigned_count += count;
        mixture->components[k].weight = (1 + count) / WEIGHT_DENOMINATOR;
    }
}

Mixture mixture_explore_modes(const Mixture *modes, Arena *arena) {
    Mixture mixture = {.dimension = modes->dimension, .rank = 1};
    double total = 0;
    for (size_t k = 0; k < modes->component_count; k++)
        total += modes->components[k].weight;
    mixture_add_component(&mixture, MIN_STANDARD_WEIGHT, arena);
    for (size_t k = 0; k < modes->component_count; k++) {
        const MixtureComponent *mode = &modes->components[k];
        MixtureComponent *component = mixture_add_component(&mixture, mode->weight / total, arena);
        memcpy(component->mean, mode->mean, modes->dimension * sizeof(double));
        mixture_set_directions(&mixture, component, mode->mean);
    }
    mixture_add_wide_components(&mixture, EXPLORING_WIDE_WEIGHT, arena);
    mixture_round_weights(&mixture);
    return mixture;
}

// Fits the points that belong to `mode`, with their exact weights tempered within it. Returns a
// zero result if it has none.
static FittedNormal fit_mode(ModeSearch *search, size_t mode, bool *is_settled) {
    WeightedPoints sample = search->target->sample;
    const double *ratios = search->ratios + mode * sample.count;
    double *weights = search->mode_weights;
    for (size_t i = 0; i < sample.count; i++)
        weights[i] = ratios[i] > MIN_RESPONSIBILITY * search->total_ratios[i]
                         ? search->target->exact_weights[i]
                         : 0;
    *is_settled &= !weights_temper(weights, sample.count, MIN_TEMPERED_FRACTION);
    for (size_t i = 0; i < sample.count; i++)
        weights[i] *= ratios[i] / search->total_ratios[i];
    sample.weights = weights;
    sample.prior_mean = search->prior_means[mode];
    if (!(vector_sum(weights, sample.count) > 0))
        return (FittedNormal){};
    FittedNormal normal = weighted_points_fit_normal(sample, search->arena);
    if (normal.rank == 0) // its first direction is that of its mean
        memcpy(normal.directions, normal.mean, sample.dimension * sizeof(double));
    return normal;
}

MixtureFit mixture_fit_target(const MixtureTarget *target, bool is_final, Arena *arena) {
    g_autoptr(Arena) scratch = arena_new();
    size_t count = target->sample.count, dimension = target->sample.dimension;
    ModeSearch search = {target,
                         {.dimension = dimension},
                         ARENA_NEW(scratch, double, count),
                         ARENA_NEW(scratch, double, (MAX_MODE_COUNT + 1) * count),
                         ARENA_NEW(scratch, double, count),
                         ARENA_NEW(scratch, double, count),
                         .arena = scratch};
    find_modes(&search);

    const MixtureComponent *modes = search.modes.components;
    MixtureFit fit = {{.dimension = dimension, .rank = 1}, search.modes.component_count - 1, true};
    FittedNormal normals[MAX_MODE_COUNT + 1] = {};
    for (size_t k = 1; k <= fit.mode_count; k++) {
        normals[k] = fit_mode(&search, k, &fit.is_settled);
        fit.mixture.rank = MAX(fit.mixture.rank, normals[k].rank);
    }
    mixture_add_component(&fit.mixture, modes[0].weight, arena);
    double even_share = is_final ? 0 : EXPLORING_EVEN_SHARE;
    for (size_t k = 1; k <= fit.mode_count; k++) {
        if (!normals[k].mean)
            continue;
        double weight = (1 - even_share) * modes[k].weight +
                        even_share * (1 - modes[0].weight) / (double)fit.mode_count;
        bool has_narrow = fit.mode_count <= MAX_NARROW_MODE_COUNT && normals[k].rank > 0 &&
                          normals[k].scales[0] < 1;
        if (has_narrow)
            add_mode_component(&fit.mixture, &normals[k], weight * NARROW_SHARE, false, arena);
        add_mode_component(&fit.mixture, &normals[k],
                           has_narrow ? weight * (1 - NARROW_SHARE) : weight, true, arena);
    }
    mixture_add_wide_components(&fit.mixture, is_final ? FINAL_WIDE_WEIGHT : EXPLORING_WIDE_WEIGHT,
                                arena);
    mixture_round_weights(&fit.mixture);
    return fit;
}
