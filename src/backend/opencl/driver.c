// Spawns a driver process, exchanges its messages under a timeout, and kills it after a fault.
#include "backend/opencl/driver.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/deadline.h"
#include "base/text.h"

enum {
    SHARED_MEMORY_BYTES = DRIVER_CHANNEL_COUNT * CHANNEL_MEMORY_BYTES,
    INHERITED_COUNT = 1 + DRIVER_CHANNEL_COUNT,
    EXIT_POLL_MICROSECONDS = 1000,
};

// A process that is blocked in a kernel module may outlive SIGKILL. It is then left unreaped.
constexpr double EXIT_TIMEOUT_SECONDS = 2;

struct Driver {
    atomic_uint reference_count;
    atomic_bool is_stopped;
    pid_t process; // 0 if it was not started; reaped only by the last driver_unref
    char *memory;  // null if it was not mapped
    int sockets[DRIVER_CHANNEL_COUNT];
    unsigned socket_count;
};

bool device_fault_set(DeviceFault *fault, DeviceFaultKind kind, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *detail = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    fault->kind = kind;
    text_copy(fault->detail, detail, sizeof fault->detail);
    return false;
}

const char *device_fault_get_name(DeviceFaultKind kind) {
#define X(constant, name) [constant] = name,
    static const char *const names[] = {DEVICE_FAULT_KINDS(X)};
#undef X
    return names[kind];
}

// Starts the process with the `inherited` descriptors. Returns 0 or an errno value.
static int spawn_driver_process(Driver *driver, const int inherited[INHERITED_COUNT]) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    // The descriptors increase, so none is overwritten before it has been moved down.
    for (int i = 0; i < INHERITED_COUNT; i++)
        posix_spawn_file_actions_adddup2(&actions, inherited[i], DRIVER_MEMORY_DESCRIPTOR + i);
    posix_spawn_file_actions_addclosefrom_np(&actions, DRIVER_MEMORY_DESCRIPTOR + INHERITED_COUNT);
    // What a driver prints would corrupt the parent's output and its log.
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        posix_spawn_file_actions_addopen(&actions, descriptor, "/dev/null", O_RDWR, 0);
    int error_number = posix_spawn(&driver->process, "/proc/self/exe", &actions, nullptr,
                                   (char *[]){"estimand", DRIVER_COMMAND, nullptr}, environ);
    posix_spawn_file_actions_destroy(&actions);
    return error_number;
}

// Appends `descriptor` to the `*count` `inherited` ones, under a number that is above theirs and no
// lower than its number in the child. Returns false, with errno set, on failure.
static bool add_inherited_descriptor(int *inherited, int *count, int descriptor) {
    int min_descriptor = *count ? inherited[*count - 1] + 1 : DRIVER_MEMORY_DESCRIPTOR;
    int duplicate = fcntl(descriptor, F_DUPFD_CLOEXEC, min_descriptor);
    close(descriptor);
    if (duplicate < 0)
        return false;
    inherited[(*count)++] = duplicate;
    return true;
}

// Creates the channels, and adds the child's ends to `inherited`. Sets errno if it returns false.
static bool create_channels(Driver *driver, int *inherited, int *count) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < SHARED_MEMORY_BYTES) {
        errno = EFBIG; // ftruncate would also raise SIGXFSZ
        return false;
    }
    int file = memfd_create("estimand-driver", MFD_CLOEXEC);
    if (file < 0 || !add_inherited_descriptor(inherited, count, file) ||
        ftruncate(inherited[0], SHARED_MEMORY_BYTES) != 0)
        return false;
    void *memory = mmap(nullptr, SHARED_MEMORY_BYTES, PROT_READ, MAP_SHARED, inherited[0], 0);
    if (memory == MAP_FAILED)
        return false;
    driver->memory = memory;
    while (driver->socket_count < DRIVER_CHANNEL_COUNT) {
        int pair[2];
        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0)
            return false;
        driver->sockets[driver->socket_count++] = pair[0];
        if (!add_inherited_descriptor(inherited, count, pair[1]))
            return false;
    }
    return true;
}

