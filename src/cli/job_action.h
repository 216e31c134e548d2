// Applies one state-changing request to each of several jobs, for `cancel` and `delete`.
#pragma once

#include "cli/client.h"

typedef struct {
    const char *path_suffix; // appended to "/v1/jobs/ID"
    bool is_delete;          // DELETE; otherwise POST
    const char *outcome;     // printed after each job's id; if null, the job's state is printed
} JobAction;

// Sends `action` for each id in the null-terminated `ids`, and prints one line or, with --json, one
// document per job. A rejected id does not stop the remaining ones, but any other failure does.
// Returns the status of the last failure, or STATUS_OK.
ExitStatus apply_job_action(JobAction action, char **ids);
