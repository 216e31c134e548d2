// The state machine of an unfinished job. job.c holds every transition, and is the only file that
// takes a job's lock. evaluator.h declares the functions that evaluators use.
//
//     QUEUED <--> PLANNING <--> RUNNING
//        |           |             |
//        +-----------+-------------+--> ENDING --> ENDED
//
// All functions are thread-safe and non-blocking. Those that return bool for a transition return
// false, and change nothing, if the job is ENDING or ENDED or the daemon is stopping.
#pragma once

#include "service/internal.h"

typedef enum {
    JOB_PHASE_QUEUED,   // it has no plan in memory, and waits for memory, a dependency or recovery
    JOB_PHASE_PLANNING, // its plan is being compiled, committed or restored
    JOB_PHASE_RUNNING,  // its plan is on the worker pool
    JOB_PHASE_ENDING,   // its terminal state is decided, but not yet durable
    JOB_PHASE_ENDED,
} JobPhase;

// Adds a job that has just been committed to the service's table, as PLANNING. Takes ownership of
// `quota`. Returns a new reference.
Job *job_new_accepted(Service *service, JobId id, const NewJob *row, QuotaReservation *quota);

// Adds a job that an earlier daemon left unfinished to the table, as QUEUED. Returns a new
// reference.
Job *job_new_recovered(Service *service, const UnfinishedJob *row);

// Returns the service of `job`.
Service *job_get_service(const Job *job);

// Returns whether `job` can still run: it is not ENDING or ENDED, and the daemon is not stopping.
bool job_is_active(Job *job);

// Returns the state that is not in the store. Its text is owned by `arena`.
JobStatus job_get_status(Job *job, Arena *arena);

// Adds `waiter` until the job ends, one of the JobEvent flags in `events` occurs, or `deadline`.
// Returns false, without calling its completion, if there is nothing to wait for: the job has
// ended, one of `events` already holds, or the daemon is stopping.
bool job_add_waiter(Job *job, JobWaiter *waiter, unsigned events, Deadline deadline);

// Ends `job` as cancelled, unless its terminal state is already decided.
void job_cancel(Job *job);

// QUEUED and PLANNING

// QUEUED to PLANNING. If it returns true, `done` is called once the attempt is counted in the
// recovery count of a recovered job: on the writer's thread, or at once for any other job.
bool job_begin_planning(Job *job, Completion done);

// PLANNING to QUEUED. Releases the job's memory, and waits for `bytes`. If it returns true, `done`
// is called as by memory_reservation_acquire. A job that has never run has no checkpoint, and is
// not charged for one while it waits.
bool job_wait_for_memory(Job *job, uint64_t bytes, Completion done);

// PLANNING to QUEUED, because of the transient failure `error`. Releases the job's memory, and
// resets its recovery count.
void job_wait_for_dependency(Job *job, const Error *error);

// PLANNING to QUEUED when the daemon stops, so that the interrupted attempt is not counted.
void job_abandon_planning(Job *job);

// Makes the job's memory reservation `bytes` if that needs no wait, and returns whether it did.
// `is_pinned` is for a job that cannot yield its memory.
bool job_try_reserve_memory(Job *job, uint64_t bytes, bool is_pinned);

// Replaces the job's quota reservation unconditionally.
void job_set_usage(Job *job, JobUsage usage);

// Replaces the job's quota reservation, as quota_reservation_try_set does.
bool job_try_set_usage(Job *job, JobUsage usage, uint64_t free_disk_bytes, Error *error);

// Takes ownership of `commit`, and queues it unless the job is ENDING or ENDED. A terminal commit
// moves the job to ENDING.
void job_push_commit(Job *job, JobCommit *commit);

// RUNNING

// Registers a run whose first chunk is `next_chunk`, before its evaluator starts. If it returns
// true, job_release_run must follow.
bool job_acquire_run(Job *job, uint64_t pilot_evaluations, uint64_t next_chunk);

// Unregisters a run, after its evaluator has stopped.
void job_release_run(Job *job);

// PLANNING to RUNNING: calls pool_start, which takes ownership of `reducer` if this returns true.
bool job_start_execution(Job *job, Plan *plan, ChunkReducer *reducer, const ExecutionHooks *hooks,
                         const ChunkSource *source);

// RUNNING to PLANNING, when the execution has ended or could not start. Returns whether the job was
// cancelled or failed from outside its run.
bool job_end_execution(Job *job);

// Sets the job's start time, unless it has one.
void job_mark_started(Job *job);

// Returns whether the job was recovered, and has committed nothing since.
bool job_is_recovering(const Job *job);

// Returns whether job_request_checkpoint asked for a checkpoint before `next_chunk`.
bool job_has_checkpoint_request(const Job *job, uint64_t next_chunk);

// Stops the execution if another owner needs the job's memory, and returns whether it did.
bool job_poll_preemption(Job *job);
