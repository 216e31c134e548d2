// Escapes text, and writes results, errors and the status line.
#include "cli/terminal.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "json/documents.h"

enum { PARAGRAPH_WIDTH = 80 };

gboolean json_output_requested;

static bool status_line_shown;
static int output_errno;      // of the first failed write to standard output
static GString *partial_line; // bytes for a terminal that are not yet followed by a newline

static bool needs_escape(gunichar c) {
    GUnicodeType type = g_unichar_type(c);
    return type == G_UNICODE_CONTROL || type == G_UNICODE_FORMAT ||
           type == G_UNICODE_LINE_SEPARATOR || type == G_UNICODE_PARAGRAPH_SEPARATOR;
}

// Uses UTF-16 code units, so that an escape is also valid inside a JSON string.
static void append_unicode_escape(GString *out, gunichar c) {
    if (c > 0xffff)
        g_string_append_printf(out, "\\u%04x\\u%04x", 0xd7c0 + (c >> 10), 0xdc00 + (c & 0x3ff));
    else
        g_string_append_printf(out, "\\u%04x", c);
}

void append_escaped(GString *out, const char *text) {
    g_autofree char *valid = g_utf8_make_valid(text ? text : "", -1);
    for (const char *next = valid; *next; next = g_utf8_next_char(next)) {
        gunichar c = g_utf8_get_char(next);
        if (needs_escape(c))
            append_unicode_escape(out, c);
        else
            g_string_append_unichar(out, c);
    }
}

size_t measure_text_width(const char *text) {
    size_t width = 0;
    for (; *text; text = g_utf8_next_char(text)) {
        gunichar c = g_utf8_get_char(text);
        width += g_unichar_iszerowidth(c) ? 0 : 1 + g_unichar_iswide(c);
    }
    return width;
}

void append_paragraph(GString *out, int indent, const char *text) {
    g_autoptr(GString) escaped = g_string_new(nullptr);
    append_escaped(escaped, text);
    g_auto(GStrv) words = g_strsplit(escaped->str, " ", -1);
    size_t column = 0;
    for (char **word = words; *word; word++) {
        size_t width = measure_text_width(*word);
        if (column > 0 && column + 1 + width > PARAGRAPH_WIDTH) {
            g_string_append_c(out, '\n');
            column = 0;
        }
        int space_count = column == 0 ? indent : 1;
        g_string_append_printf(out, "%*s%s", space_count, "", *word);
        column += space_count + width;
    }
    g_string_append_c(out, '\n');
}

G_GNUC_PRINTF(2, 0) static void append_formatted(GString *out, const char *format, va_list values) {
    g_autofree char *text = g_strdup_vprintf(format, values);
    append_escaped(out, text);
    g_string_append_c(out, '\n');
}

void append_line(GString *out, const char *format, ...) {
    va_list values;
    va_start(values, format);
    append_formatted(out, format, values);
    va_end(values);
}

void print_line(const char *format, ...) {
    g_autoptr(GString) out = g_string_new(nullptr);
    va_list values;
    va_start(values, format);
    append_formatted(out, format, values);
    va_end(values);
    print_text(out->str, out->len);
}

void show_status_line(const char *text) {
    if (text || status_line_shown)
        fprintf(stderr, "\r\033[K%s", text ? text : "");
    status_line_shown = text;
}

static void report_text(const GString *text) {
    show_status_line(nullptr);
    fprintf(stderr, "estimand: %s", text->str);
}

G_GNUC_PRINTF(1, 0) static void report_formatted(const char *format, va_list values) {
    g_autoptr(GString) out = g_string_new(nullptr);
    append_formatted(out, format, values);
    report_text(out);
}

void report_notice(const char *format, ...) {
    va_list values;
    va_start(values, format);
    report_formatted(format, values);
    va_end(values);
}

ExitStatus report_command_failure(const Error *error) {
    report_error(error);
    return STATUS_FAILED;
}

