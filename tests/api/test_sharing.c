// Many users on one daemon: tokens, roles, quotas and fair scheduling.
#include <poll.h>
#include <unistd.h>

#include "api/api.h"

TEST(every_api_route_requires_a_token) {
    TestDaemon *daemon = start_new_daemon("");
    const char *id = get_string_at(run_job(daemon->admin, SMALL_JOB), "id");
    const char *token = client_get_token(daemon->admin);
    TestClient *unauthorized_clients[] = {client_new(daemon, nullptr),
                                          client_new(daemon, FORMAT("%s0", token)),
                                          client_new(daemon, FORMAT("%.20s", token))};
    int request_count = 0;
    JSON_FOR_EACH (route, get_json_at(GET(daemon->admin, "/openapi.json").json, "paths")) {
        g_autoptr(GString) path = g_string_new(json_get_key(route));
        g_string_replace(path, "{id}", id, 0);
        if (g_strv_contains((const char *[]){"/", "/healthz", "/openapi.json", nullptr}, path->str))
            continue;
        JSON_FOR_EACH (operation, route) {
            if (json_get_type(operation) != JSON_OBJECT)
                continue;
            g_autofree char *method = g_ascii_strup(json_get_key(operation), -1);
            for (size_t i = 0; i < G_N_ELEMENTS(unauthorized_clients); i++, request_count++) {
                TestReply reply =
                    send_request(unauthorized_clients[i], (TestRequest){method, .path = path->str});
                expect_problem(reply, 401, "unauthorized");
                assert_contains(reply.headers, "WWW-Authenticate: Bearer");
            }
        }
    }
    assert_true(request_count >= 33);
    expect_status(GET(unauthorized_clients[0], "/v1/jobs?access_token=%s", token), 401);
    expect_status(send_request(unauthorized_clients[0],
                               (TestRequest){"GET", "/v1/jobs",
                                             .header = FORMAT("authorization: bearer  %s", token)}),
                  200);
}

TEST(changing_a_job_requires_its_owner_or_an_admin) {
    TestDaemon *daemon = start_new_daemon("");
    TestClient *maria = client_new_with_token(daemon, "maria", "user");
    TestClient *omar = client_new_with_token(daemon, "omar", "user");
    TestClient *guest = client_new_with_token(daemon, "guest", "reader");
    assert_string_equal(GET(guest, "/v1/whoami").body,
                        "{\"name\":\"guest\",\"role\":\"reader\"}\n");
    const char *id = submit_job(maria, LONG_RUNNING_JOB);
    assert_string_equal(get_string_at(get_job(guest, id), "owner"), "maria");
    expect_status(POST(guest, SMALL_JOB, "/v1/validate"), 200);
    expect_problem(POST(guest, SMALL_JOB, "/v1/jobs"), 403, "forbidden");
    for (TestClient *other = guest; other; other = other == guest ? omar : nullptr) {
        expect_problem(POST(other, nullptr, "/v1/jobs/%s/cancel", id), 403, "forbidden");
        expect_problem(DELETE(other, "/v1/jobs/%s", id), 403, "forbidden");
    }
    assert_null(get_json_at(get_job(omar, id), "ended_at"));
    expect_status(POST(maria, nullptr, "/v1/jobs/%s/cancel", id), 200);
    expect_status(DELETE(daemon->admin, "/v1/jobs/%s", id), 200);

    id = get_string_at(run_job(maria, SMALL_JOB), "id");
    expect_problem(POST(guest, nullptr, "/v1/jobs/%s/replay", id), 403, "forbidden");
    assert_string_equal(get_string_at(POST(omar, nullptr, "/v1/jobs/%s/replay", id).json, "owner"),
                        "omar");
}

TEST(revocation_is_immediate_and_a_new_token_keeps_the_jobs) {
    TestDaemon *daemon = start_new_daemon("");
    TestClient *revoked_client = client_new_with_token(daemon, "maria", "user");
    const char *id = submit_job(revoked_client, LONG_RUNNING_JOB);
    assert_contains(ESTIMAND("token", "create", "maria", "--data", daemon->data).err,
                    "already has");
    assert_int_equal(ESTIMAND("token", "revoke", "maria", "--data", daemon->data).status, 0);
    expect_problem(GET(revoked_client, "/v1/jobs"), 401, "unauthorized");
    assert_int_equal(ESTIMAND("token", "revoke", "maria", "--data", daemon->data).status, 1);
    expect_status(
        POST(client_new_with_token(daemon, "maria", "user"), nullptr, "/v1/jobs/%s/cancel", id),
        200);
    expect_status(GET(revoked_client, "/v1/jobs"), 401);

    const char *list = ESTIMAND("token", "list", "--data", daemon->data).out;
    assert_true(
        g_regex_match_simple("^name +role +stored +created +revoked\n"
                             "admin +admin .*UTC\nmaria +user .*UTC.*UTC\nmaria +user .*UTC\n$",
                             list, 0, 0));
    assert_int_equal(ESTIMAND("token", "create", "a\nb", "--data", daemon->data).status, 1);
    assert_int_equal(
        ESTIMAND("token", "create", "b", "--role", "king", "--data", daemon->data).status, 2);
    assert_contains(ESTIMAND("token", "list", "--data", daemon->root).err, "estimand serve");
}

