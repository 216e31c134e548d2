// Writes that fail: on a real disk that is full, and under a limit on the size of files.
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/api.h"

#define UNIT_STORING_JOB                                                                           \
    "{'model': 'z[8] ~ normal(0, 1); sum(exp(z))', 'method': 'iid', 'budget': 2e6, 'seed': 1}"

static void set_writes_failing(const TestDaemon *daemon, bool is_failing) {
    struct rlimit size = {is_failing ? 0 : RLIM_INFINITY, RLIM_INFINITY};
    assert_return_code(prlimit(daemon->pid, RLIMIT_FSIZE, &size, nullptr), errno);
}

static void set_disk_full(const TestDaemon *daemon, bool is_full) {
    static const char block[4096];
    const char *path = FORMAT("%s/filler", daemon->data);
    if (!is_full) {
        assert_int_equal(unlink(path), 0);
        return;
    }
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    while (write(fd, block, sizeof block) > 0)
        continue;
    assert_int_equal(errno, ENOSPC);
    close(fd);
}

// The disk is a tmpfs in a private mount namespace.
static TestDaemon *start_daemon_on_small_disk() {
    TestDaemon *daemon = daemon_new("");
    if (unshare(CLONE_NEWNS) != 0 || mount("none", "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0)
        skip(); // it requires root
    assert_int_equal(mkdir(daemon->data, 0700), 0);
    assert_return_code(mount("tmpfs", daemon->data, "tmpfs", 0, "size=80m,mode=700"), errno);
    daemon_start(daemon);
    return daemon;
}

// Submits a job, and returns its id once it is blocked by failing writes.
static const char *submit_blocked_job(TestDaemon *daemon,
                                      void (*set_fault)(const TestDaemon *, bool)) {
    for (;;) {
        const char *id = submit_job(daemon->admin, UNIT_STORING_JOB);
        kill(daemon->pid, SIGSTOP);
        set_fault(daemon, true);
        kill(daemon->pid, SIGCONT);
        const Json *job;
        WAIT_UNTIL(get_json_at(job = get_job(daemon->admin, id), "waiting") ||
                   get_json_at(job, "ended_at"));
        if (get_json_at(job, "waiting"))
            return id;
        set_fault(daemon, false); // the job ended before the fault was set
        expect_status(DELETE(daemon->admin, "/v1/jobs/%s", id), 200);
    }
}

static void check_fault(TestDaemon *daemon, void (*set_fault)(const TestDaemon *, bool),
                        long status, const char *code, const char *cause) {
    TestClient *admin = daemon->admin;
    const char *earlier_id = get_string_at(run_job(admin, SMALL_JOB), "id");
    const char *id = submit_blocked_job(daemon, set_fault);
    assert_contains(get_string_at(get_job(admin, id), "waiting"), cause);
    assert_near(read_metric(admin, "jobs_stalled"), 1, 0);

    // The WAL may still have space for small writes.
    TestReply reply;
    int accepted_count = 0;
    while ((reply = POST(admin, "{" SQUARE ", 'method': 'iid', 'budget': 2, 'name': 'tiny'}",
                         "/v1/jobs"))
               .status == 201)
        accepted_count++;
    assert_contains(get_string_at(expect_problem(reply, status, code), "detail"), cause);
    expect_status(GET(admin, "/healthz"), 200);
    expect_status(GET(admin, "/v1/jobs/%s/units", earlier_id), 200);

    set_fault(daemon, false);
    const Json *job = wait_for_job_end(admin, id);
    assert_null(get_json_at(job, "waiting"));
    TestClient *reference_client = start_new_daemon("")->admin;
    const Json *reference = run_job(reference_client, UNIT_STORING_JOB);
    assert_string_equal(serialize_json_at(job, "result"), serialize_json_at(reference, "result"));
    assert_string_equal(daemon_run_sql(daemon, "SELECT max(unit_bytes) FROM endings"),
                        daemon_run_sql(daemon, "SELECT sum(length(bytes)) FROM units GROUP BY job "
                                               "ORDER BY 1"));
    run_job(admin, SMALL_JOB);
    assert_string_equal(daemon_run_sql(daemon, "SELECT count(*) FROM jobs WHERE name = 'tiny'"),
                        FORMAT("%d", accepted_count));
    assert_string_equal(daemon_run_sql(daemon, "PRAGMA integrity_check"), "ok");
    WAIT_UNTIL(read_metric(admin, "jobs_stalled") == 0 && read_metric(admin, "unsaved_bytes") == 0);
}

TEST(failed_writes_lose_no_data_and_are_retried) {
    check_fault(start_new_daemon(""), set_writes_failing, 503, "storage_error",
                "The database failed");
}

TEST(a_full_disk_loses_no_data_and_writes_are_retried) {
    TestDaemon *daemon = start_daemon_on_small_disk();
    check_fault(daemon, set_disk_full, 507, "disk_full", "The disk is full");
}

TEST(disk_is_reserved_at_admission) {
    TestDaemon *daemon = start_daemon_on_small_disk();
    const char *spec =
        "{'model': 'z[9000] ~ normal(0, 1); sum(z)', 'method': 'iid', 'budget': 3e6}";
    const char *id = submit_job(daemon->admin, spec);
    const Json *problem = expect_problem(POST(daemon->admin, spec, "/v1/jobs"), 507, "disk_full");
    assert_contains(get_string_at(problem, "detail"), "summaries");
    expect_status(DELETE(daemon->admin, "/v1/jobs/%s", id), 200);
    submit_job(daemon->admin, spec);
}

TEST(jobs_leave_enough_disk_space_for_deletions) {
    TestClient *admin = start_daemon_on_small_disk()->admin;
    const char *spec = "{" SQUARE ", 'method': 'iid', 'budget': 100000}"; // 800 kB
    g_autoptr(GPtrArray) ids = g_ptr_array_new();
    TestReply reply;
    while ((reply = POST(admin, spec, "/v1/jobs?wait=60")).status == 201) {
        assert_string_equal(get_string_at(reply.json, "state"), "done");
        g_ptr_array_add(ids, (char *)get_string_at(reply.json, "id"));
    }
    expect_problem(reply, 507, "disk_full");
    assert_in_range(ids->len, 10, 60);
    for (size_t i = 0; i < ids->len; i++)
        expect_status(DELETE(admin, "/v1/jobs/%s", (char *)ids->pdata[i]), 200);
    WAIT_UNTIL(POST(admin, spec, "/v1/jobs").status == 201);
    assert_near(read_metric(admin, "failed_writes_total"), 0, 0);
}

static uint64_t get_file_size(const TestDaemon *daemon, const char *name) {
    struct stat status;
    assert_return_code(stat(FORMAT("%s/%s", daemon->data, name), &status), errno);
    return status.st_size;
}

TEST(the_wal_is_bounded_and_is_checkpointed_when_idle) {
    TestDaemon *daemon = start_new_daemon("");
    run_job(daemon->admin, "{" SQUARE ", 'method': 'iid', 'budget': 1e6}");
    WAIT_UNTIL(get_file_size(daemon, "estimand.db") > 8000000);
    run_job(daemon->admin, "{" SQUARE ", 'method': 'iid', 'budget': 1e7}");
    assert_in_range(get_file_size(daemon, "estimand.db-wal"), 0, 40000000);
}

TEST(a_cancel_that_cannot_be_committed_is_an_error) {
    TestDaemon *daemon = start_new_daemon("");
    const char *id = submit_blocked_job(daemon, set_writes_failing);
    expect_problem(POST(daemon->admin, nullptr, "/v1/jobs/%s/cancel", id), 503, "storage_error");
    set_writes_failing(daemon, false);
    assert_non_null(get_json_at(wait_for_job_end(daemon->admin, id), "ended_at"));
}

TEST(a_daemon_whose_writes_fail_still_stops) {
    TestDaemon *daemon = start_new_daemon("");
    const char *id = submit_blocked_job(daemon, set_writes_failing);
    daemon_stop(daemon);
    daemon_start(daemon);
    assert_string_equal(serialize_json_at(wait_for_job_end(daemon->admin, id), "result"),
                        serialize_json_at(run_job(daemon->admin, UNIT_STORING_JOB), "result"));
}

TEST_MAIN(API_TEST(failed_writes_lose_no_data_and_are_retried),
          API_TEST(a_full_disk_loses_no_data_and_writes_are_retried),
          API_TEST(disk_is_reserved_at_admission),
          API_TEST(jobs_leave_enough_disk_space_for_deletions),
          API_TEST(the_wal_is_bounded_and_is_checkpointed_when_idle),
          API_TEST(a_cancel_that_cannot_be_committed_is_an_error),
          API_TEST(a_daemon_whose_writes_fail_still_stops))
