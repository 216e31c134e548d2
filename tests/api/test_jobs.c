// A job from its submission to its replay.
#include "api/api.h"

static const char *compute_sha256(const char *text) {
    g_autofree char *digits = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
    return FORMAT("sha256:%s", digits);
}

// Pairs from U = 1/4 and 1/2 give 5/16 and 1/4.
TEST(a_job_gives_the_known_answer) {
    TestClient *admin = start_new_daemon("")->admin;
    TestReply reply = POST(admin,
                           "{" SQUARE ", 'method': 'antithetic', 'budget': 4, 'draws': [0.25, 0.5],"
                           "'name': 'two pairs', 'tags': ['a', 'b']}",
                           "/v1/jobs?wait=60");
    const Json *job = expect_status(reply, 201);
    const char *id = get_string_at(job, "id");
    assert_contains(reply.headers, FORMAT("Location: /v1/jobs/%s\r\n", id));
    assert_string_equal(get_string_at(job, "state"), "done");
    assert_string_equal(get_string_at(job, "name"), "two pairs");
    assert_string_equal(get_string_at(job, "owner"), "admin");
    assert_string_equal(serialize_json_at(job, "tags"), "[\"a\",\"b\"]");
    assert_near(get_number_at(job, "result.outputs.0.estimate"), 9.0 / 32, 0);
    assert_near(get_number_at(job, "result.outputs.0.mcse"), 1.0 / 32, 1e-17);
    assert_near(get_number_at(job, "progress.evaluations_done"), 4, 0);
    assert_true(strcmp(get_string_at(job, "created_at"), get_string_at(job, "started_at")) <= 0);
    assert_true(strcmp(get_string_at(job, "started_at"), get_string_at(job, "ended_at")) <= 0);
    assert_string_equal(GET(admin, "/v1/jobs/%s", id).body, reply.body);
    assert_string_equal(compute_sha256(GET(admin, "/v1/jobs/%s/protocol", id).body),
                        get_string_at(job, "protocol_hash"));
}

TEST(an_inline_job_takes_one_commit_and_matches_the_pool) {
    TestDaemon *daemon = start_new_daemon("");
    const char *spec = "{" SQUARE ", 'method': 'rqmc', 'points': 64, 'seed': 5}";
    double commit_count = read_metric(daemon->admin, "commits_total");
    const Json *job = expect_status(POST(daemon->admin, spec, "/v1/jobs"), 201);
    assert_string_equal(get_string_at(job, "state"), "done");
    assert_near(read_metric(daemon->admin, "commits_total"), commit_count + 1, 0);
    assert_true(strcmp(get_string_at(job, "created_at"), get_string_at(job, "started_at")) <= 0);
    assert_true(strcmp(get_string_at(job, "started_at"), get_string_at(job, "ended_at")) <= 0);
    const char *id = get_string_at(job, "id"), *units = hash_units_csv(daemon->admin, id);

    // A job that is recovered as unfinished runs on the pool.
    daemon_kill(daemon);
    assert_string_equal(daemon_run_sql(daemon,
                                       "DROP TRIGGER endings_no_delete; DELETE FROM endings; "
                                       "DELETE FROM units; INSERT INTO unfinished (job, protocol, "
                                       "reserved_bytes) SELECT id, protocol, 1000 FROM jobs"),
                        "");
    daemon_start(daemon);
    assert_string_equal(serialize_json_at(wait_for_job_end(daemon->admin, id), "result"),
                        serialize_json_at(job, "result"));
    assert_string_equal(hash_units_csv(daemon->admin, id), units);
}

TEST(rejected_and_validated_specs_store_nothing) {
    TestDaemon *daemon = start_new_daemon("");
    TestClient *admin = daemon->admin;
    expect_problem(POST(admin, "{'model': ", "/v1/jobs"), 400, "invalid_json");
    expect_problem(POST(admin, nullptr, "/v1/jobs"), 400, "invalid_json");
    const Json *odd = expect_problem(
        POST(admin, "{" SQUARE ", 'method': 'antithetic', 'budget': 101}", "/v1/jobs"), 422,
        "odd_budget");
    assert_string_equal(serialize_json_at(odd, "suggestions"), "[100,102]");
    const Json *slurm = expect_problem(
        POST(admin, "{" SQUARE ", 'method': 'iid', 'budget': 9, 'evaluator': 'slurm'}", "/v1/jobs"),
        422, "invalid_value");
    assert_string_equal(get_string_at(slurm, "field"), "evaluator");
    const Json *valid =
        expect_status(POST(admin,
                           "{'model': 'u ~ uniform(0, 4); y = u^2; y', 'method': 'iid',"
                           "'budget': 10, 'at': [0.75]}",
                           "/v1/validate"),
                      200);
    assert_near(get_number_at(valid, "variables.y"), 9, 0);
    assert_string_equal(
        daemon_run_sql(daemon, "SELECT (SELECT count(*) FROM jobs) + count(*) FROM protocols"),
        "0");
}

