// A two-level round-robin queue: owners are served in rotation, and so are each owner's entries.
// An owner with many entries therefore delays another owner by one entry per rotation.
//
// Every operation takes constant time. The queue is not thread-safe: the caller provides the lock.
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct FairQueue FairQueue;

// Embedded in the queued item, and zero-initialized before its first use.
typedef struct {
    GList link;                   // `link.data` is the item
    struct FairQueueOwner *owner; // null unless the entry is queued
} FairQueueEntry;

// Returns an empty queue.
FairQueue *fair_queue_new();

// Frees `queue`, which may be null. The entries belong to their items and are not freed.
void fair_queue_free(FairQueue *queue);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FairQueue, fair_queue_free)

// Appends `item`, which embeds the unqueued `entry`, to the entries of `owner_id`.
void fair_queue_push(FairQueue *queue, FairQueueEntry *entry, int64_t owner_id, void *item);

// Removes the queued `entry`.
void fair_queue_remove(FairQueue *queue, FairQueueEntry *entry);

// Records that the queued `entry` was served: moves it behind its owner's other entries, and its
// owner behind the other owners.
void fair_queue_rotate(FairQueue *queue, FairQueueEntry *entry);

// Moves the queued `entry` ahead of its owner's other entries. The order of owners is unchanged.
void fair_queue_promote(FairQueueEntry *entry);

// Returns the entry to serve next, or null if `queue` is empty.
FairQueueEntry *fair_queue_get_first(const FairQueue *queue);

// Returns the entry to serve if the queued `entry` is skipped, or null if it is the last.
FairQueueEntry *fair_queue_get_next(const FairQueueEntry *entry);

// Returns the entry to serve if all entries of the owner of `entry` are skipped, or null.
FairQueueEntry *fair_queue_get_next_owner(const FairQueueEntry *entry);

static inline bool fair_queue_is_empty(const FairQueue *queue) {
    return !fair_queue_get_first(queue);
}

static inline bool fair_queue_entry_is_queued(const FairQueueEntry *entry) {
    return entry->owner;
}

// Returns the item that embeds `entry`.
static inline void *fair_queue_entry_get_item(const FairQueueEntry *entry) {
    return entry->link.data;
}
