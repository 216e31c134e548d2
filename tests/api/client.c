// An HTTP client on libcurl, and helpers for the job routes.
#include <curl/curl.h>

#include "api/api.h"

struct TestClient {
    TestDaemon *daemon;
    const char *token;
    CURL *curl;
};

static size_t append_received_bytes(char *bytes, size_t size, size_t count, void *text) {
    g_string_append_len(text, bytes, (gssize)(size * count));
    return size * count;
}

TestClient *client_new(TestDaemon *daemon, const char *token) {
    TestClient *client = ARENA_NEW(get_test_arena(), TestClient, 1);
    *client = (TestClient){daemon, token,
                           arena_adopt(get_test_arena(), curl_easy_init(), curl_easy_cleanup)};
    curl_easy_setopt(client->curl, CURLOPT_PROXY, "");
    curl_easy_setopt(client->curl, CURLOPT_TIMEOUT, 120L);
    curl_easy_setopt(client->curl, CURLOPT_WRITEFUNCTION, append_received_bytes);
    curl_easy_setopt(client->curl, CURLOPT_HEADERFUNCTION, append_received_bytes);
    return client;
}

TestClient *client_new_with_token(TestDaemon *daemon, const char *name, const char *role) {
    ProcessResult created =
        ESTIMAND("token", "create", name, "--role", role, "--data", daemon->data);
    if (created.status != 0)
        fail_msg("%s", created.err);
    return client_new(daemon, g_strchomp(FORMAT("%s", created.out)));
}

const char *client_get_token(const TestClient *client) {
    return client->token;
}

void client_trust_certificate(TestClient *client, const char *certificate_file) {
    curl_easy_setopt(client->curl, CURLOPT_CAINFO, certificate_file);
}

static void configure_request(const TestClient *client, TestRequest request) {
    CURL *curl = client->curl;
    curl_easy_setopt(curl, CURLOPT_URL, FORMAT("%s%s", client->daemon->url, request.path));
    curl_easy_setopt(curl, CURLOPT_HTTPGET, 1L);
    if (request.body)
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS,
                         request.is_verbatim ? request.body
                                             : g_strdelimit(FORMAT("%s", request.body), "'", '"'));
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request.method);
    struct curl_slist *headers =
        request.header ? curl_slist_append(nullptr, request.header) : nullptr;
    if (client->token)
        headers = curl_slist_append(headers, FORMAT("Authorization: Bearer %s", client->token));
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER,
                     arena_adopt(get_test_arena(), headers, (GDestroyNotify)curl_slist_free_all));
}

TestReply send_request(TestClient *client, TestRequest request) {
    GString *headers = g_string_new(nullptr), *body = g_string_new(nullptr);
    configure_request(client, request);
    curl_easy_setopt(client->curl, CURLOPT_HEADERDATA, headers);
    curl_easy_setopt(client->curl, CURLOPT_WRITEDATA, body);
    TestReply reply = {};
    if (curl_easy_perform(client->curl) == CURLE_OK)
        curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &reply.status);
    reply.size = body->len;
    reply.headers = arena_adopt(get_test_arena(), g_string_free(headers, false), g_free);
    reply.body = arena_adopt(get_test_arena(), g_string_free(body, false), g_free);
    Error error;
    if (reply.body[0] == '{')
        reply.json =
            arena_adopt(get_test_arena(), json_parse(reply.body, reply.size, JSON_ANY_SIZE, &error),
                        (GDestroyNotify)json_free);
    return reply;
}

const Json *check_reply(TestReply reply, long status, const char *code, const char *file,
                        int line) {
    if (reply.status != status || (code && strcmp(get_string_at(reply.json, "code"), code) != 0)) {
        cm_print_error("Expected %ld %s, but got %ld %.1000s\n", status, code ? code : "",
                       reply.status, reply.body);
        _fail(file, line);
    }
    if (code)
        assert_contains(reply.headers, "Content-Type: application/problem+json");
    return reply.json;
}

const Json *get_json_at(const Json *json, const char *path) {
    g_auto(GStrv) keys = g_strsplit(path, ".", 0);
    for (char **key = keys; *key; key++) {
        if (json_get_type(json) != JSON_ARRAY) {
            json = json_get_member(json, *key);
            continue;
        }
        json = json_get_first(json);
        for (int64_t index = g_ascii_strtoll(*key, nullptr, 10); index > 0; index--)
            json = json_get_next(json);
    }
    return json;
}

const char *get_string_at(const Json *json, const char *path) {
    const char *text = json_get_string(get_json_at(json, path));
    return text ? text : "";
}

double get_number_at(const Json *json, const char *path) {
    return json_get_number(get_json_at(json, path));
}

const char *serialize_json_at(const Json *json, const char *path) {
    GString *out = g_string_new(nullptr);
    json_write_value(out, nullptr, get_json_at(json, path));
    return arena_adopt(get_test_arena(), g_string_free(out, false), g_free);
}

const char *submit_job(TestClient *client, const char *spec) {
    return get_string_at(expect_status(POST(client, spec, "/v1/jobs"), 201), "id");
}

const Json *get_job(TestClient *client, const char *id) {
    return expect_status(GET(client, "/v1/jobs/%s", id), 200);
}

const Json *wait_for_job_end(TestClient *client, const char *id) {
    const Json *job = expect_status(GET(client, "/v1/jobs/%s?wait=60", id), 200);
    assert_non_null(get_json_at(job, "ended_at"));
    return job;
}

const Json *run_job(TestClient *client, const char *spec) {
    const Json *job = expect_status(POST(client, spec, "/v1/jobs?wait=60"), 201);
    if (strcmp(get_string_at(job, "state"), "done") != 0)
        fail_msg("The job is not done: %s", serialize_json_at(job, ""));
    return job;
}

bool job_has_state(TestClient *client, const char *id, const char *state) {
    return strcmp(get_string_at(get_job(client, id), "state"), state) == 0;
}

double get_evaluations_done(TestClient *client, const char *id) {
    return get_number_at(get_job(client, id), "progress.evaluations_done");
}

const char *hash_units_csv(TestClient *client, const char *id) {
    TestReply csv = GET(client, "/v1/jobs/%s/units?format=csv", id);
    expect_status(csv, 200);
    return arena_adopt(get_test_arena(),
                       g_compute_checksum_for_string(G_CHECKSUM_SHA256, csv.body, (gssize)csv.size),
                       g_free);
}

double read_metric(TestClient *client, const char *name) {
    const char *prefix = FORMAT("\nestimand_%s ", name);
    const char *line = strstr(GET(client, "/metrics").body, prefix);
    return line ? g_ascii_strtod(line + strlen(prefix), nullptr) : NAN;
}
