// The proposals for an output with no dominant branch. The error of a net on such an output comes
// from its interactions, which rotation and warping reduce, and from the singularity of each
// unbounded input at the faces of the cube, which widening removes.
#include "engine/transforms/gradient_fit.h"

#include <string.h>

#include "engine/transforms/branch_fit.h"
#include "engine/transforms/fitted_steps.h"
#include "engine/transforms/line_scan.h"
#include "engine/transforms/warp_fit.h"

enum { MAX_TESTED_INPUT_COUNT = 256 }; // any others count as unbounded

// At this score, the derivative of a function of a bounded input is about 1e-4 of its typical size.
constexpr double TAIL_SCORE = 4.5;
constexpr double MAX_BOUNDED_TAIL_DERIVATIVE = 5e-3;
// Removing the singularities speeds convergence, and removing one of many does so less.
constexpr double WIDENING_RATE_GAIN = 0.6;
// Rotation needs a first direction with this many times the energy of the average coordinate, or
// with most of the energy.
constexpr double MIN_CONCENTRATION = 4;
constexpr double DOMINANT_SHARE = 0.7;
constexpr double LEADING_SCALE = 1.5;
// Each widened coordinate multiplies the weight's variance, so the scales shrink with their number.
constexpr double TOTAL_WIDENING = 1.8;
constexpr double MAX_WIDENING = 1;
constexpr double MAX_WIDENED_COUNT = 6;
constexpr double MIN_RELATIVE_ENERGY = 1e-7; // a coordinate with less is left unchanged
constexpr double MAX_TILT = 3;

typedef struct {
    const FitSample *sample;
    GradientSample gradients;
    bool has_branch; // that branch_fit.c has fitted
    double max_energy;
    CoordinateList bounded, unbounded; // those with energy
} SmoothFit;

static double get_energy(const SmoothFit *fit, CoordinateList coordinates, size_t index) {
    return fit->gradients.energies[(size_t)coordinates.items[index]];
}

// Returns, for each of the first `input_count` inputs, the index in the gradients' rows of its
// derivative of greatest magnitude.
static const size_t *find_steepest_elements(const SmoothFit *fit, size_t input_count) {
    const FitSample *sample = fit->sample;
    size_t *elements = ARENA_NEW(sample->arena, size_t, input_count);
    double *magnitudes = ARENA_NEW(sample->arena, double, input_count);
    for (uint32_t j = 0; j < sample->dimension; j++) {
        size_t input = coordinate_layout_find_input(sample->fit->model->info->layout, j);
        for (size_t i = j; input < input_count && i < sample->point_count * sample->dimension;
             i += sample->dimension) {
            if (fabs(fit->gradients.rows[i]) > magnitudes[input]) {
                magnitudes[input] = fabs(fit->gradients.rows[i]);
                elements[input] = i;
            }
        }
    }
    return elements;
}

// Returns whether each input is bounded: moving its steepest coordinate far into either tail makes
// that derivative vanish.
static const bool *find_bounded_inputs(const SmoothFit *fit) {
    const FitSample *sample = fit->sample;
    size_t dimension = sample->dimension, input_count = sample->fit->model->info->input_count;
    size_t count = MIN(input_count, MAX_TESTED_INPUT_COUNT);
    const size_t *elements = find_steepest_elements(fit, count);
    double *points = ARENA_NEW(sample->arena, double, 2 * count * dimension);
    for (size_t i = 0; i < 2 * count; i++) {
        size_t element = elements[i / 2], coordinate = element % dimension;
        memcpy(points + i * dimension, sample->points + element - coordinate,
               dimension * sizeof *points);
        points[i * dimension + coordinate] = i % 2 ? TAIL_SCORE : -TAIL_SCORE;
    }
    GradientSample tails = fit_sample_differentiate(sample, OUTPUT_VALUE, points, 2 * count, false);
    bool *is_bounded = ARENA_NEW(sample->arena, bool, input_count);
    for (size_t input = 0; input < count; input++) {
        const double *lower = tails.rows + 2 * input * dimension + elements[input] % dimension;
        is_bounded[input] = fmax(fabs(lower[0]), fabs(lower[dimension])) * tails.scale <
                            MAX_BOUNDED_TAIL_DERIVATIVE * fit->gradients.scale *
                                fabs(fit->gradients.rows[elements[input]]);
    }
    return is_bounded;
}

