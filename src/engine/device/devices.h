// Lets a pool use OpenCL devices. A device's chunks equal the CPU's, so it may take any of an
// execution's chunks, and leave the rest to the workers at any time. No driver is loaded until a
// plan is worth computing on a device.
//
// The program's `main` must serve DRIVER_COMMAND: see backend/opencl/driver.h.
#pragma once

#include "engine/device/context.h"
#include "engine/pool.h"

// The names of the values of DeviceChoice, null-terminated.
extern const char *const device_choice_names[];

// Adds the devices that `options` choose to `pool`, on which nothing has been started. Returns
// their counters, which the pool owns.
const DeviceCounters *pool_add_devices(Pool *pool, const DeviceOptions *options);

// Writes the machine's devices to `devices`, and their number to `count`. Returns false and sets
// `fault` if there is none. It blocks for at most `timeout_seconds`.
bool devices_list(double timeout_seconds, DeviceInfo devices[MAX_DEVICE_COUNT], size_t *count,
                  DeviceFault *fault);

// Runs the known-answer test on the device `index` of that list. Returns false and sets `fault`
// unless it passes.
bool devices_test(size_t index, double timeout_seconds, DeviceFault *fault);
