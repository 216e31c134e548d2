// Connects a stage's points and external calls to an executor. A workspace holds the buffers of one
// stage at a time.
#include "engine/workspace.h"

#include <string.h>

#include "base/text.h"
#include "engine/stage_points.h"
#include "kernels/kernels.h"

// Sensitivity reads each coordinate once per member, so this many are cached within a block.
enum { MAX_CACHED_COORDINATE_COUNT = 4096 };

struct Workspace {
    Plan *plan;
    const Stage *stage; // the stage that the members below are allocated for, or null
    StagePoints points;
    Executor *executor;
    double **columns;
    CallSummary *calls;

    // For sensitivity: one block per column, followed by one per cached coordinate.
    double *column_blocks, *coordinate_blocks;
    bool *is_cached;

    const BlockRequest *request;
    unsigned member; // for sensitivity, which runs the executor once per member
};

Workspace *workspace_new(Plan *plan) {
    Workspace *workspace = g_new0(Workspace, 1);
    workspace->plan = plan_ref(plan);
    return workspace;
}

static void free_stage_buffers(Workspace *workspace) {
    stage_points_close(&workspace->points);
    g_clear_pointer(&workspace->columns, g_free);
    g_clear_pointer(&workspace->calls, g_free);
    g_clear_pointer(&workspace->column_blocks, g_aligned_free);
    g_clear_pointer(&workspace->is_cached, g_free);
}

void workspace_free(Workspace *workspace) {
    if (!workspace)
        return;
    free_stage_buffers(workspace);
    executor_free(workspace->executor);
    plan_unref(workspace->plan);
    g_free(workspace);
}

const Plan *workspace_get_plan(const Workspace *workspace) {
    return workspace->plan;
}

static size_t count_columns(const Stage *stage) {
    return estimator_count_members(&stage->config) * stage->config.output_count;
}

static size_t count_cached_coordinates(const Stage *stage) {
    return MIN(stage->points.dimension, MAX_CACHED_COORDINATE_COUNT);
}

static size_t count_sensitivity_blocks(const Stage *stage) {
    return stage->config.sensitivity_count ? count_columns(stage) + count_cached_coordinates(stage)
                                           : 0;
}

static size_t count_call_summaries(const Stage *stage) {
    return stage->model->has_external_calls
               ? stage_count_max_chunk_rows(stage) * estimator_count_members(&stage->config)
               : 0;
}

size_t workspace_get_max_bytes(const Stage *stage) {
    return sizeof(Workspace) +
           stage_model_get_executor_bytes(stage->model, stage_has_pairs(stage)) +
           (stage->point_set ? 0 : point_set_get_max_bytes(&stage->points)) +
           point_cursor_get_max_bytes(&stage->points) + count_columns(stage) * sizeof(double *) +
           count_call_summaries(stage) * sizeof(CallSummary) +
           count_sensitivity_blocks(stage) * (BLOCK_POINTS * sizeof(double) + sizeof(bool));
}

static void allocate_sensitivity_blocks(Workspace *workspace, const Stage *stage) {
    workspace->is_cached = g_new(bool, count_cached_coordinates(stage));
    workspace->column_blocks = g_aligned_alloc0(count_sensitivity_blocks(stage) * BLOCK_POINTS,
                                                sizeof(double), BLOCK_ALIGNMENT);
    workspace->coordinate_blocks = workspace->column_blocks + count_columns(stage) * BLOCK_POINTS;
    for (size_t i = 0; i < count_columns(stage); i++)
        workspace->columns[i] = workspace->column_blocks + i * BLOCK_POINTS;
}

static void switch_stage(Workspace *workspace, const Stage *stage) {
    const Stage *previous = workspace->stage;
    free_stage_buffers(workspace);
    if (!previous || previous->model != stage->model ||
        stage_has_pairs(previous) != stage_has_pairs(stage)) {
        executor_free(workspace->executor);
        workspace->executor = stage_model_new_executor(stage->model, stage_has_pairs(stage));
    }
    workspace->stage = stage;
    workspace->points = stage_points_open(stage);
    workspace->calls = g_new(CallSummary, count_call_summaries(stage));
    workspace->columns = g_new(double *, count_columns(stage));
    if (stage->config.sensitivity_count) {
        allocate_sensitivity_blocks(workspace, stage);
        return;
    }
    size_t output_count = stage->config.output_count;
    for (size_t i = 0; i < count_columns(stage); i++)
        workspace->columns[i] = executor_get_output(workspace->executor, i % output_count,
                                                    (unsigned)(i / output_count));
}

