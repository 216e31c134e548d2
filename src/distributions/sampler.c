// Keeps the state that a model's sampling statements share.
#include "distributions/sampler.h"

#include <string.h>

#include "distributions/saturation.h"

enum {
    MAX_TABLE_WORK = 4000000,
    MAX_TABLE_BYTES = 16 << 20,
    TABLE_WORK_PER_NODE = 16,
    TABLE_BYTES_PER_NODE = 64,
};

Sampler *sampler_new(Graph *graph) {
    Arena *arena = graph_get_arena(graph);
    Sampler *sampler = ARENA_NEW(arena, Sampler, 1);
    sampler->graph = graph;
    sampler->functions = arena_adopt(
        arena,
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, nullptr),
        (GDestroyNotify)g_hash_table_unref);
    sampler->saturation_sites = arena_adopt(
        arena, g_array_new(false, false, sizeof(SaturationSite)), (GDestroyNotify)g_array_unref);
    return sampler;
}

static GBytes *serialize_key(FunctionKey key) {
    size_t name_size = strlen(key.name) + 1, values_size = key.value_count * sizeof *key.values;
    char *bytes = g_malloc(name_size + values_size);
    memcpy(bytes, key.name, name_size);
    memcpy(bytes + name_size, key.values, values_size);
    return g_bytes_new_take(bytes, name_size + values_size);
}

const Function *sampler_find_function(const Sampler *sampler, FunctionKey key) {
    g_autoptr(GBytes) bytes = serialize_key(key);
    return g_hash_table_lookup(sampler->functions, bytes);
}

void sampler_cache_function(Sampler *sampler, FunctionKey key, const Function *function) {
    g_hash_table_insert(sampler->functions, serialize_key(key), (void *)function);
}

const Function *sampler_copy_function(const Sampler *sampler, Function function) {
    return arena_copy(graph_get_arena(sampler->graph), &function, 1, sizeof function);
}

bool sampler_reserve_table(Sampler *sampler, uint64_t work, uint64_t bytes) {
    if (work > MAX_TABLE_WORK - sampler->table_work ||
        bytes > MAX_TABLE_BYTES - sampler->table_bytes)
        return false;
    sampler->table_work += work;
    sampler->table_bytes += bytes;
    graph_charge(sampler->graph, MAX(work / TABLE_WORK_PER_NODE, bytes / TABLE_BYTES_PER_NODE));
    return !graph_is_exhausted(sampler->graph);
}
