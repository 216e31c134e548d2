// A mixture of normal distributions on a model's normal scores. A component has its own standard
// deviation along each of a few orthonormal directions, and one more for all other directions. Its
// direction j is driven by coordinate j of the points, so the best coordinates of a net go to the
// first directions.
//
// All arithmetic here is correctly rounded or done by the project's kernels, so its bits are the
// same on every system.
#pragma once

#include "engine/transforms/transform.h"

enum { MAX_MIXTURE_COMPONENTS = 64, MAX_MIXTURE_RANK = 128 };

// A mode whose squared norm exceeds the nearest one's by this has a negligible probability.
constexpr double MAX_EXCESS_NORM = 25;

constexpr double MIN_MIXTURE_WEIGHT = 1e-6;
constexpr double MIN_MIXTURE_SCALE = 1e-9;
constexpr double MAX_MIXTURE_SCALE = 100;
constexpr double MAX_MIXTURE_MEAN = 100;

// The parameters of a step of mixture_transform.
enum { MIXTURE_WEIGHTS, MIXTURE_MEANS, MIXTURE_SCALES, MIXTURE_DIRECTIONS };

typedef struct {
    double weight;
    double *mean;
    double *scales;     // `rank` + 1: along each direction, and then along all others
    double *directions; // `rank` orthonormal rows
    // `rank` rows v, with |v|^2 = 2. The product of the reflections I - v v' maps axis j to
    // direction j.
    double *reflections;
} MixtureComponent;

typedef struct {
    size_t dimension;
    size_t rank; // the directions of each component; at most `dimension`
    size_t component_count;
    MixtureComponent components[MAX_MIXTURE_COMPONENTS];
} Mixture;

// Appends a component with `weight` to `mixture`, which is not full, and returns it. It is the
// standard normal distribution, and its arrays are owned by `arena`.
MixtureComponent *mixture_add_component(Mixture *mixture, double weight, Arena *arena);

// Sets the directions of `component` to an orthonormal basis of the successive spans of the `rank`
// rows of `directions`, up to sign, by Householder's QR factorization. A row that is zero or
// dependent gives an arbitrary further direction. `directions` may be the component's own.
void mixture_set_directions(const Mixture *mixture, MixtureComponent *component,
                            const double *directions);

// Scales the weights of `mixture` so that their sum is 1.
void mixture_normalize_weights(Mixture *mixture);

// Returns the mixture of a checked step of mixture_transform. `arena` owns its arrays.
Mixture mixture_from_step(const TransformStep *step, Arena *arena);

// Returns `mixture` as a step, owned by `arena`. Its parameters are rounded to a few more digits
// than its scales resolve, which keeps a protocol short.
TransformStep mixture_to_step(const Mixture *mixture, Arena *arena);

// Returns log(weight) minus the logarithm of the product of the standard deviations of `component`.
double mixture_get_log_factor(const Mixture *mixture, const MixtureComponent *component);

// Replaces the standard normal `point` by the corresponding point of `component`.
void mixture_map_point(const Mixture *mixture, const MixtureComponent *component, double *point);

// Writes, for each of `count` rows of `points`, the logarithm of the density of `component` times
// its weight, over the standard normal density.
void mixture_compute_log_ratios(const Mixture *mixture, const MixtureComponent *component,
                                const double *points, size_t count, double *log_ratios);

// Writes, for each of `count` rows of `points`, the standard normal density over that of `mixture`.
void mixture_compute_weights(const Mixture *mixture, const double *points, size_t count,
                             double *weights);
