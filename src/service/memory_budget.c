// The memory budget: two partitions for each MemoryKind, and a thread that runs the completions.
//
// The limit on one owner is a dynamic threshold, as in shared packet buffers: it is proportional to
// the free capacity, so it needs no count of the owners.
#include "service/memory_budget.h"

#include <malloc.h>
#include <unistd.h>

#include "base/fair_queue.h"
#include "base/thread.h"

enum {
    SMALL_PARTITION_DIVISOR = 4,   // the small partition has 1/4 of its kind's share
    SMALL_RESERVATION_DIVISOR = 8, // a small reservation takes at most 1/8 of that partition
    HEADROOM_DIVISOR = 4,          // an owner leaves free 1/4 of what it holds
    TRIM_DIVISOR = 8,              // the heap is trimmed after large releases of 1/8 of the budget
};

// An owner's only reservation in a partition is held for this long before it yields.
constexpr double TIME_SLICE_SECONDS = 2;

// What one owner holds in one partition. Pinned and unpinned reservations are accounted apart, as
// if they had two owners. Exists while `bytes` is not 0.
typedef struct {
    int64_t key;
    uint64_t bytes;
} OwnerMemory;

typedef struct {
    uint64_t capacity, reserved_bytes;
    uint64_t pinned_bytes, yielding_bytes; // parts of `reserved_bytes`
    GHashTable *owners;                    // of OwnerMemory, by key
    FairQueue *waiting;                    // of MemoryReservation
    size_t waiting_count;
} MemoryPartition;

typedef struct {
    MemoryPartition small, large;
} MemoryPartitionPair;

struct MemoryBudget {
    uint64_t trim_threshold_bytes;
    pthread_t thread;

    pthread_mutex_t mutex; // protects the rest, and the members of every reservation
    pthread_cond_t state_changed;
    MemoryPartitionPair partitions[MEMORY_KIND_COUNT];
    GQueue completions; // of MemoryCompletion
    uint64_t untrimmed_bytes;
    bool is_completing, is_stopping, is_closed;
};

struct MemoryReservation {
    MemoryBudget *budget;
    MemoryKind kind;
    OwnerId owner;
    bool is_pinned, is_yielding;
    MemoryPartition *partition; // where it holds `bytes` or waits for them; otherwise null
    uint64_t bytes;
    FairQueueEntry entry; // queued while it waits
    Completion done;      // of the wait; `call` is null in memory_reservation_try_acquire
    Deadline time_slice_end;
};

typedef struct {
    Completion done;
    bool is_granted;
} MemoryCompletion;

MemoryShares memory_budget_divide(uint64_t total_bytes) {
    uint64_t part = total_bytes / 32;
    return (MemoryShares){
        .by_kind = {[MEMORY_REQUEST] = 6 * part,
                    [MEMORY_JOB] = 12 * part,
                    [MEMORY_COMPILE] = 8 * part},
        .worker_bytes = 4 * part,
        .commit_bytes = part,
    };
}

// The static functions from here to run_completion_thread require the budget's mutex.

static int64_t get_owner_key(const MemoryReservation *reservation) {
    return 2 * reservation->owner + reservation->is_pinned;
}

static uint64_t get_owner_bytes(const MemoryReservation *reservation) {
    int64_t key = get_owner_key(reservation);
    const OwnerMemory *owner = g_hash_table_lookup(reservation->partition->owners, &key);
    return owner ? owner->bytes : 0;
}

// Adds `delta` to every total that includes `reservation`.
static void adjust_totals(const MemoryReservation *reservation, int64_t delta) {
    MemoryPartition *partition = reservation->partition;
    int64_t key = get_owner_key(reservation);
    OwnerMemory *owner = g_hash_table_lookup(partition->owners, &key);
    if (!owner) {
        owner = g_memdup2(&(OwnerMemory){.key = key}, sizeof *owner);
        g_hash_table_insert(partition->owners, &owner->key, owner);
    }
    owner->bytes += delta;
    if (owner->bytes == 0)
        g_hash_table_remove(partition->owners, &key);
    partition->reserved_bytes += delta;
    partition->pinned_bytes += reservation->is_pinned ? delta : 0;
    partition->yielding_bytes += reservation->is_yielding ? delta : 0;
}

