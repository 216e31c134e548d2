// Spawns the program, collects its output in bounded memory, and parses its numbers.
#include "cli/worker_process.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/deadline.h"
#include "base/text.h"

enum {
    STDERR_TAIL_BYTES = 4096,
    MAX_STDOUT_BYTES = 1 << 20,
    READ_BYTES = 64 << 10, // a pipe's capacity, so one read drains it
    MAX_TOKEN_EXCERPT_LENGTH = 32,
    POLL_MILLISECONDS = 50, // how often a kernel without pidfd_open is asked about the process
};

// The indexes of a process's descriptors.
enum { POLLED_STDOUT, POLLED_STDERR, POLLED_EXIT, POLLED_STOP, POLLED_COUNT };

typedef struct {
    pid_t pid;
    struct pollfd descriptors[POLLED_COUNT];
    GString *output[2]; // indexed as `descriptors`: the start of stdout, and the end of stderr
} ChildProcess;

// Runs in the child. The group lets a timeout kill the program's own children too.
static void prepare_child([[maybe_unused]] void *context) {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGPIPE, SIG_DFL);
}

// The input is a file in memory, so a program that does not read it blocks nothing.
static int create_input_file(const char *input) {
    int fd = memfd_create("input", MFD_CLOEXEC);
    size_t length = strlen(input);
    if (fd < 0 || pwrite(fd, input, length, 0) == (ssize_t)length)
        return fd;
    close(fd);
    return -1;
}

// Returns null, or the reason why the program could not be started.
static char *spawn_child(const WorkerProgram *program, const char *input, ChildProcess *child) {
    int input_fd = create_input_file(input);
    if (input_fd < 0)
        return g_strdup(g_strerror(errno));
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, program->path);
    g_strv_builder_addv(builder, (const char **)program->arguments);
    g_auto(GStrv) arguments = g_strv_builder_end(builder);
    g_autoptr(GError) cause = nullptr;
    struct pollfd *descriptors = child->descriptors;
    g_spawn_async_with_pipes_and_fds(
        nullptr, (const char *const *)arguments, (const char *const *)program->environment,
        G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_FILE_AND_ARGV_ZERO | G_SPAWN_CLOEXEC_PIPES,
        prepare_child, nullptr, input_fd, -1, -1, nullptr, nullptr, 0, &child->pid, nullptr,
        &descriptors[POLLED_STDOUT].fd, &descriptors[POLLED_STDERR].fd, &cause);
    close(input_fd);
    if (cause)
        return g_strdup(cause->message);
    g_unix_set_fd_nonblocking(descriptors[POLLED_STDOUT].fd, true, nullptr);
    g_unix_set_fd_nonblocking(descriptors[POLLED_STDERR].fd, true, nullptr);
    descriptors[POLLED_EXIT].fd = pidfd_open(child->pid, 0);
    descriptors[POLLED_STOP].fd = program->stop_fd;
    for (size_t i = 0; i < POLLED_COUNT; i++)
        descriptors[i].events = POLLIN;
    return nullptr;
}

static void close_descriptor(struct pollfd *descriptor) {
    if (descriptor->fd >= 0)
        close(descriptor->fd);
    descriptor->fd = -1;
}

// Reads what the pipe `index` holds, and closes it at its end.
static void read_pipe(ChildProcess *child, size_t index) {
    char buffer[READ_BYTES];
    ssize_t size = read(child->descriptors[index].fd, buffer, sizeof buffer);
    if (size == 0)
        close_descriptor(&child->descriptors[index]);
    GString *text = child->output[index];
    if (size > 0 && text->len <= MAX_STDOUT_BYTES)
        g_string_append_len(text, buffer, size);
    if (index == POLLED_STDERR && text->len > STDERR_TAIL_BYTES)
        g_string_erase(text, 0, (gssize)text->len - STDERR_TAIL_BYTES);
}

