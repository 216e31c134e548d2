// Job documents and problem documents.
#include "json/documents.h"
#include "json/writer.h"

static void write_suggestions(GString *out, const Error *error) {
    json_begin_array(out, "suggestions");
    for (size_t i = 0; i < error->suggestion_count; i++) {
        const Suggestion *suggestion = &error->suggestions[i];
        if (*suggestion->name)
            json_write_string(out, nullptr, suggestion->name);
        else
            json_write_integer(out, nullptr, suggestion->size);
    }
    json_end_array(out);
}

static void write_problem_members(GString *out, const Error *error) {
    const char *code = error_code_get_name(error->code);
    g_autofree char *type = g_strconcat("urn:estimand:problem:", code, nullptr);
    g_autofree char *title = g_strdelimit(g_strdup(code), "_", ' ');
    title[0] = g_ascii_toupper(title[0]);
    json_write_string(out, "type", type);
    json_write_string(out, "title", title);
    json_write_integer(out, "status", error_code_get_status(error->code));
    json_write_string(out, "code", code);
    json_write_string(out, "detail", error->detail);
    if (*error->field)
        json_write_string(out, "field", error->field);
    if (error->line > 0)
        json_write_integer(out, "line", error->line);
    if (error->column > 0)
        json_write_integer(out, "column", error->column);
    if (*error->excerpt)
        json_write_string(out, "excerpt", error->excerpt);
    if (error->suggestion_count > 0)
        write_suggestions(out, error);
}

void problem_to_json(GString *out, const Error *error) {
    json_begin_object(out, nullptr);
    write_problem_members(out, error);
    json_end_object(out);
}

void failure_to_json(GString *out, const FailureReport *failure) {
    json_begin_object(out, nullptr);
    write_problem_members(out, &failure->error);
    json_write_integer(out, "unit", failure->unit);
    json_write_string(out, "output", failure->output);
    if (json_write_point_values(out, "inputs", failure->inputs, failure->input_count) ||
        failure->omits_inputs)
        json_write_bool(out, "truncated", true);
    json_end_object(out);
}

static void write_replay(GString *out, const JobDocument *job) {
    if (!job->replay_of) {
        json_write_raw(out, "replay", nullptr);
        return;
    }
    json_begin_object(out, "replay");
    json_write_string(out, "of", job->replay_of);
    if (job->replay_identical)
        json_write_bool(out, "identical", *job->replay_identical);
    else
        json_write_raw(out, "identical", nullptr);
    json_write_string(out, "note", job->replay_note);
    json_end_object(out);
}

void job_to_json(GString *out, const JobDocument *job) {
    json_begin_object(out, nullptr);
    json_write_string(out, "id", job->id);
    json_write_string(out, "name", job->name);
    json_write_strings(out, "tags", job->tags.items, job->tags.count);
    json_write_string(out, "owner", job->owner);
    json_write_string(out, "sweep", job->sweep);
    json_write_string(out, "state", job->state);
    json_write_time(out, "created_at", job->created_at);
    json_write_time(out, "started_at", job->started_at);
    json_write_time(out, "ended_at", job->ended_at);
    json_begin_object(out, "progress");
    json_write_integer(out, "evaluations_done", job->evaluations_done);
    json_write_integer(out, "evaluations", job->evaluations);
    json_end_object(out);
    json_write_integer(out, "reused_values", job->reused_values);
    json_write_string(out, "device", job->device ? job->device : "cpu");
    json_write_string(out, "waiting", job->waiting);
    json_write_bool(out, "units_deleted", job->units_deleted);
    json_write_bool(out, "purged", job->is_purged);
    json_write_raw(out, "protocol", job->protocol_json);
    json_write_string(out, "protocol_hash", job->protocol_hash);
    json_write_raw(out, "request_protocol", job->request_protocol_json);
    json_write_string(out, "problem_hash", job->problem_hash);
    json_write_integer(out, "runs_of_problem", job->runs_of_problem);
    json_write_strings(out, "shares_stream_with", job->shares_stream_with.items,
                       job->shares_stream_with.count);
    write_replay(out, job);
    json_write_raw(out, "result", job->result_json);
    json_write_raw(out, "timings", job->timings_json);
    json_write_raw(out, "error", job->error_json);
    json_end_object(out);
}
