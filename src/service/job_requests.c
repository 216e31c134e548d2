// Requests that address an unfinished job by its id: its status, long polls and cancellation.
#include "service/job.h"

bool service_job_is_unfinished(Service *service, JobId id) {
    g_autoptr(Job) job = job_table_find(service->jobs, id);
    return job;
}

bool service_get_job_status(Service *service, JobId id, Arena *arena, JobStatus *status) {
    g_autoptr(Job) job = job_table_find(service->jobs, id);
    if (job)
        *status = job_get_status(job, arena);
    return job;
}

void service_wait_for_job(Service *service, JobId id, double seconds, JobWaiter *waiter) {
    g_autoptr(Job) job = job_table_find(service->jobs, id);
    if (!job || !job_add_waiter(job, waiter, JOB_EVENT_ENDED, deadline_from_timeout(seconds)))
        completion_invoke(waiter->done, nullptr);
}

void service_cancel_job(Service *service, JobId id, JobWaiter *waiter) {
    g_autoptr(Job) job = job_table_find(service->jobs, id);
    if (job && job_add_waiter(job, waiter, JOB_EVENT_COMMIT_FAILED, NO_DEADLINE)) {
        job_cancel(job);
        return;
    }
    Error error;
    fail_stopping(&error);
    completion_invoke(waiter->done, job && service->is_stopping ? &error : nullptr);
}
