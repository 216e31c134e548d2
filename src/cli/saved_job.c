// Extracts and verifies the parts of a saved job document.
#include "cli/saved_job.h"

#include <string.h>

#include "cli/summary.h"
#include "json/spec_json.h"

bool is_saved_job(const Json *root) {
    return json_get_member(root, "protocol") && !json_get_member(root, "model");
}

// Returns the member `key` of `saved` as JSON text owned by `arena`, or null if it is absent.
static const char *serialize_member(const Json *saved, const char *key, Arena *arena) {
    if (!json_get_member(saved, key))
        return nullptr;
    GString *text = arena_new_string(arena);
    json_write_value(text, nullptr, json_get_member(saved, key));
    return text->str;
}

// Reads the protocol at `key`, and checks it against `expected_hash`, which is at `hash_path`. The
// hash is of the canonical bytes, so the file may have been reformatted.
static Spec *read_verified_protocol(const Json *saved, const char *key, const char *expected_hash,
                                    const char *hash_path, Error *error) {
    g_autoptr(Arena) arena = arena_new();
    const char *text = serialize_member(saved, key, arena);
    g_autoptr(Spec) protocol = protocol_from_json(text, strlen(text), error);
    if (!protocol)
        return nullptr;
    g_autoptr(GBytes) bytes = protocol_to_json(protocol);
    g_autofree char *hash = protocol_compute_hash(bytes);
    if (g_strcmp0(hash, expected_hash) == 0)
        return g_steal_pointer(&protocol);
    fail_field(error, ERROR_INVALID_VALUE, hash_path,
               "`%s` has changed since it was frozen: its hash is %s, which is not the job's `%s`. "
               "Save the job again, with no tool that rounds numbers or sorts keys.",
               key, hash, hash_path);
    return nullptr;
}

Spec *saved_job_read_protocol(const Json *saved, Error *error) {
    g_autoptr(Spec) protocol = read_verified_protocol(
        saved, "protocol", get_text_member(saved, "protocol_hash"), "protocol_hash", error);
    if (!protocol)
        return nullptr;
    if (json_get_member(saved, "request_protocol")) {
        g_autoptr(Spec) request =
            read_verified_protocol(saved, "request_protocol", protocol->frozen.chosen_by,
                                   "protocol.frozen.chosen_by", error);
        if (!request)
            return nullptr;
    }
    if (json_get_member(saved, "name"))
        protocol->name = arena_copy_string(protocol->arena, get_text_member(saved, "name"));
    return g_steal_pointer(&protocol);
}

OriginalJob saved_job_read_original(const Json *saved, Arena *arena) {
    return (OriginalJob){.protocol_json = serialize_member(saved, "protocol", arena),
                         .result_json = serialize_member(saved, "result", arena),
                         .error_json = serialize_member(saved, "error", arena)};
}
