// Every event of a sweep updates its SweepRun under the runner's lock, and then calls advance_run,
// which alone starts tasks and writes.
#include "service/sweep_runner.h"

#include <math.h>

#include "base/text.h"
#include "base/thread.h"
#include "service/admission.h"
#include "service/job.h"
#include "service/sweeps.h"
#include "json/documents.h"

enum {
    MAX_LAUNCHER_COUNT = 2, // an owner's share of the TASK_SHORT threads
    MIN_WINDOW = 2,
    MAX_WINDOW = 256,     // two commit groups, so that one fills while the other is written
    EXTERNAL_WINDOW = 32, // of jobs that wait for a simulator, a client or the cluster
    MAX_POINT_RECOVERY_COUNT = 3,
};

// The window holds this much work for each worker, which covers the commits between two jobs.
constexpr double WINDOW_SECONDS = 0.02;
constexpr double POINT_RETRY_SECONDS = 1;

struct SweepRunner {
    Service *service;
    pthread_mutex_t mutex; // protects `runs`, and the mutable members of every SweepRun
    GHashTable *runs;      // of SweepRun, by id
};

typedef struct {
    // Immutable.
    SweepRunner *runner;
    SweepId id;
    Caller caller;
    uint64_t point_count;
    size_t point_bytes;
    QuotaReservation *quota;

    uint64_t next_point;    // no later point has been started
    GArray *skipped_points; // of uint64_t: earlier points that are still to be started
    GQueue active_points;   // of ActivePoint
    size_t launcher_count;  // tasks that are queued or running
    size_t window;          // the limit on the active points
    bool is_recovering;     // no point has been started since the daemon was
    bool is_cancelled, is_ending;
    char *wait_reason; // while it is set, a timer is pending and nothing starts
} SweepRun;

// A point that is being admitted, or whose job is unfinished.
typedef struct {
    SweepRun *run;
    GList link;
    JobId job; // 0 during admission
    PointSubmission admission;
    JobWaiter waiter;
    GString *rejection; // the problem document that is being committed
} ActivePoint;

// Refers to a run that may end before the reference is used.
typedef struct {
    SweepRunner *runner;
    SweepId id;
    JobWaiter *waiter; // of a cancellation
} SweepReference;

static void advance_run(SweepRun *run);

// The key of a sweep in the WaiterList, which differs from that of every job.
static JobId get_waiter_key(SweepId id) {
    return -id;
}

static void free_run(void *data) {
    SweepRun *run = data;
    quota_reservation_free(run->quota);
    g_array_unref(run->skipped_points);
    g_free(run->wait_reason);
    g_free(run);
}

SweepRunner *sweep_runner_new(Service *service) {
    SweepRunner *runner = g_new0(SweepRunner, 1);
    runner->service = service;
    runner->runs = g_hash_table_new_full(g_int64_hash, g_int64_equal, nullptr, free_run);
    pthread_mutex_init(&runner->mutex, nullptr);
    return runner;
}

void sweep_runner_free(SweepRunner *runner) {
    if (!runner)
        return;
    g_hash_table_destroy(runner->runs);
    pthread_mutex_destroy(&runner->mutex);
    g_free(runner);
}

static void end_delay(void *context, [[maybe_unused]] const Error *error) {
    g_autofree SweepReference *reference = context;
    LOCK_GUARD(&reference->runner->mutex);
    SweepRun *run = g_hash_table_lookup(reference->runner->runs, &reference->id);
    if (!run)
        return;
    g_clear_pointer(&run->wait_reason, g_free);
    advance_run(run);
}

// Pauses `run` after the transient failure `error`. Requires the mutex.
static void delay_run(SweepRun *run, const Error *error) {
    if (run->wait_reason)
        return;
    run->wait_reason = g_strconcat("The sweep cannot continue yet. ", error->detail, nullptr);
    run->window = 1;
    SweepReference *reference = g_new(SweepReference, 1);
    *reference = (SweepReference){.runner = run->runner, .id = run->id};
    if (!waiter_list_add_timer(run->runner->service->waiters, POINT_RETRY_SECONDS,
                               (Completion){end_delay, reference}))
        g_free(reference);
}

