// The inside of a Sampler: the cache of a model's Functions, the budget of its optional tables, and
// its saturation sites. A sampler is not thread-safe.
#pragma once

#include "distributions/distributions.h"

struct Sampler {
    Graph *graph;
    GHashTable *functions;    // by name and key
    GArray *saturation_sites; // of SaturationSite
    uint64_t table_work, table_bytes;
};

// What identifies a Function in the cache.
typedef struct {
    const char *name;
    const double *values;
    size_t value_count;
} FunctionKey;

// Returns the Function that was cached under `key`, or null.
const Function *sampler_find_function(const Sampler *sampler, FunctionKey key);

// Caches `function` under a copy of `key`.
void sampler_cache_function(Sampler *sampler, FunctionKey key, const Function *function);

// Returns a copy of `function` that the graph's arena owns.
const Function *sampler_copy_function(const Sampler *sampler, Function function);

// Charges an optional table that takes `work` units of about 50 ns to build, and occupies `bytes`.
// Returns false if that would exceed the model's budget of about 0.2 s and 16 MiB. The budget is
// fixed, so that the node limit never changes which tables a model has.
bool sampler_reserve_table(Sampler *sampler, uint64_t work, uint64_t bytes);
