// Strict JSON parsing, and read-only access to the tree. reader.h reads a request into a struct.
#pragma once

#include <glib.h>

#include "base/error.h"

typedef struct cJSON Json;

typedef enum {
    JSON_STRICT = 0,
    JSON_NAN_IS_NULL = 1 << 0, // a bare NaN or Infinity, as Python and C++ write them, is null
    // For trusted documents. Others are limited to about a million values per 8 MiB, because a
    // parsed value takes 80 bytes.
    JSON_ANY_SIZE = 1 << 1,
} JsonOptions;

// Parses `length` bytes of RFC 8259 JSON in UTF-8, with an optional byte order mark and no
// duplicate keys. The caller owns the tree.
Json *json_parse(const char *text, size_t length, JsonOptions options, Error *error);

// Frees the tree `root`, which may be null.
void json_free(Json *root);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Json, json_free)

typedef enum { JSON_NULL, JSON_BOOL, JSON_NUMBER, JSON_STRING, JSON_ARRAY, JSON_OBJECT } JsonType;

// The accessors below treat a null pointer as JSON null, so calls can be chained. The tree owns
// whatever they return.

// Returns the type of `value`.
JsonType json_get_type(const Json *value);

// Returns the member `key` of `object`, or null if it is missing or is JSON null.
const Json *json_get_member(const Json *object, const char *key);

// Returns null unless `value` is a string.
const char *json_get_string(const Json *value);

// Returns NaN unless `value` is a number.
double json_get_number(const Json *value);

// Returns whether `value` is the literal true.
bool json_is_true(const Json *value);

// Returns the first item of an array or member of an object, or null.
const Json *json_get_first(const Json *container);

// Returns the item or member after `item`, or null.
const Json *json_get_next(const Json *item);

// Returns the key of `member`, or null if it is not in an object.
const char *json_get_key(const Json *member);

// Returns the number of items or members, in linear time.
size_t json_get_length(const Json *container);

#define JSON_FOR_EACH(item, container)                                                             \
    for (const Json *(item) = json_get_first(container); item; (item) = json_get_next(item))

// Returns the path of `value` in `root`, such as "controls[0].mean", or "" if it is not below
// `root`. It searches the whole tree. The caller frees the path.
char *json_find_path(const Json *root, const Json *value);

// Serializes `value` to `out` under `key`, as the functions of writer.h do.
void json_write_value(GString *out, const char *key, const Json *value);
