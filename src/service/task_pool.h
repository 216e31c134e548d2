// A thread pool for work that may block, and so cannot run on a network thread. Owners are served
// in rotation and none may occupy every thread, so one owner's tasks never starve another's.
#pragma once

#include <stdint.h>

typedef struct TaskPool TaskPool;

// Starts `thread_count` threads called `name`, of which an owner may use `max_threads_per_owner`.
TaskPool *task_pool_new(const char *name, unsigned thread_count, unsigned max_threads_per_owner);

// Rejects further tasks, and blocks until the queued ones have run.
void task_pool_stop(TaskPool *pool);

// Frees the stopped `pool`, which may be null.
void task_pool_free(TaskPool *pool);

// Queues `run(context)` behind the other tasks of `owner`. Returns false, and queues nothing, if
// `pool` is stopped. Thread-safe.
bool task_pool_submit(TaskPool *pool, int64_t owner, void (*run)(void *context), void *context);
