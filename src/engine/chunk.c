// Computes a chunk block by block, and applies the failure policy.
#include <math.h>
#include <time.h>

#include "engine/chunk_internal.h"
#include "engine/unit_writer.h"
#include "engine/workspace.h"
#include "kernels/kernels.h"

// The state of a chunk that is being computed.
typedef struct {
    Chunk *chunk;
    const EstimatorConfig *config;
    UnitWriter writer;              // its `data` is null unless whole units are stored
    uint64_t last_substituted_unit; // so that no unit is counted twice
    RowRange rows;                  // of the current block
    BlockValues values;             // of the current block
    BlockSource *source;            // null unless a device has evaluated the blocks
} ChunkBuilder;

EvaluationRange chunk_get_evaluation_range(const Plan *plan, uint64_t index) {
    const Stage *stage = plan_find_chunk_stage(plan, index);
    RowRange rows = stage_get_chunk_rows(stage, index);
    size_t member_count = estimator_count_members(&stage->config);
    return (EvaluationRange){stage->first_evaluation + rows.first * member_count,
                             rows.count * member_count};
}

StageSpan chunk_get_stage_span(const Plan *plan, uint64_t index) {
    const Stage *stage = plan_find_chunk_stage(plan, index);
    return (StageSpan){stage->first_chunk, stage->chunk_count, stage_estimate_seconds(stage)};
}

// Records `unit_status` for the unit that contains `row` of the current block.
static void record_unit_status(ChunkBuilder *builder, size_t row, UnitStatus unit_status) {
    EvaluationStatus *status = &builder->chunk->status;
    const Stage *stage = builder->chunk->stage;
    if (stage->chunks_per_unit > 1) {
        status->partial_net_status = MAX(status->partial_net_status, unit_status);
        return;
    }
    uint64_t unit = stage_find_row_unit(stage, builder->rows.first + row);
    if (unit_status == UNIT_SUBSTITUTED && unit != builder->last_substituted_unit) {
        builder->last_substituted_unit = unit;
        status->substituted_unit_count++;
    }
    if (builder->writer.data)
        unit_writer_set_status(&builder->writer, unit, unit_status);
}

// Returns the first of `outputs` that is not finite in `row`, among only the controls if
// `only_controls`. Returns the number of outputs if there is none.
static size_t find_non_finite_output(const ChunkBuilder *builder, double *const *outputs,
                                     size_t row, bool only_controls) {
    const bool *is_control = builder->chunk->stage->model->is_control;
    size_t output = 0;
    while (output < builder->config->output_count &&
           (isfinite(outputs[output][row]) || (only_controls && !is_control[output])))
        output++;
    return output;
}

// Replaces the outputs in `row`, except the controls, by those of an evaluation that gives `value`.
static void substitute_outputs(const Stage *stage, double *const *outputs, size_t row,
                               double value) {
    const EstimatorConfig *config = &stage->config;
    const Weighting *weighting = config->weighting;
    double weight = weighting ? outputs[estimator_get_weight_output(config)][row] : 1;
    for (size_t output = 0; output < estimator_count_model_outputs(config); output++) {
        if (stage->model->is_control[output])
            continue;
        double center = weighting ? weighting->centers[output] : 0;
        outputs[output][row] = weighting ? center + weight * (value - center) : value;
        if (weighting && output < weighting->reported_count) {
            outputs[estimator_get_deviation_output(config, output)][row] =
                sqrt(weight) * (value - center);
            outputs[estimator_get_unweighted_output(config, output)][row] = value;
        }
    }
}

// A transform reaches inputs that a plain run would not, and they must not fail the job. So a
// failed evaluation gets the weight 0, until a plain chunk would be expected to contain one too.
// Returns whether `row` was excluded in that way.
static bool exclude_row(Chunk *chunk, double *const *outputs, size_t row) {
    const EstimatorConfig *config = &chunk->stage->config;
    const Weighting *weighting = config->weighting;
    if (!weighting)
        return false;
    double *weight = &outputs[estimator_get_weight_output(config)][row];
    if (!(chunk->status.excluded_weight + *weight < 1))
        return false;
    chunk->status.excluded_weight += *weight;
    *weight = 0;
    for (size_t output = 0; output < weighting->model_output_count; output++)
        if (!config->exact[output])
            outputs[output][row] = weighting->centers[output];
    for (size_t output = 0; output < weighting->reported_count; output++) {
        outputs[estimator_get_deviation_output(config, output)][row] = 0;
        outputs[estimator_get_unweighted_output(config, output)][row] = weighting->centers[output];
    }
    return true;
}

