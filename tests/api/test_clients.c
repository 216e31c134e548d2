// Clients that are slow, that disconnect, or that open thousands of connections.
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "api/api.h"

static void assert_healthy(TestDaemon *daemon) {
    expect_status(GET(client_new(daemon, nullptr), "/healthz"), 200);
}

static bool has_input(int socket_fd, int timeout_milliseconds) {
    return poll(&(struct pollfd){socket_fd, POLLIN, 0}, 1, timeout_milliseconds) == 1;
}

static int *start_long_polls(TestDaemon *daemon, const char *id, int count) {
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = MAX(limit.rlim_cur, MIN(limit.rlim_max, 4096));
    setrlimit(RLIMIT_NOFILE, &limit);
    int *sockets = ARENA_NEW(get_test_arena(), int, count);
    for (int i = 0; i < count; i++)
        sockets[i] = open_request_socket(daemon, FORMAT("GET /v1/jobs/%s?wait=60", id), "");
    return sockets;
}

static void assert_replies_have_state(const int *sockets, int count, const char *state) {
    for (int i = 0; i < count; i++) {
        const char *reply = read_until_closed(sockets[i]);
        assert_contains(reply, FORMAT("\"state\":\"%s\"", state));
    }
}

static const char *start_long_running_job(TestDaemon *daemon) {
    const char *id = submit_job(daemon->admin, LONG_RUNNING_JOB);
    WAIT_UNTIL(job_has_state(daemon->admin, id, "running"));
    return id;
}

TEST(two_thousand_long_polls_do_not_block_other_requests) {
    enum { POLL_COUNT = 2000 };
    TestDaemon *daemon = start_new_daemon("");
    const char *id = start_long_running_job(daemon);
    const int *sockets = start_long_polls(daemon, id, POLL_COUNT);
    WAIT_UNTIL(read_metric(daemon->admin, "long_polls") == POLL_COUNT);
    assert_healthy(daemon);
    run_job(daemon->admin, SMALL_JOB);
    expect_status(POST(daemon->admin, nullptr, "/v1/jobs/%s/cancel", id), 200);
    assert_replies_have_state(sockets, POLL_COUNT, "cancelled");
}

TEST(a_stop_answers_the_long_polls) {
    TestDaemon *daemon = start_new_daemon("");
    const int *sockets = start_long_polls(daemon, start_long_running_job(daemon), 50);
    int partial_upload = open_request_socket(daemon, "POST /v1/jobs", "Content-Length: 10\r\n");
    WAIT_UNTIL(read_metric(daemon->admin, "long_polls") == 50);
    double start = get_monotonic_seconds();
    daemon_stop(daemon);
    assert_true(get_monotonic_seconds() - start < 20);
    assert_replies_have_state(sockets, 50, "running");
    assert_string_equal(read_until_closed(partial_upload), "");
}

TEST(disconnected_clients_are_released) {
    TestDaemon *daemon = start_new_daemon("");
    TestClient *admin = daemon->admin;
    const char *id = start_long_running_job(daemon);
    const int *sockets = start_long_polls(daemon, id, 50);
    WAIT_UNTIL(read_metric(admin, "long_polls") == 50);
    double start = get_monotonic_seconds();
    for (int i = 0; i < 50; i++)
        close(sockets[i]);
    WAIT_UNTIL(read_metric(admin, "long_polls") == 0 && read_metric(admin, "connections") == 1);
    assert_true(get_monotonic_seconds() - start < 30); // their timeout is 60 s

    WAIT_UNTIL(get_evaluations_done(admin, id) > 2e6);
    expect_status(POST(admin, nullptr, "/v1/jobs/%s/cancel", id), 200);
    int download = open_request_socket(daemon, FORMAT("GET /v1/jobs/%s/units?format=csv", id), "");
    int upload = open_request_socket(daemon, "POST /v1/jobs",
                                     "Content-Length: 1000\r\nExpect: 100-continue\r\n");
    assert_true(has_input(download, 60000) && has_input(upload, 60000));
    close(download);
    close(upload);
    WAIT_UNTIL(read_metric(admin, "connections") == 1);
}

TEST(a_stop_aborts_an_unread_download) {
    TestDaemon *daemon = start_new_daemon("");
    const char *id = get_string_at(
        run_job(daemon->admin, "{" SQUARE ", 'method': 'iid', 'budget': 1e7, 'keep': 'summaries'}"),
        "id");
    int download = open_request_socket(daemon, FORMAT("GET /v1/jobs/%s/units?format=csv", id), "");
    assert_true(has_input(download, 60000));
    daemon_stop(daemon);
    assert_false(g_str_has_suffix(read_until_closed(download), "\r\n0\r\n\r\n"));
}

// An occasional byte would defeat a timeout that measures only inactivity.
TEST(slow_clients_time_out) {
    TestDaemon *daemon = start_new_daemon("[server]\nrequest_seconds = 1");
    int long_poll = open_request_socket(
        daemon, FORMAT("GET /v1/jobs/%s?wait=2", start_long_running_job(daemon)), "");
    int inactive = open_socket(daemon), headers = open_socket(daemon);
    int body = open_request_socket(daemon, "POST /v1/jobs", "Content-Length: 100000\r\n");
    send_text(headers, "GET /healthz HTTP/1.1\r\nX-Slow: ");
    double start = get_monotonic_seconds();
    while (!has_input(headers, 50) || !has_input(body, 50)) {
        send_text(headers, "a");
        send_text(body, " ");
        assert_true(get_monotonic_seconds() - start < 30);
    }
    assert_string_equal(read_until_closed(headers), "");
    assert_string_equal(read_until_closed(body), "");
    assert_string_equal(read_until_closed(inactive), "");
    assert_replies_have_state(&long_poll, 1, "running"); // a long poll has no read timeout
}

TEST(idle_connections_and_long_polls_cannot_fill_the_server) {
    enum { CLIENT_COUNT = 150 };
    TestDaemon *daemon = start_new_daemon("[server]\nconnections = 64\nrequest_seconds = 600");
    const char *id = start_long_running_job(daemon);
    int idle[CLIENT_COUNT], polls[CLIENT_COUNT];
    for (int i = 0; i < CLIENT_COUNT; i++)
        idle[i] = open_socket(daemon);
    assert_healthy(daemon);
    double start = get_monotonic_seconds();
    int waiting_count = 0;
    for (int i = 0; i < CLIENT_COUNT; i++) {
        polls[i] = *start_long_polls(daemon, id, 1);
        WAIT_UNTIL(has_input(polls[i], 0) ||
                   read_metric(daemon->admin, "long_polls") > waiting_count);
        waiting_count += !has_input(polls[i], 0);
    }
    assert_in_range(waiting_count, 40, 50);
    assert_healthy(daemon);
    assert_true(get_monotonic_seconds() - start < 50);
    daemon_stop(daemon);
    assert_replies_have_state(polls, CLIENT_COUNT, "running");
    for (int i = 0; i < CLIENT_COUNT; i++)
        close(idle[i]);
}

TEST_MAIN(API_TEST(two_thousand_long_polls_do_not_block_other_requests),
          API_TEST(a_stop_answers_the_long_polls), API_TEST(disconnected_clients_are_released),
          API_TEST(a_stop_aborts_an_unread_download), API_TEST(slow_clients_time_out),
          API_TEST(idle_connections_and_long_polls_cannot_fill_the_server))
