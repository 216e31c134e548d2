// Reads a request into a struct, given a table of its fields. An error has the path of the value.
//
// It accepts JSON as R, MATLAB and Go write it: [x] for a scalar, x for a list of one, and null, {}
// or [] for a field that is absent.
#pragma once

#include "base/arena.h"
#include "json/tree.h"

typedef struct {
    const Json *root;
    Arena *arena; // owns everything that is read, so that it outlives the tree
    Error *error;
} JsonReader;

// Checks one value and stores it in `out`.
typedef bool JsonRead(const JsonReader *reader, const Json *value, void *out);

JsonRead json_read_text;            // const char *
JsonRead json_read_bool;            // bool
JsonRead json_read_number;          // double: finite
JsonRead json_read_nullable_number; // double: NaN for null, and may be infinite
JsonRead json_read_count;           // uint64_t: an integer below 2^53
JsonRead json_read_names;           // NameList, whose items are also null-terminated
JsonRead json_read_array;           // Array of finite numbers, with the shape of the JSON

// Returns the index of `value` among the null-terminated `choices`, or -1 after an error.
int json_read_choice(const JsonReader *reader, const Json *value, const char *const *choices);

// Reads each item of `value` with `read`. Returns `*count` items of `size` bytes and a zeroed one,
// or null after an error.
void *json_read_list(const JsonReader *reader, const Json *value, JsonRead *read, size_t size,
                     size_t *count);

// As json_read_list, for an object with user-defined keys. `example` is shown if it is no object.
void *json_read_map(const JsonReader *reader, const Json *value, const char *example,
                    JsonRead *read, size_t size, size_t *count);

// A table of fields is terminated by {}.
typedef struct {
    const char *name;
    JsonRead *read;
    size_t offset;        // of its member in the struct
    const char *required; // null if it is optional; otherwise the hint for when it is missing
} JsonField;

// Reads the object `value` into the struct `out`. Rejects a key that is not in `fields`, and leaves
// the member of an absent field unchanged.
bool json_read_object(const JsonReader *reader, const Json *value, const JsonField *fields,
                      void *out);

// Parses a request's body and reads it as one object.
bool json_read_body(const char *text, size_t length, JsonOptions options, const JsonField *fields,
                    void *out, Arena *arena, Error *error);

// Returns whether `value` is null, [null], [] or {}.
bool json_is_absent(const Json *value);

// Returns x if `value` is [x], and otherwise `value`.
const Json *json_unwrap(const Json *value);

// Fails with a sentence whose subject is the path of `value`: "must be even." Returns false.
bool json_reject(const JsonReader *reader, const Json *value, ErrorCode code, const char *format,
                 ...) G_GNUC_PRINTF(4, 5);

// Fails with "`path` must be `expected`, not ...", and describes `value`. Returns false.
bool json_reject_type(const JsonReader *reader, const Json *value, const char *expected);
