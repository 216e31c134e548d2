// Adds transfers to the dispatcher's multi handle, and removes them.
#include "evaluators/simulator/request.h"

SimulatorRequest *simulator_request_new(Dispatcher *dispatcher, SimulatorEndpoint *endpoint) {
    Arena *arena = arena_new();
    SimulatorRequest *request = ARENA_NEW(arena, SimulatorRequest, 1);
    *request = (SimulatorRequest){arena, dispatcher, endpoint, .link.data = request};
    return request;
}

void simulator_request_start(SimulatorRequest *request, UmbridgeRequestKind kind,
                             const double *input, long timeout_seconds) {
    SimulatorEndpoint *endpoint = request->endpoint;
    const RemoteSimulator *simulator = endpoint->simulator;
    request->message = (UmbridgeRequest){
        .kind = kind,
        .registration = simulator->registration,
        .input_sizes = vector_sizes_copy(simulator->input_sizes, request->arena),
        .output_sizes = vector_sizes_copy(simulator->output_sizes, request->arena),
    };
    TransferOptions options =
        umbridge_encode_request(&request->message, endpoint->url, input, request->arena);
    options.timeout_seconds = timeout_seconds;
    options.sockets_by_port = endpoint->sockets_by_port;
    request->transfer = transfer_new(options, request->arena);
    curl_easy_setopt(request->transfer->curl, CURLOPT_PRIVATE, request);
    curl_multi_add_handle(request->dispatcher->multi, request->transfer->curl);
    g_queue_push_tail_link(&request->dispatcher->in_flight, &request->link);
}

void simulator_request_stop(SimulatorRequest *request) {
    curl_multi_remove_handle(request->dispatcher->multi, request->transfer->curl);
    g_queue_unlink(&request->dispatcher->in_flight, &request->link);
}
