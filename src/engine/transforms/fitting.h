// Fitters propose transforms for a model that calls no simulator. `auto` races each proposal
// against the plain run, and `pilot` reports it. A fit is a pure function of the protocol.
//
// To add a fitter, write a TransformFitter and list it in fitting.c. Private to the engine.
#pragma once

#include <stdatomic.h>

#include "engine/stage_model.h"
#include "engine/transforms/transform.h"

enum {
    MAX_PROPOSAL_COUNT = 10, // later ones are ignored
    // The purposes of the fitters' random streams start here, above those of any stage.
    FIRST_FITTER_PURPOSE = 0xC0000000,
};

typedef struct {
    Transform transform;  // owned by the fit's arena
    bool prefers_lattice; // it makes the integrand periodic
    // It samples a region that the pilot's points missed. The plain run is then excluded, and so is
    // each other proposal whose estimate contradicts this one's.
    bool is_reference;
    // It samples a peak that small stages miss. Another stage then counts only if it finds most of
    // this one's estimate.
    bool reveals_peak;
    double rate_gain; // the expected rise in the power of the net size by which the variance falls
} TransformProposal;

typedef struct TransformFit TransformFit;

struct TransformFit {
    const StageModel *model; // with no transform
    const Spec *spec;
    Arena *arena;            // owns the proposals
    const atomic_bool *stop; // may be null
    size_t output;           // the reported output to fit: the one that needs the longest run
    const double *means;     // the pilot's estimate of each reported output; may be null
    const double *sds;       // likewise, of its standard deviation
    double half_width;       // that `output` must reach; NaN if it is unknown

    // The projected time of the best run so far, by the IR's cost pass, or INFINITY if no stage has
    // given an interval. Each proposal may lower it. A fitter spends a fraction of it.
    double run_nanoseconds;
    // A fitter adds its evaluations to `evaluation_count`, which must not exceed `max_evaluations`.
    uint64_t max_evaluations, evaluation_count;

    // Set by a fitter that has found regions which the later fitters' transforms would not cover.
    bool is_finished;

    // Set by the method that runs the fitters.
    void (*accept)(TransformFit *fit, const TransformProposal *proposal);
    void *context;
    size_t proposal_count;
};

// Passes any number of proposals to transform_fit_add_proposal.
typedef void TransformFitter(TransformFit *fit);

// Runs every fitter, unless the model or the spec allows no transform.
void transform_fit_run(TransformFit *fit);

// Returns an estimate from above of the memory of a fit of `model` for `spec`, with its compiled
// proposals; 0 if it allows no transform.
size_t transform_fit_get_max_bytes(const StageModel *model, const Spec *spec);

// Returns whether the fit has been stopped.
static inline bool transform_fit_is_stopped(const TransformFit *fit) {
    return fit->stop && *fit->stop;
}

// Submits `proposal`. `auto` measures it at once, and so may change `run_nanoseconds` and lower
// `max_evaluations`. A proposal that is invalid for the spec, or that fails, is discarded.
static inline void transform_fit_add_proposal(TransformFit *fit, TransformProposal proposal) {
    if (fit->proposal_count < MAX_PROPOSAL_COUNT && !transform_fit_is_stopped(fit)) {
        fit->proposal_count++;
        fit->accept(fit, &proposal);
    }
}
