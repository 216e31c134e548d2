// Each limit accepts its maximum and rejects the next value, quickly and in little memory.
#include "api/api.h"

enum { MAX_BODY_BYTES = 8 << 20 };

// Returns the problem document. CPU time is several times higher on a loaded host, so the bound
// only distinguishes seconds from minutes. The load benchmark measures these rejections.
static const Json *expect_fast_rejection(TestDaemon *daemon, const char *spec) {
    double start = daemon_get_cpu_seconds(daemon);
    TestReply reply = POST(daemon->admin, spec, "/v1/jobs");
    if (reply.status != 400)
        expect_status(reply, 422);
    assert_true(IS_SANITIZED || daemon_get_cpu_seconds(daemon) - start < 10);
    assert_true(IS_SANITIZED || daemon_get_peak_megabytes(daemon) < 400);
    return reply.json;
}

static void check_boundary(TestDaemon *daemon, const char *last_accepted,
                           const char *first_rejected, const char *expected_detail) {
    expect_status(POST(daemon->admin, last_accepted, "/v1/validate"), 200);
    const Json *problem = expect_fast_rejection(daemon, first_rejected);
    assert_string_equal(get_string_at(problem, "code"), "limit_exceeded");
    assert_contains(get_string_at(problem, "detail"), expected_detail);
}

static const char *format_wide_spec(int dimension, const char *method) {
    return FORMAT("{'model': 's = 0; for i in range(%d) { x ~ uniform(0, 1); s += x }; s', "
                  "'method': %s}",
                  dimension, method);
}

static const char *format_multi_output_spec(int count) {
    return FORMAT(
        "{'model': 'x[%d] ~ uniform(0, 1)', 'outputs': 'x', 'method': 'iid', 'budget': 2}", count);
}

static const char *format_net_spec(double points) {
    return FORMAT("{" SQUARE ", 'method': 'rqmc', 'points': %.0f, 'replicates': 2}", points);
}

static const char *format_iid_spec(double budget, const char *keep) {
    return FORMAT("{" SQUARE ", 'method': 'iid', 'budget': %.0f, 'keep': '%s'}", budget, keep);
}

static const char *repeat_text(const char *text, size_t count) {
    size_t length = strlen(text);
    char *result = ARENA_NEW(get_test_arena(), char, count *length + 1);
    for (size_t i = 0; i < count; i++)
        memcpy(result + i * length, text, length);
    return result;
}

static const char *format_array_spec(int length) {
    return FORMAT("{'model': 'u ~ uniform(0, 1); sum(ones(%d) * u)', 'method': 'iid', 'budget': 2}",
                  length);
}

static const char *format_chain_spec(size_t statement_count) {
    return FORMAT("{'model': 'x ~ uniform(0, 1); %s x', 'method': 'iid', 'budget': 2}",
                  repeat_text("x=sin(x);", statement_count));
}

TEST(default_size_limits_are_enforced) {
    TestDaemon *daemon = start_new_daemon("");
    const char *nets = "'rqmc', 'points': 2", *iid = "'iid', 'budget': 2";
    check_boundary(daemon, format_wide_spec(21201, nets), format_wide_spec(21202, nets), "21201");
    check_boundary(daemon, format_wide_spec(10000000, iid), format_wide_spec(10000001, iid),
                   "10000000");
    check_boundary(daemon, format_multi_output_spec(4096), format_multi_output_spec(4097), "4096");
    check_boundary(daemon, format_net_spec(0x1p32), format_net_spec(0x1p33), "2^32");
    if (!IS_SANITIZED)
        check_boundary(daemon, format_array_spec(2000000), format_array_spec(2000001), "2000000");
}

// Returns the maximum budget that is accepted, and sets its `cost`.
static double find_max_budget(TestClient *client, const char *keep, const Json **cost) {
    double low = 2, high = 0x1p52;
    while (high - low > 1) {
        double middle = floor((low + high) / 2);
        TestReply reply = POST(client, format_iid_spec(middle, keep), "/v1/validate");
        *(reply.status == 200 ? &low : &high) = middle;
    }
    *cost = get_json_at(POST(client, format_iid_spec(low, keep), "/v1/validate").json, "cost");
    return low;
}

TEST(default_cost_limits_are_enforced) {
    TestDaemon *daemon = start_new_daemon("");
    const Json *cost;
    double last_accepted = find_max_budget(daemon->admin, "units", &cost);
    assert_in_range(get_number_at(cost, "unit_bytes"), (1 << 30) - 64, 1 << 30);
    check_boundary(daemon, format_iid_spec(last_accepted, "units"),
                   format_iid_spec(last_accepted + 1, "units"), "summaries");
    last_accepted = find_max_budget(daemon->admin, "summaries", &cost);
    assert_in_range(get_number_at(cost, "core_seconds"), 86399, 86400);
    check_boundary(daemon, format_iid_spec(last_accepted, "summaries"),
                   format_iid_spec(last_accepted + 1, "summaries"), "86400");
}

TEST(configured_limits_are_enforced) {
    TestDaemon *daemon =
        start_new_daemon("[limits]\ndimension = 5\noutputs = 3\nnet_points = 1 KiB\nsteps = 500\n"
                         "unit_bytes = 1 MB\nwork_seconds = 1\nbody_bytes = 200");
    check_boundary(daemon, format_wide_spec(5, "'iid', 'budget': 2"),
                   format_wide_spec(6, "'iid', 'budget': 2"), "5");
    check_boundary(daemon, format_multi_output_spec(3), format_multi_output_spec(4), "3");
    check_boundary(daemon, format_net_spec(1024), format_net_spec(2048), "1024");
    check_boundary(daemon, format_iid_spec(1e5, "units"), format_iid_spec(2e5, "units"), "1000000");
    check_boundary(daemon, format_iid_spec(1e8, "summaries"), format_iid_spec(1e11, "summaries"),
                   "work_seconds");
    expect_status(POST(daemon->admin, FORMAT("%200s", SMALL_JOB), "/v1/jobs"), 201);
    expect_problem(POST(daemon->admin, FORMAT("%201s", SMALL_JOB), "/v1/jobs"), 413,
                   "limit_exceeded");
}

