// Names a stage, sizes its tasks, and writes its manifest.
#include "evaluators/slurm/stage.h"

#include <errno.h>
#include <math.h>
#include <time.h>

#include "evaluators/slurm/dataset_files.h"

enum {
    TASK_OVERHEAD_SECONDS = 3, // Slurm's start latency, with its default batch_sched_delay
    FRAMES_PER_THREAD = 64,    // so that a task's threads finish at about the same time
};

ClusterStage *cluster_stage_new(ClusterRun *run, StageSpan span) {
    ClusterStage *stage = g_new(ClusterStage, 1);
    char *name = g_strdup_printf("%s%" PRIu64, run->stage_name_prefix, span.first);
    *stage = (ClusterStage){
        .run = run,
        .span = span,
        .name = name,
        .directory = g_build_filename(run->cluster->settings.directory, name, nullptr),
        .next_chunk = MAX(span.first, run->first_needed_chunk),
        .tasks = g_array_new(false, true, sizeof(ClusterTask)),
        .max_submission_size = run->cluster->settings.max_queued_tasks,
        .has_started = run->first_needed_chunk > 0,
    };
    return stage;
}

void imported_frame_free(ImportedFrame *frame) {
    g_ptr_array_unref(frame->chunks);
    g_free(frame);
}

void cluster_stage_free(ClusterStage *stage) {
    g_queue_clear_full(&stage->frames, (GDestroyNotify)imported_frame_free);
    result_reader_free(stage->reader);
    g_array_unref(stage->tasks);
    g_free(stage->read_error);
    g_free(stage->directory);
    g_free(stage->name);
    g_free(stage);
}

JobId cluster_stage_parse_job_id(const char *name) {
    if (!g_regex_match_simple("^[0-9a-z]+-[0-9a-f]{16}-[0-9]+$", name, 0, 0))
        return 0;
    g_autofree char *id = g_strndup(name, strcspn(name, "-"));
    return job_id_parse(id);
}

static double get_thread_cpu_seconds() {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

// Returns the CPU seconds of the stage's first chunk, and sets `encoded_bytes` to its size. The
// model's cost estimate assumes the fastest kernels and no slow path in a solver, and a task that
// is much longer than planned would exceed its time limit.
static double measure_chunk(const ClusterStage *stage, uint64_t *encoded_bytes) {
    g_autoptr(Workspace) workspace = workspace_new(stage->run->plan);
    g_autoptr(Chunk) warm_up = chunk_run(workspace, stage->span.first, nullptr, nullptr);
    g_autoptr(GBytes) encoded = chunk_encode(warm_up);
    *encoded_bytes = g_bytes_get_size(encoded);
    double start = get_thread_cpu_seconds();
    chunk_free(chunk_run(workspace, stage->span.first, nullptr, nullptr));
    return get_thread_cpu_seconds() - start;
}

// Returns the task count for work that would take one task `seconds` and produce `bytes`. It is a
// multiple of the parallelism, which is `slot_count` unless overhead would then dominate. More
// rounds of tasks balance unequal nodes and lose less work in a failure, but each adds the
// overhead, so their number grows as the square root of the time.
static double choose_task_count(const ClusterSettings *settings, double seconds, double bytes,
                                double slot_count) {
    double min_task_seconds =
        fmin(sqrt(seconds * TASK_OVERHEAD_SECONDS), 10 * TASK_OVERHEAD_SECONDS);
    double parallelism = fmax(1, fmin(floor(seconds / min_task_seconds), slot_count));
    double round_count = fmax(1, floor(sqrt(seconds / parallelism / (4 * TASK_OVERHEAD_SECONDS))));
    double min_task_count =
        fmax(seconds / (double)settings->task_seconds, bytes / (double)settings->task_bytes);
    return parallelism * fmax(round_count, ceil(min_task_count / parallelism));
}

static void set_layout(ClusterStage *stage, TaskLayout layout) {
    stage->layout = layout;
    stage->first_task = layout_count_tasks_before(&layout, stage->next_chunk);
    stage->has_layout = true;
    wake_event_signal(&stage->run->cluster->importer_event);
}

void cluster_stage_choose_layout(ClusterStage *stage, uint64_t slot_count) {
    const ClusterSettings *settings = &stage->run->cluster->settings;
    TaskLayout layout = {.chunks = {stage->span.first, stage->span.count}};
    double chunk_count = (double)stage->span.count;
    double core_seconds =
        fmax(stage->span.core_seconds, chunk_count * measure_chunk(stage, &layout.chunk_bytes));
    double task_count = choose_task_count(
        settings, core_seconds / (double)settings->cpus_per_task,
        chunk_count * (double)layout.chunk_bytes,
        (double)MIN(slot_count ? slot_count : UINT64_MAX, settings->max_queued_tasks));
    layout.chunks_per_task = (uint64_t)ceil(chunk_count / task_count);
    uint64_t chunks_per_frame =
        MIN(TARGET_FRAME_BYTES / layout.chunk_bytes,
            layout.chunks_per_task / FRAMES_PER_THREAD / settings->cpus_per_task);
    layout.chunks_per_frame = MAX(chunks_per_frame, 1);
    set_layout(stage, layout);
}

void cluster_stage_restore_layout(ClusterStage *stage) {
    TaskManifest manifest;
    Error error;
    if (manifest_read(stage->directory, &manifest, &error) &&
        manifest.layout.chunks.first == stage->span.first &&
        manifest.layout.chunks.count == stage->span.count)
        set_layout(stage, manifest.layout);
}

bool cluster_stage_write_manifest(const ClusterStage *stage, Error *error) {
    const ClusterRun *run = stage->run;
    if (g_mkdir_with_parents(stage->directory, 0700) != 0)
        return fail(error, ERROR_STORAGE, "%s cannot be created: %s.", stage->directory,
                    g_strerror(errno));
    g_autoptr(GBytes) manifest = manifest_to_json(
        &(TaskManifest){run->fingerprint, *plan_get_info(run->plan)->limits, stage->layout});
    return dataset_files_write(stage->directory, plan_get_info(run->plan)->protocol, error) &&
           shared_file_write(stage->directory, PROTOCOL_FILE, run->protocol, error) &&
           shared_file_write(stage->directory, MANIFEST_FILE, manifest, error);
}

uint64_t cluster_stage_get_window_size(const ClusterStage *stage) {
    const ClusterSettings *settings = &stage->run->cluster->settings;
    uint64_t max_result_count =
        settings->max_directory_bytes / stage->layout.chunk_bytes / stage->layout.chunks_per_task;
    return CLAMP(max_result_count, 1, settings->max_queued_tasks);
}
