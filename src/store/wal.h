// Two safeguards for SQLite's write-ahead log (WAL).
//
// The checkpoint lock. SQLite 3.7.0 to 3.51.2 can lose a transaction if one connection commits, and
// so resets the WAL, while another is starting a checkpoint (sqlite.org/wal.html#walresetbug). Only
// the primary's writer thread runs checkpoints, so they cannot overlap its own commits. It holds
// this lock for each checkpoint, and every other process holds it for each write transaction. The
// checkpoint that SQLite runs when the last connection closes excludes all others by itself.
//
// Generations. SQLite applies a WAL to whichever database file has its name. So the first commit
// after each complete checkpoint draws a new random generation, and keeps the previous one. The
// database file must then hold one of the two, or it is not the file that the WAL was written for.
#pragma once

#include "store/sql.h"

// Returns a descriptor for the checkpoint lock of the database at `path`, or -1. The caller closes
// it. The lock is flock(2) on the database's directory.
int wal_open_lock(const char *path, Error *error);

// Blocks until it holds the lock `lock_fd`.
void wal_acquire_lock(int lock_fd);

// Releases the lock `lock_fd`.
void wal_release_lock(int lock_fd);

// Copies the WAL into the database file under the lock `lock_fd`, and if `should_truncate`, empties
// the WAL file. It waits neither for the lock nor for readers. Returns whether it completed.
bool wal_checkpoint(Db *db, int lock_fd, bool should_truncate);

// Starts a generation, in the current write transaction. A checkpoint must have completed since the
// last one started.
void wal_advance_generation(Db *db);

// Suspends the generation check until the next generation starts. A migration calls this, because
// it may move the page that holds the generation.
void wal_reset_generation(Db *db);

// Reports corruption if the WAL of `db` belongs to another file. It must be the first use of `db`.
void wal_check_generation(Db *db);
