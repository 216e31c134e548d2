// Applies a transform as a rewrite of a model's graph. A builder holds the current value of each
// coordinate, as a node of a new graph, and the weight so far. A coordinate is read and written as
// a uniform u or as its normal score z, and is converted only if the other form is needed.
#pragma once

#include "engine/transforms/transform.h"
#include "language/model.h"

// Returns a builder in which each coordinate is that of the point, and the weight is 1. `graph` is
// a new graph. `model` must outlive it, since it refers to the model's functions and data.
TransformBuilder *transform_builder_new(Graph *graph, const ModelInfo *model);

// Returns an independent copy of `builder` on the same graph, for evaluating the model at trial
// coordinates.
TransformBuilder *transform_builder_copy(const TransformBuilder *builder);

// Frees `builder`, which may be null.
void transform_builder_free(TransformBuilder *builder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TransformBuilder, transform_builder_free)

// Each returns that argument of transform_builder_new.
Graph *transform_builder_get_graph(const TransformBuilder *builder);
const ModelInfo *transform_builder_get_model(const TransformBuilder *builder);

// Applies the steps of `transform`, which has passed transform_check, in order.
void transform_builder_apply(TransformBuilder *builder, const Transform *transform);

// Applies the steps that follow the one that is being applied. A step calls this on a copy, so that
// it can evaluate the model at the coordinates that a trial value leads to.
void transform_builder_apply_remaining(TransformBuilder *builder);

// Returns the normal score of `coordinate`.
NodeId transform_builder_get_score(TransformBuilder *builder, size_t coordinate);

// Returns `coordinate` as a uniform in [2^-53, 1 - 2^-53], the range of a generated point.
NodeId transform_builder_get_uniform(TransformBuilder *builder, size_t coordinate);

// Replaces `coordinate` by the one with the finite normal score `score`.
void transform_builder_set_score(TransformBuilder *builder, size_t coordinate, NodeId score);

// Replaces `coordinate` by `uniform`, whose values must be in [2^-53, 1 - 2^-53].
void transform_builder_set_uniform(TransformBuilder *builder, size_t coordinate, NodeId uniform);

// Replaces `coordinate` by coordinate `source` of `other`, in the form that it has there.
void transform_builder_set_coordinate(TransformBuilder *builder, size_t coordinate,
                                      const TransformBuilder *other, size_t source);

// Multiplies the weight by `factor`: the model's density over the sampled density.
void transform_builder_multiply_weight(TransformBuilder *builder, NodeId factor);

// Returns the weight.
NodeId transform_builder_get_weight(const TransformBuilder *builder);

// Copies the top-level `roots` of `source` to the builder's graph, where they read the current
// coordinates, and writes the copies to `new_roots`. `source` is the model's graph, or a graph that
// is derived from it.
void transform_builder_instantiate(TransformBuilder *builder, const Graph *source,
                                   const NodeId *roots, size_t root_count, NodeId *new_roots);

// Returns whether an instantiated root reads a uniform that was rounded from a normal score. It
// then cannot resolve events with a probability below about 2^-53.
bool transform_builder_has_rounded_uniform(const TransformBuilder *builder);
