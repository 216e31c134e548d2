// A scanner for the members of the specs in a document.
#include "store/document_spans.h"

#include <string.h>
#include <xxhash.h>

// Small params are stored in runs. A run ends at a key whose hash is a multiple of this number, so
// adding or changing one param leaves the other runs as they were.
enum { MEAN_RUN_MEMBER_COUNT = 512 };

// A member of a JSON object. `key` includes its quotes.
typedef struct {
    DocumentSpan key, value;
} MemberSpans;

static size_t get_span_size(DocumentSpan span) {
    return span.end - span.begin;
}

// Returns the position after the string that starts at `position`.
static const char *skip_string(const char *position) {
    for (position++; *position && *position != '"'; position++)
        position += position[0] == '\\' && position[1];
    return position + (*position != '\0');
}

// Returns the position of the comma or bracket after the value that starts at `position`.
static const char *skip_value(const char *position) {
    for (size_t depth = 0;;) {
        position += strcspn(position, depth > 0 ? "\"[]{}" : "\"[]{},");
        if (*position == '"') {
            position = skip_string(position);
            continue;
        }
        bool is_opening = *position == '[' || *position == '{';
        if (!*position || (!is_opening && depth == 0))
            return position;
        depth = is_opening ? depth + 1 : depth - 1;
        position++;
    }
}

// Returns the state from which advance_member finds the first member of `object`.
static MemberSpans begin_members(const char *object) {
    return (MemberSpans){.value.end = object};
}

// Moves `member` to the next member of its object. Returns false after the last.
static bool advance_member(MemberSpans *member) {
    const char *separator = member->value.end;
    if ((separator[0] != '{' && separator[0] != ',') || separator[1] != '"')
        return false;
    member->key = (DocumentSpan){separator + 1, skip_string(separator + 1)};
    if (*member->key.end != ':')
        return false;
    member->value = (DocumentSpan){member->key.end + 1, skip_value(member->key.end + 1)};
    return true;
}

static bool has_key(const MemberSpans *member, const char *quoted_key) {
    return strncmp(member->key.begin, quoted_key, strlen(quoted_key)) == 0;
}

// Returns the first spec of a result at or after `position`, or null. The quotes of these patterns
// would be escaped inside a string.
static const char *find_nested_spec(const char *position) {
    const char *candidate = strstr(position, "\"spec\":{");
    const char *key = candidate ? candidate : strstr(position, "\"recommended\":{");
    return key ? strchr(key, '{') : nullptr;
}

// Appends any spans of one member of a spec to `spans`.
typedef void AddMemberSpans(GArray *spans, const MemberSpans *member);

// Returns the position of the closing brace of `object`.
static const char *scan_object(GArray *spans, const char *object, AddMemberSpans *add_spans) {
    MemberSpans member = begin_members(object);
    while (advance_member(&member))
        add_spans(spans, &member);
    return member.value.end;
}

// Returns whether `text` is a result other than a pilot's.
static bool has_estimates(DocumentKind kind, const char *text) {
    return kind == DOCUMENT_RESULT && !find_nested_spec(text);
}

static GArray *scan_document(DocumentKind kind, const char *text, AddMemberSpans *add_spans) {
    GArray *spans = g_array_new(false, false, sizeof(DocumentSpan));
    if (kind != DOCUMENT_RESULT || has_estimates(kind, text))
        scan_object(spans, text, add_spans);
    else
        for (const char *spec = find_nested_spec(text); spec;)
            spec = find_nested_spec(scan_object(spans, spec, add_spans));
    return spans;
}

static void add_span_if_large(GArray *spans, DocumentSpan span) {
    if (get_span_size(span) >= MIN_BLOB_BYTES)
        g_array_append_val(spans, span);
}

static void add_large_params(GArray *spans, const char *params) {
    DocumentSpan run = {params, params};
    for (MemberSpans param = begin_members(params); advance_member(&param);) {
        bool is_large = get_span_size(param.value) >= MIN_BLOB_BYTES;
        if (is_large ||
            XXH3_64bits(param.key.begin, get_span_size(param.key)) % MEAN_RUN_MEMBER_COUNT == 0) {
            add_span_if_large(spans, run);
            add_span_if_large(spans, param.value);
            run.end = run.begin;
        } else {
            run =
                (DocumentSpan){run.end == run.begin ? param.key.begin : run.begin, param.value.end};
        }
    }
    add_span_if_large(spans, run);
}

static void add_large_spans(GArray *spans, const MemberSpans *member) {
    if (has_key(member, "\"params\""))
        add_large_params(spans, member->value.begin);
    else
        add_span_if_large(spans, member->value);
}

static void add_list_span(GArray *spans, const MemberSpans *member) {
    if (member->value.begin[0] == '[' && member->value.begin[1] != ']')
        g_array_append_val(spans, member->value);
}

GArray *document_find_large_spans(DocumentKind kind, const char *text) {
    if (!has_estimates(kind, text))
        return scan_document(kind, text, add_large_spans);
    bool is_large = strnlen(text, MIN_LARGE_RESULT_BYTES) == MIN_LARGE_RESULT_BYTES;
    return scan_document(kind, is_large ? text : "{}", add_list_span);
}

static void add_purged_span(GArray *spans, const MemberSpans *member) {
    if (has_key(member, "\"model\"") || has_key(member, "\"params\"") ||
        has_key(member, "\"excerpt\"") || *member->value.begin == BLOB_REFERENCE_MARKER)
        g_array_append_val(spans, member->value);
}

GArray *document_find_purged_spans(DocumentKind kind, const char *text) {
    return scan_document(kind, text, add_purged_span);
}

const char *document_get_purged_value(DocumentKind kind, const char *text) {
    return has_estimates(kind, text) ? "[]" : "null";
}
