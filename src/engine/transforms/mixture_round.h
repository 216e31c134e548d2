// One round of adaptive importance sampling: from the values of a model at points of one mixture,
// it fits the next. It needs no gradients, and no state besides that mixture, so a round may be a
// call in memory or a whole plan that a simulator evaluates.
//
// The target is the density that minimizes the variance: that of the inputs times the outputs'
// absolute deviations from their medians. While an output is almost always constant, the target
// also includes the points nearest to the zero of each margin, as in the cross-entropy method.
#pragma once

#include "engine/stage_model.h"
#include "engine/transforms/mixture_fitting.h"
#include "points/points.h"

enum {
    MAX_ROUND_COUNT = 16,
    MAX_ROUND_MARGINS = 16,
    MAX_ROUND_SCORES = 1 << 21, // the points of a round times their dimension
};

constexpr double MAX_RARE_SPREAD = 0.1; // see RoundResult.spread

typedef struct {
    const Mixture *mixture;
    size_t point_count;
    const double *points; // rows of normal scores, from mixture_draw_points
    // Per point: the reported outputs, and then the margins. A failed value is NaN.
    const double *values;
    size_t output_count, margin_count;
    const bool *is_fitted; // per output
    const Target *target;  // weights the outputs; if it has no half-width, they count equally
    double failure_value;  // replaces a failed output; may be NaN
} MixtureRound;

typedef enum {
    ROUND_STALLED,   // no output varied, and no margin gives a direction
    ROUND_SEARCHING, // no output varied, and the next mixture follows the margins
    ROUND_ADAPTING,  // the next mixture follows the outputs, but is not final
    ROUND_CONVERGED, // the points represented the target well
} RoundProgress;

typedef struct {
    RoundProgress progress;
    // For the hardest output: the squared mean of its absolute deviation over its mean square. This
    // is the probability of an indicator's event, and the most that a mixture can gain is its
    // reciprocal. It is 0 if an output did not vary.
    double spread;
    double efficiency;     // the effective points over all points, for the worst output; or 0
    const double *centers; // the median of each output
    MixtureTarget target;  // it has no points if the round has stalled
} RoundResult;

// Returns whether weighted evaluations can give all that `spec` requests.
static inline bool mixture_is_applicable(const Spec *spec) {
    return spec->quantile_count == 0 && spec->shortfall_count == 0 && !spec->sensitivity;
}

// Returns, per reported output of `model`, whether a mixture is fitted to it: it is not constant,
// and it or a value derived from it is targeted. The caller frees the array with g_free.
bool *mixture_list_fitted_outputs(const StageModel *model);

// Returns the mixture of a first round in `dimension` coordinates, which explores every direction.
// `arena` owns its arrays.
Mixture mixture_new_initial(size_t dimension, Arena *arena);

// Returns the number of points in a round, a power of two, for a model with `dimension`
// coordinates. It is smaller if `max_evaluations` would otherwise allow only a few rounds.
size_t mixture_get_round_size(size_t dimension, uint64_t max_evaluations);

// As mixture_get_round_size, for a mixture with many modes.
size_t mixture_get_max_round_size(size_t dimension, uint64_t max_evaluations);

// Returns the rows of `spec`, which is valid, as points of `mixture` in normal scores. Up to
// rounding, they are those of a run with that transform. The caller frees them with g_free.
double *mixture_draw_points(const Mixture *mixture, const PointSpec *spec);

// Returns the target that `round` gives, which refers to its mixture. `arena` owns the result.
RoundResult mixture_analyze_round(const MixtureRound *round, Arena *arena);

// Returns an upper bound on the memory of one round in `dimension` coordinates, with `value_count`
// outputs and margins.
size_t mixture_get_round_bytes(size_t dimension, size_t value_count);

// Returns `mixture` as a transform with `center_count` `centers`, which may be null, owned by
// `arena`.
Transform mixture_to_transform(const Mixture *mixture, const double *centers, size_t center_count,
                               Arena *arena);