// If an evaluation failed, substitutes `on_failure.value`, or records the failure and returns
// false. Controls are never substituted, because their stated means would no longer hold.
static bool apply_failure_policy(ChunkBuilder *builder, size_t row, unsigned member,
                                 const CallSummary *calls) {
    Chunk *chunk = builder->chunk;
    size_t output_count = builder->config->output_count;
    double *const *outputs = builder->values.columns + member * output_count;
    bool has_failed_call = calls && calls->has_failed;
    size_t failed_output = find_non_finite_output(builder, outputs, row, false);
    if (failed_output == output_count && !has_failed_call)
        return true;
    double substitute = chunk->plan->spec->on_failure.value;
    if (!isnan(substitute))
        failed_output = find_non_finite_output(builder, outputs, row, true);
    if (isnan(substitute) || failed_output < output_count) {
        if (exclude_row(chunk, outputs, row))
            return true;
        EvaluationFailure *failure = &chunk->status.failure;
        *failure = (EvaluationFailure){
            .kind = has_failed_call ? FAILURE_EXTERNAL_CALL : FAILURE_NON_FINITE,
            .row = builder->rows.first + row,
            .member = member,
            .output =
                failed_output < estimator_count_model_outputs(builder->config) ? failed_output : 0};
        if (has_failed_call) {
            failure->simulator = calls->simulator;
            g_strlcpy(failure->reason, calls->reason, sizeof failure->reason);
        }
        return false;
    }
    substitute_outputs(chunk->stage, outputs, row, substitute);
    record_unit_status(builder, row, UNIT_SUBSTITUTED);
    return true;
}

// Checks the block's evaluations in order. Returns the number of rows before the first that is
// pending or that fails the job.
static size_t check_evaluations(ChunkBuilder *builder) {
    unsigned member_count = (unsigned)estimator_count_members(builder->config);
    for (size_t row = 0; row < builder->rows.count; row++) {
        for (unsigned member = 0; member < member_count; member++) {
            const CallSummary *calls = builder->values.calls
                                           ? &builder->values.calls[row * member_count + member]
                                           : nullptr;
            if (calls && calls->is_pending)
                return row;
            if (calls && calls->retry_count) {
                builder->chunk->status.retry_count += calls->retry_count;
                record_unit_status(builder, row, UNIT_RETRIED);
            }
            if (!apply_failure_policy(builder, row, member, calls))
                return row;
        }
    }
    return builder->rows.count;
}

// Adds the block's first `row_count` rows. Returns false, and changes nothing, if a value is not
// finite.
static bool add_rows(ChunkBuilder *builder, size_t row_count) {
    Accumulator *accumulator = builder->chunk->accumulator;
    if (!accumulator_add_rows(accumulator, builder->values.columns, row_count))
        return false;
    if (!builder->writer.data)
        return true;
    const double *const *columns = (const double *const *)builder->values.columns;
    size_t unit_count = builder->config->unit == UNIT_NET
                            ? accumulator_get_completed_nets(accumulator, &columns)
                            : row_count;
    if (unit_count)
        unit_writer_add(&builder->writer, columns, unit_count);
    return true;
}

// Returns whether every row of the block was added.
static bool add_block(ChunkBuilder *builder) {
    if (!builder->values.calls && add_rows(builder, builder->rows.count))
        return true;
    size_t valid_row_count = check_evaluations(builder);
    if (valid_row_count == 0 || add_rows(builder, valid_row_count))
        return valid_row_count == builder->rows.count;
    size_t output;
    size_t row =
        accumulator_find_overflow_row(builder->chunk->accumulator, valid_row_count, &output);
    builder->chunk->status.failure = (EvaluationFailure){
        .kind = FAILURE_OVERFLOW, .row = builder->rows.first + row, .output = output};
    return false;
}

