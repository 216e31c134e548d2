// The clock and the start-up that the C benchmarks share.
#pragma once

#include <glib.h>
#include <time.h>

#include "base/error.h"
#include "kernels/kernels.h"

// Returns the CPU time of the calling thread, in seconds.
static inline double get_thread_seconds() {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

// Selects the kernel set, or aborts.
static inline void require_kernels() {
    Error error;
    if (!kernels_init(&error))
        g_error("%s", error.detail);
}
