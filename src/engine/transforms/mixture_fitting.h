// Fits a Mixture to a weighted sample of a target distribution, for importance sampling. It finds
// the target's modes one at a time, each at the point that the mixture so far covers worst.
#pragma once

#include "engine/transforms/mixture.h"
#include "engine/transforms/mixture_moments.h"

typedef struct {
    WeightedPoints sample;
    // Per point: the target's density over the standard normal density.
    const double *heights;
    // The weights of `sample` may be tempered, so that no mode is lost. These are not.
    const double *exact_weights;
    // The means of its components, other than 0, are modes from which the fit starts. May be null.
    const Mixture *previous;
} MixtureTarget;

typedef struct {
    Mixture mixture;
    size_t mode_count;
    bool is_settled; // each mode's moments come from its exact weights
} MixtureFit;

// Appends components with the total `weight` to `mixture`, which are centered and wider than the
// standard normal distribution: they reach distant regions in any direction. `arena` owns them.
void mixture_add_wide_components(Mixture *mixture, double weight, Arena *arena);

// Rounds the weights of `mixture` to positive multiples of 1/256 whose sum is 1, so that each
// component receives whole subnets of a digital net.
void mixture_round_weights(Mixture *mixture);

// Returns a mixture that explores the isotropic `modes`, of which there are at most 40, with the
// same defensive components as a fitted one. `arena` owns it.
Mixture mixture_explore_modes(const Mixture *modes, Arena *arena);

// Returns a mixture for `target`, owned by `arena`. Component 0 is the standard normal
// distribution, which bounds the sampling weights, and the last ones are wide. Between them, each
// mode has a broad component for its tails and, if the modes are few, a narrow one. Unless
// `is_final`, more weight goes to the wide components and to small modes.
MixtureFit mixture_fit_target(const MixtureTarget *target, bool is_final, Arena *arena);
