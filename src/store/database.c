// Opens the database file, checks its format, and applies schema/migrations.
#include "store/database.h"

#include "base/embedded.h"
#include "store/documents.h"
#include "store/wal.h"

enum { APPLICATION_ID = 0x4553544d }; // "ESTM"

extern const EmbeddedFile migrations[];

int64_t database_get_latest_version() {
    int64_t migration_count = 0;
    while (migrations[migration_count].name)
        migration_count++;
    return migration_count;
}

static void set_checkpoint_on_close(Db *db, bool is_enabled) {
    if (!db_has_error(db))
        sqlite3_db_config(db->connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, (int)!is_enabled,
                          nullptr);
}

static bool check_format(Db *db, const char *path, int64_t *version, Error *error) {
    *version = sql_get(db, "PRAGMA user_version");
    bool is_estimand = sql_get(db, "PRAGMA application_id") == APPLICATION_ID;
    bool is_empty = *version == 0 && sql_get(db, "SELECT count(*) FROM sqlite_schema") == 0;
    Error cause;
    if (!db_check_error(db, &cause))
        return fail(error, cause.code, "%s cannot be opened. %s", path, cause.detail);
    if ((!is_estimand && !is_empty) || *version < 0)
        return fail(error, ERROR_STORAGE, "%s is not an Estimand database.", path);
    if (*version > database_get_latest_version())
        return fail(error, ERROR_VERSION_MISMATCH,
                    "%s was written by a newer release: its format version is %" PRId64
                    ", and this release supports up to %" PRId64
                    ". Run that release, or restore a backup from before the upgrade.",
                    path, *version, database_get_latest_version());
    return true;
}

Db *database_open(const char *path, int64_t *version, Error *error) {
    g_autoptr(Db) db = db_open(path, SQLITE_OPEN_READWRITE);
    set_checkpoint_on_close(db, false);
    wal_check_generation(db);
    return check_format(db, path, version, error) ? g_steal_pointer(&db) : nullptr;
}

// One transaction, so that a failed upgrade leaves a database that the old release can open.
static void apply_migrations(Db *db, int64_t version) {
    documents_define_pack_function(db);
    db_run_script(db, "BEGIN IMMEDIATE");
    for (; migrations[version].name; version++)
        db_run_script(db, migrations[version].bytes);
    wal_reset_generation(db);
    g_autofree char *commit_script =
        g_strdup_printf("PRAGMA application_id = %d; PRAGMA user_version = %" PRId64 "; COMMIT",
                        APPLICATION_ID, version);
    db_run_script(db, commit_script);
    db->should_truncate_wal = true;
}

bool database_configure_writer(Db *db, int64_t version, Error *error) {
    if (version == 0) // neither can be set once there is a table or a WAL
        db_run_script(db, "PRAGMA page_size = " G_STRINGIFY(
                              DATABASE_PAGE_BYTES) ";"
                                                   "PRAGMA auto_vacuum = INCREMENTAL");
    db_run_script(db,
                  "PRAGMA journal_mode = WAL;"
                  "PRAGMA wal_autocheckpoint = 0;" // see wal.h
                  "PRAGMA synchronous = FULL;"
                  "PRAGMA journal_size_limit = 25165824;" // STORE_MAX_WAL_BYTES plus a large group
                  "PRAGMA cache_size = -8192;"            // in KiB; enough for the largest group
                  "PRAGMA secure_delete = FAST"); // Debian's default, ON, deletes 12 times slower
    if (version < database_get_latest_version())
        apply_migrations(db, version);
    // Only now, because a migration's statement journal can be as large as a table.
    db_run_script(db, "PRAGMA temp_store = MEMORY; PRAGMA foreign_keys = ON");
    set_checkpoint_on_close(db, true);
    return db_check_error(db, error);
}
