// Upper bounds on the memory of a plan and its run, from the bounds that each layer gives.
#include "engine/chunk_internal.h"
#include "engine/dataset_params.h"
#include "engine/methods/method.h"
#include "engine/search/stage_search.h"
#include "engine/unit_writer.h"
#include "engine/workspace.h"

enum {
    FIXED_BYTES = 32 << 10, // small objects, partly used arena pages and allocator headers
    // The result document, in a buffer that grows by doubling, relative to the bound on the result,
    // most of which is the text of diagnostics.
    DOCUMENT_BYTES_PER_RESULT_BYTE = 2,
    // Likewise for a spec in a document, where a double takes up to 25 bytes.
    DOCUMENT_BYTES_PER_SPEC_BYTE = 8,
    // For a failure: an input's value, its text, and the reference evaluator's copies of it.
    BYTES_PER_REPORTED_COORDINATE = 96,
};

// Bounds for any one stage of a plan.
typedef struct {
    size_t accumulator_bytes, tuning_result_bytes, result_bytes, workspace_bytes, chunk_bytes;
    size_t search_bytes;
} StageMemory;

// Raises `memory` to cover `stage`, and any larger stage like it with at most `row_count` rows and
// `chunk_row_count` rows in a chunk.
static void include_stage(StageMemory *memory, const Stage *stage, uint64_t row_count,
                          uint64_t chunk_row_count) {
    const EstimatorConfig *config = &stage->config;
    size_t chunk_bytes = sizeof(Chunk) + accumulator_get_max_bytes(config, chunk_row_count);
    if (stage->stores_units)
        chunk_bytes += units_get_max_batch_bytes(
            stage, chunk_row_count / estimator_count_unit_rows(config) + 1);
    size_t accumulator_bytes = accumulator_get_max_bytes(config, row_count);
    size_t result_bytes = estimator_get_result_bytes(config);
    size_t search_bytes = stage_search_get_max_bytes(stage);
    memory->search_bytes = MAX(memory->search_bytes, search_bytes);
    size_t workspace_bytes = workspace_get_max_bytes(stage);
    memory->chunk_bytes = MAX(memory->chunk_bytes, chunk_bytes);
    memory->accumulator_bytes = MAX(memory->accumulator_bytes, accumulator_bytes);
    if (stage->role == STAGE_TUNING)
        memory->tuning_result_bytes =
            MAX(memory->tuning_result_bytes, stage_get_tuning_result_bytes(stage));
    memory->result_bytes = MAX(memory->result_bytes, result_bytes);
    memory->workspace_bytes = MAX(memory->workspace_bytes, workspace_bytes);
}

static bool differ_only_in_size(const Stage *a, const Stage *b) {
    return a->model == b->model && a->role == b->role && a->config.unit == b->config.unit &&
           g_strcmp0(a->points.design, b->points.design) == 0 &&
           g_strcmp0(a->points.randomization, b->points.randomization) == 0;
}

// A pilot has hundreds of stages in a few families that differ only in size. Memory grows with the
// rows and with the number of nets in a block, so a family's extremes bound its members.
static StageMemory estimate_stage_memory(const Plan *plan) {
    StageMemory memory = {};
    size_t stage_count = plan->stages->len;
    g_autofree bool *is_included = g_new0(bool, stage_count);
    for (size_t first = 0; first < stage_count; first++) {
        if (is_included[first])
            continue;
        const Stage *smallest = plan_get_stage(plan, first), *largest = smallest;
        uint64_t row_count = 0, chunk_row_count = 0;
        for (size_t i = first; i < stage_count; i++) {
            const Stage *stage = plan_get_stage(plan, i);
            if (!differ_only_in_size(stage, smallest))
                continue;
            is_included[i] = true;
            smallest = stage->config.points < smallest->config.points ? stage : smallest;
            largest = stage_count_rows(stage) > stage_count_rows(largest) ? stage : largest;
            row_count = stage_count_rows(largest);
            chunk_row_count = MAX(chunk_row_count, stage_count_max_chunk_rows(stage));
        }
        include_stage(&memory, largest, row_count, chunk_row_count);
        if (smallest->config.points != largest->config.points)
            include_stage(&memory, smallest, row_count, chunk_row_count);
    }
    return memory;
}

