// The SQLite database: any number of concurrent readers, and one writer thread with group commit.
//
// A query is a function on a Db, written with sql.h. It returns no error: after its first error a
// Db ignores statements, and store_end_read or the write's callback reports that error.
#pragma once

#include <glib.h>
#include <inttypes.h>

#include "base/error.h"

typedef struct Store Store;
typedef struct Db Db;

// The write-ahead log (WAL) is checkpointed before it grows much beyond this size.
enum { STORE_MAX_WAL_BYTES = 16 << 20 };

typedef enum {
    STORE_PRIMARY,   // the daemon: creates, checks and migrates the database, and runs maintenance
    STORE_SECONDARY, // a command beside the daemon: the database must be in the current format
} StoreMode;

// Opens the database at the absolute `path`, or returns null. A database that is corrupt, or is not
// in a known format, is left unmodified. At most one STORE_PRIMARY may be open on a database.
Store *store_open(const char *path, StoreMode mode, Error *error);

// Returns whether the file at `path` is a valid database without any owner, as a new one is. It
// does not modify the file.
bool store_is_empty(const char *path);

// Commits the queued writes, and frees `store`, which may be null.
void store_close(Store *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Store, store_close)

// Begins a read transaction, which sees one snapshot. Keep it short: it prevents the WAL's reuse.
Db *store_begin_read(Store *store);

// Ends the read transaction of `db`. Returns false if any of its queries failed.
bool store_end_read(Store *store, Db *db, Error *error);

// Returns false, with ERROR_STORAGE, once any read or write has found corruption. Does not block.
bool store_check_health(Store *store, Error *error);

// The callback of an asynchronous operation. It is called once, with a null `error` on success.
typedef struct {
    void (*call)(void *context, const Error *error);
    void *context;
} Completion;

// Calls `completion` with `error`.
static inline void completion_invoke(Completion completion, const Error *error) {
    completion.call(completion.context, error);
}

// An atomic write. Both functions run on the writer thread, and must not block.
typedef struct {
    // If its group fails it is called again in a transaction of its own, so it must change only the
    // database and its own results.
    void (*apply)(Db *db, void *context);
    void (*done)(void *context, const Error *error); // the write is durable, or was rolled back
    void *context;
    // Writes commit in submission order, except that those with a nonzero `bulk_bytes` have lower
    // priority. The caller bounds the bytes that it has queued.
    size_t bulk_bytes;
} StoreWrite;

// Queues `write`. Does not block.
void store_write(Store *store, StoreWrite write);

// Queues a write that calls `apply(db, context)`, and blocks until it has committed or failed.
bool store_write_and_wait(Store *store, void (*apply)(Db *db, void *context), void *context,
                          Error *error);

// Blocks until the write queue is empty, including any writes that callbacks add.
void store_flush(Store *store);

typedef struct {
    uint64_t commits, writes, failed_writes;
} StoreCounters;

// Returns the totals since `store` was opened.
StoreCounters store_get_counters(Store *store);

typedef struct {
    uint64_t bytes;      // of the database, without the WAL
    uint64_t free_bytes; // of its unused pages
} StoreSize;

// Returns the size of the database.
StoreSize store_get_size(Db *db);

// Returns the current time in the store's unit: milliseconds since the Unix epoch.
static inline int64_t store_get_time() {
    return g_get_real_time() / 1000;
}