TEST(tokens_are_neither_logged_nor_stored) {
    TestDaemon *daemon = start_new_daemon("[server]\nlog_level = debug");
    TestClient *maria = client_new_with_token(daemon, "maria", "user");
    const char *token = client_get_token(maria);
    run_job(maria, SMALL_JOB);
    GET(maria, "/v1/jobs?token=%s", token);
    GET(maria, "/v1/jobs/%s", token);
    GET(maria, "/%s", token);
    send_request(maria, (TestRequest){token, .path = "/v1/jobs"});
    GET(client_new(daemon, FORMAT("%s0", token)), "/v1/jobs");
    daemon_stop(daemon);
    assert_contains(daemon_read_log(daemon), "\"caller\":\"maria\"");
    assert_int_equal(
        run_program((const char *[]){"grep", "-r", token + 4, daemon->root, nullptr}).status, 1);
    ProcessResult matches = run_program(
        (const char *[]){"grep", "-rl", client_get_token(daemon->admin), daemon->root, nullptr});
    assert_string_equal(matches.out, FORMAT("%s/admin.token\n", daemon->data));
}

// Its distribution tables take megabytes, and are slow to build.
#define LARGE_MODEL_JOB                                                                            \
    "{'model': 'x[30] ~ poisson(1e6 + arange(30)); sum(x)', 'method': 'iid', 'budget': 2}"

static void expect_retry_after(TestReply reply, const char *code) {
    expect_problem(reply, 429, code);
    assert_contains(reply.headers, "Retry-After: ");
}

TEST(job_quotas_apply_per_owner) {
    TestDaemon *daemon = start_new_daemon("[quotas]\njobs = 2\nmemory_bytes = 1 MiB");
    TestClient *maria = client_new_with_token(daemon, "maria", "user");
    const char *first = submit_job(maria, LONG_RUNNING_JOB);
    expect_retry_after(POST(maria, LARGE_MODEL_JOB, "/v1/jobs"), "queue_full");
    submit_job(maria, LONG_RUNNING_JOB);
    expect_retry_after(POST(maria, SMALL_JOB, "/v1/jobs"), "queue_full");
    run_job(daemon->admin, SMALL_JOB);
    daemon_kill(daemon);
    daemon_start(daemon);
    expect_retry_after(POST(maria, SMALL_JOB, "/v1/jobs"), "queue_full");
    expect_status(POST(maria, nullptr, "/v1/jobs/%s/cancel", first), 200);
    run_job(maria, SMALL_JOB);
    run_job(maria, SMALL_JOB);
}

TEST(disk_is_reserved_then_charged_then_freed) {
    TestDaemon *daemon = start_new_daemon("[quotas]\ndisk_bytes = 1 MiB");
    TestClient *maria = client_new_with_token(daemon, "maria", "user");
    const char *spec = "{" SQUARE ", 'method': 'iid', 'budget': 80000}"; // 640 kB
    const char *reserving_job = submit_job(maria, SLOW_CHUNK_JOB);
    expect_retry_after(POST(maria, spec, "/v1/jobs"), "quota_exceeded");
    expect_status(POST(maria, nullptr, "/v1/jobs/%s/cancel", reserving_job), 200);

    const char *id = get_string_at(run_job(maria, spec), "id");
    daemon_stop(daemon);
    daemon_start(daemon);
    expect_retry_after(POST(maria, spec, "/v1/jobs"), "quota_exceeded");
    expect_retry_after(POST(maria, nullptr, "/v1/jobs/%s/replay", id), "quota_exceeded");
    run_job(maria, "{" SQUARE ", 'method': 'iid', 'budget': 80000, 'keep': 'summaries'}");
    run_job(daemon->admin, spec);
    for (int attempt = 0; attempt < 2; attempt++)
        expect_status(DELETE(daemon->admin, "/v1/jobs/%s", id), 200);
    run_job(maria, spec);
    expect_retry_after(POST(maria, spec, "/v1/jobs"), "quota_exceeded");
}

TEST(checkpoints_are_charged_until_the_job_ends) {
    // Every job is loaded under this budget. A queued one would have no checkpoint to charge.
    TestDaemon *daemon =
        start_new_daemon("[server]\nmemory_bytes = 8 GiB\n[quotas]\ndisk_bytes = 64 MiB");
    const char *spec = "{'model': 'x[1024] ~ normal(0, 1); cumsum(x)', 'method': 'iid', "
                       "'budget': 1e8, 'quantiles': 0.9, 'keep': 'summaries'}";
    const char *first_job = submit_job(daemon->admin, spec);
    WAIT_UNTIL(get_evaluations_done(daemon->admin, first_job) > 0);
    double checkpoint_bytes = g_ascii_strtod(
        daemon_run_sql(daemon, "SELECT length(checkpoint) FROM unfinished"), nullptr);
    TestReply reply;
    for (int count = 2; (reply = POST(daemon->admin, spec, "/v1/jobs")).status == 201; count++)
        assert_true(count * checkpoint_bytes <= 64 << 20);
    expect_retry_after(reply, "quota_exceeded");
    expect_status(POST(daemon->admin, nullptr, "/v1/jobs/%s/cancel", first_job), 200);
    submit_job(daemon->admin, spec);
}

