// Deadlines on the monotonic clock, and condition waits that end at one.
#pragma once

#include <glib.h>
#include <pthread.h>
#include <stdint.h>

// Microseconds on the clock of g_get_monotonic_time.
typedef int64_t Deadline;

constexpr Deadline NO_DEADLINE = INT64_MAX;

// Returns the deadline that is `seconds` from now.
static inline Deadline deadline_from_timeout(double seconds) {
    return g_get_monotonic_time() + (int64_t)(seconds * G_USEC_PER_SEC);
}

static inline bool deadline_has_passed(Deadline deadline) {
    return g_get_monotonic_time() >= deadline;
}

// Initializes `condition` on the monotonic clock, as condition_wait_until requires. The clock is
// an attribute of the condition because ThreadSanitizer's support for pthread_cond_clockwait
// depends on its version.
static inline void condition_init(pthread_cond_t *condition) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

// Blocks once on `condition`, with `mutex` locked. Returns false if `deadline` has passed.
static inline bool condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                        Deadline deadline) {
    if (deadline == NO_DEADLINE)
        return pthread_cond_wait(condition, mutex) == 0;
    struct timespec time = {deadline / G_USEC_PER_SEC, deadline % G_USEC_PER_SEC * 1000};
    return pthread_cond_timedwait(condition, mutex, &time) == 0;
}

// Blocks on `condition`, with `mutex` locked, until `predicate` is true or `deadline` has passed.
// `deadline` is evaluated once, and `predicate` after every wakeup.
#define CONDITION_WAIT_FOR(predicate, condition, mutex, deadline)                                  \
    do {                                                                                           \
        Deadline wait_deadline = (deadline);                                                       \
        while (!(predicate) && condition_wait_until(condition, mutex, wait_deadline))              \
            continue;                                                                              \
    } while (false)
