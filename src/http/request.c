// The lifetime of a request, its memory reservation, and its suspension.
#include "http/request.h"

#include <sodium.h>

#include "http/server_state.h"

static const char *generate_request_id(Server *server, Arena *arena) {
    uint64_t number = GUINT64_TO_BE(server->next_request_id++);
    size_t size = 2 * sizeof number + 1;
    return sodium_bin2hex(ARENA_NEW(arena, char, size), size, (void *)&number, sizeof number);
}

Request *request_new(Server *server, struct MHD_Connection *connection, const char *path) {
    Arena *arena = arena_new();
    Request *request = ARENA_NEW(arena, Request, 1);
    *request = (Request){
        .service = server->service,
        .arena = arena,
        .id = generate_request_id(server, arena),
        .path = path,
        .body = g_string_new(nullptr),
        .server = server,
        .connection = connection,
        .connection_entry =
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context,
        .arrival_time = g_get_monotonic_time(),
    };
    return request;
}

void request_free(Request *request) {
    g_autoptr(MemoryReservation) reservation = request->reservation; // released after the memory
    if (request->response)
        MHD_destroy_response(request->response);
    g_string_free(request->body, true);
    arena_free(request->arena);
}

const char *request_get_header(const Request *request, const char *key) {
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, key);
}

void request_set_error(Request *request, const Error *error) {
    if (!request->error)
        request->error = arena_copy(request->arena, error, 1, sizeof *error);
}

void request_free_body(Request *request) {
    g_string_free(request->body, true);
    request->body = g_string_new(nullptr);
    request_resize_reservation(request, 0);
}

static MemoryReservation *ensure_reservation(Request *request) {
    if (!request->reservation)
        request->reservation = memory_reservation_new(service_get_memory_budget(request->service),
                                                      MEMORY_REQUEST, request->caller.owner);
    return request->reservation;
}

uint64_t request_get_available_bytes(const Request *request) {
    return MAX(request->reserved_bytes, UNRESERVED_REQUEST_BYTES);
}

bool request_try_reserve(Request *request, uint64_t bytes) {
    if (bytes <= request_get_available_bytes(request))
        return true;
    bool is_granted = memory_reservation_try_acquire(ensure_reservation(request), bytes);
    request->reserved_bytes = is_granted ? bytes : 0;
    return is_granted;
}

void request_wait_for_memory(Request *request, uint64_t bytes, Completion done) {
    request->reserved_bytes = bytes; // after a failed wait, the request only replies with the error
    memory_reservation_acquire(ensure_reservation(request), bytes, done);
}

void request_resize_reservation(Request *request, uint64_t bytes) {
    if (!request->reservation && bytes <= UNRESERVED_REQUEST_BYTES)
        return;
    memory_reservation_resize(ensure_reservation(request), bytes);
    request->reserved_bytes = bytes;
}

bool request_try_suspend(Request *request) {
    if (request->is_suspended)
        return true;
    if (!connection_mark_suspended(request->connection_entry, &request->is_abandoned))
        return false;
    request->is_suspended = true;
    MHD_suspend_connection(request->connection);
    return true;
}

void request_resume_connection(Request *request) {
    Server *server = request->server;
    pthread_rwlock_rdlock(&server->resume_lock);
    MHD_resume_connection(request->connection);
    pthread_rwlock_unlock(&server->resume_lock);
}

void request_continue_upload(Request *request, const Error *error) {
    if (error)
        request_set_error(request, error);
    g_string_truncate(request->body, 0);
    request->has_more_body = false;
    request_resume_connection(request);
}

void request_mark_resumed(Request *request) {
    request->is_suspended = false;
    connection_mark_serving(request->connection_entry);
}
