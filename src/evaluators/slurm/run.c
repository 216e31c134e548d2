// The lifetime of a cluster run, and the transfer of imported chunks to the pool.
#include "evaluators/slurm/run.h"

#include "evaluators/slurm/stage.h"
#include "json/spec_json.h"

enum {
    // Limits on the chunks that the pool decodes ahead of its merges.
    MAX_WINDOW_CHUNKS = 64,
    WINDOW_BYTES = 16 << 20,
    // A pilot runs many small stages in sequence. The daemon computes a stage itself if it is
    // shorter than `task_seconds` by this factor, because queueing would dominate its time.
    LOCAL_STAGE_DIVISOR = 60,
};

ClusterRun *cluster_run_new(Cluster *cluster, Job *job, Plan *plan, uint64_t next_chunk) {
    ClusterRun *run = g_new(ClusterRun, 1);
    *run = (ClusterRun){
        .cluster = cluster,
        .reference_count = 1,
        .job = job_ref(job),
        .plan = plan_ref(plan),
        .protocol = protocol_to_json(plan_get_info(plan)->protocol),
        .fingerprint = fingerprint_compute(plan),
        .first_needed_chunk = next_chunk,
        .stages = g_ptr_array_new_with_free_func((GDestroyNotify)cluster_stage_free),
    };
    run->key = manifest_compute_key(run->protocol, &run->fingerprint);
    run->stage_name_prefix =
        g_strdup_printf("%s-%016" PRIx64 "-", job_id_to_text(job_get_id(job)).text, run->key);
    pthread_mutex_init(&run->lock, nullptr);
    return run;
}

void cluster_run_unref(ClusterRun *run) {
    if (--run->reference_count > 0)
        return;
    g_ptr_array_unref(run->stages);
    pthread_mutex_destroy(&run->lock);
    g_free(run->stage_name_prefix);
    g_bytes_unref(run->protocol);
    plan_unref(run->plan);
    job_unref(run->job);
    g_free(run);
}

GPtrArray *cluster_list_runs(Cluster *cluster) {
    LOCK_GUARD(&cluster->lock);
    GPtrArray *runs = g_ptr_array_new_full(cluster->runs->len, (GDestroyNotify)cluster_run_unref);
    for (size_t i = 0; i < cluster->runs->len; i++) {
        ClusterRun *run = cluster->runs->pdata[i];
        run->reference_count++;
        g_ptr_array_add(runs, run);
    }
    return runs;
}

GPtrArray *cluster_run_list_stages(ClusterRun *run) {
    GPtrArray *stages = g_ptr_array_new();
    LOCK_GUARD(&run->lock);
    g_ptr_array_extend(stages, run->stages, nullptr, nullptr);
    return stages;
}

// A stage is created when the pool first requests one of its chunks. Requires the run's lock.
static ClusterStage *find_or_create_stage(ClusterRun *run, StageSpan span) {
    for (size_t i = run->stages->len; i-- > 0;) {
        ClusterStage *stage = run->stages->pdata[i];
        if (stage->span.first == span.first)
            return stage;
    }
    ClusterStage *stage = cluster_stage_new(run, span);
    g_ptr_array_add(run->stages, stage);
    wake_event_signal(&run->cluster->reconciler_event);
    return stage;
}

// Returns the encoded chunk `index`, which the caller owns, or null if it has not been imported.
static GBytes *take_chunk(ClusterRun *run, StageSpan span, uint64_t index) {
    LOCK_GUARD(&run->lock);
    ClusterStage *stage = find_or_create_stage(run, span);
    for (GList *link = stage->frames.head; link; link = link->next) {
        ImportedFrame *frame = link->data;
        if (index - frame->first_chunk >= frame->chunks->len)
            continue;
        GBytes *bytes = g_steal_pointer(&frame->chunks->pdata[index - frame->first_chunk]);
        if (--frame->remaining_count == 0) {
            imported_frame_free(frame);
            g_queue_delete_link(&stage->frames, link);
            wake_event_signal(&run->cluster->importer_event);
        }
        return bytes;
    }
    run->has_parked_chunk = true;
    return nullptr;
}

static Chunk *produce_chunk(void *context, Workspace *workspace, uint64_t index,
                            const atomic_bool *stop) {
    ClusterRun *run = context;
    StageSpan span = chunk_get_stage_span(run->plan, index);
    if (plan_get_info(run->plan)->is_tuning &&
        span.core_seconds * LOCAL_STAGE_DIVISOR < (double)run->cluster->settings.task_seconds)
        return chunk_run(workspace, index, nullptr, stop);
    g_autoptr(GBytes) bytes = take_chunk(run, span, index);
    if (!bytes)
        return nullptr;
    Error error;
    Chunk *chunk = chunk_decode(run->plan, index, bytes, &error);
    if (!chunk) { // its checksum was valid, so another attempt would produce the same bytes
        error.code = ERROR_CLUSTER_TASK_FAILED;
        error_append(&error, " The nodes may run a different build of Estimand than the daemon.");
        job_fail(run->job, &error);
    }
    return chunk;
}

static size_t get_window_size(const Plan *plan) {
    return CLAMP(WINDOW_BYTES / MAX(plan_estimate_memory(plan).chunk_bytes, 1), 2,
                 MAX_WINDOW_CHUNKS);
}

ChunkSource cluster_run_get_source(ClusterRun *run) {
    return (ChunkSource){produce_chunk, run, get_window_size(run->plan)};
}

// A chunk in the window may be both decoded and part of a frame. Only one stage extends beyond the
// window, and it has at most MAX_IMPORTED_FRAMES frames. The reconciler needs one workspace.
EvaluatorUsage cluster_run_estimate_usage(const Plan *plan) {
    PlanMemory memory = plan_estimate_memory(plan);
    uint64_t window_bytes = 2 * get_window_size(plan) * memory.chunk_bytes;
    uint64_t frame_bytes = MAX_IMPORTED_FRAMES * MAX(TARGET_FRAME_BYTES, memory.chunk_bytes);
    double all_chunk_bytes = 2.0 * (double)plan_get_info(plan)->chunks * (double)memory.chunk_bytes;
    return (EvaluatorUsage){
        .memory_bytes = memory.workspace_bytes +
                        (uint64_t)MIN((double)(window_bytes + frame_bytes), all_chunk_bytes),
    };
}
