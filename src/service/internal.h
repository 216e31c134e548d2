// The components of the service, for its own files. A job passes through them in this order:
//
//     admission.c or recovery.c -> scheduler.c -> run.c -> job.c -> commit_queue.c
//
// There is no service-wide lock: each component protects its own state. A job's lock is taken
// before those of the components, and no lock is held across a completion.
#pragma once

#include "base/log.h"
#include "engine/device/devices.h"
#include "service/commit_queue.h"
#include "service/evaluator_set.h"
#include "service/job_table.h"
#include "service/quotas.h"
#include "service/service.h"
#include "service/sweep_runner.h"
#include "service/task_pool.h"

struct Service {
    // Set by service_new.
    Limits limits;
    unsigned worker_count; // 0 for one on each CPU
    uint64_t memory_bytes, max_dataset_bytes;
    DeviceOptions device_options;
    EvaluatorSet *evaluators;
    Quotas *quotas;
    JobTable *jobs;
    SweepRunner *sweeps;

    // Set by service_open.
    int lock_fd; // of the data directory
    Store *store;
    Pool *pool;
    const DeviceCounters *device_counters; // owned by `pool`
    TaskPool *task_pools[TASK_KIND_COUNT];
    MemoryBudget *memory;
    WaiterList *waiters;
    CommitContext commits;

    atomic_bool is_stopping;

    // Counters since the start.
    atomic_uint_fast64_t accepted_count, ended_counts[JOB_CANCELLED + 1], evaluation_count;
};

#define LOG_JOB(id) LOG_TEXT("job", job_id_to_text(id).text)

static inline bool fail_job_not_found(JobId id, Error *error) {
    return fail(error, ERROR_NOT_FOUND, "There is no job %s.", job_id_to_text(id).text);
}

// The implementation of service_submit_task, for the files that service.c calls.
static inline bool try_submit_task(Service *service, TaskKind kind, OwnerId owner,
                                   void (*run)(void *context), void *context) {
    return !service->is_stopping &&
           task_pool_submit(service->task_pools[kind], owner, run, context);
}

// Counts and logs that the job `id` has ended durably in `state`, and wakes the polls for events.
static inline void record_job_end(Service *service, JobId id, JobState state) {
    service->ended_counts[state]++;
    waiter_list_expire(service->waiters, ANY_JOB);
    log_event(LOG_INFO, "job_ended", LOG_JOB(id), LOG_TEXT("state", job_state_names[state]));
}
