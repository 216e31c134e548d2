// The writer thread, which runs every write transaction and checkpoint of a store.
#pragma once

#include "store/health.h"

typedef struct StoreWriter StoreWriter;

// Starts the thread. Takes ownership of `db` and of the checkpoint lock `lock_fd` (wal.h). Only in
// STORE_PRIMARY `mode` does it run checkpoints and sweeps. `health` must outlive it.
StoreWriter *store_writer_new(Db *db, int lock_fd, StoreMode mode, StoreHealth *health);

// Commits the queued writes, stops the thread and frees `writer`.
void store_writer_free(StoreWriter *writer);

// Queues `write`.
void store_writer_submit(StoreWriter *writer, StoreWrite write);

// Blocks until no write is queued or committing.
void store_writer_flush(StoreWriter *writer);

// Returns the totals since `writer` was started.
StoreCounters store_writer_get_counters(StoreWriter *writer);
