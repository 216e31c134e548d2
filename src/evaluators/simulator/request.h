// The transfers of a SimulatorRequest. Only the dispatcher thread may start or stop one.
#pragma once

#include "evaluators/simulator/state.h"

// Returns a request to `endpoint` that has no transfer. Free it with arena_free(request->arena).
SimulatorRequest *simulator_request_new(Dispatcher *dispatcher, SimulatorEndpoint *endpoint);

// Starts a transfer of the given `kind`, and adds `request` to the dispatcher's `in_flight`.
// `input` is for UMBRIDGE_EVALUATE, and is copied. A `timeout_seconds` of 0 means none.
void simulator_request_start(SimulatorRequest *request, UmbridgeRequestKind kind,
                             const double *input, long timeout_seconds);

// Removes `request` from `in_flight`, and closes its connection if the transfer is unfinished.
void simulator_request_stop(SimulatorRequest *request);
