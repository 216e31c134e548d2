// Sends the commands' requests with libcurl, retries them across a restart, and reports failures.
#include "cli/client.h"

#include <curl/curl.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/deadline.h"
#include "cli/input.h"
#include "cli/terminal.h"
#include "service/address.h"

enum {
    CONNECT_TIMEOUT_SECONDS = 10,
    IDLE_TIMEOUT_SECONDS = 120,
    RETRY_TIMEOUT_SECONDS = 30,
    RETRY_DELAY_MILLISECONDS = 250,
    MAX_REPLY_BYTES = 256 << 20,
};

static char *server_url, *token_path, *ca_certificate_path;
static gboolean allow_http;

const GOptionEntry client_options[] = {
    JSON_OPTION("Print JSON, not a summary"),
    {"server", 's', 0, G_OPTION_ARG_FILENAME, &server_url, "The daemon's address", "URL"},
    {"token-file", 0, 0, G_OPTION_ARG_FILENAME, &token_path, "Read the token from a file", "FILE"},
    {"cacert", 0, 0, G_OPTION_ARG_FILENAME, &ca_certificate_path,
     "Trust this certificate, or else $ESTIMAND_CACERT", "FILE"},
    {"allow-http", 0, 0, G_OPTION_ARG_NONE, &allow_http,
     "Send the token unencrypted to another machine", nullptr},
    G_OPTION_ENTRY_NULL,
};

struct Client {
    ExitStatus status;
    Address address;
    char *token;
    CURL *curl;
    char curl_message[CURL_ERROR_SIZE];
    bool has_connected;
    bool is_streaming; // a successful reply goes to standard output, and not to `reply`
    GString *reply;
};

static const char *get_option_or_variable(const char *option, const char *variable) {
    const char *value = option ? option : g_getenv(variable);
    return value && *value ? value : nullptr;
}

static ExitStatus read_server_address(Client *client) {
    const char *url = get_option_or_variable(server_url, "ESTIMAND_URL");
    if (!url)
        return report_usage("Name the daemon: set ESTIMAND_URL, such as http://127.0.0.1:8080, or "
                            "give --server. 'estimand run' needs no daemon.");
    if (!address_parse(url, &client->address))
        return report_usage("The daemon's address must look like https://HOST:PORT, with no user, "
                            "password or query.");
    if (!client->address.encrypted && !client->address.loopback && !allow_http)
        return report_usage("%s would carry your token unencrypted. Use https://, or give "
                            "--allow-http on a network that you trust.",
                            client->address.root);
    return STATUS_OK;
}

static ExitStatus read_token(Client *client) {
    Error error;
    g_autoptr(GString) file = token_path ? read_input(token_path, &error) : nullptr;
    if (token_path && !file)
        return report_error(&error);
    const char *token = get_option_or_variable(file ? file->str : nullptr, "ESTIMAND_TOKEN");
    if (!token)
        return report_usage("Give a token: set ESTIMAND_TOKEN, or give --token-file. The first "
                            "one is admin.token in the daemon's data directory.");
    client->token = g_strstrip(g_strdup(token));
    for (const char *c = client->token; *c; c++)
        if (!g_ascii_isgraph(*c))
            return report_usage("The token holds a space, a line break or a letter that is not "
                                "ASCII. Give the token alone.");
    return STATUS_OK;
}

static long get_reply_status(const Client *client) {
    long status = 0;
    curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static bool has_success_status(const Client *client) {
    return get_reply_status(client) / 100 == 2;
}

static size_t receive_reply_bytes(char *bytes, [[maybe_unused]] size_t item_size, size_t size,
                                  void *context) {
    Client *client = context;
    if (client->is_streaming && has_success_status(client))
        return print_text(bytes, size) ? size : 0;
    g_string_append_len(client->reply, bytes, (gssize)size);
    return client->reply->len <= MAX_REPLY_BYTES ? size : 0;
}

static void open_session(Client *client) {
    CURL *curl = client->curl = curl_easy_init();
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, client->token);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "estimand/" ESTIMAND_VERSION);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, client->curl_message);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive_reply_bytes);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, client);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, (long)IDLE_TIMEOUT_SECONDS);
    // A proxy from the environment would see the token, and could not reach this machine anyway.
    if (client->address.loopback)
        curl_easy_setopt(curl, CURLOPT_PROXY, "");
    const char *ca_path = get_option_or_variable(ca_certificate_path, "ESTIMAND_CACERT");
    if (ca_path)
        curl_easy_setopt(curl, CURLOPT_CAINFO, ca_path);
}

Client *client_new() {
    Client *client = g_new0(Client, 1);
    client->reply = g_string_new(nullptr);
    client->status = read_server_address(client);
    if (client->status == STATUS_OK)
        client->status = read_token(client);
    if (client->status == STATUS_OK)
        open_session(client);
    return client;
}

void client_free(Client *client) {
    curl_easy_cleanup(client->curl);
    g_string_free(client->reply, true);
    g_free(client->address.root);
    g_free(client->token);
    g_free(client);
}

ExitStatus client_get_status(const Client *client) {
    return client->status;
}

static struct curl_slist *build_headers(ClientRequest request) {
    struct curl_slist *headers = curl_slist_append(
        nullptr, request.csv_file ? "Content-Type: text/csv" : "Content-Type: application/json");
    if (!request.creates_job)
        return headers;
    g_autofree char *key = g_uuid_string_random();
    g_autofree char *header = g_strconcat("Idempotency-Key: ", key, nullptr);
    return curl_slist_append(headers, header);
}