// Requires the mutex.
static ActivePoint *add_active_point(SweepRun *run) {
    ActivePoint *point = g_new0(ActivePoint, 1);
    point->run = run;
    point->link.data = point;
    g_queue_push_tail_link(&run->active_points, &point->link);
    return point;
}

// Requires the mutex.
static void remove_active_point(ActivePoint *point) {
    g_queue_unlink(&point->run->active_points, &point->link);
    if (point->rejection)
        g_string_free(point->rejection, true);
    g_free(point);
}

// A Completion for an ActivePoint. After an `error`, the point is started again later.
static void finish_point(void *context, const Error *error) {
    ActivePoint *point = context;
    SweepRun *run = point->run;
    LOCK_GUARD(&run->runner->mutex);
    if (error) {
        g_array_append_val(run->skipped_points, point->admission.point);
        delay_run(run, error);
    }
    remove_active_point(point);
    advance_run(run);
}

// Keeps `point` active until its job `id` has ended. Requires the mutex.
static void follow_job(ActivePoint *point, JobId id) {
    g_autoptr(Job) job = job_table_find(point->run->runner->service->jobs, id);
    point->job = id;
    point->waiter.done = (Completion){finish_point, point};
    if (job && point->run->is_cancelled)
        job_cancel(job);
    if (!job || !job_add_waiter(job, &point->waiter, JOB_EVENT_ENDED, NO_DEADLINE))
        remove_active_point(point);
}

static void apply_rejection(Db *db, void *context) {
    const ActivePoint *point = context;
    sweeps_add_point(db, point->run->id, point->admission.point, 0, point->rejection->str);
}

static void reject_point(ActivePoint *point, const Error *error) {
    point->rejection = g_string_new(nullptr);
    problem_to_json(point->rejection, error);
    store_write(point->run->runner->service->store,
                (StoreWrite){.apply = apply_rejection, .done = finish_point, .context = point});
}

static bool is_transient(const Error *error) {
    return error->code == ERROR_QUOTA_EXCEEDED || error->code == ERROR_DISK_FULL ||
           error->code == ERROR_STORAGE || error->code == ERROR_UNAVAILABLE;
}

// Returns the window for jobs like that of `admission`. One job more than the workers need runs
// while another commits.
static size_t compute_window(const Service *service, const PointSubmission *admission) {
    if (!admission->is_local)
        return EXTERNAL_WINDOW;
    const PlanInfo *plan = &admission->plan_info;
    double worker_count = pool_get_worker_count(service->pool);
    double job_count =
        worker_count * fmax(WINDOW_SECONDS / plan->core_seconds, 1 / (double)MAX(plan->chunks, 1));
    return (size_t)fmin(ceil(job_count) + 1, MAX_WINDOW);
}

static void handle_point_admitted(void *context, const Error *error) {
    ActivePoint *point = context;
    SweepRun *run = point->run;
    if (error) {
        if (is_transient(error))
            finish_point(point, error);
        else
            reject_point(point, error);
        return;
    }
    LOCK_GUARD(&run->runner->mutex);
    run->window = compute_window(run->runner->service, &point->admission);
    follow_job(point, point->admission.submission.id);
    advance_run(run);
}

// Requires the mutex, as do the next two.
static uint64_t count_unstarted_points(const SweepRun *run) {
    return run->is_cancelled ? 0 : run->skipped_points->len + run->point_count - run->next_point;
}

static uint64_t count_startable_points(const SweepRun *run) {
    if (run->wait_reason || run->runner->service->is_stopping)
        return 0;
    return MIN(count_unstarted_points(run),
               run->window - MIN(run->window, run->active_points.length));
}

// Returns the next point as an active one, or null if none may start.
static ActivePoint *take_next_point(SweepRun *run) {
    if (count_startable_points(run) == 0)
        return nullptr;
    ActivePoint *point = add_active_point(run);
    GArray *skipped = run->skipped_points;
    point->admission = (PointSubmission){
        .submission = {.caller = &run->caller, .done = {handle_point_admitted, point}},
        .sweep = run->id,
        .point = skipped->len > 0 ? g_array_index(skipped, uint64_t, 0) : run->next_point++,
        .input_bytes = run->point_bytes};
    if (skipped->len > 0)
        g_array_remove_index(skipped, 0);
    return point;
}

