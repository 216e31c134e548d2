// Restarts, crashes and upgrades. test_kills.c kills the daemon at random times.
#include "api/api.h"
#include "store/checksum.h"

// Two nets of many chunks each.
#define NET_SPEC_FORMAT                                                                            \
    "{'model': 'z[8] ~ normal(0, 1); cos(norm(z))', 'method': 'rqmc', 'points': %.0f, "            \
    "'replicates': 2, 'seed': 3}"
#define PAIR_SPEC_FORMAT                                                                           \
    "{'model': 'z[400] ~ normal(0, 1); sum(exp(z))', 'method': 'antithetic', 'budget': %.0f, "     \
    "'seed': 3}"

typedef struct {
    const char *spec;
    const Json *job;
    bool uses_nets;
    double size;
} ReferenceRun;

static double get_timestamp_at(const Json *job, const char *key) {
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(get_string_at(job, key), nullptr);
    return (double)g_date_time_to_unix(time) + g_date_time_get_microsecond(time) / 1e6;
}

// Returns an uninterrupted run that is long enough, in this build, to have several checkpoints.
static ReferenceRun run_reference_above_size(TestClient *client, bool uses_nets, double size) {
    for (;;) {
        size *= 2;
        const char *spec =
            uses_nets ? FORMAT(NET_SPEC_FORMAT, size) : FORMAT(PAIR_SPEC_FORMAT, size);
        const Json *job = run_job(client, spec);
        if (get_timestamp_at(job, "ended_at") - get_timestamp_at(job, "started_at") > 0.35)
            return (ReferenceRun){spec, job, uses_nets, size};
    }
}

static ReferenceRun run_reference(TestClient *client, bool uses_nets) {
    return run_reference_above_size(client, uses_nets, 1 << 11);
}

// Terminates the daemon while a job is running. Returns the job's id, and sets `observed_progress`.
static const char *interrupt_job(TestDaemon *daemon, ReferenceRun *reference,
                                 void (*terminate)(TestDaemon *), double *observed_progress) {
    for (;;) {
        const char *id = submit_job(daemon->admin, reference->spec);
        WAIT_UNTIL((*observed_progress = get_evaluations_done(daemon->admin, id)) > 0);
        terminate(daemon);
        if (strcmp(daemon_run_sql(daemon, "SELECT count(*) FROM unfinished"), "1") == 0)
            return id;
        // The job finished first: on a loaded machine, the reference may have been unusually slow.
        daemon_start(daemon);
        *reference = run_reference_above_size(daemon->admin, reference->uses_nets, reference->size);
    }
}

static void check_resumption(bool uses_nets, void (*terminate)(TestDaemon *)) {
    TestDaemon *daemon = start_new_daemon("");
    TestClient *admin = daemon->admin;
    ReferenceRun reference = run_reference(admin, uses_nets);
    double observed_progress;
    const char *id = interrupt_job(daemon, &reference, terminate, &observed_progress);
    double committed_progress =
        g_ascii_strtod(daemon_run_sql(daemon, "SELECT evaluations_done FROM unfinished"), nullptr);
    assert_true(committed_progress >= observed_progress);
    daemon_start(daemon);
    const Json *job = wait_for_job_end(admin, id);
    assert_string_equal(serialize_json_at(job, "result"),
                        serialize_json_at(reference.job, "result"));
    assert_string_equal(hash_units_csv(admin, id),
                        hash_units_csv(admin, get_string_at(reference.job, "id")));
    // The new daemon computed only the remaining evaluations.
    assert_near(read_metric(admin, "evaluations_total"),
                get_number_at(job, "result.evaluations") - committed_progress, 0);
}

TEST(a_killed_daemon_resumes_inside_a_net) {
    check_resumption(true, daemon_kill);
}

TEST(a_stopped_daemon_resumes_its_pairs) {
    check_resumption(false, daemon_stop);
}

static const char *get_first_recovery_count(const TestDaemon *daemon) {
    return daemon_run_sql(daemon, "SELECT recoveries FROM unfinished ORDER BY job LIMIT 1");
}

