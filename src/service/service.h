// The service: the jobs of many owners, from submission to their terminal state. All functions are
// thread-safe, except those that create, open, stop or free it. One that "may block" must be called
// from a task, never from a network thread.
#pragma once

#include "service/config.h"
#include "service/memory_budget.h"
#include "service/waiters.h"
#include "store/jobs.h"

typedef struct Service Service;
typedef struct EvaluatorKind EvaluatorKind; // see evaluator.h

// Lifecycle

// Reads the settings, with no other effect, so that all are validated before any file is touched.
// `kinds` is the null-terminated list of evaluators; a plan goes to the first that accepts it.
Service *service_new(Config *config, const EvaluatorKind *const *kinds);

// Locks the data `directory`, opens its store, and starts to resume its unfinished jobs.
bool service_open(Service *service, const char *directory, Error *error);

// Ends every wait, and accepts no more work. Requests in progress can still finish.
void service_begin_stop(Service *service);

// Interrupts the jobs, commits their checkpoints, and frees `service`, which may be null.
void service_free(Service *service);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Service, service_free)

// Returns whether service_begin_stop has been called.
bool service_is_stopping(Service *service);

// Sets `error` to the rejection of a request while the daemon stops, and returns false.
static inline bool fail_stopping(Error *error) {
    return fail(error, ERROR_UNAVAILABLE, "The server is stopping. Try again shortly.");
}

// Components

// Returns the store of the open `service`.
Store *service_get_store(Service *service);

// Returns the memory budget of the open `service`.
MemoryBudget *service_get_memory_budget(Service *service);

// Returns the configured limits on one job.
const Limits *service_get_limits(const Service *service);

// Returns the `self` of the evaluator `kind`, or null if it is disabled.
void *service_get_evaluator(Service *service, const EvaluatorKind *kind);

// Each kind has a task pool of its own, so that it never waits for a slower kind.
typedef enum {
    TASK_READ,  // milliseconds: a bounded read of the store
    TASK_SHORT, // about a second at most, such as a compile
    TASK_LONG,  // up to minutes, such as recomputing a net
    TASK_KIND_COUNT,
} TaskKind;

// Queues `run(context)` for `owner`. Returns false, and queues nothing, if the service is stopping.
bool service_submit_task(Service *service, TaskKind kind, OwnerId owner, void (*run)(void *context),
                         void *context);

// Access control

// Sets `caller` from `token`, or fails with ERROR_UNAUTHORIZED.
bool service_authenticate(Service *service, const char *token, Caller *caller, Error *error);

// Fails unless the job `id` exists, and `caller` owns it or is an admin.
bool service_authorize(Service *service, const Caller *caller, JobId id, Error *error);

// Requests that compile a spec. These may block. Each calls `done` once, on any thread, and borrows
// its arguments until then.

typedef struct {
    const Caller *caller;
    const char *idempotency_key; // may be null
    const char *request_id;      // for the log
    Completion done;             // the job is durable, or was rejected
    // Set before `done` is called without an error.
    JobId id;
    bool repeated; // the idempotency key had already created this job
} Submission;

// Creates a job from the spec in the `length` bytes of `text`.
void service_submit_job(Service *service, Submission *submission, const char *text, size_t length);

// Creates a job that replays the ended job `original`.
void service_replay_job(Service *service, Submission *submission, JobId original);

// Validates the spec in the `length` bytes of `text`, and appends the reply to `out`.
void service_validate(Service *service, OwnerId owner, const char *text, size_t length,
                      GString *out, Completion done);

typedef struct {
    OwnerId owner; // of the request
    JobId id;
    uint64_t unit, offset, limit;
} PointsQuery;

// Appends to `out` the JSON page of the points [offset, offset + limit) of one unit of a job.
void service_write_points(Service *service, PointsQuery query, GString *out, Completion done);

// Unfinished jobs

// The state of an unfinished job that is not in the store.
typedef struct {
    int64_t started_at;        // 0 until its first chunk starts
    uint64_t evaluation_count; // the durable evaluations that its evaluator reported
    const char *wait_reason;   // null unless it is blocked
} JobStatus;

// Returns whether the job `id` exists and has not ended durably.
bool service_job_is_unfinished(Service *service, JobId id);

// Sets `status`, whose text `arena` owns. Returns false if the job `id` is not unfinished.
bool service_get_job_status(Service *service, JobId id, Arena *arena, JobStatus *status);

// Calls `waiter->done`, without an error, when the job `id` has ended or after `seconds`. It may be
// called at once.
void service_wait_for_job(Service *service, JobId id, double seconds, JobWaiter *waiter);

// Cancels the job `id`, and calls `waiter->done` when its terminal state, whichever it is, is
// durable. It gets an error if the commit fails or the daemon stops.
void service_cancel_job(Service *service, JobId id, JobWaiter *waiter);

// Stored jobs. job_documents.h writes their JSON documents.

// Deletes the units of the ended job `id` and, if `should_purge`, its model and params.
void service_delete_job(Service *service, JobId id, bool should_purge, Completion done);

// Reads the job `id`, with its strings in `arena`, or fails with ERROR_NOT_FOUND.
bool service_get_job(Service *service, JobId id, Arena *arena, JobRecord *job, Error *error);

// As service_get_job, but reads no large values, as jobs_get_metadata does.
bool service_get_job_metadata(Service *service, JobId id, Arena *arena, JobRecord *job,
                              Error *error);

// Fails with ERROR_JOB_NOT_ENDED, whose message includes `consequence`, unless `job` has ended.
bool job_check_ended(const JobRecord *job, const char *consequence, Error *error);

// Fails with ERROR_JOB_PURGED if the protocol of `job` has been erased.
bool job_check_not_purged(const JobRecord *job, Error *error);
