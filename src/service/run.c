// The pool's hooks for one run: checkpoints, progress and the terminal commit.
#include "service/run.h"

#include "engine/stage_calls.h"
#include "engine/workspace_cache.h"
#include "job/replay.h"

// A checkpoint is taken after this many bytes of units or this much time, whichever is first. Both
// are scaled up for a checkpoint that is itself larger, which bounds the rate of its writes.
enum { CHECKPOINT_UNIT_BYTES = 1 << 20 };
constexpr double CHECKPOINT_SECONDS = 0.1;
constexpr double RECOVERY_CHECKPOINT_SECONDS = 0.001;

// The limits of run_inline, by the plan's estimates.
constexpr double MAX_INLINE_SECONDS = 0.0005;
enum { MAX_INLINE_MEMORY_BYTES = 4 << 20 };

// A plan uses the workers' share of the budget if that holds this many of its chunks.
enum { MIN_SHARED_CHUNKS_PER_WORKER = 4 };

// The hooks run one at a time and own the mutable members. Only produce_chunk runs concurrently.
typedef struct {
    Service *service;
    Job *job; // null in run_inline
    JobId replay_of;
    Plan *plan;
    EvaluatorInstance evaluator;
    ChunkSource source; // the evaluator's
    EvaluatorUsage usage;
    RunCallback *done;
    void *context;

    JobProgress progress;
    JobCommit *commit; // collects the units that were merged since the last checkpoint
    Deadline next_checkpoint;
    double checkpoint_seconds;
    size_t checkpoint_unit_bytes;
} JobRun;

typedef struct {
    size_t window;           // the chunks that may be unmerged at once
    uint64_t reserved_bytes; // for them and the workspaces; 0 if the workers' share covers both
} WorkerMemory;

// The pool bounds the number of workspaces and unmerged chunks over all jobs, so small ones come
// from the workers' share of the budget. Large ones are reserved for each job: its chunks take at
// most an eighth of the jobs' share, or up to half of it to keep every worker busy.
static WorkerMemory compute_worker_memory(const Service *service, const Plan *plan,
                                          PlanMemory memory) {
    MemoryShares shares = memory_budget_divide(service->memory_bytes);
    uint64_t worker_count = pool_get_worker_count(service->pool);
    uint64_t max_window = pool_get_default_window(service->pool, plan);
    uint64_t chunk_bytes = MAX(memory.chunk_bytes, 1); // a plan may have no chunks
    uint64_t cache_bytes = WORKSPACE_CACHE_CAPACITY * worker_count * memory.workspace_bytes;
    uint64_t shared_window =
        (shares.worker_bytes - MIN(cache_bytes, shares.worker_bytes)) / chunk_bytes;
    if (shared_window >= MIN_SHARED_CHUNKS_PER_WORKER * worker_count)
        return (WorkerMemory){.window = MIN(shared_window, max_window)};
    uint64_t chunk_capacity = shares.by_kind[MEMORY_JOB] / chunk_bytes;
    uint64_t min_window = CLAMP(chunk_capacity / 2, 1, worker_count);
    uint64_t window = MIN(MAX(chunk_capacity / 8, min_window), max_window);
    uint64_t workspace_count = MIN(worker_count, plan_get_info(plan)->chunks);
    return (WorkerMemory){window,
                          window * memory.chunk_bytes + workspace_count * memory.workspace_bytes};
}

// A job has up to two checkpoints in its commit queue, and may add one chunk's units to the commits
// of all jobs before backpressure stops it. A worker runs one search at a time, so it has an
// allowance for that: a reservation for the job's lifetime would make most jobs wait.
uint64_t run_estimate_memory(Service *service, const Plan *plan) {
    constexpr size_t WORKER_SEARCH_BYTES = 48 << 20;
    PlanMemory memory = plan_estimate_memory(plan);
    size_t state_bytes = memory.state_bytes - MIN(memory.search_bytes, WORKER_SEARCH_BYTES);
    return memory.plan_bytes + state_bytes + 2 * memory.checkpoint_bytes +
           MIN(memory.chunk_bytes, plan_get_info(plan)->unit_bytes) +
           compute_worker_memory(service, plan, memory).reserved_bytes +
           evaluator_set_estimate_usage(service->evaluators, plan).memory_bytes;
}