typedef struct {
    SweepId id;
    unsigned previous_count;
} SweepRecoveryCount;

static void apply_sweep_recovery(Db *db, void *context) {
    SweepRecoveryCount *count = context;
    count->previous_count = sweeps_count_recovery(db, count->id);
}

// A point that crashes the daemon before it has a job would do so at every start. So the first
// point after a restart runs alone, and its attempt is counted first. May block.
static bool check_recovery_count(const SweepRun *run, Error *error) {
    SweepRecoveryCount count = {.id = run->id};
    return store_write_and_wait(run->runner->service->store, apply_sweep_recovery, &count, error) &&
           (count.previous_count < MAX_POINT_RECOVERY_COUNT ||
            fail(error, ERROR_CRASH_LOOP,
                 "The server crashed %u consecutive times while starting this point.",
                 count.previous_count));
}

// A task. It starts one point, so that the owner's other requests are served in between.
static void launch_point(void *context) {
    SweepRun *run = context;
    SweepRunner *runner = run->runner;
    pthread_mutex_lock(&runner->mutex);
    ActivePoint *point = take_next_point(run);
    bool is_recovery = point && run->is_recovering;
    if (is_recovery) {
        run->is_recovering = false;
        run->window = 1;
    }
    pthread_mutex_unlock(&runner->mutex);
    Error error;
    if (is_recovery && !check_recovery_count(run, &error))
        handle_point_admitted(point, &error);
    else if (point)
        admission_submit_point(runner->service, &point->admission);
    LOCK_GUARD(&runner->mutex);
    run->launcher_count--;
    advance_run(run);
}

static void apply_sweep_end(Db *db, void *run) {
    sweeps_end(db, ((const SweepRun *)run)->id);
}

static void finish_sweep_end(void *context, const Error *error) {
    SweepRun *run = context;
    SweepRunner *runner = run->runner;
    SweepId id = run->id;
    pthread_mutex_lock(&runner->mutex);
    run->is_ending = false;
    if (error)
        delay_run(run, error);
    else
        g_hash_table_remove(runner->runs, &id);
    pthread_mutex_unlock(&runner->mutex);
    if (!error)
        log_event(LOG_INFO, "sweep_ended", LOG_TEXT("sweep", job_id_to_text(id).text));
    waiter_list_notify(runner->service->waiters, get_waiter_key(id),
                       error ? JOB_EVENT_COMMIT_FAILED : JOB_EVENT_ENDED, error);
}

// Requires the mutex. While the daemon stops, a point leaves `active_points` before its job ends.
static void advance_run(SweepRun *run) {
    Service *service = run->runner->service;
    while (run->launcher_count < MIN(count_startable_points(run), MAX_LAUNCHER_COUNT) &&
           try_submit_task(service, TASK_SHORT, run->caller.owner, launch_point, run))
        run->launcher_count++;
    if (run->is_ending || service->is_stopping || count_unstarted_points(run) > 0 ||
        run->active_points.length > 0 || run->launcher_count > 0)
        return;
    run->is_ending = true;
    store_write(service->store,
                (StoreWrite){.apply = apply_sweep_end, .done = finish_sweep_end, .context = run});
}

// Requires the mutex. Takes ownership of `quota`.
static SweepRun *add_run(SweepRunner *runner, const SweepRecord *sweep, QuotaReservation *quota) {
    SweepRun *run = g_new(SweepRun, 1);
    *run = (SweepRun){.runner = runner,
                      .id = sweep->id,
                      .caller.owner = sweep->owner,
                      .point_count = sweep->point_count,
                      .point_bytes = sweep->point_bytes,
                      .quota = quota,
                      .skipped_points = g_array_new(false, false, sizeof(uint64_t)),
                      .window = MIN_WINDOW,
                      .is_cancelled = sweep->is_cancel_requested};
    text_copy(run->caller.name, sweep->owner_name, sizeof run->caller.name);
    quota_reservation_set(quota, (JobUsage){});
    g_hash_table_insert(runner->runs, &run->id, run);
    return run;
}

