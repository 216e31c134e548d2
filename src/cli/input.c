// Reads a spec, and overrides its fields with command-line flags.
#include "cli/input.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "json/reader.h"
#include "json/writer.h"

// Larger than any spec or job document. It bounds memory if the wrong file is named.
enum { MAX_INPUT_MIB = 64 };

static const char byte_order_mark[] = "\xEF\xBB\xBF";

static char *model_path, *method, *budget, *points, *replicates, *seed, *name;
static char **tags, **params, **settings;

const GOptionEntry spec_options[] = {
    {"model", 'm', 0, G_OPTION_ARG_FILENAME, &model_path, "Take the model from a text file",
     "FILE"},
    {"method", 0, 0, G_OPTION_ARG_FILENAME, &method,
     "antithetic, rqmc, iid, pilot, auto or multilevel", "METHOD"},
    {"budget", 0, 0, G_OPTION_ARG_FILENAME, &budget, "Evaluations, for all but rqmc", "N"},
    {"points", 0, 0, G_OPTION_ARG_FILENAME, &points, "Points in each net, for rqmc", "N"},
    {"replicates", 0, 0, G_OPTION_ARG_FILENAME, &replicates, "Independent nets, for rqmc", "R"},
    {"seed", 0, 0, G_OPTION_ARG_FILENAME, &seed, "The seed, instead of a random one", "SEED"},
    {"name", 0, 0, G_OPTION_ARG_FILENAME, &name, "A name to find the job by", "NAME"},
    {"tag", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &tags, "A tag to find it by; may repeat", "TAG"},
    {"param", 'p', 0, G_OPTION_ARG_FILENAME_ARRAY, &params, "Set one of the params; may repeat",
     "NAME=VALUE"},
    {"set", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &settings, "Set any other field; may repeat",
     "FIELD=VALUE"},
    G_OPTION_ENTRY_NULL,
};

static bool is_standard_input(const char *path) {
    return g_strcmp0(path, "-") == 0;
}

static bool read_stream(FILE *stream, const char *path, GString *text, Error *error) {
    char block[1 << 14];
    for (size_t size = sizeof block; size == sizeof block;) {
        size = fread(block, 1, sizeof block, stream);
        if (ferror(stream))
            return fail(error, ERROR_BAD_REQUEST, "Cannot read %s: %s.", path, g_strerror(errno));
        g_string_append_len(text, block, (gssize)size);
        if (text->len > (size_t)MAX_INPUT_MIB << 20)
            return fail(error, ERROR_BODY_TOO_LARGE, "%s is larger than the limit, %d MiB.", path,
                        MAX_INPUT_MIB);
    }
    return true;
}

FILE *open_input(const char *path, Error *error) {
    FILE *stream = is_standard_input(path) ? stdin : fopen(path, "rbe");
    if (!stream)
        fail(error, ERROR_NOT_FOUND, "Cannot open %s: %s.", path, g_strerror(errno));
    return stream;
}

void close_input(FILE *stream) {
    if (stream != stdin)
        fclose(stream);
}

GString *read_input(const char *path, Error *error) {
    FILE *stream = open_input(path, error);
    if (!stream)
        return nullptr;
    g_autoptr(GString) text = g_string_new(nullptr);
    bool is_complete = read_stream(stream, stream == stdin ? "standard input" : path, text, error);
    close_input(stream);
    return is_complete ? g_steal_pointer(&text) : nullptr;
}

bool has_spec_options() {
    for (const GOptionEntry *option = spec_options; option->long_name; option++)
        if (*(void **)option->arg_data)
            return true;
    return false;
}

static const char *find_invalid_assignment(char **assignments) {
    for (; assignments && *assignments; assignments++)
        if (!strchr(*assignments, '='))
            return *assignments;
    return nullptr;
}

ExitStatus check_spec_usage(const char *path) {
    if (!path && !model_path)
        return report_usage("Give a spec's file, or - for standard input, or --model FILE.");
    if (is_standard_input(path) && is_standard_input(model_path))
        return report_usage("The spec and the model cannot both come from standard input.");
    if (find_invalid_assignment(params))
        return report_usage("Write --param %s=VALUE.", find_invalid_assignment(params));
    if (find_invalid_assignment(settings))
        return report_usage("Write --set %s=VALUE.", find_invalid_assignment(settings));
    return STATUS_OK;
}

static bool write_model(GString *out, Error *error) {
    g_autoptr(GString) text = read_input(model_path, error);
    if (!text)
        return false;
    if (!g_utf8_validate_len(text->str, text->len, nullptr))
        return fail_field(error, ERROR_MODEL, "model",
                          "The model in %s is not UTF-8 text. Save it as UTF-8.", model_path);
    bool has_byte_order_mark = g_str_has_prefix(text->str, byte_order_mark);
    json_write_string(out, "model",
                      text->str + (has_byte_order_mark ? strlen(byte_order_mark) : 0));
    return true;
}

// Writes `text` as a JSON value if it parses as one, and otherwise as a string.
static void write_value(GString *out, const char *key, const char *text) {
    if (!text)
        return;
    g_autoptr(Json) value = json_parse(text, strlen(text), JSON_STRICT, &(Error){});
    if (value)
        json_write_value(out, key, value);
    else
        json_write_string(out, key, text);
}

