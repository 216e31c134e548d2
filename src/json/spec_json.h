// Job specs and protocols as JSON.
#pragma once

#include "engine/spec.h"

enum {
    MAX_JOB_NAME_LENGTH = 256,
    MAX_TAG_LENGTH = 128,
    MAX_TAG_COUNT = 32
}; // lengths are in characters

// Parses a job spec, which the caller owns. It checks types and names; plan_new checks the rest.
Spec *spec_from_json(const char *text, size_t length, Error *error);

// As spec_from_json, for a validation request, which may also have `at`. If it does not,
// `at->values` is null; if it does, the spec owns them.
Spec *validation_from_json(const char *text, size_t length, Array *at, Error *error);

// Appends the given fields and the labels of `spec` to `out`, as a spec that can be posted.
void spec_to_json(GString *out, const char *key, const Spec *spec);

// Returns the canonical bytes of `protocol`: equal protocols give equal bytes. They are a spec
// without its labels, and with one more member, `frozen`. A NUL follows them, outside their size.
GBytes *protocol_to_json(const Spec *protocol);

// Parses a protocol, which the caller owns.
Spec *protocol_from_json(const char *text, size_t length, Error *error);

// Returns "sha256:" and the 64 hexadecimal digits of the hash of `protocol`. The caller frees it.
char *protocol_compute_hash(GBytes *protocol);
