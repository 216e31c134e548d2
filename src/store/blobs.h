// Content-addressed storage of large values. A blob is stored once, exists while a job refers to
// it, and counts once toward the `stored_bytes` of each owner who has such a job.
#pragma once

#include "store/job_id.h"
#include "store/tokens.h"

enum { BLOB_HASH_LENGTH = 64 };

// A blob's address: BLAKE2b-256 of its bytes, in hexadecimal.
typedef struct {
    char text[BLOB_HASH_LENGTH + 1];
} BlobHash;

// Returns the address of `size` bytes.
BlobHash blob_compute_hash(const void *bytes, size_t size);

// Stores `bytes` unless they are already stored, and adds a reference from `job`, of `owner`. The
// job may be inserted later in the same transaction. Returns the blob's address.
BlobHash blobs_add(Db *db, OwnerId owner, JobId job, const void *bytes, size_t size);

// Returns whether any job of `owner` refers to the blob `hash`.
bool blobs_is_charged(Db *db, OwnerId owner, const BlobHash *hash);

// Copies the blob `hash` to `out`. Returns false if it is missing, does not have `size` bytes, or
// does not match its checksum.
bool blobs_read(Db *db, const BlobHash *hash, void *out, size_t size);

// Removes the references of `job`, of `owner`, and deletes the blobs that have no others.
void blobs_release_job(Db *db, OwnerId owner, JobId job);
