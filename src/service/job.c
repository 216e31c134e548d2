// The job state machine.
#include "service/job.h"

#include "base/thread.h"
#include "json/documents.h"

struct Job {
    // Immutable.
    Service *service;
    JobId id, replay_of;
    OwnerId owner;
    unsigned recovery_count; // as found in the store at startup
    CommitQueue *commits;
    MemoryReservation *memory;

    atomic_uint reference_count;
    atomic_uint activity_count; // 1 until the job is ENDED, plus 1 for each run
    _Atomic int64_t started_at;
    _Atomic(const char *) device_name;
    atomic_uint_fast64_t checkpoint_chunk; // see job_request_checkpoint
    atomic_bool is_recovering;             // written under the mutex

    pthread_mutex_t mutex; // protects the rest
    JobPhase phase;
    Execution *execution;    // from RUNNING until job_end_execution
    QuotaReservation *quota; // until ENDED
    char *wait_reason;
    uint64_t pilot_evaluations, reported_evaluations, committed_chunk_count;
};

// For each phase, the phases that may follow it.
static const unsigned NEXT_PHASES[] = {
    [JOB_PHASE_QUEUED] = 1 << JOB_PHASE_PLANNING | 1 << JOB_PHASE_ENDING,
    [JOB_PHASE_PLANNING] = 1 << JOB_PHASE_QUEUED | 1 << JOB_PHASE_RUNNING | 1 << JOB_PHASE_ENDING,
    [JOB_PHASE_RUNNING] = 1 << JOB_PHASE_PLANNING | 1 << JOB_PHASE_ENDING,
    [JOB_PHASE_ENDING] = 1 << JOB_PHASE_ENDED,
    [JOB_PHASE_ENDED] = 0,
};

// The static functions from here to push_commit require the job's mutex.

static void set_phase(Job *job, JobPhase phase) {
    g_assert(NEXT_PHASES[job->phase] & 1U << phase);
    job->phase = phase;
}

static bool is_terminal(const Job *job) {
    return job->phase >= JOB_PHASE_ENDING;
}

static bool is_active(const Job *job) {
    return !is_terminal(job) && !job->service->is_stopping;
}

static void set_wait_reason(Job *job, const char *reason) {
    if (g_strcmp0(job->wait_reason, reason) == 0)
        return;
    g_free(job->wait_reason);
    job->wait_reason = g_strdup(reason);
    if (reason)
        log_event(LOG_INFO, "job_waiting", LOG_JOB(job->id), LOG_TEXT("detail", reason));
}

// Returns the JobEvent flags whose conditions hold now.
static unsigned get_current_events(const Job *job) {
    bool is_attempting_recovery = job->is_recovering && job->phase != JOB_PHASE_QUEUED;
    return (job->phase == JOB_PHASE_ENDED ? JOB_EVENT_ENDED : 0) |
           (commit_queue_is_empty(job->commits) ? JOB_EVENT_COMMITS_FLUSHED : 0) |
           (is_attempting_recovery ? 0 : JOB_EVENT_RECOVERY_SETTLED);
}

static void apply_backpressure(const Job *job) {
    if (job->execution)
        execution_set_paused(job->execution, commit_queue_needs_backpressure(job->commits));
}

static void push_commit(Job *job, JobCommit *commit) {
    if (job_commit_is_terminal(commit))
        set_phase(job, JOB_PHASE_ENDING);
    commit->started_at = job->started_at;
    commit->device_name = job->device_name;
    commit_queue_push(job->commits, commit);
    apply_backpressure(job);
}

static void release_activity(Job *job) {
    if (--job->activity_count > 0)
        return;
    memory_reservation_resize(job->memory, 0);
    evaluator_set_forget_job(job->service->evaluators, job->id);
}

// Requires the job's mutex.
static void record_commit(Job *job, const JobCommit *commit) {
    job->is_recovering = false;
    quotas_set_stored_bytes(job->service->quotas, job->owner, commit->owner_stored_bytes);
    if (commit->protocol.text) {
        quota_reservation_record_commit(job->quota, 0);
        log_event(LOG_INFO, "job_refrozen", LOG_JOB(job->id),
                  LOG_TEXT("protocol", commit->protocol.hash));
    } else if (commit->has_progress) {
        quota_reservation_record_commit(job->quota, commit->progress.unit_bytes);
        job->committed_chunk_count = commit->chunk_count;
    }
    if (job_commit_is_terminal(commit)) {
        set_phase(job, JOB_PHASE_ENDED);
        g_clear_pointer(&job->quota, quota_reservation_free);
        record_job_end(job->service, job->id, commit->completion.state);
        job_table_remove(job->service->jobs, job->id);
    }
}

