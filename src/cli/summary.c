// Formats a job's header, method, failure and provenance.
#include "cli/summary.h"

#include <math.h>

#include "cli/number_format.h"
#include "cli/terminal.h"

enum { MAX_DISPLAYED_INPUT_COUNT = 12, MAX_DISPLAYED_INPUT_LENGTH = 160 };

static double get_elapsed_seconds(const char *start, const char *end) {
    g_autoptr(GDateTime) start_time = g_date_time_new_from_iso8601(start, nullptr);
    g_autoptr(GDateTime) end_time = g_date_time_new_from_iso8601(end, nullptr);
    return start_time && end_time
               ? (double)g_date_time_difference(end_time, start_time) / G_TIME_SPAN_SECOND
               : NAN;
}

static void append_header(GString *out, const Json *job) {
    g_autoptr(GString) line = g_string_new("Job");
    if (*get_text_member(job, "id"))
        g_string_append_printf(line, " %s", get_text_member(job, "id"));
    if (*get_text_member(job, "name"))
        g_string_append_printf(line, " \"%s\"", get_text_member(job, "name"));
    g_string_append_printf(line, ": %s", get_text_member(job, "state"));
    double seconds =
        get_elapsed_seconds(get_text_member(job, "started_at"), get_text_member(job, "ended_at"));
    if (seconds >= 0)
        g_string_append_printf(line, " %s %s", job_has_state(job, "done") ? "in" : "after",
                               format_duration(seconds).text);
    append_line(out, "%s", line->str);
}

// Returns the variance of `iid` over that of the run, for the output that gains least; NaN if no
// output has a ratio.
static double get_variance_gain(const Json *result) {
    double max_ratio = NAN;
    JSON_FOR_EACH (output, json_get_member(result, "outputs"))
        max_ratio = fmax(max_ratio, get_number_member(output, "variance_ratio"));
    return 1 / max_ratio;
}

// Appends one line with what a pilot chose, and what that gained.
static void append_choice(GString *out, const Json *protocol, const Json *result) {
    const Json *pilot_evaluations =
        json_get_member(json_get_member(protocol, "frozen"), "pilot_evaluations");
    if (!pilot_evaluations)
        return;
    g_autoptr(GString) line = g_string_new("Chose ");
    const char *separator = "";
    JSON_FOR_EACH (step, json_get_member(json_get_member(protocol, "transform"), "steps")) {
        g_string_append_printf(line, "%s%s", separator, get_text_member(step, "kind"));
        separator = " + ";
    }
    g_string_append_printf(line, "%s in %s pilot evaluations", *separator ? "" : "no transform",
                           format_count(json_get_number(pilot_evaluations)).text);
    double gain = get_variance_gain(result);
    if (gain >= 2 && isfinite(gain))
        g_string_append_printf(line, ": %s times less variance than iid",
                               format_significant(gain, 2).text);
    append_line(out, "%s", line->str);
}

static void append_method(GString *out, const Json *job) {
    const Json *protocol = json_get_member(job, "protocol"),
               *result = json_get_member(job, "result");
    const Json *progress = json_get_member(job, "progress");
    g_autoptr(GString) line = g_string_new(get_text_member(protocol, "method"));
    if (*get_text_member(protocol, "design"))
        g_string_append_printf(line, " (%s, %s%s)", get_text_member(protocol, "design"),
                               get_text_member(protocol, "randomization"),
                               json_is_true(json_get_member(protocol, "tent")) ? ", tent" : "");
    g_string_append(line, ": ");
    if (json_get_member(result, "unit")) {
        g_string_append_printf(line, "%s %ss",
                               format_count(get_number_member(result, "units")).text,
                               get_text_member(result, "unit"));
        if (json_get_member(protocol, "points"))
            g_string_append_printf(line, " of %s points",
                                   format_count(get_number_member(protocol, "points")).text);
        g_string_append(line, ", ");
    }
    if (!result)
        g_string_append_printf(line, "%s of ",
                               format_count(get_number_member(progress, "evaluations_done")).text);
    append_line(out, "%s%s evaluations", line->str,
                format_count(get_number_member(result ? result : progress, "evaluations")).text);
    append_choice(out, protocol, result);
    if (get_number_member(job, "reused_values") > 0)
        append_line(out, "Reused %s values of simulators",
                    format_count(get_number_member(job, "reused_values")).text);
    if (*get_text_member(job, "waiting"))
        append_line(out, "Waiting: %s", get_text_member(job, "waiting"));
}

static void append_failure(GString *out, const Json *error) {
    append_problem(out, error);
    size_t displayed_count = 0;
    JSON_FOR_EACH (input, json_get_member(error, "inputs")) {
        if (displayed_count++ == MAX_DISPLAYED_INPUT_COUNT) {
            append_line(out, "  ... --json gives every input");
            break;
        }
        g_autoptr(GString) value = g_string_new(nullptr);
        json_write_value(value, nullptr, input);
        append_line(out, "  %s = %.*s%s", json_get_key(input) ? json_get_key(input) : "",
                    MAX_DISPLAYED_INPUT_LENGTH, value->str,
                    value->len > MAX_DISPLAYED_INPUT_LENGTH ? "..." : "");
    }
}

static void append_provenance(GString *out, const Json *job) {
    const char *seed = get_text_member(json_get_member(job, "protocol"), "seed");
    const char *digest = get_text_member(json_get_member(job, "result"), "digest");
    if (*seed)
        append_line(out, "seed      %s", seed);
    append_line(out, "protocol  %s", get_text_member(job, "protocol_hash"));
    if (*digest)
        append_line(out, "digest    %s", digest);
    const char *device = get_text_member(job, "device");
    if (*device && !g_str_equal(device, "cpu"))
        append_line(out, "device    %s", device);
    if (json_is_true(json_get_member(job, "purged")))
        append_line(out, "purged    the model, params and units were erased");
    double run_count = get_number_member(job, "runs_of_problem");
    if (run_count > 1)
        append_line(out, "runs      %s of this problem on the server",
                    format_count(run_count).text);
    size_t same_seed_count = json_get_length(json_get_member(job, "shares_stream_with"));
    if (same_seed_count > 0)
        append_line(out, "          the same seed as %zu of them, so not independent",
                    same_seed_count);
}

static void append_replay(GString *out, const Json *replay) {
    const Json *identical = json_get_member(replay, "identical");
    const char *comparison = json_is_true(identical) ? "identical to" : "DIFFERENT from";
    append_line(out, "replay    %s %s", identical ? comparison : "of",
                get_text_member(replay, "of"));
    if (*get_text_member(replay, "note"))
        append_paragraph(out, 10, get_text_member(replay, "note"));
}

static void print_summary(const Json *job) {
    g_autoptr(GString) out = g_string_new(nullptr);
    append_header(out, job);
    append_method(out, job);
    if (json_get_member(job, "result"))
        append_result(out, job);
    if (json_get_member(job, "error")) {
        g_string_append_c(out, '\n');
        append_failure(out, json_get_member(job, "error"));
    }
    g_string_append_c(out, '\n');
    append_provenance(out, job);
    if (json_get_member(job, "replay"))
        append_replay(out, json_get_member(job, "replay"));
    print_text(out->str, out->len);
}

ExitStatus print_job(const Json *job) {
    if (json_output_requested)
        print_json(job);
    else
        print_summary(job);
    const Json *identical = json_get_member(json_get_member(job, "replay"), "identical");
    if (identical && !json_is_true(identical))
        return STATUS_DIFFERENT;
    return job_has_state(job, "failed") || job_has_state(job, "cancelled") ? STATUS_FAILED
                                                                           : STATUS_OK;
}
