// A text table with aligned columns. The first row is the header.
#pragma once

#include <glib.h>

typedef struct Table Table;

// Returns an empty table. `alignments` has one letter per column: 'l' for left or 'r' for right.
Table *table_new(const char *alignments);

// Frees `table`, which must not be null.
void table_free(Table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_free)

// Adds a row of escaped copies of `cells`, which has one string or null per column.
void table_add_row(Table *table, const char *const *cells);
#define TABLE_ROW(table, ...) table_add_row(table, (const char *const[]){__VA_ARGS__})

// Appends the table to `out`, omitting columns that are empty below the header.
void table_append(GString *out, const Table *table);
