// The JSON encoding of a manifest, and whole-file I/O in the shared directory.
#include "evaluators/slurm/manifest.h"

#include <math.h>
#include <string.h>
#include <xxhash.h>

#include "base/text.h"
#include "json/tree.h"
#include "json/writer.h"

static const struct {
    const char *key;
    size_t offset;
    uint64_t min_value;
} integer_fields[] = {
    {"first_chunk", offsetof(TaskManifest, layout.chunks.first), 0},
    {"chunks", offsetof(TaskManifest, layout.chunks.count), 1},
    {"task_chunks", offsetof(TaskManifest, layout.chunks_per_task), 1},
    {"frame_chunks", offsetof(TaskManifest, layout.chunks_per_frame), 1},
    {"chunk_bytes", offsetof(TaskManifest, layout.chunk_bytes), 1},
    // The limits that affect a plan. The others only control admission, which the daemon has done.
    {"dimension", offsetof(TaskManifest, limits.dimension), 1},
    {"net_points", offsetof(TaskManifest, limits.net_points), 1},
    {"outputs", offsetof(TaskManifest, limits.outputs), 1},
    {"steps", offsetof(TaskManifest, limits.steps), 1},
};

uint64_t manifest_compute_key(GBytes *protocol, const NumericsFingerprint *fingerprint) {
    uint64_t key = XXH3_64bits_withSeed(g_bytes_get_data(protocol, nullptr),
                                        g_bytes_get_size(protocol), fingerprint->numerics_version);
    key = XXH3_64bits_withSeed(fingerprint->system, strlen(fingerprint->system), key);
    return XXH3_64bits_withSeed(fingerprint->model, strlen(fingerprint->model), key);
}

GBytes *manifest_to_json(const TaskManifest *manifest) {
    GString *out = g_string_new(nullptr);
    json_begin_object(out, nullptr);
    json_write_integer(out, "numerics_version", manifest->fingerprint.numerics_version);
    json_write_string(out, "system", manifest->fingerprint.system);
    json_write_string(out, "model", manifest->fingerprint.model);
    for (size_t i = 0; i < G_N_ELEMENTS(integer_fields); i++)
        json_write_integer(out, integer_fields[i].key,
                           G_STRUCT_MEMBER(uint64_t, manifest, integer_fields[i].offset));
    json_end_object(out);
    return g_string_free_to_bytes(g_string_append_c(out, '\n'));
}

static bool read_integer(const Json *root, const char *key, uint64_t min_value, uint64_t *value) {
    double number = json_get_number(json_get_member(root, key));
    bool is_valid = number >= (double)min_value && number <= 0x1p53 && number == floor(number);
    *value = is_valid ? (uint64_t)number : 0;
    return is_valid;
}

static bool read_text(const Json *root, const char *key, char *out, size_t size) {
    const char *text = json_get_string(json_get_member(root, key));
    if (text)
        text_copy(out, text, size);
    return text;
}

bool manifest_read(const char *directory, TaskManifest *manifest, Error *error) {
    g_autoptr(GBytes) bytes = shared_file_read(directory, MANIFEST_FILE, error);
    if (!bytes)
        return false;
    g_autoptr(Json) root =
        json_parse(g_bytes_get_data(bytes, nullptr), g_bytes_get_size(bytes), JSON_STRICT, error);
    uint64_t version;
    bool is_valid = read_integer(root, "numerics_version", 1, &version);
    if (is_valid && !fingerprint_check_version((unsigned)version, error))
        return false;
    *manifest =
        (TaskManifest){.fingerprint.numerics_version = (unsigned)version, .limits = DEFAULT_LIMITS};
    manifest->limits.unit_bytes = manifest->limits.cluster_seconds = INT64_MAX;
    NumericsFingerprint *fingerprint = &manifest->fingerprint;
    is_valid &= read_text(root, "system", fingerprint->system, sizeof fingerprint->system) &&
                read_text(root, "model", fingerprint->model, sizeof fingerprint->model);
    for (size_t i = 0; i < G_N_ELEMENTS(integer_fields); i++)
        is_valid &= read_integer(root, integer_fields[i].key, integer_fields[i].min_value,
                                 G_STRUCT_MEMBER_P(manifest, integer_fields[i].offset));
    return is_valid || fail(error, ERROR_STORAGE, "%s/" MANIFEST_FILE " is corrupt.", directory);
}

GBytes *shared_file_read(const char *directory, const char *name, Error *error) {
    g_autofree char *path = g_build_filename(directory, name, nullptr);
    g_autoptr(GError) cause = nullptr;
    char *text;
    size_t size;
    if (g_file_get_contents(path, &text, &size, &cause))
        return g_bytes_new_take(text, size);
    fail(error, ERROR_STORAGE, "%s.", cause->message);
    return nullptr;
}

bool shared_file_write(const char *directory, const char *name, GBytes *bytes, Error *error) {
    g_autoptr(GBytes) existing = shared_file_read(directory, name, error);
    if (existing && g_bytes_equal(existing, bytes))
        return true;
    g_autofree char *path = g_build_filename(directory, name, nullptr);
    g_autoptr(GError) cause = nullptr;
    return g_file_set_contents_full(path, g_bytes_get_data(bytes, nullptr),
                                    (gssize)g_bytes_get_size(bytes), G_FILE_SET_CONTENTS_CONSISTENT,
                                    0600, &cause) ||
           fail(error, ERROR_STORAGE, "%s.", cause->message);
}
