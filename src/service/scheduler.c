// The scheduler: a chain of asynchronous steps for each job. Every step either hands the job's
// JobContinuation to exactly one later step, or frees it.
#include "service/scheduler.h"

#include "base/version.h"
#include "service/data_directory.h"
#include "service/planner.h"
#include "service/run.h"

constexpr double DEPENDENCY_RETRY_SECONDS = 1;

typedef struct {
    Service *service;
    Job *job;
    size_t input_bytes;    // of its protocol
    uint64_t memory_bytes; // that its latest plan needs
    Plan *plan;            // to start at its first chunk, once the job's commits are flushed
    Spec *next_spec;       // chosen by a pilot, and not yet compiled
    JobWaiter waiter;

    // Of the stored protocol that is being loaded.
    JobProgress progress;
    bool has_external_dependency, has_current_numerics;
} JobContinuation;

static void load_job(void *context, const Error *error);
static void wait_for_commits(void *context, const Error *error);
static void compile_next_spec(void *context);

// Ends the chain of a job that is no longer active, or that waits until the next restart.
static void free_continuation(JobContinuation *continuation) {
    job_abandon_planning(continuation->job);
    job_unref(continuation->job);
    plan_unref(continuation->plan);
    spec_free(continuation->next_spec);
    g_free(continuation);
}

static void fail_job(JobContinuation *continuation, const Error *error) {
    // While the daemon stops, the error may be due to that, and the next daemon tries again.
    if (job_is_active(continuation->job))
        job_fail(continuation->job, error);
    free_continuation(continuation);
}

static void submit_step(JobContinuation *continuation, void (*run)(void *context)) {
    if (!job_is_active(continuation->job) ||
        !try_submit_task(continuation->service, TASK_SHORT, job_get_owner(continuation->job), run,
                         continuation))
        free_continuation(continuation);
}

// An evaluator's run holds leases or remote tasks, so it cannot be preempted.
static bool try_reserve_memory(JobContinuation *continuation, const Plan *plan) {
    continuation->memory_bytes = run_estimate_memory(continuation->service, plan);
    return job_try_reserve_memory(continuation->job, continuation->memory_bytes,
                                  !plan_is_local(plan));
}

static void wait_for_memory(JobContinuation *continuation) {
    if (!job_wait_for_memory(continuation->job, continuation->memory_bytes,
                             (Completion){load_job, continuation}))
        free_continuation(continuation);
}

// A RunCallback.
static void handle_run_ended(void *context, Spec *next_spec) {
    JobContinuation *continuation = context;
    continuation->next_spec = next_spec;
    if (next_spec)
        submit_step(continuation, compile_next_spec);
    else
        wait_for_commits(continuation, nullptr);
}

static void start_first_chunk(void *context) {
    JobContinuation *continuation = context;
    g_autoptr(Plan) plan = g_steal_pointer(&continuation->plan);
    run_start(continuation->job, plan, nullptr, (JobProgress){}, handle_run_ended, continuation);
}

// Once the job's commits are durable, starts its `plan`. Without one it queues for memory, and is
// then loaded from those commits. A wakeup may be spurious, so this step is its own completion.
static void wait_for_commits(void *context, [[maybe_unused]] const Error *error) {
    JobContinuation *continuation = context;
    continuation->waiter.done = (Completion){wait_for_commits, continuation};
    if (job_is_active(continuation->job) && job_add_waiter(continuation->job, &continuation->waiter,
                                                           JOB_EVENT_COMMITS_FLUSHED, NO_DEADLINE))
        return;
    if (!job_is_active(continuation->job))
        free_continuation(continuation);
    else if (!continuation->plan)
        wait_for_memory(continuation);
    else if (plan_is_local(continuation->plan))
        start_first_chunk(continuation);
    else
        submit_step(continuation, start_first_chunk);
}

// Schedules `plan`, whose protocol is committed or queued, from its first chunk.
static void schedule_plan(JobContinuation *continuation, Plan *plan) {
    if (try_reserve_memory(continuation, plan))
        continuation->plan = plan_ref(plan);
    wait_for_commits(continuation, nullptr);
}

// Commits the protocol of `plan` in place of the job's, and schedules it. If `is_inline`, the plan
// runs first, and one commit stores both, as in admission. May block.
static void replace_protocol(JobContinuation *continuation, Plan *plan, bool is_inline) {
    Service *service = continuation->service;
    Job *job = continuation->job;
    JobUsage usage = planner_estimate_usage(service, plan);
    JobCommit *commit = is_inline ? run_inline(service, plan, job_get_replay_of(job))
                                  : job_commit_new(&service->commits);
    commit->protocol = planner_freeze_protocol(plan, commit->arena);
    commit->pilot_evaluations = plan_get_info(plan)->protocol->frozen.pilot_evaluations;
    commit->reserved_bytes = usage.unit_bytes;
    Error error;
    if (!planner_add_value_usage(service, job_get_owner(job), &commit->protocol, &usage, &error) ||
        !job_try_set_usage(job, usage, data_directory_get_free_bytes(service->lock_fd), &error)) {
        job_commit_free(commit);
        fail_job(continuation, &error);
        return;
    }
    job_push_commit(job, commit);
    if (is_inline)
        free_continuation(continuation);
    else
        schedule_plan(continuation, plan);
}

static Spec *copy_next_spec(void *context, [[maybe_unused]] Error *error) {
    return spec_copy(((const JobContinuation *)context)->next_spec);
}

static void handle_next_plan(void *context, CompiledPlan given, const Error *error) {
    JobContinuation *continuation = context;
    g_auto(CompiledPlan) compiled = given;
    g_clear_pointer(&continuation->next_spec, spec_free);
    if (error)
        fail_job(continuation, error);
    else
        replace_protocol(continuation, compiled.plan,
                         run_is_inline(continuation->service, compiled.plan));
}

