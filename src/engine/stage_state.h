// The merged chunks of one stage, and the outcomes that are computed from them. Private to the
// engine.
#pragma once

#include "engine/evaluation_status.h"
#include "engine/outcome.h"

typedef struct {
    const Stage *stage;
    uint64_t merged_chunk_count;
    EvaluationStatus status;
    Accumulator *accumulator;
    // Set when a tuning stage is complete, with no covariance and no diagnostics. An estimating
    // stage has none, so that no method can stop on the error of the values that it reports.
    EstimatorResult tuning_result;
} StageState;

// Stages in the order in which they ran.
typedef struct {
    const StageState *items;
    size_t count;
} StageStates;

#define FOR_EACH_STAGE_STATE(state, states)                                                        \
    for (const StageState *state = (states).items; (state) < (states).items + (states).count;      \
         (state)++)

// Returns the number of rows in the accumulator of `state`.
uint64_t stage_state_count_rows(const StageState *state);

// Returns the number of evaluations merged into all of `states`.
uint64_t stage_states_count_evaluations(StageStates states);

// Sets the `tuning_result` of the complete tuning stage `state`. It is owned by `arena`.
void stage_state_set_tuning_result(StageState *state, Arena *arena);

// Returns an upper bound on the memory of a `tuning_result` of `stage`.
size_t stage_get_tuning_result_bytes(const Stage *stage);

// Returns the result of the complete stage `state` of `spec` alone, after a search for the regions
// that it missed. `outcome` owns the result, and its `stop` cancels the search.
Result *stage_state_compute_result(const StageState *state, const Spec *spec,
                                   const Outcome *outcome);

// Returns a digest of the `count` `digests` of several stages, owned by `arena`.
const char *combine_stage_digests(const char *const *digests, size_t count, Arena *arena);