// Returns whether `waiter` could be granted if its partition held `reserved_bytes`.
static bool can_grant(const MemoryReservation *waiter, uint64_t reserved_bytes) {
    const MemoryPartition *partition = waiter->partition;
    uint64_t headroom = get_owner_bytes(waiter) / HEADROOM_DIVISOR;
    return reserved_bytes + waiter->bytes + headroom <= partition->capacity ||
           reserved_bytes == (waiter->is_pinned ? 0 : partition->pinned_bytes);
}

// Returns whether later requests wait behind `waiter`, and holders yield to it: its owner holds
// nothing, and it fits once the unpinned reservations are released.
static bool has_priority(const MemoryReservation *waiter) {
    return get_owner_bytes(waiter) == 0 && can_grant(waiter, waiter->partition->pinned_bytes);
}

static void begin_wait(MemoryReservation *reservation, MemoryPartition *partition, uint64_t bytes,
                       Completion done) {
    reservation->partition = partition;
    reservation->bytes = bytes;
    reservation->done = done;
    partition->waiting_count++;
    fair_queue_push(partition->waiting, &reservation->entry, get_owner_key(reservation),
                    reservation);
}

static void queue_completion(MemoryBudget *budget, Completion done, bool is_granted) {
    MemoryCompletion completion = {done, is_granted};
    g_queue_push_tail(&budget->completions, g_memdup2(&completion, sizeof completion));
    pthread_cond_broadcast(&budget->state_changed);
}

static void end_wait(MemoryReservation *reservation, bool is_granted) {
    MemoryPartition *partition = reservation->partition;
    if (is_granted)
        fair_queue_rotate(partition->waiting, &reservation->entry);
    fair_queue_remove(partition->waiting, &reservation->entry);
    partition->waiting_count--;
    if (is_granted) {
        adjust_totals(reservation, (int64_t)reservation->bytes);
        reservation->time_slice_end = deadline_from_timeout(TIME_SLICE_SECONDS);
    } else {
        reservation->partition = nullptr;
        reservation->bytes = 0;
    }
    if (reservation->done.call)
        queue_completion(reservation->budget, reservation->done, is_granted);
}

// Returns the first waiter that has priority, or else the first that can be granted, or null. Only
// the oldest waiter of each owner is considered.
static MemoryReservation *find_next_waiter(const MemoryPartition *partition) {
    MemoryReservation *first_grantable = nullptr;
    for (FairQueueEntry *entry = fair_queue_get_first(partition->waiting); entry;
         entry = fair_queue_get_next_owner(entry)) {
        MemoryReservation *waiter = fair_queue_entry_get_item(entry);
        if (has_priority(waiter))
            return waiter;
        if (!first_grantable && can_grant(waiter, partition->reserved_bytes))
            first_grantable = waiter;
    }
    return first_grantable;
}

static void grant_waiters(MemoryPartition *partition) {
    for (MemoryReservation *waiter;
         (waiter = find_next_waiter(partition)) && can_grant(waiter, partition->reserved_bytes);)
        end_wait(waiter, true);
}

static MemoryPartition *select_partition(const MemoryReservation *reservation, uint64_t bytes) {
    MemoryPartitionPair *pair = &reservation->budget->partitions[reservation->kind];
    return bytes <= pair->small.capacity / SMALL_RESERVATION_DIVISOR ? &pair->small : &pair->large;
}

static void set_held_bytes(MemoryReservation *reservation, uint64_t bytes) {
    MemoryBudget *budget = reservation->budget;
    g_assert(!fair_queue_entry_is_queued(&reservation->entry));
    if (bytes == reservation->bytes)
        return;
    if (!reservation->partition)
        reservation->partition = select_partition(reservation, bytes);
    MemoryPartition *partition = reservation->partition;
    if (bytes < reservation->bytes && partition == &budget->partitions[reservation->kind].large) {
        budget->untrimmed_bytes += reservation->bytes - bytes;
        if (budget->untrimmed_bytes > budget->trim_threshold_bytes)
            pthread_cond_broadcast(&budget->state_changed);
    }
    adjust_totals(reservation, (int64_t)(bytes - reservation->bytes));
    reservation->bytes = bytes;
    if (bytes == 0) {
        reservation->partition = nullptr;
        reservation->is_yielding = false;
    }
    grant_waiters(partition);
}

static bool try_acquire_in(MemoryReservation *reservation, MemoryPartition *partition,
                           uint64_t bytes) {
    begin_wait(reservation, partition, bytes, (Completion){});
    grant_waiters(partition);
    if (fair_queue_entry_is_queued(&reservation->entry))
        end_wait(reservation, false);
    return reservation->partition;
}

