// The data directory, which holds the database and admin.token. It is private to the daemon's user,
// and used by one daemon at a time.
#pragma once

#include "store/store.h"

// Creates `directory` if necessary, makes it private, and locks it. Returns a descriptor that holds
// the lock until it is closed, or -1.
int data_directory_lock(const char *directory, Error *error);

// Returns the absolute path of the database in `directory`. The caller frees it with g_free.
char *data_directory_get_database_path(const char *directory);

// As data_directory_get_database_path, but returns null unless the database exists and is writable.
char *data_directory_find_database(const char *directory, Error *error);

// Opens the store of the locked `directory` for the daemon, or returns null. It fails if the
// database is corrupt, or has lost its contents. Unless admin.token holds an active token, it
// writes a new one there; every token that the file held before is revoked.
Store *data_directory_open_store(const char *directory, Error *error);

// Returns the bytes that are available to the daemon on the file system of `lock_fd`.
uint64_t data_directory_get_free_bytes(int lock_fd);