static Chunk *produce_chunk(void *context, Workspace *workspace, uint64_t index,
                            const atomic_bool *stop) {
    const JobRun *run = context;
    job_mark_started(run->job);
    if (!run->evaluator.kind)
        return chunk_run(workspace, index, nullptr, stop);
    Chunk *chunk = run->source.produce(run->source.context, workspace, index, stop);
    // A parked job may wait for days, through crashes that it does not cause. An empty commit
    // resets its recovery count.
    if (!chunk && job_is_recovering(run->job))
        job_push_commit(run->job, job_commit_new(&run->service->commits));
    return chunk;
}

// Returns whether the plan has units that are recomputed on request rather than stored.
static bool has_recomputed_units(const Plan *plan) {
    const PlanInfo *info = plan_get_info(plan);
    return info->protocol->keep == KEEP_SUMMARIES && !info->is_tuning;
}

// Returns the disk space for the answers of the next evaluation to be merged, as the job reserved
// it.
static uint64_t get_evaluation_bytes(const JobRun *run) {
    const PlanInfo *info = plan_get_info(run->plan);
    if (!info->has_external_calls || info->is_tuning)
        return usage_get_evaluation_bytes(run->usage, info->program);
    uint64_t chunk = plan_find_evaluation_chunk(
        run->plan, run->progress.evaluations - info->protocol->frozen.pilot_evaluations);
    return usage_get_evaluation_bytes(run->usage, chunk_get_program(run->plan, chunk));
}

static void record_chunk(JobRun *run, const ChunkReducer *reducer, const UnitBatch *units) {
    JobProgress *progress = &run->progress;
    if (units->count > 0) {
        job_commit_add_units(run->commit, units);
        progress->units = units->first + units->count;
        progress->unit_bytes += g_bytes_get_size(units->bytes);
    }
    uint64_t added_count = job_count_evaluations(run->plan, reducer) - progress->evaluations;
    run->service->evaluation_count += added_count;
    progress->unit_bytes += added_count * get_evaluation_bytes(run);
    progress->evaluations += added_count;
    if (has_recomputed_units(run->plan))
        progress->units = reducer_count_units(reducer);
}

// Returns the commit of everything merged so far, and starts the next one.
static JobCommit *take_commit(JobRun *run, const ChunkReducer *reducer) {
    JobCommit *commit = run->commit;
    run->commit = job_commit_new(&run->service->commits);
    commit->has_progress = true;
    commit->progress = run->progress;
    commit->chunk_count = reducer_get_next_chunk(reducer);
    return commit;
}

static void commit_checkpoint(JobRun *run, const ChunkReducer *reducer) {
    GBytes *checkpoint = reducer_encode_checkpoint(reducer);
    run->checkpoint_unit_bytes = MAX(CHECKPOINT_UNIT_BYTES, g_bytes_get_size(checkpoint));
    run->checkpoint_seconds =
        MIN(2 * run->checkpoint_seconds + RECOVERY_CHECKPOINT_SECONDS, CHECKPOINT_SECONDS);
    run->next_checkpoint = deadline_from_timeout(
        run->checkpoint_seconds * (double)run->checkpoint_unit_bytes / CHECKPOINT_UNIT_BYTES);
    JobCommit *commit = take_commit(run, reducer);
    job_commit_set_checkpoint(commit, checkpoint);
    job_push_commit(run->job, commit);
}

static bool is_checkpoint_due(const JobRun *run, uint64_t next_chunk) {
    size_t unit_bytes = run->commit->batch_bytes;
    return deadline_has_passed(run->next_checkpoint) || unit_bytes >= run->checkpoint_unit_bytes ||
           (unit_bytes > 0 && commit_context_is_congested(&run->service->commits)) ||
           job_has_checkpoint_request(run->job, next_chunk);
}

