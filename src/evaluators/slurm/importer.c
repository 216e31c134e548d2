// Polls for each stage's next result file, and queues its verified frames for the pool.
#include "evaluators/slurm/importer.h"

#include "evaluators/slurm/run.h"
#include "evaluators/slurm/stage.h"

enum { FILE_POLLS_PER_QUEUE_POLL = 25 };

static Deadline get_next_poll_time(const Cluster *cluster) {
    return deadline_from_timeout(cluster->settings.poll_seconds / FILE_POLLS_PER_QUEUE_POLL);
}

static bool can_import_frame(ClusterStage *stage) {
    if (!stage->has_layout || stage->next_chunk == chunk_range_get_end(stage->layout.chunks) ||
        !deadline_has_passed(stage->next_poll_time))
        return false;
    LOCK_GUARD(&stage->run->lock);
    return !stage->read_error && stage->frames.length < MAX_IMPORTED_FRAMES;
}

static bool open_result(ClusterStage *stage, uint64_t task_index, Error *error) {
    ResultFileId id = {stage->directory, stage->run->key, &stage->layout, task_index};
    TaskProvenance provenance;
    stage->reader = result_reader_open(id, &provenance, error);
    if (!stage->reader)
        return false;
    provenance.device[sizeof provenance.device - 1] = '\0';
    const char *device = *provenance.device ? g_intern_string(provenance.device) : nullptr;
    if (device)
        job_record_device(stage->run->job, device);
    log_event(LOG_INFO, "cluster_task_done", LOG_RUN(stage->run), LOG_NUMBER("task", task_index),
              LOG_TEXT("node", provenance.node), LOG_TEXT("kernels", provenance.kernels),
              LOG_TEXT("device", device), LOG_NUMBER("threads", provenance.thread_count),
              LOG_NUMBER("seconds", provenance.seconds));
    return true;
}

static void report_read_error(ClusterStage *stage, const Error *error) {
    g_clear_pointer(&stage->reader, result_reader_free);
    LOCK_GUARD(&stage->run->lock);
    stage->read_error = g_memdup2(error, sizeof *error);
    wake_event_signal(&stage->run->cluster->reconciler_event);
}

// Takes ownership of `chunks`.
static void enqueue_frame(ClusterStage *stage, GPtrArray *chunks) {
    ClusterRun *run = stage->run;
    ImportedFrame *frame = g_new(ImportedFrame, 1);
    *frame = (ImportedFrame){stage->next_chunk, chunks, chunks->len};
    LOCK_GUARD(&run->lock);
    stage->next_chunk += chunks->len;
    g_queue_push_tail(&stage->frames, frame);
    if (run->has_parked_chunk)
        job_wake_all_chunks(run->job);
    run->has_parked_chunk = false;
}

// Returns whether importing `task_index` advances the window far enough for another submission.
static bool enables_submission(const ClusterStage *stage, uint64_t task_index) {
    uint64_t window_size = cluster_stage_get_window_size(stage);
    uint64_t array_size = MAX(window_size / ARRAYS_PER_WINDOW, 1);
    return (task_index + 1) % array_size == 0 &&
           task_index + 1 + window_size < layout_count_tasks(&stage->layout) + array_size;
}

// Returns whether a frame was imported.
static bool import_frame(ClusterStage *stage) {
    if (!can_import_frame(stage))
        return false;
    uint64_t task_index = layout_count_tasks_before(&stage->layout, stage->next_chunk);
    Error error;
    GPtrArray *chunks = nullptr;
    if (stage->reader || open_result(stage, task_index, &error))
        chunks = result_reader_read_frame(stage->reader, stage->next_chunk, &error);
    if (!chunks) {
        if (error.code == ERROR_NOT_FOUND)
            stage->next_poll_time = get_next_poll_time(stage->run->cluster);
        else
            report_read_error(stage, &error);
        return false;
    }
    uint64_t task_end = chunk_range_get_end(layout_get_task_chunks(&stage->layout, task_index));
    bool is_last_frame = stage->next_chunk + chunks->len == task_end;
    if (is_last_frame) {
        g_clear_pointer(&stage->reader, result_reader_free);
        job_request_checkpoint(stage->run->job, task_end);
    }
    enqueue_frame(stage, chunks);
    if (is_last_frame && enables_submission(stage, task_index))
        wake_event_signal(&stage->run->cluster->reconciler_event);
    return true;
}

// Imports at most one frame of every stage. Returns whether any was imported.
static bool import_frames(const GPtrArray *runs) {
    bool has_imported = false;
    for (size_t i = 0; i < runs->len; i++) {
        g_autoptr(GPtrArray) stages = cluster_run_list_stages(runs->pdata[i]);
        for (size_t k = 0; k < stages->len; k++)
            has_imported |= import_frame(stages->pdata[k]);
    }
    return has_imported;
}

void *run_importer(void *argument) {
    Cluster *cluster = argument;
    while (!cluster->is_closing) {
        GPtrArray *runs = cluster_list_runs(cluster);
        bool has_runs = runs->len > 0, has_imported = import_frames(runs);
        g_ptr_array_unref(runs);
        if (!has_imported)
            wake_event_wait(&cluster->importer_event,
                            has_runs ? get_next_poll_time(cluster) : NO_DEADLINE);
    }
    return nullptr;
}
