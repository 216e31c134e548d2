// The program's commands. A command is one file and one const descriptor, listed in main.c. Before
// it runs, main has selected the kernels, ignored SIGPIPE, and parsed its options and operands.
#pragma once

#include <glib.h>

#include "base/error.h"

typedef enum {
    STATUS_OK = 0,
    STATUS_FAILED = 1,    // the job failed or was cancelled, or the command failed
    STATUS_USAGE = 2,     // the command line is invalid
    STATUS_REJECTED = 3,  // the spec or the request is invalid
    STATUS_NO_SERVER = 4, // the server is unreachable, busy or failing: retry later
    STATUS_DIFFERENT = 5, // a replay did not reproduce the same bits
} ExitStatus;

typedef struct {
    const char *name;
    const char *operands; // as --help shows them, such as "ID"; or null
    unsigned min_operand_count, max_operand_count;
    const char *summary; // one line, without a final period
    const char *details; // the end of --help, such as examples; or null
    // Ends with G_OPTION_ENTRY_NULL, and points at the command's static variables. Use
    // G_OPTION_ARG_FILENAME for text: without a locale, G_OPTION_ARG_STRING accepts only ASCII.
    const GOptionEntry *options;
    ExitStatus (*run)(char **operands);    // `operands` is null-terminated
    const GOptionEntry *shared_options[5]; // option tables that other commands also use
} Command;

extern const Command run_command, submit_command, jobs_command, show_command, cancel_command,
    delete_command, replay_command, serve_command, token_command, backup_command, restore_command,
    events_command, compare_command, worker_command, devices_command, dataset_command,
    sweep_command, task_command;

// Writes `error` to standard error, and returns the exit status for its code.
ExitStatus report_error(const Error *error);

// Writes `error` to standard error, and returns STATUS_FAILED.
ExitStatus report_command_failure(const Error *error);

// Writes a message about the command line to standard error, and returns STATUS_USAGE.
ExitStatus report_usage(const char *format, ...) G_GNUC_PRINTF(1, 2);
