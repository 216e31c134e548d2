// Measures and pads table cells.
#include "cli/table.h"

#include <string.h>

#include "cli/terminal.h"

typedef struct {
    bool is_right_aligned, has_content;
    size_t width;
} TableColumn;

struct Table {
    TableColumn *columns;
    size_t column_count;
    GPtrArray *cells; // row-major
};

Table *table_new(const char *alignments) {
    Table *table = g_new(Table, 1);
    size_t count = strlen(alignments);
    *table = (Table){g_new0(TableColumn, count), count, g_ptr_array_new_with_free_func(g_free)};
    for (size_t i = 0; i < count; i++)
        table->columns[i].is_right_aligned = alignments[i] == 'r';
    return table;
}

void table_free(Table *table) {
    g_ptr_array_unref(table->cells);
    g_free(table->columns);
    g_free(table);
}

void table_add_row(Table *table, const char *const *cells) {
    bool is_header = table->cells->len == 0;
    for (size_t i = 0; i < table->column_count; i++) {
        GString *cell = g_string_new(nullptr);
        append_escaped(cell, cells[i]);
        TableColumn *column = &table->columns[i];
        column->width = MAX(column->width, measure_text_width(cell->str));
        column->has_content |= !is_header && cell->len > 0;
        g_ptr_array_add(table->cells, g_string_free(cell, false));
    }
}

static void append_row(GString *out, const Table *table, char *const *cells) {
    size_t pending_spaces = 0; // written only if text follows
    for (size_t i = 0; i < table->column_count; i++) {
        const TableColumn *column = &table->columns[i];
        if (!column->has_content)
            continue;
        size_t padding = column->width - measure_text_width(cells[i]);
        pending_spaces += column->is_right_aligned ? padding : 0;
        if (*cells[i]) {
            g_string_append_printf(out, "%*s%s", (int)pending_spaces, "", cells[i]);
            pending_spaces = 0;
        }
        pending_spaces += (column->is_right_aligned ? 0 : padding) + 2;
    }
    g_string_append_c(out, '\n');
}

void table_append(GString *out, const Table *table) {
    for (size_t first = 0; first < table->cells->len; first += table->column_count)
        append_row(out, table, (char *const *)table->cells->pdata + first);
}