static void classify_coordinates(SmoothFit *fit) {
    const FitSample *sample = fit->sample;
    const bool *is_bounded = find_bounded_inputs(fit);
    for (size_t j = 0; j < sample->dimension; j++)
        fit->max_energy = fmax(fit->max_energy, fit->gradients.energies[j]);
    fit->bounded.items = ARENA_NEW(sample->arena, double, sample->dimension);
    fit->unbounded.items = ARENA_NEW(sample->arena, double, sample->dimension);
    for (uint32_t j = 0; j < sample->dimension; j++) {
        uint32_t input = coordinate_layout_find_input(sample->fit->model->info->layout, j);
        CoordinateList *list = is_bounded[input] ? &fit->bounded : &fit->unbounded;
        if (fit->gradients.energies[j] > MIN_RELATIVE_ENERGY * fit->max_energy)
            list->items[list->count++] = j;
    }
}

static double sum_energies(const SmoothFit *fit, CoordinateList coordinates) {
    double sum = 0;
    for (size_t i = 0; i < coordinates.count; i++)
        sum += get_energy(fit, coordinates, i);
    return sum;
}

// Returns the best known estimate of the output's mean.
static double get_mean(const FitSample *sample) {
    return sample->fit->means ? sample->fit->means[sample->fit->output] : sample->mean;
}

// Rotates the unbounded scores, and shifts and widens the first of them.
static void propose_rotation(const SmoothFit *fit) {
    const FitSample *sample = fit->sample;
    CoordinateList coordinates = fit->unbounded, leading = {coordinates.items, 1};
    if (coordinates.count < 2)
        return;
    DirectionSet directions = directions_find(sample, &fit->gradients, coordinates, nullptr);
    double share = directions.energies[(size_t)leading.items[0]] / sum_energies(fit, coordinates);
    if (share < fmin(DOMINANT_SHARE, MIN_CONCENTRATION / (double)coordinates.count))
        return;
    double *direction = ARENA_NEW(sample->arena, double, sample->dimension);
    for (size_t i = 0; i < coordinates.count; i++)
        direction[(size_t)coordinates.items[i]] = directions.rows[i];
    LineScan scan = line_scan_run(sample, direction, 0, nullptr);
    LineSampling sampling = {get_mean(sample), NAN, LEADING_SCALE};
    double mean = line_scan_choose_mean(&scan, sampling);
    StepList steps = {};
    steps_add_order(&steps, sample, directions.energies);
    steps_add_shift(&steps, sample, leading, &mean, &sampling.scale);
    steps_add_rotation(&steps, sample, &directions);
    steps_propose(&steps, sample, sampling.center,
                  (TransformProposal){.rate_gain = WIDENING_RATE_GAIN /
                                                   sqrt(sqrt((double)coordinates.count))});
}

// Returns a scale for each unbounded coordinate, or null if too many of them matter.
static const double *choose_scales(const SmoothFit *fit) {
    CoordinateList coordinates = fit->unbounded;
    double *scales = ARENA_NEW(fit->sample->arena, double, coordinates.count), total = 0;
    for (size_t i = 0; i < coordinates.count; i++) {
        scales[i] = sqrt(sqrt(get_energy(fit, coordinates, i) / fit->max_energy));
        total += scales[i];
    }
    for (size_t i = 0; i < coordinates.count; i++)
        scales[i] = 1 + scales[i] * fmin(TOTAL_WIDENING / total, MAX_WIDENING);
    return total <= MAX_WIDENED_COUNT ? scales : nullptr;
}

// Widens the unbounded scores, which makes the integrand smooth and periodic in them.
static void propose_widening(const SmoothFit *fit) {
    const double *scales = choose_scales(fit);
    if (fit->unbounded.count == 0 || !scales)
        return;
    StepList steps = {};
    steps_add_order(&steps, fit->sample, fit->gradients.energies);
    steps_add_shift(&steps, fit->sample, fit->unbounded, nullptr, scales);
    steps_propose(&steps, fit->sample, get_mean(fit->sample),
                  (TransformProposal){.prefers_lattice = fit->bounded.count == 0,
                                      .rate_gain = fit->has_branch ? 0 : WIDENING_RATE_GAIN});
}

