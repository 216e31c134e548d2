// The configuration: a GKeyFile, and a record of the keys that were read.
#include "service/config.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/text.h"

struct Config {
    Arena *arena;
    GKeyFile *file;
    GPtrArray *known_keys; // those that were read, as "[group] key" in the arena
    Error error;           // the first invalid value
};

static bool parse_file(GKeyFile *file, const char *path, Error *error) {
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    g_autofree char *text = nullptr;
    g_autoptr(GError) cause = nullptr;
    size_t size;
    if (!g_file_get_contents(path, &text, &size, &cause))
        return fail(error, ERROR_INVALID_VALUE, "%s.", cause->message);
    size_t start = g_str_has_prefix(text, byte_order_mark) ? strlen(byte_order_mark) : 0;
    if (!g_utf8_validate(text, size, nullptr))
        return fail(error, ERROR_INVALID_VALUE, "%s is not UTF-8 text.", path);
    return g_key_file_load_from_data(file, text + start, size - start, 0, &cause) ||
           fail(error, ERROR_INVALID_VALUE, "%s: %s.", path, cause->message);
}

Config *config_load(const char *path, Error *error) {
    g_autoptr(Config) config = g_new(Config, 1);
    *config = (Config){arena_new(), g_key_file_new(),
                       g_ptr_array_new_null_terminated(1, nullptr, true), .error.code = ERROR_NONE};
    return !path || parse_file(config->file, path, error) ? g_steal_pointer(&config) : nullptr;
}

void config_free(Config *config) {
    if (!config)
        return;
    g_ptr_array_unref(config->known_keys);
    g_key_file_unref(config->file);
    arena_free(config->arena);
    g_free(config);
}

void config_set(Config *config, const char *group, const char *key, const char *value) {
    if (value)
        g_key_file_set_value(config->file, group, key, value);
}

static char *format_setting_name(Config *config, const char *group, const char *key) {
    return arena_printf(config->arena, "[%s] %s", group, key);
}

void config_reject(Config *config, const char *group, const char *key, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *predicate = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (config->error.code == ERROR_NONE)
        fail(&config->error, ERROR_INVALID_VALUE, "The setting '%s' %s",
             format_setting_name(config, group, key), predicate);
}

const char *config_get_string(Config *config, const char *group, const char *key,
                              const char *default_value) {
    g_ptr_array_add(config->known_keys, format_setting_name(config, group, key));
    g_autofree char *value = g_key_file_get_value(config->file, group, key, nullptr);
    return value && *g_strstrip(value) ? arena_copy_string(config->arena, value) : default_value;
}

int config_get_choice(Config *config, const char *group, const char *key,
                      const char *const *choices, int default_value) {
    const char *text = config_get_string(config, group, key, nullptr);
    if (!text)
        return default_value;
    g_autofree char *lower_case_text = g_ascii_strdown(text, -1);
    int index = text_find_index(lower_case_text, choices);
    if (index >= 0)
        return index;
    g_autofree char *list = g_strjoinv(", ", (char **)choices);
    config_reject(config, group, key, "is '%s', but must be one of: %s.", text, list);
    return default_value;
}

bool config_get_bool(Config *config, const char *group, const char *key, bool default_value) {
    static const char *const boolean_names[] = {"false", "true", "no", "yes", nullptr};
    return config_get_choice(config, group, key, boolean_names, default_value) % 2;
}

static double get_unit_multiplier(const char *unit) {
    static const struct {
        const char *name;
        double size;
    } units[] = {{"", 1},     {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"TiB", 0x1p40},
                 {"kB", 1e3}, {"MB", 1e6},     {"GB", 1e9},     {"TB", 1e12}};
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
        if (g_ascii_strcasecmp(unit + strspn(unit, " "), units[i].name) == 0)
            return units[i].size;
    return NAN;
}

uint64_t config_get_count(Config *config, const char *group, const char *key,
                          uint64_t default_value, uint64_t max_value) {
    const char *text = config_get_string(config, group, key, nullptr);
    if (!text)
        return default_value;
    char *unit;
    double value = g_ascii_strtod(text, &unit);
    value *= get_unit_multiplier(unit);
    if (value >= 1 && value <= (double)max_value && value == floor(value))
        return (uint64_t)value;
    config_reject(config, group, key, "is '%s', but must be a whole number from 1 to %" PRIu64 ".",
                  text, max_value);
    return default_value;
}

const char *const *config_list_groups(Config *config, const char *kind) {
    size_t group_count, count = 0, length = strlen(kind);
    g_auto(GStrv) groups = g_key_file_get_groups(config->file, &group_count);
    const char **names = ARENA_NEW(config->arena, const char *, group_count + 1);
    for (char **group = groups; *group; group++)
        if (g_str_has_prefix(*group, kind) && (*group)[length] == ' ')
            names[count++] = arena_copy_string(config->arena, *group + length + 1);
    return names;
}

static bool check_key_is_known(Config *config, const char *name, Error *error) {
    const char *const *known = (const char *const *)config->known_keys->pdata;
    if (g_strv_contains(known, name))
        return true;
    fail(error, ERROR_UNKNOWN_FIELD, "There is no setting '%s'.", name);
    error_suggest_similar(error, name, known);
    return false;
}

bool config_validate(Config *config, Error *error) {
    g_auto(GStrv) groups = g_key_file_get_groups(config->file, nullptr);
    for (char **group = groups; *group; group++) {
        g_auto(GStrv) keys = g_key_file_get_keys(config->file, *group, nullptr, nullptr);
        for (char **key = keys; *key; key++)
            if (!check_key_is_known(config, format_setting_name(config, *group, *key), error))
                return false;
    }
    *error = config->error;
    return error->code == ERROR_NONE;
}