static void draw_coordinate(void *context, uint32_t coordinate, size_t first, size_t count,
                            double *out) {
    Workspace *workspace = context;
    points_draw(workspace->points.cursor, coordinate, workspace->request->rows.first + first, count,
                out);
}

// Draws `coordinate` from A or from B, as the current member of a sensitivity row requires.
static void draw_member_coordinate(void *context, uint32_t coordinate, size_t first, size_t count,
                                   double *out) {
    Workspace *workspace = context;
    const Stage *stage = workspace->stage;
    uint32_t source = stage_model_map_coordinate(stage->model, workspace->member, coordinate);
    if (source >= count_cached_coordinates(stage)) {
        draw_coordinate(workspace, source, first, count, out);
        return;
    }
    double *block = workspace->coordinate_blocks + (size_t)source * BLOCK_POINTS;
    if (!workspace->is_cached[source])
        draw_coordinate(workspace, source, 0, workspace->request->rows.count, block);
    workspace->is_cached[source] = true;
    memcpy(out, block + first, count * sizeof *out);
}

static void resolve_call(void *context, const ExecutorCall *call) {
    Workspace *workspace = context;
    const BlockRequest *request = workspace->request;
    size_t member_count = estimator_count_members(&workspace->stage->config);
    size_t offset = call->row * member_count + workspace->member + call->member;
    uint64_t evaluation =
        workspace->stage->first_evaluation + request->rows.first * member_count + offset;
    Answer answer = {.state = ANSWER_FAILED, .reason = "no external evaluator is available"};
    if (request->resolver)
        answer =
            request->resolver->lookup(request->resolver->context, request->chunk, evaluation, call);
    CallSummary *summary = &workspace->calls[offset];
    summary->is_pending |= answer.state == ANSWER_PENDING;
    summary->retry_count += answer.retries;
    if (answer.state == ANSWER_FAILED && !summary->has_failed) {
        summary->has_failed = true;
        summary->simulator = call->simulator;
        text_copy(summary->reason, answer.reason ? answer.reason : "no reason was given",
                  sizeof summary->reason);
    }
}

// Returns false if it was stopped.
static bool evaluate_sensitivity_members(Workspace *workspace, const ExecutorHooks *hooks) {
    const EstimatorConfig *config = &workspace->stage->config;
    size_t row_count = workspace->request->rows.count;
    memset(workspace->is_cached, 0, count_cached_coordinates(workspace->stage) * sizeof(bool));
    for (workspace->member = 0; workspace->member < estimator_count_members(config);
         workspace->member++) {
        if (!executor_evaluate(workspace->executor, row_count, hooks))
            return false;
        for (size_t output = 0; output < config->output_count; output++)
            memcpy(workspace->columns[workspace->member * config->output_count + output],
                   executor_get_output(workspace->executor, output, 0), row_count * sizeof(double));
    }
    return true;
}

BlockValues workspace_evaluate(Workspace *workspace, const Stage *stage,
                               const BlockRequest *request) {
    if (workspace->stage != stage)
        switch_stage(workspace, stage);
    workspace->request = request;
    workspace->member = 0;
    if (workspace->calls)
        memset(workspace->calls, 0,
               request->rows.count * estimator_count_members(&stage->config) * sizeof(CallSummary));
    bool has_sensitivity = stage->config.sensitivity_count > 0;
    ExecutorHooks hooks = {.draw = has_sensitivity ? draw_member_coordinate : draw_coordinate,
                           .call = resolve_call,
                           .context = workspace,
                           .stop = request->stop};
    bool is_complete = has_sensitivity
                           ? evaluate_sensitivity_members(workspace, &hooks)
                           : executor_evaluate(workspace->executor, request->rows.count, &hooks);
    return (BlockValues){is_complete ? workspace->columns : nullptr, workspace->calls};
}
