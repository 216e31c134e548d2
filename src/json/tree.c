// The only file that calls cJSON.
#include "json/tree.h"

#include <cJSON.h>
#include <math.h>
#include <string.h>

#include "json/strictness.h"
#include "json/writer.h"

enum { MIN_VALUE_LIMIT = 1 << 20, BYTES_PER_VALUE = 8, BYTE_ORDER_MARK_LENGTH = 3 };

static int compare_keys(const void *a, const void *b) {
    return strcmp(json_get_key(*(const Json *const *)a), json_get_key(*(const Json *const *)b));
}

// Returns a member whose key is repeated in its object, or null. It sorts the keys, because a hash
// table's worst case is quadratic. `members` is a scratch buffer.
static const Json *find_duplicate(const Json *value, GPtrArray *members) {
    if (json_get_type(value) == JSON_OBJECT) {
        g_ptr_array_set_size(members, 0);
        JSON_FOR_EACH (member, value)
            g_ptr_array_add(members, (void *)member);
        g_ptr_array_sort(members, compare_keys);
        for (unsigned i = 1; i < members->len; i++)
            if (compare_keys(&members->pdata[i - 1], &members->pdata[i]) == 0)
                return members->pdata[i];
    }
    JSON_FOR_EACH (item, value) {
        const Json *duplicate = find_duplicate(item, members);
        if (duplicate)
            return duplicate;
    }
    return nullptr;
}

static bool check_keys(const Json *root, Error *error) {
    g_autoptr(GPtrArray) members = g_ptr_array_new();
    const Json *duplicate = find_duplicate(root, members);
    if (!duplicate)
        return true;
    g_autofree char *path = json_find_path(root, duplicate);
    return fail_field(error, ERROR_DUPLICATE_FIELD, path, "`%.200s` is given twice. Keep one.",
                      path);
}

// Parses all of `text` with cJSON. If that fails, returns null and sets `*failure_position`.
static Json *parse_with_cjson(JsonText text, const char **failure_position) {
    const char *position = text.start;
    g_autoptr(Json) root =
        cJSON_ParseWithLengthOpts(text.start, text.end - text.start, &position, false);
    while (root && position < text.end && g_ascii_isspace(*position))
        position++;
    *failure_position = position;
    return root && position == text.end ? g_steal_pointer(&root) : nullptr;
}

// Replaces `error`, which is at `valid_end`, if cJSON finds an earlier one. A stray quote, for
// example, makes the text after it look like an unclosed string.
static void prefer_earlier_error(JsonText text, const char *valid_end, Error *error) {
    const char *position;
    g_autoptr(Json) prefix = parse_with_cjson((JsonText){text.start, valid_end}, &position);
    // cJSON reports the end of its input as the last byte.
    if (!prefix && valid_end - position > 1)
        json_explain_failure(text, position, error);
}

static bool is_blank(JsonText text) {
    while (text.start < text.end && g_ascii_isspace(*text.start))
        text.start++;
    return text.start == text.end;
}

static bool has_byte_order_mark(JsonText text) {
    return text.end - text.start >= BYTE_ORDER_MARK_LENGTH &&
           memcmp(text.start, "\xEF\xBB\xBF", BYTE_ORDER_MARK_LENGTH) == 0;
}

// Checks `*text`. If `replacement` is not null, it receives the text to parse, and `*text` is set
// to it.
static bool check_text(JsonText *text, size_t max_value_count, GString *replacement, Error *error) {
    if (is_blank(*text))
        return fail(error, ERROR_INVALID_JSON, "There is no JSON: the text is empty.");
    if (has_byte_order_mark(*text)) // a second one, which cJSON would skip
        return json_explain_failure((JsonText){text->start, text->start + BYTE_ORDER_MARK_LENGTH},
                                    text->start, error);
    const char *valid_end;
    if (!json_check_strictness(*text, (StrictnessOptions){max_value_count, replacement}, &valid_end,
                               error)) {
        if (!replacement)
            prefer_earlier_error(*text, valid_end, error);
        return false;
    }
    if (replacement)
        *text = (JsonText){replacement->str, replacement->str + replacement->len};
    return true;
}

