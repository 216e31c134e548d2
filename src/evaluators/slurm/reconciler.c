// The reconciliation loop. Every `poll_seconds` it reads Slurm's queue once for all jobs, removes
// obsolete stages, and reconciles the tasks of the others.
#include "evaluators/slurm/reconciler.h"

#include "evaluators/slurm/cleanup.h"
#include "evaluators/slurm/run.h"
#include "evaluators/slurm/stage.h"
#include "evaluators/slurm/tasks.h"

enum { MIN_INTERVAL_MICROSECONDS = 100000 }; // limits the request rate at Slurm's controller

// The steps that need no controller, so that results are imported even while it is unreachable.
static void prepare_stages(ClusterRun *run) {
    g_autoptr(GPtrArray) stages = cluster_run_list_stages(run);
    for (size_t i = 0; i < stages->len; i++) {
        ClusterStage *stage = stages->pdata[i];
        if (!stage->has_layout)
            cluster_stage_restore_layout(stage);
        tasks_discard_unreadable_result(stage);
    }
}

static void reconcile_run(ClusterRun *run, GHashTable *queue, SubmissionState *submission) {
    g_autoptr(GPtrArray) stages = cluster_run_list_stages(run);
    g_autofree char *wait_reason = nullptr;
    for (size_t i = 0; i < stages->len && !run->is_stopped; i++) {
        ClusterStage *stage = stages->pdata[i];
        if (!stage->has_layout) // it may have been created after prepare_stages
            cluster_stage_restore_layout(stage);
        if (!stage->has_layout)
            cluster_stage_choose_layout(stage, slurm_count_task_slots(&run->cluster->slurm));
        Error error;
        const GArray *rows = g_hash_table_lookup(queue, stage->name);
        if (!tasks_reconcile(stage, rows, submission, &error) && !wait_reason)
            wait_reason = g_strdup(error.detail);
    }
    if (!run->is_stopped)
        job_set_wait_reason(run->job, wait_reason);
}

// While the controller is unreachable, for however long, no task changes state.
static void report_unreachable(const GPtrArray *runs, const Error *error) {
    g_autofree char *wait_reason = g_strconcat("Slurm does not answer. ", error->detail, nullptr);
    log_event(LOG_WARNING, "cluster_unreachable", LOG_TEXT("detail", error->detail));
    for (size_t i = 0; i < runs->len; i++) {
        const ClusterRun *run = runs->pdata[i];
        if (!run->is_stopped)
            job_set_wait_reason(run->job, wait_reason);
    }
}

// Returns whether another reconciliation is required after the poll interval.
static bool reconcile_once(Cluster *cluster) {
    g_autoptr(GPtrArray) runs = cluster_list_runs(cluster);
    for (size_t i = 0; i < runs->len; i++)
        prepare_stages(runs->pdata[i]);
    g_autoptr(Arena) arena = arena_new();
    Error error;
    GHashTable *queue = slurm_read_queue(&cluster->slurm, arena, &error);
    if (!queue) {
        report_unreachable(runs, &error);
        return true;
    }
    bool has_obsolete_stage = cleanup_remove_obsolete_stages(cluster, queue, runs);
    SubmissionState submission = {};
    for (size_t i = 0; i < runs->len; i++)
        reconcile_run(runs->pdata[i], queue, &submission);
    return has_obsolete_stage || runs->len > 0;
}

// A daemon with no cluster jobs runs no Slurm command.
static bool has_pending_work(Cluster *cluster) {
    g_autoptr(GPtrArray) runs = cluster_list_runs(cluster);
    g_autoptr(GHashTable) directories = cleanup_list_stage_directories(cluster);
    return runs->len > 0 || g_hash_table_size(directories) > 0;
}

void *run_reconciler(void *argument) {
    Cluster *cluster = argument;
    for (bool is_polling = false, is_last_iteration = false; !is_last_iteration;) {
        // One more iteration cancels the tasks of a job that has just ended.
        is_last_iteration = cluster->is_closing;
        is_polling = (is_polling || has_pending_work(cluster)) && reconcile_once(cluster);
        if (!cluster->is_closing) {
            Deadline next_poll_time = deadline_from_timeout(cluster->settings.poll_seconds);
            g_usleep(MIN_INTERVAL_MICROSECONDS);
            wake_event_wait(&cluster->reconciler_event, is_polling ? next_poll_time : NO_DEADLINE);
        }
    }
    return nullptr;
}
