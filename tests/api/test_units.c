// The units and points routes: stored units, recomputed units, and their deletion.
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/api.h"

static const char *run_job_for_id(TestClient *client, const char *spec) {
    return get_string_at(run_job(client, spec), "id");
}

TEST(pairs_show_their_members_and_points) {
    TestClient *admin = start_new_daemon("")->admin;
    const char *id = run_job_for_id(
        admin, "{" SQUARE ", 'method': 'antithetic', 'budget': 4, 'draws': [0.25, 0.5]}");
    const Json *page = expect_status(GET(admin, "/v1/jobs/%s/units?limit=1", id), 200);
    assert_string_equal(
        serialize_json_at(page, "units"),
        "[{\"index\":0,\"status\":\"ok\",\"value\":[0.3125],\"members\":[[0.0625],[0.5625]]}]");
    assert_near(get_number_at(page, "next"), 1, 0);
    assert_null(
        get_json_at(expect_status(GET(admin, "/v1/jobs/%s/units?offset=1", id), 200), "next"));
    assert_string_equal(GET(admin, "/v1/jobs/%s/units?offset=1e30", id).body,
                        "{\"units\":[],\"next\":null}\n");
    TestReply csv = GET(admin, "/v1/jobs/%s/units?format=csv", id);
    assert_contains(csv.headers, "Content-Type: text/csv");
    assert_string_equal(csv.body, "index,status,value,value.first,value.second\n"
                                  "0,ok,0.3125,0.0625,0.5625\n1,ok,0.25,0.25,0.25\n");
    const Json *points = expect_status(GET(admin, "/v1/jobs/%s/points?unit=0", id), 200);
    assert_string_equal(serialize_json_at(points, "points"), "[[0.25],[0.75]]");
    assert_near(get_number_at(points, "inputs.1.u"), 0.75, 0);
    expect_problem(GET(admin, "/v1/jobs/%s/points?unit=2", id), 404, "not_found");
    expect_problem(GET(admin, "/v1/jobs/%s/points", id), 400, "bad_request");
}

TEST(a_net_is_the_mean_over_its_points) {
    TestClient *admin = start_new_daemon("")->admin;
    const char *id =
        run_job_for_id(admin, "{" SQUARE ", 'method': 'rqmc', 'points': 64, 'replicates': 3}");
    double sum = 0;
    for (double offset = 0; !isnan(offset);) {
        const Json *page = expect_status(
            GET(admin, "/v1/jobs/%s/points?unit=2&limit=25&offset=%g", id, offset), 200);
        JSON_FOR_EACH (point, get_json_at(page, "points"))
            sum += pow(get_number_at(point, "0"), 2);
        offset = get_number_at(page, "next");
    }
    assert_near(get_number_at(GET(admin, "/v1/jobs/%s/units", id).json, "units.2.value.0"),
                sum / 64, 1e-15);
}

TEST(a_long_csv_holds_every_unit_once) {
    enum { UNIT_COUNT = 300001 };
    TestClient *admin = start_new_daemon("")->admin;
    const Json *job =
        run_job(admin, FORMAT("{" SQUARE ", 'method': 'iid', 'budget': %d}", UNIT_COUNT));
    const char *id = get_string_at(job, "id");
    TestReply csv = GET(admin, "/v1/jobs/%s/units?format=csv", id);
    assert_contains(csv.headers, "Transfer-Encoding: chunked");
    double *values = ARENA_NEW(get_test_arena(), double, UNIT_COUNT);
    long double sum = 0;
    char *row = memchr(csv.body, '\n', csv.size);
    for (int64_t index = 0; index < UNIT_COUNT; index++) {
        // One row at a time, because under a sanitizer each parse scans the whole string.
        char line[64] = "", *field, *end = memchr(row + 1, '\n', csv.body + csv.size - row - 1);
        assert_true(end && end - row < (ptrdiff_t)sizeof line);
        memcpy(line, row + 1, end - row);
        assert_int_equal(g_ascii_strtoll(line, &field, 10), index);
        sum += values[index] = g_ascii_strtod(field + strlen(",ok,"), nullptr);
        row = end;
    }
    assert_string_equal(row, "\n");
    assert_near((double)(sum / UNIT_COUNT), get_number_at(job, "result.outputs.0.estimate"), 1e-14);

    for (int offset = 0; offset < UNIT_COUNT - 10000; offset += 62000) {
        const Json *page = GET(admin, "/v1/jobs/%s/units?offset=%d&limit=20000", id, offset).json;
        int index = offset;
        JSON_FOR_EACH (unit, get_json_at(page, "units"))
            assert_near(json_get_number(json_get_first(json_get_member(unit, "value"))),
                        values[index++], 0);
        assert_int_equal(index, offset + 10000);
        assert_near(get_number_at(page, "next"), index, 0);
    }
}

