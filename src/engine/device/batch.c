// Launches a batch's kernels, and builds each chunk from its summary or, failing that, from its
// values, which stay in the device's buffer until the next batch.
#include "engine/device/batch.h"

#include "base/deadline.h"
#include "engine/chunk_internal.h"
#include "kernels/kernels.h"

enum { MAX_MODEL_SCRATCH_BYTES = 256 << 20 };

// A thread that has recomputed blocks for this long leaves the batch's other chunks to the workers.
constexpr double MAX_RECOMPUTATION_SECONDS = 0.05;

typedef struct {
    BatchRunner *runner;
    const DeviceStage *stage;
    DriverChannel channel;
    RowRange rows; // whole blocks; `rows.count` is the stride of the columns in BUFFER_VALUES
    size_t summary_count; // the leading chunks that have a record
    DeviceFault *fault;
    bool has_failed;

    // For chunks that are built from their values.
    uint64_t end_needed_row; // no later row is read
    RowRange read_rows;      // those whose columns are in the channel's memory
    double *blocks, **columns;
} DeviceBatch;

static DriverChannel get_channel(const BatchRunner *runner) {
    return (DriverChannel){runner->driver, runner->channel_index, runner->timeout_seconds};
}

bool batch_release_buffers(BatchRunner *runner, DeviceFault *fault) {
    bool is_released = true;
    for (int i = 0; i < BUFFER_COUNT; i++) {
        is_released = is_released &&
                      channel_release_buffer(get_channel(runner), runner->buffers[i].handle, fault);
        runner->buffers[i].handle = runner->buffers[i].size = 0;
    }
    g_clear_pointer(&runner->driver, driver_unref);
    return is_released;
}

// Makes the buffer `index` at least `size` bytes, without preserving its contents.
static bool reserve_buffer(const DeviceBatch *batch, int index, size_t size) {
    typeof(batch->runner->buffers[0]) *buffer = &batch->runner->buffers[index];
    if (size <= buffer->size)
        return true;
    // Rounding up to three significant bits makes growth rare.
    size_t step = (size_t)1 << (MAX(g_bit_storage(size), 3) - 3);
    size = (size + step - 1) / step * step;
    buffer->handle = channel_release_buffer(batch->channel, buffer->handle, batch->fault)
                         ? channel_create_buffer(batch->channel, nullptr, size, batch->fault)
                         : 0;
    buffer->size = buffer->handle ? size : 0;
    return buffer->handle;
}

static KernelArgument get_buffer_argument(const DeviceBatch *batch, int index) {
    return BUFFER_ARGUMENT(batch->runner->buffers[index].handle);
}

static bool add_model_launch(const DeviceBatch *batch, CommandList *commands) {
    const DeviceStage *stage = batch->stage;
    const KernelSource *source = stage->source;
    const uint64_t block_count = batch->rows.count / BLOCK_POINTS;
    uint64_t group_count = block_count * source->tasks_per_block;
    if (source->group_scratch_bytes)
        group_count = CLAMP(MAX_MODEL_SCRATCH_BYTES / source->group_scratch_bytes, 1,
                            MIN(group_count, stage->max_scratch_group_count));
    size_t column_count = stage->summary ? stage->summary->column_count : source->column_count;
    if (!reserve_buffer(batch, BUFFER_VALUES, column_count * batch->rows.count * sizeof(double)) ||
        !reserve_buffer(batch, BUFFER_MODEL_SCRATCH, group_count * source->group_scratch_bytes))
        return false;
    const KernelArgument arguments[] = {
        BUFFER_ARGUMENT(stage->data),      ULONG_ARGUMENT(batch->rows.first / BLOCK_POINTS),
        UINT_ARGUMENT(block_count),        get_buffer_argument(batch, BUFFER_VALUES),
        ULONG_ARGUMENT(batch->rows.count), get_buffer_argument(batch, BUFFER_MODEL_SCRATCH)};
    command_list_add_launch(commands, stage->program, KERNEL_ENTRY_POINT, group_count,
                            source->group_size, arguments, G_N_ELEMENTS(arguments));
    return true;
}

static bool add_summary_launches(const DeviceBatch *batch, CommandList *commands) {
    const SummaryPlan *summary = batch->stage->summary;
    const size_t count = batch->summary_count, record_bytes = count * summary->record_bytes;
    if (!reserve_buffer(batch, BUFFER_SUMMARY_SCRATCH, count * summary->scratch_bytes) ||
        !reserve_buffer(batch, BUFFER_RECORDS, record_bytes))
        return false;
    const KernelArgument arguments[] = {BUFFER_ARGUMENT(batch->stage->summary_layout),
                                        get_buffer_argument(batch, BUFFER_VALUES),
                                        ULONG_ARGUMENT(batch->rows.count),
                                        ULONG_ARGUMENT(batch->rows.first),
                                        UINT_ARGUMENT(count),
                                        get_buffer_argument(batch, BUFFER_SUMMARY_SCRATCH),
                                        get_buffer_argument(batch, BUFFER_RECORDS)};
    for (size_t i = 0; i < summary->kernel_count; i++)
        command_list_add_launch(commands, batch->stage->summary_program, summary->kernels[i].name,
                                summary_count_groups(&summary->kernels[i], count),
                                SUMMARY_GROUP_SIZE, arguments, G_N_ELEMENTS(arguments));
    commands->output = (BufferRegion){batch->runner->buffers[BUFFER_RECORDS].handle, 0,
                                      record_bytes, record_bytes, 1};
    return true;
}

