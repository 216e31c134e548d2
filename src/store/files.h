// File operations that the store performs outside SQLite.
#pragma once

#include <stdint.h>

#include "base/error.h"

// Sets `error` from errno, as "`path` cannot be `participle`: ...", and returns false.
bool fail_file_operation(Error *error, const char *path, const char *participle);

// Returns the size of the file named `path` followed by `suffix`, or 0 if it does not exist.
uint64_t file_get_size(const char *path, const char *suffix);

// Opens `path` with open(2)'s `flags`, creating it if necessary, and makes it private. If root
// runs this, a new file is given to the owner of its directory, so that the daemon can open it.
// Returns the descriptor, or -1.
int file_open_private(const char *path, int flags, Error *error);

// Makes the directory entry of `path` durable.
bool file_sync_parent(const char *path, Error *error);

// Renames `source` to `destination`, durably.
bool file_rename(const char *source, const char *destination, Error *error);
