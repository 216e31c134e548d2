// Every call to OpenCL. A handle is the address of an object in this process.
#include "backend/opencl/driver_server.h"

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "backend/opencl/driver_protocol.h"
#include "base/text.h"
#include "base/thread.h"

enum { MAX_PLATFORM_COUNT = 16 };

typedef struct {
    int socket;
    void *memory;
    cl_command_queue queue; // created on first use
    DriverReply reply;
} ServerChannel;

typedef struct {
    cl_program program;
    pthread_mutex_t mutex; // protects `kernels` and their arguments
    GHashTable *kernels;   // by name
} BuiltProgram;

// Set by DRIVER_OPEN_DEVICE, which no other request overlaps.
static _Atomic cl_device_id open_device;
static _Atomic cl_context context;

static void *get_object(DriverHandle handle) {
    return (void *)(uintptr_t)handle; // NOLINT(performance-no-int-to-ptr)
}

// Returns whether `status` is a success. Otherwise records that `function` failed, as a fault of
// `kind` unless memory was exhausted.
static bool check_status(ServerChannel *channel, cl_int status, const char *function,
                         DeviceFaultKind kind) {
    if (status == CL_SUCCESS)
        return true;
    DeviceFault *fault = &channel->reply.fault;
    bool is_out_of_memory = status == CL_MEM_OBJECT_ALLOCATION_FAILURE ||
                            status == CL_OUT_OF_HOST_MEMORY || status == CL_INVALID_BUFFER_SIZE;
    fault->kind = is_out_of_memory ? FAULT_OUT_OF_MEMORY : kind;
    snprintf(fault->detail, sizeof fault->detail, "%s returned OpenCL error %d.", function, status);
    return false;
}

// Writes the devices of every platform to `devices`, and returns their count.
static cl_uint find_devices(cl_device_id devices[MAX_DEVICE_COUNT]) {
    cl_platform_id platforms[MAX_PLATFORM_COUNT];
    cl_uint platform_count = 0, count = 0;
    if (clGetPlatformIDs(MAX_PLATFORM_COUNT, platforms, &platform_count) != CL_SUCCESS)
        return 0;
    for (cl_uint i = 0; i < MIN(platform_count, MAX_PLATFORM_COUNT); i++) {
        cl_uint capacity = MAX_DEVICE_COUNT - count, added_count;
        if (clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, capacity, devices + count,
                           &added_count) == CL_SUCCESS)
            count += MIN(added_count, capacity);
    }
    return count;
}

// Evaluates to the property `name` of `device`, or to 0 if the query fails.
#define GET_PROPERTY(type, device, name)                                                           \
    ({                                                                                             \
        type property = {};                                                                        \
        clGetDeviceInfo(device, name, sizeof(type), &property, nullptr);                           \
        property;                                                                                  \
    })

