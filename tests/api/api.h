// Support for the API tests: daemon processes, HTTP clients and raw sockets. Everything that these
// functions return lasts until the end of the test, when its daemons are stopped and their
// directories are removed. A JSON body may be written with ' in place of ".
#pragma once

#include "base/arena.h"
#include "base/deadline.h"
#include "support/check.h"
#include "json/tree.h"

// Replaces cmocka_unit_test.
#define API_TEST(name) cmocka_unit_test_teardown(name, tear_down_test)

// Stops the test's daemons, and frees its arena. Fails if a daemon does not exit cleanly.
int tear_down_test(void **state);

// Returns the arena of the current test.
Arena *get_test_arena();
#define FORMAT(...) arena_printf(get_test_arena(), __VA_ARGS__)

// Polls `condition` until it is true, and fails the test after 60 seconds.
#define WAIT_UNTIL(condition)                                                                      \
    for (Deadline poll_deadline = deadline_from_timeout(60); !(condition); g_usleep(2000))         \
        if (deadline_has_passed(poll_deadline))                                                    \
    fail_msg("Timed out waiting for %s", #condition)

// Returns the time on the monotonic clock.
double get_monotonic_seconds();

// Under a sanitizer, the daemon's time and memory are not representative.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr bool IS_SANITIZED = true;
#else
constexpr bool IS_SANITIZED = false;
#endif

// Job specs

#define SQUARE "'model': 'u ~ uniform(0, 1); u^2'"
#define SMALL_JOB "{" SQUARE ", 'method': 'antithetic', 'budget': 4000}"
// Takes hours, and little memory or disk.
#define LONG_RUNNING_JOB "{" SQUARE ", 'method': 'iid', 'budget': 1e13, 'keep': 'summaries'}"
// Each chunk takes a second or more, because these are the slowest quantiles to compute.
#define SLOW_CHUNK_JOB                                                                             \
    "{'model': 'a ~ uniform(1, 2); x[60000] ~ beta(a / 1000, 1e5 * a); sum(x)', 'method': 'iid', " \
    "'budget': 100000}"

// Daemons and other processes (daemon.c)

typedef struct TestClient TestClient;

typedef struct {
    const char *root; // holds the data directory, the configuration file and the log
    const char *data; // the data directory
    const char *url;
    int port;
    GPid pid; // 0 while it is not running
    TestClient *admin;
} TestDaemon;

// Returns a daemon that is not yet started. `settings` is the text of its configuration file.
TestDaemon *daemon_new(const char *settings);

// Replaces the configuration file, which the next start reads.
void daemon_configure(TestDaemon *daemon, const char *settings);

// As daemon_new, and starts it.
TestDaemon *start_new_daemon(const char *settings);

// Starts the process, without waiting for it to listen.
void daemon_spawn(TestDaemon *daemon);

// Starts the process, and waits until it listens.
void daemon_start(TestDaemon *daemon);

// Sends SIGTERM, and checks that the daemon exits with status 0.
void daemon_stop(TestDaemon *daemon);

// Sends SIGKILL, and checks that the daemon had not already exited.
void daemon_kill(TestDaemon *daemon);

// Returns the standard error of all its runs.
const char *daemon_read_log(const TestDaemon *daemon);

// Returns the peak resident memory of the running daemon.
double daemon_get_peak_megabytes(const TestDaemon *daemon);

// Returns the CPU time of the running daemon.
double daemon_get_cpu_seconds(const TestDaemon *daemon);

// Runs SQL statements on its database. Returns the last value that they yield, or their error.
const char *daemon_run_sql(const TestDaemon *daemon, const char *format, ...) G_GNUC_PRINTF(2, 3);

// File operations that fail the test on an error. copy_file creates missing directories.
const char *read_file(const char *path);
void write_file(const char *path, const char *text);
void copy_file(const char *source, const char *destination);

typedef struct {
    int status; // -1 if a signal ended the process
    const char *out, *err;
} ProcessResult;

// Runs the null-terminated `arguments`, and waits for the process to exit.
ProcessResult run_program(const char *const *arguments);

// Returns the path of the program under test.
const char *get_estimand_path();
#define ESTIMAND(...) run_program((const char *[]){get_estimand_path(), __VA_ARGS__, nullptr})

// HTTP requests (client.c)

// Returns a client that follows `daemon` through restarts. `token` may be null.
TestClient *client_new(TestDaemon *daemon, const char *token);

// Creates a token for the owner `name`, and returns a client that sends it.
TestClient *client_new_with_token(TestDaemon *daemon, const char *name, const char *role);

// Returns the token that `client` sends.
const char *client_get_token(const TestClient *client);

// Makes `client` accept the TLS certificate in `certificate_file`.
void client_trust_certificate(TestClient *client, const char *certificate_file);

typedef struct {
    const char *method, *path, *body;
    const char *header; // an additional one, such as "Idempotency-Key: a"
    bool is_verbatim;   // the body's ' are not replaced
} TestRequest;

typedef struct {
    long status; // 0 if the reply was incomplete
    const char *headers, *body;
    size_t size;
    const Json *json; // null if the body is not a JSON object
} TestReply;

// Sends `request`, and waits for the reply.
TestReply send_request(TestClient *client, TestRequest request);
#define GET(client, ...) send_request(client, (TestRequest){"GET", .path = FORMAT(__VA_ARGS__)})
#define DELETE(client, ...)                                                                        \
    send_request(client, (TestRequest){"DELETE", .path = FORMAT(__VA_ARGS__)})
#define POST(client, text, ...)                                                                    \
    send_request(client, (TestRequest){"POST", FORMAT(__VA_ARGS__), .body = (text)})

// Checks the `status` of `reply` and, unless it is null, its error `code`. Returns its JSON.
const Json *check_reply(TestReply reply, long status, const char *code, const char *file, int line);
#define expect_status(reply, status) check_reply(reply, status, nullptr, __FILE__, __LINE__)
#define expect_problem(reply, status, code) check_reply(reply, status, code, __FILE__, __LINE__)

// Return the value at `path`, such as "result.outputs.0.estimate": as a node, as a string ("" if it
// is not one), as a number (NaN if it is not one), and as JSON text.
const Json *get_json_at(const Json *json, const char *path);
const char *get_string_at(const Json *json, const char *path);
double get_number_at(const Json *json, const char *path);
const char *serialize_json_at(const Json *json, const char *path);

// Submits `spec`, and returns the job's id.
const char *submit_job(TestClient *client, const char *spec);

// Returns the document of the job `id`.
const Json *get_job(TestClient *client, const char *id);

// Waits until the job `id` has ended, and returns its document.
const Json *wait_for_job_end(TestClient *client, const char *id);

// Submits `spec`, checks that the job ends as done, and returns its document.
const Json *run_job(TestClient *client, const char *spec);

// Returns whether the job `id` is in `state`.
bool job_has_state(TestClient *client, const char *id, const char *state);

// Returns the committed progress of the job `id`.
double get_evaluations_done(TestClient *client, const char *id);

// Returns the SHA-256 of the CSV export of the job `id`.
const char *hash_units_csv(TestClient *client, const char *id);

// Returns the metric `name`, given without its prefix and with any labels; or NaN.
double read_metric(TestClient *client, const char *name);

// Raw sockets, for requests that libcurl cannot make (raw_socket.c)

// Returns a socket that is connected to `daemon`.
int open_socket(const TestDaemon *daemon);

// Returns whether all of `text` was sent.
bool send_text(int socket_fd, const char *text);

// Opens a socket, and sends the request `line`, the admin's token, `headers` and the blank line.
int open_request_socket(const TestDaemon *daemon, const char *line, const char *headers);

// As open_request_socket, for a POST of the JSON `body` to `path`.
int open_post_socket(const TestDaemon *daemon, const char *path, const char *body);

// Returns all that arrives until the daemon closes the connection, and closes `socket_fd`.
const char *read_until_closed(int socket_fd);