TEST(recomputed_units_equal_stored_units) {
    TestDaemon *daemon = start_new_daemon("");
    TestClient *admin = daemon->admin;
    const char *const specs[] = {
        SQUARE ", 'method': 'antithetic', 'budget': 200002",
        SQUARE ", 'method': 'rqmc', 'points': 8, 'replicates': 5001",
        SQUARE ", 'method': 'rqmc', 'points': 1048576, 'replicates': 2",
        "'model': 'x[2] ~ uniform(0, 1); y = x * x[0]', 'outputs': 'y', 'method': 'rqmc', "
        "'points': 64, 'sensitivity': true",
        "'model': 'u ~ uniform(0, 1); log(u - 0.5)', 'method': 'iid', 'budget': 999, "
        "'on_failure': {'value': 0}",
        // These two fail before their last unit.
        "'model': 'u ~ uniform(0, 1); log(u - 2e-5)', 'method': 'antithetic', 'budget': 2e6",
        "'model': 'u ~ uniform(0, 1); log(u - 2e-5)', 'method': 'rqmc', 'points': 1024, "
        "'replicates': 2000",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(specs); i++) {
        const char *stored = submit_job(admin, FORMAT("{%s, 'seed': 5}", specs[i]));
        const Json *job = wait_for_job_end(admin, stored);
        const char *rows = daemon_run_sql(daemon, "SELECT count(*) FROM units");
        const char *summarized =
            submit_job(admin, FORMAT("{%s, 'seed': 5, 'keep': 'summaries'}", specs[i]));
        assert_string_equal(serialize_json_at(wait_for_job_end(admin, summarized), "result"),
                            serialize_json_at(job, "result"));
        assert_string_equal(daemon_run_sql(daemon, "SELECT count(*) FROM units"), rows);
        assert_string_equal(hash_units_csv(admin, summarized), hash_units_csv(admin, stored));
        if (i < 5)
            continue;
        const Json *last = GET(admin, "/v1/jobs/%s/units?offset=%s", summarized,
                               serialize_json_at(job, "error.unit"))
                               .json;
        assert_int_equal(json_get_length(get_json_at(last, "units")), 1);
        assert_string_equal(get_string_at(last, "units.0.status"), "failed");
    }
}

// Three owners with two downloads each occupy every thread that recomputes units.
TEST(stored_units_are_read_while_nets_are_recomputed) {
    enum { DOWNLOAD_COUNT = 6 };
    TestDaemon *daemon = start_new_daemon("");
    const char *stored_job = run_job_for_id(daemon->admin, SMALL_JOB);
    const char *net_job = run_job_for_id(
        daemon->admin, FORMAT("{'model': 'z[8] ~ normal(0, 1); cos(norm(z))', 'method': 'rqmc', "
                              "'points': %d, 'replicates': 2, 'keep': 'summaries'}",
                              IS_SANITIZED ? 1 << 21 : 1 << 24));
    TestDaemon owners[DOWNLOAD_COUNT / 2];
    for (size_t i = 0; i < G_N_ELEMENTS(owners); i++) {
        owners[i] = *daemon;
        owners[i].admin = client_new_with_token(daemon, FORMAT("owner%zu", i), "reader");
    }
    struct pollfd sockets[DOWNLOAD_COUNT];
    const char *line = FORMAT("GET /v1/jobs/%s/units?format=csv", net_job);
    double initial_seconds = daemon_get_cpu_seconds(daemon);
    for (size_t i = 0; i < DOWNLOAD_COUNT; i++)
        sockets[i] = (struct pollfd){open_request_socket(&owners[i / 2], line, ""), POLLIN, 0};
    WAIT_UNTIL(daemon_get_cpu_seconds(daemon) > initial_seconds + 0.05);
    expect_status(GET(daemon->admin, "/v1/jobs/%s/units", stored_job), 200);
    expect_status(GET(owners[0].admin, "/v1/jobs/%s/units?format=csv", stored_job), 200);
    assert_int_equal(poll(sockets, DOWNLOAD_COUNT, 0), 0); // no net is finished yet
    for (size_t i = 0; i < DOWNLOAD_COUNT; i++)
        close(sockets[i].fd);
}

