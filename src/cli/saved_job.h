// Reads a job document that was saved to a file, so that it can be replayed.
#pragma once

#include "job/replay.h"
#include "json/tree.h"

// Returns whether `root` is a job document, as opposed to a spec or a protocol.
bool is_saved_job(const Json *root);

// Returns the protocol of `saved`, which the caller owns. Rejects a document whose `protocol` or
// `request_protocol` does not match the hash that was frozen for it.
Spec *saved_job_read_protocol(const Json *saved, Error *error);

// Returns how `saved` ended. The strings are owned by `arena`.
OriginalJob saved_job_read_original(const Json *saved, Arena *arena);
