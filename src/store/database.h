// The database file: opening it safely, its format version, and its migrations.
#pragma once

#include "store/sql.h"

// A compromise between small jobs, which rewrite about ten pages, and units, which fill many.
#define DATABASE_PAGE_BYTES 8192

// Returns the format version that this release writes: the number of its migrations.
int64_t database_get_latest_version();

// Opens the existing database at `path`, and sets `version`, which is 0 if it is empty. Returns
// null, without modifying it, if it is not Estimand's, is from a newer release, or has the WAL of
// another file. Until database_configure_writer, closing the connection runs no checkpoint.
Db *database_open(const char *path, int64_t *version, Error *error);

// Migrates `db` from `version` to the latest, in one transaction, and configures it for writing.
bool database_configure_writer(Db *db, int64_t version, Error *error);
