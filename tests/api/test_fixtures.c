// The databases of all releases, in tests/fixtures, must open and give their recorded replies.
#include <glob.h>

#include "api/api.h"

typedef struct {
    TestDaemon *daemon;
    const Json *record;
    TestClient *user; // the owner of the jobs
} ReleaseFixture;

static ReleaseFixture open_fixture(const char *directory) {
    Error error;
    const char *text = read_file(FORMAT("%s/record.json", directory));
    Json *record = json_parse(text, strlen(text), JSON_STRICT, &error);
    assert_non_null(record);
    arena_adopt(get_test_arena(), record, (GDestroyNotify)json_free);
    TestDaemon *daemon = daemon_new("");
    copy_file(FORMAT("%s/estimand.db", directory), FORMAT("%s/estimand.db", daemon->data));
    daemon_start(daemon);
    return (ReleaseFixture){daemon, record,
                            client_new(daemon, get_string_at(record, "tokens.user"))};
}

// A later release may add members to an object, but change none.
static void assert_contains_json(const Json *actual, const Json *expected, const char *path) {
    if (json_get_type(expected) == JSON_OBJECT) {
        JSON_FOR_EACH (member, expected)
            assert_contains_json(json_get_member(actual, json_get_key(member)), member,
                                 FORMAT("%s.%s", path, json_get_key(member)));
    } else if (json_get_type(expected) == JSON_ARRAY &&
               json_get_length(actual) == json_get_length(expected)) {
        const Json *actual_item = json_get_first(actual);
        for (const Json *item = json_get_first(expected); item; item = json_get_next(item)) {
            assert_contains_json(actual_item, item, path);
            actual_item = json_get_next(actual_item);
        }
    } else if (strcmp(serialize_json_at(actual, ""), serialize_json_at(expected, "")) != 0) {
        fail_msg("%s is %s; expected %s", path, serialize_json_at(actual, ""),
                 serialize_json_at(expected, ""));
    }
}

static void check_replies(const ReleaseFixture *fixture) {
    assert_true(json_get_length(get_json_at(fixture->record, "replies")) > 0);
    JSON_FOR_EACH (expected, get_json_at(fixture->record, "replies")) {
        TestReply actual = GET(fixture->user, "%s", get_string_at(expected, "path"));
        expect_status(actual, (long)get_number_at(expected, "status"));
        if (get_json_at(expected, "text"))
            assert_string_equal(actual.body, get_string_at(expected, "text"));
        if (get_json_at(expected, "json"))
            assert_contains_json(actual.json, get_json_at(expected, "json"),
                                 get_string_at(expected, "path"));
    }
}

static void check_tokens_and_keys(const ReleaseFixture *fixture) {
    JSON_FOR_EACH (token, get_json_at(fixture->record, "tokens")) {
        TestReply reply = GET(client_new(fixture->daemon, json_get_string(token)), "/v1/whoami");
        if (strcmp(json_get_key(token), "revoked") == 0)
            expect_status(reply, 401);
        else
            assert_string_equal(get_string_at(reply.json, "role"), json_get_key(token));
    }
    const Json *keyed = get_json_at(fixture->record, "keyed");
    TestReply repeated_reply = send_request(
        fixture->user,
        (TestRequest){"POST", "/v1/jobs", get_string_at(keyed, "body"),
                      FORMAT("Idempotency-Key: %s", get_string_at(keyed, "key")), true});
    assert_string_equal(
        FORMAT("/v1/jobs/%s", get_string_at(expect_status(repeated_reply, 201), "id")),
        get_string_at(keyed, "job"));
}

// The points of a seed never change, and the arithmetic only by rounding.
static void check_replays(const ReleaseFixture *fixture) {
    JSON_FOR_EACH (job, get_json_at(fixture->record, "replayable")) {
        const Json *original = expect_status(GET(fixture->user, "%s", json_get_string(job)), 200);
        const Json *replay = expect_status(
            POST(fixture->user, nullptr, "%s/replay?wait=60", json_get_string(job)), 201);
        assert_near(get_number_at(replay, "result.outputs.0.estimate"),
                    get_number_at(original, "result.outputs.0.estimate"), 1e-13);
    }
}

// The client's model is 2u.
static void tell_evaluations(TestClient *client, const char *job, const Json *evaluations) {
    JSON_FOR_EACH (evaluation, evaluations) {
        const char *body =
            FORMAT("{'results': [{'id': %s, 'values': [%.17g]}]}",
                   serialize_json_at(evaluation, "id"), 2 * get_number_at(evaluation, "input.0"));
        expect_status(POST(client, body, "%s/tell", job), 200);
    }
}

static void assert_ends_near(TestClient *client, const Json *unfinished, double tolerance) {
    const Json *job = wait_for_job_end(client, strrchr(get_string_at(unfinished, "job"), '/') + 1);
    assert_near(get_number_at(job, "result.outputs.0.estimate"), get_number_at(unfinished, "mean"),
                tolerance);
}

static void check_unfinished_work(const ReleaseFixture *fixture) {
    TestClient *user = fixture->user;
    assert_ends_near(user, get_json_at(fixture->record, "interrupted"), 1e-8);

    const Json *half_told = get_json_at(fixture->record, "half_told");
    const char *job = get_string_at(half_told, "job");
    tell_evaluations(user, job, get_json_at(half_told, "leased"));
    const Json *remaining = expect_status(POST(user, "{'count': 100}", "%s/ask?wait=60", job), 200);
    assert_near(json_get_length(get_json_at(remaining, "evaluations")),
                get_number_at(half_told, "unasked"), 0);
    tell_evaluations(user, job, get_json_at(remaining, "evaluations"));
    assert_ends_near(user, half_told, 1e-15);

    expect_status(GET(user, "%s/units", get_string_at(fixture->record, "half_deleted")), 410);
    WAIT_UNTIL(
        !*daemon_run_sql(fixture->daemon, "SELECT job FROM units JOIN deletions USING (job)"));
}

TEST(the_database_of_every_release_is_readable) {
    glob_t directories;
    assert_int_equal(glob(SOURCE_ROOT "/tests/fixtures/[0-9]*", 0, nullptr, &directories), 0);
    for (size_t i = 0; i < directories.gl_pathc; i++) {
        ReleaseFixture fixture = open_fixture(directories.gl_pathv[i]);
        check_replies(&fixture);
        check_tokens_and_keys(&fixture);
        check_replays(&fixture);
        check_unfinished_work(&fixture);
        daemon_stop(fixture.daemon);
        assert_string_equal(daemon_run_sql(fixture.daemon, "PRAGMA integrity_check"), "ok");
        assert_string_equal(daemon_run_sql(fixture.daemon, "PRAGMA foreign_key_check"), "");
    }
    globfree(&directories);
}

TEST_MAIN(API_TEST(the_database_of_every_release_is_readable))
