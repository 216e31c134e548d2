// Formats the pages of a sweep's results. They may come from any server, so any member may be
// missing.
#include "cli/sweep_summary.h"

#include <math.h>
#include <string.h>

#include "cli/number_format.h"
#include "cli/summary.h"
#include "cli/table.h"
#include "cli/terminal.h"
#include "json/writer.h"

enum { PAGE_POINT_COUNT = 10000 };

char *describe_sweep_state(const Json *sweep) {
    static const char *const outcomes[][2] = {{"points_failed", "failed"},
                                              {"points_cancelled", "cancelled"}};
    const Json *progress = json_get_member(sweep, "progress");
    GString *text = g_string_new(nullptr);
    g_string_printf(text, "%s: %s of %s points", get_text_member(sweep, "state"),
                    format_count(get_number_member(progress, "points_done")).text,
                    format_count(get_number_member(progress, "points")).text);
    for (size_t i = 0; i < G_N_ELEMENTS(outcomes); i++)
        if (get_number_member(progress, outcomes[i][0]) > 0)
            g_string_append_printf(text, ", %s %s",
                                   format_count(get_number_member(progress, outcomes[i][0])).text,
                                   outcomes[i][1]);
    return g_string_free(text, false);
}

// The table has a line for each output of each point. Its last columns follow those of the params.
static const char *const result_columns[] = {"output", "estimate", "interval", "job", "note"};

static Table *create_table(const Json *param_names) {
    size_t param_count = json_get_length(param_names);
    g_autofree char *param_alignments = g_strnfill(param_count, 'r');
    g_autofree char *alignments = g_strconcat(param_alignments, "lrlll", nullptr);
    g_autofree const char **cells = g_new(const char *, strlen(alignments));
    const char **cell = cells;
    JSON_FOR_EACH (name, param_names)
        *cell++ = json_get_string(name);
    memcpy(cell, result_columns, sizeof result_columns);
    Table *table = table_new(alignments);
    table_add_row(table, cells);
    return table;
}

// Returns the codes of the diagnostics of `output`, or why the point has no result.
static const char *format_note(const Json *row, const Json *output, Arena *arena) {
    const char *detail = get_text_member(json_get_member(row, "error"), "detail");
    if (!output)
        return *detail ? detail : get_text_member(row, "state");
    GString *codes = arena_new_string(arena);
    JSON_FOR_EACH (diagnostic, json_get_member(row, "diagnostics")) {
        const char *name = get_text_member(diagnostic, "output");
        if (!*name || g_str_equal(name, get_text_member(output, "name")))
            g_string_append_printf(codes, "%s%s", codes->len > 0 ? " " : "",
                                   get_text_member(diagnostic, "code"));
    }
    return codes->str;
}

// `output` is null for a point that has no result.
static void add_line(Table *table, const Json *param_names, const Json *row, const Json *output) {
    g_autoptr(Arena) arena = arena_new();
    const char **cells =
        ARENA_NEW(arena, const char *, json_get_length(param_names) + G_N_ELEMENTS(result_columns));
    const char **cell = cells;
    JSON_FOR_EACH (name, param_names) {
        const char *key = json_get_string(name);
        GString *value = arena_new_string(arena);
        json_write_value(value, nullptr,
                         json_get_member(json_get_member(row, "params"), key ? key : ""));
        *cell++ = value->str;
    }
    const Json *bound = json_get_first(json_get_member(output, "interval"));
    double low = json_get_number(bound), high = json_get_number(json_get_next(bound));
    double mcse = get_number_member(output, "mcse");
    FormattedNumber estimate = format_to_error(get_number_member(output, "estimate"), mcse);
    FormattedNumber interval = format_interval(low, high, mcse);
    *cell++ = get_text_member(output, "name");
    *cell++ = estimate.text;
    *cell++ = isnan(low) ? "" : interval.text;
    *cell++ = get_text_member(row, "job");
    *cell = format_note(row, output, arena);
    table_add_row(table, cells);
}

static void add_point(Table *table, const Json *param_names, const Json *row) {
    const Json *outputs = json_get_member(row, "outputs");
    if (!json_get_first(outputs))
        add_line(table, param_names, row, nullptr);
    JSON_FOR_EACH (output, outputs)
        add_line(table, param_names, row, output);
}

bool print_sweep_results(Client *client, const Json *sweep) {
    const Json *param_names = json_get_member(sweep, "swept_params");
    g_autoptr(Table) table = create_table(param_names);
    g_autoptr(GString) text = g_string_new(nullptr);
    if (json_output_requested) {
        json_begin_object(text, nullptr);
        JSON_FOR_EACH (member, sweep)
            json_write_value(text, json_get_key(member), member);
        json_begin_array(text, "rows");
    }
    for (double offset = 0; offset >= 0;) {
        g_autofree char *query =
            g_strdup_printf("/results?offset=%.0f&limit=%d", offset, PAGE_POINT_COUNT);
        g_autofree char *path = format_resource_path("sweeps", get_text_member(sweep, "id"), query);
        g_autoptr(Json) page = client_send_request(client, (ClientRequest){.path = path});
        if (!page)
            return false;
        JSON_FOR_EACH (row, json_get_member(page, "rows")) {
            if (json_output_requested)
                json_write_value(text, nullptr, row);
            else
                add_point(table, param_names, row);
        }
        double next_offset = get_number_member(page, "next");
        offset = next_offset > offset ? next_offset : -1;
    }
    if (json_output_requested) {
        g_string_append(text, "]}\n");
    } else {
        g_autofree char *state = describe_sweep_state(sweep);
        append_line(text, "Sweep %s, seed %s, %s", get_text_member(sweep, "id"),
                    get_text_member(sweep, "seed"), state);
        table_append(g_string_append_c(text, '\n'), table);
    }
    print_text(text->str, text->len);
    return true;
}
