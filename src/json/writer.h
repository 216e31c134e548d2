// Writes JSON directly to a string, with no intermediate tree. Each function appends to `out`, and
// inserts a comma where one is needed. `key` is the member's name, or null in an array or at the
// top level.
#pragma once

#include <glib.h>
#include <stdint.h>

#include "base/array.h"

// Opens an object.
void json_begin_object(GString *out, const char *key);

// Opens an array.
void json_begin_array(GString *out, const char *key);

// Closes the innermost open object.
void json_end_object(GString *out);

// Closes the innermost open array.
void json_end_array(GString *out);

// Writes `value` as a string, or null if it is null.
void json_write_string(GString *out, const char *key, const char *value);

// Writes the shortest decimal that parses back to `value`, or null if it is not finite.
void json_write_number(GString *out, const char *key, double value);

// Writes `value` in decimal digits.
void json_write_integer(GString *out, const char *key, uint64_t value);

// Writes true or false.
void json_write_bool(GString *out, const char *key, bool value);

// Copies the JSON text `json`, or writes null if it is null.
void json_write_raw(GString *out, const char *key, const char *json);

// Writes `milliseconds` since 1970 as RFC 3339 in UTC, or null if it is 0.
void json_write_time(GString *out, const char *key, int64_t milliseconds);

// Writes an array of `count` strings.
void json_write_strings(GString *out, const char *key, const char *const *values, size_t count);

// Writes an array of `count` numbers.
void json_write_numbers(GString *out, const char *key, const double *values, size_t count);

// Writes an array of `count` integers.
void json_write_integers(GString *out, const char *key, const uint64_t *values, size_t count);

// Writes `array` as a number, a list or a list of rows, or as null if it has no values.
void json_write_array(GString *out, const char *key, Array array);

// Writes an object with a member for each of `count` `arrays`.
void json_write_named_arrays(GString *out, const char *key, const NamedArray *arrays, size_t count);

enum {
    MAX_POINT_VALUE_COUNT = 100000, // the values of one point that a document shows in full
    TRUNCATED_ARRAY_LENGTH = 1000,
};

// As json_write_named_arrays, for the inputs or variables at one point. If they have more than
// MAX_POINT_VALUE_COUNT values in total, each array that is longer than TRUNCATED_ARRAY_LENGTH is
// written as a list of that many leading elements. Returns whether any was truncated.
bool json_write_point_values(GString *out, const char *key, const NamedArray *arrays, size_t count);

enum { INTEGER_TEXT_SIZE = 21 };

// Writes the decimal digits of `value` and a NUL, several times faster than printf. Returns the
// number of digits.
size_t integer_to_text(char out[INTEGER_TEXT_SIZE], uint64_t value);