void sweep_runner_start(SweepRunner *runner, const SweepRecord *sweep, QuotaReservation *quota) {
    LOCK_GUARD(&runner->mutex);
    advance_run(add_run(runner, sweep, quota));
}

// Points commit in any order, so a crash may leave gaps.
static void recover_run(SweepRunner *runner, Db *db, const SweepRecord *sweep) {
    LOCK_GUARD(&runner->mutex);
    SweepRun *run =
        add_run(runner, sweep, quota_reservation_new(runner->service->quotas, sweep->owner));
    run->is_recovering = true;
    for (SweepPointRecord point; sweeps_find_started_point(db, run->id, run->next_point, &point);
         run->next_point++) {
        for (; run->next_point < point.index; run->next_point++)
            g_array_append_val(run->skipped_points, run->next_point);
        follow_job(add_active_point(run), point.job);
    }
    advance_run(run);
}

bool sweep_runner_recover(SweepRunner *runner, Error *error) {
    Store *store = runner->service->store;
    Db *db = store_begin_read(store);
    for (SweepId id = 0; (id = sweeps_find_unfinished(db, id));) {
        g_autoptr(Arena) arena = arena_new();
        SweepRecord sweep;
        if (sweeps_get(db, id, arena, &sweep))
            recover_run(runner, db, &sweep);
    }
    return store_end_read(store, db, error);
}

const char *sweep_runner_get_wait_reason(SweepRunner *runner, SweepId id, Arena *arena) {
    LOCK_GUARD(&runner->mutex);
    const SweepRun *run = g_hash_table_lookup(runner->runs, &id);
    return run && run->wait_reason ? arena_copy_string(arena, run->wait_reason) : nullptr;
}

bool service_sweep_is_unfinished(Service *service, SweepId id) {
    LOCK_GUARD(&service->sweeps->mutex);
    return g_hash_table_contains(service->sweeps->runs, &id);
}

void service_wait_for_sweep(Service *service, SweepId id, double seconds, JobWaiter *waiter) {
    SweepRunner *runner = service->sweeps;
    pthread_mutex_lock(&runner->mutex);
    bool is_waiting = g_hash_table_contains(runner->runs, &id) &&
                      waiter_list_add(service->waiters, waiter, get_waiter_key(id), JOB_EVENT_ENDED,
                                      deadline_from_timeout(seconds));
    pthread_mutex_unlock(&runner->mutex);
    if (!is_waiting)
        completion_invoke(waiter->done, nullptr);
}

static void apply_sweep_cancellation(Db *db, void *reference) {
    sweeps_cancel(db, ((const SweepReference *)reference)->id);
}

// Returns whether `waiter` was added. Requires the mutex.
static bool cancel_run(SweepRun *run, JobWaiter *waiter) {
    Service *service = run->runner->service;
    run->is_cancelled = true;
    for (const GList *link = run->active_points.head; link; link = link->next) {
        g_autoptr(Job) job = job_table_find(service->jobs, ((const ActivePoint *)link->data)->job);
        if (job)
            job_cancel(job);
    }
    advance_run(run);
    return waiter_list_add(service->waiters, waiter, get_waiter_key(run->id),
                           JOB_EVENT_ENDED | JOB_EVENT_COMMIT_FAILED, NO_DEADLINE);
}

static void finish_sweep_cancellation(void *context, const Error *error) {
    g_autofree SweepReference *reference = context;
    SweepRunner *runner = reference->runner;
    pthread_mutex_lock(&runner->mutex);
    SweepRun *run = error ? nullptr : g_hash_table_lookup(runner->runs, &reference->id);
    bool is_waiting = run && cancel_run(run, reference->waiter);
    pthread_mutex_unlock(&runner->mutex);
    Error stopping;
    fail_stopping(&stopping);
    if (!is_waiting)
        completion_invoke(reference->waiter->done, run ? &stopping : error);
}

void service_cancel_sweep(Service *service, SweepId id, JobWaiter *waiter) {
    SweepReference reference = {service->sweeps, id, waiter};
    store_write(service->store, (StoreWrite){.apply = apply_sweep_cancellation,
                                             .done = finish_sweep_cancellation,
                                             .context = g_memdup2(&reference, sizeof reference)});
}