// A small reservation overflows into the large partition if it needs no wait there.
static bool try_acquire(MemoryReservation *reservation, uint64_t bytes) {
    set_held_bytes(reservation, 0);
    MemoryPartition *partition = select_partition(reservation, bytes);
    MemoryPartition *large = &reservation->budget->partitions[reservation->kind].large;
    return bytes == 0 || try_acquire_in(reservation, partition, bytes) ||
           (partition != large && try_acquire_in(reservation, large, bytes));
}

static void cancel_waiters(MemoryPartition *partition) {
    for (FairQueueEntry *entry; (entry = fair_queue_get_first(partition->waiting));)
        end_wait(fair_queue_entry_get_item(entry), false);
}

// Releases the mutex during the call.
static void run_next_completion(MemoryBudget *budget) {
    g_autofree MemoryCompletion *completion = g_queue_pop_head(&budget->completions);
    budget->is_completing = true;
    pthread_mutex_unlock(&budget->mutex);
    Error error;
    if (!completion->is_granted)
        fail(&error, ERROR_UNAVAILABLE,
             "The wait for memory was cancelled, or the server is stopping. Try again shortly.");
    completion_invoke(completion->done, completion->is_granted ? nullptr : &error);
    pthread_mutex_lock(&budget->mutex);
    budget->is_completing = false;
    pthread_cond_broadcast(&budget->state_changed);
}

// Returns the resident size of the process, or UINT64_MAX if it is unknown.
static uint64_t read_resident_bytes() {
    g_autofree char *sizes = nullptr; // in pages: the virtual size, the resident size, and others
    if (!g_file_get_contents("/proc/self/statm", &sizes, nullptr, nullptr))
        return UINT64_MAX;
    return g_ascii_strtoull(sizes + strcspn(sizes, " "), nullptr, 10) * (uint64_t)getpagesize();
}

// Returns free heap pages to the kernel. Otherwise each of malloc's per-thread arenas would retain
// its own peak, and their sum could exceed the budget. A small process keeps them, since
// reservations are upper bounds and the next job would fault them in again. Releases the mutex
// during the call.
static void trim_heap(MemoryBudget *budget) {
    budget->untrimmed_bytes = 0;
    pthread_mutex_unlock(&budget->mutex);
    if (read_resident_bytes() > budget->trim_threshold_bytes)
        malloc_trim(0);
    pthread_mutex_lock(&budget->mutex);
}

static void *run_completion_thread(void *argument) {
    MemoryBudget *budget = argument;
    LOCK_GUARD(&budget->mutex);
    while (!budget->is_closed || budget->completions.length > 0) {
        if (budget->untrimmed_bytes > budget->trim_threshold_bytes)
            trim_heap(budget);
        else if (budget->completions.length == 0)
            pthread_cond_wait(&budget->state_changed, &budget->mutex);
        if (budget->completions.length > 0)
            run_next_completion(budget);
    }
    return nullptr;
}

static MemoryPartition create_partition(uint64_t capacity) {
    return (MemoryPartition){
        .capacity = capacity,
        .owners = g_hash_table_new_full(g_int64_hash, g_int64_equal, nullptr, g_free),
        .waiting = fair_queue_new(),
    };
}

static void clear_partition(MemoryPartition *partition) {
    g_hash_table_destroy(partition->owners);
    fair_queue_free(partition->waiting);
}

MemoryBudget *memory_budget_new(uint64_t total_bytes) {
    MemoryBudget *budget = g_new0(MemoryBudget, 1);
    MemoryShares shares = memory_budget_divide(total_bytes);
    for (MemoryKind kind = 0; kind < MEMORY_KIND_COUNT; kind++) {
        uint64_t small_bytes = shares.by_kind[kind] / SMALL_PARTITION_DIVISOR;
        budget->partitions[kind].small = create_partition(small_bytes);
        budget->partitions[kind].large = create_partition(shares.by_kind[kind] - small_bytes);
    }
    budget->trim_threshold_bytes = total_bytes / TRIM_DIVISOR;
    pthread_mutex_init(&budget->mutex, nullptr);
    pthread_cond_init(&budget->state_changed, nullptr);
    budget->thread = thread_start("estimand-memory", run_completion_thread, budget);
    return budget;
}

