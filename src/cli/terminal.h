// Output to the terminal. All text from users and servers passes through this module, so that it
// cannot move the cursor, set the window title or forge a line. Not thread-safe.
#pragma once

#include "cli/commands.h"
#include "json/tree.h"

// Appends `text`, which may be null, with each control or format character as a \uXXXX escape and
// invalid UTF-8 as U+FFFD.
void append_escaped(GString *out, const char *text);

// Returns the number of terminal columns that the valid UTF-8 `text` occupies.
size_t measure_text_width(const char *text);

// Appends `text`, escaped and word-wrapped, with every line indented by `indent` columns.
void append_paragraph(GString *out, int indent, const char *text);

// Appends one formatted, escaped line.
void append_line(GString *out, const char *format, ...) G_GNUC_PRINTF(2, 3);

// Writes one formatted, escaped line to standard output.
void print_line(const char *format, ...) G_GNUC_PRINTF(1, 2);

// Writes one formatted, escaped line to standard error, after the program's name.
void report_notice(const char *format, ...) G_GNUC_PRINTF(1, 2);

// Replaces the status line on standard error with `text`, which must be escaped and fit on one
// line. A null `text` erases the line, as every report does.
void show_status_line(const char *text);

// Appends the message, code and source excerpt of a problem document or of a failed job's `error`.
void append_problem(GString *out, const Json *problem);

// Writes a problem document as text to standard error and, with --json, as JSON to standard output.
// Returns the exit status for its HTTP status.
ExitStatus report_problem(const Json *problem);

// The --json flag, for inclusion in a command's options.
extern gboolean json_output_requested;
#define JSON_OPTION(description)                                                                   \
    {"json", 0, 0, G_OPTION_ARG_NONE, &json_output_requested, description, nullptr}

// Writes `length` bytes to standard output: unchanged to a file or pipe, and with everything but
// line ends escaped to a terminal. Returns false once any write has failed.
bool print_text(const char *text, size_t length);

// Writes `document` as one line to standard output. Control and format characters are JSON escapes.
void print_json(const Json *document);

// Flushes standard output. If any write failed, reports the error and returns false.
bool flush_output();
