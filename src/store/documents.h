// Packed documents. A protocol or result is stored as its JSON text, with each large value of its
// specs replaced by a reference to a blob (blobs.h). Unpacking restores the exact bytes.
//
// A reference is BLOB_REFERENCE_MARKER, the blob's hash, and its size as 8 hexadecimal digits.
#pragma once

#include "store/blobs.h"
#include "store/document_spans.h"

// Stores the large values of `text` as blobs of `job`, and returns the packed text, which the
// caller frees with g_free. A null `text` gives null.
char *documents_pack(Db *db, OwnerId owner, JobId job, DocumentKind kind, const char *text);

// Returns the length that `packed`, which may be null, has when unpacked.
size_t document_get_unpacked_size(const char *packed);

// Returns the original text of `packed`, a document of `job`, owned by `arena`; or `packed` itself
// if it is null or has no references.
const char *documents_unpack(Db *db, JobId job, const char *packed, Arena *arena);

// Returns `packed` with null or [] in place of every value that a purge erases, so with no
// references. The caller frees it with g_free. A null `packed` gives null.
char *document_purge(DocumentKind kind, const char *packed);

// Returns the bytes that storing `protocol` would add to the `stored_bytes` of `owner`. It hashes
// the large values, so it takes about a millisecond for each megabyte.
uint64_t documents_get_uncharged_bytes(Db *db, OwnerId owner, const char *protocol);

// Defines the SQL function pack_document('protocol' or 'result', job, text), for migrations.
void documents_define_pack_function(Db *db);
