// A reply that is too long to hold in memory, and is produced in parts.
//
// A client can always tell a truncated reply from a complete one. HTTP/1.1 gets the chunked
// encoding, which is left unterminated after an error. HTTP/1.0, which proxies use by default, has
// no such encoding: the body is produced twice, first to compute its Content-Length.
#pragma once

#include "http/request.h"

typedef struct {
    // Appends the next part to `out`, and sets `is_last`. May block.
    bool (*write_part)(void *context, GString *out, bool *is_last, Error *error);
    // Makes the first part the next one again.
    void (*rewind)(void *context);
    void *context;      // must outlive the request
    TaskKind task_kind; // in which write_part runs
} ReplySource;

// Replies 200 to the suspended request, with the parts of `source`. An error that occurs before the
// headers are sent is the reply; a later one closes the connection. Call it from a task of the
// source's kind.
void reply_send_stream(Request *request, const char *content_type, ReplySource source);