// Returns the size of the block that starts at `row`. Each large net starts a new block, because
// aligned blocks of a net are the fastest to generate.
static size_t count_block_rows(const EstimatorConfig *config, uint64_t row, uint64_t end_row) {
    if (config->points > BLOCK_POINTS && config->points % BLOCK_POINTS)
        end_row = MIN(end_row, row - row % config->points + config->points);
    return MIN(BLOCK_POINTS, end_row - row);
}

// Evaluates and adds all of `request.rows`. Returns false if it was stopped or an answer is
// pending.
static bool add_blocks(ChunkBuilder *builder, Workspace *workspace, BlockRequest request) {
    uint64_t end_row = request.rows.first + request.rows.count;
    for (; request.rows.first < end_row; request.rows.first += request.rows.count) {
        request.rows.count = count_block_rows(builder->config, request.rows.first, end_row);
        builder->rows = request.rows;
        if (builder->source) {
            builder->values.columns = builder->source->load(builder->source->context, request.rows);
            if (!builder->values.columns)
                return false;
            if (add_rows(builder, request.rows.count))
                continue;
            builder->source->recomputed_block_count++;
        }
        builder->values = workspace_evaluate(workspace, builder->chunk->stage, &request);
        if (!builder->values.columns)
            return false;
        if (!add_block(builder))
            return evaluation_status_has_failure(&builder->chunk->status);
    }
    return true;
}

