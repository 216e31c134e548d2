// Encodes UM-Bridge requests, and classifies each outcome as a result, a model failure or an
// infrastructure failure. Only a model failure may be replaced by `on_failure.value`.
#include "evaluators/simulator/umbridge.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "engine/chunk.h"
#include "evaluators/external/input_json.h"
#include "json/tree.h"
#include "json/writer.h"

enum {
    MAX_RESPONSE_BASE_BYTES = 1 << 20,
    MAX_RESPONSE_BYTES_PER_VALUE = 64,
    MAX_NUMBER_COUNT = 1 << 24, // in all of a model's inputs, or all of its outputs
};

static const char *const request_paths[] = {
    [UMBRIDGE_MODEL_INFO] = "/ModelInfo",
    [UMBRIDGE_INPUT_SIZES] = "/InputSizes",
    [UMBRIDGE_OUTPUT_SIZES] = "/OutputSizes",
    [UMBRIDGE_EVALUATE] = "/Evaluate",
    [UMBRIDGE_CONNECT] = "/",
};

// UM-Bridge's HPC load balancer is a C++ server whose model starts a cluster job and calls it, so
// an infrastructure failure behind it looks like a model's exception. These glob patterns match
// the messages of those failures, in lib/umbridge.h and hpc/LoadBalancer.hpp.
static const struct {
    const char *pattern;
    UmbridgeStatus status;
} load_balancer_errors[] = {
    {"POST Evaluate failed*", UMBRIDGE_DISCONNECTED},
    {"POST * failed with error type *", UMBRIDGE_UNREACHABLE},
    {"GET Info failed with error type *", UMBRIDGE_UNREACHABLE},
    {"Model * not found on server!*", UMBRIDGE_UNREACHABLE},
    {"Model protocol version not supported!", UMBRIDGE_UNREACHABLE},
    {"Model server returned error of type ModelNotFound,*", UMBRIDGE_UNREACHABLE},
    {"Model server returned error of type UnsupportedFeature,*", UMBRIDGE_UNREACHABLE},
    {"Job submission script not found*", UMBRIDGE_UNREACHABLE},
};

size_t vector_sizes_sum(VectorSizes sizes) {
    size_t sum = 0;
    for (size_t i = 0; i < sizes.count; i++)
        sum += sizes.lengths[i];
    return sum;
}

bool vector_sizes_equal(VectorSizes a, VectorSizes b) {
    return a.count == b.count &&
           (a.count == 0 || memcmp(a.lengths, b.lengths, a.count * sizeof *a.lengths) == 0);
}

VectorSizes vector_sizes_copy(VectorSizes sizes, Arena *arena) {
    return (VectorSizes){arena_copy(arena, sizes.lengths, sizes.count, sizeof *sizes.lengths),
                         sizes.count};
}

static const char *encode_body(const UmbridgeRequest *request, const double *input, Arena *arena) {
    GString *out = arena_new_string(arena);
    json_begin_object(out, nullptr);
    json_write_string(out, "name", request->registration->model);
    if (request->kind == UMBRIDGE_EVALUATE) {
        VectorSizes sizes = request->input_sizes;
        json_begin_array(out, "input");
        for (size_t i = 0; i < sizes.count; input += sizes.lengths[i++])
            json_write_input_vector(out, nullptr, input, sizes.lengths[i]);
        json_end_array(out);
    }
    if (request->kind != UMBRIDGE_MODEL_INFO)
        json_write_raw(out, "config", request->registration->config);
    json_end_object(out);
    return out->str;
}

TransferOptions umbridge_encode_request(const UmbridgeRequest *request, const char *base_url,
                                        const double *input, Arena *arena) {
    return (TransferOptions){
        .url = arena_printf(arena, "%s%s", base_url, request_paths[request->kind]),
        .body = request->kind == UMBRIDGE_CONNECT ? nullptr : encode_body(request, input, arena),
        .max_response_bytes = MAX_RESPONSE_BASE_BYTES + MAX_RESPONSE_BYTES_PER_VALUE *
                                                            vector_sizes_sum(request->output_sizes),
    };
}

// The reason is truncated to one line of valid UTF-8.
G_GNUC_PRINTF(3, 4)
static UmbridgeReply make_error_reply(Arena *arena, UmbridgeStatus status, const char *format,
                                      ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    char *reason = ARENA_NEW(arena, char, FAILURE_TEXT_SIZE);
    text_copy(reason, g_strstrip(g_strdelimit(message, "\r\n\t", ' ')), FAILURE_TEXT_SIZE);
    return (UmbridgeReply){status, .reason = reason};
}

// No transport error is a model failure, not even CURLE_OPERATION_TIMEDOUT: libcurl also returns
// that when it cannot reconnect to a lost host. calls.c enforces `timeout_seconds`.
static UmbridgeReply classify_transport_error(const HttpTransfer *transfer, CURLcode result,
                                              Arena *arena) {
    if (transfer->response_body->len > transfer->options.max_response_bytes)
        return make_error_reply(arena, UMBRIDGE_MODEL_FAILED,
                                "its reply is too long: the limit is %zu bytes",
                                transfer->options.max_response_bytes);
    if (!transfer->was_sent)
        return make_error_reply(arena, UMBRIDGE_UNREACHABLE, "%s", curl_easy_strerror(result));
    return make_error_reply(arena, UMBRIDGE_DISCONNECTED, "its connection was lost: %s",
                            curl_easy_strerror(result));
}

