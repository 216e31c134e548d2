// Connections, the statement cache, and the translation of SQLite's errors.
#include "store/sql.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>

#include "base/text.h"
#include "store/checksum.h"

bool db_has_error(const Db *db) {
    return db->error.code != ERROR_NONE;
}

void db_report_corruption(Db *db, CorruptionKind kind, const char *format, ...) {
    if (db_has_error(db))
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *finding = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    db->corruption = kind;
    fail(&db->error, ERROR_CORRUPT, "The database is corrupt: %s.", finding);
}

void db_report_checksum_mismatch(Db *db, const char *contents, JobId job) {
    db_report_corruption(db, CORRUPTION_ROW, "checksum mismatch in the %s of job %s", contents,
                         job_id_to_text(job).text);
}

bool db_check_status(Db *db, int status) {
    if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE)
        return true;
    if (status == SQLITE_CORRUPT || status == SQLITE_NOTADB)
        db_report_corruption(db, CORRUPTION_STRUCTURE, "%s", sqlite3_errmsg(db->connection));
    if (db_has_error(db))
        return false;
    bool has_errno = status == SQLITE_IOERR || status == SQLITE_CANTOPEN;
    int cause = has_errno ? sqlite3_system_errno(db->connection) : 0;
    if (status == SQLITE_FULL || cause == ENOSPC || cause == EDQUOT)
        return fail(&db->error, ERROR_DISK_FULL,
                    "The disk is full, so the write failed. No stored data was lost. Retry when "
                    "disk space is available.");
    return fail(&db->error, ERROR_STORAGE, "The database failed: %s%s%s.",
                sqlite3_errmsg(db->connection), cause ? ": " : "", cause ? g_strerror(cause) : "");
}

static void finalize_statement(void *statement) {
    sqlite3_finalize(statement);
}

// Memory statistics would serialize the allocations of all connections on one mutex.
static void configure_library() {
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    sqlite3_initialize();
}

Db *db_open(const char *path, int flags) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, configure_library);
    Db *db = g_new0(Db, 1);
    db->statements = g_hash_table_new_full(nullptr, nullptr, nullptr, finalize_statement);
    flags |= SQLITE_OPEN_NOMUTEX;
    if (db_check_status(db, sqlite3_open_v2(path, &db->connection, flags, nullptr))) {
        sqlite3_busy_timeout(db->connection, DB_BUSY_TIMEOUT_MILLISECONDS);
        db_check_status(db, checksum_define_function(db->connection));
    }
    return db;
}

void db_close(Db *db) {
    if (!db)
        return;
    g_hash_table_destroy(db->statements);
    sqlite3_close(db->connection);
    g_free(db);
}

void db_run_script(Db *db, const char *sql) {
    if (!db_has_error(db))
        db_check_status(db, sqlite3_exec(db->connection, sql, nullptr, nullptr, nullptr));
}

bool db_check_error(Db *db, Error *error) {
    if (!db_has_error(db))
        return true;
    *error = db->error;
    db->error.code = ERROR_NONE;
    if (db->connection && !sqlite3_get_autocommit(db->connection))
        sqlite3_exec(db->connection, "ROLLBACK", nullptr, nullptr, nullptr);
    return false;
}

SqlValue sql_null() {
    return (SqlValue){.type = SQLITE_NULL};
}

SqlValue sql_integer(int64_t value) {
    return (SqlValue){.type = SQLITE_INTEGER, .integer = value};
}

SqlValue sql_nonzero(int64_t value) {
    return value ? sql_integer(value) : sql_null();
}

SqlValue sql_text(const char *text) {
    return text ? (SqlValue){.type = SQLITE_TEXT, .bytes = text, .size = strlen(text)} : sql_null();
}

SqlValue sql_blob(const void *bytes, size_t size) {
    return (SqlValue){.type = SQLITE_BLOB, .bytes = size ? bytes : "", .size = size};
}

SqlValue sql_bytes(GBytes *bytes) {
    return bytes ? sql_blob(g_bytes_get_data(bytes, nullptr), g_bytes_get_size(bytes)) : sql_null();
}

