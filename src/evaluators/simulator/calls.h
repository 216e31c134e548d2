// The lifecycle of a call to a simulator: dispatch, timeout, retry, and the commit of its answer.
// Only the dispatcher thread may call these functions.
#pragma once

#include "evaluators/simulator/state.h"

// Leases and sends calls to `simulator` while it has free slots. Owners are served in rotation, and
// so are each owner's runs.
void calls_dispatch(Dispatcher *dispatcher, RemoteSimulator *simulator);

// Takes ownership of `call`, whose transfer has stopped, and commits its answer or requeues it.
void call_handle_reply(SimulatorRequest *call, UmbridgeReply reply);

// Applies `timeout_seconds` to the in-flight `call`, which may stop or free it, or marks it as
// overdue.
void call_check_duration(SimulatorRequest *call);

// Returns whether the answer to the in-flight `call` is of use: to its run or, unless it seems to
// hang, to another.
bool call_is_needed(const SimulatorRequest *call);

// Stops and frees the in-flight `call`, whose answer is no longer needed.
void call_cancel(SimulatorRequest *call);

// Resubmits each failed commit whose retry time is at or before `time`.
void calls_retry_commits(Dispatcher *dispatcher, Deadline time);
