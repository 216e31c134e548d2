// One ask/tell request's access to a job. The job's run may be starting, ending, or being replaced
// by the run that follows its pilot, so the handle is refreshed while the request waits.
#pragma once

#include "base/deadline.h"
#include "evaluators/external/broker.h"

typedef struct {
    Service *service;
    JobId id;
    Deadline deadline;  // of job_handle_poll
    CallBroker *broker; // an owned reference, or null while the job has no run
    bool is_quiescent;  // the job has ended, or its run is blocked until an answer arrives
} ClientJobHandle;

// Initializes `handle`, which must be closed even on failure. Fails if the job `id` does not exist
// or its evaluator is not the client.
bool job_handle_open(ClientJobHandle *handle, Service *service, JobId id, Error *error);

// Sleeps for one poll interval and refreshes `handle`. Returns false, without sleeping, if the job
// is quiescent or cannot start, the deadline has passed or the service is stopping.
bool job_handle_poll(ClientJobHandle *handle);

// Returns the `remaining` of a reply, which is 0 only if the job needs no more answers.
uint64_t job_handle_count_remaining(const ClientJobHandle *handle);

// Releases the reference to the broker.
void job_handle_close(ClientJobHandle *handle);