static UmbridgeReply classify_exception(const char *message, Arena *arena) {
    for (size_t i = 0; i < G_N_ELEMENTS(load_balancer_errors); i++) {
        g_autofree char *valid_message = g_utf8_make_valid(message, -1);
        if (g_pattern_match_simple(load_balancer_errors[i].pattern, valid_message))
            return make_error_reply(arena, load_balancer_errors[i].status,
                                    "its load balancer reports: %s", message);
    }
    return make_error_reply(arena, UMBRIDGE_MODEL_FAILED, "it threw an exception: %s", message);
}

// A model's exception has status 500, and a rejected input 400 or 422. Any other error status comes
// from a proxy, or from a different program.
static UmbridgeReply classify_http_error(const HttpTransfer *transfer, const Json *body,
                                         Arena *arena) {
    long http_status = transfer_get_status(transfer);
    if (http_status / 100 == 3)
        return make_error_reply(arena, UMBRIDGE_UNREACHABLE,
                                "it redirects, and redirects are not followed");
    // For an uncaught exception, cpp-httplib sends its what() in this header and no body.
    const char *exception = transfer_get_header(transfer, "EXCEPTION_WHAT");
    if (http_status == 500 && exception)
        return classify_exception(exception, arena);
    const char *type = json_get_string(json_get_member(json_get_member(body, "error"), "type"));
    const char *message =
        json_get_string(json_get_member(json_get_member(body, "error"), "message"));
    bool is_model_missing =
        g_strcmp0(type, "ModelNotFound") == 0 || g_strcmp0(type, "UnsupportedFeature") == 0;
    bool is_from_model =
        http_status == 200 || http_status == 400 || http_status == 422 || http_status == 500;
    UmbridgeStatus status =
        is_from_model && !is_model_missing ? UMBRIDGE_MODEL_FAILED : UMBRIDGE_UNREACHABLE;
    if (type || message)
        return make_error_reply(arena, status, "%s: %s", type ? type : "error",
                                message ? message : "");
    return make_error_reply(arena, status, "HTTP status %ld: %.300s", http_status,
                            transfer->response_body->str);
}

static UmbridgeReply decode_sizes(UmbridgeRequestKind kind, const Json *list, Arena *arena) {
    size_t *lengths = ARENA_NEW(arena, size_t, json_get_length(list)), count = 0;
    bool is_valid = json_get_type(list) == JSON_ARRAY;
    JSON_FOR_EACH (item, list) {
        double length = json_get_number(item);
        is_valid &= length >= 0 && length <= MAX_NUMBER_COUNT && length == floor(length);
        lengths[count++] = is_valid ? (size_t)length : 0;
    }
    VectorSizes sizes = {lengths, count};
    size_t sum = vector_sizes_sum(sizes), min_sum = kind == UMBRIDGE_OUTPUT_SIZES ? 1 : 0;
    if (!is_valid || sum < min_sum || sum > MAX_NUMBER_COUNT)
        return make_error_reply(arena, UMBRIDGE_MODEL_FAILED, "its reply to %s has invalid sizes",
                                request_paths[kind]);
    return (UmbridgeReply){UMBRIDGE_OK, .sizes = sizes};
}

static bool is_array_of_length(const Json *value, size_t length) {
    return json_get_type(value) == JSON_ARRAY && json_get_length(value) == length;
}

static UmbridgeReply decode_values(VectorSizes sizes, const Json *vectors, Arena *arena) {
    if (!is_array_of_length(vectors, sizes.count))
        return make_error_reply(arena, UMBRIDGE_MODEL_FAILED,
                                "its reply has the wrong number of output vectors");
    double *values = ARENA_NEW(arena, double, vector_sizes_sum(sizes));
    size_t value_count = 0, index = 0;
    JSON_FOR_EACH (vector, vectors) {
        if (!is_array_of_length(vector, sizes.lengths[index]))
            return make_error_reply(arena, UMBRIDGE_MODEL_FAILED,
                                    "its output vector %zu has length %zu, not %zu", index,
                                    json_get_length(vector), sizes.lengths[index]);
        JSON_FOR_EACH (item, vector)
            values[value_count++] = json_get_number(item);
        index++;
    }
    if (!all_finite(values, value_count))
        return make_error_reply(arena, UMBRIDGE_MODEL_FAILED, "an output was not a finite number");
    return (UmbridgeReply){UMBRIDGE_OK, .values = values};
}

UmbridgeReply umbridge_decode_reply(const UmbridgeRequest *request, const HttpTransfer *transfer,
                                    CURLcode result, Arena *arena) {
    if (result != CURLE_OK)
        return classify_transport_error(transfer, result, arena);
    if (request->kind == UMBRIDGE_CONNECT)
        return (UmbridgeReply){.status = UMBRIDGE_OK};
    const GString *text = transfer->response_body;
    Error error;
    g_autoptr(Json) body = json_parse(text->str, text->len, JSON_NAN_IS_NULL, &error);
    if (transfer_get_status(transfer) != 200 || json_get_member(body, "error"))
        return classify_http_error(transfer, body, arena);
    if (!body)
        return make_error_reply(arena, UMBRIDGE_MODEL_FAILED, "its reply is not JSON: %.100s",
                                text->str);
    switch (request->kind) {
    case UMBRIDGE_MODEL_INFO:
        if (!json_is_true(json_get_member(json_get_member(body, "support"), "Evaluate")))
            return make_error_reply(arena, UMBRIDGE_MODEL_FAILED,
                                    "its model does not support Evaluate");
        return (UmbridgeReply){.status = UMBRIDGE_OK};
    case UMBRIDGE_INPUT_SIZES:
        return decode_sizes(request->kind, json_get_member(body, "inputSizes"), arena);
    case UMBRIDGE_OUTPUT_SIZES:
        return decode_sizes(request->kind, json_get_member(body, "outputSizes"), arena);
    default:
        return decode_values(request->output_sizes, json_get_member(body, "output"), arena);
    }
}