// Returns a spec whose params take about 600 kB, and differ for each `variant`.
static const char *format_large_params_spec(int variant) {
    g_autoptr(GString) values = g_string_new(nullptr);
    for (int i = 0; i < 60000; i++)
        g_string_append_printf(values, "%d.25,", 100000 + i);
    return FORMAT("{'model': 'u ~ uniform(0, 1); u * v[0]', 'params': {'v': [%s%d]}, "
                  "'method': 'iid', 'budget': 2}",
                  values->str, variant);
}

TEST(large_params_are_charged_once_until_they_are_purged) {
    TestDaemon *daemon = start_new_daemon("[quotas]\ndisk_bytes = 1 MiB");
    const char *ids[3];
    for (size_t i = 0; i < G_N_ELEMENTS(ids); i++)
        ids[i] = get_string_at(run_job(daemon->admin, format_large_params_spec(0)), "id");
    for (size_t i = 0; i < G_N_ELEMENTS(ids); i++) {
        expect_retry_after(POST(daemon->admin, format_large_params_spec(1), "/v1/jobs"),
                           "quota_exceeded");
        expect_status(DELETE(daemon->admin, "/v1/jobs/%s?purge=true", ids[i]), 200);
    }
    run_job(daemon->admin, format_large_params_spec(1));
}

// Round-robin over jobs would give the second owner 1/21 of the work; over owners it gets half.
TEST(workers_are_shared_equally_among_owners) {
    TestDaemon *daemon = start_new_daemon("");
    TestClient *busy_owner = client_new_with_token(daemon, "hog", "user");
    for (int i = 0; i < 20; i++)
        submit_job(busy_owner, LONG_RUNNING_JOB);
    const char *id = submit_job(daemon->admin, LONG_RUNNING_JOB);
    WAIT_UNTIL(get_evaluations_done(daemon->admin, id) > 0);
    double initial_own = get_evaluations_done(daemon->admin, id),
           initial_total = read_metric(busy_owner, "evaluations_total");
    WAIT_UNTIL(read_metric(busy_owner, "evaluations_total") > initial_total + 20 * 2e6 &&
               get_evaluations_done(daemon->admin, id) > 3 * initial_own);
    expect_status(POST(daemon->admin, nullptr, "/v1/jobs/%s/cancel", id), 200);
    double share = (get_evaluations_done(daemon->admin, id) - initial_own) /
                   (read_metric(busy_owner, "evaluations_total") - initial_total);
    assert_in_range(100 * share, 20, 80);
}

// Each of these models is slow to compile, and none may block the network thread or another owner.
TEST(one_owner_cannot_occupy_every_compile_thread) {
    TestDaemon *daemon = start_new_daemon("[server]\nnetwork_threads = 1");
    TestClient *maria = client_new_with_token(daemon, "maria", "user");
    struct pollfd sockets[24];
    for (size_t i = 0; i < G_N_ELEMENTS(sockets); i++)
        sockets[i] =
            (struct pollfd){open_post_socket(daemon, "/v1/validate", LARGE_MODEL_JOB), POLLIN, 0};
    expect_status(POST(maria, SMALL_JOB, "/v1/validate"), 200);
    assert_in_range(poll(sockets, G_N_ELEMENTS(sockets), 0), 0, G_N_ELEMENTS(sockets) / 2);
    for (size_t i = 0; i < G_N_ELEMENTS(sockets); i++)
        close(sockets[i].fd);
}

TEST(cancellation_interrupts_a_running_chunk) {
    TestClient *admin = start_new_daemon("")->admin;
    const char *id = submit_job(admin, SLOW_CHUNK_JOB);
    WAIT_UNTIL(read_metric(admin, "workers_busy") == 2);
    expect_status(POST(admin, nullptr, "/v1/jobs/%s/cancel", id), 200);
    WAIT_UNTIL(read_metric(admin, "workers_busy") == 0);
    assert_near(read_metric(admin, "evaluations_total"), 0, 0);
}

TEST_MAIN(API_TEST(every_api_route_requires_a_token),
          API_TEST(changing_a_job_requires_its_owner_or_an_admin),
          API_TEST(revocation_is_immediate_and_a_new_token_keeps_the_jobs),
          API_TEST(tokens_are_neither_logged_nor_stored), API_TEST(job_quotas_apply_per_owner),
          API_TEST(disk_is_reserved_then_charged_then_freed),
          API_TEST(checkpoints_are_charged_until_the_job_ends),
          API_TEST(large_params_are_charged_once_until_they_are_purged),
          API_TEST(workers_are_shared_equally_among_owners),
          API_TEST(one_owner_cannot_occupy_every_compile_thread),
          API_TEST(cancellation_interrupts_a_running_chunk))
