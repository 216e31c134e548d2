// Starts a job on a daemon, waits for it with a progress bar, and prints it.
#pragma once

#include "cli/client.h"

// Posts `body`, which may be null, to a `path` that creates a job, and follows that job. With
// `detach`, prints only the job's id or, with --json, its initial document.
ExitStatus start_job(Client *client, const char *path, const GString *body, bool detach);

// Blocks until the job `id` ends, then prints it. Returns the exit status for its state.
ExitStatus follow_job(Client *client, const char *id);

#define DETACH_OPTION(flag)                                                                        \
    {"detach", 'd', 0, G_OPTION_ARG_NONE, flag, "Print the new job's id, and do not wait", nullptr}
