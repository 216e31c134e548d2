// Runs a user's program for one evaluation: the input on its standard input, and the outputs on its
// standard output. No shell is involved.
#pragma once

#include <glib.h>

// Immutable, and shared by the threads that run it.
typedef struct {
    const char *path;
    char **arguments, **environment; // null-terminated
    double timeout_seconds;          // 0 for none
    size_t output_count;
    int stop_fd; // once it is readable, the program is killed
} WorkerProgram;

typedef enum {
    PROGRAM_SUCCEEDED,
    PROGRAM_FAILED,      // for this input
    PROGRAM_NOT_STARTED, // which says nothing about the input
    PROGRAM_STOPPED,
} ProgramStatus;

typedef struct {
    ProgramStatus status;
    double *values; // the outputs, if it succeeded
    char *reason;   // if it failed or was not started; a clause such as "it exited with status 3"
    char *stderr_tail; // the end of its standard error, as valid UTF-8; null if it was not started
} ProgramResult;

// Runs `program` in a process group of its own with the line `input`, and blocks until it has
// ended. Whatever remains of that group is killed. Thread-safe.
ProgramResult worker_program_run(const WorkerProgram *program, const char *input);

// Frees the members of `result`.
void program_result_clear(ProgramResult *result);
