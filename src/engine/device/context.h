// The settings and the counters that all devices of one pool share.
#pragma once

#include <stdatomic.h>

#include "backend/opencl/driver.h"

typedef struct {
    atomic_uint ready_count; // devices that have passed the known-answer test, and are open
    _Atomic(const char *) last_device_name; // interned; that of the last batch, or null
    atomic_uint_fast64_t evaluation_count, recomputed_block_count;
    atomic_uint_fast64_t compilation_count, cache_hit_count;
    atomic_uint_fast64_t fault_counts[FAULT_KIND_COUNT];
} DeviceCounters;

typedef enum { DEVICE_CHOICE_AUTO, DEVICE_CHOICE_CPU, DEVICE_CHOICE_OPENCL } DeviceChoice;

typedef struct {
    DeviceChoice choice;
    double compile_timeout_seconds; // also for opening a device
    double launch_timeout_seconds;
    // Called on any thread for each fault, after it is logged. May be null.
    void (*on_fault)(const DeviceFault *fault);
} DeviceOptions;

#define DEFAULT_DEVICE_OPTIONS                                                                     \
    ((DeviceOptions){.compile_timeout_seconds = 60, .launch_timeout_seconds = 20})

// It outlives the devices. Only its counters change.
typedef struct {
    DeviceOptions options;
    unsigned worker_count; // of the pool
    DeviceCounters counters;
} DeviceContext;

// Counts and logs `fault`, unless it is FAULT_NONE. `device_name` and `job_id` may be null.
void device_report_fault(DeviceContext *context, const DeviceFault *fault, const char *device_name,
                         const char *job_id);
