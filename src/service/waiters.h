// Asynchronous waits for job events and for deadlines: long polls, cancellations and retry timers.
// One timer thread ends the waits whose deadline has passed or whose client has disconnected.
//
// All functions are thread-safe. Completions are called with no lock held, and must not block.
#pragma once

#include <stdatomic.h>

#include "base/deadline.h"
#include "store/job_id.h"
#include "store/store.h"

typedef struct WaiterList WaiterList;

// Bit flags.
typedef enum {
    JOB_EVENT_ENDED = 1 << 0,            // the job's terminal state is durable
    JOB_EVENT_COMMIT_FAILED = 1 << 1,    // a commit failed, and will be retried
    JOB_EVENT_COMMITS_FLUSHED = 1 << 2,  // the job has no pending commit
    JOB_EVENT_RECOVERY_SETTLED = 1 << 3, // the job's recovery count was reset or restored
} JobEvent;

// In place of a job's id, for waits on the end of any job.
constexpr JobId ANY_JOB = -1;

// One wait. The caller owns it, and keeps it alive until `done` is called.
typedef struct {
    // Gets an error only if the waiter subscribes to JOB_EVENT_COMMIT_FAILED: that of the commit,
    // or ERROR_UNAVAILABLE when the daemon stops.
    Completion done;
    const atomic_bool *abandoned; // once it is set, the wait ends within 250 ms; may be null

    // Private to the WaiterList.
    JobId job;
    unsigned events;
    Deadline deadline;
    GList link;
    GSequenceIter *iterator;
} JobWaiter;

// Returns an empty list, and starts its timer thread.
WaiterList *waiter_list_new();

// Ends every wait, rejects further ones, and joins the timer thread. Idempotent, but must not be
// called concurrently with itself.
void waiter_list_stop(WaiterList *list);

// Frees the stopped `list`, which may be null.
void waiter_list_free(WaiterList *list);

// Adds `waiter` until one of the JobEvent flags in `events` occurs for `job`, or until `deadline`.
// Returns false, without calling its completion, if `list` is stopped.
bool waiter_list_add(WaiterList *list, JobWaiter *waiter, JobId job, unsigned events,
                     Deadline deadline);

// Calls `done` after `seconds`, or earlier if `list` stops. Returns false, without calling it, if
// `list` is already stopped.
bool waiter_list_add_timer(WaiterList *list, double seconds, Completion done);

// Ends the waits on `job` for any of `events`. `error` may be null. The caller holds no lock.
void waiter_list_notify(WaiterList *list, JobId job, unsigned events, const Error *error);

// Has the timer thread end the waits on `job`, as if their deadlines had passed. It calls no
// completion, so the caller may hold a job's lock.
void waiter_list_expire(WaiterList *list, JobId job);

// Returns the number of waiters that have a client, which is those with an `abandoned` flag.
size_t waiter_list_count_requests(WaiterList *list);
