// Group commit: writes queued during one transaction form the next and share its fsync. An idle
// writer commits without a batching delay. Small writes run between any two slow operations (bulk
// write, reclamation, WAL checkpoint).
#include "store/writer.h"

#include <unistd.h>

#include "base/log.h"
#include "base/thread.h"
#include "store/database.h"
#include "store/reclamation.h"
#include "store/wal.h"

enum {
    MAX_GROUP_WRITE_COUNT = 128,
    MAX_GROUP_BULK_BYTES = 1 << 20, // a group takes no more writes once it has this many
    // A checkpoint costs as much as writing the WAL did, so after a burst it is deferred until the
    // writer is idle. Under continuous bulk writes it never is, and runs at SMALL_WAL_BYTES,
    // because short checkpoints delay other writes less.
    SMALL_WAL_BYTES = 4 << 20,
};

constexpr double IDLE_DELAY_SECONDS = 0.1;

struct StoreWriter {
    pthread_t thread;
    StoreMode mode;
    StoreHealth *health;
    int lock_fd;

    // Used only by the thread.
    Db *db;
    bool is_reclaiming, is_failing, is_idle;
    bool is_streaming;              // bulk writes were queued at the end of the last checkpoint
    bool should_advance_generation; // no transaction has committed since a complete checkpoint
    size_t wal_bytes;               // 0 after a checkpoint

    pthread_mutex_t mutex; // protects the members below
    pthread_cond_t write_queued, queues_drained;
    GQueue small_writes, bulk_writes; // of StoreWrite
    bool is_busy, is_closing;
    StoreCounters counters;
};

static bool run_transaction(StoreWriter *writer, StoreWrite *const *writes, size_t write_count,
                            Error *error) {
    Db *db = writer->db;
    if (writer->mode == STORE_SECONDARY)
        wal_acquire_lock(writer->lock_fd);
    sql_run(db, "BEGIN IMMEDIATE");
    if (writer->should_advance_generation)
        wal_advance_generation(db);
    for (size_t i = 0; i < write_count; i++)
        writes[i]->apply(db, writes[i]->context);
    sql_run(db, "COMMIT");
    bool is_committed = store_health_check_db(writer->health, db, error);
    if (is_committed)
        writer->should_advance_generation = false;
    if (writer->mode == STORE_SECONDARY)
        wal_release_lock(writer->lock_fd);
    return is_committed;
}

static void record_transaction(StoreWriter *writer, size_t write_count, const Error *error) {
    if (error && !writer->is_failing)
        log_event(LOG_ERROR, "writes_failing", LOG_TEXT("detail", error->detail));
    else if (!error && writer->is_failing)
        log_event(LOG_INFO, "writes_recovered", LOG_NUMBER("writes", write_count));
    writer->is_failing = error;
    LOCK_GUARD(&writer->mutex);
    writer->counters.commits += !error;
    *(error ? &writer->counters.failed_writes : &writer->counters.writes) += write_count;
}

static void complete_writes(StoreWriter *writer, StoreWrite *const *writes, size_t write_count,
                            const Error *error) {
    record_transaction(writer, write_count, error);
    for (size_t i = 0; i < write_count; i++) {
        writes[i]->done(writes[i]->context, error);
        g_free(writes[i]);
    }
}

// If the group fails, each write is retried alone, so that one bad write does not fail the others.
static void commit_group(StoreWriter *writer, StoreWrite *const *writes, size_t write_count) {
    Error error;
    if (write_count > 1 && run_transaction(writer, writes, write_count, &error)) {
        complete_writes(writer, writes, write_count, nullptr);
        return;
    }
    for (size_t i = 0; i < write_count; i++) {
        bool is_committed = run_transaction(writer, writes + i, 1, &error);
        complete_writes(writer, writes + i, 1, is_committed ? nullptr : &error);
    }
}

static void commit_next_group(StoreWriter *writer, GQueue *queue) {
    StoreWrite *group[MAX_GROUP_WRITE_COUNT];
    size_t write_count = 0, bulk_bytes = 0;
    pthread_mutex_lock(&writer->mutex);
    while (bulk_bytes < MAX_GROUP_BULK_BYTES && write_count < MAX_GROUP_WRITE_COUNT &&
           queue->length > 0) {
        group[write_count] = g_queue_pop_head(queue);
        bulk_bytes += group[write_count++]->bulk_bytes;
    }
    pthread_mutex_unlock(&writer->mutex);
    writer->is_idle &= write_count == 0;
    commit_group(writer, group, write_count);
}

static void commit_bulk_group(StoreWriter *writer) {
    commit_next_group(writer, &writer->bulk_writes);
}

// SQLite calls this after each commit.
static int record_wal_size(void *writer, [[maybe_unused]] sqlite3 *connection,
                           [[maybe_unused]] const char *schema_name, int page_count) {
    ((StoreWriter *)writer)->wal_bytes = (size_t)page_count * DATABASE_PAGE_BYTES;
    return SQLITE_OK;
}

// If it cannot complete, the next commit reports the WAL's size again.
static void checkpoint_wal(StoreWriter *writer) {
    Db *db = writer->db;
    bool should_truncate = db->should_truncate_wal && writer->is_idle && !writer->is_reclaiming;
    if (wal_checkpoint(db, writer->lock_fd, should_truncate)) {
        writer->should_advance_generation = true;
        if (should_truncate)
            db->should_truncate_wal = false;
    }
    writer->wal_bytes = 0;
    LOCK_GUARD(&writer->mutex);
    writer->is_streaming = writer->bulk_writes.length > 0;
}

