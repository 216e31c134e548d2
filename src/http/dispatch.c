// Takes a request from its headers to its handler: routing, authorization and reading the body.
#include "http/dispatch.h"

#include "http/continuation.h"
#include "http/query.h"
#include "http/reply.h"
#include "http/routes.h"
#include "http/server_state.h"
#include "service/datasets.h"

enum {
    // A rejected body up to this size is still read, which keeps the connection usable.
    MAX_DRAINED_BODY_BYTES = 64 << 10,
    MAX_DISCARDED_BYTES = 256 << 20,
    TIMEOUT_RESET_BYTES = 128 << 10, // an upload's timeout restarts after each such amount
    // The body, the protocol or values that are derived from it, and the reply.
    MEMORY_PER_BODY_BYTE = 3,
};

static bool authenticate_request(Request *request, Error *error) {
    static const char scheme[] = "Bearer ";
    const char *header = request_get_header(request, MHD_HTTP_HEADER_AUTHORIZATION);
    if (!header || g_ascii_strncasecmp(header, scheme, strlen(scheme)) != 0)
        return fail(error, ERROR_UNAUTHORIZED,
                    "This route needs the header 'Authorization: Bearer TOKEN'. The server's first "
                    "token is in admin.token, in its data directory.");
    char *token = g_strstrip(arena_copy_string(request->arena, header + strlen(scheme)));
    return service_authenticate(request->service, token, &request->caller, error);
}

static bool authorize_request(Request *request, Error *error) {
    RouteAccess access = request->route->access;
    if (access == ACCESS_PUBLIC)
        return true;
    if (!authenticate_request(request, error))
        return false;
    if (access > ACCESS_READER && request->caller.role == ROLE_READER)
        return fail(error, ERROR_FORBIDDEN, "This token may only read.");
    if (!request->job && g_str_has_prefix(request->route->pattern, "/v1/jobs/"))
        return fail(error, ERROR_NOT_FOUND,
                    "There is no such job. An id has %d letters and digits.", JOB_ID_LENGTH);
    return access != ACCESS_JOB_OWNER ||
           service_authorize(request->service, &request->caller, request->job, error);
}

static bool is_upload(const Request *request) {
    return request->route && request->route->dispatch_mode == DISPATCH_UPLOAD;
}

static uint64_t get_max_body_size(const Request *request) {
    return is_upload(request) ? service_get_max_dataset_bytes(request->service)
                              : service_get_limits(request->service)->body_bytes;
}

static bool check_body_size(const Request *request, uint64_t size, Error *error) {
    if (request->route->access == ACCESS_PUBLIC)
        return size == 0 || fail(error, ERROR_BAD_REQUEST, "This route takes no body.");
    return size <= get_max_body_size(request) ||
           fail(error, ERROR_BODY_TOO_LARGE,
                "The body exceeds the limit of %" PRIu64 " bytes. Send a smaller body, or ask the "
                "operator to raise '[limits] %s'.",
                get_max_body_size(request), is_upload(request) ? "dataset_bytes" : "body_bytes");
}

static enum MHD_Result queue_response(Request *request) {
    return request->response
               ? MHD_queue_response(request->connection, request->status, request->response)
               : MHD_NO;
}

static enum MHD_Result process_headers(Request *request, const char *method, const char *version) {
    const char *length_text = request_get_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH);
    request->content_length = length_text ? g_ascii_strtoull(length_text, nullptr, 10) : 0;
    request->is_head = strcmp(method, MHD_HTTP_METHOD_HEAD) == 0;
    request->is_http_1_0 = strcmp(version, MHD_HTTP_VERSION_1_0) == 0;
    Error error;
    if (route_find(request, method, &error) && authorize_request(request, &error) &&
        check_body_size(request, request->content_length, &error))
        query_parse(request);
    else
        request_set_error(request, &error);
    bool is_chunked = request_get_header(request, MHD_HTTP_HEADER_TRANSFER_ENCODING);
    if (!request->error || (request->content_length <= MAX_DRAINED_BODY_BYTES && !is_chunked))
        return MHD_YES;
    connection_mark_serving(request->connection_entry);
    connection_enable_lingering(request->connection_entry);
    reply_send_error(request, request->error);
    return queue_response(request);
}

static void resume_upload(void *request, const Error *error) {
    if (error)
        request_set_error(request, error);
    request_resume_connection(request);
}

// Returns the memory for a body of `size` bytes, or for one part of it in an upload.
static uint64_t estimate_body_memory(const Request *request, uint64_t size) {
    return is_upload(request) ? DATASET_MEMORY_PER_PART_BYTE * MIN(size, DATASET_PART_BYTES)
                              : MEMORY_PER_BODY_BYTE * size;
}

