// Quoting and formula escapes of CSV cells.
#include "base/csv_writer.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/text.h"

static void begin_cell(GString *out) {
    if (out->len > 0 && out->str[out->len - 1] != '\n')
        g_string_append_c(out, ',');
}

bool csv_is_formula(const char *text) {
    const char *first = text + strspn(text, " ");
    return *first && strchr("=+-@\t\r\n", *first);
}

// Semicolons and tabs are quoted too, since spreadsheets in some locales split on them.
void csv_write_text(GString *out, const char *text) {
    begin_cell(out);
    if (!text)
        return;
    bool is_quoted = strpbrk(text, ",;\"\t\r\n");
    if (is_quoted)
        g_string_append_c(out, '"');
    if (csv_is_formula(text))
        g_string_append_c(out, '\'');
    for (const char *c = text; *c; c++) {
        if (*c == '"')
            g_string_append_c(out, '"');
        g_string_append_c(out, *c);
    }
    if (is_quoted)
        g_string_append_c(out, '"');
}

void csv_write_number(GString *out, double value) {
    begin_cell(out);
    char text[NUMBER_TEXT_SIZE];
    if (isfinite(value))
        g_string_append_len(out, text, (gssize)text_from_double(text, value));
}

void csv_write_integer(GString *out, uint64_t value) {
    begin_cell(out);
    char text[NUMBER_TEXT_SIZE];
    g_string_append_len(out, text, g_snprintf(text, sizeof text, "%" PRIu64, value));
}

void csv_end_row(GString *out) {
    g_string_append_c(out, '\n');
}

void csv_write_header(GString *out, const char *const *names, size_t count) {
    g_autoptr(Arena) arena = arena_new();
    char **cells = ARENA_NEW(arena, char *, count);
    bool *is_duplicate = ARENA_NEW(arena, bool, count);
    g_autoptr(GHashTable) used_cells = g_hash_table_new(g_str_hash, g_str_equal);
    // Every name is reserved before any is changed, so only a duplicate's name changes.
    for (size_t i = 0; i < count; i++) {
        cells[i] = arena_printf(arena, "%s%s", csv_is_formula(names[i]) ? "'" : "", names[i]);
        is_duplicate[i] = !g_hash_table_add(used_cells, cells[i]);
    }
    for (size_t i = 0; i < count; i++) {
        while (is_duplicate[i]) {
            cells[i] = arena_printf(arena, "%s.value", cells[i]);
            is_duplicate[i] = !g_hash_table_add(used_cells, cells[i]);
        }
        csv_write_text(out, cells[i]);
    }
    csv_end_row(out);
}
