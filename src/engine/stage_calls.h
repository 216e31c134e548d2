// The external calls of a plan, stage by stage. PlanInfo.program bounds the calls of every stage,
// but a stage may make only some of them, or none.
#pragma once

#include "engine/chunk.h"

typedef struct {
    const Program *program;
    uint64_t evaluation_count;
    uint64_t chunk_evaluation_count; // in its largest chunk
} StageCalls;

// Returns the number of stages of `plan`.
size_t plan_count_stages(const Plan *plan);

// Describes the stage `index` of `plan`.
StageCalls plan_get_stage_calls(const Plan *plan, size_t index);

// Returns the chunk of `plan` that contains `evaluation`, or PlanInfo.chunks if there is none.
uint64_t plan_find_evaluation_chunk(const Plan *plan, uint64_t evaluation);

// Returns the program that chunk `index` of `plan` evaluates.
const Program *chunk_get_program(const Plan *plan, uint64_t index);
