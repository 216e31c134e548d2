// The checkpoint lock, and the check that a WAL belongs to its database file.
#include "store/wal.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

#include "store/files.h"

enum {
    // From sqlite.org/fileformat.html: this byte of the header is 1 unless the file is in WAL mode.
    WRITE_VERSION_OFFSET = 18,
    ROLLBACK_JOURNAL_WRITE_VERSION = 1,
};

int wal_open_lock(const char *path, Error *error) {
    // SQLite resolves links before it names the WAL, so the lock does too.
    g_autofree char *real_path = realpath(path, nullptr);
    g_autofree char *directory = g_path_get_dirname(real_path ? real_path : path);
    int lock_fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock_fd < 0)
        fail_file_operation(error, directory, "opened");
    return lock_fd;
}

void wal_acquire_lock(int lock_fd) {
    while (flock(lock_fd, LOCK_EX) != 0 && errno == EINTR)
        continue;
}

void wal_release_lock(int lock_fd) {
    flock(lock_fd, LOCK_UN);
}

bool wal_checkpoint(Db *db, int lock_fd, bool should_truncate) {
    if (flock(lock_fd, LOCK_EX | LOCK_NB) != 0)
        return false;
    int mode = should_truncate ? SQLITE_CHECKPOINT_TRUNCATE : SQLITE_CHECKPOINT_PASSIVE;
    int frame_count, copied_frame_count;
    sqlite3_busy_timeout(db->connection, 0);
    int status =
        sqlite3_wal_checkpoint_v2(db->connection, "main", mode, &frame_count, &copied_frame_count);
    sqlite3_busy_timeout(db->connection, DB_BUSY_TIMEOUT_MILLISECONDS);
    wal_release_lock(lock_fd);
    return status == SQLITE_OK && copied_frame_count == frame_count;
}

void wal_advance_generation(Db *db) {
    sql_run(db,
            "UPDATE wal_generation SET previous = lower(current), current = hex(randomblob(16))");
}

void wal_reset_generation(Db *db) {
    sql_run(db, "UPDATE wal_generation SET previous = NULL");
}

// Reads the database file without the WAL. It uses SQLite's descriptor, because closing another one
// would release all of this process's POSIX locks on the file.
static bool read_database_file(Db *db, void *out, int size, int64_t offset) {
    sqlite3_file *file = nullptr;
    sqlite3_file_control(db->connection, "main", SQLITE_FCNTL_FILE_POINTER, (void *)&file);
    return file && file->pMethods && file->pMethods->xRead(file, out, size, offset) == SQLITE_OK;
}

// A backup is not in WAL mode until a daemon has opened it, so no WAL can belong to it.
static bool is_in_rollback_mode(Db *db) {
    uint8_t write_version;
    return read_database_file(db, &write_version, 1, WRITE_VERSION_OFFSET) &&
           write_version == ROLLBACK_JOURNAL_WRITE_VERSION;
}

static bool page_contains_column(const char *page, size_t page_size, RowCursor *rows) {
    size_t size;
    const void *generation = rows_borrow_bytes(rows, &size);
    return memmem(page, page_size, generation, size);
}

// The open cursor pins a snapshot, past which no concurrent checkpoint can advance the file.
static bool has_foreign_generation(Db *db) {
    int64_t page_size = sql_get(db, "PRAGMA page_size");
    int64_t page_number =
        sql_get(db, "SELECT rootpage FROM sqlite_schema WHERE name = 'wal_generation'");
    if (page_number == 0) // an earlier format
        return false;
    g_auto(RowCursor) rows = sql_query(
        db, "SELECT current, upper(previous) FROM wal_generation WHERE previous IS NOT NULL");
    if (!rows_next(&rows))
        return false;
    g_autofree char *page = g_malloc(page_size);
    if (!read_database_file(db, page, (int)page_size, (page_number - 1) * page_size))
        return true;
    for (int i = 0; i < 2; i++)
        if (page_contains_column(page, page_size, &rows))
            return false;
    return true;
}

void wal_check_generation(Db *db) {
    if (db_has_error(db))
        return;
    const char *wal_path = sqlite3_filename_wal(sqlite3_db_filename(db->connection, "main"));
    if (file_get_size(wal_path, "") > 0 && (is_in_rollback_mode(db) || has_foreign_generation(db)))
        db_report_corruption(db, CORRUPTION_STRUCTURE,
                             "its write-ahead log, %s, was written for a different database file, "
                             "as happens when a backup is copied over the database",
                             wal_path);
}