TEST(a_job_fails_after_three_crashes_without_progress) {
    TestDaemon *daemon = start_new_daemon("");
    const char *crashing_job = submit_job(daemon->admin, SLOW_CHUNK_JOB);
    const char *other_job = submit_job(daemon->admin, LONG_RUNNING_JOB);
    for (int recovery_count = 1; recovery_count <= 3; recovery_count++) {
        daemon_kill(daemon);
        daemon_start(daemon);
        WAIT_UNTIL(strcmp(get_first_recovery_count(daemon), FORMAT("%d", recovery_count)) == 0);
        assert_null(get_json_at(get_job(daemon->admin, crashing_job), "ended_at"));
    }
    daemon_kill(daemon);
    daemon_start(daemon);
    const Json *job = wait_for_job_end(daemon->admin, crashing_job);
    assert_string_equal(get_string_at(job, "state"), "failed");
    assert_string_equal(get_string_at(job, "error.code"), "crash_loop");
    double initial_progress = get_evaluations_done(daemon->admin, other_job);
    WAIT_UNTIL(get_evaluations_done(daemon->admin, other_job) > initial_progress);
}

// A chunk of an earlier job takes tenths of a second, so the last job would wait minutes if they
// were resumed one at a time.
TEST(after_two_crashes_a_job_does_not_wait_for_earlier_jobs) {
    TestDaemon *daemon = start_new_daemon("");
    for (int i = 0; i < 90; i++)
        submit_job(daemon->admin, "{'model': 'a ~ uniform(1, 2); x[200] ~ beta(a / 1000, 1e5 * a); "
                                  "sum(x)', 'method': 'iid', 'budget': 1e6, 'keep': 'summaries'}");
    const char *id = submit_job(daemon->admin, LONG_RUNNING_JOB);
    daemon_kill(daemon);
    daemon_run_sql(daemon, "UPDATE unfinished SET recoveries = 1"); // as a second crash leaves them
    double initial_progress = g_ascii_strtod(
        daemon_run_sql(daemon, "SELECT evaluations_done FROM unfinished ORDER BY job"), nullptr);
    daemon_start(daemon);
    WAIT_UNTIL(get_evaluations_done(daemon->admin, id) > initial_progress);
    // A commit resets a job's count, so most of the earlier jobs have not yet finished a chunk.
    assert_string_equal(
        daemon_run_sql(daemon, "SELECT count(*) > 45 FROM unfinished WHERE recoveries = 2"), "1");
}

TEST(a_crash_during_one_final_attempt_is_not_counted_against_another) {
    TestDaemon *daemon = start_new_daemon("");
    const char *crashing_job = submit_job(daemon->admin, SLOW_CHUNK_JOB);
    const char *other_job = submit_job(daemon->admin, SLOW_CHUNK_JOB);
    daemon_kill(daemon);
    daemon_run_sql(daemon, "UPDATE unfinished SET recoveries = 2");
    daemon_start(daemon);
    WAIT_UNTIL(read_metric(daemon->admin, "workers_busy") > 0);
    daemon_kill(daemon);
    daemon_start(daemon);
    assert_string_equal(get_string_at(wait_for_job_end(daemon->admin, crashing_job), "error.code"),
                        "crash_loop");
    WAIT_UNTIL(read_metric(daemon->admin, "workers_busy") > 0);
    assert_null(get_json_at(get_job(daemon->admin, other_job), "ended_at"));
}

TEST(clean_restarts_do_not_increase_the_recovery_count) {
    TestDaemon *daemon = start_new_daemon("");
    const char *id = submit_job(daemon->admin, SLOW_CHUNK_JOB);
    for (int restart = 0; restart < 5; restart++) {
        daemon_stop(daemon);
        assert_string_equal(get_first_recovery_count(daemon), "0");
        daemon_start(daemon);
        if (restart % 2)
            WAIT_UNTIL(read_metric(daemon->admin, "workers_busy") > 0);
    }
    WAIT_UNTIL(job_has_state(daemon->admin, id, "running"));
}

