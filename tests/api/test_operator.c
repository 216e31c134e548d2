// Daemon administration: the data directory, upgrades, settings, TLS, the log and the metrics.
#include <sys/stat.h>

#include "api/api.h"

// Runs a daemon that is expected not to start, and returns its error message.
#define READ_STARTUP_ERROR(daemon, ...)                                                            \
    get_failure_text(run_program(                                                                  \
        (const char *[]){"timeout", "60", get_estimand_path(), "serve", "--data", (daemon)->data,  \
                         "--config", FORMAT("%s/estimand.conf", (daemon)->root), "--listen",       \
                         "127.0.0.1:0", ##__VA_ARGS__, nullptr}))

static const char *get_failure_text(ProcessResult result) {
    assert_in_range(result.status, 1, 2);
    assert_string_equal(result.out, "");
    return g_strdelimit(FORMAT("%s", result.err), "\n", ' ');
}

static unsigned get_file_mode(const char *directory, const char *name) {
    struct stat status;
    assert_int_equal(stat(FORMAT("%s/%s", directory, name), &status), 0);
    return status.st_mode & 0777;
}

TEST(the_data_directory_is_private_and_has_one_daemon) {
    TestDaemon *daemon = daemon_new("");
    assert_true(mkdir(daemon->data, 0700) == 0 && chmod(daemon->data, 0755) == 0);
    daemon_start(daemon);
    const char *id = get_string_at(run_job(daemon->admin, SMALL_JOB), "id");
    assert_int_equal(get_file_mode(daemon->data, "."), 0700);
    const char *const names[] = {"admin.token", "estimand.db", "estimand.db-wal",
                                 "estimand.db-shm"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        assert_int_equal(get_file_mode(daemon->data, names[i]), 0600);
    assert_contains(READ_STARTUP_ERROR(daemon), "Another daemon");
    get_job(daemon->admin, id);
}

TEST(a_newer_or_foreign_database_is_not_modified) {
    TestDaemon *daemon = start_new_daemon("");
    daemon_stop(daemon);
    daemon_run_sql(daemon, "PRAGMA user_version = 1000");
    assert_contains(READ_STARTUP_ERROR(daemon), "newer release");
    assert_contains(get_failure_text(ESTIMAND("token", "list", "--data", daemon->data)),
                    "newer release");
    assert_string_equal(daemon_run_sql(daemon, "PRAGMA user_version"), "1000");
    daemon_run_sql(daemon, "PRAGMA user_version = 0; PRAGMA application_id = 0");
    assert_contains(READ_STARTUP_ERROR(daemon), "not an Estimand database");
    write_file(FORMAT("%s/estimand.db", daemon->data), "plain text");
    assert_contains(READ_STARTUP_ERROR(daemon), "not a database");
    assert_string_equal(read_file(FORMAT("%s/estimand.db", daemon->data)), "plain text");
}

TEST(an_older_format_is_upgraded_whole_or_not_at_all) {
    TestDaemon *daemon = daemon_new("");
    copy_file(SOURCE_ROOT "/tests/fixtures/0.1.0/estimand.db",
              FORMAT("%s/estimand.db", daemon->data));
    // A table with this name makes the third migration fail at its end.
    daemon_run_sql(daemon, "CREATE TABLE migrated_unit_checksums (job)");
    assert_contains(get_failure_text(ESTIMAND("token", "list", "--data", daemon->data)),
                    "older format");
    assert_contains(READ_STARTUP_ERROR(daemon), "migrated_unit_checksums already exists");
    assert_string_equal(daemon_run_sql(daemon, "PRAGMA user_version"), "2");
    assert_contains(daemon_run_sql(daemon, "SELECT * FROM blobs"), "no such table");
    assert_contains(daemon_run_sql(daemon, "SELECT checksum FROM jobs"), "no such column");
    daemon_run_sql(daemon, "DROP TABLE migrated_unit_checksums");
    daemon_start(daemon);
    assert_string_equal(daemon_run_sql(daemon, "PRAGMA user_version"),
                        daemon_run_sql(start_new_daemon(""), "PRAGMA user_version"));
    assert_true(job_has_state(daemon->admin, "1mbth35rrnweb", "done"));
}

TEST(a_backup_taken_under_load_restores) {
    TestDaemon *daemon = start_new_daemon("");
    TestClient *maria = client_new_with_token(daemon, "maria", "user");
    const Json *ended_job = run_job(maria, SMALL_JOB);
    const char *id = get_string_at(ended_job, "id"), *backup = FORMAT("%s/backup.db", daemon->root);
    const char *running_id = submit_job(maria, "{'model': 'z[2000] ~ normal(0, 1); sum(z)', "
                                               "'method': 'iid', 'budget': 1e8}");
    WAIT_UNTIL(get_evaluations_done(maria, running_id) > 0);
    assert_int_equal(ESTIMAND("backup", "--data", daemon->data, backup).status, 0);
    assert_int_equal(get_file_mode(daemon->root, "backup.db"), 0600);
    assert_contains(get_failure_text(ESTIMAND("backup", "--data", daemon->data, backup)),
                    "already exists");
    const char *later_id = submit_job(maria, SMALL_JOB), *units = hash_units_csv(maria, id);
    daemon_stop(daemon);

    TestDaemon *restored = daemon_new("");
    copy_file(backup, FORMAT("%s/estimand.db", restored->data));
    daemon_start(restored);
    assert_int_equal(get_file_mode(restored->data, "estimand.db"), 0600);
    maria = client_new(restored, client_get_token(maria));
    assert_string_equal(serialize_json_at(get_job(maria, id), ""),
                        serialize_json_at(ended_job, ""));
    assert_string_equal(hash_units_csv(restored->admin, id), units);
    expect_status(
        GET(client_new(restored, client_get_token(daemon->admin)), "/v1/jobs/%s", later_id), 404);
    double progress = get_evaluations_done(maria, running_id);
    WAIT_UNTIL(get_evaluations_done(maria, running_id) > progress);
    assert_string_equal(daemon_run_sql(restored, "PRAGMA integrity_check"), "ok");
    assert_string_equal(daemon_run_sql(restored, "PRAGMA journal_mode"), "wal");
    assert_string_equal(daemon_run_sql(restored, "PRAGMA auto_vacuum"), "2");
}

TEST(a_revoked_admin_token_is_replaced_at_the_next_start) {
    TestDaemon *daemon = start_new_daemon("");
    assert_int_equal(ESTIMAND("token", "revoke", "admin", "--data", daemon->data).status, 0);
    daemon_stop(daemon);
    TestClient *old_admin = g_steal_pointer(&daemon->admin);
    daemon_start(daemon);
    expect_status(GET(old_admin, "/v1/jobs"), 401);
    expect_status(GET(daemon->admin, "/v1/jobs"), 200);
}

TEST(invalid_settings_are_reported_before_any_file_is_created) {
    const char *const cases[][2] = {
        {"[limits]\nstep = 5", "Did you mean '[limits] steps'?"},
        {"[quota]\njobs = 5", "Did you mean '[quotas] jobs'?"},
        {"[quotas]\njobs = 0", "whole number from 1"},
        {"[quotas]\njobs = 1,000", "is '1,000'"},
        {"[quotas]\njobs = 5 # a few", "is '5 # a few'"},
        {"[quotas]\ndisk_bytes = 5 GiBs", "disk_bytes"},
        {"[limits]\nnet_points = 1e10", "to 4294967296"},
        {"[server]\nbehind_proxy = perhaps", "one of: false, true"},
        {"[server]\ntls_key = key.pem", "tls_certificate"},
        {"jobs = 5", "does not start with a group"},
    };
    TestDaemon *daemon = daemon_new("");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        daemon_configure(daemon, cases[i][0]);
        const char *text = READ_STARTUP_ERROR(daemon);
        assert_contains(text, cases[i][1]);
    }
    daemon_configure(daemon, "");
    assert_contains(READ_STARTUP_ERROR(daemon, "--workers", "many"), "workers");
    assert_contains(READ_STARTUP_ERROR(daemon, "--listen", "8080"), "HOST:PORT");
    // Rejected before the address is bound.
    assert_contains(READ_STARTUP_ERROR(daemon, "--listen", "0.0.0.0:0"), "--behind-proxy");
    assert_false(g_file_test(daemon->data, G_FILE_TEST_EXISTS));
}

TEST(flags_override_a_file_with_bom_and_crlf) {
    TestDaemon *daemon = start_new_daemon("\xef\xbb\xbf[server]\r\nworkers = 7 \r\n\r\n  # few\r\n"
                                          "[quotas]\r\n  jobs=1\t\r\n");
    assert_near(read_metric(daemon->admin, "workers"), 2, 0);
    submit_job(daemon->admin, LONG_RUNNING_JOB);
    expect_status(POST(daemon->admin, SMALL_JOB, "/v1/jobs"), 429);
}

TEST(every_sample_setting_is_accepted) {
    g_autoptr(GRegex) setting = g_regex_new("^#(?!tls_)(\\w+ = )", G_REGEX_MULTILINE, 0, nullptr);
    const char *sample = read_file(SOURCE_ROOT "/deploy/estimand.conf");
    daemon_stop(start_new_daemon(sample));
    g_autofree char *server_settings = g_strndup(sample, strstr(sample, "#disk_bytes") - sample);
    g_autofree char *uncommented =
        g_regex_replace(setting, server_settings, -1, 0, "\\1", 0, nullptr);
    assert_contains(uncommented, "\nbody_bytes = ");
    run_job(start_new_daemon(uncommented)->admin, SMALL_JOB);
}

TEST(https_is_served_with_a_certificate_and_a_key) {
    TestDaemon *daemon = daemon_new("");
    const char *certificate = FORMAT("%s/certificate.pem", daemon->root);
    const char *key = FORMAT("%s/key.pem", daemon->root);
    ProcessResult generation = run_program((const char *[]){
        "openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=estimand",
        "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate, nullptr});
    assert_int_equal(generation.status, 0);
    assert_contains(READ_STARTUP_ERROR(daemon, "--tls-certificate", key, "--tls-key", key), "PEM");
    daemon_configure(daemon,
                     FORMAT("[server]\ntls_certificate = %s\ntls_key = %s", certificate, key));
    daemon_start(daemon);
    assert_true(g_str_has_prefix(daemon->url, "https://"));
    assert_int_equal(GET(client_new(daemon, nullptr), "/healthz").status, 0); // not yet trusted
    assert_null(
        strstr(read_until_closed(open_request_socket(daemon, "GET /healthz", "")), "HTTP/1.1"));
    client_trust_certificate(daemon->admin, certificate);
    const Json *job = run_job(daemon->admin, "{" SQUARE ", 'method': 'iid', 'budget': 100000}");
    hash_units_csv(daemon->admin, get_string_at(job, "id"));
}

// Returns the first log entry with `event`, or null.
static const Json *find_log_entry(const TestDaemon *daemon, const char *event) {
    g_auto(GStrv) lines = g_strsplit(daemon_read_log(daemon), "\n", 0);
    for (char **line = lines; *line && **line; line++) {
        Error error;
        Json *entry =
            arena_adopt(get_test_arena(), json_parse(*line, strlen(*line), JSON_STRICT, &error),
                        (GDestroyNotify)json_free);
        assert_true(*get_string_at(entry, "time") && *get_string_at(entry, "level"));
        if (strcmp(get_string_at(entry, "event"), event) == 0)
            return entry;
    }
    return nullptr;
}

TEST(the_log_links_requests_to_jobs) {
    TestDaemon *daemon = start_new_daemon("");
    TestReply accepted = POST(daemon->admin, SMALL_JOB, "/v1/jobs?wait=60");
    TestReply rejected = POST(daemon->admin, "{}", "/v1/jobs");
    daemon_stop(daemon);
    const Json *entry = find_log_entry(daemon, "job_accepted");
    assert_string_equal(get_string_at(entry, "job"), get_string_at(accepted.json, "id"));
    assert_contains(accepted.headers,
                    FORMAT("X-Request-Id: %s\r", get_string_at(entry, "request")));
    assert_string_equal(get_string_at(find_log_entry(daemon, "job_ended"), "state"), "done");
    entry = find_log_entry(daemon, "request");
    assert_string_equal(get_string_at(entry, "code"), "missing_field");
    assert_contains(rejected.headers,
                    FORMAT("X-Request-Id: %s\r", get_string_at(entry, "request")));
    assert_non_null(find_log_entry(daemon, "stopping"));
}

TEST(metrics_count_jobs_and_requests) {
    TestClient *admin = start_new_daemon("")->admin;
    run_job(admin, SMALL_JOB);
    GET(admin, "/absent");
    assert_near(read_metric(admin, "evaluations_total"), 4000, 0);
    assert_near(read_metric(admin, "jobs_ended_total{state=\"done\"}"), 1, 0);
    assert_near(read_metric(admin, "requests_total{status=\"404\"}"), 1, 0);
    assert_near(read_metric(admin, "request_seconds_bucket{le=\"+Inf\"}"), 4, 0);
    assert_near(read_metric(admin, "disk_reserved_bytes"), 0, 0);
    submit_job(admin, LONG_RUNNING_JOB);
    WAIT_UNTIL(read_metric(admin, "jobs{state=\"running\"}") == 1);
    assert_true(g_regex_match_simple("^(# HELP (\\w+) .+\n# TYPE \\2 (counter|gauge|histogram)\n"
                                     "(\\2\\w*({\\w+=\"[^\"]+\"})? [0-9.e+-]+\n)+)+$",
                                     GET(admin, "/metrics").body, G_REGEX_DOLLAR_ENDONLY, 0));
}

TEST_MAIN(API_TEST(the_data_directory_is_private_and_has_one_daemon),
          API_TEST(a_newer_or_foreign_database_is_not_modified),
          API_TEST(an_older_format_is_upgraded_whole_or_not_at_all),
          API_TEST(a_backup_taken_under_load_restores),
          API_TEST(a_revoked_admin_token_is_replaced_at_the_next_start),
          API_TEST(invalid_settings_are_reported_before_any_file_is_created),
          API_TEST(flags_override_a_file_with_bom_and_crlf),
          API_TEST(every_sample_setting_is_accepted),
          API_TEST(https_is_served_with_a_certificate_and_a_key),
          API_TEST(the_log_links_requests_to_jobs), API_TEST(metrics_count_jobs_and_requests))