// A proxy answers 502 for a daemon that is down, and one that is stopping answers 503.
static bool may_be_restarting(Client *client, ClientRequest request, CURLcode code) {
    bool is_disconnected = code == CURLE_GOT_NOTHING || code == CURLE_RECV_ERROR ||
                           code == CURLE_SEND_ERROR || code == CURLE_PARTIAL_FILE;
    if (client->is_streaming || request.csv_file)
        return false;
    if (code == CURLE_OK)
        return client->has_connected &&
               (get_reply_status(client) == 502 || get_reply_status(client) == 503);
    client->has_connected |= is_disconnected && request.creates_job;
    return client->has_connected && (is_disconnected || code == CURLE_COULDNT_CONNECT);
}

// A read error must abort the request, or the daemon would store the start of the file.
static size_t read_upload_bytes(char *bytes, size_t item_size, size_t count, void *file) {
    size_t size = fread(bytes, item_size, count, file);
    if (!ferror(file))
        return size;
    report_notice("Cannot read the file: %s.", g_strerror(errno));
    return CURL_READFUNC_ABORT;
}

// A regular file has a Content-Length, by which the daemon rejects a large one before it is sent.
static void set_upload(CURL *curl, FILE *file) {
    struct stat status;
    bool has_size = fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode);
    curl_easy_setopt(curl, CURLOPT_POST, 1L);
    curl_easy_setopt(curl, CURLOPT_READFUNCTION, read_upload_bytes);
    curl_easy_setopt(curl, CURLOPT_READDATA, file);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE,
                     (curl_off_t)(has_size ? status.st_size - ftello(file) : -1));
}

static CURLcode perform_with_retries(Client *client, ClientRequest request) {
    CURL *curl = client->curl;
    g_autofree char *url = g_strconcat(client->address.root, request.path, nullptr);
    struct curl_slist *headers = build_headers(request);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_HTTPGET, 1L);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request.is_delete ? "DELETE" : nullptr);
    if (request.is_post) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE, request.body ? (long)request.body->len : 0L);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request.body ? request.body->str : "");
    }
    if (request.csv_file)
        set_upload(curl, request.csv_file);
    int retry_seconds = request.retry_seconds ? request.retry_seconds : RETRY_TIMEOUT_SECONDS;
    Deadline deadline = deadline_from_timeout(retry_seconds);
    CURLcode code;
    for (bool is_first_attempt = true;; is_first_attempt = false) {
        g_string_truncate(client->reply, 0);
        code = curl_easy_perform(curl);
        if (!may_be_restarting(client, request, code) || deadline_has_passed(deadline))
            break;
        if (is_first_attempt)
            report_notice("Lost the daemon. Trying again for %d seconds.", retry_seconds);
        g_usleep(RETRY_DELAY_MILLISECONDS * G_TIME_SPAN_MILLISECOND);
    }
    curl_slist_free_all(headers);
    client->has_connected = true;
    return code;
}

static void report_unexpected_reply(Client *client) {
    Error error;
    fail(&error, ERROR_UNAVAILABLE,
         "%s answered with HTTP status %ld, and not as Estimand does. Check the address.",
         client->address.root, get_reply_status(client));
    client->status = report_error(&error);
}

static Json *parse_reply(const Client *client) {
    return json_parse(client->reply->str, client->reply->len, JSON_ANY_SIZE, &(Error){});
}

static bool send_request(Client *client, ClientRequest request) {
    if (client->status != STATUS_OK)
        return false;
    CURLcode code = perform_with_retries(client, request);
    bool is_accepted_conflict = request.accepts_conflict && get_reply_status(client) == 409;
    if (code == CURLE_OK && (has_success_status(client) || is_accepted_conflict))
        return true;
    g_autoptr(Json) problem = parse_reply(client);
    if (code == CURLE_ABORTED_BY_CALLBACK || (code == CURLE_WRITE_ERROR && client->is_streaming)) {
        client->status = STATUS_FAILED;
    } else if (json_get_member(problem, "code") && json_get_member(problem, "detail")) {
        client->status = report_problem(problem);
    } else if (code == CURLE_OK) {
        report_unexpected_reply(client);
    } else {
        Error error;
        fail(&error, ERROR_UNAVAILABLE, "%s from %s: %s.",
             code == CURLE_PARTIAL_FILE ? "Truncated reply" : "No answer", client->address.root,
             *client->curl_message ? client->curl_message : curl_easy_strerror(code));
        client->status = report_error(&error);
    }
    return false;
}

Json *client_send_request(Client *client, ClientRequest request) {
    client->is_streaming = false;
    if (!send_request(client, request))
        return nullptr;
    g_autoptr(Json) reply = parse_reply(client);
    if (json_get_type(reply) == JSON_OBJECT)
        return g_steal_pointer(&reply);
    report_unexpected_reply(client);
    return nullptr;
}

bool client_print_reply(Client *client, const char *path) {
    client->is_streaming = true;
    return send_request(client, (ClientRequest){.path = path});
}

char *format_resource_path(const char *collection, const char *id, const char *suffix) {
    g_autofree char *escaped = g_uri_escape_string(id, nullptr, false);
    // These would name the collection or a parent path.
    bool is_dots = strspn(id, ".") == strlen(id);
    return g_strconcat("/v1/", collection, "/", is_dots ? "-" : escaped, suffix, nullptr);
}

char *format_job_path(const char *id, const char *suffix) {
    return format_resource_path("jobs", id, suffix);
}