// A size may also be a power, such as 2^10, or have commas between its thousands.
static void write_size(GString *out, const char *key, const char *text) {
    if (text && g_regex_match_simple("^[1-9]\\d?\\^\\d\\d?$", text, 0, 0)) {
        char *caret;
        double base = g_ascii_strtod(text, &caret);
        json_write_number(out, key, pow(base, g_ascii_strtod(caret + 1, nullptr)));
    } else if (text && g_regex_match_simple("^[1-9]\\d{0,2}(,\\d{3})+$", text, 0, 0)) {
        g_autoptr(GString) digits = g_string_new(text);
        g_string_replace(digits, ",", "", 0);
        write_value(out, key, digits->str);
    } else {
        write_value(out, key, text);
    }
}

static void write_assignments(GString *out, char **assignments) {
    for (; assignments && *assignments; assignments++) {
        g_auto(GStrv) key_and_value = g_strsplit(*assignments, "=", 2);
        write_value(out, g_strstrip(key_and_value[0]), key_and_value[1]);
    }
}

// Returns a spec with only the fields that the flags set.
static Json *read_flags(Error *error) {
    g_autoptr(GString) out = g_string_new("{");
    if (model_path && !write_model(out, error))
        return nullptr;
    write_value(out, "method", method);
    write_size(out, "budget", budget);
    write_size(out, "points", points);
    write_size(out, "replicates", replicates);
    if (seed)
        json_write_string(out, "seed", seed);
    if (name)
        json_write_string(out, "name", name);
    if (tags)
        json_write_strings(out, "tags", (const char *const *)tags, g_strv_length(tags));
    if (params) {
        json_begin_object(out, "params");
        write_assignments(out, params);
        json_end_object(out);
    }
    write_assignments(out, settings);
    json_end_object(out);
    return json_parse(out->str, out->len, JSON_STRICT, error);
}

static const Json *find_member(const Json *object, const char *key) {
    JSON_FOR_EACH (member, object)
        if (g_strcmp0(json_get_key(member), key) == 0)
            return member;
    return nullptr;
}

// Returns whether the flags supersede the size field `key`: --method with --points replaces
// `budget`, and --method with --budget replaces `points` and `replicates`.
static bool is_replaced_size(const char *key) {
    if (g_strcmp0(key, "budget") == 0)
        return method && points;
    return method && budget && (g_strcmp0(key, "points") == 0 || g_strcmp0(key, "replicates") == 0);
}

// Each override replaces the member of the same name, except that `params` is merged by member.
static void write_merged_object(GString *out, const char *key, const Json *original,
                                const Json *overrides) {
    json_begin_object(out, key);
    JSON_FOR_EACH (member, original)
        if (!find_member(overrides, json_get_key(member)) &&
            (key || !is_replaced_size(json_get_key(member))))
            json_write_value(out, json_get_key(member), member);
    JSON_FOR_EACH (override, overrides) {
        const Json *original_value = json_unwrap(json_get_member(original, json_get_key(override)));
        if (!key && g_str_equal(json_get_key(override), "params") &&
            json_get_type(original_value) == JSON_OBJECT && json_get_type(override) == JSON_OBJECT)
            write_merged_object(out, "params", original_value, override);
        else
            json_write_value(out, json_get_key(override), override);
    }
    json_end_object(out);
}

// Returns whether `word` occurs as a whole word in `texts`, a string or a container of strings.
static bool contains_word(const Json *texts, const char *word) {
    JSON_FOR_EACH (text, texts)
        if (contains_word(text, word))
            return true;
    if (!json_get_string(texts))
        return false;
    g_autofree char *escaped = g_regex_escape_string(word, -1);
    g_autofree char *pattern = g_strdup_printf("(?<!\\w)%s(?!\\w)", escaped);
    return g_regex_match_simple(pattern, json_get_string(texts), 0, 0);
}

// Rejects a --param that the model does not use: a misspelt name would silently have no effect.
static bool check_params_used(const Json *spec, const Json *flags, Error *error) {
    const Json *model = json_get_member(json_get_member(flags, "model") ? flags : spec, "model");
    JSON_FOR_EACH (param, params && model ? json_get_member(flags, "params") : nullptr) {
        const char *key = json_get_key(param);
        if (contains_word(model, key) || contains_word(json_get_member(spec, "derived"), key) ||
            contains_word(json_get_member(flags, "derived"), key))
            continue;
        g_autoptr(GPtrArray) known_names = g_ptr_array_new_null_terminated(1, nullptr, true);
        JSON_FOR_EACH (member, json_get_member(spec, "params"))
            g_ptr_array_add(known_names, (void *)json_get_key(member));
        fail_field(error, ERROR_UNKNOWN_FIELD, "params",
                   "--param sets '%s', which the model does not use.", key);
        error_suggest_similar(error, key, (const char *const *)known_names->pdata);
        return false;
    }
    return true;
}

static bool is_model_text(const GString *text) {
    return strchr(text->str, '~') && !strstr(text->str, "\"model\"") &&
           text->str[strspn(text->str, " \t\r\n")] != '{';
}

GString *read_spec_text(const char *path, Error *error) {
    g_autoptr(GString) text = path ? read_input(path, error) : g_string_new("{}");
    if (text && is_model_text(text)) {
        fail(error, ERROR_INVALID_JSON,
             "This is a model's text, not a JSON spec. Give it as --model %s, with a --method.",
             path);
        return nullptr;
    }
    if (!text || !has_spec_options())
        return g_steal_pointer(&text);
    g_autoptr(Json) spec = json_parse(text->str, text->len, JSON_STRICT, error);
    g_autoptr(Json) flags = spec ? read_flags(error) : nullptr;
    if (!flags || !check_params_used(spec, flags, error))
        return nullptr;
    // A spec that is not an object is passed on unchanged, so that validation rejects it.
    if (json_get_type(spec) == JSON_OBJECT)
        write_merged_object(g_string_truncate(text, 0), nullptr, spec, flags);
    return g_steal_pointer(&text);
}
