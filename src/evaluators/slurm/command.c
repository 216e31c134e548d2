// Spawns a subprocess, collects its output in memory files, and enforces its timeout.
#include "evaluators/slurm/command.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TIMEOUT_SECONDS = 60, POLL_INTERVAL_MICROSECONDS = 5000, STDERR_TAIL_BYTES = 600 };

// sbatch exports its environment to the nodes, and Slurm's programs read options from theirs.
// A token or an SBATCH_ variable in the daemon's environment must therefore not be inherited.
static char **build_minimal_environment() {
    static const char *const inherited_names[] = {
        "PATH", "LD_LIBRARY_PATH", "HOME", "USER", "LOGNAME", "SLURM_CONF", "SLURM_CONF_SERVER"};
    char **environment = g_new0(char *, 1);
    for (size_t i = 0; i < G_N_ELEMENTS(inherited_names); i++)
        if (g_getenv(inherited_names[i]))
            environment = g_environ_setenv(environment, inherited_names[i],
                                           g_getenv(inherited_names[i]), true);
    return environment;
}

// Returns 0 or an errno value. g_spawn would fork, which stalls a large process, and the child
// would inherit the daemon's signal mask.
static int spawn_process(const char *const *arguments, int stdout_fd, int stderr_fd, pid_t *child) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, stdout_fd, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, stderr_fd, STDERR_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t empty_mask;
    sigemptyset(&empty_mask);
    posix_spawnattr_setsigmask(&attributes, &empty_mask);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    g_auto(GStrv) environment = build_minimal_environment();
    int error_number =
        posix_spawnp(child, arguments[0], &actions, &attributes, (char **)arguments, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error_number;
}

// Returns false if `child` was killed after a timeout.
static bool wait_for_process(pid_t child, const _Atomic Deadline *deadline, int *status) {
    Deadline timeout_deadline = deadline_from_timeout(TIMEOUT_SECONDS);
    while (waitpid(child, status, WNOHANG) == 0) {
        if (deadline_has_passed(MIN(timeout_deadline, *deadline))) {
            kill(child, SIGKILL);
            waitpid(child, status, 0);
            return false;
        }
        g_usleep(POLL_INTERVAL_MICROSECONDS);
    }
    return true;
}

// Returns at most the last `max_bytes` of the file `descriptor`, as a string for g_free.
static char *read_file_tail(int descriptor, off_t max_bytes) {
    off_t size = MAX(lseek(descriptor, 0, SEEK_END), 0), count = MIN(size, max_bytes);
    char *text = g_malloc((size_t)count + 1);
    ssize_t length = pread(descriptor, text, (size_t)count, size - count);
    text[MAX(length, 0)] = '\0';
    return text;
}

char *read_stderr_tail(int descriptor) {
    g_autofree char *text = read_file_tail(descriptor, STDERR_TAIL_BYTES);
    return g_utf8_make_valid(g_strstrip(g_strdelimit(text, "\r\n\t", ' ')), -1);
}

static bool run_process(const char *const *arguments, int stdout_fd, int stderr_fd,
                        const _Atomic Deadline *deadline, Error *error) {
    pid_t child = 0;
    int error_number = spawn_process(arguments, stdout_fd, stderr_fd, &child);
    if (error_number)
        return fail(error, ERROR_UNAVAILABLE, "%s cannot be run: %s.", arguments[0],
                    g_strerror(error_number));
    int status = -1;
    bool has_exited = wait_for_process(child, deadline, &status);
    if (status == 0)
        return true;
    g_autofree char *stderr_tail = read_stderr_tail(stderr_fd);
    return fail(error, ERROR_UNAVAILABLE, "%s %s%s%s", arguments[0],
                has_exited ? "failed" : "timed out", *stderr_tail ? ": " : ".", stderr_tail);
}

char *command_run(const char *const *arguments, const _Atomic Deadline *deadline, Error *error) {
    int stdout_fd = memfd_create("stdout", MFD_CLOEXEC);
    int stderr_fd = memfd_create("stderr", MFD_CLOEXEC);
    char *text = nullptr;
    if (stdout_fd < 0 || stderr_fd < 0)
        fail(error, ERROR_UNAVAILABLE, "%s cannot be run: %s.", arguments[0], g_strerror(errno));
    else if (run_process(arguments, stdout_fd, stderr_fd, deadline, error))
        text = read_file_tail(stdout_fd, INT32_MAX);
    if (stdout_fd >= 0)
        close(stdout_fd);
    if (stderr_fd >= 0)
        close(stderr_fd);
    return text;
}
