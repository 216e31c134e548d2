// Locates values in the text of a stored JSON document, without parsing it: a protocol's hash
// covers its exact bytes, so they cannot go through a parser and a printer.
//
// The text is the output of json/writer.h, which has no whitespace, and may be packed
// (documents.h). Other text gives arbitrary spans inside it.
#pragma once

#include <glib.h>

typedef enum {
    DOCUMENT_PROTOCOL, // a spec
    DOCUMENT_RESULT,   // a pilot's contains one spec for each candidate, and the recommended one
    DOCUMENT_ERROR,    // contains no spec, but may quote the model
} DocumentKind;

// Shorter values stay in their document. A row of about twice this size still fits in one page.
enum { MIN_BLOB_BYTES = 2048 };

// The lists in a result of this size, such as its outputs, are blobs. So they count toward the
// owner's quota, and a purge erases them. A smaller result is part of the job's permanent record.
enum { MIN_LARGE_RESULT_BYTES = 64 << 10 };

// Starts a blob reference in a packed document. JSON never contains a raw control character.
constexpr char BLOB_REFERENCE_MARKER = '\x01';

// The bytes [begin, end) of a document.
typedef struct {
    const char *begin, *end;
} DocumentSpan;

// Returns the parts of `text` that are to be stored as blobs, as an array of
// DocumentSpan in increasing order. Each param is considered separately, so that jobs that differ
// in one param share the others.
GArray *document_find_large_spans(DocumentKind kind, const char *text);

// Returns the values in the packed `text` that a purge erases, in the same form: each spec's model,
// params and blob references, a large result's lists, and an error's excerpt of the model.
GArray *document_find_purged_spans(DocumentKind kind, const char *text);

// Returns the JSON that a purge puts in place of each of those values.
const char *document_get_purged_value(DocumentKind kind, const char *text);
