// A stage as one device computes it: its compiled kernels and their constant buffers. It is
// immutable, so the device's threads share it. Private to the engine.
#pragma once

#include "backend/opencl/source/kernel_source.h"
#include "engine/device/session.h"
#include "engine/stage.h"
#include "stats/summaries/summary.h"

typedef struct {
    Plan *plan; // borrowed
    const Stage *stage;
    const char *device_name; // interned
    Driver *driver;          // a reference
    KernelSource *source;
    SummaryPlan *summary; // null if the host accumulates every chunk from its values
    DriverHandle program, data, summary_program, summary_layout;
    // In chunks: the batch that occupies the whole device, the largest that fits its memory, and
    // the window that holds several of those.
    size_t full_batch_count, max_batch_count, window;
    size_t max_scratch_group_count; // of a launch whose work-groups each need scratch memory
} DeviceStage;

// Returns a literal that names why no device can compute `stage`; or null if one may.
const char *device_stage_find_obstacle(const Stage *stage);

// Returns the kernel of `stage` for the device `info`. If it is not supported, returns null and
// sets `obstacle` to a literal that names the cause.
KernelSource *device_stage_generate_source(const Stage *stage, const DeviceInfo *info,
                                           const char **obstacle);

// Takes ownership of `source`, which is that of `stage`, and compiles it in `session`. `plan` must
// outlive the result. Returns null and sets `fault` on failure.
DeviceStage *device_stage_new(DeviceSession *session, const DeviceInfo *info, Plan *plan,
                              const Stage *stage, KernelSource *source, DeviceFault *fault);

// Frees `stage`. `session` is the one that it was created in, and may be null if its driver has
// stopped. Returns false and sets `fault` if the driver failed.
bool device_stage_free(DeviceStage *stage, DeviceSession *session, DeviceFault *fault);
