// Evaluates every member of a block of rows. Private to the engine.
#pragma once

#include "engine/chunk.h"
#include "engine/stage.h"

// The answers to all external calls of one evaluation.
typedef struct {
    bool is_pending, has_failed;
    uint32_t retry_count;
    uint32_t simulator;             // of the first call that failed
    char reason[FAILURE_TEXT_SIZE]; // likewise
} CallSummary;

typedef struct {
    uint64_t chunk;
    RowRange rows;                    // at most BLOCK_POINTS
    const ExternalResolver *resolver; // may be null
    const atomic_bool *stop;          // may be null
} BlockRequest;

// Owned by the workspace, and valid until its next evaluation.
typedef struct {
    double *const *columns;   // as accumulator_add_rows takes them; null if it was stopped
    const CallSummary *calls; // [row * member_count + member]; null without external calls
} BlockValues;

// Returns the plan of `workspace`.
const Plan *workspace_get_plan(const Workspace *workspace);

// Evaluates `request` of `stage`, which belongs to the workspace's plan.
BlockValues workspace_evaluate(Workspace *workspace, const Stage *stage,
                               const BlockRequest *request);

// Returns an upper bound on the memory of a workspace while it evaluates `stage`.
size_t workspace_get_max_bytes(const Stage *stage);
