// Connections and prepared statements, for the files of this directory. `sql` is always a string
// literal: a Db prepares it once, and caches the statement under the literal's address.
//
//     sql_run(db, "DELETE FROM tags WHERE job = ?", sql_integer(id));
//
//     g_auto(RowCursor) rows = sql_query(db, "SELECT tag FROM tags WHERE job = ?",
//     sql_integer(id)); while (rows_next(&rows))
//         puts(rows_read_text(&rows, arena));
#pragma once

#include <sqlite3.h>

#include "base/arena.h"
#include "store/job_id.h"
#include "store/store.h"

// How long a connection waits for the write lock, which another process may hold.
enum { DB_BUSY_TIMEOUT_MILLISECONDS = 10000 };

typedef enum {
    CORRUPTION_NONE,
    CORRUPTION_ROW,       // a row is missing or does not match its checksum
    CORRUPTION_STRUCTURE, // SQLite's own pages are inconsistent
} CorruptionKind;

// One connection, used by one thread at a time.
struct Db {
    sqlite3 *connection;
    GHashTable *statements;
    Error error;               // the first since the last db_check_error
    CorruptionKind corruption; // the cause of the latest ERROR_CORRUPT
    bool should_truncate_wal;  // set by a write whose old data must not remain in the WAL
};

// Opens `path` with SQLite's `flags`. Never returns null: a failure is held as the Db's error.
Db *db_open(const char *path, int flags);

// Closes and frees `db`, which may be null.
void db_close(Db *db);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Db, db_close)

// Runs any number of statements, without caching them.
void db_run_script(Db *db, const char *sql);

// Returns whether `status`, from a direct call to SQLite, is a success. Otherwise records an error.
bool db_check_status(Db *db, int status);

// Records an ERROR_CORRUPT of `kind`, unless `db` already has an error. `format` states the finding
// as a clause, such as "job %s has no protocol".
void db_report_corruption(Db *db, CorruptionKind kind, const char *format, ...) G_GNUC_PRINTF(3, 4);

// Reports that the `contents`, such as "units", of `job` do not match their checksum.
void db_report_checksum_mismatch(Db *db, const char *contents, JobId job);

// Returns whether `db` has an error that db_check_error has not yet taken.
bool db_has_error(const Db *db);

// If `db` has an error, moves it to `error`, rolls back any open transaction and returns false.
bool db_check_error(Db *db, Error *error);

// A statement's parameter. It borrows its text or bytes until the statement is reset.
typedef struct {
    int type; // SQLITE_INTEGER, SQLITE_TEXT, SQLITE_BLOB or SQLITE_NULL
    int64_t integer;
    const void *bytes;
    size_t size;
} SqlValue;

// Constructors of SqlValue. sql_nonzero makes NULL from 0, and sql_text and sql_bytes from null.
SqlValue sql_null();
SqlValue sql_integer(int64_t value);
SqlValue sql_nonzero(int64_t value);
SqlValue sql_text(const char *text);
SqlValue sql_bytes(GBytes *bytes);
SqlValue sql_blob(const void *bytes, size_t size);

// Iterates over a query's rows, and over the columns of each from left to right.
typedef struct {
    Db *db;
    sqlite3_stmt *statement;
    int next_column;
} RowCursor;

// Implementations of the macros below.
RowCursor sql_query_values(Db *db, const char *sql, const SqlValue *values, size_t value_count);
int64_t sql_read_first_integer(RowCursor rows);
#define SQL_VALUES(...) ((SqlValue[]){{}, ##__VA_ARGS__})

// Binds the SqlValue arguments to `sql`, and returns a cursor before its first row.
#define sql_query(db, sql, ...)                                                                    \
    sql_query_values(db, "" sql, SQL_VALUES(__VA_ARGS__) + 1,                                      \
                     G_N_ELEMENTS(SQL_VALUES(__VA_ARGS__)) - 1)

// Returns the first column of a query's first row, or 0 if it is NULL or there is no row.
#define sql_get(...) sql_read_first_integer(sql_query(__VA_ARGS__))

// Runs a statement that returns no rows.
#define sql_run(...) ((void)sql_get(__VA_ARGS__))

// Returns the number of rows that the last statement changed.
int64_t sql_get_change_count(Db *db);

// Advances to the next row. Returns false after the last row, or on an error.
bool rows_next(RowCursor *rows);

// Resets the cursor's statement.
void rows_clear(RowCursor *rows);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RowCursor, rows_clear)

// As rows_next, for a query whose first column is a condition from checksum.h. If that is false,
// calls db_report_checksum_mismatch and returns false.
bool rows_next_intact(RowCursor *rows, const char *contents, JobId job);

// Reads the next column as an integer. NULL gives 0.
int64_t rows_read_integer(RowCursor *rows);

// Reads the next column as a string that `arena` owns. NULL gives null.
const char *rows_read_text(RowCursor *rows, Arena *arena);

// Reads the next column as bytes that the caller owns. NULL gives null.
GBytes *rows_read_bytes(RowCursor *rows);

// Reads the next column without copying it: it is valid until the next row. NULL gives null.
const void *rows_borrow_bytes(RowCursor *rows, size_t *size);

// Reads the next column as an index into the null-terminated `names`. Other text is corruption.
int rows_read_choice(RowCursor *rows, const char *const *names);
