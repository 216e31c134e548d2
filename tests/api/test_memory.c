// The memory budget: each load here needs several times the budget, and none of it is rejected.
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "api/api.h"

#define BUDGET_SETTINGS "[server]\nmemory_bytes = 256 MiB"
constexpr double BUDGET_MEGABYTES = 256 * 1.048576;

// 1,024 outputs, each with a quantile sketch.
#define WIDE_SPEC_FORMAT                                                                           \
    "{'model': 'x[1024] ~ normal(0, s); cumsum(x)', 'params': {'s': 2}, 'method': 'iid', "         \
    "'budget': %.0f, 'quantiles': 0.9, 'keep': 'summaries', 'seed': 1}"

// Many chunks and little memory.
#define POOLED_JOB "{" SQUARE ", 'method': 'iid', 'budget': 2e6, 'keep': 'summaries'}"

static void assert_within_budget(const TestDaemon *daemon) {
    if (!IS_SANITIZED)
        assert_in_range(daemon_get_peak_megabytes(daemon), 1, BUDGET_MEGABYTES);
}

static double count_waiters(const TestDaemon *daemon, const char *kind) {
    return read_metric(daemon->admin, FORMAT("memory_waiters{kind=\"%s\"}", kind));
}

static double get_reserved_bytes(const TestDaemon *daemon, const char *kind) {
    return read_metric(daemon->admin, FORMAT("memory_reserved_bytes{kind=\"%s\"}", kind));
}

// Returns the id of the last job.
static const char *submit_jobs(TestClient *client, const char *spec, int count) {
    for (int i = 1; i < count; i++)
        submit_job(client, spec);
    return submit_job(client, spec);
}

TEST(jobs_queue_for_memory_before_and_after_a_restart) {
    enum { JOB_COUNT = 80 };
    TestDaemon *daemon = start_new_daemon(BUDGET_SETTINGS);
    const char *last_job = submit_jobs(daemon->admin, FORMAT(WIDE_SPEC_FORMAT, 1e8), JOB_COUNT);
    const TestReply reply = GET(daemon->admin, "/v1/jobs/%s", last_job);
    assert_string_equal(get_string_at(reply.json, "state"), "queued");
    assert_contains(get_string_at(reply.json, "waiting"), "memory budget");
    for (int restart_count = 0; restart_count < 2; restart_count++) {
        WAIT_UNTIL(count_waiters(daemon, "job") > JOB_COUNT - 10 &&
                   read_metric(daemon->admin, "evaluations_total") > 10000);
        run_job(daemon->admin, POOLED_JOB); // a small job passes the owner's large ones
        assert_within_budget(daemon);
        daemon_kill(daemon);
        daemon_start(daemon);
    }
    const Json *job =
        expect_status(POST(daemon->admin, nullptr, "/v1/jobs/%s/cancel", last_job), 200);
    assert_string_equal(get_string_at(job, "state"), "cancelled");
}

TEST(queued_jobs_end_with_the_same_bits_and_release_their_memory) {
    TestDaemon *daemon = start_new_daemon("[server]\nmemory_bytes = 1 MiB");
    TestClient *reference_client = start_new_daemon("")->admin;
    const char *const specs[] = {
        FORMAT(WIDE_SPEC_FORMAT, 2000.0),
        "{'model': 'z[30] ~ normal(0, 1); cos(norm(z))', 'method': 'auto', 'budget': 1e6, "
        "'target': {'absolute': 1e-4}, 'seed': 1}",
        "{" SQUARE ", 'method': 'antithetic', 'budget': 1e6, 'seed': 1}",
    };
    const char *ids[2 * G_N_ELEMENTS(specs)];
    for (size_t i = 0; i < G_N_ELEMENTS(ids); i++)
        ids[i] = submit_job(daemon->admin, specs[i % G_N_ELEMENTS(specs)]);
    for (size_t i = 0; i < G_N_ELEMENTS(ids); i++) {
        const Json *expected = run_job(reference_client, specs[i % G_N_ELEMENTS(specs)]);
        assert_string_equal(serialize_json_at(wait_for_job_end(daemon->admin, ids[i]), "result"),
                            serialize_json_at(expected, "result"));
    }
    assert_contains(daemon_read_log(daemon), "memory budget");
    WAIT_UNTIL(get_reserved_bytes(daemon, "job") == 0 &&
               get_reserved_bytes(daemon, "compile") == 0);
}