// Reserves memory once for the whole body, when `size` bytes of it no longer fit without. A chunked
// body may reach the limit. Returns false if it has suspended the request to wait.
static bool reserve_body_memory(Request *request, uint64_t size) {
    if (estimate_body_memory(request, size) <= request_get_available_bytes(request))
        return true;
    uint64_t bytes =
        estimate_body_memory(request, size <= request->content_length ? request->content_length
                                                                      : get_max_body_size(request));
    if (request_try_reserve(request, bytes))
        return true;
    if (request_try_suspend(request)) {
        request_wait_for_memory(request, bytes, (Completion){resume_upload, request});
        return false;
    }
    Error error;
    fail_stopping(&error);
    request_set_error(request, &error);
    return true;
}

static void run_route_handler(void *context) {
    Request *request = context;
    request->route->handler(request);
}

// Passes the buffered part of an upload to its handler. Returns false if it has suspended the
// request.
static bool deliver_part(Request *request) {
    Error stopping;
    fail_stopping(&stopping);
    if (!request_try_suspend(request)) {
        request_set_error(request, &stopping);
        return true;
    }
    request->has_more_body = true;
    if (!service_submit_task(request->service, TASK_SHORT, request->caller.owner, run_route_handler,
                             request))
        request_continue_upload(request, &stopping);
    return false;
}

// Sets `size` to 0 if it consumes the bytes. No reply can be queued during an upload, so the rest
// of a rejected body is discarded as it arrives.
static enum MHD_Result read_body_part(Request *request, const char *bytes, size_t *size) {
    if (request->is_suspended) {
        request_mark_resumed(request);
        connection_mark_reading(request->connection_entry);
    }
    Error error;
    uint64_t body_size = request->received_bytes + *size;
    if (!request->error && !check_body_size(request, body_size, &error))
        request_set_error(request, &error);
    if (!request->error && !reserve_body_memory(request, body_size))
        return MHD_YES;
    if (!request->error && is_upload(request) && request->body->len + *size > DATASET_PART_BYTES &&
        !deliver_part(request))
        return MHD_YES;
    // An error early in a large file is still reported, when the file has been sent.
    bool is_expected = !request->error || (is_upload(request) && request->caller.owner &&
                                           body_size <= get_max_body_size(request));
    if (!is_expected)
        request->discarded_bytes += *size;
    else if (request->received_bytes % TIMEOUT_RESET_BYTES + *size >= TIMEOUT_RESET_BYTES)
        connection_mark_reading(request->connection_entry);
    if (request->error)
        request_free_body(request);
    else
        g_string_append_len(request->body, bytes, (gssize)*size);
    request->received_bytes = body_size;
    *size = 0;
    return request->discarded_bytes <= MAX_DISCARDED_BYTES ? MHD_YES : MHD_NO;
}

static void start_handler(Request *request) {
    const Route *route = request->route;
    connection_mark_serving(request->connection_entry);
    request_resize_reservation(
        request, request->error ? 0 : estimate_body_memory(request, request->received_bytes));
    if (request->error)
        reply_send_error(request, request->error);
    else if (route->dispatch_mode == DISPATCH_INLINE)
        route->handler(request);
    else
        request_continue_in_task(
            request, route->dispatch_mode == DISPATCH_READ_TASK ? TASK_READ : TASK_SHORT,
            route->handler);
}

enum MHD_Result dispatch_advance_request(void *server, struct MHD_Connection *connection,
                                         const char *path, const char *method, const char *version,
                                         const char *upload, size_t *upload_size, void **state) {
    Request *request = *state;
    if (!request) {
        *state = request_new(server, connection, path);
        return process_headers(*state, method, version);
    }
    if (*upload_size > 0)
        return read_body_part(request, upload, upload_size);
    if (!request->is_suspended) {
        start_handler(request);
    } else {
        request_mark_resumed(request);
        if (!request->status)
            request->next_handler(request);
    }
    return request->is_suspended ? MHD_YES : queue_response(request);
}

void dispatch_end_request(void *server, [[maybe_unused]] struct MHD_Connection *connection,
                          void **state, enum MHD_RequestTerminationCode termination) {
    Request *request = g_steal_pointer(state);
    if (!request)
        return;
    connection_mark_reading(request->connection_entry);
    request_metrics_record(&((Server *)server)->metrics, request,
                           termination == MHD_REQUEST_TERMINATED_COMPLETED_OK);
    request_free(request);
}
