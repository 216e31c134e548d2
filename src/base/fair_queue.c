// The fair queue: a list of owners, each with a list of entries.
#include "base/fair_queue.h"

// Exists while the owner has at least one entry.
typedef struct FairQueueOwner {
    int64_t id;
    GQueue entries;
    GList link; // in FairQueue.owners
} FairQueueOwner;

struct FairQueue {
    GHashTable *owners_by_id;
    GQueue owners; // in serving order
};

static_assert(offsetof(FairQueueEntry, link) == 0, "a link is converted to its entry by a cast");

FairQueue *fair_queue_new() {
    FairQueue *queue = g_new0(FairQueue, 1);
    queue->owners_by_id = g_hash_table_new_full(g_int64_hash, g_int64_equal, nullptr, g_free);
    return queue;
}

void fair_queue_free(FairQueue *queue) {
    if (!queue)
        return;
    g_hash_table_destroy(queue->owners_by_id);
    g_free(queue);
}

void fair_queue_push(FairQueue *queue, FairQueueEntry *entry, int64_t owner_id, void *item) {
    FairQueueOwner *owner = g_hash_table_lookup(queue->owners_by_id, &owner_id);
    if (!owner) {
        owner = g_new(FairQueueOwner, 1);
        *owner = (FairQueueOwner){.id = owner_id, .link.data = owner};
        g_hash_table_insert(queue->owners_by_id, &owner->id, owner);
        g_queue_push_tail_link(&queue->owners, &owner->link);
    }
    *entry = (FairQueueEntry){.link.data = item, .owner = owner};
    g_queue_push_tail_link(&owner->entries, &entry->link);
}

void fair_queue_remove(FairQueue *queue, FairQueueEntry *entry) {
    FairQueueOwner *owner = g_steal_pointer(&entry->owner);
    g_queue_unlink(&owner->entries, &entry->link);
    if (owner->entries.length == 0) {
        g_queue_unlink(&queue->owners, &owner->link);
        g_hash_table_remove(queue->owners_by_id, &owner->id);
    }
}

static void move_to_tail(GQueue *list, GList *link) {
    g_queue_unlink(list, link);
    g_queue_push_tail_link(list, link);
}

void fair_queue_rotate(FairQueue *queue, FairQueueEntry *entry) {
    move_to_tail(&entry->owner->entries, &entry->link);
    move_to_tail(&queue->owners, &entry->owner->link);
}

void fair_queue_promote(FairQueueEntry *entry) {
    g_queue_unlink(&entry->owner->entries, &entry->link);
    g_queue_push_head_link(&entry->owner->entries, &entry->link);
}

static FairQueueEntry *get_first_entry(const GList *owner_link) {
    if (!owner_link)
        return nullptr;
    const FairQueueOwner *owner = owner_link->data;
    return (FairQueueEntry *)owner->entries.head;
}

FairQueueEntry *fair_queue_get_first(const FairQueue *queue) {
    return get_first_entry(queue->owners.head);
}

FairQueueEntry *fair_queue_get_next(const FairQueueEntry *entry) {
    return entry->link.next ? (FairQueueEntry *)entry->link.next : fair_queue_get_next_owner(entry);
}

FairQueueEntry *fair_queue_get_next_owner(const FairQueueEntry *entry) {
    return get_first_entry(entry->owner->link.next);
}