// Under this budget only one job is loaded at a time, so the second owner's job can run only if the
// first is preempted.
TEST(a_preempted_job_resumes_with_the_same_bits) {
    TestDaemon *daemon = start_new_daemon("[server]\nmemory_bytes = 1 KiB");
    TestClient *maria = client_new_with_token(daemon, "maria", "user");
    const char *id = submit_job(daemon->admin, "{'model': 'x[500] ~ normal(0, 1); sum(cos(x))', "
                                               "'method': 'iid', 'budget': 1e8, 'seed': 1}");
    WAIT_UNTIL(get_evaluations_done(daemon->admin, id) > 0);
    const char *other_job = submit_job(maria, LONG_RUNNING_JOB);
    WAIT_UNTIL(get_evaluations_done(maria, other_job) > 0);
    assert_contains(get_string_at(get_job(daemon->admin, id), "waiting"), "memory budget");
    double preempted_progress = get_evaluations_done(daemon->admin, id);
    expect_status(POST(maria, nullptr, "/v1/jobs/%s/cancel", other_job), 200);
    WAIT_UNTIL(get_evaluations_done(daemon->admin, id) > preempted_progress);
    expect_status(POST(daemon->admin, nullptr, "/v1/jobs/%s/cancel", id), 200);

    // The units on both sides of the preemption are those of a job that recomputes them.
    TestClient *reference_client = start_new_daemon("")->admin;
    const Json *reference = run_job(
        reference_client, FORMAT("{'model': 'x[500] ~ normal(0, 1); sum(cos(x))', 'method': "
                                 "'iid', 'budget': %.0f, 'keep': 'summaries', 'seed': 1}",
                                 preempted_progress + 5));
    const char *query = FORMAT("units?format=csv&limit=10&offset=%.0f", preempted_progress - 5);
    assert_string_equal(
        GET(daemon->admin, "/v1/jobs/%s/%s", id, query).body,
        GET(reference_client, "/v1/jobs/%s/%s", get_string_at(reference, "id"), query).body);
}

TEST(distribution_tables_count_against_the_budget) {
    TestDaemon *daemon = start_new_daemon(BUDGET_SETTINGS);
    const char *spec = "{'model': 'x[30] ~ poisson(1e6 + arange(30)); sum(x)', 'method': 'iid', "
                       "'budget': 1e10, 'keep': 'summaries'}";
    submit_jobs(daemon->admin, spec, 24);
    WAIT_UNTIL(count_waiters(daemon, "job") > 0);
    assert_within_budget(daemon);
}

static void close_sockets(const struct pollfd *sockets, size_t count) {
    for (size_t i = 0; i < count; i++)
        close(sockets[i].fd);
}

// Each owner may use two compile threads, so without the budget eight would compile at once.
TEST(large_validations_wait_for_memory) {
    enum { OWNER_COUNT = 4, REQUEST_COUNT = 2 * OWNER_COUNT };
    TestDaemon *daemon = start_new_daemon(BUDGET_SETTINGS);
    g_autoptr(GString) zeros = g_string_new(nullptr);
    for (int i = 0; i < (IS_SANITIZED ? 200000 : 600000); i++)
        g_string_append(zeros, "0,");
    // Sorting makes each compilation outlast the sending of all the requests.
    const char *spec =
        FORMAT("{'model': 'u ~ uniform(0, 1); u * sum(sort(sin(v + arange(len(v)))))', "
               "'params': {'v': [%s1]}, 'method': 'iid', 'budget': 2}",
               zeros->str);
    TestDaemon owners[OWNER_COUNT];
    for (int i = 0; i < OWNER_COUNT; i++) {
        owners[i] = *daemon;
        owners[i].admin = client_new_with_token(daemon, FORMAT("owner%d", i), "user");
    }
    struct pollfd sockets[REQUEST_COUNT];
    for (size_t i = 0; i < REQUEST_COUNT; i++)
        sockets[i] =
            (struct pollfd){.fd = open_post_socket(&owners[i % OWNER_COUNT], "/v1/validate", spec),
                            .events = POLLIN};
    WAIT_UNTIL(count_waiters(daemon, "compile") > 0);
    expect_status(POST(owners[0].admin, SMALL_JOB, "/v1/validate"), 200);
    assert_in_range(poll(sockets, REQUEST_COUNT, 0), 0, REQUEST_COUNT - 1);
    for (size_t i = 0; i < REQUEST_COUNT; i++) {
        const char *reply = read_until_closed(sockets[i].fd);
        assert_contains(reply, "HTTP/1.1 200");
    }
    assert_within_budget(daemon);
}

TEST(unread_exports_wait_for_memory_and_block_no_other_owner) {
    enum { EXPORT_COUNT = 200 };
    TestDaemon *daemon = start_new_daemon(BUDGET_SETTINGS);
    TestClient *maria = client_new_with_token(daemon, "maria", "user");
    const char *ids[2];
    for (size_t i = 0; i < G_N_ELEMENTS(ids); i++)
        ids[i] = get_string_at(
            run_job(maria, FORMAT("{" SQUARE ", 'method': 'iid', 'budget': 2e6, 'keep': '%s'}",
                                  i ? "units" : "summaries")),
            "id");
    struct pollfd sockets[EXPORT_COUNT];
    for (size_t i = 0; i < EXPORT_COUNT; i++)
        sockets[i].fd =
            open_request_socket(daemon, FORMAT("GET /v1/jobs/%s/units?format=csv", ids[i % 2]), "");
    WAIT_UNTIL(count_waiters(daemon, "request") > EXPORT_COUNT / 2);
    for (size_t i = 0; i < G_N_ELEMENTS(ids); i++)
        expect_status(GET(maria, "/v1/jobs/%s/units", ids[i]), 200);
    assert_within_budget(daemon);
    close_sockets(sockets, EXPORT_COUNT);
    WAIT_UNTIL(get_reserved_bytes(daemon, "request") == 0);
}

TEST_MAIN(API_TEST(jobs_queue_for_memory_before_and_after_a_restart),
          API_TEST(queued_jobs_end_with_the_same_bits_and_release_their_memory),
          API_TEST(a_preempted_job_resumes_with_the_same_bits),
          API_TEST(distribution_tables_count_against_the_budget),
          API_TEST(large_validations_wait_for_memory),
          API_TEST(unread_exports_wait_for_memory_and_block_no_other_owner))
