// An open device: a driver process that has passed the known-answer test, with its compiled
// programs. A session belongs to one thread, which uses CONTROL_CHANNEL. Private to the engine.
#pragma once

#include "engine/device/context.h"

enum { CONTROL_CHANNEL = 0 };

typedef struct DeviceSession DeviceSession;

// Opens the device `index` in `driver`, to which it adds a reference, and runs the known-answer
// test. Returns null and sets `fault` on failure. `counters` must outlive the session.
DeviceSession *session_open(Driver *driver, size_t index, double timeout_seconds,
                            DeviceCounters *counters, DeviceFault *fault);

// Stops the driver and frees `session`, which may be null.
void session_free(DeviceSession *session);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DeviceSession, session_free)

// Returns the control channel of `session`.
DriverChannel session_get_channel(const DeviceSession *session);

// Returns the program of the kernels of stats/summaries/summary.h.
DriverHandle session_get_summary_program(const DeviceSession *session);

// Returns whether session_acquire_program would find `text` in the cache.
bool session_has_program(const DeviceSession *session, const char *text);

// Returns the program of `text`, which it compiles unless it is cached. It stays in the cache until
// session_release_program. Returns 0 and sets `fault` on failure.
DriverHandle session_acquire_program(DeviceSession *session, const char *text, DeviceFault *fault);

// Ends one use of `program`. Beyond a fixed number, the least recently used programs are evicted.
// Returns false and sets `fault` on failure.
bool session_release_program(DeviceSession *session, DriverHandle program, DeviceFault *fault);
