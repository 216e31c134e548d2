// Formats the line, column and excerpt of a model error.
#include "language/syntax/source_location.h"

#include <glib.h>
#include <string.h>

#include "base/text.h"

// The number of characters of a long line that an excerpt shows on each side of the caret.
enum { CONTEXT_BEFORE_CARET = 60, CONTEXT_AFTER_CARET = 30 };

size_t source_get_line_offset(const char *text, SourceLocation location) {
    size_t start = location.offset;
    while (start > 0 && text[start - 1] != '\n' && text[start - 1] != '\r')
        start--;
    return location.offset - start;
}

// Appends up to `count` characters of `text`, with a space for each non-printing one. Returns a
// pointer to the first character that was not appended.
static const char *append_printable(GString *excerpt, const char *text, long count) {
    for (; *text && count > 0; text = g_utf8_next_char(text), count--) {
        gunichar character = g_utf8_get_char(text);
        g_string_append_unichar(excerpt, g_unichar_isgraph(character) ? character : ' ');
    }
    return text;
}

void error_set_location(Error *error, const char *text, SourceLocation location) {
    const char *position = text + location.offset;
    size_t line_offset = source_get_line_offset(text, location);
    g_autofree char *prefix = g_utf8_make_valid(position - line_offset, (gssize)line_offset);
    g_autofree char *suffix = g_utf8_make_valid(position, (gssize)strcspn(position, "\r\n"));
    long prefix_length = g_utf8_strlen(prefix, -1);
    long context_length = MIN(prefix_length, CONTEXT_BEFORE_CARET);

    g_autoptr(GString) excerpt = g_string_new(context_length < prefix_length ? "..." : "");
    int caret_column = (int)excerpt->len + (int)context_length;
    append_printable(excerpt, g_utf8_offset_to_pointer(prefix, prefix_length - context_length),
                     context_length);
    if (*append_printable(excerpt, suffix,
                          CONTEXT_AFTER_CARET + CONTEXT_BEFORE_CARET - context_length))
        g_string_append(excerpt, "...");
    g_string_append_printf(excerpt, "\n%*s^", caret_column, "");

    error_set_field(error, "model");
    error->line = (int)location.line;
    error->column = (int)prefix_length + 1;
    text_copy(error->excerpt, excerpt->str, sizeof error->excerpt);
}