// A CommitListener.
static void handle_commit_result(void *context, const JobCommit *commit, const Error *error) {
    g_autoptr(Job) job = job_ref(context);
    pthread_mutex_lock(&job->mutex);
    if (commit)
        record_commit(job, commit);
    apply_backpressure(job);
    unsigned events = get_current_events(job) | (error ? JOB_EVENT_COMMIT_FAILED : 0);
    pthread_mutex_unlock(&job->mutex);
    if (events & JOB_EVENT_ENDED)
        release_activity(job);
    waiter_list_notify(job->service->waiters, job->id, events, error);
}

static Job *create_job(Service *service, const UnfinishedJob *row, JobPhase phase,
                       QuotaReservation *quota) {
    Job *job = g_new(Job, 1);
    *job = (Job){
        .service = service,
        .id = row->id,
        .replay_of = row->replay_of,
        .owner = row->owner,
        .recovery_count = row->recoveries,
        .commits =
            commit_queue_new(&service->commits, row->id, row->owner, handle_commit_result, job),
        .memory = memory_reservation_new(service->memory, MEMORY_JOB, row->owner),
        .reference_count = 1,
        .activity_count = 1,
        .started_at = row->started_at,
        .is_recovering = phase == JOB_PHASE_QUEUED,
        .phase = phase,
        .quota = quota,
    };
    pthread_mutex_init(&job->mutex, nullptr);
    job_table_insert(service->jobs, job->id, job);
    return job;
}

Job *job_new_accepted(Service *service, JobId id, const NewJob *row, QuotaReservation *quota) {
    UnfinishedJob unfinished = {.id = id, .replay_of = row->replay_of, .owner = row->owner};
    return create_job(service, &unfinished, JOB_PHASE_PLANNING, quota);
}

Job *job_new_recovered(Service *service, const UnfinishedJob *row) {
    QuotaReservation *quota = quota_reservation_new(service->quotas, row->owner);
    quota_reservation_set(quota, (JobUsage){.unit_bytes = row->reserved_bytes});
    quota_reservation_record_commit(quota, row->unit_bytes);
    return create_job(service, row, JOB_PHASE_QUEUED, quota);
}

Job *job_ref(Job *job) {
    job->reference_count++;
    return job;
}

void job_unref(Job *job) {
    if (!job || --job->reference_count > 0)
        return;
    commit_queue_unref(job->commits);
    memory_reservation_free(job->memory);
    quota_reservation_free(job->quota);
    g_free(job->wait_reason);
    pthread_mutex_destroy(&job->mutex);
    g_free(job);
}

JobId job_get_id(const Job *job) {
    return job->id;
}

OwnerId job_get_owner(const Job *job) {
    return job->owner;
}

Service *job_get_service(const Job *job) {
    return job->service;
}

JobId job_get_replay_of(const Job *job) {
    return job->replay_of;
}

bool job_is_active(Job *job) {
    LOCK_GUARD(&job->mutex);
    return is_active(job);
}

JobStatus job_get_status(Job *job, Arena *arena) {
    LOCK_GUARD(&job->mutex);
    JobStatus status = {.started_at = job->started_at,
                        .evaluation_count = job->reported_evaluations,
                        .wait_reason = commit_queue_get_failure(job->commits, arena)};
    if (!status.wait_reason && job->wait_reason)
        status.wait_reason = arena_copy_string(arena, job->wait_reason);
    return status;
}

bool job_add_waiter(Job *job, JobWaiter *waiter, unsigned events, Deadline deadline) {
    LOCK_GUARD(&job->mutex);
    events |= JOB_EVENT_ENDED;
    return !(get_current_events(job) & events) &&
           waiter_list_add(job->service->waiters, waiter, job->id, events, deadline);
}

