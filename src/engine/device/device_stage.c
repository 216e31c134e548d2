// Generates and compiles the kernel of a stage, and sizes its batches.
#include "engine/device/device_stage.h"

#include "engine/chunk_internal.h"
#include "engine/stage_points.h"
#include "engine/unit_writer.h"
#include "kernels/kernels.h"

enum {
    // A launch cannot be interrupted, and takes at least as long as one work-item takes for a row.
    MAX_ROW_NANOSECONDS = 1000000,
    GROUPS_PER_COMPUTE_UNIT = 2,

    // The device memory of one batch is at most this size, and at most this fraction of the total.
    MAX_BATCH_BYTES = 1 << 30,
    MEMORY_PER_BATCH_BYTE = 32,

    // The host memory of one execution's unmerged chunks.
    MAX_WINDOW_BYTES = 64 << 20,
    MAX_WINDOW_CHUNK_COUNT = 1 << 15,
    BATCHES_PER_WINDOW = 8,
};

const char *device_stage_find_obstacle(const Stage *stage) {
    size_t column_count = estimator_count_members(&stage->config) * stage->config.output_count;
    if (stage->model->has_external_calls)
        return "calls to an external evaluator";
    if (stage->is_timed)
        return "a measurement of CPU time";
    if (stage->row_nanoseconds > MAX_ROW_NANOSECONDS)
        return "rows that take more than a millisecond";
    if (column_count * BLOCK_POINTS * sizeof(double) > CHANNEL_MEMORY_BYTES)
        return "too many values in a row";
    return nullptr;
}

static uint32_t map_coordinate(const void *model, unsigned member, uint32_t coordinate) {
    return stage_model_map_coordinate(model, member, coordinate);
}

KernelSource *device_stage_generate_source(const Stage *stage, const DeviceInfo *info,
                                           const char **obstacle) {
    g_auto(StagePoints) points = stage_points_open(stage);
    const StageModel *model = stage->model;
    KernelRequest request = {
        .program = model->compilation->program,
        .parameters = model->info->parameters,
        .points = stage->point_set ? stage->point_set : points.owned_set,
        .mirrors = stage_has_pairs(stage) ? model->mirrors : nullptr,
        .map_coordinate = stage->config.sensitivity_count ? map_coordinate : nullptr,
        .map_context = model,
        .member_count = (unsigned)estimator_count_members(&stage->config),
        .dimension = model->info->dimension,
        .group_size = info->has_local_memory ? GPU_GROUP_SIZE : CPU_GROUP_SIZE,
    };
    return kernel_source_new(&request, obstacle);
}

// Returns null if the host needs the value of each row.
static SummaryPlan *plan_summaries(const Stage *stage) {
    if (stage->stores_units && stage->config.unit != UNIT_NET)
        return nullptr;
    SummaryPlan *summary = summary_plan_new(&stage->config, stage->chunk_row_count);
    if (summary && summary->record_bytes > CHANNEL_MEMORY_BYTES)
        g_clear_pointer(&summary, summary_plan_free);
    return summary;
}

static void set_batch_sizes(DeviceStage *prepared, const DeviceInfo *info) {
    const Stage *stage = prepared->stage;
    const SummaryPlan *summary = prepared->summary;
    const uint64_t row_count = stage->chunk_row_count;
    size_t host_bytes =
        sizeof(Chunk) + (summary ? summary->accumulator_bytes
                                 : accumulator_get_max_bytes(&stage->config, row_count));
    if (stage->stores_units)
        host_bytes += units_get_max_batch_bytes(
            stage, row_count / estimator_count_unit_rows(&stage->config) + 1);
    prepared->window = MIN(MAX_WINDOW_BYTES / host_bytes, MAX_WINDOW_CHUNK_COUNT);

    size_t column_count = summary ? summary->column_count : prepared->source->column_count;
    uint64_t chunk_bytes =
        row_count * column_count * sizeof(double) + (summary ? summary->scratch_bytes : 0);
    uint64_t batch_bytes = MIN(info->memory_bytes / MEMORY_PER_BATCH_BYTE, info->max_buffer_bytes);
    uint64_t count = MIN(batch_bytes, MAX_BATCH_BYTES) / chunk_bytes;
    count = MIN(count, prepared->window / BATCHES_PER_WINDOW);
    if (summary)
        count = MIN(count, CHANNEL_MEMORY_BYTES / summary->record_bytes);
    prepared->max_batch_count = MAX(count, 1);

    uint64_t block_count = (uint64_t)info->compute_unit_count * GROUPS_PER_COMPUTE_UNIT /
                           prepared->source->tasks_per_block;
    prepared->max_scratch_group_count =
        (size_t)2 * GROUPS_PER_COMPUTE_UNIT * MAX(info->compute_unit_count, 1);
    prepared->full_batch_count = block_count * BLOCK_POINTS / row_count + 1;
}

// Sets `*buffer` to a copy of `bytes`, or to 0 if they are empty.
static bool upload_bytes(DriverChannel channel, GBytes *bytes, DriverHandle *buffer,
                         DeviceFault *fault) {
    size_t size;
    const void *contents = g_bytes_get_data(bytes, &size);
    *buffer = size ? channel_create_buffer(channel, contents, size, fault) : 0;
    return *buffer || !size;
}

DeviceStage *device_stage_new(DeviceSession *session, const DeviceInfo *info, Plan *plan,
                              const Stage *stage, KernelSource *source, DeviceFault *fault) {
    DriverChannel channel = session_get_channel(session);
    DeviceStage *prepared = g_new(DeviceStage, 1);
    *prepared = (DeviceStage){plan,
                              stage,
                              g_intern_string(info->name),
                              driver_ref(channel.driver),
                              source,
                              plan_summaries(stage),
                              .program = session_acquire_program(session, source->text, fault),
                              .summary_program = session_get_summary_program(session)};
    set_batch_sizes(prepared, info);
    if (prepared->program && upload_bytes(channel, source->data, &prepared->data, fault) &&
        (!prepared->summary ||
         upload_bytes(channel, prepared->summary->layout, &prepared->summary_layout, fault)))
        return prepared;
    device_stage_free(prepared, session, fault);
    return nullptr;
}

bool device_stage_free(DeviceStage *stage, DeviceSession *session, DeviceFault *fault) {
    bool is_released =
        driver_is_stopped(stage->driver) ||
        (channel_release_buffer(session_get_channel(session), stage->data, fault) &&
         channel_release_buffer(session_get_channel(session), stage->summary_layout, fault) &&
         session_release_program(session, stage->program, fault));
    driver_unref(stage->driver);
    kernel_source_free(stage->source);
    summary_plan_free(stage->summary);
    g_free(stage);
    return is_released;
}