// It leaves the process unreaped, so that its id still names its group.
static bool has_exited(pid_t pid) {
    siginfo_t info = {};
    return waitid(P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

typedef enum { CHILD_EXITED, CHILD_TIMED_OUT, CHILD_STOPPED } ChildEnd;

// The end of the pipes is not awaited, because a process in the background may hold them open.
static ChildEnd wait_for_child(ChildProcess *child, double timeout_seconds) {
    Deadline deadline = timeout_seconds > 0 ? deadline_from_timeout(timeout_seconds) : NO_DEADLINE;
    for (;;) {
        poll(child->descriptors, POLLED_COUNT, POLL_MILLISECONDS);
        bool is_finished = has_exited(child->pid);
        read_pipe(child, POLLED_STDOUT);
        read_pipe(child, POLLED_STDERR);
        if (is_finished)
            return CHILD_EXITED;
        if (child->descriptors[POLLED_STOP].revents)
            return CHILD_STOPPED;
        if (deadline_has_passed(deadline))
            return CHILD_TIMED_OUT;
    }
}

// Returns the finite number that is all of `token`, or NaN. Fortran may write an exponent with D.
static double parse_number(const char *token) {
    g_autofree char *text = g_strdelimit(g_strdup(token), "dD", 'e');
    char *end;
    double value = g_ascii_strtod(text, &end);
    return !*end && isfinite(value) && !strpbrk(text, "xX") ? value : NAN;
}

// Writes the `count` numbers of `text` to `values`. Returns null, or the reason why it has not.
static char *parse_outputs(const GString *text, size_t count, double *values) {
    if (text->len > MAX_STDOUT_BYTES || strlen(text->str) < text->len)
        return g_strdup("its standard output is binary, or longer than 1 MiB");
    g_auto(GStrv) tokens = g_strsplit_set(text->str, " \t\r\n,", -1);
    size_t number_count = 0;
    for (char **token = tokens; *token; token++) {
        if (!**token)
            continue;
        double value = parse_number(*token);
        if (isnan(value)) {
            g_autofree char *excerpt =
                g_utf8_make_valid(*token, (gssize)strnlen(*token, MAX_TOKEN_EXCERPT_LENGTH));
            return g_strdup_printf("its standard output has '%s', which is not a finite number",
                                   excerpt);
        }
        if (number_count < count)
            values[number_count] = value;
        number_count++;
    }
    if (number_count == count)
        return nullptr;
    return g_strdup_printf("it printed %zu number%s, and the job has %zu output%s", number_count,
                           number_count == 1 ? "" : "s", count, count == 1 ? "" : "s");
}

static char *describe_failure(const WorkerProgram *program, ChildEnd end, int wait_status) {
    if (end == CHILD_TIMED_OUT)
        return g_strdup_printf("it was killed after the timeout of %s seconds",
                               text_number(program->timeout_seconds).text);
    if (WIFSIGNALED(wait_status))
        return g_strdup_printf("it was killed by signal %d (%s)", WTERMSIG(wait_status),
                               g_strsignal(WTERMSIG(wait_status)));
    return wait_status ? g_strdup_printf("it exited with status %d", WEXITSTATUS(wait_status))
                       : nullptr;
}

ProgramResult worker_program_run(const WorkerProgram *program, const char *input) {
    g_autoptr(GString) stdout_text = g_string_new(nullptr);
    g_autoptr(GString) stderr_text = g_string_new(nullptr);
    ChildProcess child = {.output = {stdout_text, stderr_text}};
    ProgramResult result = {PROGRAM_NOT_STARTED, .reason = spawn_child(program, input, &child)};
    if (result.reason)
        return result;
    ChildEnd end = wait_for_child(&child, program->timeout_seconds);
    kill(-child.pid, SIGKILL);
    kill(child.pid, SIGKILL); // it may have left its group
    int wait_status = 0;
    while (waitpid(child.pid, &wait_status, 0) < 0 && errno == EINTR)
        continue;
    for (size_t i = 0; i < POLLED_STOP; i++)
        close_descriptor(&child.descriptors[i]);

    result.stderr_tail = g_strstrip(g_utf8_make_valid(stderr_text->str, (gssize)stderr_text->len));
    result.values = g_new(double, program->output_count);
    result.reason = describe_failure(program, end, wait_status);
    if (!result.reason)
        result.reason = parse_outputs(stdout_text, program->output_count, result.values);
    result.status = end == CHILD_STOPPED ? PROGRAM_STOPPED
                    : result.reason      ? PROGRAM_FAILED
                                         : PROGRAM_SUCCEEDED;
    return result;
}

void program_result_clear(ProgramResult *result) {
    g_free(result->values);
    g_free(result->reason);
    g_free(result->stderr_tail);
}
