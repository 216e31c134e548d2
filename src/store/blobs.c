// The tables `blobs` and `blob_references`.
#include "store/blobs.h"

#include <sodium.h>

#include "store/checksum.h"
#include "store/sql.h"

BlobHash blob_compute_hash(const void *bytes, size_t size) {
    unsigned char digest[BLOB_HASH_LENGTH / 2];
    crypto_generichash(digest, sizeof digest, bytes, size, nullptr, 0);
    BlobHash hash;
    sodium_bin2hex(hash.text, sizeof hash.text, digest, sizeof digest);
    return hash;
}

static int64_t find_blob_id(Db *db, const BlobHash *hash) {
    return sql_get(db, "SELECT id FROM blobs WHERE hash = ?", sql_text(hash->text));
}

static bool has_reference(Db *db, int64_t blob_id, OwnerId owner) {
    return sql_get(db, "SELECT 1 FROM blob_references WHERE blob = ? AND owner = ?",
                   sql_integer(blob_id), sql_integer(owner));
}

BlobHash blobs_add(Db *db, OwnerId owner, JobId job, const void *bytes, size_t size) {
    BlobHash hash = blob_compute_hash(bytes, size);
    int64_t blob_id = find_blob_id(db, &hash);
    if (!blob_id) {
        sql_run(db, "INSERT INTO blobs (hash, bytes, checksum) VALUES (?1, ?2, checksum(?1, ?2))",
                sql_text(hash.text), sql_blob(bytes, size));
        blob_id = sqlite3_last_insert_rowid(db->connection);
    }
    if (!has_reference(db, blob_id, owner))
        owners_add_stored_bytes(db, owner, (int64_t)size);
    sql_run(db, "INSERT OR IGNORE INTO blob_references (blob, owner, job) VALUES (?, ?, ?)",
            sql_integer(blob_id), sql_integer(owner), sql_integer(job));
    return hash;
}

bool blobs_is_charged(Db *db, OwnerId owner, const BlobHash *hash) {
    return has_reference(db, find_blob_id(db, hash), owner);
}

// Uses incremental I/O, because a query would make its own copy of the blob.
static bool copy_blob(Db *db, int64_t blob_id, void *out, size_t size) {
    sqlite3_blob *blob = nullptr;
    int status = sqlite3_blob_open(db->connection, "main", "blobs", "bytes", blob_id, 0, &blob);
    bool is_copied = db_check_status(db, status) && (size_t)sqlite3_blob_bytes(blob) == size &&
                     db_check_status(db, sqlite3_blob_read(blob, out, (int)size, 0));
    sqlite3_blob_close(blob);
    return is_copied;
}

// Equals checksum(hash, bytes) in SQL.
static int64_t compute_blob_checksum(const BlobHash *hash, const void *bytes, size_t size) {
    int64_t checksum = checksum_add_value(0, SQLITE_TEXT, hash->text, BLOB_HASH_LENGTH);
    return checksum_add_value(checksum, SQLITE_BLOB, bytes, size);
}

bool blobs_read(Db *db, const BlobHash *hash, void *out, size_t size) {
    g_auto(RowCursor) rows =
        sql_query(db, "SELECT id, checksum FROM blobs WHERE hash = ?", sql_text(hash->text));
    return rows_next(&rows) && copy_blob(db, rows_read_integer(&rows), out, size) &&
           rows_read_integer(&rows) == compute_blob_checksum(hash, out, size);
}

static void release_blob(Db *db, int64_t blob_id, OwnerId owner, JobId job) {
    sql_run(db, "DELETE FROM blob_references WHERE blob = ? AND job = ?", sql_integer(blob_id),
            sql_integer(job));
    if (has_reference(db, blob_id, owner))
        return;
    int64_t size =
        sql_get(db, "SELECT length(bytes) FROM blobs WHERE id = ?", sql_integer(blob_id));
    owners_add_stored_bytes(db, owner, -size);
    sql_run(db,
            "DELETE FROM blobs "
            "WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM blob_references WHERE blob = ?1)",
            sql_integer(blob_id));
}

void blobs_release_job(Db *db, OwnerId owner, JobId job) {
    for (int64_t blob_id; (blob_id = sql_get(db, "SELECT blob FROM blob_references WHERE job = ?",
                                             sql_integer(job)));)
        release_blob(db, blob_id, owner, job);
}
