// Writes the service's metrics.
#include "service/metrics.h"

#include "base/text.h"
#include "service/data_directory.h"
#include "service/job.h"

void metric_write_description(GString *out, const char *name, const char *type, const char *help) {
    g_string_append_printf(out, "# HELP estimand_%s %s\n# TYPE estimand_%s %s\n", name, help, name,
                           type);
}

void metric_write_sample(GString *out, const char *name, const char *label, const char *label_value,
                         double value) {
    g_string_append_printf(out, "estimand_%s", name);
    if (label)
        g_string_append_printf(out, "{%s=\"%s\"}", label, label_value);
    g_string_append_printf(out, " %s\n", text_number(value).text);
}

void metric_write(GString *out, const char *name, const char *type, const char *help,
                  double value) {
    metric_write_description(out, name, type, help);
    metric_write_sample(out, name, nullptr, nullptr, value);
}

static void write_job_metrics(Service *service, GString *out) {
    size_t counts[JOB_DONE] = {};
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GPtrArray) jobs = job_table_list(service->jobs);
    for (size_t i = 0; i < jobs->len; i++)
        counts[job_get_status(jobs->pdata[i], arena).started_at ? JOB_RUNNING : JOB_QUEUED]++;
    metric_write_description(out, "jobs", "gauge", "Unfinished jobs.");
    for (JobState state = JOB_QUEUED; state < JOB_DONE; state++)
        metric_write_sample(out, "jobs", "state", job_state_names[state], counts[state]);
    metric_write(out, "jobs_stalled", "gauge", "Jobs that are blocked because a write failed.",
                 service->commits.failing_queue_count);
    metric_write(out, "jobs_accepted_total", "counter", "Jobs accepted.", service->accepted_count);
    metric_write_description(out, "jobs_ended_total", "counter", "Jobs ended.");
    for (JobState state = JOB_DONE; state <= JOB_CANCELLED; state++)
        metric_write_sample(out, "jobs_ended_total", "state", job_state_names[state],
                            service->ended_counts[state]);
    metric_write(out, "long_polls", "gauge", "Requests that wait for a job's end.",
                 waiter_list_count_requests(service->waiters));
    metric_write(out, "disk_reserved_bytes", "gauge", "Disk reserved for jobs and not yet written.",
                 quotas_get_reserved_disk_bytes(service->quotas));
}

static void write_memory_metrics(Service *service, GString *out) {
    static const char *const kind_names[MEMORY_KIND_COUNT] = {
        [MEMORY_REQUEST] = "request", [MEMORY_JOB] = "job", [MEMORY_COMPILE] = "compile"};
    metric_write(out, "memory_budget_bytes", "gauge", "The memory budget.", service->memory_bytes);
    metric_write_description(out, "memory_reserved_bytes", "gauge", "Memory that is reserved.");
    for (MemoryKind kind = 0; kind < MEMORY_KIND_COUNT; kind++)
        metric_write_sample(out, "memory_reserved_bytes", "kind", kind_names[kind],
                            memory_budget_get_usage(service->memory, kind).reserved_bytes);
    metric_write_description(out, "memory_waiters", "gauge", "Reservations that wait for memory.");
    for (MemoryKind kind = 0; kind < MEMORY_KIND_COUNT; kind++)
        metric_write_sample(out, "memory_waiters", "kind", kind_names[kind],
                            memory_budget_get_usage(service->memory, kind).waiting_count);
}

static void write_store_metrics(Service *service, GString *out) {
    StoreCounters counters = store_get_counters(service->store);
    metric_write(out, "commits_total", "counter", "Transactions committed.", counters.commits);
    metric_write(out, "writes_total", "counter", "Writes in those transactions.", counters.writes);
    metric_write(out, "failed_writes_total", "counter", "Writes that failed.",
                 counters.failed_writes);
    metric_write(out, "unsaved_bytes", "gauge", "Units and checkpoints not yet committed.",
                 service->commits.pending_bytes);
    metric_write(out, "disk_free_bytes", "gauge", "Free space on the data directory's file system.",
                 data_directory_get_free_bytes(service->lock_fd));
    Error error;
    metric_write(out, "database_corrupt", "gauge", "1 once corruption has been detected.",
                 !store_check_health(service->store, &error));
    Db *db = store_begin_read(service->store);
    StoreSize size = store_get_size(db);
    if (store_end_read(service->store, db, &error))
        metric_write(out, "database_bytes", "gauge", "The size of the database.", size.bytes);
}

static void write_device_metrics(const DeviceCounters *counters, GString *out) {
    metric_write(out, "devices", "gauge", "Devices that are open.", counters->ready_count);
    metric_write(out, "device_evaluations_total", "counter", "Evaluations computed on devices.",
                 counters->evaluation_count);
    metric_write(out, "device_recomputed_blocks_total", "counter",
                 "Blocks of devices that the CPU computed again.",
                 counters->recomputed_block_count);
    metric_write(out, "device_compilations_total", "counter", "Programs compiled for devices.",
                 counters->compilation_count);
    metric_write(out, "device_cache_hits_total", "counter", "Programs that were already compiled.",
                 counters->cache_hit_count);
    metric_write_description(out, "device_faults_total", "counter", "Faults of devices.");
    for (DeviceFaultKind kind = FAULT_NONE + 1; kind < FAULT_KIND_COUNT; kind++)
        metric_write_sample(out, "device_faults_total", "fault", device_fault_get_name(kind),
                            counters->fault_counts[kind]);
}

void service_write_metrics(Service *service, GString *out) {
    metric_write_description(out, "build_info", "gauge", "The release.");
    metric_write_sample(out, "build_info", "version", ESTIMAND_VERSION, 1);
    metric_write(out, "workers", "gauge", "Worker threads.", pool_get_worker_count(service->pool));
    metric_write(out, "workers_busy", "gauge", "Workers that are computing.",
                 pool_count_busy_workers(service->pool));
    metric_write(out, "evaluations_total", "counter", "Evaluations merged.",
                 service->evaluation_count);
    write_job_metrics(service, out);
    write_memory_metrics(service, out);
    write_store_metrics(service, out);
    write_device_metrics(service->device_counters, out);
}