TEST(invalid_requests_get_specific_errors) {
    TestClient *admin = start_new_daemon("")->admin;
    const char *id = submit_job(admin, SMALL_JOB);
    expect_problem(GET(admin, "/v2/jobs"), 404, "not_found");
    const char *const ids[] = {"nonsense", "0000000000001", "zzzzzzzzzzzzz", "", "%00"};
    for (size_t i = 0; i < G_N_ELEMENTS(ids); i++) {
        expect_problem(GET(admin, "/v1/jobs/%s?wait=30", ids[i]), 404, "not_found");
        expect_problem(DELETE(admin, "/v1/jobs/%s", ids[i]), 404, "not_found");
    }
    TestReply put = send_request(admin, (TestRequest){"PUT", "/v1/jobs", .body = SMALL_JOB});
    expect_problem(put, 405, "method_not_allowed");
    assert_contains(put.headers, "Allow: POST, GET\r\n");
    const Json *typo = expect_problem(GET(admin, "/v1/jobs?stat=done"), 400, "bad_request");
    assert_string_equal(get_string_at(typo, "suggestions.0"), "state");
    const char *const queries[] = {"limit=0",  "limit=-1",  "limit=1.5",     "limit=ten",
                                   "limit",    "state=odd", "name=a&name=b", "cursor=junk",
                                   "name=%ff", "name=a%00", "wait=nan",      "wait=-1"};
    for (size_t i = 0; i < G_N_ELEMENTS(queries); i++)
        expect_problem(GET(admin, "/v1/jobs?%s", queries[i]), 400, "bad_request");
    expect_status(GET(admin, "/v1/jobs/%s?wait=1000", id), 200);
    expect_status(GET(admin, "/v1/jobs?limit=1e+05&"), 200);
}

TEST(a_failed_evaluation_names_its_unit) {
    TestClient *admin = start_new_daemon("")->admin;
    const Json *job = wait_for_job_end(
        admin, submit_job(admin, "{'model': ['u ~ uniform(0, 1)', 'sqrt(u - 0.1)'], "
                                 "'method': 'iid', 'budget': 3, 'draws': [0.5, 0.05, 0.7]}"));
    assert_string_equal(get_string_at(job, "state"), "failed");
    assert_null(get_json_at(job, "result"));
    assert_string_equal(get_string_at(job, "error.code"), "evaluation_failed");
    assert_near(get_number_at(job, "error.unit"), 1, 0);
    assert_near(get_number_at(job, "error.inputs.u"), 0.05, 0);
    assert_near(get_number_at(job, "error.line"), 2, 0);
    const Json *replay = expect_status(
        POST(admin, nullptr, "/v1/jobs/%s/replay?wait=60", get_string_at(job, "id")), 201);
    assert_string_equal(serialize_json_at(replay, "replay.identical"), "true");
}

TEST(an_unfinished_job_shows_progress_but_no_result) {
    TestClient *admin = start_new_daemon("")->admin;
    const char *id = submit_job(admin, LONG_RUNNING_JOB);
    WAIT_UNTIL(get_evaluations_done(admin, id) > 0);
    double start = get_monotonic_seconds();
    const Json *job = expect_status(GET(admin, "/v1/jobs/%s?wait=0.1", id), 200);
    assert_in_range((get_monotonic_seconds() - start) * 1000, 100, 20000);
    assert_string_equal(get_string_at(job, "state"), "running");
    assert_null(get_json_at(job, "result"));
    expect_problem(GET(admin, "/v1/jobs/%s/units", id), 409, "job_not_ended");
    expect_problem(POST(admin, nullptr, "/v1/jobs/%s/replay", id), 409, "job_not_ended");

    TestReply cancelled = POST(admin, nullptr, "/v1/jobs/%s/cancel", id);
    assert_string_equal(get_string_at(expect_status(cancelled, 200), "state"), "cancelled");
    assert_null(get_json_at(cancelled.json, "result"));
    assert_string_equal(POST(admin, nullptr, "/v1/jobs/%s/cancel", id).body, cancelled.body);
    WAIT_UNTIL(read_metric(admin, "workers_busy") == 0);
}

