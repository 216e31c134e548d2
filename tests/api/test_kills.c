// Usage: api_kills [KILLS]
// Kills the daemon at random moments while jobs are posted, run and deleted. Every job that was
// acknowledged must end with the bits of an uninterrupted run, and no other job may exist.
#include <signal.h>
#include <stdio.h>

#include "api/api.h"
#include "base/thread.h"

enum { MAX_UNFINISHED_JOBS = 6, DELETION_PERIOD = 7, STARTUP_KILL_PERIOD = 8 };

static const char *const specs[] = {
    "{" SQUARE ", 'method': 'antithetic', 'budget': 4000, 'seed': 1}",
    "{'model': 'z[100] ~ normal(0, 1); sum(exp(z))', 'method': 'antithetic', 'budget': 6e5, "
    "'seed': 1}",
    "{'model': 'z[8] ~ normal(0, 1); cos(norm(z))', 'method': 'rqmc', 'points': 8388608, "
    "'replicates': 2, 'seed': 1}",
    "{" SQUARE
    ", 'method': 'rqmc', 'points': 8, 'replicates': 200000, 'quantiles': 0.9, 'seed': 1}",
    "{'model': 'z[30] ~ normal(0, 1); cos(norm(z))', 'method': 'auto', 'budget': 2e6, "
    "'target': {'absolute': 1e-5}, 'keep': 'summaries', 'seed': 1}",
};

enum { SPEC_COUNT = G_N_ELEMENTS(specs) };

static int kill_count = 20;

typedef struct {
    const char *id;
    double progress; // the maximum that the daemon reported
    bool has_ended, is_deleted;
} AcceptedJob;

typedef struct {
    GPid pid;
    unsigned delay_microseconds;
} KillTimer;

static void *run_kill_timer(void *argument) {
    const KillTimer *timer = argument;
    g_usleep(timer->delay_microseconds);
    kill(timer->pid, SIGKILL);
    return nullptr;
}

// Returns the number of unfinished jobs, or -1 if the daemon is unreachable.
static int poll_jobs(TestClient *client, GArray *jobs) {
    int unfinished_count = 0;
    for (size_t i = 0; i < jobs->len; i++) {
        AcceptedJob *job = &g_array_index(jobs, AcceptedJob, i);
        if (job->has_ended)
            continue;
        TestReply reply = GET(client, "/v1/jobs/%s?wait=0.002", job->id);
        if (reply.status == 0)
            return -1;
        double progress = get_number_at(expect_status(reply, 200), "progress.evaluations_done");
        assert_true(progress >= job->progress);
        job->progress = progress;
        bool has_ended = get_json_at(reply.json, "ended_at");
        if (has_ended && i % DELETION_PERIOD == DELETION_PERIOD - 1) {
            reply = DELETE(client, "/v1/jobs/%s", job->id);
            if (reply.status == 0)
                return -1;
            job->is_deleted = expect_status(reply, 200);
        }
        job->has_ended = has_ended;
        unfinished_count += !job->has_ended;
    }
    return unfinished_count;
}

// A request that got no reply is retried later with the same idempotency key.
static bool submit_next_job(TestClient *client, GArray *jobs) {
    TestReply reply =
        send_request(client, (TestRequest){"POST", "/v1/jobs", specs[jobs->len % SPEC_COUNT],
                                           .header = FORMAT("Idempotency-Key: %u", jobs->len)});
    if (reply.status != 0)
        g_array_append_vals(
            jobs, &(AcceptedJob){.id = get_string_at(expect_status(reply, 201), "id")}, 1);
    return reply.status != 0;
}

static void kill_during_startup(TestDaemon *daemon, GRand *random) {
    daemon_spawn(daemon);
    g_usleep(g_rand_int_range(random, 0, 10000));
    daemon_kill(daemon);
}

