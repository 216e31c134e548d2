// Checks of a whole database.
#include "store/verify.h"

#include "store/checksum.h"
#include "store/database.h"

enum { FIRST_VERSION_WITH_CHECKSUMS = 3, FIRST_VERSION_WITH_DATASETS = 5 };

// Takes ownership of `query`, each of whose rows describes a defect.
static void report_first_defect(RowCursor query) {
    g_auto(RowCursor) rows = query;
    g_autoptr(Arena) arena = arena_new();
    if (rows_next(&rows))
        db_report_corruption(rows.db, CORRUPTION_STRUCTURE, "%s", rows_read_text(&rows, arena));
}

// SQLite puts a heading line before the first defect of a page.
#define DEFECTS_OF(check)                                                                          \
    "SELECT substr(" check ", instr(" check ", char(10)) + 1) FROM pragma_" check "(1) "           \
    "WHERE " check " != 'ok'"

void verify_pages(Db *db) {
    report_first_defect(sql_query(db, DEFECTS_OF("quick_check")));
}

void verify_table_roots(Db *db) {
    g_autoptr(Arena) arena = arena_new();
    g_auto(RowCursor) rows =
        sql_query(db, "SELECT printf('SELECT 1 FROM \"%w\" NOT INDEXED LIMIT 1', name) "
                      "FROM sqlite_schema WHERE type = 'table'");
    while (rows_next(&rows))
        db_run_script(db, rows_read_text(&rows, arena));
}

// Takes ownership of `query`, which selects the jobs whose `contents` do not match their checksum.
static void report_first_mismatch(RowCursor query, const char *contents) {
    JobId job = sql_read_first_integer(query);
    if (job)
        db_report_checksum_mismatch(query.db, contents, job);
}

static void verify_checksums(Db *db) {
    report_first_mismatch(sql_query(db, "SELECT id FROM jobs WHERE NOT " JOB_IS_INTACT), "record");
    report_first_mismatch(sql_query(db, "SELECT job FROM protocols WHERE NOT " PROTOCOL_IS_INTACT),
                          "protocol");
    report_first_mismatch(sql_query(db, "SELECT job FROM endings WHERE NOT " ENDING_IS_INTACT),
                          "result");
    report_first_mismatch(
        sql_query(db, "SELECT job FROM unfinished WHERE NOT " CHECKPOINT_IS_INTACT), "checkpoint");
    // A deleted job's units and answers are never read again.
    report_first_mismatch(sql_query(db, "SELECT job FROM units WHERE job NOT IN "
                                        "(SELECT job FROM deletions) AND NOT " UNITS_ARE_INTACT),
                          "units");
    report_first_mismatch(sql_query(db, "SELECT job FROM answers WHERE job NOT IN "
                                        "(SELECT job FROM deletions) AND NOT " ANSWERS_ARE_INTACT),
                          "external values");
    report_first_mismatch(sql_query(db, "SELECT job FROM blob_references WHERE blob IN "
                                        "(SELECT id FROM blobs WHERE NOT " BLOB_IS_INTACT ")"),
                          "model or params");
}

// A row that is being removed is never read again.
static void verify_datasets(Db *db) {
    g_autoptr(Arena) arena = arena_new();
    g_auto(RowCursor) rows = sql_query(
        db, "SELECT hash FROM datasets WHERE hash IS NOT NULL AND (NOT " DATASET_IS_INTACT
            " OR column_count != (SELECT count(*) FROM dataset_columns "
            "WHERE dataset = datasets.id AND " DATASET_COLUMN_IS_INTACT
            ") OR 8 * row_count * column_count IS NOT (SELECT sum(length(bytes)) "
            "FROM dataset_chunks WHERE dataset = datasets.id AND " DATASET_CHUNK_IS_INTACT "))");
    if (rows_next(&rows))
        db_report_corruption(db, CORRUPTION_ROW, "checksum mismatch in dataset %s",
                             rows_read_text(&rows, arena));
}

static void verify_sweeps(Db *db) {
    SweepId id = sql_get(
        db, "SELECT id FROM sweeps WHERE NOT " SWEEP_IS_INTACT
            " UNION ALL SELECT sweep FROM sweep_specs WHERE NOT " SWEEP_SPEC_IS_INTACT
            " UNION ALL SELECT sweep FROM sweep_points WHERE NOT " SWEEP_POINT_IS_INTACT
            " UNION ALL SELECT sweep FROM sweep_axes AS axes WHERE length != (SELECT count(*) "
            "FROM sweep_values WHERE sweep = axes.sweep AND axis = axes.axis "
            "AND " SWEEP_VALUE_IS_INTACT ")");
    if (id)
        db_report_corruption(db, CORRUPTION_ROW, "checksum mismatch in sweep %s",
                             job_id_to_text(id).text);
}

bool verify_database_file(const char *path, Error *error) {
    int64_t version;
    g_autoptr(Db) db = database_open(path, &version, error);
    if (!db)
        return false;
    if (version == 0)
        return fail(error, ERROR_CORRUPT, "The database is empty.");
    report_first_defect(sql_query(db, DEFECTS_OF("integrity_check")));
    report_first_defect(sql_query(db, "SELECT printf('a row of %s refers to a missing row of %s', "
                                      "\"table\", parent) FROM pragma_foreign_key_check"));
    if (version >= FIRST_VERSION_WITH_CHECKSUMS)
        verify_checksums(db);
    if (version >= FIRST_VERSION_WITH_DATASETS) {
        verify_datasets(db);
        verify_sweeps(db);
    }
    return db_check_error(db, error);
}