// The terminal commit does not wait for the workers: what they still merge is dropped.
static void abort_job(Job *job, JobState state, const Error *error) {
    LOCK_GUARD(&job->mutex);
    if (is_terminal(job))
        return;
    if (job->execution)
        execution_stop(job->execution);
    memory_reservation_cancel(job->memory);
    commit_queue_discard(job->commits);
    JobCommit *commit = job_commit_new(&job->service->commits);
    commit->completion.state = state;
    if (error) {
        GString *text = g_string_new(nullptr);
        problem_to_json(text, error);
        commit->completion.error = arena_adopt(commit->arena, g_string_free(text, false), g_free);
        log_event(LOG_WARNING, "job_aborted", LOG_JOB(job->id),
                  LOG_TEXT("code", error_code_get_name(error->code)),
                  LOG_TEXT("detail", error->detail));
    }
    push_commit(job, commit);
}

void job_cancel(Job *job) {
    abort_job(job, JOB_CANCELLED, nullptr);
}

void job_fail(Job *job, const Error *error) {
    abort_job(job, JOB_FAILED, error);
}

typedef struct {
    Job *job;
    unsigned count;
    Completion done;
} RecoveryCountWrite;

static void apply_recovery_count(Db *db, void *context) {
    const RecoveryCountWrite *write = context;
    jobs_set_recovery_count(db, write->job->id, write->count);
}

// If the write failed the job continues uncounted, which is better than not at all.
static void finish_recovery_count(void *context, [[maybe_unused]] const Error *error) {
    g_autofree RecoveryCountWrite *write = context;
    g_autoptr(Job) job = write->job;
    if (write->done.call)
        completion_invoke(write->done, nullptr);
    else
        waiter_list_notify(job->service->waiters, job->id, JOB_EVENT_RECOVERY_SETTLED, nullptr);
}

static void write_recovery_count(Job *job, unsigned count, Completion done) {
    RecoveryCountWrite *write = g_new(RecoveryCountWrite, 1);
    *write = (RecoveryCountWrite){job_ref(job), count, done};
    store_write(job->service->store, (StoreWrite){.apply = apply_recovery_count,
                                                  .done = finish_recovery_count,
                                                  .context = write});
}

// PLANNING to QUEUED. A job that is not loaded cannot crash the daemon, so its recovery count is
// restored. Requires the job's mutex.
static void requeue_job(Job *job) {
    set_phase(job, JOB_PHASE_QUEUED);
    memory_reservation_resize(job->memory, 0);
    if (job->is_recovering)
        write_recovery_count(job, job->recovery_count, (Completion){});
}

bool job_begin_planning(Job *job, Completion done) {
    pthread_mutex_lock(&job->mutex);
    bool has_begun = is_active(job), is_counted = job->is_recovering;
    if (has_begun)
        set_phase(job, JOB_PHASE_PLANNING);
    if (has_begun && is_counted)
        write_recovery_count(job, job->recovery_count + 1, done);
    pthread_mutex_unlock(&job->mutex);
    if (has_begun && !is_counted)
        completion_invoke(done, nullptr);
    return has_begun;
}

bool job_wait_for_memory(Job *job, uint64_t bytes, Completion done) {
    g_autofree char *size = g_format_size_full(bytes, G_FORMAT_SIZE_IEC_UNITS);
    g_autofree char *reason = g_strdup_printf(
        "The job needs %s of the server's memory budget, and waits for other jobs to release it.",
        size);
    LOCK_GUARD(&job->mutex);
    if (!is_active(job))
        return false;
    requeue_job(job);
    if (job->started_at == 0)
        quota_reservation_release_checkpoint(job->quota);
    set_wait_reason(job, reason);
    memory_reservation_acquire(job->memory, bytes, done);
    return true;
}

void job_wait_for_dependency(Job *job, const Error *error) {
    g_autofree char *reason = g_strconcat("The job cannot continue yet. ", error->detail, nullptr);
    LOCK_GUARD(&job->mutex);
    if (is_terminal(job))
        return;
    set_phase(job, JOB_PHASE_QUEUED);
    memory_reservation_resize(job->memory, 0);
    set_wait_reason(job, reason);
    if (job->is_recovering)
        push_commit(job, job_commit_new(&job->service->commits));
}

void job_abandon_planning(Job *job) {
    LOCK_GUARD(&job->mutex);
    if (job->phase == JOB_PHASE_PLANNING && commit_queue_is_empty(job->commits))
        requeue_job(job);
}