static DeviceInfo describe_device(cl_device_id device) {
    DeviceInfo info = {
        .memory_bytes = GET_PROPERTY(cl_ulong, device, CL_DEVICE_GLOBAL_MEM_SIZE),
        .max_buffer_bytes = GET_PROPERTY(cl_ulong, device, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
        .compute_unit_count = GET_PROPERTY(cl_uint, device, CL_DEVICE_MAX_COMPUTE_UNITS),
        .is_gpu = GET_PROPERTY(cl_device_type, device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU,
        .has_doubles = GET_PROPERTY(cl_device_fp_config, device, CL_DEVICE_DOUBLE_FP_CONFIG) != 0,
        .has_local_memory = GET_PROPERTY(cl_uint, device, CL_DEVICE_LOCAL_MEM_TYPE) == CL_LOCAL,
    };
    char name[1024] = "", version[1024] = "", platform[1024] = "";
    clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name - 1, name, nullptr);
    clGetDeviceInfo(device, CL_DRIVER_VERSION, sizeof version - 1, version, nullptr);
    clGetPlatformInfo(GET_PROPERTY(cl_platform_id, device, CL_DEVICE_PLATFORM), CL_PLATFORM_NAME,
                      sizeof platform - 1, platform, nullptr);
    text_copy(info.name, g_strstrip(name), sizeof info.name);
    text_copy(info.driver_version, version, sizeof info.driver_version);
    text_copy(info.platform, platform, sizeof info.platform);
    return info;
}

static uint64_t list_devices(ServerChannel *channel) {
    cl_device_id devices[MAX_DEVICE_COUNT];
    cl_uint count = find_devices(devices);
    for (cl_uint i = 0; i < count; i++)
        ((DeviceInfo *)channel->memory)[i] = describe_device(devices[i]);
    return count;
}

static void create_context(ServerChannel *channel, uint64_t index) {
    cl_device_id devices[MAX_DEVICE_COUNT];
    cl_int status = index < find_devices(devices) ? CL_SUCCESS : CL_DEVICE_NOT_FOUND;
    if (!check_status(channel, status, "clGetDeviceIDs", FAULT_DEVICE_LOST))
        return;
    open_device = devices[index];
    context = clCreateContext(nullptr, 1, &devices[index], nullptr, nullptr, &status);
    check_status(channel, status, "clCreateContext", FAULT_DEVICE_LOST);
}

static void append_build_log(DeviceFault *fault, cl_program program) {
    size_t size = 0, length = strlen(fault->detail);
    clGetProgramBuildInfo(program, open_device, CL_PROGRAM_BUILD_LOG, 0, nullptr, &size);
    g_autofree char *log = g_malloc0(size + 2);
    log[0] = ' ';
    clGetProgramBuildInfo(program, open_device, CL_PROGRAM_BUILD_LOG, size, log + 1, nullptr);
    text_copy(fault->detail + length, g_strchomp(log), sizeof fault->detail - length);
}

static void release_kernel(void *kernel) {
    clReleaseKernel(kernel);
}

static BuiltProgram *build_program(ServerChannel *channel, const char *text, size_t size) {
    cl_int status;
    cl_program program = clCreateProgramWithSource(context, 1, &text, &size, &status);
    if (!check_status(channel, status, "clCreateProgramWithSource", FAULT_DEVICE_LOST))
        return nullptr;
    status = clBuildProgram(program, 0, nullptr, "-cl-std=CL1.2 -w", nullptr, nullptr);
    if (!check_status(channel, status, "clBuildProgram", FAULT_COMPILE_ERROR)) {
        append_build_log(&channel->reply.fault, program);
        clReleaseProgram(program);
        return nullptr;
    }
    BuiltProgram *built = g_new(BuiltProgram, 1);
    *built = (BuiltProgram){program, PTHREAD_MUTEX_INITIALIZER,
                            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, release_kernel)};
    return built;
}

static void release_program(BuiltProgram *built) {
    g_hash_table_unref(built->kernels);
    clReleaseProgram(built->program);
    g_free(built);
}

static cl_mem create_buffer(ServerChannel *channel, size_t size, void *contents) {
    cl_int status;
    cl_mem_flags flags = contents ? CL_MEM_COPY_HOST_PTR : 0;
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE | flags, size, contents, &status);
    check_status(channel, status, "clCreateBuffer", FAULT_OUT_OF_MEMORY);
    return buffer;
}

static bool enqueue_launch(ServerChannel *channel, const KernelLaunch *launch) {
    BuiltProgram *built = get_object(launch->program);
    LOCK_GUARD(&built->mutex);
    cl_int status = CL_SUCCESS;
    cl_kernel kernel = g_hash_table_lookup(built->kernels, launch->kernel);
    if (!kernel) {
        kernel = clCreateKernel(built->program, launch->kernel, &status);
        if (!check_status(channel, status, "clCreateKernel", FAULT_COMPILE_ERROR))
            return false;
        g_hash_table_insert(built->kernels, g_strdup(launch->kernel), kernel);
    }
    for (cl_uint i = 0; i < launch->argument_count && status == CL_SUCCESS; i++) {
        const KernelArgument *argument = &launch->arguments[i]; // little-endian
        status = clSetKernelArg(kernel, i, argument->size ? argument->size : sizeof(cl_mem),
                                &argument->value);
    }
    if (!check_status(channel, status, "clSetKernelArg", FAULT_COMPILE_ERROR))
        return false;
    size_t group_size = launch->group_size, item_count = launch->group_count * group_size;
    status = clEnqueueNDRangeKernel(channel->queue, kernel, 1, nullptr, &item_count, &group_size, 0,
                                    nullptr, nullptr);
    return check_status(channel, status, "clEnqueueNDRangeKernel",
                        status == CL_INVALID_WORK_GROUP_SIZE ? FAULT_COMPILE_ERROR
                                                             : FAULT_DEVICE_LOST);
}

