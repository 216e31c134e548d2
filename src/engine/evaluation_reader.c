// Evaluates a block of rows as a run does, and then reconstructs each evaluation's point and
// inputs.
#include "engine/evaluation_reader.h"

#include <math.h>

#include "engine/chunk_internal.h"
#include "engine/stage_points.h"
#include "engine/workspace.h"
#include "kernels/kernels.h"
#include "language/input_evaluator.h"

enum {
    MAX_BLOCK_COORDINATES = 1 << 18, // of all the points of a block
    BYTES_PER_COORDINATE = 96,       // an input's value, and the reference evaluator's copies of it
};

const char *const evaluation_state_names[] = {"ok", "retried", "substituted", "failed",
                                              "incomplete"};

struct EvaluationReader {
    Arena *arena; // owns this struct
    const Plan *plan;
    Workspace *workspace;
    GArray *layouts;             // of EvaluationLayout
    GPtrArray *models;           // of StageModel: that of each layout
    GPtrArray *input_evaluators; // of InputEvaluator: likewise
};

// The block of rows that is being visited.
typedef struct {
    const Stage *stage;
    size_t layout_index;
    RowRange rows;
    BlockValues values;
    double *points; // [(member * rows.count + row) * dimension]; or one point, if `is_single`
    bool is_single; // the points of even one row exceed MAX_BLOCK_COORDINATES
    double *outputs;
} EvaluationBlock;

static void add_layout(EvaluationReader *reader, const Stage *stage) {
    const StageModel *model = stage->model;
    InputEvaluator *evaluator = input_evaluator_new(model->model);
    g_autofree double *point = g_new(double, model->info->dimension + 1);
    stage_write_points(stage, (RowRange){0, 1}, 0, point);
    NamedArray *inputs;
    size_t input_count = input_evaluator_run(evaluator, point, reader->arena, &inputs);
    EvaluationLayout layout = {.inputs = inputs,
                               .input_count = input_count,
                               .outputs = stage->config.outputs,
                               .output_count = stage_count_reported_outputs(stage),
                               .program = model->compilation->program,
                               .is_weighted = stage->config.weighting};
    g_array_append_val(reader->layouts, layout);
    g_ptr_array_add(reader->models, (void *)model);
    g_ptr_array_add(reader->input_evaluators, evaluator);
}

// Returns the number of layouts if `stage` has none yet.
static size_t find_layout(const EvaluationReader *reader, const Stage *stage) {
    guint index;
    return g_ptr_array_find(reader->models, stage->model, &index) ? index : reader->models->len;
}

EvaluationReader *evaluation_reader_new(Plan *plan) {
    Arena *arena = arena_new();
    EvaluationReader *reader = ARENA_NEW(arena, EvaluationReader, 1);
    *reader = (EvaluationReader){
        .arena = arena,
        .plan = plan,
        .workspace = workspace_new(plan),
        .layouts = g_array_new(false, false, sizeof(EvaluationLayout)),
        .models = g_ptr_array_new(),
        .input_evaluators = g_ptr_array_new_with_free_func((GDestroyNotify)input_evaluator_free),
    };
    for (size_t i = 0; i < plan->stages->len; i++) {
        const Stage *stage = plan_get_stage(plan, i);
        size_t index = find_layout(reader, stage);
        if (index == reader->layouts->len)
            add_layout(reader, stage);
        g_array_index(reader->layouts, EvaluationLayout, index).has_members |=
            estimator_count_members(&stage->config) > 1;
    }
    return reader;
}

void evaluation_reader_free(EvaluationReader *reader) {
    if (!reader)
        return;
    g_ptr_array_unref(reader->input_evaluators);
    g_ptr_array_unref(reader->models);
    g_array_unref(reader->layouts);
    workspace_free(reader->workspace);
    arena_free(reader->arena);
}

size_t evaluation_reader_get_max_bytes(const Plan *plan) {
    size_t bytes = MAX_BLOCK_COORDINATES * sizeof(double);
    for (size_t i = 0; i < plan->models->len; i++) {
        const StageModel *model = plan->models->pdata[i];
        bytes += stage_model_get_bytes(model) + model->info->dimension * BYTES_PER_COORDINATE;
    }
    return bytes;
}

const EvaluationLayout *evaluation_reader_get_layouts(const EvaluationReader *reader,
                                                      size_t *count) {
    *count = reader->layouts->len;
    return (const void *)reader->layouts->data;
}

