// The libcurl options and callbacks of a transfer, and the TCP options of its connection.
#include "evaluators/simulator/transfer.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include "base/version.h"

enum {
    CONNECT_TIMEOUT_SECONDS = 10,
    // A host's kernel acknowledges keepalive probes however slow its model is. A connection is
    // closed when probes, or a request, remain unacknowledged for PEER_TIMEOUT_SECONDS.
    KEEPALIVE_INTERVAL_SECONDS = 10,
    PEER_TIMEOUT_SECONDS = 120,
};

static void set_tcp_option(curl_socket_t descriptor, int option, int value) {
    setsockopt(descriptor, IPPROTO_TCP, option, &value, sizeof value);
}

static int on_socket_opened(void *context, curl_socket_t descriptor,
                            [[maybe_unused]] curlsocktype purpose) {
    HttpTransfer *transfer = context;
    transfer->new_socket = descriptor;
    transfer->sent_at = 0;
    set_tcp_option(descriptor, TCP_USER_TIMEOUT, 1000 * PEER_TIMEOUT_SECONDS);
    return CURL_SOCKOPT_OK;
}

// Called before the request is sent on a new or reused connection.
static int on_connected(void *context, [[maybe_unused]] char *remote_address,
                        [[maybe_unused]] char *local_address, [[maybe_unused]] int remote_port,
                        int local_port) {
    HttpTransfer *transfer = context;
    transfer->was_sent = true;
    transfer->sent_at = g_get_monotonic_time();
    transfer->local_port = local_port;
    if (transfer->new_socket != CURL_SOCKET_BAD)
        g_hash_table_insert(transfer->options.sockets_by_port, GINT_TO_POINTER(local_port),
                            GINT_TO_POINTER(transfer->new_socket));
    transfer->new_socket = CURL_SOCKET_BAD;
    return CURL_PREREQFUNC_OK;
}

// cpp-httplib and Python's http.server write the headers and the body separately, with Nagle's
// algorithm enabled, so the body is held until the headers are acknowledged. On a reused connection
// Linux delays that acknowledgment by 40 ms. TCP_QUICKACK sends it now.
static void acknowledge_received_data(const HttpTransfer *transfer) {
    void *descriptor;
    if (g_hash_table_lookup_extended(transfer->options.sockets_by_port,
                                     GINT_TO_POINTER(transfer->local_port), nullptr, &descriptor))
        set_tcp_option(GPOINTER_TO_INT(descriptor), TCP_QUICKACK, 1);
}

static size_t on_header_line([[maybe_unused]] char *line, [[maybe_unused]] size_t item_size,
                             size_t size, void *context) {
    acknowledge_received_data(context);
    return size;
}

static size_t on_body_data(char *data, [[maybe_unused]] size_t item_size, size_t size,
                           void *context) {
    HttpTransfer *transfer = context;
    g_string_append_len(transfer->response_body, data, (gssize)size);
    return transfer->response_body->len <= transfer->options.max_response_bytes ? size : 0;
}

static void set_request_options(HttpTransfer *transfer, Arena *arena) {
    struct curl_slist *headers = curl_slist_append(nullptr, "Content-Type: application/json");
    headers = arena_adopt(arena, curl_slist_append(headers, "Expect:"),
                          (GDestroyNotify)curl_slist_free_all);
    CURL *curl = transfer->curl;
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "estimand/" ESTIMAND_VERSION);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, transfer->options.body);
    curl_easy_setopt(curl, CURLOPT_PREREQFUNCTION, on_connected);
    curl_easy_setopt(curl, CURLOPT_PREREQDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header_line);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body_data);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
}

HttpTransfer *transfer_new(TransferOptions options, Arena *arena) {
    HttpTransfer *transfer = ARENA_NEW(arena, HttpTransfer, 1);
    CURL *curl = arena_adopt(arena, curl_easy_init(), curl_easy_cleanup);
    *transfer =
        (HttpTransfer){options, curl, arena_new_string(arena), .new_socket = CURL_SOCKET_BAD};
    curl_easy_setopt(curl, CURLOPT_URL, options.url);
    curl_easy_setopt(curl, CURLOPT_PROXY, ""); // overrides the environment
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_SOCKOPTFUNCTION, on_socket_opened);
    curl_easy_setopt(curl, CURLOPT_SOCKOPTDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPIDLE, (long)KEEPALIVE_INTERVAL_SECONDS);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPINTVL, (long)KEEPALIVE_INTERVAL_SECONDS);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, options.timeout_seconds);
    if (options.body) {
        set_request_options(transfer, arena);
    } else {
        curl_easy_setopt(curl, CURLOPT_CONNECT_ONLY, 1L);
        curl_easy_setopt(curl, CURLOPT_FRESH_CONNECT, 1L);
    }
    return transfer;
}

long transfer_get_status(const HttpTransfer *transfer) {
    long status = 0;
    curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

const char *transfer_get_header(const HttpTransfer *transfer, const char *name) {
    struct curl_header *header;
    return curl_easy_header(transfer->curl, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK
               ? header->value
               : nullptr;
}
