// `estimand jobs`: lists a daemon's jobs, fetching as many pages as necessary.
#include <stdio.h>

#include "cli/client.h"
#include "cli/job_filter.h"
#include "cli/summary.h"
#include "cli/table.h"
#include "cli/terminal.h"
#include "json/writer.h"

enum { JOBS_PER_PAGE = 100, MAX_DISPLAYED_NAME_LENGTH = 32 };

static int limit = 20;
static gboolean list_all, only_ids;

static const GOptionEntry options[] = {
    {"limit", 'n', 0, G_OPTION_ARG_INT, &limit, "Show at most this many; by default 20", "N"},
    {"all", 'a', 0, G_OPTION_ARG_NONE, &list_all, "Show every job that matches", nullptr},
    {"ids", 0, 0, G_OPTION_ARG_NONE, &only_ids, "Print only their ids", nullptr},
    G_OPTION_ENTRY_NULL,
};

typedef struct {
    GString *text; // ids or JSON
    Table *table;
    size_t count;
    char *cursor; // of the next page, or null
} JobListing;

static Json *fetch_page(Client *client, size_t size, const char *cursor) {
    g_autoptr(GString) path = g_string_new(nullptr);
    g_string_printf(path, "/v1/jobs?limit=%zu", size);
    append_job_filter(path);
    append_query_parameter(path, "cursor", cursor);
    return client_send_request(client, (ClientRequest){.path = path->str});
}

static char *format_local_time(const char *timestamp) {
    g_autoptr(GDateTime) utc = g_date_time_new_from_iso8601(timestamp, nullptr);
    g_autoptr(GDateTime) local = utc ? g_date_time_to_local(utc) : nullptr;
    return local ? g_date_time_format(local, "%F %R") : nullptr;
}

static char *truncate_name(const char *text) {
    if (g_utf8_strlen(text, -1) <= MAX_DISPLAYED_NAME_LENGTH)
        return g_strdup(text);
    g_autofree char *start = g_utf8_substring(text, 0, MAX_DISPLAYED_NAME_LENGTH - 3);
    return g_strconcat(start, "...", nullptr);
}

static char *describe_state(const Json *job) {
    const Json *progress = json_get_member(job, "progress");
    double fraction = get_number_member(progress, "evaluations_done") /
                      get_number_member(progress, "evaluations");
    if (job_has_state(job, "running") && fraction >= 0 && fraction <= 1)
        return g_strdup_printf("running %d%%", (int)(fraction * 100));
    return g_strdup(get_text_member(job, "state"));
}

static void add_row(Table *table, const Json *job) {
    g_autofree char *created = format_local_time(get_text_member(job, "created_at"));
    g_autofree char *label = truncate_name(get_text_member(job, "name"));
    g_autofree char *progress = describe_state(job);
    g_autofree char *headline = format_result_headline(job);
    TABLE_ROW(table, get_text_member(job, "id"), created, get_text_member(job, "owner"), progress,
              get_text_member(json_get_member(job, "protocol"), "method"), label, headline);
}

static void add_page(JobListing *listing, const Json *page) {
    JSON_FOR_EACH (job, json_get_member(page, "jobs")) {
        if (json_output_requested)
            json_write_value(listing->text, nullptr, job);
        else if (only_ids)
            append_line(listing->text, "%s", get_text_member(job, "id"));
        else
            add_row(listing->table, job);
        listing->count++;
    }
    g_free(listing->cursor);
    listing->cursor = g_strdup(json_get_string(json_get_member(page, "next")));
}

static void print_listing(const JobListing *listing) {
    GString *text = listing->text;
    if (json_output_requested) {
        json_end_array(text);
        json_write_string(text, "next", listing->cursor);
        g_string_append(text, "}\n");
    } else if (!only_ids && listing->count > 0) {
        table_append(text, listing->table);
    } else if (!only_ids) {
        g_string_append(text, "No jobs.\n");
    }
    print_text(text->str, text->len);
    if (listing->cursor && !json_output_requested && fflush(stdout) == 0)
        report_notice("There are older jobs too: --all shows them.");
}

static ExitStatus list_jobs([[maybe_unused]] char **operands) {
    if (limit < 1)
        return report_usage("--limit must be 1 or more.");
    if (only_ids && json_output_requested)
        return report_usage("Give only one of --ids and --json.");
    size_t max_count = list_all ? SIZE_MAX : (size_t)limit;
    g_autoptr(Client) client = client_new();
    g_autoptr(GString) text = g_string_new(json_output_requested ? "{\"jobs\":[" : "");
    g_autoptr(Table) table = table_new("lllllll");
    TABLE_ROW(table, "id", "created", "owner", "state", "method", "name", "first output");
    JobListing listing = {.text = text, .table = table};
    do {
        g_autoptr(Json) page =
            fetch_page(client, MIN(max_count - listing.count, JOBS_PER_PAGE), listing.cursor);
        add_page(&listing, page);
    } while (listing.cursor && listing.count < max_count);
    if (client_get_status(client) == STATUS_OK)
        print_listing(&listing);
    g_free(listing.cursor);
    return client_get_status(client);
}

const Command jobs_command = {
    .name = "jobs",
    .summary = "List a daemon's jobs, newest first",
    .details = "A ! marks a result that has diagnostics.\n" CLIENT_HELP "Examples:\n"
               "  estimand jobs --state running\n"
               "  estimand jobs --tag sweep --all --json",
    .options = options,
    .shared_options = {client_options, job_filter_options},
    .run = list_jobs,
};