ExitStatus report_usage(const char *format, ...) {
    va_list values;
    va_start(values, format);
    report_formatted(format, values);
    va_end(values);
    fprintf(stderr, "See '%s --help'.\n", g_get_prgname() ? g_get_prgname() : "estimand");
    return STATUS_USAGE;
}

static void append_excerpt(GString *out, const Json *problem) {
    const char *excerpt = json_get_string(json_get_member(problem, "excerpt"));
    const char *caret = excerpt ? strrchr(excerpt, '\n') : nullptr;
    if (!caret)
        return;
    g_autofree char *source = g_strndup(excerpt, caret - excerpt);
    g_autofree char *number =
        g_strdup_printf("%.0f", json_get_number(json_get_member(problem, "line")));
    append_line(out, "  %s | %s", number, g_strdelimit(source, "\t", ' '));
    append_line(out, "  %*s | %s", (int)strlen(number), "", caret + 1);
}

void append_problem(GString *out, const Json *problem) {
    append_escaped(out, json_get_string(json_get_member(problem, "detail")));
    g_string_append(out, " [");
    append_escaped(out, json_get_string(json_get_member(problem, "code")));
    g_string_append(out, "]\n");
    append_excerpt(out, problem);
}

static ExitStatus get_exit_status(double http_status) {
    if (http_status == 429 || http_status > 500)
        return STATUS_NO_SERVER;
    return http_status < 500 ? STATUS_REJECTED : STATUS_FAILED;
}

ExitStatus report_problem(const Json *problem) {
    g_autoptr(GString) out = g_string_new(nullptr);
    append_problem(out, problem);
    report_text(out);
    if (json_output_requested)
        print_json(problem);
    return get_exit_status(json_get_number(json_get_member(problem, "status")));
}

ExitStatus report_error(const Error *error) {
    g_autoptr(GString) text = g_string_new(nullptr);
    problem_to_json(text, error);
    g_autoptr(Json) problem = json_parse(text->str, text->len, JSON_STRICT, &(Error){});
    return report_problem(problem);
}

static void write_output(const char *bytes, size_t length) {
    if (fwrite(bytes, 1, length, stdout) < length && !output_errno)
        output_errno = errno;
}

// Writes and clears `partial_line`, followed by `terminator`.
static void write_partial_line(const char *terminator) {
    if (*terminator && g_str_has_suffix(partial_line->str, "\r"))
        g_string_truncate(partial_line, partial_line->len - 1);
    g_autoptr(GString) escaped = g_string_new(nullptr);
    append_escaped(escaped, partial_line->str);
    g_string_append(escaped, terminator);
    write_output(escaped->str, escaped->len);
    g_string_truncate(partial_line, 0);
}

// Escapes whole lines, because a streamed reply may be split inside a UTF-8 sequence or a CRLF.
static void write_to_terminal(const char *text, size_t length) {
    if (!partial_line)
        partial_line = g_string_new(nullptr);
    const char *end = text + length;
    for (const char *newline; (newline = memchr(text, '\n', end - text)); text = newline + 1) {
        g_string_append_len(partial_line, text, newline - text);
        write_partial_line("\n");
    }
    g_string_append_len(partial_line, text, end - text);
}

bool print_text(const char *text, size_t length) {
    if (isatty(STDOUT_FILENO))
        write_to_terminal(text, length);
    else
        write_output(text, length);
    return !output_errno;
}

void print_json(const Json *document) {
    g_autoptr(GString) out = g_string_new(nullptr);
    json_write_value(out, nullptr, document);
    print_line("%s", out->str);
}

bool flush_output() {
    if (partial_line)
        write_partial_line("");
    if (fflush(stdout) != 0 && !output_errno)
        output_errno = errno;
    // EPIPE means that a reader such as `head` closed the pipe deliberately.
    if (output_errno && output_errno != EPIPE)
        report_notice("Cannot write the output: %s.", g_strerror(output_errno));
    return !output_errno;
}