// Reads every page, and returns one letter for each job: 'a' for ids[0], and so on.
static const char *list_job_letters(TestClient *client, const char *query, const char *const *ids) {
    const char *letters = "", *cursor = "";
    do {
        const Json *page =
            expect_status(GET(client, "/v1/jobs?limit=2&%s&cursor=%s", query, cursor), 200);
        assert_in_range(json_get_length(get_json_at(page, "jobs")), *cursor ? 1 : 0, 2);
        JSON_FOR_EACH (job, get_json_at(page, "jobs"))
            for (int i = 0; ids[i]; i++)
                if (strcmp(ids[i], get_string_at(job, "id")) == 0)
                    letters = FORMAT("%s%c", letters, 'a' + i);
        cursor = get_string_at(page, "next");
    } while (*cursor);
    return letters;
}

TEST(lists_filter_and_page) {
    TestDaemon *daemon = start_new_daemon("");
    TestClient *admin = daemon->admin, *maria = client_new_with_token(daemon, "maria", "user");
    const char *ids[6] = {};
#define LABELLED(labels) "{" SQUARE ", 'method': 'iid', 'budget': 9, " labels "}"
    ids[0] = get_string_at(run_job(admin, LABELLED("'name': 'x', 'tags': ['p', 'q']")), "id");
    ids[1] = get_string_at(run_job(maria, LABELLED("'name': 'x & y%', 'tags': 'p'")), "id");
    ids[2] = submit_job(admin, LONG_RUNNING_JOB);
    const Json *cube = run_job(admin, "{'model': 'u ~ uniform(0, 1); u^3', 'method': 'iid', "
                                      "'budget': 9, 'name': 'x', 'tags': 'q'}");
    ids[3] = get_string_at(cube, "id");
    ids[4] = submit_job(maria, LONG_RUNNING_JOB);
    expect_status(POST(maria, nullptr, "/v1/jobs/%s/cancel", ids[4]), 200);
    WAIT_UNTIL(job_has_state(admin, ids[2], "running"));

    const char *const cases[][2] = {
        {"", "edcba"},
        {"state=done", "dba"},
        {"state=running", "c"},
        {"state=queued", ""},
        {"state=cancelled", "e"},
        {"state=failed", ""},
        {"name=x", "da"},
        {"name=x+%26+y%25", "b"},
        {"name=%25", ""},
        {"tag=p", "ba"},
        {"tag=p&tag=q", "a"},
        {"owner=maria", "eb"},
        {"owner=nobody", ""},
        {"owner=maria&state=done", "b"},
        {FORMAT("problem=%s", get_string_at(cube, "problem_hash")), "d"},
        {FORMAT("problem=%s&tag=p", get_string_at(cube, "problem_hash")), ""},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_string_equal(list_job_letters(admin, cases[i][0], ids), cases[i][1]);
}

TEST(every_run_of_a_problem_is_counted) {
    TestClient *admin = start_new_daemon("")->admin;
    const Json *first = run_job(admin, "{" SQUARE ", 'method': 'iid', 'budget': 9, 'seed': 7}");
    const char *id = get_string_at(first, "id");
    assert_near(get_number_at(first, "runs_of_problem"), 1, 0);
    assert_string_equal(serialize_json_at(first, "shares_stream_with"), "[]");

    const char *same_seed_id =
        get_string_at(run_job(admin, "{'model': 'u~uniform(0,1) # again\\nu ^ 2', "
                                     "'method': 'rqmc', 'points': 8, 'seed': '7'}"),
                      "id");
    expect_status(DELETE(admin, "/v1/jobs/%s", same_seed_id), 200);
    expect_status(POST(admin, nullptr, "/v1/jobs/%s/cancel", submit_job(admin, LONG_RUNNING_JOB)),
                  200);
    expect_status(POST(admin, nullptr, "/v1/jobs/%s/replay?wait=60", id), 201);
    run_job(admin, "{'model': 'u ~ uniform(0, 1); u^3', 'method': 'iid', 'budget': 9, 'seed': 7}");

    first = get_job(admin, id);
    assert_near(get_number_at(first, "runs_of_problem"), 3, 0);
    assert_string_equal(serialize_json_at(first, "shares_stream_with"),
                        FORMAT("[\"%s\"]", same_seed_id));
    assert_string_equal(get_string_at(get_job(admin, same_seed_id), "shares_stream_with.0"), id);
    assert_near(get_number_at(run_job(admin, SMALL_JOB), "runs_of_problem"), 4, 0);
}

static void assert_replays(TestClient *client, const Json *job) {
    const char *id = get_string_at(job, "id");
    const Json *replay =
        expect_status(POST(client, nullptr, "/v1/jobs/%s/replay?wait=60", id), 201);
    assert_string_not_equal(get_string_at(replay, "id"), id);
    assert_string_equal(get_string_at(replay, "replay.of"), id);
    assert_string_equal(serialize_json_at(replay, "replay.identical"), "true");
    assert_string_equal(serialize_json_at(replay, "result"), serialize_json_at(job, "result"));
    assert_string_equal(get_string_at(replay, "protocol_hash"),
                        get_string_at(job, "protocol_hash"));
}

TEST(a_replay_gives_the_same_bits) {
    TestClient *admin = start_new_daemon("")->admin;
    assert_replays(admin, run_job(admin, SMALL_JOB));
    assert_replays(admin, run_job(admin, "{" SQUARE ", 'method': 'rqmc', 'points': 64, "
                                         "'seed': '18446744073709551615', 'keep': 'summaries'}"));
    const Json *pilot = run_job(admin, "{" SQUARE ", 'method': 'pilot', 'budget': 50000}");
    assert_non_null(get_json_at(pilot, "timings.candidates.0.time_ratio"));
    assert_replays(admin, pilot);
    run_job(admin, serialize_json_at(pilot, "result.pilot.recommended"));
}

static const Json *run_job_with_two_protocols(TestClient *client, const char *spec) {
    const Json *job = run_job(client, spec);
    assert_string_equal(get_string_at(job, "protocol.frozen.chosen_by"),
                        compute_sha256(serialize_json_at(job, "request_protocol")));
    assert_string_equal(
        compute_sha256(GET(client, "/v1/jobs/%s/protocol", get_string_at(job, "id")).body),
        get_string_at(job, "protocol_hash"));
    const Json *units =
        expect_status(GET(client, "/v1/jobs/%s/units?limit=10000", get_string_at(job, "id")), 200);
    assert_near(json_get_length(get_json_at(units, "units")), get_number_at(job, "result.units"),
                0);
    assert_replays(client, job);
    return job;
}

TEST(the_chosen_spec_is_frozen_before_it_runs) {
    TestClient *admin = start_new_daemon("")->admin;
    const Json *job = run_job_with_two_protocols(
        admin, "{" SQUARE ", 'method': 'auto', 'budget': 1e6, 'target': {'absolute': 1e-5}}");
    assert_string_equal(get_string_at(job, "request_protocol.method"), "auto");
    assert_string_equal(get_string_at(job, "protocol.method"), "rqmc");
    assert_near(get_number_at(job, "result.outputs.0.estimate"), 1.0 / 3, 1e-4);
    assert_near(get_number_at(job, "runs_of_problem"), 1, 0);

    // Cov(u^2, u) / Var u = 1.
    job = run_job_with_two_protocols(
        admin, "{'model': 'u ~ uniform(0, 1); y = u^2', 'outputs': ['y', 'u'], "
               "'method': 'iid', 'budget': 10000, 'seed': 1, "
               "'controls': {'output': 'y', 'control': 'u', 'mean': 0.5}}");
    assert_null(get_json_at(job, "request_protocol.controls.0.coefficient"));
    assert_near(get_number_at(job, "protocol.controls.0.coefficient"), 1, 0.1);
}

TEST(public_routes_need_no_token) {
    TestDaemon *daemon = start_new_daemon("");
    TestClient *anonymous = client_new(daemon, nullptr);
    assert_string_equal(get_string_at(expect_status(GET(anonymous, "/healthz"), 200), "status"),
                        "ok");
    assert_non_null(get_json_at(expect_status(GET(anonymous, "/openapi.json"), 200), "paths"));
    assert_contains(GET(anonymous, "/?from=mail").headers, "Content-Security-Policy: default-src");
    expect_problem(GET(anonymous, "/static/absent.js"), 404, "not_found");
    const char *head = read_until_closed(open_request_socket(daemon, "HEAD /healthz", ""));
    assert_true(g_str_has_prefix(head, "HTTP/1.1 200") && g_str_has_suffix(head, "\r\n\r\n"));
}

TEST_MAIN(API_TEST(a_job_gives_the_known_answer),
          API_TEST(an_inline_job_takes_one_commit_and_matches_the_pool),
          API_TEST(rejected_and_validated_specs_store_nothing),
          API_TEST(invalid_requests_get_specific_errors),
          API_TEST(a_failed_evaluation_names_its_unit),
          API_TEST(an_unfinished_job_shows_progress_but_no_result), API_TEST(lists_filter_and_page),
          API_TEST(every_run_of_a_problem_is_counted), API_TEST(a_replay_gives_the_same_bits),
          API_TEST(the_chosen_spec_is_frozen_before_it_runs), API_TEST(public_routes_need_no_token))
