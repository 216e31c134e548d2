// A model as a stage evaluates it: compiled for the backend, with the spec's fields resolved
// against its inputs and outputs. It is immutable. Private to the engine.
#pragma once

#include "engine/compilation.h"
#include "engine/plan.h"
#include "engine/sensitivity_sets.h"
#include "stats/config.h"

typedef struct StageModel {
    const Model *model; // the user's, with no transform
    const ModelInfo *info;
    const Transform *transform;     // or null
    const struct StageModel *plain; // this model with no transform; itself if it has none
    // The integrand, which has `config.output_count` outputs: the graph of `info`, or its rewrite.
    const Compilation *compilation;
    bool has_external_calls;

    EstimatorConfig config;      // the members that do not depend on a stage's points
    const MirrorMap *mirrors;    // null unless the spec has `mirror`
    const bool *exact_for_pairs; // replaces `config.exact` where the units are pairs
    const bool *is_control;      // per output, including hidden ones
    // Per reported or derived output, and then per quantile and shortfall of each reported output.
    // Null without a target.
    const bool *is_targeted;
    const SensitivitySets *sensitivity_sets; // null without `sensitivity`
} StageModel;

// Compiles the model of `spec` under `context`, with its `transform`, and completes the spec's
// `mirror`. The result is owned by the spec's arena.
const StageModel *stage_model_compile(Spec *spec, const PlanContext *context, Error *error);

// Returns `plain`, the model of `spec`, under `transform`, or null if that is invalid, exceeds
// `limits`, or cannot give all that `spec` requests. `arena` owns the result, which `plain` and
// `transform` must outlive. Threads may call this on one `plain` at once.
const StageModel *stage_model_transform(const StageModel *plain, const Spec *spec,
                                        const Transform *transform, const Limits *limits,
                                        Arena *arena, Error *error);

// Returns an upper bound on the memory that `model` holds outside the spec's arena.
size_t stage_model_get_bytes(const StageModel *model);

// Returns an upper bound on the memory of one executor of `model`.
size_t stage_model_get_executor_bytes(const StageModel *model, bool evaluates_pairs);

// Returns a new executor of `model`, which evaluates both members of a pair if `evaluates_pairs`.
Executor *stage_model_new_executor(const StageModel *model, bool evaluates_pairs);

// Returns the coordinate of a stage's points from which `member` of a row reads the model's
// `coordinate`. They differ only for sensitivity, where a point is A followed by B.
uint32_t stage_model_map_coordinate(const StageModel *model, unsigned member, uint32_t coordinate);
