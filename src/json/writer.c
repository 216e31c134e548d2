// The JSON writer. It finds where a comma is needed from the last character written.
#include "json/writer.h"

#include <math.h>
#include <string.h>
#include <time.h>

#include "base/text.h"

static void begin_value(GString *out, const char *key) {
    if (out->len > 0 && !strchr("{[,:\n", out->str[out->len - 1]))
        g_string_append_c(out, ',');
    if (key) {
        text_append_quoted(out, key);
        g_string_append_c(out, ':');
    }
}

void json_write_raw(GString *out, const char *key, const char *json) {
    begin_value(out, key);
    g_string_append(out, json ? json : "null");
}

void json_begin_object(GString *out, const char *key) {
    json_write_raw(out, key, "{");
}

void json_begin_array(GString *out, const char *key) {
    json_write_raw(out, key, "[");
}

void json_end_object(GString *out) {
    g_string_append_c(out, '}');
}

void json_end_array(GString *out) {
    g_string_append_c(out, ']');
}

void json_write_string(GString *out, const char *key, const char *value) {
    json_write_raw(out, key, value ? "" : nullptr);
    if (value)
        text_append_quoted(out, value);
}

void json_write_number(GString *out, const char *key, double value) {
    json_write_raw(out, key, isfinite(value) ? text_number(value).text : nullptr);
}

void json_write_integer(GString *out, const char *key, uint64_t value) {
    char digits[INTEGER_TEXT_SIZE];
    integer_to_text(digits, value);
    json_write_raw(out, key, digits);
}

void json_write_bool(GString *out, const char *key, bool value) {
    json_write_raw(out, key, value ? "true" : "false");
}

void json_write_time(GString *out, const char *key, int64_t milliseconds) {
    struct tm utc;
    if (milliseconds == 0 || !gmtime_r(&(time_t){milliseconds / 1000}, &utc)) {
        json_write_raw(out, key, nullptr);
        return;
    }
    char text[64];
    size_t length = strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", &utc);
    g_snprintf(text + length, sizeof text - length, ".%03dZ", (int)(milliseconds % 1000));
    json_write_string(out, key, text);
}

void json_write_strings(GString *out, const char *key, const char *const *values, size_t count) {
    json_begin_array(out, key);
    for (size_t i = 0; i < count; i++)
        json_write_string(out, nullptr, values[i]);
    json_end_array(out);
}

void json_write_numbers(GString *out, const char *key, const double *values, size_t count) {
    json_begin_array(out, key);
    for (size_t i = 0; i < count; i++)
        json_write_number(out, nullptr, values[i]);
    json_end_array(out);
}

void json_write_integers(GString *out, const char *key, const uint64_t *values, size_t count) {
    json_begin_array(out, key);
    for (size_t i = 0; i < count; i++)
        json_write_integer(out, nullptr, values[i]);
    json_end_array(out);
}

void json_write_array(GString *out, const char *key, Array array) {
    const size_t *lengths = array.shape.lengths;
    if (!array.values) {
        json_write_raw(out, key, nullptr);
    } else if (array.shape.rank == 0) {
        json_write_number(out, key, array.values[0]);
    } else if (array.shape.rank == 1) {
        json_write_numbers(out, key, array.values, lengths[0]);
    } else {
        json_begin_array(out, key);
        for (size_t row = 0; row < lengths[0]; row++)
            json_write_numbers(out, nullptr, array.values + row * lengths[1], lengths[1]);
        json_end_array(out);
    }
}

void json_write_named_arrays(GString *out, const char *key, const NamedArray *arrays,
                             size_t count) {
    json_begin_object(out, key);
    for (size_t i = 0; i < count; i++)
        json_write_array(out, arrays[i].name, arrays[i].array);
    json_end_object(out);
}

bool json_write_point_values(GString *out, const char *key, const NamedArray *arrays,
                             size_t count) {
    size_t value_count = 0;
    for (size_t i = 0; i < count; i++)
        value_count += shape_size(arrays[i].array.shape);
    bool is_truncated = false;
    json_begin_object(out, key);
    for (size_t i = 0; i < count; i++) {
        Array array = arrays[i].array;
        if (value_count > MAX_POINT_VALUE_COUNT &&
            shape_size(array.shape) > TRUNCATED_ARRAY_LENGTH) {
            array.shape = (Shape){1, {TRUNCATED_ARRAY_LENGTH}};
            is_truncated = true;
        }
        json_write_array(out, arrays[i].name, array);
    }
    json_end_object(out);
    return is_truncated;
}

size_t integer_to_text(char out[INTEGER_TEXT_SIZE], uint64_t value) {
    size_t length = 1;
    for (uint64_t quotient = value; quotient >= 10; quotient /= 10)
        length++;
    out[length] = '\0';
    for (size_t i = length; i > 0; i--, value /= 10)
        out[i - 1] = (char)('0' + value % 10);
    return length;
}