static bool has_one_sign(const FitSample *sample) {
    bool has_one_sign = true;
    for (size_t i = 0; i < sample->point_count; i++)
        has_one_sign &= sample->values[i * sample->value_count + OUTPUT_VALUE] / sample->mean > 0;
    return has_one_sign;
}

// Returns the mean of each unbounded score under the density that is proportional to the output. By
// Stein's lemma, that is the mean derivative over the mean value.
static const double *compute_tilts(const SmoothFit *fit) {
    const FitSample *sample = fit->sample;
    double *tilts = ARENA_NEW(sample->arena, double, fit->unbounded.count);
    for (size_t i = 0; i < fit->unbounded.count; i++) {
        double tilt = compute_finite_mean(fit->gradients.rows + (size_t)fit->unbounded.items[i],
                                          sample->point_count, sample->dimension, nullptr) *
                      fit->gradients.scale / sample->mean;
        tilts[i] = CLAMP(tilt, -MAX_TILT, MAX_TILT);
    }
    return tilts;
}

// Samples each coordinate in proportion to the output along it.
static void propose_product_density(const SmoothFit *fit) {
    const FitSample *sample = fit->sample;
    CoordinateList bounded = fit->bounded;
    if (!has_one_sign(sample) || bounded.count == 0)
        return;
    double *coefficients = ARENA_NEW(sample->arena, double, bounded.count *FITTED_WARP_DEGREE);
    for (size_t i = 0; i < bounded.count; i++)
        warp_fit_coordinate(sample, &fit->gradients, (size_t)bounded.items[i],
                            coefficients + i * FITTED_WARP_DEGREE);
    StepList steps = {};
    steps_add_order(&steps, sample, fit->gradients.energies);
    steps_add(&steps, sample, &warp_transform, bounded)->parameters[WARP_COEFFICIENTS] =
        step_parameter_make(sample, coefficients, (Shape){2, {bounded.count, FITTED_WARP_DEGREE}});
    steps_add_shift(&steps, sample, fit->unbounded, compute_tilts(fit), nullptr);
    steps_propose(&steps, sample, 0, (TransformProposal){});
}

static void propose_order(const SmoothFit *fit) {
    StepList steps = {};
    steps_add_order(&steps, fit->sample, fit->gradients.energies);
    steps_propose(&steps, fit->sample, 0, (TransformProposal){});
}

// Has no weight, so it also serves a spec that requests quantiles.
static void propose_unweighted_rotation(const SmoothFit *fit) {
    if (fit->unbounded.count < 2) {
        propose_order(fit);
        return;
    }
    DirectionSet directions =
        directions_find(fit->sample, &fit->gradients, fit->unbounded, nullptr);
    steps_propose_rotation(fit->sample, &directions);
}

void gradient_fit_propose(TransformFit *fit) {
    g_autoptr(Arena) arena = arena_new();
    FitSample sample;
    if (!fit_sample_init(&sample, fit, arena))
        return;
    bool allows_weights = fit->spec->quantile_count + fit->spec->shortfall_count == 0;
    bool has_branch = allows_weights && branch_fit_propose(&sample);
    if (has_branch &&
        !fit_sample_can_afford_proposal(&sample, 4 * ALTERNATIVE_PROPOSAL_COST_FACTOR))
        return;
    SmoothFit smooth = {&sample, .has_branch = has_branch,
                        .gradients = fit_sample_differentiate(&sample, OUTPUT_VALUE, sample.points,
                                                              sample.point_count, false)};
    classify_coordinates(&smooth);
    if (!allows_weights) {
        propose_unweighted_rotation(&smooth);
        return;
    }
    static void (*const proposers[])(const SmoothFit *fit) = {
        propose_rotation, propose_product_density, propose_widening, propose_order};
    size_t earlier_count = fit->proposal_count;
    // A branch's fit has proposed its own rotations.
    for (size_t i = has_branch ? 1 : 0; i < G_N_ELEMENTS(proposers); i++)
        if (fit->proposal_count == earlier_count ||
            fit_sample_can_afford_proposal(&sample, ALTERNATIVE_PROPOSAL_COST_FACTOR))
            proposers[i](&smooth);
}
