// Errors that point at a position in JSON text. Private to the JSON layer.
#pragma once

#include <glib.h>

#include "base/error.h"

// The text [start, end), which need not be null-terminated.
typedef struct {
    const char *start, *end;
} JsonText;

// Sets `error` to ERROR_INVALID_JSON with the formatted cause, and with the line, column and
// excerpt of `position`. The text before `position` must be valid UTF-8. Returns false.
bool json_fail_at(JsonText text, const char *position, Error *error, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

// Sets `error` to the likely cause of the parse failure that cJSON reported at `position`. `text`
// must be valid UTF-8. Returns false.
bool json_explain_failure(JsonText text, const char *position, Error *error);

// Returns the end of the unquoted word, such as a number or a literal, that starts at `position`.
const char *json_find_word_end(JsonText text, const char *position);

// Returns whether the `length` bytes of `word` are NaN or an infinity, as Python or C++ write them.
bool json_is_non_finite_word(const char *word, size_t length);