static uint64_t get_thread_cpu_nanoseconds() {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

// Returns a builder of the new chunk `index` of `stage`, which has `rows`. If `forces_units`, it
// encodes the units even if the stage stores none.
static ChunkBuilder open_builder(const Plan *plan, const Stage *stage, uint64_t index,
                                 RowRange rows, bool forces_units) {
    Chunk *chunk = g_new(Chunk, 1);
    *chunk =
        (Chunk){plan, stage, index, .accumulator = accumulator_new(&stage->config, rows.first)};
    ChunkBuilder builder = {chunk, &stage->config, .last_substituted_unit = UINT64_MAX};
    if ((forces_units || stage->stores_units) && stage->chunks_per_unit == 1)
        builder.writer = unit_writer_open(stage, stage_find_row_unit(stage, rows.first),
                                          rows.count / estimator_count_unit_rows(&stage->config));
    return builder;
}

// Returns the chunk of `builder` if `is_complete`. Otherwise frees it, and returns null.
static Chunk *close_builder(ChunkBuilder *builder, bool is_complete) {
    Chunk *chunk = builder->chunk;
    if (!is_complete) {
        unit_writer_discard(&builder->writer);
        chunk_free(chunk);
        return nullptr;
    }
    if (evaluation_status_has_failure(&chunk->status))
        g_clear_pointer(&chunk->accumulator, accumulator_free);
    else
        accumulator_finish(chunk->accumulator);
    if (builder->writer.data && !chunk->accumulator)
        unit_writer_add_failed(&builder->writer);
    if (builder->writer.data)
        chunk->units = unit_writer_close(&builder->writer);
    return chunk;
}

// Computes the chunk of `request`, whose rows it sets. `source` may be null.
static Chunk *compute_chunk(Workspace *workspace, BlockRequest request, BlockSource *source,
                            bool forces_units) {
    const Plan *plan = workspace_get_plan(workspace);
    const Stage *stage = plan_find_chunk_stage(plan, request.chunk);
    request.rows = stage_get_chunk_rows(stage, request.chunk);
    ChunkBuilder builder = open_builder(plan, stage, request.chunk, request.rows, forces_units);
    builder.source = source;
    uint64_t start_time = stage->is_timed ? get_thread_cpu_nanoseconds() : 0;
    bool is_complete = add_blocks(&builder, workspace, request);
    if (stage->is_timed)
        builder.chunk->status.nanoseconds = get_thread_cpu_nanoseconds() - start_time;
    return close_builder(&builder, is_complete);
}

Chunk *chunk_run(Workspace *workspace, uint64_t index, const ExternalResolver *resolver,
                 const atomic_bool *stop) {
    return compute_chunk(workspace, (BlockRequest){index, {}, resolver, stop}, nullptr, false);
}

Chunk *chunk_run_from_source(Workspace *workspace, uint64_t index, BlockSource *source,
                             const atomic_bool *stop) {
    return compute_chunk(workspace, (BlockRequest){index, .stop = stop}, source, false);
}

static void write_net(void *writer, const double *const *columns) {
    unit_writer_add(writer, columns, 1);
}

Chunk *chunk_new_from_summary(const Plan *plan, const Stage *stage, uint64_t index,
                              const SummaryPlan *summary, const void *record) {
    ChunkBuilder builder =
        open_builder(plan, stage, index, stage_get_chunk_rows(stage, index), false);
    return close_builder(&builder, accumulator_add_summary(
                                       builder.chunk->accumulator, summary, record,
                                       builder.writer.data ? write_net : nullptr, &builder.writer));
}

void chunk_free(Chunk *chunk) {
    if (!chunk)
        return;
    accumulator_free(chunk->accumulator);
    g_bytes_unref(chunk->units.bytes);
    g_free(chunk);
}

// Encodes the net that `chunk`, one of its parts, completed in `accumulator` or failed.
static UnitBatch encode_net(const Chunk *chunk, const Accumulator *accumulator, UnitStatus status) {
    const Stage *stage = chunk->stage;
    uint64_t unit = stage_find_row_unit(stage, stage_get_chunk_rows(stage, chunk->index).first);
    UnitWriter writer = unit_writer_open(stage, unit, 1);
    const double *const *columns;
    if (chunk->accumulator && accumulator_get_completed_nets(accumulator, &columns))
        unit_writer_add(&writer, columns, 1);
    else
        unit_writer_add_failed(&writer);
    unit_writer_set_status(&writer, unit, status);
    return unit_writer_close(&writer);
}

UnitBatch chunk_merge_into(const Chunk *chunk, EvaluationStatus *status, Accumulator *accumulator,
                           bool returns_units) {
    const Stage *stage = chunk->stage;
    status->retry_count += chunk->status.retry_count;
    status->substituted_unit_count += chunk->status.substituted_unit_count;
    status->excluded_weight += chunk->status.excluded_weight;
    status->nanoseconds += chunk->status.nanoseconds;
    status->partial_net_status = MAX(status->partial_net_status, chunk->status.partial_net_status);
    if (chunk->accumulator)
        accumulator_merge(accumulator, chunk->accumulator);
    else
        status->failure = chunk->status.failure;

    if (stage->chunks_per_unit == 1) {
        if (chunk->units.bytes)
            g_bytes_ref(chunk->units.bytes);
        return chunk->units;
    }
    if (chunk->accumulator && (chunk->index - stage->first_chunk + 1) % stage->chunks_per_unit)
        return (UnitBatch){};
    UnitStatus net_status = (UnitStatus)status->partial_net_status;
    status->partial_net_status = UNIT_OK;
    status->substituted_unit_count += net_status == UNIT_SUBSTITUTED;
    return returns_units ? encode_net(chunk, accumulator, net_status) : (UnitBatch){};
}

UnitBatch units_recompute(Workspace *workspace, uint64_t unit, const atomic_bool *stop) {
    const Stage *stage = plan_find_unit_stage(workspace_get_plan(workspace), unit);
    uint64_t index = stage_find_unit_chunk(stage, unit);
    g_autoptr(Accumulator) accumulator =
        accumulator_new(&stage->config, stage_get_chunk_rows(stage, index).first);
    EvaluationStatus status = {};
    UnitBatch batch = {};
    while (!batch.count) {
        g_autoptr(Chunk) chunk =
            compute_chunk(workspace, (BlockRequest){index++, .stop = stop}, nullptr, true);
        if (!chunk)
            break;
        batch = chunk_merge_into(chunk, &status, accumulator, true);
    }
    return batch;
}
