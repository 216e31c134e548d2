// Turns the filter flags into query parameters.
#include "cli/job_filter.h"

static char *state, *name, *tag, *owner, *problem, *sweep;

const GOptionEntry job_filter_options[] = {
    {"state", 0, 0, G_OPTION_ARG_FILENAME, &state, "queued, running, done, failed or cancelled",
     "STATE"},
    {"name", 0, 0, G_OPTION_ARG_FILENAME, &name, "Only jobs of this name", "NAME"},
    {"tag", 0, 0, G_OPTION_ARG_FILENAME, &tag, "Only jobs with this tag", "TAG"},
    {"owner", 0, 0, G_OPTION_ARG_FILENAME, &owner, "Only this user's jobs", "NAME"},
    {"problem", 0, 0, G_OPTION_ARG_FILENAME, &problem, "Only jobs with this problem_hash", "HASH"},
    {"sweep", 0, 0, G_OPTION_ARG_FILENAME, &sweep, "Only the points of this sweep", "ID"},
    G_OPTION_ENTRY_NULL,
};

void append_query_parameter(GString *path, const char *key, const char *value) {
    if (!value)
        return;
    g_string_append_printf(path, "&%s=", key);
    g_string_append_uri_escaped(path, value, nullptr, false);
}

void append_job_filter(GString *path) {
    for (const GOptionEntry *option = job_filter_options; option->long_name; option++)
        append_query_parameter(path, option->long_name, *(char **)option->arg_data);
}
