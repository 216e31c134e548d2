// Lookups in a plan's list of stages.
#include "engine/stage_calls.h"

#include "engine/plan_internal.h"

size_t plan_count_stages(const Plan *plan) {
    return plan->stages->len;
}

StageCalls plan_get_stage_calls(const Plan *plan, size_t index) {
    const Stage *stage = plan_get_stage(plan, index);
    return (StageCalls){stage->model->compilation->program, stage_count_evaluations(stage),
                        stage_count_max_chunk_rows(stage) *
                            estimator_count_members(&stage->config)};
}

uint64_t plan_find_evaluation_chunk(const Plan *plan, uint64_t evaluation) {
    uint64_t low = 0, high = plan->info.chunks;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        EvaluationRange range = chunk_get_evaluation_range(plan, middle);
        if (evaluation < range.first + range.count)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

const Program *chunk_get_program(const Plan *plan, uint64_t index) {
    return plan_find_chunk_stage(plan, index)->model->compilation->program;
}
