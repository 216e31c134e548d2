// Crash recovery.
//
// A job's recovery count is incremented before the job is loaded, and reset by its next commit, so
// it is the number of consecutive crashes during which the job made no progress. A crash increments
// the count of every such job, whichever caused it. That is harmless until the attempt that can
// reach MAX_RECOVERY_COUNT. So all other jobs resume at once, and only the jobs on their final
// attempt are isolated: each starts when every job before it has committed or timed out.
#include "service/recovery.h"

#include "service/scheduler.h"

enum { MAX_RECOVERY_COUNT = 3 };

// How long a final attempt waits for the first commits of the jobs before it.
constexpr double ISOLATION_TIMEOUT_SECONDS = 10;

typedef struct {
    GPtrArray *jobs;      // of Job, with the final attempts last
    size_t started_count; // the jobs before this index have been resumed
    size_t settled_count; // and those before this one have committed, ended or timed out
    Deadline deadline;
    JobWaiter waiter;
} RecoverySequence;

// Resumes the final attempts in order, and frees the sequence after the last. A wakeup may be
// spurious, so this function is its own completion.
static void advance_sequence(void *context, [[maybe_unused]] const Error *error) {
    RecoverySequence *sequence = context;
    while (sequence->started_count < sequence->jobs->len) {
        if (sequence->settled_count == sequence->started_count) {
            sequence->deadline = deadline_from_timeout(ISOLATION_TIMEOUT_SECONDS);
            scheduler_resume_job(sequence->jobs->pdata[sequence->started_count++]);
            continue;
        }
        Job *job = sequence->jobs->pdata[sequence->settled_count];
        if (!deadline_has_passed(sequence->deadline) &&
            job_add_waiter(job, &sequence->waiter, JOB_EVENT_RECOVERY_SETTLED, sequence->deadline))
            return;
        sequence->settled_count++;
    }
    g_ptr_array_unref(sequence->jobs);
    g_free(sequence);
}

static void fail_crash_loop(Job *job, unsigned recovery_count) {
    Error error;
    fail(&error, ERROR_CRASH_LOOP,
         "The server crashed %u consecutive times while resuming this job, which made no progress. "
         "The job may need more memory than the server has.",
         recovery_count);
    job_fail(job, &error);
}

bool recovery_start(Service *service, Error *error) {
    Db *db = store_begin_read(service->store);
    g_autoptr(GArray) rows = jobs_list_unfinished(db); // in ascending order of recovery count
    if (!store_end_read(service->store, db, error))
        return false;
    RecoverySequence *sequence = g_new(RecoverySequence, 1);
    *sequence = (RecoverySequence){
        .jobs = g_ptr_array_new_with_free_func((GDestroyNotify)job_unref),
        .deadline = deadline_from_timeout(ISOLATION_TIMEOUT_SECONDS),
        .waiter.done = {advance_sequence, sequence},
    };
    for (size_t i = 0; i < rows->len; i++) {
        const UnfinishedJob *row = &g_array_index(rows, UnfinishedJob, i);
        g_autoptr(Job) job = job_new_recovered(service, row);
        if (row->recoveries >= MAX_RECOVERY_COUNT) {
            fail_crash_loop(job, row->recoveries);
            continue;
        }
        g_ptr_array_add(sequence->jobs, job_ref(job));
        sequence->started_count += row->recoveries < MAX_RECOVERY_COUNT - 1;
    }
    for (size_t i = 0; i < sequence->started_count; i++)
        scheduler_resume_job(sequence->jobs->pdata[i]);
    advance_sequence(sequence, nullptr);
    return true;
}
