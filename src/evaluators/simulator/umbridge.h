// The UM-Bridge protocol, version 1.0: request bodies, and the interpretation of responses.
#pragma once

#include "evaluators/simulator/registry.h"
#include "evaluators/simulator/transfer.h"

// A handshake sends these in order.
typedef enum {
    UMBRIDGE_MODEL_INFO,
    UMBRIDGE_INPUT_SIZES,
    UMBRIDGE_OUTPUT_SIZES,
    UMBRIDGE_EVALUATE,
    UMBRIDGE_CONNECT, // no request: tests whether the server accepts a new connection
} UmbridgeRequestKind;

// The lengths of a model's input vectors, or of its output vectors.
typedef struct {
    const size_t *lengths;
    size_t count;
} VectorSizes;

// Returns the sum of the lengths.
size_t vector_sizes_sum(VectorSizes sizes);

// Returns whether `a` and `b` have the same lengths in the same order.
bool vector_sizes_equal(VectorSizes a, VectorSizes b);

// Returns a copy of `sizes`, owned by `arena`.
VectorSizes vector_sizes_copy(VectorSizes sizes, Arena *arena);

typedef struct {
    UmbridgeRequestKind kind;
    const SimulatorRegistration *registration;
    VectorSizes input_sizes, output_sizes; // for UMBRIDGE_EVALUATE
} UmbridgeRequest;

// Returns the URL, body and response limit of `request` at the server `base_url`, allocated in
// `arena`. For UMBRIDGE_EVALUATE, `input` is the concatenated input vectors.
TransferOptions umbridge_encode_request(const UmbridgeRequest *request, const char *base_url,
                                        const double *input, Arena *arena);

typedef enum {
    UMBRIDGE_OK,
    UMBRIDGE_MODEL_FAILED, // the model received the request, and returned no valid result
    UMBRIDGE_UNREACHABLE,  // the request did not reach the model
    UMBRIDGE_DISCONNECTED, // the model may have received it, but the connection was lost
} UmbridgeStatus;

typedef struct {
    UmbridgeStatus status;
    const char *reason;   // unless the status is UMBRIDGE_OK; it contains no address
    VectorSizes sizes;    // for UMBRIDGE_INPUT_SIZES and UMBRIDGE_OUTPUT_SIZES
    const double *values; // for UMBRIDGE_EVALUATE: the concatenated output vectors
} UmbridgeReply;

// Interprets the `transfer` of `request`, which ended with `result`. `arena` owns the reply.
UmbridgeReply umbridge_decode_reply(const UmbridgeRequest *request, const HttpTransfer *transfer,
                                    CURLcode result, Arena *arena);