Driver *driver_start(DeviceFault *fault) {
    g_autoptr(Driver) driver = g_new0(Driver, 1);
    driver->reference_count = 1;
    int inherited[INHERITED_COUNT], count = 0;
    int error_number = create_channels(driver, inherited, &count)
                           ? spawn_driver_process(driver, inherited)
                           : errno;
    while (count > 0)
        close(inherited[--count]);
    if (error_number == 0)
        return g_steal_pointer(&driver);
    driver->process = 0;
    device_fault_set(fault, FAULT_NO_DRIVER, "The driver process cannot be started: %s.",
                     g_strerror(error_number));
    return nullptr;
}

Driver *driver_ref(Driver *driver) {
    driver->reference_count++;
    return driver;
}

bool driver_stop(Driver *driver) {
    if (atomic_exchange(&driver->is_stopped, true))
        return false;
    if (driver->process)
        kill(driver->process, SIGKILL);
    for (unsigned i = 0; i < driver->socket_count; i++)
        shutdown(driver->sockets[i], SHUT_RDWR);
    return true;
}

void driver_unref(Driver *driver) {
    if (!driver || --driver->reference_count > 0)
        return;
    driver_stop(driver);
    Deadline deadline = deadline_from_timeout(EXIT_TIMEOUT_SECONDS);
    while (driver->process && waitpid(driver->process, nullptr, WNOHANG) == 0 &&
           !deadline_has_passed(deadline))
        g_usleep(EXIT_POLL_MICROSECONDS);
    for (unsigned i = 0; i < driver->socket_count; i++)
        close(driver->sockets[i]);
    if (driver->memory)
        munmap(driver->memory, SHARED_MEMORY_BYTES);
    g_free(driver);
}

bool driver_is_stopped(const Driver *driver) {
    return driver->is_stopped;
}

const void *channel_get_memory(DriverChannel channel) {
    return channel.driver->memory + (size_t)channel.index * CHANNEL_MEMORY_BYTES;
}

// Sends `size` `bytes` if `event` is POLLOUT, and receives them if it is POLLIN.
static bool transfer_bytes(DriverChannel channel, short event, void *bytes, size_t size,
                           Deadline deadline, DeviceFault *fault) {
    int socket = channel.driver->sockets[channel.index];
    while (size > 0) {
        ssize_t count = event == POLLOUT ? send(socket, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL)
                                         : recv(socket, bytes, size, MSG_DONTWAIT);
        if (count > 0) {
            bytes = (char *)bytes + count;
            size -= (size_t)count;
        } else if (count == 0 || (errno != EAGAIN && errno != EINTR)) {
            return device_fault_set(fault, FAULT_DRIVER_CRASH, "The driver process exited.");
        } else if (deadline_has_passed(deadline)) {
            return device_fault_set(fault, FAULT_DRIVER_TIMEOUT,
                                    "The driver did not reply within %g s.",
                                    channel.timeout_seconds);
        } else {
            int64_t milliseconds = (deadline - g_get_monotonic_time()) / 1000 + 1;
            poll(&(struct pollfd){socket, event, 0}, 1, (int)CLAMP(milliseconds, 0, INT_MAX));
        }
    }
    return true;
}