static void compile_next_spec(void *context) {
    JobContinuation *continuation = context;
    planner_compile(continuation->service, (PlanRequest){.owner = job_get_owner(continuation->job),
                                                         .purpose = PLAN_TO_ACCEPT,
                                                         .input_bytes = continuation->input_bytes,
                                                         .create_spec = copy_next_spec,
                                                         .done = handle_next_plan,
                                                         .context = continuation});
}

// A job may hold days of external results, so it waits if its simulator or cluster is missing: it
// retries after a transient error, and otherwise waits for a daemon with another configuration.
static void handle_load_error(JobContinuation *continuation, const Error *error) {
    bool is_transient = error->code == ERROR_UNAVAILABLE || error->code == ERROR_STORAGE;
    if (!job_is_active(continuation->job) ||
        (!is_transient && !continuation->has_external_dependency)) {
        fail_job(continuation, error);
        return;
    }
    job_wait_for_dependency(continuation->job, error);
    if (!is_transient ||
        !waiter_list_add_timer(continuation->service->waiters, DEPENDENCY_RETRY_SECONDS,
                               (Completion){load_job, continuation}))
        free_continuation(continuation);
}

// Sets `reducer` from the job's checkpoint, or to null if it has none. Fails with ERROR_CORRUPT if
// the checkpoint is unreadable.
static bool read_checkpoint(const JobContinuation *continuation, Plan *plan, ChunkReducer **reducer,
                            Error *error) {
    Store *store = continuation->service->store;
    Db *db = store_begin_read(store);
    g_autoptr(GBytes) checkpoint = jobs_get_checkpoint(db, job_get_id(continuation->job));
    if (!store_end_read(store, db, error))
        return false;
    *reducer = checkpoint ? reducer_restore(plan, checkpoint, error) : nullptr;
    if (!checkpoint || *reducer)
        return true;
    error->code = ERROR_CORRUPT;
    return false;
}

// An unreadable checkpoint costs only time: a run from the first chunk gives the same bits.
static void resume_plan(JobContinuation *continuation, Plan *plan) {
    Job *job = continuation->job;
    ChunkReducer *reducer;
    Error error;
    if (read_checkpoint(continuation, plan, &reducer, &error)) {
        if (job_is_recovering(job))
            log_event(LOG_INFO, "job_resumed", LOG_JOB(job_get_id(job)),
                      LOG_NUMBER("evaluations_done", continuation->progress.evaluations));
        run_start(job, plan, reducer, continuation->progress, handle_run_ended, continuation);
    } else if (error.code == ERROR_CORRUPT) {
        log_event(LOG_WARNING, "checkpoint_unreadable", LOG_JOB(job_get_id(job)),
                  LOG_TEXT("detail", error.detail));
        replace_protocol(continuation, plan, false);
    } else {
        handle_load_error(continuation, &error);
    }
}

static void handle_stored_plan(void *context, CompiledPlan given, const Error *error) {
    JobContinuation *continuation = context;
    g_auto(CompiledPlan) compiled = given;
    if (error) {
        handle_load_error(continuation, error);
        return;
    }
    if (!continuation->has_current_numerics) { // no result may mix two numerics versions
        replace_protocol(continuation, compiled.plan, false);
        return;
    }
    job_set_usage(continuation->job, planner_estimate_usage(continuation->service, compiled.plan));
    if (try_reserve_memory(continuation, compiled.plan))
        resume_plan(continuation, compiled.plan);
    else
        wait_for_memory(continuation);
}

static Spec *load_stored_spec(void *context, Error *error) {
    JobContinuation *continuation = context;
    Spec *spec = planner_load_spec(continuation->service, job_get_id(continuation->job), error);
    continuation->has_external_dependency =
        spec && (spec->frozen.simulator_count > 0 || spec->evaluator != EVALUATOR_LOCAL);
    continuation->has_current_numerics = spec && spec->frozen.numerics_version == NUMERICS_VERSION;
    return spec;
}

static void compile_stored_spec(void *context) {
    JobContinuation *continuation = context;
    Job *job = continuation->job;
    g_autoptr(Arena) arena = arena_new();
    JobRecord record;
    Error error;
    if (!service_get_job_metadata(continuation->service, job_get_id(job), arena, &record, &error)) {
        handle_load_error(continuation, &error);
        return;
    }
    continuation->progress = record.progress;
    continuation->input_bytes = record.document_size;
    planner_compile(continuation->service, (PlanRequest){.owner = job_get_owner(job),
                                                         .purpose = PLAN_TO_RESUME,
                                                         .input_bytes = continuation->input_bytes,
                                                         .create_spec = load_stored_spec,
                                                         .done = handle_stored_plan,
                                                         .context = continuation});
}

static void handle_planning_begun(void *context, [[maybe_unused]] const Error *error) {
    submit_step(context, compile_stored_spec);
}

// A wait for memory fails only if the job is no longer active, which job_begin_planning checks.
static void load_job(void *context, [[maybe_unused]] const Error *error) {
    JobContinuation *continuation = context;
    if (!job_begin_planning(continuation->job, (Completion){handle_planning_begun, continuation}))
        free_continuation(continuation);
}

static JobContinuation *create_continuation(Job *job, size_t input_bytes) {
    JobContinuation continuation = {
        .service = job_get_service(job), .job = job_ref(job), .input_bytes = input_bytes};
    return g_memdup2(&continuation, sizeof continuation);
}

void scheduler_start_job(Job *job, Plan *plan, size_t input_bytes) {
    schedule_plan(create_continuation(job, input_bytes), plan);
}

void scheduler_resume_job(Job *job) {
    load_job(create_continuation(job, 0), nullptr);
}
