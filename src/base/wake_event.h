// An auto-reset event, with which any thread wakes one polling thread before its next poll. A
// signal that arrives while the thread is not waiting ends its next wait.
#pragma once

#include "base/thread.h"

typedef struct {
    pthread_mutex_t mutex; // protects `is_signaled`
    pthread_cond_t condition;
    bool is_signaled;
} WakeEvent;

// Initializes `event` as not signaled.
static inline void wake_event_init(WakeEvent *event) {
    pthread_mutex_init(&event->mutex, nullptr);
    condition_init(&event->condition);
    event->is_signaled = false;
}

// Releases the resources of `event`, on which no thread may be waiting.
static inline void wake_event_clear(WakeEvent *event) {
    pthread_cond_destroy(&event->condition);
    pthread_mutex_destroy(&event->mutex);
}

// Ends the current or the next wait on `event`.
static inline void wake_event_signal(WakeEvent *event) {
    LOCK_GUARD(&event->mutex);
    event->is_signaled = true;
    pthread_cond_signal(&event->condition);
}

// Blocks until `event` is signaled or `deadline` has passed, and resets the event.
static inline void wake_event_wait(WakeEvent *event, Deadline deadline) {
    LOCK_GUARD(&event->mutex);
    CONDITION_WAIT_FOR(event->is_signaled, &event->condition, &event->mutex, deadline);
    event->is_signaled = false;
}