static void handle_chunk_merged(void *context, const ChunkReducer *reducer,
                                const UnitBatch *units) {
    JobRun *run = context;
    if (reducer_get_device_name(reducer)) {
        job_mark_started(run->job);
        job_record_device(run->job, reducer_get_device_name(reducer));
    }
    record_chunk(run, reducer, units);
    uint64_t next_chunk = reducer_get_next_chunk(reducer);
    if (next_chunk >= reducer_get_end_chunk(reducer))
        return; // handle_execution_ended commits the last units
    if (!job_poll_preemption(run->job) && is_checkpoint_due(run, next_chunk))
        commit_checkpoint(run, reducer);
}

static void compare_with_original(const JobRun *run, const JobReport *report, JobCommit *commit) {
    g_autoptr(Arena) arena = arena_new();
    JobRecord record;
    Error error;
    if (!service_get_job(run->service, run->replay_of, arena, &record, &error) ||
        !job_check_not_purged(&record, &error)) {
        commit->completion.replay_note =
            arena_printf(commit->arena, "The original could not be read. %s", error.detail);
        return;
    }
    OriginalJob original = {.protocol_json = record.protocol.text,
                            .result_json = record.completion.result,
                            .error_json = record.completion.error};
    ReplayComparison comparison = job_compare_replay(&original, run->plan, report, commit->arena);
    commit->completion.replay_note = comparison.note;
    if (comparison.is_comparable)
        commit->completion.replay = comparison.is_identical ? REPLAY_IDENTICAL : REPLAY_DIFFERENT;
}

// `outcome` has a result or a failure.
static JobCommit *take_terminal_commit(JobRun *run, const ChunkReducer *reducer,
                                       const Outcome *outcome) {
    if (outcome->failure && has_recomputed_units(run->plan))
        run->progress.units = outcome->failure->unit + 1;
    JobCommit *commit = take_commit(run, reducer);
    JobReport report = job_report_outcome(outcome, commit->arena);
    commit->completion = (JobCompletion){.state = report.result_json ? JOB_DONE : JOB_FAILED,
                                         .result = report.result_json,
                                         .timings = report.timings_json,
                                         .error = report.error_json};
    if (run->replay_of)
        compare_with_original(run, &report, commit);
    return commit;
}

// Returns a run at the first chunk of `plan`. The external results of a pilot stay in the store.
static JobRun create_run(Service *service, Plan *plan, JobId replay_of) {
    uint64_t pilot_evaluations = plan_get_info(plan)->protocol->frozen.pilot_evaluations;
    EvaluatorUsage usage = evaluator_set_estimate_usage(service->evaluators, plan);
    return (JobRun){
        .service = service,
        .replay_of = replay_of,
        .plan = plan_ref(plan),
        .usage = usage,
        .progress = {.evaluations = pilot_evaluations,
                     .unit_bytes = pilot_evaluations *
                                   usage_get_evaluation_bytes(usage, plan_get_info(plan)->program)},
        .commit = job_commit_new(&service->commits),
        .checkpoint_unit_bytes = CHECKPOINT_UNIT_BYTES};
}

static void clear_run(JobRun *run) {
    job_commit_free(run->commit);
    plan_unref(run->plan);
}

// Frees `run`, and calls its callback with `next_spec`.
static void finish_run(JobRun *run, Spec *next_spec) {
    g_autofree JobRun *owned_run = run;
    g_autoptr(Job) job = run->job;
    clear_run(run);
    job_release_run(job);
    run->done(run->context, next_spec);
}

// Detaches the execution, and stops the evaluator. Returns why the run ended.
static RunEndReason stop_run(const JobRun *run, bool has_outcome) {
    bool is_aborted = job_end_execution(run->job);
    RunEndReason reason = is_aborted ? RUN_ABORTED : has_outcome ? RUN_FINISHED : RUN_INTERRUPTED;
    if (run->evaluator.kind)
        run->evaluator.kind->stop_run(run->evaluator.self, run->source.context, reason);
    return reason;
}

