// One HTTP POST to a simulator, as a libcurl easy handle for the multi interface. It uses no proxy
// and follows no redirect.
#pragma once

#include <curl/curl.h>

#include "base/arena.h"

typedef struct {
    const char *url;
    const char *body; // JSON that outlives the transfer; null to open a connection and send nothing
    size_t max_response_bytes;
    long timeout_seconds; // for the whole transfer; 0 for none
    // The descriptors of the connections to this server, by local port. Transfers maintain it,
    // because libcurl does not expose the socket of a reused connection during a transfer.
    GHashTable *sockets_by_port;
} TransferOptions;

typedef struct {
    TransferOptions options;
    CURL *curl;
    GString *response_body;
    bool was_sent;   // on some connection; libcurl resends once if a reused connection is lost
    int64_t sent_at; // monotonic microseconds; 0 while the transfer is connecting or reconnecting
    curl_socket_t new_socket; // the last that this transfer opened, or CURL_SOCKET_BAD
    int local_port;
} HttpTransfer;

// Returns a transfer that has not started. `arena` owns it.
HttpTransfer *transfer_new(TransferOptions options, Arena *arena);

// Returns the HTTP status of the finished `transfer`.
long transfer_get_status(const HttpTransfer *transfer);

// Returns the response header `name` of the finished `transfer`, or null. The transfer owns it.
const char *transfer_get_header(const HttpTransfer *transfer, const char *name);