static void checkpoint_wal_if_due(StoreWriter *writer) {
    size_t max_bytes = writer->is_streaming ? SMALL_WAL_BYTES : STORE_MAX_WAL_BYTES;
    if (writer->mode == STORE_PRIMARY && (writer->is_idle || writer->wal_bytes >= max_bytes))
        checkpoint_wal(writer);
}

static void apply_reclamation_slice(Db *db, void *has_work) {
    *(bool *)has_work = reclamation_run_slice(db);
}

// A slice that fails is retried after the next write.
static void reclaim_if_due(StoreWriter *writer) {
    Error error;
    bool has_work =
        writer->is_reclaiming || (writer->mode == STORE_PRIMARY && reclamation_is_due(writer->db));
    writer->is_reclaiming = false;
    if (!store_health_check_db(writer->health, writer->db, &error) || !has_work)
        return;
    StoreWrite *slice = &(StoreWrite){.apply = apply_reclamation_slice, .context = &has_work};
    if (!run_transaction(writer, &slice, 1, &error))
        return;
    writer->is_reclaiming = has_work;
    if (!has_work) // the file shrinks only at a checkpoint
        checkpoint_wal(writer);
}

static bool has_queued_writes(const StoreWriter *writer) {
    return writer->small_writes.length > 0 || writer->bulk_writes.length > 0;
}

// On a full disk, a checkpoint makes the WAL's space available for new writes.
static bool needs_idle_checkpoint(const StoreWriter *writer) {
    return writer->wal_bytes >= SMALL_WAL_BYTES || writer->is_streaming || writer->is_failing ||
           writer->db->should_truncate_wal;
}

// Blocks until there is a write, a reclamation or an idle checkpoint. Returns false on closing.
static bool wait_for_work(StoreWriter *writer) {
    LOCK_GUARD(&writer->mutex);
    writer->is_busy = false;
    if (!has_queued_writes(writer))
        pthread_cond_broadcast(&writer->queues_drained);
    Deadline idle_deadline =
        needs_idle_checkpoint(writer) ? deadline_from_timeout(IDLE_DELAY_SECONDS) : NO_DEADLINE;
    CONDITION_WAIT_FOR(has_queued_writes(writer) || writer->is_closing || writer->is_reclaiming,
                       &writer->write_queued, &writer->mutex, idle_deadline);
    writer->is_idle = !has_queued_writes(writer) && !writer->is_reclaiming;
    writer->is_busy = has_queued_writes(writer) || !writer->is_closing;
    return writer->is_busy;
}

static void *run_writer_thread(void *argument) {
    // Reclamation is last, so that it sees every write before the thread blocks.
    static void (*const slow_operations[])(StoreWriter *) = {commit_bulk_group,
                                                             checkpoint_wal_if_due, reclaim_if_due};
    StoreWriter *writer = argument;
    while (wait_for_work(writer)) {
        for (size_t i = 0; i < G_N_ELEMENTS(slow_operations); i++) {
            commit_next_group(writer, &writer->small_writes);
            slow_operations[i](writer);
        }
    }
    if (writer->mode == STORE_PRIMARY) {
        // A final generation, so that no earlier copy of the WAL matches the closed file.
        checkpoint_wal(writer);
        run_transaction(writer, nullptr, 0, &(Error){});
    }
    return nullptr;
}

StoreWriter *store_writer_new(Db *db, int lock_fd, StoreMode mode, StoreHealth *health) {
    StoreWriter *writer = g_new(StoreWriter, 1);
    *writer = (StoreWriter){.mode = mode, .health = health, .lock_fd = lock_fd, .db = db};
    pthread_mutex_init(&writer->mutex, nullptr);
    condition_init(&writer->write_queued);
    pthread_cond_init(&writer->queues_drained, nullptr);
    sqlite3_wal_hook(db->connection, record_wal_size, writer);
    if (mode == STORE_PRIMARY) {
        checkpoint_wal(writer);       // so that the first commit starts a generation
        writer->is_reclaiming = true; // the previous daemon or a migration may have left free pages
    }
    writer->thread = thread_start("estimand-writer", run_writer_thread, writer);
    return writer;
}

void store_writer_free(StoreWriter *writer) {
    pthread_mutex_lock(&writer->mutex);
    writer->is_closing = true;
    pthread_cond_signal(&writer->write_queued);
    pthread_mutex_unlock(&writer->mutex);
    pthread_join(writer->thread, nullptr);
    db_close(writer->db);
    close(writer->lock_fd);
    pthread_cond_destroy(&writer->queues_drained);
    pthread_cond_destroy(&writer->write_queued);
    pthread_mutex_destroy(&writer->mutex);
    g_free(writer);
}

void store_writer_submit(StoreWriter *writer, StoreWrite write) {
    StoreWrite *copy = g_memdup2(&write, sizeof write);
    LOCK_GUARD(&writer->mutex);
    g_queue_push_tail(write.bulk_bytes > 0 ? &writer->bulk_writes : &writer->small_writes, copy);
    pthread_cond_signal(&writer->write_queued);
}

void store_writer_flush(StoreWriter *writer) {
    LOCK_GUARD(&writer->mutex);
    CONDITION_WAIT_FOR(!writer->is_busy && !has_queued_writes(writer), &writer->queues_drained,
                       &writer->mutex, NO_DEADLINE);
}

StoreCounters store_writer_get_counters(StoreWriter *writer) {
    LOCK_GUARD(&writer->mutex);
    return writer->counters;
}
