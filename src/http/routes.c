// Maps a request's method and path to its route.
#include "http/routes.h"

#include <microhttpd.h>

#include "dataset/csv_options.h"
#include "http/job_filter.h"
#include "http/reply.h"

// clang-format off
static const Route routes[] = {
    {"GET",    "/v1/jobs/{id}",          ACCESS_READER,    DISPATCH_INLINE,     handle_get_job, {}},
    {"POST",   "/v1/jobs",               ACCESS_USER,      DISPATCH_SHORT_TASK, handle_submit_job, {}},
    {"GET",    "/v1/jobs",               ACCESS_READER,    DISPATCH_READ_TASK,  handle_list_jobs,
        {JOB_FILTER_PARAMETERS, "limit", "cursor"}},
    {"GET",    "/v1/events",             ACCESS_READER,    DISPATCH_READ_TASK,  handle_list_events,
        {JOB_FILTER_PARAMETERS, "limit", "after"}},
    {"POST",   "/v1/validate",           ACCESS_READER,    DISPATCH_SHORT_TASK, handle_validate_job, {}},
    {"DELETE", "/v1/jobs/{id}",          ACCESS_JOB_OWNER, DISPATCH_INLINE,     handle_delete_job,
        {"purge"}},
    {"POST",   "/v1/jobs/{id}/cancel",   ACCESS_JOB_OWNER, DISPATCH_INLINE,     handle_cancel_job, {}},
    {"POST",   "/v1/jobs/{id}/replay",   ACCESS_USER,      DISPATCH_SHORT_TASK, handle_replay_job, {}},
    {"GET",    "/v1/jobs/{id}/protocol", ACCESS_READER,    DISPATCH_INLINE,     handle_get_protocol, {}},
    {"GET",    "/v1/jobs/{id}/units",    ACCESS_READER,    DISPATCH_READ_TASK,  handle_get_units,
        {"offset", "limit", "format"}},
    {"GET",    "/v1/jobs/{id}/evaluations", ACCESS_READER, DISPATCH_READ_TASK,  handle_get_evaluations,
        {"offset", "limit", "format", "pilot"}},
    {"GET",    "/v1/jobs/{id}/compare",  ACCESS_READER,    DISPATCH_READ_TASK,  handle_compare_jobs,
        {"with"}},
    {"GET",    "/v1/jobs/{id}/points",   ACCESS_READER,    DISPATCH_SHORT_TASK, handle_get_points,
        {"unit", "offset", "limit"}},
    {"POST",   "/v1/jobs/{id}/ask",      ACCESS_JOB_OWNER, DISPATCH_SHORT_TASK, handle_ask, {}},
    {"POST",   "/v1/jobs/{id}/tell",     ACCESS_JOB_OWNER, DISPATCH_SHORT_TASK, handle_tell, {}},
    {"POST",   "/v1/datasets",           ACCESS_USER,      DISPATCH_UPLOAD,     handle_upload_dataset,
        {CSV_OPTION_NAMES, "header_bytes"}},
    {"GET",    "/v1/datasets",           ACCESS_READER,    DISPATCH_READ_TASK,  handle_list_datasets,
        {"owner", "limit", "cursor"}},
    {"GET",    "/v1/datasets/{id}",      ACCESS_READER,    DISPATCH_READ_TASK,  handle_get_dataset,
        {"format"}},
    {"DELETE", "/v1/datasets/{id}",      ACCESS_USER,      DISPATCH_READ_TASK,  handle_delete_dataset, {}},
    {"POST",   "/v1/sweeps",             ACCESS_USER,      DISPATCH_SHORT_TASK, handle_submit_sweep, {}},
    {"GET",    "/v1/sweeps",             ACCESS_READER,    DISPATCH_READ_TASK,  handle_list_sweeps,
        {"owner", "limit", "cursor"}},
    {"GET",    "/v1/sweeps/{id}",        ACCESS_READER,    DISPATCH_INLINE,     handle_get_sweep, {}},
    {"DELETE", "/v1/sweeps/{id}",        ACCESS_USER,      DISPATCH_INLINE,     handle_delete_sweep,
        {"purge"}},
    {"POST",   "/v1/sweeps/{id}/cancel", ACCESS_USER,      DISPATCH_INLINE,     handle_cancel_sweep, {}},
    {"GET",    "/v1/sweeps/{id}/results", ACCESS_READER,   DISPATCH_INLINE,     handle_get_sweep_results,
        {"offset", "limit", "format"}},
    {"GET",    "/v1/whoami",             ACCESS_READER,    DISPATCH_INLINE,     handle_get_caller, {}},
    {"GET",    "/metrics",               ACCESS_READER,    DISPATCH_INLINE,     handle_get_metrics, {}},
    {"GET",    "/healthz",               ACCESS_PUBLIC,    DISPATCH_INLINE,     handle_get_health, {}},
    {"GET",    "/openapi.json",          ACCESS_PUBLIC,    DISPATCH_INLINE,     handle_get_openapi, {}},
    {"GET",    "/",                      ACCESS_PUBLIC,    DISPATCH_INLINE,     handle_get_asset, {}},
    {"GET",    "/static/*",              ACCESS_PUBLIC,    DISPATCH_INLINE,     handle_get_asset, {}},
};
// clang-format on

// Returns whether `path` matches `pattern`. If that has "{id}", sets `id` to its place in `path`.
static bool match_path(const char *pattern, const char *path, const char **id) {
    while (*pattern && *pattern != '*') {
        if (*pattern == '{') {
            *id = path;
            pattern += strlen("{id}");
            path += strcspn(path, "/");
        } else if (*pattern++ != *path++) {
            return false;
        }
    }
    return *pattern == '*' || *path == '\0';
}

bool route_find(Request *request, const char *method, Error *error) {
    if (strcmp(method, "HEAD") == 0)
        method = "GET";
    const char *allowed_methods = nullptr;
    for (const Route *route = routes; route < routes + G_N_ELEMENTS(routes); route++) {
        const char *id = "";
        if (!match_path(route->pattern, request->path, &id))
            continue;
        if (strcmp(route->method, method) == 0) {
            request->route = route;
            request->path_id = arena_printf(request->arena, "%.*s", (int)strcspn(id, "/"), id);
            request->job = job_id_parse(request->path_id);
            return true;
        }
        allowed_methods =
            allowed_methods ? arena_printf(request->arena, "%s, %s", allowed_methods, route->method)
                            : route->method;
    }
    if (!allowed_methods)
        return fail(error, ERROR_NOT_FOUND, "There is no such route. /openapi.json lists them.");
    reply_add_header(request, MHD_HTTP_HEADER_ALLOW, allowed_methods);
    return fail(error, ERROR_METHOD_NOT_ALLOWED, "This route takes only %s.", allowed_methods);
}
