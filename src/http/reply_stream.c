// Produces the parts of a streamed reply in tasks, and passes them to libmicrohttpd.
#include "http/reply_stream.h"

#include <microhttpd.h>

#include "http/continuation.h"
#include "http/reply.h"

enum { SEND_BLOCK_BYTES = 64 << 10 };

typedef struct {
    Request *request;
    const char *content_type;
    ReplySource source;
    GString *part;
    size_t part_offset; // of the first byte that has not been sent
    bool is_last_part, has_failed;
    uint64_t measured_bytes;
} ReplyStream;

static bool write_next_part(ReplyStream *stream, Error *error) {
    g_string_truncate(stream->part, 0);
    stream->part_offset = 0;
    return stream->source.write_part(stream->source.context, stream->part, &stream->is_last_part,
                                     error);
}

static void run_part_task(void *context) {
    ReplyStream *stream = context;
    Error error;
    stream->has_failed = !write_next_part(stream, &error);
    if (stream->has_failed)
        stream->request->error_code = error.code;
    request_resume_connection(stream->request);
}

// An MHD_ContentReaderCallback. It returns 0 only with the request suspended.
static ssize_t read_stream(void *context, [[maybe_unused]] uint64_t position, char *out,
                           size_t capacity) {
    ReplyStream *stream = context;
    Request *request = stream->request;
    if (request->is_suspended)
        request_mark_resumed(request);
    if (stream->has_failed)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    size_t size = MIN(capacity, stream->part->len - stream->part_offset);
    memcpy(out, stream->part->str + stream->part_offset, size);
    stream->part_offset += size;
    if (size > 0)
        return (ssize_t)size;
    if (stream->is_last_part)
        return MHD_CONTENT_READER_END_OF_STREAM;
    if (!request_try_suspend(request))
        return MHD_CONTENT_READER_END_WITH_ERROR;
    if (!service_submit_task(request->service, stream->source.task_kind, request->caller.owner,
                             run_part_task, stream)) {
        stream->has_failed = true;
        request_resume_connection(request);
    }
    return 0;
}

static void send_headers(ReplyStream *stream, uint64_t content_length) {
    struct MHD_Response *response = MHD_create_response_from_callback(
        content_length, SEND_BLOCK_BYTES, read_stream, stream, nullptr);
    // With the chunked encoding, libmicrohttpd 0.9.75 sends the final chunk even in reply to HEAD.
    if (response && stream->request->is_head)
        MHD_set_response_options(response, MHD_RF_HTTP_1_0_COMPATIBLE_STRICT, MHD_RO_END);
    reply_send_response(stream->request, MHD_HTTP_OK, stream->content_type, response);
}

// Writes the first part and, for HTTP/1.0, counts the bytes of every part. Each has a task of its
// own, so that other requests run in between.
static void start_stream(Request *request) {
    ReplyStream *stream = request->handler_state;
    Error error;
    if (!write_next_part(stream, &error)) {
        reply_send_error(request, &error);
        return;
    }
    stream->measured_bytes += stream->part->len;
    if (stream->is_last_part && stream->measured_bytes == stream->part->len) {
        reply_send_borrowed(request, stream->content_type, stream->part->str, stream->part->len);
    } else if (!request->is_http_1_0 || request->is_head) {
        send_headers(stream, MHD_SIZE_UNKNOWN);
    } else if (stream->is_last_part) {
        stream->source.rewind(stream->source.context);
        stream->is_last_part = false;
        stream->part_offset = stream->part->len;
        send_headers(stream, stream->measured_bytes);
    } else if (request->is_abandoned) {
        reply_send_stopping(request);
    } else {
        request_continue_in_task(request, stream->source.task_kind, start_stream);
    }
}

void reply_send_stream(Request *request, const char *content_type, ReplySource source) {
    ReplyStream *stream = ARENA_NEW(request->arena, ReplyStream, 1);
    *stream =
        (ReplyStream){request, content_type, source, .part = arena_new_string(request->arena)};
    request->handler_state = stream;
    start_stream(request);
}