bool job_try_reserve_memory(Job *job, uint64_t bytes, bool is_pinned) {
    LOCK_GUARD(&job->mutex);
    if (!is_active(job))
        return false;
    memory_reservation_set_pinned(job->memory, is_pinned);
    if (bytes > memory_reservation_get_bytes(job->memory))
        return memory_reservation_try_acquire(job->memory, bytes);
    memory_reservation_resize(job->memory, bytes);
    return true;
}

void job_set_usage(Job *job, JobUsage usage) {
    LOCK_GUARD(&job->mutex);
    if (!is_terminal(job))
        quota_reservation_set(job->quota, usage);
}

bool job_try_set_usage(Job *job, JobUsage usage, uint64_t free_disk_bytes, Error *error) {
    LOCK_GUARD(&job->mutex);
    return is_terminal(job) || quota_reservation_try_set(job->quota, usage, free_disk_bytes, error);
}

void job_push_commit(Job *job, JobCommit *commit) {
    LOCK_GUARD(&job->mutex);
    if (is_terminal(job))
        job_commit_free(commit);
    else
        push_commit(job, commit);
}

bool job_acquire_run(Job *job, uint64_t pilot_evaluations, uint64_t next_chunk) {
    LOCK_GUARD(&job->mutex);
    if (!is_active(job))
        return false;
    job->activity_count++;
    job->pilot_evaluations = pilot_evaluations;
    job->committed_chunk_count = next_chunk;
    set_wait_reason(job, nullptr);
    return true;
}

void job_release_run(Job *job) {
    release_activity(job);
}

bool job_start_execution(Job *job, Plan *plan, ChunkReducer *reducer, const ExecutionHooks *hooks,
                         const ChunkSource *source) {
    LOCK_GUARD(&job->mutex);
    if (!is_active(job))
        return false;
    set_phase(job, JOB_PHASE_RUNNING);
    Pool *pool = job->service->pool;
    job->execution = plan_is_local(plan)
                         ? pool_start_local(pool, plan, reducer, job->owner, hooks, source,
                                            job_id_to_text(job->id).text)
                         : pool_start(pool, plan, reducer, job->owner, hooks, source);
    // So the time to a recovered job's first commit does not grow with the jobs resumed before it.
    if (job->is_recovering)
        execution_promote(job->execution);
    return true;
}

bool job_end_execution(Job *job) {
    LOCK_GUARD(&job->mutex);
    g_clear_pointer(&job->execution, execution_unref);
    set_wait_reason(job, nullptr);
    if (job->phase == JOB_PHASE_RUNNING)
        set_phase(job, JOB_PHASE_PLANNING);
    return is_terminal(job);
}

void job_mark_started(Job *job) {
    if (job->started_at == 0)
        atomic_compare_exchange_strong(&job->started_at, &(int64_t){}, store_get_time());
}

void job_record_device(Job *job, const char *name) {
    job->device_name = name;
}

bool job_is_recovering(const Job *job) {
    return job->is_recovering;
}

void job_request_checkpoint(Job *job, uint64_t chunk) {
    job->checkpoint_chunk = chunk;
}

bool job_has_checkpoint_request(const Job *job, uint64_t next_chunk) {
    return job->checkpoint_chunk == next_chunk;
}

bool job_poll_preemption(Job *job) {
    if (!memory_reservation_should_yield(job->memory))
        return false;
    LOCK_GUARD(&job->mutex);
    if (job->execution)
        execution_stop(job->execution);
    return true;
}

bool job_is_idle(Job *job) {
    LOCK_GUARD(&job->mutex);
    return job->execution && execution_is_idle(job->execution);
}

void job_wake_chunk(Job *job, uint64_t chunk) {
    LOCK_GUARD(&job->mutex);
    if (job->execution)
        execution_wake_chunk(job->execution, chunk);
}

void job_wake_all_chunks(Job *job) {
    LOCK_GUARD(&job->mutex);
    if (job->execution)
        execution_wake_all_chunks(job->execution);
}

void job_set_wait_reason(Job *job, const char *reason) {
    LOCK_GUARD(&job->mutex);
    set_wait_reason(job, reason);
}

void job_report_progress(Job *job, uint64_t evaluation_count) {
    LOCK_GUARD(&job->mutex);
    job->reported_evaluations = job->pilot_evaluations + evaluation_count;
}

uint64_t job_get_committed_chunk_count(Job *job) {
    LOCK_GUARD(&job->mutex);
    return job->committed_chunk_count;
}
