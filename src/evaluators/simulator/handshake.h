// The handshake that makes an endpoint ready. Only the dispatcher thread may call these functions.
#pragma once

#include "evaluators/simulator/state.h"

// Starts a handshake with each endpoint of `simulator` that validation or a run is waiting for.
void handshakes_start(Dispatcher *dispatcher, RemoteSimulator *simulator);

// Sends the next request of `handshake`, whose transfer has stopped, or finishes and frees it.
void handshake_handle_reply(SimulatorRequest *handshake, UmbridgeReply reply);

// Frees `handshake`, which is not in flight.
void handshake_free(SimulatorRequest *handshake);