static TestReply post_with_key(TestClient *client, const char *path, const char *spec,
                               const char *key) {
    return send_request(
        client, (TestRequest){"POST", path, spec, .header = FORMAT("Idempotency-Key: %s", key)});
}

TEST(an_idempotency_key_creates_one_job_across_restarts) {
    TestDaemon *daemon = start_new_daemon("[quotas]\njobs = 1");
    TestClient *admin = daemon->admin;
    expect_status(post_with_key(admin, "/v1/jobs", "{}", "k"),
                  422); // a rejection does not consume it
    TestReply first = post_with_key(admin, "/v1/jobs", LONG_RUNNING_JOB, "k");
    const char *id = get_string_at(expect_status(first, 201), "id");
    assert_null(strstr(first.headers, "Idempotent-Replayed"));
    daemon_kill(daemon);
    daemon_start(daemon);

    TestReply retry =
        post_with_key(admin, "/v1/jobs", LONG_RUNNING_JOB, "k"); // despite the full quota
    assert_string_equal(get_string_at(expect_status(retry, 201), "id"), id);
    assert_contains(retry.headers, "Idempotent-Replayed: true");
    expect_problem(post_with_key(admin, "/v1/jobs", SMALL_JOB, "k"), 409, "idempotency_conflict");
    expect_problem(post_with_key(admin, "/v1/jobs", SMALL_JOB, FORMAT("%0256d", 0)), 400,
                   "bad_request");

    TestClient *maria = client_new_with_token(daemon, "maria", "user");
    const char *maria_job = get_string_at(
        expect_status(post_with_key(maria, "/v1/jobs?wait=60", SMALL_JOB, "k"), 201), "id");
    const char *replay = FORMAT("/v1/jobs/%s/replay", maria_job);
    expect_problem(post_with_key(maria, replay, nullptr, "k"), 409, "idempotency_conflict");
    assert_string_equal(
        get_string_at(expect_status(post_with_key(maria, replay, nullptr, "r"), 201), "id"),
        get_string_at(expect_status(post_with_key(maria, replay, nullptr, "r"), 201), "id"));
    assert_string_equal(daemon_run_sql(daemon, "SELECT count(*) FROM jobs"), "3");
}

TEST(concurrent_requests_with_one_key_create_one_job) {
    TestDaemon *daemon = start_new_daemon("");
    const char *spec = g_strdelimit(FORMAT(SMALL_JOB), "'", '"');
    int sockets[16];
    for (size_t i = 0; i < G_N_ELEMENTS(sockets); i++)
        sockets[i] = open_request_socket(
            daemon, "POST /v1/jobs",
            FORMAT("Idempotency-Key: k\r\nContent-Length: %zu\r\n", strlen(spec)));
    for (size_t i = 0; i < G_N_ELEMENTS(sockets); i++)
        send_text(sockets[i], spec);
    for (size_t i = 0; i < G_N_ELEMENTS(sockets); i++) {
        const char *reply = read_until_closed(sockets[i]);
        assert_contains(reply, "HTTP/1.1 201");
    }
    assert_string_equal(daemon_run_sql(daemon, "SELECT count(*) FROM jobs"), "1");
}

// Makes the stored jobs look like those of a release with another numerics version.
static void change_numerics_version(const TestDaemon *daemon) {
    assert_string_equal(
        daemon_run_sql(daemon,
                       "DROP TRIGGER protocols_no_update; UPDATE protocols SET text = "
                       "json_set(text, '$.frozen.numerics_version', 999), hash = 'sha256:old'; "
                       "UPDATE protocols SET checksum = " PROTOCOL_CHECKSUM),
        "");
}

