// `estimand events`: prints each job's end, in order, and optionally waits for more.
#include "cli/client.h"
#include "cli/job_filter.h"
#include "cli/summary.h"
#include "cli/terminal.h"

// A daemon at its limit of long polls replies immediately.
enum { LONG_POLL_SECONDS = 30, EMPTY_PAGE_DELAY_MILLISECONDS = 250 };

static char *first_cursor;
static gboolean should_follow;

static const GOptionEntry options[] = {
    {"after", 0, 0, G_OPTION_ARG_FILENAME, &first_cursor,
     "Start after this cursor, or after the 'latest' event", "CURSOR"},
    {"follow", 'f', 0, G_OPTION_ARG_NONE, &should_follow, "Keep waiting for more", nullptr},
    G_OPTION_ENTRY_NULL,
};

static Json *fetch_page(Client *client, const char *cursor, bool should_wait) {
    g_autoptr(GString) path = g_string_new(nullptr);
    g_string_printf(path, "/v1/events?wait=%d", should_wait ? LONG_POLL_SECONDS : 0);
    append_job_filter(path);
    append_query_parameter(path, "after", cursor);
    return client_send_request(client, (ClientRequest){.path = path->str});
}

static void print_page(const Json *page) {
    if (json_output_requested) {
        print_json(page);
        return;
    }
    JSON_FOR_EACH (event, json_get_member(page, "events"))
        print_line("%s %s", get_text_member(event, "job"), get_text_member(event, "state"));
}

// The first request does not wait, so that "latest" has become a cursor before any retry.
static ExitStatus list_events([[maybe_unused]] char **operands) {
    g_autoptr(Client) client = client_new();
    g_autofree char *cursor = g_strdup(first_cursor);
    for (bool is_first = true;; is_first = false) {
        g_autoptr(Json) page = fetch_page(client, cursor, should_follow && !is_first);
        if (!page)
            break;
        bool is_empty = !json_get_first(json_get_member(page, "events"));
        if (!is_empty || is_first)
            print_page(page);
        g_free(cursor);
        cursor = g_strdup(get_text_member(page, "next"));
        if (!flush_output())
            return STATUS_FAILED;
        if (is_empty && !should_follow)
            break;
        if (is_empty && !is_first)
            g_usleep(EMPTY_PAGE_DELAY_MILLISECONDS * G_TIME_SPAN_MILLISECOND);
    }
    if (cursor && !json_output_requested && client_get_status(client) != STATUS_REJECTED)
        report_notice("To continue from here: --after %s", cursor);
    return client_get_status(client);
}

const Command events_command = {
    .name = "events",
    .summary = "List the ends of jobs, in order",
    .details =
        "Each line is a job's id and its final state. With --json, each line is a page of\n"
        "events, whose 'next' is the cursor from which to continue.\n" CLIENT_HELP "Examples:\n"
        "  estimand events --after latest --follow\n"
        "  estimand events --state failed --tag nightly --json",
    .options = options,
    .shared_options = {client_options, job_filter_options},
    .run = list_events,
};
