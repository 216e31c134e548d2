// A driver process, as its parent sees it. OpenCL runs only in that process, and every request has
// a timeout, so a driver that crashes or hangs costs the parent nothing but the request.
//
// The process is the parent's own executable, whose `main` must call driver_serve_requests for the
// argument DRIVER_COMMAND. Each channel belongs to one thread at a time; the functions that take no
// channel are thread-safe.
#pragma once

#include <glib.h>

#include "backend/opencl/driver_protocol.h"

typedef struct Driver Driver;

// Overwrites `fault` and returns false.
bool device_fault_set(DeviceFault *fault, DeviceFaultKind kind, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

// Returns the name of `kind`, which is not FAULT_NONE, in the log and in metrics.
const char *device_fault_get_name(DeviceFaultKind kind);

// Starts a driver process, and returns a reference to it; or returns null and sets `fault`.
Driver *driver_start(DeviceFault *fault);

// Adds a reference to `driver`, and returns it.
Driver *driver_ref(Driver *driver);

// Releases a reference to `driver`, which may be null. The last one stops the process.
void driver_unref(Driver *driver);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Driver, driver_unref)

// Kills the process, so that current and later requests fail with FAULT_NONE. Returns false if it
// had already been stopped.
bool driver_stop(Driver *driver);

// Returns whether the process has been stopped, by driver_stop or by a fault.
bool driver_is_stopped(const Driver *driver);

typedef struct {
    Driver *driver;
    unsigned index;
    double timeout_seconds; // of each request
} DriverChannel;

// Returns the CHANNEL_MEMORY_BYTES of shared memory that hold the output of the last request.
const void *channel_get_memory(DriverChannel channel);

// The functions below block, and set `fault` if they return false or 0. Every fault but
// FAULT_COMPILE_ERROR and FAULT_OUT_OF_MEMORY stops the driver, and only one request reports it.

// Writes the devices of every platform to `devices`, and their number to `count`.
bool channel_list_devices(DriverChannel channel, DeviceInfo devices[MAX_DEVICE_COUNT],
                          size_t *count, DeviceFault *fault);

// Selects the device `index` of that list for all later requests, on any channel.
bool channel_open_device(DriverChannel channel, size_t index, DeviceFault *fault);

// Compiles the OpenCL C `text`.
DriverHandle channel_build_program(DriverChannel channel, const char *text, DeviceFault *fault);

// Returns a buffer of `size` > 0 bytes, which are a copy of `contents` unless that is null.
DriverHandle channel_create_buffer(DriverChannel channel, const void *contents, size_t size,
                                   DeviceFault *fault);

// These two release a program or a buffer, which may be 0.
bool channel_release_program(DriverChannel channel, DriverHandle program, DeviceFault *fault);
bool channel_release_buffer(DriverChannel channel, DriverHandle buffer, DeviceFault *fault);

// Runs `commands` to completion. Their output is at most CHANNEL_MEMORY_BYTES.
bool channel_run_commands(DriverChannel channel, const CommandList *commands, DeviceFault *fault);

#define BUFFER_ARGUMENT(handle) ((KernelArgument){0, handle})
#define UINT_ARGUMENT(value) ((KernelArgument){4, value})
#define ULONG_ARGUMENT(value) ((KernelArgument){8, value})

// Appends a launch of `kernel` with `argument_count` `arguments` to `commands`.
void command_list_add_launch(CommandList *commands, DriverHandle program, const char *kernel,
                             uint64_t group_count, unsigned group_size,
                             const KernelArgument *arguments, size_t argument_count);