static bool launch_kernels(const DeviceBatch *batch) {
    CommandList commands = {};
    return add_model_launch(batch, &commands) &&
           (batch->summary_count == 0 || add_summary_launches(batch, &commands)) &&
           channel_run_commands(batch->channel, &commands, batch->fault);
}

// Copies as many needed rows from `first_row` as fit to the channel's memory.
static bool read_values(DeviceBatch *batch, uint64_t first_row) {
    const size_t column_count = batch->stage->source->column_count;
    batch->read_rows =
        (RowRange){first_row, MIN(batch->end_needed_row - first_row,
                                  CHANNEL_MEMORY_BYTES / sizeof(double) / column_count)};
    CommandList commands = {.output = {batch->runner->buffers[BUFFER_VALUES].handle,
                                       (first_row - batch->rows.first) * sizeof(double),
                                       batch->read_rows.count * sizeof(double),
                                       batch->rows.count * sizeof(double), column_count}};
    batch->has_failed = !channel_run_commands(batch->channel, &commands, batch->fault);
    return !batch->has_failed;
}

// The `load` of a BlockSource. Blocks are requested in increasing order.
static double *const *load_block(void *context, RowRange rows) {
    DeviceBatch *batch = context;
    const RowRange *read_rows = &batch->read_rows;
    if (rows.first + rows.count > read_rows->first + read_rows->count &&
        !read_values(batch, rows.first))
        return nullptr;
    const size_t column_count = batch->stage->source->column_count;
    if (!batch->columns) {
        batch->blocks =
            g_aligned_alloc0(column_count * BLOCK_POINTS, sizeof(double), BLOCK_ALIGNMENT);
        batch->columns = g_new(double *, column_count);
    }
    const double *values = channel_get_memory(batch->channel);
    for (size_t i = 0; i < column_count; i++)
        batch->columns[i] = memcpy(batch->blocks + i * BLOCK_POINTS,
                                   values + i * read_rows->count + (rows.first - read_rows->first),
                                   rows.count * sizeof(double));
    return batch->columns;
}

// Builds those of the `count` `chunks` from index `first` that are null.
static void build_chunks_from_values(DeviceBatch *batch, uint64_t first, size_t count,
                                     const atomic_bool *stop, Chunk **chunks) {
    g_autoptr(Workspace) workspace = workspace_new(batch->stage->plan);
    BlockSource source = {load_block, batch, 0};
    const Deadline deadline = deadline_from_timeout(MAX_RECOMPUTATION_SECONDS);
    for (size_t i = 0, end = 0; i < count && !batch->has_failed && !*stop; i++) {
        if (chunks[i])
            continue;
        if (source.recomputed_block_count > 0 && deadline_has_passed(deadline))
            break;
        for (end = MAX(end, i); end < count && !chunks[end];)
            end++;
        RowRange last_rows = stage_get_chunk_rows(batch->stage->stage, first + end - 1);
        batch->end_needed_row = last_rows.first + last_rows.count;
        chunks[i] = chunk_run_from_source(workspace, first + i, &source, stop);
    }
    batch->runner->counters->recomputed_block_count += source.recomputed_block_count;
    g_aligned_free(batch->blocks);
    g_free(batch->columns);
}

bool batch_compute_chunks(BatchRunner *runner, const DeviceStage *stage, uint64_t first,
                          size_t count, const atomic_bool *stop, Chunk **chunks,
                          DeviceFault *fault) {
    memset(chunks, 0, count * sizeof(Chunk *));
    if (runner->driver != stage->driver) {
        batch_release_buffers(runner, fault); // those of a driver that has stopped
        runner->driver = driver_ref(stage->driver);
    }
    const RowRange last_rows = stage_get_chunk_rows(stage->stage, first + count - 1);
    const uint64_t first_block = stage_get_chunk_rows(stage->stage, first).first / BLOCK_POINTS;
    const uint64_t end_block = (last_rows.first + last_rows.count - 1) / BLOCK_POINTS + 1;
    const SummaryPlan *summary = stage->summary;
    DeviceBatch batch = {runner,
                         stage,
                         get_channel(runner),
                         {first_block * BLOCK_POINTS, (end_block - first_block) * BLOCK_POINTS},
                         summary ? count - (last_rows.count != summary->chunk_row_count) : 0,
                         .fault = fault};
    if (!launch_kernels(&batch))
        return false;
    const char *record = channel_get_memory(batch.channel);
    for (size_t i = 0; i < batch.summary_count; i++, record += summary->record_bytes)
        chunks[i] = chunk_new_from_summary(stage->plan, stage->stage, first + i, summary, record);
    build_chunks_from_values(&batch, first, count, stop, chunks);
    for (size_t i = 0; i < count; i++)
        if (chunks[i])
            chunks[i]->device_name = stage->device_name;
    return !batch.has_failed;
}
