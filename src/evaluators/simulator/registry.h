// The simulators that the operator has registered. The daemon calls no other address.
#pragma once

#include "service/config.h"

// One [simulator NAME] group.
typedef struct {
    const char *name, *model, *version;
    const char *config;        // JSON, sent verbatim so that 2 and 2.0 keep their types
    const char *frozen_config; // `config` in canonical form, for protocols
    const char **urls;         // without a trailing slash
    size_t url_count;
    unsigned concurrency;     // for each URL
    uint64_t timeout_seconds; // 0 for none
    bool is_deterministic;
} SimulatorRegistration;

// Applies each NAME=URL/MODEL or NAME.SETTING=VALUE of the null-terminated `flags` to `config`.
// `flags` may be null.
void registry_apply_flags(Config *config, char *const *flags);

// Returns `*count` registrations, which refer to `arena` and `config`. Invalid settings are
// recorded in `config`.
const SimulatorRegistration *registry_read(Config *config, Arena *arena, size_t *count);