TEST(a_new_numerics_version_restarts_an_interrupted_job) {
    TestDaemon *daemon = start_new_daemon("");
    ReferenceRun reference = run_reference(daemon->admin, false);
    double observed_progress;
    const char *id = interrupt_job(daemon, &reference, daemon_stop, &observed_progress);
    change_numerics_version(daemon);
    daemon_start(daemon);
    const Json *job = wait_for_job_end(daemon->admin, id);
    assert_string_equal(serialize_json_at(job, "result"),
                        serialize_json_at(reference.job, "result"));
    assert_near(read_metric(daemon->admin, "evaluations_total"),
                get_number_at(job, "result.evaluations"), 0);
    assert_string_equal(get_string_at(job, "protocol_hash"),
                        get_string_at(reference.job, "protocol_hash"));
    assert_near(get_number_at(job, "request_protocol.frozen.numerics_version"), 999, 0);
    assert_string_equal(hash_units_csv(daemon->admin, id),
                        hash_units_csv(daemon->admin, get_string_at(reference.job, "id")));
}

TEST(a_replay_across_versions_reports_the_difference) {
    TestDaemon *daemon = start_new_daemon("");
    const char *id =
        get_string_at(run_job(daemon->admin, "{" SQUARE ", 'method': 'antithetic', 'budget': 4, "
                                             "'draws': [0.25, 0.5], 'keep': 'summaries'}"),
                      "id");
    change_numerics_version(daemon);
    expect_problem(GET(daemon->admin, "/v1/jobs/%s/units", id), 409, "version_mismatch");
    expect_status(GET(daemon->admin, "/v1/jobs/%s/points?unit=0", id), 200);
    const Json *replay = POST(daemon->admin, nullptr, "/v1/jobs/%s/replay?wait=60", id).json;
    assert_string_equal(serialize_json_at(replay, "replay.identical"), "true");

    daemon_run_sql(daemon, "DROP TRIGGER endings_no_update; UPDATE endings SET result = "
                           "json_set(result, '$.outputs[0].estimate', 0.28125 + 1e-9); "
                           "UPDATE endings SET checksum = " ENDING_CHECKSUM);
    replay = POST(daemon->admin, nullptr, "/v1/jobs/%s/replay?wait=60", id).json;
    assert_string_equal(serialize_json_at(replay, "replay.identical"), "false");
    assert_contains(get_string_at(replay, "replay.note"), "'value' changed most, by 1e-09");
    assert_contains(get_string_at(replay, "replay.note"), "numerics version 999");
}

TEST(a_corrupt_checkpoint_restarts_the_job) {
    TestDaemon *daemon = start_new_daemon("");
    ReferenceRun reference = run_reference(daemon->admin, true);
    double observed_progress;
    const char *id = interrupt_job(daemon, &reference, daemon_stop, &observed_progress);
    daemon_run_sql(daemon, "UPDATE unfinished SET checkpoint = substr(checkpoint, 1, 40)");
    daemon_configure(daemon, "[limits]\nnet_points = 2\nwork_seconds = 1\nunit_bytes = 1");
    daemon_start(daemon); // the lowered limits do not apply to an accepted job
    const Json *job = wait_for_job_end(daemon->admin, id);
    assert_string_equal(serialize_json_at(job, "result"),
                        serialize_json_at(reference.job, "result"));
    assert_null(get_json_at(job, "request_protocol"));
}

TEST_MAIN(API_TEST(a_killed_daemon_resumes_inside_a_net),
          API_TEST(a_stopped_daemon_resumes_its_pairs),
          API_TEST(a_job_fails_after_three_crashes_without_progress),
          API_TEST(after_two_crashes_a_job_does_not_wait_for_earlier_jobs),
          API_TEST(a_crash_during_one_final_attempt_is_not_counted_against_another),
          API_TEST(clean_restarts_do_not_increase_the_recovery_count),
          API_TEST(an_idempotency_key_creates_one_job_across_restarts),
          API_TEST(concurrent_requests_with_one_key_create_one_job),
          API_TEST(a_new_numerics_version_restarts_an_interrupted_job),
          API_TEST(a_replay_across_versions_reports_the_difference),
          API_TEST(a_corrupt_checkpoint_restarts_the_job))
