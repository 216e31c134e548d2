// Runs one of Slurm's programs as a subprocess, with no shell, a minimal environment and a timeout.
#pragma once

#include <stdatomic.h>

#include "base/deadline.h"
#include "base/error.h"

// Runs the null-terminated `arguments` and returns their standard output, for g_free. On failure,
// `error` includes the end of their standard error. The process is killed after a minute or at
// `*deadline`, which another thread may change.
char *command_run(const char *const *arguments, const _Atomic Deadline *deadline, Error *error);

// Returns the end of the file `descriptor` as one line of valid UTF-8, for g_free.
char *read_stderr_tail(int descriptor);
