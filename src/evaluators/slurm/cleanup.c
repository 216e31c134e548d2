// Finds obsolete stages in the shared directory and in Slurm's queue. A directory is deleted only
// after its tasks have ended, so that a later daemon still finds them.
#include "evaluators/slurm/cleanup.h"

#include <unistd.h>

#include "evaluators/slurm/stage.h"

static void remove_directory(const char *path) {
    g_autoptr(GDir) directory = g_dir_open(path, 0, nullptr);
    for (const char *name; directory && (name = g_dir_read_name(directory));) {
        g_autofree char *file_path = g_build_filename(path, name, nullptr);
        unlink(file_path);
    }
    rmdir(path);
}

// Returns whether any of `rows`, which may be null, had not ended.
static bool cancel_arrays(const Cluster *cluster, const char *stage_name, const GArray *rows) {
    g_autoptr(GHashTable) array_ids = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (size_t i = 0; rows && i < rows->len; i++) {
        QueueRow *row = &g_array_index(rows, QueueRow, i);
        if (queue_row_has_ended(row) || !g_hash_table_add(array_ids, &row->id.array_id))
            continue;
        Error error;
        bool is_cancelled = slurm_cancel_array(&cluster->slurm, row->id.array_id, &error);
        log_event(is_cancelled ? LOG_INFO : LOG_WARNING, "cluster_cancel",
                  LOG_TEXT("job", job_id_to_text(cluster_stage_parse_job_id(stage_name)).text),
                  LOG_NUMBER("array", row->id.array_id),
                  LOG_TEXT("detail", is_cancelled ? nullptr : error.detail));
    }
    return g_hash_table_size(array_ids) > 0;
}

GHashTable *cleanup_list_stage_directories(const Cluster *cluster) {
    GHashTable *names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    g_autoptr(GDir) directory = g_dir_open(cluster->settings.directory, 0, nullptr);
    for (const char *name; directory && (name = g_dir_read_name(directory));)
        if (cluster_stage_parse_job_id(name))
            g_hash_table_add(names, g_strdup(name));
    return names;
}

// A stage whose directory was deleted externally may still have tasks in the queue.
static void add_queued_stage(void *stage_name, void *value, void *stage_names) {
    const GArray *rows = value;
    bool is_queued = false;
    for (size_t i = 0; i < rows->len && !is_queued; i++)
        is_queued = !queue_row_has_ended(&g_array_index(rows, QueueRow, i));
    if (is_queued && cluster_stage_parse_job_id(stage_name))
        g_hash_table_add(stage_names, g_strdup(stage_name));
}

// Reads the store, because recovery may not have reached the job yet. A read error gives false.
static bool has_job_ended(const Cluster *cluster, JobId id) {
    g_autoptr(Arena) arena = arena_new();
    JobRecord job;
    Error error;
    return service_get_job_metadata(cluster->service, id, arena, &job, &error)
               ? job_state_has_ended(job.completion.state)
               : error.code == ERROR_NOT_FOUND;
}

static void set_job_tracked(Cluster *cluster, JobId id, bool is_tracked) {
    LOCK_GUARD(&cluster->lock);
    if (is_tracked)
        g_hash_table_add(cluster->tracked_jobs, g_memdup2(&id, sizeof id));
    else
        g_hash_table_remove(cluster->tracked_jobs, &id);
}

// A stage is obsolete if its job has ended, or if it belongs to an earlier run of the job: its
// pilot, or a run under another numerics version.
static bool is_stage_obsolete(Cluster *cluster, const char *stage_name, const GPtrArray *runs) {
    JobId id = cluster_stage_parse_job_id(stage_name);
    for (size_t i = runs->len; i-- > 0;) {
        const ClusterRun *run = runs->pdata[i];
        if (job_get_id(run->job) == id && !run->is_stopped)
            return !g_str_has_prefix(stage_name, run->stage_name_prefix);
    }
    set_job_tracked(cluster, id, true); // before the read, so that a concurrent end is signaled
    bool has_ended = has_job_ended(cluster, id);
    if (has_ended)
        set_job_tracked(cluster, id, false);
    return has_ended;
}

bool cleanup_remove_obsolete_stages(Cluster *cluster, GHashTable *queue, const GPtrArray *runs) {
    g_autoptr(GHashTable) names = cleanup_list_stage_directories(cluster);
    g_hash_table_foreach(queue, add_queued_stage, names);
    bool has_remaining_stage = false;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, names);
    for (void *name; g_hash_table_iter_next(&iterator, &name, nullptr);) {
        if (!is_stage_obsolete(cluster, name, runs))
            continue;
        g_autofree char *path = g_build_filename(cluster->settings.directory, name, nullptr);
        if (cancel_arrays(cluster, name, g_hash_table_lookup(queue, name)))
            has_remaining_stage = true;
        else
            remove_directory(path);
    }
    return has_remaining_stage;
}
