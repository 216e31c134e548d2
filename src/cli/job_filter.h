// The flags that select jobs, for `jobs` and `events`.
#pragma once

#include <glib.h>

// --state, --name and the other filters.
extern const GOptionEntry job_filter_options[];

// Appends "&KEY=VALUE", escaped, to `path`, unless `value` is null.
void append_query_parameter(GString *path, const char *key, const char *value);

// Appends a query parameter to `path` for each filter that was given.
void append_job_filter(GString *path);