// Sets the state, the outputs and the weight of `row`, which is `member` of the block's row
// `offset`, as the run's failure policy left them.
static void read_outputs(const Plan *plan, const EvaluationBlock *block, size_t offset,
                         EvaluationRow *row) {
    const EstimatorConfig *config = &block->stage->config;
    double *const *columns = block->values.columns + row->member * config->output_count;
    static const CallSummary no_calls = {};
    const CallSummary *calls =
        block->values.calls
            ? &block->values.calls[offset * estimator_count_members(config) + row->member]
            : &no_calls;
    const bool *is_control = block->stage->model->is_control;
    bool has_failed = calls->has_failed, can_substitute = !isnan(plan->spec->on_failure.value);
    for (size_t i = 0; i < config->output_count; i++) {
        has_failed |= !isfinite(columns[i][offset]);
        can_substitute &= isfinite(columns[i][offset]) || !is_control[i];
    }
    row->state = calls->is_pending ? EVALUATION_INCOMPLETE
                 : has_failed      ? (can_substitute ? EVALUATION_SUBSTITUTED : EVALUATION_FAILED)
                 : calls->retry_count ? EVALUATION_RETRIED
                                      : EVALUATION_OK;
    row->weight = config->weighting ? columns[estimator_get_weight_output(config)][offset] : 1;
    for (size_t i = 0; i < stage_count_reported_outputs(block->stage); i++) {
        size_t column = estimator_get_unweighted_output(config, i);
        bool is_substituted = row->state == EVALUATION_SUBSTITUTED && !is_control[i];
        block->outputs[i] = is_substituted      ? plan->spec->on_failure.value
                            : calls->is_pending ? NAN
                                                : columns[column][offset];
    }
    row->outputs = block->outputs;
}

static const double *get_point(const EvaluationBlock *block, size_t offset, unsigned member) {
    if (!block->is_single)
        return block->points +
               (member * block->rows.count + offset) * block->stage->model->info->dimension;
    stage_write_points(block->stage, (RowRange){block->rows.first + offset, 1}, member,
                       block->points);
    return block->points;
}

// Visits the evaluations of `block` from `first_evaluation` on. Returns false if `visit` did.
static bool visit_block(const EvaluationReader *reader, const EvaluationBlock *block,
                        uint64_t first_evaluation, EvaluationVisitor *visit, void *context) {
    const Stage *stage = block->stage;
    size_t member_count = estimator_count_members(&stage->config);
    for (unsigned member = 0; member < member_count && !block->is_single; member++)
        stage_write_points(stage, block->rows, member, (double *)get_point(block, 0, member));
    uint64_t block_start = stage->first_evaluation + block->rows.first * member_count;
    for (size_t i = MAX(first_evaluation, block_start) - block_start;
         i < block->rows.count * member_count; i++) {
        size_t offset = i / member_count;
        EvaluationRow row = {.index = block_start + i,
                             .unit = stage_find_row_unit(stage, block->rows.first + offset),
                             .member = (unsigned)(i % member_count),
                             .layout_index = block->layout_index};
        read_outputs(reader->plan, block, offset, &row);
        g_autoptr(Arena) arena = arena_new();
        NamedArray *inputs;
        input_evaluator_run(reader->input_evaluators->pdata[block->layout_index],
                            get_point(block, offset, row.member), arena, &inputs);
        row.inputs = inputs;
        if (!visit(context, &row))
            return false;
    }
    return true;
}

bool evaluation_reader_visit(EvaluationReader *reader, uint64_t index, uint64_t first_evaluation,
                             const ExternalResolver *resolver, const atomic_bool *stop,
                             EvaluationVisitor *visit, void *context) {
    const Stage *stage = plan_find_chunk_stage(reader->plan, index);
    size_t member_count = estimator_count_members(&stage->config);
    size_t dimension = MAX(stage->model->info->dimension, 1);
    size_t block_size = CLAMP(MAX_BLOCK_COORDINATES / (dimension * member_count), 1, BLOCK_POINTS);
    bool is_single = dimension * member_count > MAX_BLOCK_COORDINATES;
    g_autofree double *points =
        g_new(double, dimension *(is_single ? 1 : block_size * member_count));
    g_autofree double *outputs = g_new(double, stage_count_reported_outputs(stage));
    EvaluationBlock block = {stage, find_layout(reader, stage), .points = points,
                             .is_single = is_single, .outputs = outputs};
    RowRange rows = stage_get_chunk_rows(stage, index);
    for (uint64_t row = (first_evaluation - stage->first_evaluation) / member_count;
         row < rows.first + rows.count; row += block.rows.count) {
        block.rows = (RowRange){row, MIN(block_size, rows.first + rows.count - row)};
        block.values = workspace_evaluate(reader->workspace, stage,
                                          &(BlockRequest){index, block.rows, resolver, stop});
        if (!block.values.columns)
            return false;
        if (!visit_block(reader, &block, first_evaluation, visit, context))
            break;
    }
    return true;
}

Chunk *evaluation_reader_run_chunk(EvaluationReader *reader, uint64_t index,
                                   const ExternalResolver *resolver, const atomic_bool *stop) {
    return chunk_run(reader->workspace, index, resolver, stop);
}

EvaluationRange chunk_get_failed_range(const Chunk *chunk) {
    EvaluationRange range = chunk_get_evaluation_range(chunk->plan, chunk->index);
    const EvaluationFailure *failure = &chunk->status.failure;
    uint64_t failed_evaluation = chunk->stage->first_evaluation +
                                 failure->row * estimator_count_members(&chunk->stage->config) +
                                 failure->member;
    range.count =
        evaluation_status_has_failure(&chunk->status) ? failed_evaluation + 1 - range.first : 0;
    return range;
}
