// Creates the service's components, and stops them in order.
#include <unistd.h>

#include "service/data_directory.h"
#include "service/datasets.h"
#include "service/recovery.h"

enum {
    DEFAULT_MEMORY_BYTES = 1 << 30,
    DEFAULT_DATASET_BYTES = 1 << 30,
    MAX_WORKER_COUNT = 4096,
    MAX_TIMEOUT_SECONDS = 86400
};

static const struct {
    const char *thread_name;
    unsigned thread_count, max_threads_per_owner;
} TASK_POOL_SIZES[TASK_KIND_COUNT] = {
    [TASK_READ] = {"estimand-read", 8, 4},
    [TASK_SHORT] = {"estimand-short", 8, 2},
    [TASK_LONG] = {"estimand-long", 6, 2},
};

static void read_limit(Config *config, const char *key, uint64_t *limit, uint64_t max_value) {
    *limit = config_get_count(config, "limits", key, *limit, max_value);
}

static Limits read_limits(Config *config) {
    Limits limits = DEFAULT_LIMITS;
    // SQLite stores no text over 1 GB, and the engine counts the next four in 32 bits.
    read_limit(config, "body_bytes", &limits.body_bytes, 128 << 20);
    read_limit(config, "dimension", &limits.dimension, 1 << 24);
    read_limit(config, "net_points", &limits.net_points, UINT64_C(1) << 32);
    read_limit(config, "outputs", &limits.outputs, 1 << 20);
    read_limit(config, "steps", &limits.steps, 1 << 28);
    read_limit(config, "unit_bytes", &limits.unit_bytes, MAX_CONFIG_COUNT);
    read_limit(config, "work_seconds", &limits.work_seconds, MAX_CONFIG_COUNT);
    read_limit(config, "cluster_seconds", &limits.cluster_seconds, MAX_CONFIG_COUNT);
    return limits;
}

static void read_timeout(Config *config, const char *key, double *seconds) {
    *seconds =
        (double)config_get_count(config, "server", key, (uint64_t)*seconds, MAX_TIMEOUT_SECONDS);
}

static DeviceOptions read_device_options(Config *config) {
    DeviceOptions options = DEFAULT_DEVICE_OPTIONS;
    options.choice =
        config_get_choice(config, "server", "device", device_choice_names, DEVICE_CHOICE_AUTO);
    read_timeout(config, "device_compile_seconds", &options.compile_timeout_seconds);
    read_timeout(config, "device_launch_seconds", &options.launch_timeout_seconds);
    return options;
}

Service *service_new(Config *config, const EvaluatorKind *const *kinds) {
    Service *service = g_new0(Service, 1);
    service->limits = read_limits(config);
    service->worker_count = config_get_count(config, "server", "workers", 0, MAX_WORKER_COUNT);
    service->memory_bytes =
        config_get_count(config, "server", "memory_bytes", DEFAULT_MEMORY_BYTES, MAX_CONFIG_COUNT);
    service->max_dataset_bytes = config_get_count(config, "limits", "dataset_bytes",
                                                  DEFAULT_DATASET_BYTES, MAX_CONFIG_COUNT);
    service->device_options = read_device_options(config);
    service->quotas = quotas_new(config);
    service->evaluators = evaluator_set_new(kinds, config);
    service->jobs = job_table_new(job_ref, job_unref);
    service->sweeps = sweep_runner_new(service);
    service->lock_fd = -1;
    return service;
}

static void start_threads(Service *service) {
    service->pool = pool_new(service->worker_count);
    service->device_counters = pool_add_devices(service->pool, &service->device_options);
    for (TaskKind kind = 0; kind < TASK_KIND_COUNT; kind++)
        service->task_pools[kind] =
            task_pool_new(TASK_POOL_SIZES[kind].thread_name, TASK_POOL_SIZES[kind].thread_count,
                          TASK_POOL_SIZES[kind].max_threads_per_owner);
    service->memory = memory_budget_new(service->memory_bytes);
    service->waiters = waiter_list_new();
    service->commits.store = service->store;
    service->commits.timers = service->waiters;
    service->commits.max_pending_bytes = memory_budget_divide(service->memory_bytes).commit_bytes;
}

bool service_open(Service *service, const char *directory, Error *error) {
    service->lock_fd = data_directory_lock(directory, error);
    if (service->lock_fd < 0)
        return false;
    service->store = data_directory_open_store(directory, error);
    if (!service->store || !quotas_load(service->quotas, service->store, error) ||
        !service_discard_uploads(service, error))
        return false;
    start_threads(service);
    return evaluator_set_open(service->evaluators, service, error) &&
           recovery_start(service, error) && sweep_runner_recover(service->sweeps, error);
}

void service_begin_stop(Service *service) {
    service->is_stopping = true;
    if (!service->pool)
        return;
    memory_budget_begin_stop(service->memory);
    waiter_list_stop(service->waiters);
}

static void write_nothing([[maybe_unused]] Db *db, [[maybe_unused]] void *context) {}

// Runs are started by tasks and by completions. Those that began before `is_stopping` was set are
// waited for, and later ones start nothing, so no run enters the pool while it is freed.
static void stop_threads(Service *service) {
    for (TaskKind kind = 0; kind < TASK_KIND_COUNT; kind++)
        task_pool_stop(service->task_pools[kind]);
    // Only a barrier, since the queue may never be empty while jobs run.
    store_write_and_wait(service->store, write_nothing, nullptr, &(Error){});
    memory_budget_flush(service->memory);
    pool_free(service->pool);
    memory_budget_flush(service->memory);
    store_flush(service->store);
}

void service_free(Service *service) {
    if (!service)
        return;
    service_begin_stop(service);
    if (service->pool)
        stop_threads(service);
    evaluator_set_free(service->evaluators);
    store_close(service->store);
    if (service->lock_fd >= 0)
        close(service->lock_fd);
    sweep_runner_free(service->sweeps);
    job_table_free(service->jobs);
    quotas_free(service->quotas);
    waiter_list_free(service->waiters);
    memory_budget_free(service->memory);
    for (TaskKind kind = 0; kind < TASK_KIND_COUNT; kind++)
        task_pool_free(service->task_pools[kind]);
    g_free(service);
}

bool service_is_stopping(Service *service) {
    return service->is_stopping;
}

Store *service_get_store(Service *service) {
    return service->store;
}

MemoryBudget *service_get_memory_budget(Service *service) {
    return service->memory;
}

const Limits *service_get_limits(const Service *service) {
    return &service->limits;
}

void *service_get_evaluator(Service *service, const EvaluatorKind *kind) {
    return evaluator_set_get_instance(service->evaluators, kind);
}

bool service_submit_task(Service *service, TaskKind kind, OwnerId owner, void (*run)(void *context),
                         void *context) {
    return try_submit_task(service, kind, owner, run, context);
}
