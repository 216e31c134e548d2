// The writes that upload, use and delete datasets.
#include "store/datasets.h"
#include "store/sql.h"

DatasetKey datasets_begin(Db *db) {
    DatasetKey key = job_id_generate(sql_get(db, "SELECT max(id) FROM datasets"), store_get_time());
    sql_run(db, "INSERT INTO datasets (id) VALUES (?)", sql_integer(key));
    return key;
}

void datasets_add_rows(Db *db, DatasetKey key, uint64_t first_row, size_t column_count,
                       GBytes *rows) {
    size_t size;
    const double *values = g_bytes_get_data(rows, &size);
    if (size == 0)
        return;
    size_t row_count = size / sizeof(double) / column_count;
    g_autofree double *column = g_new(double, row_count);
    for (size_t position = 0; position < column_count; position++) {
        for (size_t row = 0; row < row_count; row++)
            column[row] = values[row * column_count + position];
        sql_run(db,
                "INSERT INTO dataset_chunks (dataset, position, first_row, bytes, checksum) "
                "VALUES (?1, ?2, ?3, ?4, checksum(?1, ?2, ?3, ?4))",
                sql_integer(key), sql_integer(position), sql_integer(first_row),
                sql_blob(column, row_count * sizeof *column));
    }
}

void datasets_discard(Db *db, DatasetKey key) {
    sql_run(db, "DELETE FROM dataset_columns WHERE dataset = ?", sql_integer(key));
    sql_run(db, "UPDATE datasets SET hash = NULL WHERE id = ?", sql_integer(key));
    sql_run(db, "INSERT OR IGNORE INTO unreclaimed_datasets (dataset) VALUES (?)",
            sql_integer(key));
}

DatasetKey datasets_find_upload(Db *db) {
    return sql_get(db, "SELECT id FROM datasets WHERE hash IS NULL "
                       "AND id NOT IN (SELECT dataset FROM unreclaimed_datasets)");
}

void datasets_complete(Db *db, DatasetKey key, const DatasetInfo *info, OwnerId owner) {
    DatasetKey existing_key = datasets_find(db, info->id);
    if (existing_key) {
        datasets_discard(db, key);
        key = existing_key;
    }
    sql_run(db,
            "UPDATE datasets SET hash = ?2, row_count = ?3, column_count = ?4, "
            "checksum = checksum(?1, ?2, ?3, ?4) WHERE id = ?1",
            sql_integer(key), sql_text(info->id), sql_integer(info->row_count),
            sql_integer(info->column_count));
    for (size_t i = 0; i < info->column_count; i++)
        sql_run(db,
                "REPLACE INTO dataset_columns (dataset, position, name, invalid_row, invalid_cell, "
                "checksum) VALUES (?1, ?2, ?3, ?4, ?5, checksum(?1, ?2, ?3, ?4, ?5))",
                sql_integer(key), sql_integer(i), sql_text(info->columns[i].name),
                sql_nonzero(info->columns[i].invalid_row), sql_text(info->columns[i].invalid_cell));
    sql_run(db, "INSERT OR IGNORE INTO dataset_owners (dataset, owner) VALUES (?, ?)",
            sql_integer(key), sql_integer(owner));
    if (sql_get_change_count(db) > 0)
        owners_add_stored_bytes(db, owner, (int64_t)dataset_get_bytes(info));
}

void datasets_add_uses(Db *db, NameList ids, JobId job, SweepId sweep) {
    for (size_t i = 0; i < ids.count; i++)
        sql_run(db,
                "INSERT INTO dataset_uses (dataset, job, sweep) "
                "SELECT id, ?, ? FROM datasets WHERE hash = ?",
                sql_nonzero(job), sql_nonzero(sweep), sql_text(ids.items[i]));
}

// Returns a use by `owner`, or by anyone if that is 0. A sweep is preferred to its jobs.
static DatasetUse find_use(Db *db, DatasetKey key, OwnerId owner) {
    g_auto(RowCursor) rows = sql_query(
        db,
        "SELECT job, sweep FROM dataset_uses LEFT JOIN jobs ON jobs.id = job "
        "LEFT JOIN sweeps ON sweeps.id = sweep "
        "WHERE dataset = ?1 AND ?2 IN (0, jobs.owner, sweeps.owner) ORDER BY sweep DESC LIMIT 1",
        sql_integer(key), sql_integer(owner));
    DatasetUse use = {};
    if (rows_next(&rows)) {
        use.job = rows_read_integer(&rows);
        use.sweep = rows_read_integer(&rows);
    }
    return use;
}

DatasetUse datasets_release(Db *db, DatasetKey key, OwnerId owner) {
    bool is_shared =
        sql_get(db, "SELECT 1 FROM dataset_owners WHERE dataset = ?1 AND ?2 NOT IN (0, owner)",
                sql_integer(key), sql_integer(owner));
    DatasetUse use = find_use(db, key, is_shared ? owner : 0);
    if (use.job || use.sweep)
        return use;
    int64_t bytes = sql_get(db, "SELECT row_count * column_count * 8 FROM datasets WHERE id = ?",
                            sql_integer(key));
    for (OwnerId released;
         (released =
              sql_get(db, "SELECT owner FROM dataset_owners WHERE dataset = ? AND ? IN (0, owner)",
                      sql_integer(key), sql_integer(owner)));) {
        sql_run(db, "DELETE FROM dataset_owners WHERE dataset = ? AND owner = ?", sql_integer(key),
                sql_integer(released));
        owners_add_stored_bytes(db, released, -bytes);
    }
    if (!is_shared) {
        datasets_discard(db, key);
        db->should_truncate_wal = true;
    }
    return use;
}
