// The messages between Estimand and a driver process, the only process that calls OpenCL.
//
// The two are the same executable, so messages are structures in their memory representation. They
// share DRIVER_CHANNEL_COUNT channels, each a stream socket and a region of shared memory. A
// channel carries one request at a time, and has its own thread and command queue in the driver
// process.
#pragma once

#include <stdint.h>

#define DRIVER_COMMAND "device-driver" // the command line that starts a driver process

enum {
    DRIVER_CHANNEL_COUNT = 5,
    CHANNEL_MEMORY_BYTES = 32 << 20,
    // The driver process inherits the shared memory, and then one socket for each channel.
    DRIVER_MEMORY_DESCRIPTOR = 3,
    DRIVER_FIRST_SOCKET_DESCRIPTOR = 4,

    MAX_DEVICE_COUNT = 32,
    MAX_LAUNCH_COUNT = 12,
    MAX_KERNEL_ARGUMENT_COUNT = 8,
    FAULT_DETAIL_SIZE = 512,
};

// Each row: the constant, and its name in the log and in metrics.
#define DEVICE_FAULT_KINDS(X)                                                                      \
    X(FAULT_NO_DRIVER, "no_driver")                                                                \
    X(FAULT_KNOWN_ANSWER, "known_answer")                                                          \
    X(FAULT_COMPILE_ERROR, "compile_error")                                                        \
    X(FAULT_COMPILE_TIMEOUT, "compile_timeout")                                                    \
    X(FAULT_OUT_OF_MEMORY, "out_of_memory")                                                        \
    X(FAULT_DEVICE_LOST, "device_lost")                                                            \
    X(FAULT_DRIVER_CRASH, "driver_crash")                                                          \
    X(FAULT_DRIVER_TIMEOUT, "driver_timeout")

typedef enum {
    FAULT_NONE, // after a failed call: the driver was stopped, or another call reports the cause
#define X(constant, name) constant,
    DEVICE_FAULT_KINDS(X)
#undef X
        FAULT_KIND_COUNT,
} DeviceFaultKind;

// Why a device could not do something.
typedef struct {
    DeviceFaultKind kind;
    char detail[FAULT_DETAIL_SIZE];
} DeviceFault;

typedef struct {
    char name[128], platform[128], driver_version[64];
    uint64_t memory_bytes, max_buffer_bytes;
    uint32_t compute_unit_count;
    bool is_gpu, has_doubles;
    bool has_local_memory; // dedicated to each work-group, and not emulated in global memory
} DeviceInfo;

// Names a program or a buffer in one driver process. 0 names nothing.
typedef uint64_t DriverHandle;

typedef struct {
    uint64_t size; // 4 or 8 for an integer, and 0 for the handle of a buffer
    uint64_t value;
} KernelArgument;

// One launch of a kernel, in one dimension.
typedef struct {
    DriverHandle program;
    char kernel[32];
    uint64_t group_count;
    uint32_t group_size, argument_count;
    KernelArgument arguments[MAX_KERNEL_ARGUMENT_COUNT];
} KernelLaunch;

// `count` ranges of `size` bytes in `buffer`, which start at `offset` and are `stride` bytes apart.
typedef struct {
    DriverHandle buffer;
    uint64_t offset, size, stride, count;
} BufferRegion;

// Launches that run in order, and then a region to copy to the channel's memory, without its gaps.
typedef struct {
    uint32_t launch_count;
    KernelLaunch launches[MAX_LAUNCH_COUNT];
    BufferRegion output; // absent if its `count` is 0
} CommandList;

typedef enum {
    DRIVER_LIST_DEVICES,    // writes DeviceInfos to the channel's memory, and returns their count
    DRIVER_OPEN_DEVICE,     // the device whose index is `argument`; it precedes those below
    DRIVER_BUILD_PROGRAM,   // from the source text in the payload; returns its handle
    DRIVER_RELEASE_PROGRAM, // `argument`
    DRIVER_CREATE_BUFFER,   // of `argument` bytes, from the payload if any; returns its handle
    DRIVER_RELEASE_BUFFER,  // `argument`
    DRIVER_RUN_COMMANDS,    // the CommandList in the payload
} DriverOperation;

// It is followed by `payload_size` bytes.
typedef struct {
    uint64_t operation; // a DriverOperation
    uint64_t argument, payload_size;
} DriverRequest;

typedef struct {
    uint64_t result;
    DeviceFault fault; // FAULT_NONE on success
} DriverReply;
