// The typed readers, and their error messages.
#include "json/reader.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "engine/spec.h"

enum { TEXT_PREFIX_SIZE = 64 };

typedef struct {
    char text[TEXT_PREFIX_SIZE];
} TextPrefix;

// Returns a prefix of a user's `text`, short enough for the rest of the message to fit.
static TextPrefix get_text_prefix(const char *text) {
    TextPrefix prefix = {};
    text_copy(prefix.text, text, sizeof prefix.text);
    return prefix;
}

bool json_reject(const JsonReader *reader, const Json *value, ErrorCode code, const char *format,
                 ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *predicate = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (value == reader->root)
        return fail(reader->error, code, "The JSON %s", predicate);
    g_autofree char *path = json_find_path(reader->root, value);
    return fail_field(reader->error, code, path, "`%s` %s", get_text_prefix(path).text, predicate);
}

static char *describe_value(const Json *value) {
    switch (json_get_type(value)) {
    case JSON_BOOL:
        return g_strdup(json_is_true(value) ? "true" : "false");
    case JSON_NUMBER:
        return g_strdup_printf("the number %s", text_number(json_get_number(value)).text);
    case JSON_STRING:
        return g_strdup_printf("the text \"%s\"", get_text_prefix(json_get_string(value)).text);
    case JSON_ARRAY:
        return g_strdup_printf("a list of %zu", json_get_length(value));
    case JSON_OBJECT:
        return g_strdup("an object");
    default:
        return g_strdup("null");
    }
}

bool json_reject_type(const JsonReader *reader, const Json *value, const char *expected) {
    g_autofree char *actual = describe_value(json_unwrap(value));
    return json_reject(reader, value, ERROR_INVALID_VALUE, "must be %s, not %s.", expected, actual);
}

const Json *json_unwrap(const Json *value) {
    const Json *first = json_get_first(value);
    return json_get_type(value) == JSON_ARRAY && first && !json_get_next(first) ? first : value;
}

bool json_is_absent(const Json *value) {
    JsonType type = json_get_type(value);
    return json_get_type(json_unwrap(value)) == JSON_NULL ||
           ((type == JSON_ARRAY || type == JSON_OBJECT) && !json_get_first(value));
}

bool json_read_text(const JsonReader *reader, const Json *value, void *out) {
    const char *text = json_get_string(json_unwrap(value));
    if (!text)
        return json_reject_type(reader, value, "text in double quotes");
    *(const char **)out = arena_copy_string(reader->arena, text);
    return true;
}

bool json_read_bool(const JsonReader *reader, const Json *value, void *out) {
    *(bool *)out = json_is_true(json_unwrap(value));
    return json_get_type(json_unwrap(value)) == JSON_BOOL ||
           json_reject_type(reader, value, "true or false, without quotes");
}

bool json_read_number(const JsonReader *reader, const Json *value, void *out) {
    double number = json_get_number(json_unwrap(value));
    *(double *)out = number;
    if (isinf(number))
        return json_reject(reader, value, ERROR_INVALID_VALUE,
                           "is too large: the largest number is about 1.8e308.");
    return !isnan(number) ||
           json_reject_type(reader, value,
                            json_get_string(json_unwrap(value)) ? "a number without quotes"
                                                                : "a number");
}

bool json_read_nullable_number(const JsonReader *reader, const Json *value, void *out) {
    const Json *scalar = json_unwrap(value);
    *(double *)out = json_get_number(scalar);
    return json_get_type(scalar) == JSON_NUMBER || json_get_type(scalar) == JSON_NULL ||
           json_reject_type(reader, value, "a number, or null for a failure");
}

bool json_read_count(const JsonReader *reader, const Json *value, void *out) {
    double number;
    if (!json_read_number(reader, value, &number))
        return false;
    if (number < 0 || number != floor(number))
        return json_reject_type(reader, value, "a whole number, 0 or more");
    if (number >= 0x1p53)
        return json_reject(reader, value, ERROR_LIMIT_EXCEEDED,
                           "is %s, above the limit of any count, 2^53 - 1.",
                           text_number(number).text);
    *(uint64_t *)out = (uint64_t)number;
    return true;
}

// Appends to `error` the known name most similar to `name` or, if there is none, all known names.
static void suggest_names(Error *error, const char *name, const char *const *known) {
    error_suggest_similar(error, name, known);
    if (error->suggestion_count > 0)
        return;
    g_autofree char *list = g_strjoinv(", ", (char **)known);
    error_append(error, " Choose from: %s.", list);
}

int json_read_choice(const JsonReader *reader, const Json *value, const char *const *choices) {
    const char *text = json_get_string(json_unwrap(value));
    for (int i = 0; text && choices[i]; i++)
        if (strcmp(text, choices[i]) == 0)
            return i;
    if (text)
        json_reject(reader, value, ERROR_INVALID_VALUE, "cannot be \"%s\".",
                    get_text_prefix(text).text);
    else
        json_reject_type(reader, value, "a name in double quotes");
    suggest_names(reader->error, text ? text : "", choices);
    return -1;
}

// Reads `count` consecutive values, from `first`.
static bool read_items(const JsonReader *reader, const Json *first, size_t count, JsonRead *read,
                       size_t size, void *items) {
    for (size_t i = 0; i < count; i++, first = json_get_next(first))
        if (!read(reader, first, (char *)items + i * size))
            return false;
    return true;
}

