// Whether corruption has been found in a database. Any thread may call these functions.
//
// Structural corruption is also recorded in a marker file beside the database, so that the next
// start checks every page, whatever the size of the database.
#pragma once

#include "store/sql.h"

// The marker file's name is the database's, followed by this.
#define CORRUPTION_MARKER_SUFFIX "-corrupt"

typedef struct StoreHealth StoreHealth;

// Returns the state of the database at `path`, in which no corruption has been found yet.
StoreHealth *store_health_new(const char *path);

// Frees `health`.
void store_health_free(StoreHealth *health);

// As db_check_error, and records any corruption in `health`.
bool store_health_check_db(StoreHealth *health, Db *db, Error *error);

// Returns false, with ERROR_STORAGE, if corruption has been recorded.
bool store_health_check(StoreHealth *health, Error *error);

// Checks the database at `path` before a daemon writes to it. The time is bounded, unless the
// marker file exists; it is removed if the database passes.
bool store_health_check_at_startup(Db *db, const char *path, Error *error);
