// The configuration file, with command-line flags applied over it. There is no list of keys: each
// component reads its own, and config_validate rejects any key that none of them read.
// A Config is not thread-safe.
#pragma once

#include "base/arena.h"
#include "base/error.h"

typedef struct Config Config;

// A `max_value` for a count with no limit of its own. Sums of such counts do not overflow.
constexpr uint64_t MAX_CONFIG_COUNT = UINT64_C(1) << 53;

// Parses the file at `path`, or returns null. A null `path` gives an empty configuration.
Config *config_load(const char *path, Error *error);

// Frees `config`, which may be null, and every string that it returned.
void config_free(Config *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Config, config_free)

// Overrides a setting with a flag's `value`. A null `value` changes nothing.
void config_set(Config *config, const char *group, const char *key, const char *value);

// The four getters return `default_value` for a key that is absent or invalid, and record an
// invalid one for config_validate.

// Returns the value as a string that `config` owns. The Config outlives the service.
const char *config_get_string(Config *config, const char *group, const char *key,
                              const char *default_value);

// Returns the value as a boolean: true, false, yes or no.
bool config_get_bool(Config *config, const char *group, const char *key, bool default_value);

// Returns the index of the value in the null-terminated, lower-case `choices`.
int config_get_choice(Config *config, const char *group, const char *key,
                      const char *const *choices, int default_value);

// Returns an integer from 1 to `max_value`. It may end in a unit: KiB to TiB, or kB to TB.
uint64_t config_get_count(Config *config, const char *group, const char *key,
                          uint64_t default_value, uint64_t max_value);

// Returns the null-terminated list of the NAME of every group "[kind NAME]", owned by `config`.
const char *const *config_list_groups(Config *config, const char *kind);

// Records an invalid value. `format` continues a sentence whose subject is the setting, as in
// "must be a directory."
void config_reject(Config *config, const char *group, const char *key, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

// Fails on the first unknown key, or else on the first invalid value.
bool config_validate(Config *config, Error *error);