// Sends `request` with its `payload`, and writes the reply's result to `result`, if not null.
static bool call_driver(DriverChannel channel, DriverRequest request, const void *payload,
                        uint64_t *result, DeviceFault *fault) {
    Deadline deadline = deadline_from_timeout(channel.timeout_seconds);
    DriverReply reply;
    if (transfer_bytes(channel, POLLOUT, &request, sizeof request, deadline, fault) &&
        transfer_bytes(channel, POLLOUT, (void *)payload, request.payload_size, deadline, fault) &&
        transfer_bytes(channel, POLLIN, &reply, sizeof reply, deadline, fault)) {
        if (result)
            *result = reply.result;
        if (reply.fault.kind == FAULT_NONE)
            return true;
        // A driver may have overwritten any memory of its process.
        bool is_valid = (unsigned)reply.fault.kind < FAULT_KIND_COUNT;
        device_fault_set(fault, is_valid ? reply.fault.kind : FAULT_DRIVER_CRASH, "%.*s",
                         FAULT_DETAIL_SIZE - 1, reply.fault.detail);
    }
    if (fault->kind != FAULT_COMPILE_ERROR && fault->kind != FAULT_OUT_OF_MEMORY &&
        !driver_stop(channel.driver))
        fault->kind = FAULT_NONE;
    return false;
}

bool channel_list_devices(DriverChannel channel, DeviceInfo devices[MAX_DEVICE_COUNT],
                          size_t *count, DeviceFault *fault) {
    uint64_t result;
    if (!call_driver(channel, (DriverRequest){.operation = DRIVER_LIST_DEVICES}, nullptr, &result,
                     fault))
        return false;
    *count = MIN(result, MAX_DEVICE_COUNT);
    memcpy(devices, channel_get_memory(channel), *count * sizeof *devices);
    return true;
}

bool channel_open_device(DriverChannel channel, size_t index, DeviceFault *fault) {
    return call_driver(channel, (DriverRequest){DRIVER_OPEN_DEVICE, index, 0}, nullptr, nullptr,
                       fault);
}

DriverHandle channel_build_program(DriverChannel channel, const char *text, DeviceFault *fault) {
    DriverHandle program;
    if (call_driver(channel, (DriverRequest){DRIVER_BUILD_PROGRAM, 0, strlen(text)}, text, &program,
                    fault))
        return program;
    if (fault->kind == FAULT_DRIVER_TIMEOUT)
        fault->kind = FAULT_COMPILE_TIMEOUT;
    return 0;
}

DriverHandle channel_create_buffer(DriverChannel channel, const void *contents, size_t size,
                                   DeviceFault *fault) {
    DriverHandle buffer;
    DriverRequest request = {DRIVER_CREATE_BUFFER, size, contents ? size : 0};
    return call_driver(channel, request, contents, &buffer, fault) ? buffer : 0;
}

bool channel_release_program(DriverChannel channel, DriverHandle program, DeviceFault *fault) {
    return !program || call_driver(channel, (DriverRequest){DRIVER_RELEASE_PROGRAM, program, 0},
                                   nullptr, nullptr, fault);
}

bool channel_release_buffer(DriverChannel channel, DriverHandle buffer, DeviceFault *fault) {
    return !buffer || call_driver(channel, (DriverRequest){DRIVER_RELEASE_BUFFER, buffer, 0},
                                  nullptr, nullptr, fault);
}

bool channel_run_commands(DriverChannel channel, const CommandList *commands, DeviceFault *fault) {
    g_assert(commands->output.size * commands->output.count <= CHANNEL_MEMORY_BYTES);
    return call_driver(channel, (DriverRequest){DRIVER_RUN_COMMANDS, 0, sizeof *commands}, commands,
                       nullptr, fault);
}

void command_list_add_launch(CommandList *commands, DriverHandle program, const char *kernel,
                             uint64_t group_count, unsigned group_size,
                             const KernelArgument *arguments, size_t argument_count) {
    g_assert(commands->launch_count < MAX_LAUNCH_COUNT &&
             argument_count <= MAX_KERNEL_ARGUMENT_COUNT);
    KernelLaunch *launch = &commands->launches[commands->launch_count++];
    *launch = (KernelLaunch){program, .group_count = group_count, .group_size = group_size,
                             .argument_count = (uint32_t)argument_count};
    g_strlcpy(launch->kernel, kernel, sizeof launch->kernel);
    memcpy(launch->arguments, arguments, argument_count * sizeof *arguments);
}
