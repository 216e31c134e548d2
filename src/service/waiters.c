// The waiter list: each waiter is indexed by its job and by its deadline.
#include "service/waiters.h"

#include "base/thread.h"

constexpr double ABANDONED_POLL_SECONDS = 0.25;

// Exists while the job has a waiter. Timers are listed under job 0.
typedef struct {
    JobId job;
    GQueue waiters;
} JobWaiterQueue;

struct WaiterList {
    pthread_t timer_thread;
    pthread_mutex_t mutex; // protects the rest
    pthread_cond_t wake_time_changed;
    GHashTable *by_job;     // of JobWaiterQueue
    GSequence *by_deadline; // of JobWaiter
    Deadline wake_time;     // of the timer thread
    size_t request_count;
    bool is_stopped;
};

typedef struct {
    JobWaiter waiter;
    Completion done;
} WaiterTimer;

// Moves `waiter` from `list` to `finished`. Requires the mutex.
static void remove_waiter(WaiterList *list, JobWaiter *waiter, GQueue *finished) {
    JobWaiterQueue *queue = g_hash_table_lookup(list->by_job, &waiter->job);
    g_queue_unlink(&queue->waiters, &waiter->link);
    if (queue->waiters.length == 0)
        g_hash_table_remove(list->by_job, &waiter->job);
    g_sequence_remove(waiter->iterator);
    list->request_count -= waiter->abandoned != nullptr;
    g_queue_push_tail_link(finished, &waiter->link);
}

static bool receives_errors(const JobWaiter *waiter) {
    return waiter->events & JOB_EVENT_COMMIT_FAILED;
}

static void complete_waiters(GQueue *finished, const Error *error) {
    for (GList *link; (link = g_queue_pop_head_link(finished));) {
        JobWaiter *waiter = link->data;
        completion_invoke(waiter->done, receives_errors(waiter) ? error : nullptr);
    }
}

// A cancellation waits for its commit even if its client has disconnected.
static bool is_abandoned(const JobWaiter *waiter) {
    return waiter->abandoned && *waiter->abandoned && !receives_errors(waiter);
}

// Removes the waiters whose deadline is at most `now` and, if `scans_all`, the abandoned ones.
static void remove_expired(WaiterList *list, Deadline now, bool scans_all, GQueue *finished) {
    GSequenceIter *iterator = g_sequence_get_begin_iter(list->by_deadline);
    while (!g_sequence_iter_is_end(iterator)) {
        JobWaiter *waiter = g_sequence_get(iterator);
        iterator = g_sequence_iter_next(iterator);
        if (waiter->deadline <= now || is_abandoned(waiter))
            remove_waiter(list, waiter, finished);
        else if (!scans_all)
            break;
    }
}

static void wait_for_first_deadline(WaiterList *list, Deadline next_scan) {
    GSequenceIter *first = g_sequence_get_begin_iter(list->by_deadline);
    list->wake_time = next_scan;
    if (!g_sequence_iter_is_end(first))
        list->wake_time = MIN(next_scan, ((const JobWaiter *)g_sequence_get(first))->deadline);
    if (!list->is_stopped)
        condition_wait_until(&list->wake_time_changed, &list->mutex, list->wake_time);
}

static void *run_timer_thread(void *argument) {
    WaiterList *list = argument;
    Error stopping;
    fail(&stopping, ERROR_UNAVAILABLE, "The server is stopping. Try again shortly.");
    Deadline next_scan = 0;
    for (bool is_stopped = false; !is_stopped;) {
        GQueue finished = G_QUEUE_INIT;
        pthread_mutex_lock(&list->mutex);
        wait_for_first_deadline(list, next_scan);
        is_stopped = list->is_stopped;
        bool scans_all = deadline_has_passed(next_scan);
        if (scans_all)
            next_scan = deadline_from_timeout(ABANDONED_POLL_SECONDS);
        remove_expired(list, is_stopped ? NO_DEADLINE : g_get_monotonic_time(), scans_all,
                       &finished);
        pthread_mutex_unlock(&list->mutex);
        complete_waiters(&finished, &stopping);
    }
    return nullptr;
}

