// Packing, unpacking and purging of stored documents.
#include "store/documents.h"

#include <string.h>

#include "store/sql.h"

enum { SIZE_DIGIT_COUNT = 8, REFERENCE_LENGTH = 1 + BLOB_HASH_LENGTH + SIZE_DIGIT_COUNT };

typedef struct {
    const char *position; // in the packed text; null if there is no reference
    BlobHash hash;
    size_t size;
} BlobReference;

// Returns the first reference at or after `position`.
static BlobReference find_reference(const char *position) {
    BlobReference reference = {.position = strchr(position, BLOB_REFERENCE_MARKER)};
    if (!reference.position || strnlen(reference.position, REFERENCE_LENGTH) < REFERENCE_LENGTH)
        return (BlobReference){};
    char digits[SIZE_DIGIT_COUNT + 1] = {};
    memcpy(reference.hash.text, reference.position + 1, BLOB_HASH_LENGTH);
    memcpy(digits, reference.position + 1 + BLOB_HASH_LENGTH, SIZE_DIGIT_COUNT);
    reference.size = g_ascii_strtoull(digits, nullptr, 16);
    return reference;
}

char *documents_pack(Db *db, OwnerId owner, JobId job, DocumentKind kind, const char *text) {
    if (!text || strnlen(text, MIN_BLOB_BYTES) < MIN_BLOB_BYTES)
        return g_strdup(text);
    g_autoptr(GArray) spans = document_find_large_spans(kind, text);
    GString *packed = g_string_new(nullptr);
    for (size_t i = 0; i < spans->len; i++) {
        DocumentSpan span = g_array_index(spans, DocumentSpan, i);
        size_t size = span.end - span.begin;
        BlobHash hash = blobs_add(db, owner, job, span.begin, size);
        g_string_append_len(packed, text, span.begin - text);
        g_string_append_printf(packed, "%c%s%0*zx", BLOB_REFERENCE_MARKER, hash.text,
                               SIZE_DIGIT_COUNT, size);
        text = span.end;
    }
    return g_string_free(g_string_append(packed, text), false);
}

size_t document_get_unpacked_size(const char *packed) {
    if (!packed)
        return 0;
    size_t size = strlen(packed);
    for (BlobReference reference = find_reference(packed); reference.position;
         reference = find_reference(reference.position + REFERENCE_LENGTH))
        size = size - REFERENCE_LENGTH + reference.size;
    return size;
}

const char *documents_unpack(Db *db, JobId job, const char *packed, Arena *arena) {
    if (!packed || !find_reference(packed).position)
        return packed;
    char *text = ARENA_NEW(arena, char, document_get_unpacked_size(packed) + 1), *end = text;
    for (BlobReference reference; (reference = find_reference(packed)).position;) {
        end = mempcpy(end, packed, reference.position - packed);
        if (!blobs_read(db, &reference.hash, end, reference.size))
            db_report_checksum_mismatch(db, "model or params", job);
        end += reference.size;
        packed = reference.position + REFERENCE_LENGTH;
    }
    memcpy(end, packed, strlen(packed) + 1);
    return text;
}

char *document_purge(DocumentKind kind, const char *packed) {
    if (!packed)
        return nullptr;
    g_autoptr(GArray) spans = document_find_purged_spans(kind, packed);
    const char *replacement = document_get_purged_value(kind, packed);
    GString *purged = g_string_new(nullptr);
    for (size_t i = 0; i < spans->len; i++) {
        DocumentSpan span = g_array_index(spans, DocumentSpan, i);
        g_string_append(g_string_append_len(purged, packed, span.begin - packed), replacement);
        packed = span.end;
    }
    return g_string_free(g_string_append(purged, packed), false);
}

uint64_t documents_get_uncharged_bytes(Db *db, OwnerId owner, const char *protocol) {
    g_autoptr(GArray) spans = document_find_large_spans(DOCUMENT_PROTOCOL, protocol);
    g_autoptr(GHashTable) seen_hashes =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    uint64_t uncharged_bytes = 0;
    for (size_t i = 0; i < spans->len; i++) {
        DocumentSpan span = g_array_index(spans, DocumentSpan, i);
        BlobHash hash = blob_compute_hash(span.begin, span.end - span.begin);
        if (g_hash_table_add(seen_hashes, g_strdup(hash.text)) &&
            !blobs_is_charged(db, owner, &hash))
            uncharged_bytes += span.end - span.begin;
    }
    return uncharged_bytes;
}

static void call_pack_function(sqlite3_context *context, [[maybe_unused]] int value_count,
                               sqlite3_value **values) {
    Db *db = sqlite3_user_data(context);
    bool is_protocol = g_strcmp0((const char *)sqlite3_value_text(values[0]), "protocol") == 0;
    JobId job = sqlite3_value_int64(values[1]);
    OwnerId owner = sql_get(db, "SELECT owner FROM jobs WHERE id = ?", sql_integer(job));
    char *packed = documents_pack(db, owner, job, is_protocol ? DOCUMENT_PROTOCOL : DOCUMENT_RESULT,
                                  (const char *)sqlite3_value_text(values[2]));
    sqlite3_result_text(context, packed, -1, g_free);
    if (db_has_error(db))
        sqlite3_result_error(context, db->error.detail, -1);
}

void documents_define_pack_function(Db *db) {
    db_check_status(db, sqlite3_create_function(db->connection, "pack_document", 3,
                                                SQLITE_UTF8 | SQLITE_DIRECTONLY, db,
                                                call_pack_function, nullptr, nullptr));
}
