// The queries that read datasets and their values.
#include <string.h>

#include "store/checksum.h"
#include "store/datasets.h"
#include "store/sql.h"

DatasetKey datasets_find(Db *db, const char *id) {
    return sql_get(db, "SELECT id FROM datasets WHERE hash = ?", sql_text(id));
}

const char *datasets_find_missing(Db *db, NameList ids) {
    for (size_t i = 0; i < ids.count; i++)
        if (!datasets_find(db, ids.items[i]))
            return ids.items[i];
    return nullptr;
}

DatasetKey datasets_search(Db *db, const char *owner_name, DatasetKey before) {
    return sql_get(db,
                   "SELECT dataset FROM dataset_owners WHERE dataset < ?1 AND (?2 IS NULL OR "
                   "owner = (SELECT id FROM owners WHERE name = ?2)) ORDER BY dataset DESC",
                   sql_integer(before), sql_text(owner_name));
}

bool datasets_has_owner(Db *db, DatasetKey key, OwnerId owner) {
    return sql_get(db, "SELECT 1 FROM dataset_owners WHERE dataset = ? AND owner = ?",
                   sql_integer(key), sql_integer(owner));
}

static bool report_damage(Db *db, const char *contents, const DatasetInfo *info) {
    db_report_corruption(db, CORRUPTION_ROW, "checksum mismatch in the %s of dataset %s", contents,
                         info->id);
    return false;
}

static bool read_columns(Db *db, DatasetKey key, Arena *arena, DatasetInfo *info) {
    DatasetColumn *columns = ARENA_NEW(arena, DatasetColumn, info->column_count);
    info->columns = columns;
    g_auto(RowCursor) rows =
        sql_query(db,
                  "SELECT " DATASET_COLUMN_IS_INTACT ", name, invalid_row, invalid_cell "
                  "FROM dataset_columns WHERE dataset = ? ORDER BY position",
                  sql_integer(key));
    for (size_t i = 0; i < info->column_count; i++) {
        if (!rows_next(&rows) || !rows_read_integer(&rows))
            return report_damage(db, "columns", info);
        columns[i].name = rows_read_text(&rows, arena);
        columns[i].invalid_row = rows_read_integer(&rows);
        columns[i].invalid_cell = rows_read_text(&rows, arena);
    }
    return true;
}

static NameList read_owner_names(Db *db, DatasetKey key, Arena *arena) {
    GPtrArray *names = arena_adopt(arena, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref);
    g_auto(RowCursor) rows = sql_query(
        db,
        "SELECT name FROM dataset_owners JOIN owners ON id = owner WHERE dataset = ? ORDER BY 1",
        sql_integer(key));
    while (rows_next(&rows))
        g_ptr_array_add(names, (void *)rows_read_text(&rows, arena));
    return (NameList){(const char *const *)names->pdata, names->len};
}

bool datasets_get(Db *db, DatasetKey key, Arena *arena, DatasetRecord *dataset) {
    *dataset = (DatasetRecord){.key = key};
    DatasetInfo *info = &dataset->info;
    g_auto(RowCursor) rows =
        sql_query(db,
                  "SELECT hash, " DATASET_IS_INTACT ", row_count, column_count FROM datasets "
                  "WHERE id = ? AND hash IS NOT NULL",
                  sql_integer(key));
    if (!rows_next(&rows))
        return false;
    info->id = rows_read_text(&rows, arena);
    if (!rows_read_integer(&rows))
        return report_damage(db, "record", info);
    info->row_count = rows_read_integer(&rows);
    info->column_count = rows_read_integer(&rows);
    dataset->owner_names = read_owner_names(db, key, arena);
    return read_columns(db, key, arena, info);
}

// Returns the chunk of the column `position` that starts at `first_row`, or null after an error.
// The caller owns it.
static GBytes *read_chunk(Db *db, const DatasetRecord *dataset, size_t position,
                          uint64_t first_row) {
    g_auto(RowCursor) rows =
        sql_query(db,
                  "SELECT " DATASET_CHUNK_IS_INTACT ", bytes FROM dataset_chunks "
                  "WHERE dataset = ? AND position = ? AND first_row = ?",
                  sql_integer(dataset->key), sql_integer(position), sql_integer(first_row));
    g_autoptr(GBytes) chunk =
        rows_next(&rows) && rows_read_integer(&rows) ? rows_read_bytes(&rows) : nullptr;
    size_t row_count = chunk ? g_bytes_get_size(chunk) / sizeof(double) : 0;
    if (row_count > 0 && row_count <= dataset->info.row_count - first_row)
        return g_steal_pointer(&chunk);
    report_damage(db, "values", &dataset->info);
    return nullptr;
}

// Returns the number of values in `chunk`, of which it writes at most `max_count`.
static size_t scatter_chunk(GBytes *chunk, double *out, size_t stride, size_t max_count) {
    const double *values = g_bytes_get_data(chunk, nullptr);
    size_t count = g_bytes_get_size(chunk) / sizeof *values;
    for (size_t i = 0; i < MIN(count, max_count); i++)
        out[i * stride] = values[i];
    return count;
}

void datasets_read_column(Db *db, const DatasetRecord *dataset, size_t position, double *out,
                          size_t stride) {
    for (uint64_t row = 0; row < dataset->info.row_count;) {
        g_autoptr(GBytes) chunk = read_chunk(db, dataset, position, row);
        if (!chunk)
            return;
        row += scatter_chunk(chunk, out + row * stride, stride, SIZE_MAX);
    }
}

GBytes *datasets_read_rows(Db *db, const DatasetRecord *dataset, uint64_t first_row) {
    size_t column_count = dataset->info.column_count, row_count = 0;
    g_autofree double *values = nullptr;
    for (size_t position = 0; position < column_count; position++) {
        g_autoptr(GBytes) chunk = read_chunk(db, dataset, position, first_row);
        if (!chunk)
            return nullptr;
        if (position == 0) {
            row_count = g_bytes_get_size(chunk) / sizeof(double);
            values = g_new(double, row_count *column_count);
        }
        if (scatter_chunk(chunk, values + position, column_count, row_count) != row_count) {
            report_damage(db, "values", &dataset->info);
            return nullptr;
        }
    }
    return g_bytes_new_take(g_steal_pointer(&values), row_count * column_count * sizeof(double));
}
