// Parses the values of CSV options.
#include "dataset/csv_options.h"

#include <string.h>

#include "base/text.h"
#include "dataset/csv_records.h"

// `value` is one of `characters`, or the corresponding one of the null-terminated `names`.
static bool read_character(const char *option, const char *value, const char *characters,
                           const char *const *names, char *out, Error *error) {
    int index = text_find_index(value, names);
    if (index >= 0 || (strlen(value) == 1 && strchr(characters, *value))) {
        *out = *(index >= 0 ? characters + index : value);
        return true;
    }
    g_autofree char *list = g_strjoinv(", ", (char **)names);
    return fail_field(error, ERROR_BAD_REQUEST, option, "The option `%s` must be one of: %s.",
                      option, list);
}

static bool read_row(const char *option, const char *value, uint64_t min_row, uint64_t *out,
                     Error *error) {
    return g_ascii_string_to_unsigned(value, 10, min_row, INT64_MAX, out, nullptr) ||
           fail_field(error, ERROR_BAD_REQUEST, option,
                      "The option `%s` must be the number of a row, from 1.", option);
}

bool csv_options_set_header_bytes(CsvOptions *options, const char *value, Error *error) {
    if (options->delimiter || options->decimal_mark || options->has_no_header ||
        options->header_row || options->first_row || options->last_row)
        return fail_field(error, ERROR_BAD_REQUEST, "header_bytes",
                          "The option `header_bytes` cannot be combined with another.");
    return g_ascii_string_to_unsigned(value, 10, 1, MAX_CSV_RECORD_BYTES, &options->header_bytes,
                                      nullptr) ||
           fail_field(error, ERROR_BAD_REQUEST, "header_bytes",
                      "The option `header_bytes` must be from 1 to %d.", MAX_CSV_RECORD_BYTES);
}

bool csv_options_set(CsvOptions *options, const char *name, const char *value, Error *error) {
    static const char *const delimiters[] = {"comma", "semicolon", "tab", "pipe", "space", nullptr};
    static const char *const decimal_marks[] = {"point", "comma", nullptr};
    if (!value)
        return true;
    if (g_str_equal(name, "delimiter"))
        return read_character(name, value, ",;\t| ", delimiters, &options->delimiter, error);
    if (g_str_equal(name, "decimal"))
        return read_character(name, value, ".,", decimal_marks, &options->decimal_mark, error);
    if (g_str_equal(name, "first_row"))
        return read_row(name, value, 1, &options->first_row, error);
    if (g_str_equal(name, "last_row"))
        return read_row(name, value, 1, &options->last_row, error);
    bool is_valid = read_row(name, value, 0, &options->header_row, error);
    options->has_no_header = is_valid && options->header_row == 0;
    return is_valid;
}