TEST(a_cancelled_job_keeps_the_units_that_its_progress_shows) {
    TestClient *admin = start_new_daemon("")->admin;
    for (int stored = 0; stored < 2; stored++) {
        const char *id = submit_job(admin, FORMAT("{'model': 'x[500] ~ normal(0, 1); sum(cos(x))', "
                                                  "'method': 'iid', 'budget': 1e8, 'keep': '%s'}",
                                                  stored ? "units" : "summaries"));
        WAIT_UNTIL(get_evaluations_done(admin, id) > 0);
        expect_status(POST(admin, nullptr, "/v1/jobs/%s/cancel", id), 200);
        double done = get_evaluations_done(admin, id);
        const Json *page = GET(admin, "/v1/jobs/%s/units?offset=%.0f", id, done - 1).json;
        assert_int_equal(json_get_length(get_json_at(page, "units")), 1);
    }
}

static double get_database_megabytes(const TestDaemon *daemon) {
    struct stat status;
    assert_int_equal(stat(FORMAT("%s/estimand.db", daemon->data), &status), 0);
    return (double)status.st_size / 1e6;
}

TEST(deleting_frees_the_units_and_keeps_the_record) {
    TestDaemon *daemon = start_new_daemon("");
    TestClient *admin = daemon->admin;
    const Json *job = run_job(admin, "{" SQUARE ", 'method': 'iid', 'budget': 3e6}");
    const char *id = get_string_at(job, "id"), *other_job = run_job_for_id(admin, SMALL_JOB);
    const char *other_units_hash = hash_units_csv(admin, other_job);
    assert_true(get_database_megabytes(daemon) > 15);

    // A download that the deletion truncates must not appear complete.
    int socket_fd = open_request_socket(daemon, FORMAT("GET /v1/jobs/%s/units?format=csv", id), "");
    assert_int_equal(recv(socket_fd, &(char){}, 1, MSG_PEEK), 1);

    const Json *deleted = expect_status(DELETE(admin, "/v1/jobs/%s", id), 200);
    assert_true(json_is_true(get_json_at(deleted, "units_deleted")));
    assert_string_equal(serialize_json_at(deleted, "result"), serialize_json_at(job, "result"));
    expect_problem(GET(admin, "/v1/jobs/%s/units", id), 410, "units_deleted");
    expect_status(GET(admin, "/v1/jobs/%s/protocol", id), 200);
    expect_status(DELETE(admin, "/v1/jobs/%s", id), 200);
    WAIT_UNTIL(get_database_megabytes(daemon) < 2);
    assert_false(g_str_has_suffix(read_until_closed(socket_fd), "\r\n0\r\n\r\n"));
    assert_string_equal(hash_units_csv(admin, other_job), other_units_hash);

    deleted = expect_status(DELETE(admin, "/v1/jobs/%s", submit_job(admin, LONG_RUNNING_JOB)), 200);
    assert_string_equal(get_string_at(deleted, "state"), "cancelled");
    assert_true(json_is_true(get_json_at(deleted, "units_deleted")));
}

TEST_MAIN(API_TEST(pairs_show_their_members_and_points),
          API_TEST(a_net_is_the_mean_over_its_points), API_TEST(a_long_csv_holds_every_unit_once),
          API_TEST(recomputed_units_equal_stored_units),
          API_TEST(stored_units_are_read_while_nets_are_recomputed),
          API_TEST(a_cancelled_job_keeps_the_units_that_its_progress_shows),
          API_TEST(deleting_frees_the_units_and_keeps_the_record))
