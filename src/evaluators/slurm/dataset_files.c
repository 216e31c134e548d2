// Each file holds a param's little-endian doubles, by rows.
#include "evaluators/slurm/dataset_files.h"

#include <xxhash.h>

#include "engine/dataset_params.h"
#include "evaluators/slurm/manifest.h"

#define PARAM_FILE_FORMAT "param-%zu.f64"
#define CHECKSUM_FILE "params.xxh3"

// The caller owns the result.
static GBytes *compute_checksum(const Spec *protocol) {
    uint64_t checksum = 0;
    for (size_t i = 0; i < protocol->dataset_param_count; i++) {
        GBytes *values = protocol->dataset_params[i].values;
        checksum = XXH3_64bits_withSeed(g_bytes_get_data(values, nullptr), g_bytes_get_size(values),
                                        checksum);
    }
    return g_bytes_new(&checksum, sizeof checksum);
}

bool dataset_files_write(const char *directory, const Spec *protocol, Error *error) {
    if (protocol->dataset_param_count == 0)
        return true;
    for (size_t i = 0; i < protocol->dataset_param_count; i++) {
        g_autofree char *name = g_strdup_printf(PARAM_FILE_FORMAT, i);
        if (!shared_file_write(directory, name, protocol->dataset_params[i].values, error))
            return false;
    }
    g_autoptr(GBytes) checksum = compute_checksum(protocol);
    return shared_file_write(directory, CHECKSUM_FILE, checksum, error);
}

bool dataset_files_read(const char *directory, Spec *protocol, Error *error) {
    if (protocol->dataset_param_count == 0)
        return true;
    for (size_t i = 0; i < protocol->dataset_param_count; i++) {
        g_autofree char *name = g_strdup_printf(PARAM_FILE_FORMAT, i);
        GBytes *values = shared_file_read(directory, name, error);
        if (!values)
            return false;
        spec_bind_dataset_param(protocol, i, values);
    }
    g_autoptr(GBytes) expected = shared_file_read(directory, CHECKSUM_FILE, error);
    g_autoptr(GBytes) actual = compute_checksum(protocol);
    return expected &&
           (g_bytes_equal(expected, actual) ||
            fail(error, ERROR_STORAGE, "The params in %s do not match their checksum.", directory));
}
