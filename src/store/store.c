// Opens a store, pools its read connections, and passes writes to its writer thread.
#include "store/store.h"

#include <fcntl.h>
#include <semaphore.h>
#include <unistd.h>

#include "base/thread.h"
#include "store/database.h"
#include "store/files.h"
#include "store/wal.h"
#include "store/writer.h"

struct Store {
    char *path;
    StoreHealth *health;
    StoreWriter *writer;
    pthread_mutex_t mutex;   // protects `idle_readers`
    GPtrArray *idle_readers; // of Db
};

// SQLite gives the WAL and its index the mode of the database file.
static bool create_private_file(const char *path, Error *error) {
    int fd = file_open_private(path, O_RDWR, error);
    if (fd >= 0)
        close(fd);
    return fd >= 0;
}

static Db *open_write_connection(const char *path, StoreMode mode, Error *error) {
    if (mode == STORE_PRIMARY && !create_private_file(path, error))
        return nullptr;
    int64_t version;
    g_autoptr(Db) db = database_open(path, &version, error);
    if (!db || (mode == STORE_PRIMARY && !store_health_check_at_startup(db, path, error)))
        return nullptr;
    if (mode == STORE_SECONDARY && version < database_get_latest_version()) {
        fail(error, ERROR_VERSION_MISMATCH,
             "%s is in an older format. Start 'estimand serve' once to upgrade it.", path);
        return nullptr;
    }
    return database_configure_writer(db, version, error) ? g_steal_pointer(&db) : nullptr;
}

Store *store_open(const char *path, StoreMode mode, Error *error) {
    g_autoptr(Db) db = open_write_connection(path, mode, error);
    int lock_fd = db ? wal_open_lock(path, error) : -1;
    if (lock_fd < 0)
        return nullptr;
    Store *store = g_new0(Store, 1);
    store->path = g_strdup(path);
    store->health = store_health_new(path);
    store->idle_readers = g_ptr_array_new_with_free_func((GDestroyNotify)db_close);
    pthread_mutex_init(&store->mutex, nullptr);
    store->writer = store_writer_new(g_steal_pointer(&db), lock_fd, mode, store->health);
    return store;
}

bool store_is_empty(const char *path) {
    Error error;
    int64_t version;
    g_autoptr(Db) db = database_open(path, &version, &error);
    return db && (version == 0 || sql_get(db, "SELECT NOT EXISTS (SELECT 1 FROM owners)"));
}

void store_close(Store *store) {
    if (!store)
        return;
    store_flush(store);
    // The last connection to close checkpoints and removes the WAL, so it must be the writer's.
    g_ptr_array_unref(store->idle_readers);
    store_writer_free(store->writer);
    store_health_free(store->health);
    pthread_mutex_destroy(&store->mutex);
    g_free(store->path);
    g_free(store);
}

static Db *take_idle_reader(Store *store) {
    LOCK_GUARD(&store->mutex);
    GPtrArray *readers = store->idle_readers;
    return readers->len > 0 ? g_ptr_array_steal_index(readers, readers->len - 1) : nullptr;
}

Db *store_begin_read(Store *store) {
    Db *db = take_idle_reader(store);
    if (!db) {
        db = db_open(store->path, SQLITE_OPEN_READONLY);
        // In KiB: enough for the interior pages of a million jobs.
        db_run_script(db, "PRAGMA cache_size = -8192");
    }
    sql_run(db, "BEGIN");
    return db;
}

bool store_end_read(Store *store, Db *db, Error *error) {
    sql_run(db, "COMMIT");
    if (!store_health_check_db(store->health, db, error)) {
        db_close(db);
        return false;
    }
    LOCK_GUARD(&store->mutex);
    g_ptr_array_add(store->idle_readers, db);
    return true;
}

bool store_check_health(Store *store, Error *error) {
    return store_health_check(store->health, error);
}

void store_write(Store *store, StoreWrite write) {
    store_writer_submit(store->writer, write);
}

typedef struct {
    void (*apply)(Db *db, void *context);
    void *context;
    Error *error;
    bool is_committed;
    sem_t completed;
} BlockingWrite;

static void apply_blocking_write(Db *db, void *context) {
    BlockingWrite *write = context;
    write->apply(db, write->context);
}

static void complete_blocking_write(void *context, const Error *error) {
    BlockingWrite *write = context;
    write->is_committed = !error;
    if (error)
        *write->error = *error;
    sem_post(&write->completed);
}

bool store_write_and_wait(Store *store, void (*apply)(Db *db, void *context), void *context,
                          Error *error) {
    BlockingWrite write = {.apply = apply, .context = context, .error = error};
    sem_init(&write.completed, 0, 0);
    store_write(store, (StoreWrite){.apply = apply_blocking_write,
                                    .done = complete_blocking_write,
                                    .context = &write});
    while (sem_wait(&write.completed) != 0)
        continue;
    sem_destroy(&write.completed);
    return write.is_committed;
}

void store_flush(Store *store) {
    store_writer_flush(store->writer);
}

StoreCounters store_get_counters(Store *store) {
    return store_writer_get_counters(store->writer);
}
