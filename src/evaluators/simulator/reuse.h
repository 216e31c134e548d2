// Reuse of deterministic simulators' values. A call whose value the store holds, or that another
// call in flight will give, is not sent: its job commits a copy of that value. So each job owns all
// of its answers, and quotas and deletion need no reference counts. A replay reuses nothing.
#pragma once

#include "evaluators/simulator/state.h"

// Returns an empty table for a dispatcher's `calls_by_key`.
GHashTable *reuse_table_new();

// Answers, from the store, the new calls of the chunk `chunk_index` of `broker`. It needs no slot
// and no reachable server. It runs on a worker, without the dispatcher's lock, and may block.
void reuse_answer_chunk(Dispatcher *dispatcher, CallBroker *broker, uint64_t chunk_index);

// Returns whether the `leased` call of `broker` need not be sent, and if so takes over its lease:
// its value has been stored since reuse_answer_chunk, or an equal call is in flight.
bool reuse_try_answer_call(Dispatcher *dispatcher, CallBroker *broker, CallAttempt attempt,
                           const ExternalCall *leased);

// If its simulator is deterministic, gives `call`, which is about to be sent for `leased`, its
// `reuse_key`, and lets equal calls wait for it.
void reuse_register_call(SimulatorRequest *call, const ExternalCall *leased);

// Passes the values of `call`, which is about to be freed, to the calls that wait for it. If it has
// none, they are requeued.
void reuse_release_call(SimulatorRequest *call);

// Returns whether a call of `broker` waits for `call`; if `broker` is null, one of any active run.
bool reuse_has_duplicate(const SimulatorRequest *call, const CallBroker *broker);