static void *read_new_items(const JsonReader *reader, const Json *first, size_t count,
                            JsonRead *read, size_t size) {
    void *items = arena_allocate(reader->arena, count + 1, size);
    return read_items(reader, first, count, read, size, items) ? items : nullptr;
}

void *json_read_list(const JsonReader *reader, const Json *value, JsonRead *read, size_t size,
                     size_t *count) {
    bool is_list = json_get_type(value) == JSON_ARRAY;
    *count = is_list ? json_get_length(value) : 1;
    return read_new_items(reader, is_list ? json_get_first(value) : value, *count, read, size);
}

void *json_read_map(const JsonReader *reader, const Json *value, const char *example,
                    JsonRead *read, size_t size, size_t *count) {
    const Json *object = json_unwrap(value);
    if (json_get_type(object) != JSON_OBJECT) {
        g_autofree char *expected = g_strconcat("an object, such as ", example, nullptr);
        json_reject_type(reader, value, expected);
        return nullptr;
    }
    *count = json_get_length(object);
    return read_new_items(reader, json_get_first(object), *count, read, size);
}

bool json_read_names(const JsonReader *reader, const Json *value, void *out) {
    NameList *names = out;
    names->items = json_read_list(reader, value, json_read_text, sizeof(char *), &names->count);
    return names->items;
}

// Checks every row's length first, so that a long first row cannot cause a huge allocation.
static bool read_matrix(const JsonReader *reader, const Json *value, Array *matrix) {
    size_t columns = json_get_length(json_get_first(value));
    JSON_FOR_EACH (row, value) {
        if (json_get_type(row) != JSON_ARRAY || !json_get_first(row))
            return json_reject_type(reader, row, "a row of numbers");
        if (json_get_length(row) != columns)
            return json_reject(
                reader, row, ERROR_INVALID_VALUE,
                "has length %zu, but the first row has %zu. Give rows of one length.",
                json_get_length(row), columns);
    }
    matrix->shape = (Shape){2, {json_get_length(value), columns}};
    double *next = ARENA_NEW(reader->arena, double, shape_size(matrix->shape));
    matrix->values = next;
    JSON_FOR_EACH (row, value) {
        if (!read_items(reader, json_get_first(row), columns, json_read_number, sizeof *next, next))
            return false;
        next += columns;
    }
    return true;
}

bool json_read_array(const JsonReader *reader, const Json *value, void *out) {
    Array *array = out;
    bool is_list = json_get_type(value) == JSON_ARRAY;
    if (json_is_absent(value) || json_get_type(value) == JSON_OBJECT)
        return json_reject_type(reader, value, "a number, a list of numbers or a list of rows");
    if (is_list && json_get_type(json_get_first(value)) == JSON_ARRAY)
        return read_matrix(reader, value, array);
    size_t count;
    array->values = json_read_list(reader, value, json_read_number, sizeof(double), &count);
    array->shape = is_list ? (Shape){1, {count}} : (Shape){};
    return array->values;
}

static bool reject_unknown_field(const JsonReader *reader, const Json *member,
                                 const JsonField *fields) {
    g_autoptr(GPtrArray) known = g_ptr_array_new();
    for (; fields->name; fields++)
        g_ptr_array_add(known, (void *)fields->name);
    g_ptr_array_add(known, nullptr);
    json_reject(reader, member, ERROR_UNKNOWN_FIELD, "is not a known field.");
    suggest_names(reader->error, json_get_key(member), (const char *const *)known->pdata);
    return false;
}

static bool reject_missing_field(const JsonReader *reader, const Json *object,
                                 const JsonField *field) {
    g_autofree char *parent = json_find_path(reader->root, object);
    g_autofree char *path = g_strconcat(parent, *parent ? "." : "", field->name, nullptr);
    return fail_field(reader->error, ERROR_MISSING_FIELD, path, "`%s` is missing. %s", path,
                      field->required);
}

bool json_read_object(const JsonReader *reader, const Json *value, const JsonField *fields,
                      void *out) {
    const Json *object = value == reader->root ? value : json_unwrap(value);
    if (json_get_type(object) != JSON_OBJECT)
        return json_reject(reader, value, ERROR_INVALID_VALUE,
                           "must be one object, as in {\"%s\": ...}.", fields->name);
    JSON_FOR_EACH (member, object) {
        const JsonField *field = fields;
        while (field->name && strcmp(field->name, json_get_key(member)) != 0)
            field++;
        if (!field->name)
            return reject_unknown_field(reader, member, fields);
        if (!json_is_absent(member) && !field->read(reader, member, (char *)out + field->offset))
            return false;
    }
    for (; fields->name; fields++)
        if (fields->required && json_is_absent(json_get_member(object, fields->name)))
            return reject_missing_field(reader, object, fields);
    return true;
}

bool json_read_body(const char *text, size_t length, JsonOptions options, const JsonField *fields,
                    void *out, Arena *arena, Error *error) {
    g_autoptr(Json) root = json_parse(text, length, options, error);
    return root && json_read_object(&(JsonReader){root, arena, error}, root, fields, out);
}
