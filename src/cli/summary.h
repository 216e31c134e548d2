// Formats a job document as text. The document may come from any server, so any member may be
// missing or have the wrong type.
#pragma once

#include "cli/commands.h"
#include "json/tree.h"

// Prints the summary of `job` or, with --json, the document. Returns the exit status for its state.
ExitStatus print_job(const Json *job);

// Appends the result tables and diagnostics of a completed `job`.
void append_result(GString *out, const Json *job);

// Appends the table of `outputs`, each with an estimate, a standard error and an interval.
void append_estimates(GString *out, const Json *outputs, double confidence);

// Returns the first output's estimate and interval on one line, or an empty string if `job` has no
// result. The caller frees it with g_free.
char *format_result_headline(const Json *job);

// Returns the string member `key` of `object`, or "" if there is none.
static inline const char *get_text_member(const Json *object, const char *key) {
    const char *text = json_get_string(json_get_member(object, key));
    return text ? text : "";
}

// Returns the number member `key` of `object`, or NaN if there is none.
static inline double get_number_member(const Json *object, const char *key) {
    return json_get_number(json_get_member(object, key));
}

// Returns whether the `state` member of `job` equals `state`.
static inline bool job_has_state(const Json *job, const char *state) {
    return g_str_equal(get_text_member(job, "state"), state);
}
