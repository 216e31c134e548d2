// Reads the [simulator NAME] groups of the configuration, and the --simulator flags.
#include "evaluators/simulator/registry.h"

#include <string.h>

#include "language/model.h"
#include "service/address.h"
#include "json/tree.h"

enum { MAX_CONCURRENCY = 1024, MAX_TIMEOUT_SECONDS = 24 * 86400 }; // libcurl's limit

// The first flag for a simulator replaces the file's URLs, and later ones add to it.
static void apply_address(Config *config, const char *group, char *url, bool should_append) {
    const char *scheme_end = strstr(url, "://");
    char *slash = strrchr(scheme_end ? scheme_end + strlen("://") : url, '/');
    if (slash) {
        *slash = '\0';
        const char *previous_model =
            should_append ? config_get_string(config, group, "model", nullptr) : nullptr;
        if (previous_model && slash[1] && !g_str_equal(previous_model, slash + 1))
            config_reject(config, group, "model", "is given as both '%s' and '%s'.", previous_model,
                          slash + 1);
        config_set(config, group, "model", slash[1] ? slash + 1 : nullptr);
    }
    g_autofree char *urls = g_strjoin(
        " ", should_append ? config_get_string(config, group, "url", "") : "", url, nullptr);
    config_set(config, group, "url", urls);
}

void registry_apply_flags(Config *config, char *const *flags) {
    g_autoptr(GHashTable) groups_with_url =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    for (; flags && *flags; flags++) {
        g_autoptr(GMatchInfo) match = nullptr;
        g_autoptr(GRegex) pattern =
            g_regex_new("^(\\w+)(?:\\.(\\w+))?=(.+)$", G_REGEX_DOTALL, 0, nullptr);
        if (!g_utf8_validate(*flags, -1, nullptr) || !g_regex_match(pattern, *flags, 0, &match)) {
            config_reject(
                config, "simulator NAME", "url",
                "is given as --simulator NAME=http://HOST:PORT/MODEL, and any other setting as "
                "--simulator NAME.SETTING=VALUE.");
            return;
        }
        g_auto(GStrv) parts = g_match_info_fetch_all(match);
        g_autofree char *group = g_strconcat("simulator ", parts[1], nullptr);
        if (*parts[2])
            config_set(config, group, parts[2], parts[3]);
        else
            apply_address(config, group, parts[3],
                          !g_hash_table_add(groups_with_url, g_strdup(group)));
    }
}

static void read_urls(Config *config, const char *group, Arena *arena,
                      SimulatorRegistration *registration) {
    g_auto(GStrv) tokens = g_strsplit_set(config_get_string(config, group, "url", ""), " \t,;", -1);
    registration->urls = ARENA_NEW(arena, const char *, g_strv_length(tokens));
    for (char **token = tokens; *token; token++) {
        Address address = {};
        if (!**token)
            continue;
        if (address_parse(*token, &address))
            registration->urls[registration->url_count++] = arena_copy_string(arena, address.root);
        else
            config_reject(config, group, "url",
                          "must look like http://HOST:PORT, with no user, password or query.");
        g_free(address.root);
    }
    if (registration->url_count == 0)
        config_reject(config, group, "url",
                      "is missing. Set it to a URL such as http://127.0.0.1:4242.");
}

static void read_config(Config *config, const char *group, Arena *arena,
                        SimulatorRegistration *registration) {
    registration->config = config_get_string(config, group, "config", "{}");
    Error error = {.detail = ""};
    g_autoptr(Json) parsed =
        json_parse(registration->config, strlen(registration->config), JSON_STRICT, &error);
    if (json_get_type(parsed) != JSON_OBJECT)
        config_reject(config, group, "config",
                      "must be a JSON object on one line, such as {\"level\": 2}. %s",
                      error.detail);
    g_autoptr(GString) frozen = g_string_new(nullptr);
    json_write_value(frozen, nullptr, parsed);
    registration->frozen_config = arena_copy_string(arena, frozen->str);
}

static SimulatorRegistration read_registration(Config *config, const char *name, Arena *arena) {
    const char *group = arena_printf(arena, "simulator %s", name);
    if (!model_can_call(name))
        config_reject(config, group, "url",
                      "belongs to a name that no model could call. Use letters, digits and _, and "
                      "avoid the keywords and functions of the model language.");
    SimulatorRegistration registration = {
        .name = name, .model = config_get_string(config, group, "model", "forward")};
    registration.version = config_get_string(config, group, "version", registration.model);
    registration.concurrency = config_get_count(config, group, "concurrency", 1, MAX_CONCURRENCY);
    registration.timeout_seconds =
        config_get_count(config, group, "timeout_seconds", 0, MAX_TIMEOUT_SECONDS);
    registration.is_deterministic = config_get_bool(config, group, "deterministic", false);
    read_urls(config, group, arena, &registration);
    read_config(config, group, arena, &registration);
    return registration;
}

const SimulatorRegistration *registry_read(Config *config, Arena *arena, size_t *count) {
    const char *const *names = config_list_groups(config, "simulator");
    *count = g_strv_length((char **)names);
    SimulatorRegistration *registrations = ARENA_NEW(arena, SimulatorRegistration, *count);
    for (size_t i = 0; i < *count; i++)
        registrations[i] = read_registration(config, names[i], arena);
    return registrations;
}