static void handle_execution_ended(void *context, const ChunkReducer *reducer, Outcome *outcome) {
    JobRun *run = context;
    RunEndReason reason = stop_run(run, outcome);
    Spec *next_spec = reason == RUN_FINISHED ? job_get_next_spec(run->plan, outcome) : nullptr;
    if (reason == RUN_FINISHED && !next_spec)
        job_push_commit(run->job, take_terminal_commit(run, reducer, outcome));
    // The protocol that a local pilot chose follows at once, and would only wait for a checkpoint.
    else if (reason != RUN_ABORTED && !(next_spec && plan_is_local(run->plan)))
        commit_checkpoint(run, reducer);
    outcome_free(outcome);
    finish_run(run, next_spec);
}

static bool start_evaluator(JobRun *run, uint64_t next_chunk, Error *error) {
    EvaluatorInstance *evaluator = &run->evaluator;
    if (!evaluator_set_find(run->service->evaluators, run->plan, evaluator, error))
        return false;
    return !evaluator->kind || evaluator->kind->start_run(evaluator->self, run->job, run->plan,
                                                          next_chunk, &run->source, error);
}

// Takes ownership of `run` and of `reducer`.
static void start_execution(JobRun *run, ChunkReducer *reducer) {
    Error error;
    if (start_evaluator(run, reducer_get_next_chunk(reducer), &error)) {
        ExecutionHooks hooks = {handle_chunk_merged, handle_execution_ended, run};
        ChunkSource source = {produce_chunk, run, run->source.window};
        if (source.window == 0)
            source.window =
                compute_worker_memory(run->service, run->plan, plan_estimate_memory(run->plan))
                    .window;
        if (job_start_execution(run->job, run->plan, reducer, &hooks, &source))
            return;
        stop_run(run, false);
    } else {
        job_fail(run->job, &error);
    }
    reducer_free(reducer);
    finish_run(run, nullptr);
}

void run_start(Job *job, Plan *plan, ChunkReducer *reducer, JobProgress progress, RunCallback *done,
               void *context) {
    if (!job_acquire_run(job, plan_get_info(plan)->protocol->frozen.pilot_evaluations,
                         reducer ? reducer_get_next_chunk(reducer) : 0)) {
        reducer_free(reducer);
        done(context, nullptr);
        return;
    }
    JobRun *run = g_new(JobRun, 1);
    *run = create_run(job_get_service(job), plan, job_get_replay_of(job));
    run->job = job_ref(job);
    run->done = done;
    run->context = context;
    if (reducer)
        run->progress = progress;
    // After a recovery the interval starts at 0 and doubles, so that a job that keeps crashing the
    // daemon soon resumes at the chunk that causes the crash.
    run->checkpoint_seconds = job_is_recovering(job) ? 0 : CHECKPOINT_SECONDS;
    run->next_checkpoint = deadline_from_timeout(run->checkpoint_seconds);
    start_execution(run, reducer ? reducer : reducer_new(plan));
}

bool run_is_inline(const Service *service, const Plan *plan) {
    const PlanInfo *info = plan_get_info(plan);
    if (!plan_is_local(plan) || info->is_tuning || info->chunks != 1 ||
        info->core_seconds > MAX_INLINE_SECONDS || info->unit_bytes > BULK_COMMIT_BYTES ||
        pool_would_offer(service->pool, plan))
        return false;
    PlanMemory memory = plan_estimate_memory(plan);
    return memory.state_bytes + memory.workspace_bytes + memory.chunk_bytes <=
           MAX_INLINE_MEMORY_BYTES;
}

JobCommit *run_inline(Service *service, Plan *plan, JobId replay_of) {
    JobRun run = create_run(service, plan, replay_of);
    g_autoptr(Workspace) workspace = workspace_new(plan);
    g_autoptr(Chunk) chunk = chunk_run(workspace, 0, nullptr, nullptr);
    g_autoptr(ChunkReducer) reducer = reducer_new(plan);
    UnitBatch units = reducer_merge_chunk(reducer, chunk);
    record_chunk(&run, reducer, &units);
    g_bytes_unref(units.bytes);
    g_autoptr(Outcome) outcome = reducer_compute_outcome(reducer);
    JobCommit *commit = take_terminal_commit(&run, reducer, outcome);
    clear_run(&run);
    return commit;
}