// The arena adopts the model's text, and so does not count it.
static size_t get_spec_bytes(const Spec *spec) {
    return arena_get_bytes(spec->arena) + spec_get_dataset_bytes(spec) + strlen(spec->model);
}

static size_t estimate_plan_bytes(const Plan *plan) {
    // A GArray's capacity is at most twice its length.
    size_t bytes = FIXED_BYTES + get_spec_bytes(plan->spec) + 2 * sizeof(Stage) * plan->stages->len;
    for (size_t i = 0; i < plan->models->len; i++)
        bytes += stage_model_get_bytes(plan->models->pdata[i]);
    for (size_t i = 0; i < plan->stages->len; i++)
        if (plan_get_stage(plan, i)->point_set)
            bytes += point_set_get_max_bytes(&plan_get_stage(plan, i)->points);
    return bytes;
}

// Returns the memory that computing the outcome takes beyond the stages' results: an executor for
// the saturation check, which also bounds the reference evaluator's arrays, and the
// reconstruction of a failed evaluation.
static size_t estimate_outcome_scratch_bytes(const Plan *plan) {
    size_t max_bytes = 0;
    for (size_t i = 0; i < plan->models->len; i++) {
        const StageModel *model = plan->models->pdata[i];
        size_t executor_bytes = stage_model_get_executor_bytes(model, false);
        size_t dimension = model->info->dimension;
        size_t failure_bytes =
            stage_model_get_bytes(model) + dimension * sizeof(double) +
            (dimension <= MAX_REPORTED_DIMENSION ? dimension * BYTES_PER_REPORTED_COORDINATE : 0);
        max_bytes = MAX(max_bytes, executor_bytes + failure_bytes);
    }
    return max_bytes;
}

// Returns the memory of the outcome and its document. The outcome has the result of each estimating
// stage or, if there is none, one stage's result and a copy of the spec.
static size_t estimate_outcome_bytes(const Plan *plan, size_t result_bytes) {
    size_t result_count = 0;
    for (size_t i = 0; i < plan->stages->len; i++)
        result_count += plan_get_stage(plan, i)->role == STAGE_ESTIMATING;
    if (result_count > 0)
        return (result_count + DOCUMENT_BYTES_PER_RESULT_BYTE) * result_bytes;
    size_t reported_spec_count = plan->method->max_reported_specs;
    return (reported_spec_count ? 1 + DOCUMENT_BYTES_PER_RESULT_BYTE : 1) * result_bytes +
           (1 + DOCUMENT_BYTES_PER_SPEC_BYTE * reported_spec_count) * get_spec_bytes(plan->spec);
}

PlanMemory plan_estimate_memory(const Plan *plan) {
    StageMemory stage = estimate_stage_memory(plan);
    size_t run_count = method_get_max_stage_runs(plan);
    size_t accumulator_bytes = run_count * (2 * sizeof(StageState) + stage.accumulator_bytes);
    return (PlanMemory){
        .plan_bytes = estimate_plan_bytes(plan),
        .state_bytes = FIXED_BYTES + accumulator_bytes + run_count * stage.tuning_result_bytes +
                       estimate_outcome_bytes(plan, stage.result_bytes) +
                       estimate_outcome_scratch_bytes(plan) + plan->scratch_bytes +
                       stage.search_bytes,
        .search_bytes = plan->scratch_bytes + stage.search_bytes,
        .checkpoint_bytes = sizeof(StageState) + accumulator_bytes,
        .workspace_bytes = stage.workspace_bytes,
        .chunk_bytes = stage.chunk_bytes,
    };
}
