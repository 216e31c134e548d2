// Compiles a task's plan on a node, and computes its frames on a pool, with the GPUs that it was
// allotted.
#include "evaluators/slurm/compute.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "engine/device/devices.h"
#include "evaluators/slurm/dataset_files.h"
#include "evaluators/slurm/result_file.h"
#include "kernels/kernels.h"
#include "json/spec_json.h"

typedef struct {
    ChunkRange chunks;
    uint64_t chunks_per_frame, done_count;
    ResultWriter *writer;
    GByteArray *frame; // the chunks since the last complete frame
    Error *error;
    bool has_failed;
} TaskComputation;

// A ChunkConsumer.
static bool append_chunk(void *context, const Chunk *chunk) {
    TaskComputation *task = context;
    result_frame_append_chunk(task->frame, chunk);
    uint64_t frame_index = task->done_count++ / task->chunks_per_frame;
    if (task->done_count % task->chunks_per_frame != 0 && task->done_count < task->chunks.count)
        return true;
    task->has_failed =
        !result_writer_add_frame(task->writer, frame_index, task->frame, task->error);
    g_byte_array_set_size(task->frame, 0);
    return !task->has_failed;
}

static void print_device_fault(const DeviceFault *fault) {
    fprintf(stderr, "The CPU took over from a device (%s). %s\n",
            device_fault_get_name(fault->kind), fault->detail);
}

static bool write_result(Plan *plan, ResultFileId id, unsigned thread_count, Error *error) {
    int64_t start = g_get_monotonic_time();
    g_autoptr(ResultWriter) writer = result_writer_open(id, error);
    if (!writer)
        return false;
    g_autoptr(GByteArray) frame = g_byte_array_new();
    TaskComputation task = {layout_get_task_chunks(id.layout, id.task_index),
                            id.layout->chunks_per_frame, .writer = writer, frame, error};
    g_autoptr(Pool) pool = pool_new(thread_count);
    DeviceOptions options = DEFAULT_DEVICE_OPTIONS;
    options.on_fault = print_device_fault;
    const DeviceCounters *counters = pool_add_devices(pool, &options);
    pool_run_chunks(pool, plan, task.chunks.first, chunk_range_get_end(task.chunks), append_chunk,
                    &task);

    TaskProvenance provenance = {.thread_count = thread_count,
                                 .seconds =
                                     (double)(g_get_monotonic_time() - start) / G_USEC_PER_SEC};
    const char *node = g_getenv("SLURMD_NODENAME"), *device = counters->last_device_name;
    text_copy(provenance.node, node ? node : g_get_host_name(), sizeof provenance.node);
    text_copy(provenance.kernels, kernels_get_active()->name, sizeof provenance.kernels);
    text_copy(provenance.device, device ? device : "", sizeof provenance.device);
    return !task.has_failed && result_writer_finish(writer, &provenance, error);
}

static bool check_task(const Plan *plan, const TaskLayout *layout, uint64_t task_index,
                       Error *error) {
    if (chunk_range_get_end(layout->chunks) > plan_get_info(plan)->chunks)
        return fail(error, ERROR_STORAGE, "The manifest has more chunks than its protocol.");
    return task_index < layout_count_tasks(layout) ||
           fail(error, ERROR_NOT_FOUND,
                "There is no task %" PRIu64 ": the manifest's tasks are numbered from 0 to %" PRIu64
                ".",
                task_index, layout_count_tasks(layout) - 1);
}

bool cluster_compute_task(const char *directory, uint64_t task_index, unsigned thread_count,
                          Error *error) {
    g_autofree char *path = result_file_get_path(directory, task_index);
    if (access(path, F_OK) == 0)
        return true;
    TaskManifest manifest;
    if (!manifest_read(directory, &manifest, error))
        return false;
    g_autoptr(GBytes) protocol = shared_file_read(directory, PROTOCOL_FILE, error);
    Spec *spec = protocol ? protocol_from_json(g_bytes_get_data(protocol, nullptr),
                                               g_bytes_get_size(protocol), error)
                          : nullptr;
    if (spec && !dataset_files_read(directory, spec, error))
        g_clear_pointer(&spec, spec_free);
    g_autoptr(Plan) plan =
        spec ? plan_new(spec, &(PlanContext){.limits = &manifest.limits}, error) : nullptr;
    if (!plan || !fingerprint_check(plan, &manifest.fingerprint, error) ||
        !check_task(plan, &manifest.layout, task_index, error))
        return false;
    ResultFileId id = {directory, manifest_compute_key(protocol, &manifest.fingerprint),
                       &manifest.layout, task_index};
    return write_result(plan, id, thread_count, error);
}
