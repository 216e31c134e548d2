// Parses and validates query parameters.
#include "http/query.h"

#include <math.h>
#include <microhttpd.h>

#include "base/text.h"
#include "http/reply.h"

enum { MAX_WAIT_SECONDS = 60 };

static bool accepts_parameter(const Route *route, const char *key) {
    return strcmp(key, "wait") == 0 || g_strv_contains(route->parameter_names, key);
}

// An unknown parameter is an error, because ignoring a misspelled filter gives a wrong result.
static bool check_parameter(const Route *route, const char *key, size_t key_size, const char *value,
                            size_t value_size, Error *error) {
    if (!g_utf8_validate_len(key, key_size, nullptr) ||
        !g_utf8_validate_len(value, value_size, nullptr))
        return fail(error, ERROR_BAD_REQUEST, "The query is not UTF-8 text, or holds a NUL.");
    if (accepts_parameter(route, key))
        return true;
    fail_field(error, ERROR_BAD_REQUEST, key, "This route has no parameter '%s'.", key);
    error_suggest_similar(error, key, route->parameter_names);
    if (error->suggestion_count == 0)
        error_suggest_similar(error, key, (const char *[]){"wait", nullptr});
    return false;
}

static enum MHD_Result add_parameter(void *context, [[maybe_unused]] enum MHD_ValueKind kind,
                                     const char *key, size_t key_size, const char *value,
                                     size_t value_size) {
    Request *request = context;
    HttpField parameter = {key, value ? value : ""};
    Error error;
    if (key_size == 0)
        return MHD_YES;
    if (check_parameter(request->route, key, key_size, parameter.value, value_size, &error))
        request->parameters[request->parameter_count++] = parameter;
    else
        request_set_error(request, &error);
    return MHD_YES;
}

static void read_wait_seconds(Request *request) {
    const char *text = query_get_text(request, "wait");
    if (!text)
        return;
    char *end;
    double seconds = g_ascii_strtod(text, &end);
    if (end == text || *end || !(seconds >= 0))
        query_reject(request, "wait", "a number of seconds");
    else
        request->wait_seconds = MIN(seconds, MAX_WAIT_SECONDS);
}

void query_parse(Request *request) {
    int count =
        MHD_get_connection_values(request->connection, MHD_GET_ARGUMENT_KIND, nullptr, nullptr);
    if (count <= 0 || request->route->access == ACCESS_PUBLIC)
        return;
    request->parameters = ARENA_NEW(request->arena, HttpField, count);
    MHD_get_connection_values_n(request->connection, MHD_GET_ARGUMENT_KIND, add_parameter, request);
    read_wait_seconds(request);
}

NameList query_get_all(Request *request, const char *key) {
    const char **values = ARENA_NEW(request->arena, const char *, request->parameter_count + 1);
    size_t count = 0;
    for (size_t i = 0; i < request->parameter_count; i++)
        if (strcmp(request->parameters[i].key, key) == 0)
            values[count++] = request->parameters[i].value;
    return (NameList){values, count};
}

const char *query_get_text(Request *request, const char *key) {
    NameList values = query_get_all(request, key);
    if (values.count > 1)
        query_reject(request, key, "given only once");
    return values.items[0];
}

uint64_t query_get_count(Request *request, const char *key, uint64_t min_value,
                         uint64_t default_value) {
    const char *text = query_get_text(request, key);
    if (!text)
        return default_value;
    // R writes 100000 as 1e+05, whose plus sign arrives as a space.
    char *end, *number = g_strdelimit(arena_copy_string(request->arena, text), " ", '+');
    double value = g_ascii_strtod(number, &end);
    if (g_ascii_isdigit(*number) && !*end && value >= (double)min_value && value == floor(value))
        return (uint64_t)MIN(value, 0x1p63);
    query_reject(request, key,
                 arena_printf(request->arena, "a whole number from %" PRIu64 " up", min_value));
    return default_value;
}

int query_get_choice(Request *request, const char *key, const char *const *choices,
                     int default_index) {
    const char *text = query_get_text(request, key);
    if (!text)
        return default_index;
    int index = text_find_index(text, choices);
    if (index >= 0)
        return index;
    g_autofree char *list = g_strjoinv(", ", (char **)choices);
    query_reject(request, key, arena_printf(request->arena, "one of: %s", list));
    return default_index;
}

bool query_get_bool(Request *request, const char *key) {
    const char *text = query_get_text(request, key);
    if (text && g_ascii_strcasecmp(text, "true") == 0)
        return true;
    if (text && g_ascii_strcasecmp(text, "false") != 0)
        query_reject(request, key, "true or false");
    return false;
}

void query_reject(Request *request, const char *key, const char *expected) {
    Error error;
    fail_field(&error, ERROR_BAD_REQUEST, key, "The parameter '%s' must be %s.", key, expected);
    request_set_error(request, &error);
}

bool query_check(Request *request) {
    if (!request->error)
        return true;
    reply_send_error(request, request->error);
    return false;
}

JobId query_get_cursor(Request *request) {
    const char *text = query_get_text(request, "cursor");
    JobId cursor = text ? job_id_parse(text) : 0;
    if (text && *text && !cursor)
        query_reject(request, "cursor", "the 'next' of an earlier page");
    return cursor;
}