static int bind_value(sqlite3_stmt *statement, int index, const SqlValue *value) {
    switch (value->type) {
    case SQLITE_INTEGER:
        return sqlite3_bind_int64(statement, index, value->integer);
    case SQLITE_TEXT:
        return sqlite3_bind_text64(statement, index, value->bytes, value->size, SQLITE_STATIC,
                                   SQLITE_UTF8);
    case SQLITE_BLOB:
        return sqlite3_bind_blob64(statement, index, value->bytes, value->size, SQLITE_STATIC);
    default:
        return sqlite3_bind_null(statement, index);
    }
}

static sqlite3_stmt *prepare_statement(Db *db, const char *sql) {
    sqlite3_stmt *statement = g_hash_table_lookup(db->statements, sql);
    if (!statement &&
        db_check_status(db, sqlite3_prepare_v3(db->connection, sql, -1, SQLITE_PREPARE_PERSISTENT,
                                               &statement, nullptr)))
        g_hash_table_insert(db->statements, (void *)sql, statement);
    return statement;
}

RowCursor sql_query_values(Db *db, const char *sql, const SqlValue *values, size_t value_count) {
    sqlite3_stmt *statement = db_has_error(db) ? nullptr : prepare_statement(db, sql);
    if (statement) {
        g_assert((size_t)sqlite3_bind_parameter_count(statement) == value_count);
        for (size_t i = 0; i < value_count; i++)
            db_check_status(db, bind_value(statement, (int)i + 1, &values[i]));
    }
    return (RowCursor){.db = db, .statement = statement};
}

int64_t sql_read_first_integer(RowCursor rows) {
    int64_t value = rows_next(&rows) ? rows_read_integer(&rows) : 0;
    rows_clear(&rows);
    return value;
}

int64_t sql_get_change_count(Db *db) {
    return db_has_error(db) ? 0 : sqlite3_changes64(db->connection);
}

bool rows_next(RowCursor *rows) {
    if (db_has_error(rows->db))
        return false;
    rows->next_column = 0;
    int status = sqlite3_step(rows->statement);
    return db_check_status(rows->db, status) && status == SQLITE_ROW;
}

void rows_clear(RowCursor *rows) {
    db_check_status(rows->db, sqlite3_reset(rows->statement));
}

bool rows_next_intact(RowCursor *rows, const char *contents, JobId job) {
    if (!rows_next(rows))
        return false;
    if (rows_read_integer(rows))
        return true;
    db_report_checksum_mismatch(rows->db, contents, job);
    return false;
}

int64_t rows_read_integer(RowCursor *rows) {
    return sqlite3_column_int64(rows->statement, rows->next_column++);
}

const void *rows_borrow_bytes(RowCursor *rows, size_t *size) {
    int column = rows->next_column++;
    bool is_null = sqlite3_column_type(rows->statement, column) == SQLITE_NULL;
    const void *bytes = sqlite3_column_blob(rows->statement, column);
    *size = sqlite3_column_bytes(rows->statement, column);
    return bytes || is_null ? bytes : "";
}

const char *rows_read_text(RowCursor *rows, Arena *arena) {
    size_t size;
    const void *text = rows_borrow_bytes(rows, &size);
    return text ? memcpy(arena_allocate(arena, size + 1, 1), text, size) : nullptr;
}

GBytes *rows_read_bytes(RowCursor *rows) {
    size_t size;
    const void *bytes = rows_borrow_bytes(rows, &size);
    return bytes ? g_bytes_new(bytes, size) : nullptr;
}

int rows_read_choice(RowCursor *rows, const char *const *names) {
    const char *text = (const char *)sqlite3_column_text(rows->statement, rows->next_column++);
    int index = text ? text_find_index(text, names) : -1;
    if (index >= 0)
        return index;
    db_report_corruption(rows->db, CORRUPTION_ROW, "column '%s' has an invalid value",
                         sqlite3_column_name(rows->statement, rows->next_column - 1));
    return 0;
}

StoreSize store_get_size(Db *db) {
    int64_t page_size = sql_get(db, "PRAGMA page_size");
    return (StoreSize){page_size * sql_get(db, "PRAGMA page_count"),
                       page_size * sql_get(db, "PRAGMA freelist_count")};
}