WaiterList *waiter_list_new() {
    WaiterList *list = g_new0(WaiterList, 1);
    list->by_job = g_hash_table_new_full(g_int64_hash, g_int64_equal, nullptr, g_free);
    list->by_deadline = g_sequence_new(nullptr);
    pthread_mutex_init(&list->mutex, nullptr);
    condition_init(&list->wake_time_changed);
    list->timer_thread = thread_start("estimand-timer", run_timer_thread, list);
    return list;
}

void waiter_list_stop(WaiterList *list) {
    pthread_mutex_lock(&list->mutex);
    bool was_stopped = list->is_stopped;
    list->is_stopped = true;
    pthread_cond_signal(&list->wake_time_changed);
    pthread_mutex_unlock(&list->mutex);
    if (!was_stopped)
        pthread_join(list->timer_thread, nullptr);
}

void waiter_list_free(WaiterList *list) {
    if (!list)
        return;
    g_hash_table_destroy(list->by_job);
    g_sequence_free(list->by_deadline);
    pthread_cond_destroy(&list->wake_time_changed);
    pthread_mutex_destroy(&list->mutex);
    g_free(list);
}

static int compare_deadlines(const void *left, const void *right, [[maybe_unused]] void *data) {
    const JobWaiter *a = left, *b = right;
    return (a->deadline > b->deadline) - (a->deadline < b->deadline);
}

bool waiter_list_add(WaiterList *list, JobWaiter *waiter, JobId job, unsigned events,
                     Deadline deadline) {
    LOCK_GUARD(&list->mutex);
    if (list->is_stopped)
        return false;
    JobWaiterQueue *queue = g_hash_table_lookup(list->by_job, &job);
    if (!queue) {
        queue = g_memdup2(&(JobWaiterQueue){.job = job}, sizeof *queue);
        g_hash_table_insert(list->by_job, &queue->job, queue);
    }
    waiter->job = job;
    waiter->events = events;
    waiter->deadline = deadline;
    waiter->link = (GList){.data = waiter};
    g_queue_push_tail_link(&queue->waiters, &waiter->link);
    waiter->iterator =
        g_sequence_insert_sorted(list->by_deadline, waiter, compare_deadlines, nullptr);
    list->request_count += waiter->abandoned != nullptr;
    if (deadline < list->wake_time)
        pthread_cond_signal(&list->wake_time_changed);
    return true;
}

static void fire_timer(void *context, const Error *error) {
    g_autofree WaiterTimer *timer = context;
    completion_invoke(timer->done, error);
}

bool waiter_list_add_timer(WaiterList *list, double seconds, Completion done) {
    WaiterTimer *timer = g_new(WaiterTimer, 1);
    *timer = (WaiterTimer){.waiter.done = {fire_timer, timer}, .done = done};
    if (waiter_list_add(list, &timer->waiter, 0, 0, deadline_from_timeout(seconds)))
        return true;
    g_free(timer);
    return false;
}

void waiter_list_notify(WaiterList *list, JobId job, unsigned events, const Error *error) {
    GQueue finished = G_QUEUE_INIT;
    pthread_mutex_lock(&list->mutex);
    const JobWaiterQueue *queue = g_hash_table_lookup(list->by_job, &job);
    for (GList *link = queue ? queue->waiters.head : nullptr, *next; link; link = next) {
        next = link->next;
        JobWaiter *waiter = link->data;
        if (waiter->events & events)
            remove_waiter(list, waiter, &finished);
    }
    pthread_mutex_unlock(&list->mutex);
    complete_waiters(&finished, error);
}

void waiter_list_expire(WaiterList *list, JobId job) {
    LOCK_GUARD(&list->mutex);
    const JobWaiterQueue *queue = g_hash_table_lookup(list->by_job, &job);
    if (!queue)
        return;
    for (const GList *link = queue->waiters.head; link; link = link->next) {
        JobWaiter *waiter = link->data;
        waiter->deadline = 0;
        g_sequence_sort_changed(waiter->iterator, compare_deadlines, nullptr);
    }
    pthread_cond_signal(&list->wake_time_changed);
}

size_t waiter_list_count_requests(WaiterList *list) {
    LOCK_GUARD(&list->mutex);
    return list->request_count;
}
