// Scoped locks and thread creation. The project uses pthreads directly, because ThreadSanitizer
// does not intercept GLib's locks.
#pragma once

#include "base/deadline.h"

// Implementation of LOCK_GUARD.
static inline pthread_mutex_t *lock_guard_acquire(pthread_mutex_t *mutex) {
    pthread_mutex_lock(mutex);
    return mutex;
}

static inline void lock_guard_release(pthread_mutex_t **mutex) {
    pthread_mutex_unlock(*mutex);
}

// Locks `mutex` until the end of the enclosing block.
#define LOCK_GUARD(mutex)                                                                          \
    __attribute__((cleanup(lock_guard_release), unused)) pthread_mutex_t *lock_guard =             \
        lock_guard_acquire(mutex)

// Starts a thread that calls `run(argument)`. `name` is at most 15 bytes. Like a failed allocation,
// a failure to create the thread aborts the process.
static inline pthread_t thread_start(const char *name, void *(*run)(void *), void *argument) {
    pthread_t thread;
    int status = pthread_create(&thread, nullptr, run, argument);
    if (status != 0)
        g_error("The thread %s could not be started: %s.", name, g_strerror(status));
    pthread_setname_np(thread, name);
    return thread;
}
