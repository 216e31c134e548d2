// Importance sampling of rare events, and of any region that a plain run would miss: a mixture that
// starts from what the region search finds, and is adapted over a few rounds.
#pragma once

#include "engine/transforms/fitting.h"

// A TransformFitter. Proposes the mixture if a small part of the inputs' distribution carries the
// variance of an output. It proposes nothing unless its points have seen an output vary.
void mixture_propose_regions(TransformFit *fit);

// Returns an upper bound on the memory that either fitter of mixtures takes for `model`.
size_t mixture_get_fit_bytes(const StageModel *model);
