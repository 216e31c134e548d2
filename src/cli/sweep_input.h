// Builds the request for a sweep from a file and from flags.
#pragma once

#include "cli/commands.h"

// --grid and --rows.
extern const GOptionEntry sweep_point_options[];

// Returns the JSON request, which the caller frees; or null. `path` may be null, as for
// read_spec_text. Without --grid or --rows, it names a whole request and not a spec.
GString *read_sweep_request(const char *path, Error *error);
