// The task pool: a fair queue of tasks, and threads that skip the owners at their thread limit.
#include "service/task_pool.h"

#include "base/fair_queue.h"
#include "base/thread.h"

typedef struct {
    FairQueueEntry entry;
    int64_t owner;
    void (*run)(void *context);
    void *context;
} PoolTask;

struct TaskPool {
    unsigned thread_count, max_threads_per_owner;
    pthread_mutex_t mutex; // protects `queued`, `running` and `is_stopped`
    pthread_cond_t task_available;
    FairQueue *queued;  // of PoolTask
    GPtrArray *running; // of PoolTask
    bool is_stopped;
    pthread_t threads[];
};

static unsigned count_running_tasks(const TaskPool *pool, int64_t owner) {
    unsigned count = 0;
    for (size_t i = 0; i < pool->running->len; i++)
        count += ((const PoolTask *)pool->running->pdata[i])->owner == owner;
    return count;
}

static PoolTask *find_runnable_task(const TaskPool *pool) {
    for (FairQueueEntry *entry = fair_queue_get_first(pool->queued); entry;
         entry = fair_queue_get_next_owner(entry)) {
        PoolTask *task = fair_queue_entry_get_item(entry);
        if (count_running_tasks(pool, task->owner) < pool->max_threads_per_owner)
            return task;
    }
    return nullptr;
}

// Wakes one thread if a task is runnable. That thread wakes the next in the same way.
static void wake_thread(TaskPool *pool) {
    if (find_runnable_task(pool))
        pthread_cond_signal(&pool->task_available);
}

// Runs and frees the queued `task`. Releases the mutex during the call.
static void run_task(TaskPool *pool, PoolTask *task) {
    fair_queue_rotate(pool->queued, &task->entry);
    fair_queue_remove(pool->queued, &task->entry);
    g_ptr_array_add(pool->running, task);
    wake_thread(pool);
    pthread_mutex_unlock(&pool->mutex);
    task->run(task->context);
    pthread_mutex_lock(&pool->mutex);
    g_ptr_array_remove_fast(pool->running, task);
    g_free(task);
}

// After the stop, a task that is not yet runnable is run by a thread that runs its owner's tasks.
static void *run_task_thread(void *argument) {
    TaskPool *pool = argument;
    LOCK_GUARD(&pool->mutex);
    for (PoolTask *task; (task = find_runnable_task(pool)) || !pool->is_stopped;) {
        if (task)
            run_task(pool, task);
        else
            pthread_cond_wait(&pool->task_available, &pool->mutex);
    }
    return nullptr;
}

TaskPool *task_pool_new(const char *name, unsigned thread_count, unsigned max_threads_per_owner) {
    TaskPool *pool = g_malloc0(sizeof *pool + thread_count * sizeof(pthread_t));
    pool->thread_count = thread_count;
    pool->max_threads_per_owner = max_threads_per_owner;
    pool->queued = fair_queue_new();
    pool->running = g_ptr_array_sized_new(thread_count);
    pthread_mutex_init(&pool->mutex, nullptr);
    pthread_cond_init(&pool->task_available, nullptr);
    for (unsigned i = 0; i < thread_count; i++)
        pool->threads[i] = thread_start(name, run_task_thread, pool);
    return pool;
}

void task_pool_stop(TaskPool *pool) {
    pthread_mutex_lock(&pool->mutex);
    pool->is_stopped = true;
    pthread_cond_broadcast(&pool->task_available);
    pthread_mutex_unlock(&pool->mutex);
    for (unsigned i = 0; i < pool->thread_count; i++)
        pthread_join(pool->threads[i], nullptr);
}

void task_pool_free(TaskPool *pool) {
    if (!pool)
        return;
    fair_queue_free(pool->queued);
    g_ptr_array_unref(pool->running);
    pthread_cond_destroy(&pool->task_available);
    pthread_mutex_destroy(&pool->mutex);
    g_free(pool);
}

bool task_pool_submit(TaskPool *pool, int64_t owner, void (*run)(void *context), void *context) {
    LOCK_GUARD(&pool->mutex);
    if (pool->is_stopped)
        return false;
    PoolTask *task = g_new(PoolTask, 1);
    *task = (PoolTask){.owner = owner, .run = run, .context = context};
    fair_queue_push(pool->queued, &task->entry, owner, task);
    wake_thread(pool);
    return true;
}
