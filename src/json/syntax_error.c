// Locates a syntax error, and guesses its cause from the text around it. It runs only after a
// failure, and decides nothing about validity.
#include "json/syntax_error.h"

#include <string.h>

enum {
    EXCERPT_RADIUS = 40, // characters on each side of the caret
    MAX_QUOTED_WORD_LENGTH = 31,
};

static void set_excerpt(Error *error, const char *line, const char *position, const char *end) {
    int caret_offset = MIN(error->column - 1, EXCERPT_RADIUS);
    const char *excerpt_start = g_utf8_offset_to_pointer(line, error->column - 1 - caret_offset);
    const char *excerpt_end;
    g_utf8_validate_len(position, MIN(end - position, EXCERPT_RADIUS), &excerpt_end);
    g_autofree char *excerpt = g_strndup(excerpt_start, excerpt_end - excerpt_start);
    excerpt[strcspn(excerpt, "\r\n")] = '\0';
    g_snprintf(error->excerpt, sizeof error->excerpt, "%s\n%*s^", g_strdelimit(excerpt, "\t", ' '),
               caret_offset, "");
}

bool json_fail_at(JsonText text, const char *position, Error *error, const char *format, ...) {
    int line_number = 1;
    const char *line = text.start;
    for (const char *c = line; c < position; c++) {
        if (*c == '\n') {
            line_number++;
            line = c + 1;
        }
    }
    int column = (int)g_utf8_strlen(line, position - line) + 1;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *cause = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    fail(error, ERROR_INVALID_JSON, "The JSON is invalid at line %d, column %d: %s", line_number,
         column, cause);
    error->line = line_number;
    error->column = column;
    set_excerpt(error, line, position, text.end);
    return false;
}

static bool is_word_character(char c) {
    return g_ascii_isalnum(c) || c == '.' || c == '-' || c == '+' || c == '_';
}

const char *json_find_word_end(JsonText text, const char *position) {
    while (position < text.end && is_word_character(*position))
        position++;
    return position;
}

static bool word_equals(const char *word, size_t length, const char *expected) {
    return length == strlen(expected) && g_ascii_strncasecmp(word, expected, length) == 0;
}

bool json_is_non_finite_word(const char *word, size_t length) {
    size_t sign_length = length > 0 && *word == '-';
    word += sign_length;
    length -= sign_length;
    return word_equals(word, length, "nan") || word_equals(word, length, "inf") ||
           word_equals(word, length, "infinity");
}

// Returns the last character before `position` that is not whitespace, or null.
static const char *find_previous_character(JsonText text, const char *position) {
    while (position > text.start)
        if (!g_ascii_isspace(*--position))
            return position;
    return nullptr;
}

// Returns the start of the offending token. cJSON reports a position inside a word that starts like
// a literal, and one byte after the start of an invalid key.
static const char *find_token_start(JsonText text, const char *position) {
    if (position > text.start && !strchr(" \t\r\n,[{", position[-1])) {
        const char *previous = find_previous_character(text, position - 1);
        if (previous && (*previous == ',' || (*previous == '{' && position[-1] != '}')))
            position--;
    }
    while (position > text.start && is_word_character(*position) && is_word_character(position[-1]))
        position--;
    g_utf8_validate_len(text.start, position - text.start, &position);
    return position;
}

// The functions below return the cause of a failure at a token, which the caller frees, or null.

static char *explain_word(const char *start, size_t length) {
    g_autofree char *word = g_strndup(start, MIN(length, MAX_QUOTED_WORD_LENGTH));
    if (json_is_non_finite_word(start, length))
        return g_strdup_printf("JSON has no %s. Give a finite number.", word);
    if ((!g_ascii_isalpha(*word) && *word != '_') ||
        g_strv_contains((const char *[]){"true", "false", "null", nullptr}, word))
        return nullptr;
    return g_strdup_printf("%s has no quotes. Names and text go in double quotes; only true, false "
                           "and null, in lower case, go without.",
                           word);
}

static char *explain_character(const char *position, const char *end) {
    gunichar c = g_utf8_get_char(position);
    if (c < 0x80 && strchr("{}[],:\" \t\r\n", (int)c))
        return nullptr;
    if (c == '\\')
        return g_strdup(position + 1 < end && position[1] == 'u'
                            ? "this escape is half of a surrogate pair."
                            : "this is not an escape. Write a backslash as \\\\.");
    if (c == '/' || c == '#')
        return g_strdup("JSON has no comments or arithmetic. Both can go inside the model's text.");
    if (c == '`')
        return g_strdup("backticks are Markdown, not JSON. Remove the ``` lines.");
    if (c == '\'')
        return g_strdup("JSON strings take double quotes (\"), not single quotes.");
    if ((c >= 0x2018 && c <= 0x201F) || c == 0xAB || c == 0xBB)
        return g_strdup_printf("this is a typographic quote (U+%04X). Type a plain \".", c);
    if (c == 0x2212 || g_unichar_type(c) == G_UNICODE_DASH_PUNCTUATION)
        return g_strdup_printf("this is a typographic minus (U+%04X). Type a plain -.", c);
    if (!g_unichar_isgraph(c))
        return g_strdup_printf(
            "there is a no-break space or other invisible character (U+%04X). Delete it.", c);
    return g_strdup_printf("'%.*s' is not valid here.",
                           (int)(g_utf8_next_char(position) - position), position);
}

bool json_explain_failure(JsonText text, const char *position, Error *error) {
    position = find_token_start(text, position);
    const char *previous = find_previous_character(text, position);
    if ((*position == '}' || *position == ']') && previous && *previous == ',')
        return json_fail_at(text, previous, error, "remove the trailing comma before %c.",
                            *position);
    size_t word_length = json_find_word_end(text, position) - position;
    g_autofree char *cause =
        word_length ? explain_word(position, word_length) : explain_character(position, text.end);
    return json_fail_at(text, position, error, "%s",
                        cause ? cause
                              : "a comma, colon, value or bracket is missing here, or is one too "
                                "many. Write one object, as in {\"a\": 0.5, \"b\": [1, 2]}.");
}