TEST(the_configured_step_limit_is_enforced) {
    check_boundary(start_new_daemon("[limits]\nsteps = 500"), format_chain_spec(490),
                   format_chain_spec(501), "500");
}

TEST(body_limit_applies_to_every_transfer_mode) {
    TestDaemon *daemon = start_new_daemon("");
    const char *oversized_body =
        FORMAT("%s%s", repeat_text(" ", MAX_BODY_BYTES + 1 - strlen(SMALL_JOB)), SMALL_JOB);
    // With "Expect:" libcurl sends the body without waiting for 100 Continue.
    const char *const headers[] = {nullptr, "Expect:", "Transfer-Encoding: chunked"};
    for (size_t i = 0; i < G_N_ELEMENTS(headers); i++) {
        TestRequest request = {"POST", "/v1/validate", oversized_body + 1, .header = headers[i]};
        expect_status(send_request(daemon->admin, request), 200);
        request.body = oversized_body;
        const Json *problem =
            expect_problem(send_request(daemon->admin, request), 413, "limit_exceeded");
        assert_contains(get_string_at(problem, "detail"), "8388608");
    }

    // A client that reads nothing until it has sent the whole body, and one that sends no body.
    int socket_fd = open_request_socket(daemon, "POST /v1/jobs",
                                        FORMAT("Content-Length: %d\r\n", 3 * (MAX_BODY_BYTES + 1)));
    assert_true(send_text(socket_fd, oversized_body) && send_text(socket_fd, oversized_body) &&
                send_text(socket_fd, oversized_body));
    assert_true(g_str_has_prefix(read_until_closed(socket_fd), "HTTP/1.1 413"));
    socket_fd = open_request_socket(daemon, "POST /v1/jobs", "Content-Length: 1000000000000\r\n");
    assert_true(g_str_has_prefix(read_until_closed(socket_fd), "HTTP/1.1 413"));

    const char *chunk = FORMAT("%x\r\n%s\r\n", MAX_BODY_BYTES + 1, oversized_body);
    socket_fd = open_request_socket(daemon, "POST /v1/jobs", "Transfer-Encoding: chunked\r\n");
    for (int chunk_count = 0; send_text(socket_fd, chunk); chunk_count++)
        assert_true(chunk_count < 40);
    read_until_closed(socket_fd);
    assert_true(IS_SANITIZED || daemon_get_peak_megabytes(daemon) < 100);
}

TEST(small_specs_that_need_huge_compiles_are_rejected) {
    TestDaemon *daemon = start_new_daemon(IS_SANITIZED ? "[limits]\nsteps = 20000" : "");
    const char *nested_definitions = "def f0(x) = sin(x) + 1";
    for (int i = 1; i <= 60; i++)
        nested_definitions =
            FORMAT("%s; def f%d(x) = f%d(f%d(x))", nested_definitions, i, i - 1, i - 1);
    const char *const models[] = {
        FORMAT("%su%s", repeat_text("(", 100000), repeat_text(")", 100000)),
        FORMAT("%su", repeat_text("-", 100000)),
        "sum(zeros(1e12) + u)",
        "x[1e9] ~ normal(0, 1); u",
        "sum(ones(1e5, 1e5) @ (u * ones(1e5)))",
        "for i in range(1e9) { }; u",
        "for i in range(1e5) { for j in range(1e5) { u = sin(u) } }; u",
        FORMAT("%s; f60(u)", nested_definitions),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(models); i++)
        expect_fast_rejection(
            daemon,
            FORMAT("{'model': 'u ~ uniform(0, 1); %s', 'method': 'iid', 'budget': 2}", models[i]));
    expect_fast_rejection(daemon, FORMAT("{'params': %s", repeat_text("[", 1000000)));
    if (!IS_SANITIZED)
        expect_fast_rejection(daemon,
                              FORMAT("{'params': {'v': [%s0]}}", repeat_text("0,", 4000000)));
}

// The daemon's first attempt to compile has a step limit that grows with the body, so the padding
// makes it fail at each of the six nodes of a term in turn.
TEST(a_model_that_exceeds_the_first_compile_attempt_is_accepted) {
    TestDaemon *daemon = start_new_daemon("");
    const char *terms = repeat_text("sin(u+1)+", 20000);
    for (int padding = 0; padding < 24; padding += 4)
        expect_status(POST(daemon->admin,
                           FORMAT("{'model': 'u ~ uniform(0, 1); %s0', 'method': 'iid', "
                                  "'budget': 2}%*s",
                                  terms, padding, ""),
                           "/v1/validate"),
                      200);
}

TEST_MAIN(API_TEST(a_model_that_exceeds_the_first_compile_attempt_is_accepted),
          API_TEST(default_size_limits_are_enforced), API_TEST(default_cost_limits_are_enforced),
          API_TEST(configured_limits_are_enforced), API_TEST(the_configured_step_limit_is_enforced),
          API_TEST(body_limit_applies_to_every_transfer_mode),
          API_TEST(small_specs_that_need_huge_compiles_are_rejected))
