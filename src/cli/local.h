// Runs a job in this process, with no daemon, and prints the job document that a daemon would give.
#pragma once

#include "cli/commands.h"

// The options of a local run: --workers, --device, --digest and --units-file.
extern const GOptionEntry local_options[];

// Returns whether the command line has any of `local_options`.
bool has_local_options();

// Runs `text`, which was read from `path`: a spec (unless `requires_protocol`), a saved protocol or
// a saved job document. A job document is run from its protocol, and compared with its result.
ExitStatus run_locally(const GString *text, const char *path, bool requires_protocol);