Json *json_parse(const char *text, size_t length, JsonOptions options, Error *error) {
    const char *start = length ? text : "";
    JsonText json = {start, start + length};
    if (has_byte_order_mark(json))
        json.start += BYTE_ORDER_MARK_LENGTH;
    size_t max_value_count =
        options & JSON_ANY_SIZE ? SIZE_MAX : MAX(MIN_VALUE_LIMIT, length / BYTES_PER_VALUE);
    g_autoptr(GString) replacement =
        options & JSON_NAN_IS_NULL ? g_string_sized_new(length) : nullptr;
    if (!check_text(&json, max_value_count, replacement, error))
        return nullptr;
    const char *failure_position;
    g_autoptr(Json) root = parse_with_cjson(json, &failure_position);
    if (!root)
        json_explain_failure(json, failure_position, error);
    return root && check_keys(root, error) ? g_steal_pointer(&root) : nullptr;
}

void json_free(Json *root) {
    cJSON_Delete(root);
}

JsonType json_get_type(const Json *value) {
    switch (value ? value->type : cJSON_NULL) {
    case cJSON_False:
    case cJSON_True:
        return JSON_BOOL;
    case cJSON_Number:
        return JSON_NUMBER;
    case cJSON_String:
        return JSON_STRING;
    case cJSON_Array:
        return JSON_ARRAY;
    case cJSON_Object:
        return JSON_OBJECT;
    default:
        return JSON_NULL;
    }
}

const Json *json_get_member(const Json *object, const char *key) {
    const Json *member = cJSON_GetObjectItemCaseSensitive(object, key);
    return json_get_type(member) == JSON_NULL ? nullptr : member;
}

const char *json_get_string(const Json *value) {
    return cJSON_GetStringValue(value);
}

double json_get_number(const Json *value) {
    return cJSON_GetNumberValue(value);
}

bool json_is_true(const Json *value) {
    return cJSON_IsTrue(value);
}

const Json *json_get_first(const Json *container) {
    return container ? container->child : nullptr;
}

const Json *json_get_next(const Json *item) {
    return item ? item->next : nullptr;
}

const char *json_get_key(const Json *member) {
    return member ? member->string : nullptr;
}

size_t json_get_length(const Json *container) {
    return (size_t)cJSON_GetArraySize(container);
}

// Searches depth first, and prepends to `path` while unwinding.
static bool find_path(const Json *container, const Json *value, GString *path) {
    size_t index = 0;
    JSON_FOR_EACH (item, container) {
        if (item == value || find_path(item, value, path)) {
            g_autofree char *segment = json_get_key(item)
                                           ? g_strconcat(".", json_get_key(item), nullptr)
                                           : g_strdup_printf("[%zu]", index);
            g_string_prepend(path, segment);
            return true;
        }
        index++;
    }
    return false;
}

char *json_find_path(const Json *root, const Json *value) {
    GString *path = g_string_new(nullptr);
    if (value != root && find_path(root, value, path) && path->str[0] == '.')
        g_string_erase(path, 0, 1);
    return g_string_free(path, false);
}

// Writes an integer without an exponent, and an overflowed number as one, since null means absent.
static void write_parsed_number(GString *out, const char *key, double number) {
    if (isinf(number))
        json_write_raw(out, key, number > 0 ? "1e999" : "-1e999");
    else if (number > 0 && number < 0x1p53 && number == floor(number))
        json_write_integer(out, key, (uint64_t)number);
    else
        json_write_number(out, key, number);
}

void json_write_value(GString *out, const char *key, const Json *value) {
    switch (json_get_type(value)) {
    case JSON_OBJECT:
        json_begin_object(out, key);
        JSON_FOR_EACH (member, value)
            json_write_value(out, json_get_key(member), member);
        json_end_object(out);
        break;
    case JSON_ARRAY:
        json_begin_array(out, key);
        JSON_FOR_EACH (item, value)
            json_write_value(out, nullptr, item);
        json_end_array(out);
        break;
    case JSON_NUMBER:
        write_parsed_number(out, key, json_get_number(value));
        break;
    case JSON_BOOL:
        json_write_bool(out, key, json_is_true(value));
        break;
    default:
        json_write_string(out, key, json_get_string(value));
    }
}
