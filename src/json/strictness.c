// The grammar, literals, escapes and surrogate pairs are left to cJSON. This pass only has to tell
// strings from the text between them.
#include "json/strictness.h"

#include <string.h>

enum { MAX_NUMBER_LENGTH = 63 }; // cJSON 1.7.15 reads no more of a number

static bool check_encoding(JsonText text, Error *error) {
    const char *invalid;
    if (g_utf8_validate_len(text.start, text.end - text.start, &invalid))
        return true;
    if (text.end - text.start >= 4 && memchr(text.start, '\0', 4))
        return fail(error, ERROR_INVALID_JSON,
                    "The text looks like UTF-16, which Windows PowerShell and Notepad's "
                    "\"Unicode\" write. Save it as UTF-8.");
    return json_fail_at(text, invalid, error,
                        "the byte 0x%02X is not UTF-8 text. Save it as UTF-8.",
                        (unsigned char)*invalid);
}

// cJSON reads a \u with invalid digits as \u0000, which would end the string.
static bool check_unicode_escape(JsonText text, const char *escape, Error *error) {
    for (const char *digit = escape + 2; digit < escape + 6; digit++)
        if (digit >= text.end || !g_ascii_isxdigit(*digit))
            return json_fail_at(text, escape, error,
                                "this is not an escape. Write a backslash as \\\\.");
    return memcmp(escape, "\\u0000", 6) != 0 ||
           json_fail_at(text, escape, error, "a string may not contain \\u0000.");
}

// Returns the end of the string that starts at `quote`, or null after an error.
static const char *check_string(JsonText text, const char *quote, Error *error) {
    const char *c = quote + 1;
    for (; c < text.end && *c != '"' && (unsigned char)*c >= ' '; c++) {
        if (*c != '\\')
            continue;
        if (c + 1 == text.end || c[1] == 'u') {
            if (!check_unicode_escape(text, c, error))
                return nullptr;
        } else if (c[1] == '"' || c[1] == '\\') {
            c++;
        }
    }
    if (c == text.end)
        json_fail_at(text, quote, error, "this string is never closed.");
    else if (*c == '\n' || *c == '\r')
        json_fail_at(text, quote, error,
                     "this string is not closed on its line. Close it with a plain \", or write a "
                     "line break as \\n.");
    else if (*c != '"')
        json_fail_at(text, c, error,
                     "a string contains a raw %s. Write it as \\u%04x, or remove it.",
                     *c == '\t' ? "tab" : "control character", *c);
    else
        return c + 1;
    return nullptr;
}

// Advances `*position` past one of `characters`, and returns whether it moved.
static bool skip_character(const char **position, const char *end, const char *characters) {
    bool is_found = *position < end && strchr(characters, **position);
    *position += is_found;
    return is_found;
}

static bool skip_digits(const char **position, const char *end) {
    const char *start = *position;
    while (*position < end && g_ascii_isdigit(**position))
        ++*position;
    return *position > start;
}

// cJSON accepts whatever strtod does.
static bool is_json_number(const char *position, const char *end) {
    skip_character(&position, end, "-");
    if (!skip_character(&position, end, "0") && !skip_digits(&position, end))
        return false;
    if (skip_character(&position, end, ".") && !skip_digits(&position, end))
        return false;
    if (skip_character(&position, end, "eE")) {
        skip_character(&position, end, "+-");
        if (!skip_digits(&position, end))
            return false;
    }
    return position == end;
}

// Returns `end` if the word [start, end) is a valid number or is not meant as one; otherwise null.
static const char *check_word(JsonText text, const char *start, const char *end, Error *error) {
    int length = (int)MIN(end - start, MAX_NUMBER_LENGTH + 1);
    if (g_ascii_isalpha(*start) || *start == '_' || json_is_non_finite_word(start, end - start))
        return end;
    if (!is_json_number(start, end))
        json_fail_at(text, start, error, "%.*s is not a number as JSON writes them: 12, 0.5, -1e6.",
                     length, start);
    else if (length > MAX_NUMBER_LENGTH)
        json_fail_at(text, start, error, "a number may have at most %d characters.",
                     MAX_NUMBER_LENGTH);
    else
        return end;
    return nullptr;
}

// Returns the position after the single character at `c`, or null after an error.
static const char *check_punctuation(JsonText text, const char *c, size_t *depth, Error *error) {
    if ((*c == '{' || *c == '[') && ++*depth > JSON_MAX_DEPTH)
        json_fail_at(text, c, error, "brackets may nest at most %d deep.", JSON_MAX_DEPTH);
    else if ((*c == '}' || *c == ']') && (*depth)-- == 0)
        json_fail_at(text, c, error, "this %c closes nothing.", *c);
    else if ((unsigned char)*c < ' ' && *c != '\t' && *c != '\n' && *c != '\r')
        json_fail_at(text, c, error, "there is a control character (U+%04X). Delete it.", *c);
    else
        return c + 1;
    return nullptr;
}

bool json_check_strictness(JsonText text, StrictnessOptions options, const char **valid_end,
                           Error *error) {
    *valid_end = text.start;
    if (!check_encoding(text, error))
        return false;
    size_t depth = 0, value_count = 0;
    for (const char *c = text.start, *next; c < text.end; c = *valid_end = next) {
        const char *word_end = json_find_word_end(text, c);
        value_count += word_end > c || *c == '"' || *c == '{' || *c == '[';
        if (value_count > options.max_value_count) {
            *valid_end = text.start;
            return fail(error, ERROR_LIMIT_EXCEEDED,
                        "The JSON contains more than %zu values, the limit for its size. Send less "
                        "data, or compute it in the model.",
                        options.max_value_count);
        }
        next = word_end > c ? check_word(text, c, word_end, error)
               : *c == '"'  ? check_string(text, c, error)
                            : check_punctuation(text, c, &depth, error);
        if (!next)
            return false;
        if (options.replacement && json_is_non_finite_word(c, next - c))
            g_string_append(options.replacement, "null");
        else if (options.replacement)
            g_string_append_len(options.replacement, c, next - c);
    }
    return depth == 0 ||
           json_fail_at(text, text.end, error, "the text ends before its last } or ].");
}
