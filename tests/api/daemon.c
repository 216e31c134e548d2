// Starts, stops and inspects daemon processes.
#include <fcntl.h>
#include <signal.h>
#include <sqlite3.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "api/api.h"
#include "store/checksum.h"

static Arena *arena;
static GSList *daemons;
static int stdout_fd = -1; // of the daemon that was spawned last

Arena *get_test_arena() {
    if (!arena)
        arena = arena_new();
    return arena;
}

double get_monotonic_seconds() {
    return (double)g_get_monotonic_time() / G_USEC_PER_SEC;
}

const char *get_estimand_path() {
    const char *path = g_getenv("ESTIMAND");
    return path ? path : "build/estimand";
}

const char *read_file(const char *path) {
    char *text = nullptr;
    if (!g_file_get_contents(path, &text, nullptr, nullptr))
        fail_msg("%s cannot be read", path);
    return arena_adopt(get_test_arena(), text, g_free);
}

void write_file(const char *path, const char *text) {
    assert_true(g_file_set_contents(path, text, -1, nullptr));
}

void copy_file(const char *source, const char *destination) {
    assert_int_equal(
        run_program((const char *[]){"install", "-D", "-m644", source, destination, nullptr})
            .status,
        0);
}

static void set_parent_death_signal([[maybe_unused]] void *data) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

ProcessResult run_program(const char *const *arguments) {
    char *out, *err;
    int status;
    assert_true(g_spawn_sync(nullptr, (char **)arguments, nullptr, G_SPAWN_SEARCH_PATH,
                             set_parent_death_signal, nullptr, &out, &err, &status, nullptr));
    return (ProcessResult){WIFEXITED(status) ? WEXITSTATUS(status) : -1,
                           arena_adopt(get_test_arena(), out, g_free),
                           arena_adopt(get_test_arena(), err, g_free)};
}

void daemon_configure(TestDaemon *daemon, const char *settings) {
    write_file(FORMAT("%s/estimand.conf", daemon->root), settings);
}

TestDaemon *daemon_new(const char *settings) {
    TestDaemon *daemon = ARENA_NEW(get_test_arena(), TestDaemon, 1);
    daemon->root =
        arena_adopt(get_test_arena(), g_dir_make_tmp("estimand-XXXXXX", nullptr), g_free);
    assert_non_null(daemon->root);
    daemon->data = FORMAT("%s/data", daemon->root);
    daemon_configure(daemon, settings);
    daemons = g_slist_prepend(daemons, daemon);
    return daemon;
}

TestDaemon *start_new_daemon(const char *settings) {
    TestDaemon *daemon = daemon_new(settings);
    daemon_start(daemon);
    return daemon;
}

void daemon_spawn(TestDaemon *daemon) {
    const char *arguments[] = {get_estimand_path(),
                               "serve",
                               "--data",
                               daemon->data,
                               "--listen",
                               "127.0.0.1:0",
                               "--workers",
                               "2",
                               "--config",
                               FORMAT("%s/estimand.conf", daemon->root),
                               nullptr};
    int log_fd =
        open(FORMAT("%s/log", daemon->root), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (stdout_fd >= 0)
        close(stdout_fd);
    assert_true(g_spawn_async_with_pipes_and_fds(
        nullptr, arguments, nullptr, G_SPAWN_DO_NOT_REAP_CHILD, set_parent_death_signal, nullptr,
        -1, -1, log_fd, nullptr, nullptr, 0, &daemon->pid, nullptr, &stdout_fd, nullptr, nullptr));
    close(log_fd);
}

void daemon_start(TestDaemon *daemon) {
    static const char prefix[] = "listening on ";
    daemon_spawn(daemon);
    char line[256] = "";
    if (read(stdout_fd, line, sizeof line - 1) <= 0 || !g_str_has_prefix(line, prefix))
        fail_msg("The daemon did not start: %s", daemon_read_log(daemon));
    daemon->url = g_strchomp(FORMAT("%s", line + strlen(prefix)));
    daemon->port = (int)g_ascii_strtoll(strrchr(line, ':') + 1, nullptr, 10);
    if (!daemon->admin)
        daemon->admin = client_new(
            daemon, g_strchomp(FORMAT("%s", read_file(FORMAT("%s/admin.token", daemon->data)))));
}

static int signal_and_wait(TestDaemon *daemon, int signal) {
    int status = -1;
    kill(daemon->pid, signal);
    waitpid(daemon->pid, &status, 0);
    daemon->pid = 0;
    return status;
}

void daemon_stop(TestDaemon *daemon) {
    int status = signal_and_wait(daemon, SIGTERM);
    if (status != 0)
        fail_msg("The daemon ended with wait status %d: %s", status, daemon_read_log(daemon));
}

void daemon_kill(TestDaemon *daemon) {
    int status = signal_and_wait(daemon, SIGKILL);
    if (!WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL)
        fail_msg("The daemon had already exited, with wait status %d", status);
}

const char *daemon_read_log(const TestDaemon *daemon) {
    return read_file(FORMAT("%s/log", daemon->root));
}

double daemon_get_peak_megabytes(const TestDaemon *daemon) {
    const char *status = read_file(FORMAT("/proc/%d/status", daemon->pid));
    return g_ascii_strtod(strstr(status, "VmHWM:") + strlen("VmHWM:"), nullptr) / 1000;
}

double daemon_get_cpu_seconds(const TestDaemon *daemon) {
    clockid_t clock;
    struct timespec time;
    assert_true(clock_getcpuclockid(daemon->pid, &clock) == 0 && clock_gettime(clock, &time) == 0);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static int record_last_value(void *last_value, [[maybe_unused]] int count, char **values,
                             [[maybe_unused]] char **names) {
    *(const char **)last_value = FORMAT("%s", values[0] ? values[0] : "NULL");
    return 0;
}

const char *daemon_run_sql(const TestDaemon *daemon, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *sql = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    sqlite3 *db;
    const char *last_value = "";
    sqlite3_open_v2(FORMAT("%s/estimand.db", daemon->data), &db, SQLITE_OPEN_READWRITE, nullptr);
    sqlite3_busy_timeout(db, 30000);
    checksum_define_function(db);
    if (sqlite3_exec(db, sql, record_last_value, &last_value, nullptr) != SQLITE_OK)
        last_value = FORMAT("%s", sqlite3_errmsg(db));
    sqlite3_close(db);
    return last_value;
}

// So every test also checks a clean stop, with whatever work it left in progress.
int tear_down_test([[maybe_unused]] void **state) {
    int failure_count = 0;
    for (const GSList *link = daemons; link; link = link->next) {
        TestDaemon *daemon = link->data;
        if (daemon->pid && signal_and_wait(daemon, SIGTERM) != 0) {
            fprintf(stderr, "The daemon did not stop cleanly: %s\n", daemon_read_log(daemon));
            failure_count++;
        }
        umount2(daemon->data, MNT_DETACH); // in case the test mounted a file system there
        run_program((const char *[]){"rm", "-rf", daemon->root, nullptr});
    }
    g_clear_slist(&daemons, nullptr);
    g_clear_pointer(&arena, arena_free);
    return -failure_count;
}
