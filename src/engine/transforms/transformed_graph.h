// The graphs of a model under a transform: the integrand that a run evaluates, and the map from the
// run's points to the model's coordinates.
#pragma once

#include "engine/transforms/transform.h"
#include "language/model.h"
#include "stats/config.h"

typedef struct {
    Graph *graph;
    // The model's outputs and controls. With a weight they are weighted, and are followed by the
    // outputs that Weighting describes.
    const NodeId *output_nodes;
    size_t output_count;
    const Weighting *weighting; // null if the transform has no weight
} TransformedGraph;

// Rewrites `model`, which must outlive the result, under the checked `transform`. `config` is that
// of the plain model. `arena` owns the result. Its graph is exhausted beyond `node_limit` nodes.
TransformedGraph transformed_graph_new(const ModelInfo *model, const EstimatorConfig *config,
                                       const Transform *transform, uint64_t node_limit,
                                       Arena *arena);

// Replaces each of `count` `points`, which are rows of the dimension of `model`, by the point that
// the model reads under `transform`. A coordinate within 2^-53 of 0 or 1 is rounded to that
// distance.
void transform_map_points(const Transform *transform, const ModelInfo *model, double *points,
                          size_t count);
