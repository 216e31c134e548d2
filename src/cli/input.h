// Reads input files: a spec, a model's text or a saved job. The path "-" is standard input.
#pragma once

#include <stdio.h>

#include "cli/commands.h"

// Returns a stream of `path`, for close_input; or null, with `error` set.
FILE *open_input(const char *path, Error *error);

// Closes `stream`, unless it is standard input.
void close_input(FILE *stream);

// Returns the contents of `path`, which the caller frees; or null, with `error` set.
GString *read_input(const char *path, Error *error);

// --model, --seed, --param and the other flags that set fields of a spec.
extern const GOptionEntry spec_options[];

// Returns whether any of `spec_options` was given.
bool has_spec_options();

// Validates the spec flags together with the spec's `path`, which may be null. Reports an invalid
// combination and returns STATUS_USAGE.
ExitStatus check_spec_usage(const char *path);

// Returns the JSON text in `path`, or of an empty spec if `path` is null, with the flags applied.
// The caller frees it. Returns null, with `error` set, on failure.
GString *read_spec_text(const char *path, Error *error);