void memory_budget_begin_stop(MemoryBudget *budget) {
    LOCK_GUARD(&budget->mutex);
    budget->is_stopping = true;
    for (MemoryKind kind = 0; kind < MEMORY_KIND_COUNT; kind++) {
        cancel_waiters(&budget->partitions[kind].small);
        cancel_waiters(&budget->partitions[kind].large);
    }
}

void memory_budget_flush(MemoryBudget *budget) {
    LOCK_GUARD(&budget->mutex);
    CONDITION_WAIT_FOR(budget->completions.length == 0 && !budget->is_completing,
                       &budget->state_changed, &budget->mutex, NO_DEADLINE);
}

void memory_budget_free(MemoryBudget *budget) {
    if (!budget)
        return;
    pthread_mutex_lock(&budget->mutex);
    budget->is_closed = true;
    pthread_cond_broadcast(&budget->state_changed);
    pthread_mutex_unlock(&budget->mutex);
    pthread_join(budget->thread, nullptr);
    for (MemoryKind kind = 0; kind < MEMORY_KIND_COUNT; kind++) {
        clear_partition(&budget->partitions[kind].small);
        clear_partition(&budget->partitions[kind].large);
    }
    pthread_cond_destroy(&budget->state_changed);
    pthread_mutex_destroy(&budget->mutex);
    g_free(budget);
}

MemoryUsage memory_budget_get_usage(MemoryBudget *budget, MemoryKind kind) {
    LOCK_GUARD(&budget->mutex);
    const MemoryPartitionPair *pair = &budget->partitions[kind];
    return (MemoryUsage){pair->small.reserved_bytes + pair->large.reserved_bytes,
                         pair->small.waiting_count + pair->large.waiting_count};
}

MemoryReservation *memory_reservation_new(MemoryBudget *budget, MemoryKind kind, OwnerId owner) {
    MemoryReservation *reservation = g_new(MemoryReservation, 1);
    *reservation = (MemoryReservation){.budget = budget, .kind = kind, .owner = owner};
    return reservation;
}

void memory_reservation_free(MemoryReservation *reservation) {
    if (reservation)
        memory_reservation_resize(reservation, 0);
    g_free(reservation);
}

bool memory_reservation_try_acquire(MemoryReservation *reservation, uint64_t bytes) {
    LOCK_GUARD(&reservation->budget->mutex);
    return try_acquire(reservation, bytes);
}

void memory_reservation_acquire(MemoryReservation *reservation, uint64_t bytes, Completion done) {
    MemoryBudget *budget = reservation->budget;
    LOCK_GUARD(&budget->mutex);
    if (try_acquire(reservation, bytes))
        queue_completion(budget, done, true);
    else if (budget->is_stopping)
        queue_completion(budget, done, false);
    else
        begin_wait(reservation, select_partition(reservation, bytes), bytes, done);
}

void memory_reservation_cancel(MemoryReservation *reservation) {
    LOCK_GUARD(&reservation->budget->mutex);
    if (!fair_queue_entry_is_queued(&reservation->entry))
        return;
    MemoryPartition *partition = reservation->partition;
    end_wait(reservation, false);
    grant_waiters(partition);
}

uint64_t memory_reservation_get_bytes(MemoryReservation *reservation) {
    LOCK_GUARD(&reservation->budget->mutex);
    return reservation->bytes;
}

void memory_reservation_resize(MemoryReservation *reservation, uint64_t bytes) {
    LOCK_GUARD(&reservation->budget->mutex);
    set_held_bytes(reservation, bytes);
}

void memory_reservation_set_pinned(MemoryReservation *reservation, bool is_pinned) {
    LOCK_GUARD(&reservation->budget->mutex);
    if (is_pinned != reservation->is_pinned)
        set_held_bytes(reservation, 0);
    reservation->is_pinned = is_pinned;
}

bool memory_reservation_should_yield(MemoryReservation *reservation) {
    LOCK_GUARD(&reservation->budget->mutex);
    MemoryPartition *partition = reservation->partition;
    if (!partition || reservation->is_pinned || reservation->is_yielding)
        return reservation->is_yielding;
    const MemoryReservation *waiter = find_next_waiter(partition);
    if (!waiter || can_grant(waiter, partition->reserved_bytes - partition->yielding_bytes))
        return false;
    if (get_owner_bytes(reservation) == reservation->bytes &&
        !deadline_has_passed(reservation->time_slice_end))
        return false;
    reservation->is_yielding = true;
    partition->yielding_bytes += reservation->bytes;
    return true;
}
