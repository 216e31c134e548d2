// A chunk is the unit of scheduling: a pure function of a plan, an index, and the values that
// external evaluators return.
#pragma once

#include "engine/plan.h"

// A plan numbers its evaluations from 0, and each chunk has a consecutive range of them.
typedef struct {
    uint64_t first, count;
} EvaluationRange;

// Returns the evaluations of chunk `index` of `plan`.
EvaluationRange chunk_get_evaluation_range(const Plan *plan, uint64_t index);

// The chunks of one stage. They have similar costs, and a run that needs one needs all.
typedef struct {
    uint64_t first, count;
    double core_seconds; // estimated
} StageSpan;

// Returns the chunks of the stage that contains chunk `index` of `plan`.
StageSpan chunk_get_stage_span(const Plan *plan, uint64_t index);

// A chunk with external calls is recomputed whenever answers arrive, so it has at most this many
// evaluations, unless one row of a sensitivity analysis has more.
enum { MAX_EXTERNAL_CHUNK_EVALUATIONS = 128 };

enum { FAILURE_TEXT_SIZE = 240 }; // the buffer size for the reason of a failed call

typedef enum { ANSWER_PENDING, ANSWER_READY, ANSWER_FAILED } AnswerState;

// The state of one external call.
typedef struct {
    AnswerState state;
    uint32_t retries;   // attempts after the first
    const char *reason; // if it failed; valid until the next lookup
} Answer;

// The source of values from simulators and clients. `lookup` never blocks: it fills
// `call->results` if they are available, and otherwise records the request. It handles retries.
typedef struct {
    Answer (*lookup)(void *context, uint64_t chunk, uint64_t evaluation, const ExecutorCall *call);
    void *context;
} ExternalResolver;

// One thread's scratch memory for one plan.
typedef struct Workspace Workspace;

// Returns a workspace that holds a reference to `plan`. Its buffers are allocated on first use.
Workspace *workspace_new(Plan *plan);

// Frees `workspace`, which may be null.
void workspace_free(Workspace *workspace);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Workspace, workspace_free)

// A computed chunk: its accumulator and units, or the evaluation that fails the job.
typedef struct Chunk Chunk;

// Computes chunk `index` of the workspace's plan. Returns null if `*stop` becomes true, or if an
// answer is pending; in that case call it again when answers have arrived, once per level of
// dependent calls. `resolver` and `stop` may be null. The plan must outlive the chunk.
Chunk *chunk_run(Workspace *workspace, uint64_t index, const ExternalResolver *resolver,
                 const atomic_bool *stop);

// Frees `chunk`, which may be null.
void chunk_free(Chunk *chunk);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Chunk, chunk_free)

// Returns `chunk` as bytes that another machine with the same numerics version can decode.
GBytes *chunk_encode(const Chunk *chunk);

// Returns chunk `index` of `plan`, decoded from `bytes`. Rejects bytes that are truncated or that
// encode another chunk.
Chunk *chunk_decode(const Plan *plan, uint64_t index, GBytes *bytes, Error *error);
