// The entry points of libFuzzer, and the helpers that the fuzz targets share.
#pragma once

#include <glib.h>
#include <stdint.h>

#include "base/error.h"
#include "base/limits.h"
#include "kernels/kernels.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerInitialize([[maybe_unused]] int *argc, [[maybe_unused]] char ***argv) {
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
    g_assert(kernels_init(&(Error){}));
    return 0;
}

// Returns low limits, so that each input runs quickly and often reaches the limit checks.
static inline Limits make_fuzzing_limits() {
    Limits limits = DEFAULT_LIMITS;
    limits.dimension = 1200;
    limits.outputs = 32;
    limits.steps = 20000;
    return limits;
}

// Checks that `error` has a 4xx status and valid UTF-8 text.
static inline void check_rejection(const Error *error) {
    g_assert(error_code_get_status(error->code) / 100 == 4);
    g_assert(*error->detail && g_utf8_validate(error->detail, -1, nullptr));
    g_assert(g_utf8_validate(error->field, -1, nullptr));
    g_assert(g_utf8_validate(error->excerpt, -1, nullptr));
}