// Three kills without progress correctly fail a job, which could happen on a slow machine. So the
// timer starts only once every job's recovery count allows for the `unchecked_kill_count` kills
// before the next such check.
static void apply_load_until_killed(TestDaemon *daemon, GArray *jobs, GRand *random,
                                    int unchecked_kill_count) {
    daemon_start(daemon);
    WAIT_UNTIL(!*daemon_run_sql(daemon, "SELECT job FROM unfinished WHERE recoveries + %d >= 3",
                                unchecked_kill_count));
    KillTimer timer = {daemon->pid, g_rand_int_range(random, 0, 250000)};
    pthread_t timer_thread = thread_start("kill-timer", run_kill_timer, &timer);
    for (int unfinished_count; (unfinished_count = poll_jobs(daemon->admin, jobs)) >= 0;)
        if (unfinished_count < MAX_UNFINISHED_JOBS && !submit_next_job(daemon->admin, jobs))
            break;
    pthread_join(timer_thread, nullptr);
    daemon_kill(daemon);
}

// Counts the distinct fingerprints of the jobs' stored units. Jobs of one spec have equal ones.
#define COUNT_DISTINCT_UNIT_SETS                                                                   \
    "SELECT count(DISTINCT units) FROM (SELECT group_concat(first || ':' || length(bytes) || ':' " \
    "|| hex(substr(bytes, -16))) AS units FROM (SELECT * FROM units ORDER BY job, first) "         \
    "GROUP BY job)"

TEST(acknowledged_jobs_survive_random_kills) {
    TestDaemon *reference_daemon = start_new_daemon(""), *daemon = daemon_new("");
    const Json *references[SPEC_COUNT];
    for (size_t i = 0; i < SPEC_COUNT; i++)
        references[i] = run_job(reference_daemon->admin, specs[i]);

    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GArray) jobs = g_array_new(false, false, sizeof(AcceptedJob));
    for (int i = 0; i < kill_count; i++) {
        if (i % STARTUP_KILL_PERIOD == 0)
            kill_during_startup(daemon, random);
        else
            apply_load_until_killed(daemon, jobs, random, (i + 1) % STARTUP_KILL_PERIOD ? 1 : 2);
    }
    daemon_start(daemon);
    do
        assert_true(submit_next_job(daemon->admin, jobs));
    while (jobs->len < SPEC_COUNT);

    for (size_t i = 0; i < jobs->len; i++) {
        const char *id = g_array_index(jobs, AcceptedJob, i).id;
        const Json *job = wait_for_job_end(daemon->admin, id),
                   *reference = references[i % SPEC_COUNT];
        assert_string_equal(serialize_json_at(job, "error"), "null");
        assert_string_equal(serialize_json_at(job, "result"),
                            serialize_json_at(reference, "result"));
        if (g_array_index(jobs, AcceptedJob, i).is_deleted)
            assert_string_equal(serialize_json_at(job, "units_deleted"), "true");
        if (i < SPEC_COUNT)
            assert_string_equal(
                hash_units_csv(daemon->admin, id),
                hash_units_csv(reference_daemon->admin, get_string_at(reference, "id")));
    }
    WAIT_UNTIL(!*daemon_run_sql(daemon, "SELECT job FROM unreclaimed_jobs"));
    daemon_stop(daemon);
    assert_string_equal(daemon_run_sql(daemon, "SELECT count(*) FROM jobs"),
                        FORMAT("%u", jobs->len));
    assert_string_equal(daemon_run_sql(daemon, COUNT_DISTINCT_UNIT_SETS),
                        daemon_run_sql(reference_daemon, COUNT_DISTINCT_UNIT_SETS));
    assert_string_equal(daemon_run_sql(daemon, "SELECT stored_bytes FROM owners"),
                        daemon_run_sql(daemon, "SELECT sum(length(bytes)) FROM units"));
    assert_string_equal(daemon_run_sql(daemon, "PRAGMA integrity_check"), "ok");
    assert_string_equal(daemon_run_sql(daemon, "PRAGMA foreign_key_check"), "");
    g_auto(GStrv) resumptions = g_strsplit(daemon_read_log(daemon), "job_resumed", 0);
    assert_true(g_strv_length(resumptions) > 1);
    printf("# %d kills, %u jobs, %u resumptions\n", kill_count, jobs->len,
           g_strv_length(resumptions) - 1);
}

int main(int argc, char **argv) {
    if (argc > 1)
        kill_count = (int)g_ascii_strtoll(argv[1], nullptr, 10);
    cmocka_set_message_output(CM_OUTPUT_TAP);
    const struct CMUnitTest tests[] = {API_TEST(acknowledged_jobs_survive_random_kills)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
