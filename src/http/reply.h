// Replies. Each function but reply_add_header ends the handler's use of the request, and resumes it
// if it is suspended. A large body stays in the memory budget until the client has read it.
#pragma once

#include "http/request.h"

// Adds a header to the reply that follows. `key` and `value` must outlive the request.
void reply_add_header(Request *request, const char *key, const char *value);

// Replies with `response`, and takes ownership of it. A null `response` closes the connection.
void reply_send_response(Request *request, unsigned status, const char *content_type,
                         struct MHD_Response *response);

// Replies with `body`, and takes ownership of it.
void reply_send_text(Request *request, unsigned status, const char *content_type, GString *body);

// Replies with the JSON `body` and a newline, and takes ownership of it.
void reply_send_json(Request *request, unsigned status, GString *body);

// Replies 200 with `size` bytes that outlive the request, and that it need not account for.
void reply_send_borrowed(Request *request, const char *content_type, const char *bytes,
                         size_t size);

// Replies with the problem document of `error`.
void reply_send_error(Request *request, const Error *error);

// Replies that the server is stopping.
void reply_send_stopping(Request *request);

// Replies with `error` if it is not null, and otherwise 200 with the JSON `body`. Takes ownership
// of `body` in both cases.
void reply_send_json_or_error(Request *request, GString *body, const Error *error);
