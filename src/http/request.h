// An HTTP request, as a route's handler sees it.
//
// A handler ends with exactly one call that replies (reply.h) or that continues the request
// (continuation.h), and must not use the request after it. To make that call later, or on another
// thread, it first suspends the request. libmicrohttpd does not touch a suspended request, so the
// thread that holds it needs no lock.
#pragma once

#include "service/service.h"

typedef struct Request Request;
typedef void RequestHandler(Request *request);

// Who may use a route. An admin counts as the owner of every job.
typedef enum { ACCESS_PUBLIC, ACCESS_READER, ACCESS_USER, ACCESS_JOB_OWNER } RouteAccess;

// Where a route's handler runs.
typedef enum {
    DISPATCH_INLINE,     // on the network thread, so it must not block
    DISPATCH_READ_TASK,  // suspended, as a TASK_READ
    DISPATCH_SHORT_TASK, // suspended, as a TASK_SHORT
    // As DISPATCH_SHORT_TASK, and also for each earlier part of the body, with `has_more_body` set.
    // The handler ends such a call with request_continue_upload.
    DISPATCH_UPLOAD,
} DispatchMode;

typedef struct {
    const char *method;
    const char *pattern; // "{id}" matches a segment, and a final "*" any suffix
    RouteAccess access;
    DispatchMode dispatch_mode;
    RequestHandler *handler;
    const char *parameter_names[10]; // of the query; every route also accepts `wait`
} Route;

// A query parameter or a header.
typedef struct {
    const char *key, *value;
} HttpField;

// A request may use this much memory for its body or reply without a reservation.
enum { UNRESERVED_REQUEST_BYTES = 64 << 10 };

struct Request {
    Service *service;
    Arena *arena; // freed with the request
    const char *id, *path;
    Caller caller;
    const char *path_id; // the segment that matched "{id}"
    JobId job; // `path_id` as an id, or 0; it exists if the route's access is ACCESS_JOB_OWNER
    double wait_seconds;
    GString *body;
    bool has_more_body;
    atomic_bool is_abandoned; // the client has disconnected, or the server is stopping
    void *handler_state;

    // The remaining members are private to src/http.
    struct Server *server;
    struct MHD_Connection *connection;
    struct ConnectionEntry *connection_entry;
    const Route *route;
    bool is_head, is_http_1_0;
    HttpField *parameters;
    size_t parameter_count;
    int64_t arrival_time;
    Error *error; // the first that was found in the headers, the body or the query
    uint64_t content_length, received_bytes, discarded_bytes;

    MemoryReservation *reservation; // null until it is needed
    uint64_t reserved_bytes;
    bool is_suspended;
    RequestHandler *next_handler;
    TaskKind next_task_kind;

    unsigned status;
    struct MHD_Response *response;
    HttpField reply_headers[4];
    size_t reply_header_count;
    ErrorCode error_code;
};

// Returns a request for `path` on `connection`, whose headers have arrived.
Request *request_new(struct Server *server, struct MHD_Connection *connection, const char *path);

// Frees `request`, with its reply and its reservation.
void request_free(Request *request);

// Returns the value of the header `key`, or null.
const char *request_get_header(const Request *request, const char *key);

// Records a copy of `error`, unless the request already has one.
void request_set_error(Request *request, const Error *error);

// Frees the body, and releases the request's memory reservation.
void request_free_body(Request *request);

// Returns the bytes of memory that the request may use now.
uint64_t request_get_available_bytes(const Request *request);

// Returns whether the request may use `bytes` of memory. Reserves them if that needs no wait.
bool request_try_reserve(Request *request, uint64_t bytes);

// Waits for the `bytes` that request_try_reserve could not reserve, as memory_reservation_acquire
// does. The request must be suspended.
void request_wait_for_memory(Request *request, uint64_t bytes, Completion done);

// Sets the request's reservation to `bytes` that are already allocated. Never waits.
void request_resize_reservation(Request *request, uint64_t bytes);

// Suspends the request, unless it is already suspended. Returns false if the server has stopped.
bool request_try_suspend(Request *request);

// Returns the suspended request to its network thread.
void request_resume_connection(Request *request);

// Empties the body of the suspended request, and resumes it to read the next part. After an `error`
// the rest is discarded, and that is the reply.
void request_continue_upload(Request *request, const Error *error);

// Called on the network thread, when the suspended request has returned to it.
void request_mark_resumed(Request *request);
