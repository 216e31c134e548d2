// A least-recently-used cache of workspaces.
#include "engine/workspace_cache.h"

#include <string.h>

// Returns the index of the entry of `key`, or that of the last entry if there is none.
static size_t find_entry(const WorkspaceCache *cache, const void *key) {
    size_t index = 0;
    while (index < WORKSPACE_CACHE_CAPACITY - 1 && cache->entries[index].key != key)
        index++;
    return index;
}

Workspace *workspace_cache_acquire(WorkspaceCache *cache, const void *key, Plan *plan,
                                   Workspace **evicted) {
    size_t index = find_entry(cache, key);
    Workspace *workspace = cache->entries[index].workspace;
    *evicted = nullptr;
    if (cache->entries[index].key != key) {
        *evicted = workspace;
        workspace = workspace_new(plan);
    }
    memmove(cache->entries + 1, cache->entries, index * sizeof *cache->entries);
    cache->entries[0].key = key;
    cache->entries[0].workspace = workspace;
    return workspace;
}

Workspace *workspace_cache_remove(WorkspaceCache *cache, const void *key) {
    size_t index = find_entry(cache, key), last = WORKSPACE_CACHE_CAPACITY - 1;
    if (cache->entries[index].key != key)
        return nullptr;
    Workspace *workspace = cache->entries[index].workspace;
    memmove(cache->entries + index, cache->entries + index + 1,
            (last - index) * sizeof *cache->entries);
    memset(cache->entries + last, 0, sizeof *cache->entries);
    return workspace;
}
