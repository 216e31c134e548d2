// The workspaces of the executions that one worker ran most recently. It has no locking.
#pragma once

#include "engine/chunk.h"

enum { WORKSPACE_CACHE_CAPACITY = 4 };

// Zero-initialized when empty.
typedef struct {
    struct {
        const void *key; // null in an unused entry
        Workspace *workspace;
    } entries[WORKSPACE_CACHE_CAPACITY]; // the most recently used first
} WorkspaceCache;

// Returns the workspace of `key`, which `cache` owns, and creates one for `plan` if there is none.
// Sets `*evicted` to the workspace that this displaces, which the caller frees, or to null.
Workspace *workspace_cache_acquire(WorkspaceCache *cache, const void *key, Plan *plan,
                                   Workspace **evicted);

// Removes and returns the workspace of `key`, which the caller frees. Returns null if there is
// none.
Workspace *workspace_cache_remove(WorkspaceCache *cache, const void *key);
