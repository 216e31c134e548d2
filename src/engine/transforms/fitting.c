// The table of fitters.
#include "engine/transforms/fitting.h"

#include "engine/search/score_function.h"
#include "engine/transforms/branch_fit.h"
#include "engine/transforms/covariance_fit.h"
#include "engine/transforms/gradient_fit.h"
#include "engine/transforms/mixture_peak.h"
#include "engine/transforms/mixture_regions.h"

static TransformFitter *const fitters[] = {branch_fit_propose_if_planar, mixture_propose_peaks,
                                           covariance_fit_propose, mixture_propose_regions,
                                           gradient_fit_propose};

enum {
    SAMPLE_BYTES = 4 << 20,
    SAMPLE_BYTES_PER_COORDINATE = 32 << 10,
    // Relative to the plain model: an alignment or a gradient has several copies of its graph.
    COPIES_PER_PROPOSAL = 4,
    GRADIENT_EXECUTOR_FACTOR = 16,
};

static bool allows_transforms(const StageModel *model, const Spec *spec) {
    size_t dimension = model->info->dimension;
    return !model->has_external_calls && dimension > 0 && dimension <= MAX_TRANSFORM_DIMENSION &&
           !spec_has_field(spec, FIELD_GRADIENT);
}

size_t transform_fit_get_max_bytes(const StageModel *model, const Spec *spec) {
    if (!allows_transforms(model, spec))
        return 0;
    size_t executor_bytes = GRADIENT_EXECUTOR_FACTOR * stage_model_get_executor_bytes(model, false);
    size_t sample_bytes = SAMPLE_BYTES + SAMPLE_BYTES_PER_COORDINATE * model->info->dimension;
    return MAX(sample_bytes, mixture_get_fit_bytes(model)) +
           2 * MIN(executor_bytes, MAX_SCORE_EVALUATOR_BYTES) +
           (size_t)COPIES_PER_PROPOSAL * MAX_PROPOSAL_COUNT *
               program_get_bytes(model->compilation->program);
}

void transform_fit_run(TransformFit *fit) {
    if (!allows_transforms(fit->model, fit->spec))
        return;
    for (size_t i = 0;
         i < G_N_ELEMENTS(fitters) && !fit->is_finished && !transform_fit_is_stopped(fit); i++)
        fitters[i](fit);
}
