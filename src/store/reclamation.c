// Incremental deletion and vacuum.
#include "store/reclamation.h"

#include "store/sql.h"

enum { MAX_SLICE_BYTES = 8 << 20, MAX_SLICE_ROW_COUNT = 2000 };

// What the current slice has removed. It spans many jobs if they are small, as a sweep's often are.
typedef struct {
    int64_t bytes, row_count;
} ReclaimedSlice;

static bool is_full(const ReclaimedSlice *slice) {
    return slice->bytes >= MAX_SLICE_BYTES || slice->row_count >= MAX_SLICE_ROW_COUNT;
}

// Takes ownership of `query`, which selects the size of each row. Returns how many of its first
// rows it has added to `slice`.
static SqlValue fill_slice(ReclaimedSlice *slice, RowCursor query) {
    g_auto(RowCursor) rows = query;
    int64_t initial_row_count = slice->row_count;
    for (; !is_full(slice) && rows_next(&rows); slice->row_count++)
        slice->bytes += rows_read_integer(&rows);
    return sql_integer(slice->row_count - initial_row_count);
}

// `table` has the column `bytes_column`, and its column `key_column` is indexed.
#define REMOVE_ROWS(db, slice, table, bytes_column, key_column, key)                               \
    sql_run(db,                                                                                    \
            "DELETE FROM " table " WHERE rowid IN (SELECT rowid FROM " table " WHERE " key_column  \
            " = ? LIMIT ?)",                                                                       \
            sql_integer(key),                                                                      \
            fill_slice(slice, sql_query(db,                                                        \
                                        "SELECT length(" bytes_column ") FROM " table              \
                                        " WHERE " key_column " = ?",                               \
                                        sql_integer(key))))

static int64_t find_next_job(Db *db) {
    return sql_get(db, "SELECT min(job) FROM unreclaimed_jobs");
}

static int64_t find_next_dataset(Db *db) {
    return sql_get(db, "SELECT min(dataset) FROM unreclaimed_datasets");
}

bool reclamation_is_due(Db *db) {
    return find_next_job(db) != 0 || find_next_dataset(db) != 0;
}

static void reclaim_job(Db *db, int64_t job, ReclaimedSlice *slice) {
    REMOVE_ROWS(db, slice, "answers", "results", "job", job);
    REMOVE_ROWS(db, slice, "units", "bytes", "job", job);
    if (!is_full(slice))
        sql_run(db, "DELETE FROM unreclaimed_jobs WHERE job = ?", sql_integer(job));
}

static void reclaim_dataset(Db *db, int64_t dataset, ReclaimedSlice *slice) {
    REMOVE_ROWS(db, slice, "dataset_chunks", "bytes", "dataset", dataset);
    if (!is_full(slice))
        sql_run(db, "DELETE FROM datasets WHERE id = ?", sql_integer(dataset));
}

bool reclamation_run_slice(Db *db) {
    ReclaimedSlice slice = {};
    for (int64_t job; !is_full(&slice) && (job = find_next_job(db)); slice.row_count++)
        reclaim_job(db, job, &slice);
    for (int64_t dataset; !is_full(&slice) && (dataset = find_next_dataset(db)); slice.row_count++)
        reclaim_dataset(db, dataset, &slice);
    if (slice.row_count > 0)
        return true;
    uint64_t initial_free_bytes = store_get_size(db).free_bytes;
    db_run_script(db, "PRAGMA incremental_vacuum(128)");
    return store_get_size(db).free_bytes < initial_free_bytes;
}
