// Backup and restore of a whole database. Both verify every page and checksum of their copy, and
// may block for minutes.
#pragma once

#include "base/arena.h"
#include "base/error.h"

// Copies one snapshot of the database at `path`, which a daemon may be using, to the new file
// `destination`. A copy that fails verification is named `destination`.corrupt instead.
bool store_backup(const char *path, const char *destination, Error *error);

typedef struct {
    const char *archive_directory; // holds the replaced files; null if there were none
    GPtrArray *removed_owners;     // the owner's name, for each unconfirmed token that was removed
} RestoreReport;

// Replaces the database at `path`, which may be missing or corrupt, by the backup at `source`. The
// caller holds the data directory's lock. Nothing is replaced unless the backup is valid.
//
// A token of the backup stays active only if the token history or the replaced database confirms
// it. With `keep_unconfirmed_tokens`, it does unless one of them has it as revoked. `arena` owns
// the contents of `report`.
bool store_restore(const char *source, const char *path, bool keep_unconfirmed_tokens, Arena *arena,
                   RestoreReport *report, Error *error);
