// The availability of a simulator's URLs, and the choice of a URL for each call.
#pragma once

#include "evaluators/simulator/state.h"

// Marks `endpoint` as not ready because of `reason`, and schedules its next handshake with
// exponential backoff.
void endpoint_record_failure(SimulatorEndpoint *endpoint, const char *reason);

// Marks `endpoint` as ready after a handshake that returned these sizes, which are copied. New
// sizes are a failure while the simulator has runs, and otherwise replace the old ones.
void endpoint_record_sizes(SimulatorEndpoint *endpoint, VectorSizes input_sizes,
                           VectorSizes output_sizes);

// Returns whether `simulator` is known to have these sizes.
bool simulator_has_sizes(const RemoteSimulator *simulator, VectorSizes input_sizes,
                         VectorSizes output_sizes);

// Returns whether any ready endpoint of `simulator` has fewer than `concurrency` slots in use.
bool simulator_has_free_slot(const RemoteSimulator *simulator);

// Returns the endpoint for the next call of `broker`, or null if none has a slot for it.
SimulatorEndpoint *simulator_select_endpoint(RemoteSimulator *simulator, const CallBroker *broker);

// Returns why no endpoint is ready. It is null if one is ready, or if none has been tried.
const char *simulator_get_last_error(const RemoteSimulator *simulator);
