// Construction of errors, and the table of error codes.
#include "base/error.h"

#include <glib.h>
#include <stdarg.h>
#include <string.h>

#include "base/text.h"

static const struct {
    const char *name;
    unsigned status;
} codes[] = {
#define X(constant, name, status) [constant] = {name, status},
    ERROR_CODES(X)
#undef X
};

G_GNUC_PRINTF(2, 0) static void append_detail(Error *error, const char *format, va_list arguments) {
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    size_t length = strlen(error->detail);
    text_copy(error->detail + length, text, sizeof error->detail - length);
}

// The message is built in a temporary, because the previous text of `error` may be among the
// arguments.
G_GNUC_PRINTF(4, 0)
static void set_error(Error *error, ErrorCode code, const char *field, const char *format,
                      va_list arguments) {
    Error new_error = {.code = code};
    error_set_field(&new_error, field);
    append_detail(&new_error, format, arguments);
    *error = new_error;
}

bool fail(Error *error, ErrorCode code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    set_error(error, code, "", format, arguments);
    va_end(arguments);
    return false;
}

bool fail_field(Error *error, ErrorCode code, const char *field, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    set_error(error, code, field, format, arguments);
    va_end(arguments);
    return false;
}

void error_set_field(Error *error, const char *field) {
    text_copy(error->field, field, sizeof error->field);
}

void error_append(Error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    append_detail(error, format, arguments);
    va_end(arguments);
}

static void add_suggestion(Error *error, Suggestion suggestion) {
    if (error->suggestion_count < MAX_ERROR_SUGGESTIONS)
        error->suggestions[error->suggestion_count++] = suggestion;
}

void error_suggest_size(Error *error, uint64_t size) {
    add_suggestion(error, (Suggestion){.size = size});
}

void error_suggest_similar(Error *error, const char *name, const char *const *known) {
    const char *nearest = text_find_similar(name, known);
    if (!nearest)
        return;
    Suggestion suggestion = {};
    text_copy(suggestion.name, nearest, sizeof suggestion.name);
    add_suggestion(error, suggestion);
    error_append(error, " Did you mean '%s'?", nearest);
}

const char *error_code_get_name(ErrorCode code) {
    return codes[code].name;
}

unsigned error_code_get_status(ErrorCode code) {
    return codes[code].status;
}