static void read_region(ServerChannel *channel, const BufferRegion *region) {
    cl_mem buffer = get_object(region->buffer);
    cl_int status =
        region->count == 1
            ? clEnqueueReadBuffer(channel->queue, buffer, CL_TRUE, region->offset, region->size,
                                  channel->memory, 0, nullptr, nullptr)
            : clEnqueueReadBufferRect(channel->queue, buffer, CL_TRUE,
                                      (size_t[]){region->offset, 0, 0}, (size_t[]){0, 0, 0},
                                      (size_t[]){region->size, region->count, 1}, region->stride, 0,
                                      region->size, 0, channel->memory, 0, nullptr, nullptr);
    check_status(channel, status, "clEnqueueReadBuffer", FAULT_DEVICE_LOST);
}

static void run_commands(ServerChannel *channel, const CommandList *commands) {
    cl_int status = CL_SUCCESS;
    if (!channel->queue)
        channel->queue = clCreateCommandQueue(context, open_device, 0, &status);
    if (!check_status(channel, status, "clCreateCommandQueue", FAULT_DEVICE_LOST))
        return;
    bool is_enqueued = true;
    for (uint32_t i = 0; i < commands->launch_count && is_enqueued; i++)
        is_enqueued = enqueue_launch(channel, &commands->launches[i]);
    // A driver may hold a lock during a blocking read, so the launches are awaited first.
    status = clFinish(channel->queue);
    if (is_enqueued && check_status(channel, status, "clFinish", FAULT_DEVICE_LOST) &&
        commands->output.count > 0)
        read_region(channel, &commands->output);
}

static uint64_t handle_request(ServerChannel *channel, const DriverRequest *request,
                               void *payload) {
    switch ((DriverOperation)request->operation) {
    case DRIVER_LIST_DEVICES:
        return list_devices(channel);
    case DRIVER_OPEN_DEVICE:
        create_context(channel, request->argument);
        break;
    case DRIVER_BUILD_PROGRAM:
        return (uintptr_t)build_program(channel, payload, request->payload_size);
    case DRIVER_RELEASE_PROGRAM:
        release_program(get_object(request->argument));
        break;
    case DRIVER_CREATE_BUFFER:
        return (uintptr_t)create_buffer(channel, request->argument, payload);
    case DRIVER_RELEASE_BUFFER:
        clReleaseMemObject(get_object(request->argument));
        break;
    case DRIVER_RUN_COMMANDS:
        run_commands(channel, payload);
        break;
    }
    return 0;
}

static bool receive_bytes(int socket, void *bytes, size_t size) {
    for (ssize_t count; size > 0; size -= (size_t)count, bytes = (char *)bytes + count) {
        count = TEMP_FAILURE_RETRY(recv(socket, bytes, size, 0));
        if (count <= 0)
            return false;
    }
    return true;
}

static void *serve_channel(void *argument) {
    ServerChannel *channel = argument;
    for (DriverRequest request; receive_bytes(channel->socket, &request, sizeof request);) {
        g_autofree void *payload = g_malloc(request.payload_size);
        if (!receive_bytes(channel->socket, payload, request.payload_size))
            break;
        channel->reply = (DriverReply){};
        channel->reply.result = handle_request(channel, &request, payload);
        TEMP_FAILURE_RETRY(
            send(channel->socket, &channel->reply, sizeof channel->reply, MSG_NOSIGNAL));
    }
    return nullptr;
}

void driver_serve_requests() {
    char *memory = mmap(nullptr, (size_t)DRIVER_CHANNEL_COUNT * CHANNEL_MEMORY_BYTES,
                        PROT_READ | PROT_WRITE, MAP_SHARED, DRIVER_MEMORY_DESCRIPTOR, 0);
    if (memory == MAP_FAILED)
        return;
    // A terminal or a service manager signals every process. The parent then stops this one.
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    static ServerChannel channels[DRIVER_CHANNEL_COUNT];
    for (int i = 0; i < DRIVER_CHANNEL_COUNT; i++) {
        channels[i] = (ServerChannel){.socket = DRIVER_FIRST_SOCKET_DESCRIPTOR + i,
                                      .memory = memory + (size_t)i * CHANNEL_MEMORY_BYTES};
        thread_start("estimand-driver", serve_channel, &channels[i]);
    }
    // This thread never calls OpenCL, so it detects the parent's exit even if the driver hangs.
    TEMP_FAILURE_RETRY(poll(&(struct pollfd){channels[0].socket, POLLRDHUP, 0}, 1, -1));
    _exit(0);
}
