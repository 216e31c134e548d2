// Builds libmicrohttpd's responses.
#include "http/reply.h"

#include <microhttpd.h>

#include "json/documents.h"

void reply_add_header(Request *request, const char *key, const char *value) {
    g_assert(request->reply_header_count < G_N_ELEMENTS(request->reply_headers));
    request->reply_headers[request->reply_header_count++] = (HttpField){key, value};
}

static void add_headers(struct MHD_Response *response, const HttpField *headers, size_t count) {
    for (size_t i = 0; response && i < count; i++)
        MHD_add_response_header(response, headers[i].key, headers[i].value);
}

void reply_send_response(Request *request, unsigned status, const char *content_type,
                         struct MHD_Response *response) {
    const HttpField common_headers[] = {
        {MHD_HTTP_HEADER_CONTENT_TYPE, content_type},
        {MHD_HTTP_HEADER_CACHE_CONTROL, "no-store"},
        {MHD_HTTP_HEADER_X_CONTENT_TYPE_OPTIONS, "nosniff"},
        {"X-Request-Id", request->id},
    };
    add_headers(response, common_headers, G_N_ELEMENTS(common_headers));
    add_headers(response, request->reply_headers, request->reply_header_count);
    request->status = status;
    request->response = response;
    if (request->is_suspended)
        request_resume_connection(request);
}

void reply_send_text(Request *request, unsigned status, const char *content_type, GString *body) {
    size_t size = body->len;
    request_resize_reservation(request, request->body->len + size);
    reply_send_response(request, status, content_type,
                        MHD_create_response_from_buffer_with_free_callback(
                            size, g_string_free(body, false), g_free));
}

void reply_send_json(Request *request, unsigned status, GString *body) {
    reply_send_text(request, status, "application/json", g_string_append_c(body, '\n'));
}

void reply_send_borrowed(Request *request, const char *content_type, const char *bytes,
                         size_t size) {
    reply_send_response(
        request, MHD_HTTP_OK, content_type,
        MHD_create_response_from_buffer(size, (void *)bytes, MHD_RESPMEM_PERSISTENT));
}

void reply_send_error(Request *request, const Error *error) {
    unsigned status = error_code_get_status(error->code);
    if (status == MHD_HTTP_UNAUTHORIZED)
        reply_add_header(request, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    if (status == MHD_HTTP_TOO_MANY_REQUESTS || status == MHD_HTTP_SERVICE_UNAVAILABLE)
        reply_add_header(request, MHD_HTTP_HEADER_RETRY_AFTER,
                         error->code == ERROR_QUOTA_EXCEEDED ? "60" : "1");
    request->error_code = error->code;
    GString *body = g_string_new(nullptr);
    problem_to_json(body, error);
    reply_send_text(request, status, "application/problem+json", g_string_append_c(body, '\n'));
}

void reply_send_stopping(Request *request) {
    Error error;
    fail_stopping(&error);
    reply_send_error(request, &error);
}

void reply_send_json_or_error(Request *request, GString *body, const Error *error) {
    if (!error) {
        reply_send_json(request, MHD_HTTP_OK, body);
        return;
    }
    g_string_free(body, true);
    reply_send_error(request, error);
}
