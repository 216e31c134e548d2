// Builds the steps of a proposal from a sample. Private to the fitters.
#pragma once

#include "engine/transforms/fit_sample.h"
#include "engine/transforms/steps.h"

enum { MAX_FITTED_STEP_COUNT = 4 };

// The steps of a proposal, in order. The fit's arena owns their parameters.
typedef struct {
    TransformStep items[MAX_FITTED_STEP_COUNT];
    size_t count;
} StepList;

// Orthonormal directions in the scores of `coordinates`, from the most important.
typedef struct {
    CoordinateList coordinates;
    double *rows;
    size_t count;
    // Per coordinate of the model: the energy of the gradient after the rotation onto `rows`.
    double *energies;
} DirectionSet;

// Returns the leading eigenvectors of the sum of g g^T over the `gradients`, restricted to
// `coordinates`, which is not empty. If `first` is not null, that unit vector, which has an element
// for each coordinate of the model, leads, and the others are orthogonal to it. Up to 32
// coordinates get a full basis; more get 8 directions, by two steps of subspace iteration.
DirectionSet directions_find(const FitSample *sample, const GradientSample *gradients,
                             CoordinateList coordinates, const double *first);

// Returns a parameter with the shape `shape`, whose `values` are copied and rounded to 8 decimals.
Array step_parameter_make(const FitSample *sample, const double *values, Shape shape);

// Appends a step of `kind` whose first parameter is `coordinates`, and returns it.
TransformStep *steps_add(StepList *steps, const FitSample *sample, const TransformKind *kind,
                         CoordinateList coordinates);

// Appends an `order` step by decreasing `energies`, unless they are nearly in order. A coordinate
// with no energy keeps its position, because it may be a discrete input, which has no gradient.
void steps_add_order(StepList *steps, const FitSample *sample, const double *energies);

// Appends a `rotation` step onto `directions`, unless it is the identity.
void steps_add_rotation(StepList *steps, const FitSample *sample, const DirectionSet *directions);

// Appends a `shift` step. `means` and `scales` have an element for each coordinate, or are null.
void steps_add_shift(StepList *steps, const FitSample *sample, CoordinateList coordinates,
                     const double *means, const double *scales);

// Submits `proposal` with `steps` as its transform, if there are any. If they have a weight, the
// fitted output has `center`.
void steps_propose(const StepList *steps, const FitSample *sample, double center,
                   TransformProposal proposal);

// Proposes the order and the rotation of `directions` alone, which have no weight.
void steps_propose_rotation(const FitSample *sample, const DirectionSet *directions);
