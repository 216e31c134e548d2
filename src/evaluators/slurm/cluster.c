// The descriptor of the Slurm evaluator: its shared directory, its threads and its list of runs.
#include "evaluators/slurm/cluster.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "evaluators/slurm/importer.h"
#include "evaluators/slurm/reconciler.h"
#include "evaluators/slurm/run.h"

enum { SHUTDOWN_TIMEOUT_SECONDS = 2 }; // for Slurm commands, once the daemon is stopping

static void *configure_cluster(Config *config) {
    ClusterSettings settings;
    if (!cluster_settings_read(config, &settings)) {
        cluster_settings_clear(&settings);
        return nullptr;
    }
    Cluster *cluster = g_new(Cluster, 1);
    *cluster = (Cluster){
        .settings = settings,
        .slurm = {&cluster->settings, NO_DEADLINE},
        .lock_fd = -1,
        .runs = g_ptr_array_new_with_free_func((GDestroyNotify)cluster_run_unref),
        .tracked_jobs = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, nullptr),
    };
    pthread_mutex_init(&cluster->lock, nullptr);
    wake_event_init(&cluster->reconciler_event);
    wake_event_init(&cluster->importer_event);
    return cluster;
}

// Any user with write access could forge a result, and a second daemon would cancel this one's
// tasks as obsolete.
static bool lock_shared_directory(Cluster *cluster, Error *error) {
    const char *directory = cluster->settings.directory;
    struct stat status;
    if (g_mkdir_with_parents(directory, 0700) != 0 || stat(directory, &status) != 0)
        return fail(error, ERROR_STORAGE, "The cluster directory %s cannot be created: %s.",
                    directory, g_strerror(errno));
    if (status.st_mode & (S_IWGRP | S_IWOTH))
        return fail(error, ERROR_STORAGE,
                    "Other users can write to %s. Set `[slurm] folder` to a private subdirectory.",
                    directory);
    g_autofree char *path = g_build_filename(directory, "cluster.lock", nullptr);
    cluster->lock_fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (cluster->lock_fd < 0)
        return fail(error, ERROR_STORAGE, "%s cannot be created: %s.", path, g_strerror(errno));
    // Some cluster file systems are mounted without lock support.
    return flock(cluster->lock_fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK ||
           fail(error, ERROR_CONFLICT, "Another daemon is already using the cluster directory %s.",
                directory);
}

static bool open_cluster(void *self, Service *service, Error *error) {
    Cluster *cluster = self;
    if (!slurm_check_installed(error) || !lock_shared_directory(cluster, error))
        return false;
    cluster->service = service;
    cluster->reconciler_thread = thread_start("estimand-slurm", run_reconciler, cluster);
    cluster->importer_thread = thread_start("estimand-import", run_importer, cluster);
    return true;
}

static bool accepts_plan(const Plan *plan) {
    return plan_get_info(plan)->protocol->evaluator == EVALUATOR_SLURM;
}

static bool start_run(void *self, Job *job, Plan *plan, uint64_t next_chunk, ChunkSource *source,
                      [[maybe_unused]] Error *error) {
    Cluster *cluster = self;
    ClusterRun *run = cluster_run_new(cluster, job, plan, next_chunk);
    *source = cluster_run_get_source(run);
    LOCK_GUARD(&cluster->lock);
    g_ptr_array_add(cluster->runs, run);
    g_hash_table_add(cluster->tracked_jobs, g_memdup2(&(JobId){job_get_id(job)}, sizeof(JobId)));
    return true;
}

// The run's tasks and files remain until the job's end is durable, or its next run has started.
static void stop_run(void *self, void *run, [[maybe_unused]] RunEndReason reason) {
    Cluster *cluster = self;
    ((ClusterRun *)run)->is_stopped = true;
    LOCK_GUARD(&cluster->lock);
    g_ptr_array_remove(cluster->runs, run);
}

static void forget_job(void *self, JobId id) {
    Cluster *cluster = self;
    LOCK_GUARD(&cluster->lock);
    if (g_hash_table_remove(cluster->tracked_jobs, &id))
        wake_event_signal(&cluster->reconciler_event);
}

static void close_cluster(void *self) {
    Cluster *cluster = self;
    if (cluster->service) {
        cluster->slurm.deadline = deadline_from_timeout(SHUTDOWN_TIMEOUT_SECONDS);
        cluster->is_closing = true;
        wake_event_signal(&cluster->reconciler_event);
        wake_event_signal(&cluster->importer_event);
        pthread_join(cluster->reconciler_thread, nullptr);
        pthread_join(cluster->importer_thread, nullptr);
    }
    if (cluster->lock_fd >= 0)
        close(cluster->lock_fd);
    g_hash_table_destroy(cluster->tracked_jobs);
    g_ptr_array_unref(cluster->runs);
    wake_event_clear(&cluster->importer_event);
    wake_event_clear(&cluster->reconciler_event);
    pthread_mutex_destroy(&cluster->lock);
    cluster_settings_clear(&cluster->settings);
    g_free(cluster);
}

const EvaluatorKind cluster_evaluator = {
    .name = "slurm",
    .configure = configure_cluster,
    .open = open_cluster,
    .accepts_plan = accepts_plan,
    .estimate_usage = cluster_run_estimate_usage,
    .start_run = start_run,
    .stop_run = stop_run,
    .forget_job = forget_job,
    .close = close_cluster,
};
