// The commit queue: one active commit, and one pending commit into which later ones are merged.
#include "service/commit_queue.h"

#include "base/thread.h"
#include "store/job_devices.h"

enum { MAX_QUEUED_UNIT_BYTES = 3 << 20 }; // of one job, before backpressure applies

constexpr double RETRY_SECONDS = 0.25;

// Reference-counted, since a retry timer may outlive the job.
struct CommitQueue {
    CommitContext *context;
    JobId id;
    OwnerId owner;
    CommitListener *listener;
    void *listener_context;

    pthread_mutex_t mutex; // protects the rest
    JobCommit *active, *pending;
    bool is_writing;   // `active` is with the store; otherwise it awaits its retry
    bool is_discarded; // `active` is dropped if it fails
    char *failure;     // the message of the last write, if that failed
};

static void clear_batch(void *batch) {
    g_bytes_unref(((UnitBatch *)batch)->bytes);
}

static size_t get_checkpoint_bytes(const JobCommit *commit) {
    return commit->checkpoint ? g_bytes_get_size(commit->checkpoint) : 0;
}

JobCommit *job_commit_new(CommitContext *context) {
    JobCommit *commit = g_new(JobCommit, 1);
    *commit = (JobCommit){.context = context,
                          .arena = arena_new(),
                          .batches = g_array_new(false, false, sizeof(UnitBatch))};
    g_array_set_clear_func(commit->batches, clear_batch);
    return commit;
}

void job_commit_free(JobCommit *commit) {
    if (!commit)
        return;
    commit->context->pending_bytes -= commit->batch_bytes + get_checkpoint_bytes(commit);
    g_array_unref(commit->batches);
    g_bytes_unref(commit->checkpoint);
    arena_free(commit->arena);
    g_free(commit);
}

void job_commit_add_units(JobCommit *commit, const UnitBatch *batch) {
    UnitBatch copy = {batch->first, batch->count, g_bytes_ref(batch->bytes)};
    g_array_append_val(commit->batches, copy);
    commit->batch_bytes += g_bytes_get_size(copy.bytes);
    commit->context->pending_bytes += g_bytes_get_size(copy.bytes);
}

void job_commit_set_checkpoint(JobCommit *commit, GBytes *checkpoint) {
    commit->context->pending_bytes -= get_checkpoint_bytes(commit);
    g_bytes_unref(commit->checkpoint);
    commit->checkpoint = checkpoint;
    commit->context->pending_bytes += get_checkpoint_bytes(commit);
}

static void apply_protocol(const JobCommit *commit, Db *db, JobId id) {
    if (commit->protocol.text)
        jobs_replace_protocol(db, id, &commit->protocol, commit->pilot_evaluations,
                              commit->reserved_bytes);
}

void job_commit_apply(JobCommit *commit, Db *db, JobId id, OwnerId owner) {
    bool is_terminal = job_commit_is_terminal(commit);
    if (is_terminal)
        apply_protocol(commit, db, id);
    jobs_reset_recovery_count(db, id, commit->started_at);
    if (commit->device_name)
        jobs_set_device(db, id, commit->device_name);
    for (size_t i = 0; i < commit->batches->len; i++)
        jobs_add_units(db, id, &g_array_index(commit->batches, UnitBatch, i));
    if (commit->has_progress)
        jobs_set_progress(db, id, commit->progress, commit->checkpoint);
    if (is_terminal)
        jobs_end(db, id, &commit->completion);
    else
        apply_protocol(commit, db, id);
    commit->owner_stored_bytes = owners_get_stored_bytes(db, owner);
}

// Extends `commit` by `later`, which it frees.
static void merge_commit(JobCommit *commit, JobCommit *later) {
    commit->started_at = later->started_at;
    commit->device_name = later->device_name;
    for (size_t i = 0; i < later->batches->len; i++)
        job_commit_add_units(commit, &g_array_index(later->batches, UnitBatch, i));
    if (later->has_progress) {
        commit->has_progress = true;
        commit->progress = later->progress;
        commit->chunk_count = later->chunk_count;
        job_commit_set_checkpoint(commit,
                                  later->checkpoint ? g_bytes_ref(later->checkpoint) : nullptr);
    }
    if (later->protocol.text) {
        commit->protocol = later->protocol;
        commit->pilot_evaluations = later->pilot_evaluations;
        commit->reserved_bytes = later->reserved_bytes;
    }
    commit->completion = later->completion;
    if (later->protocol.text || job_commit_is_terminal(later))
        arena_adopt(commit->arena, g_steal_pointer(&later->arena), (GDestroyNotify)arena_free);
    job_commit_free(later);
}

CommitQueue *commit_queue_new(CommitContext *context, JobId id, OwnerId owner,
                              CommitListener *listener, void *listener_context) {
    CommitQueue *queue = g_atomic_rc_box_new(CommitQueue);
    *queue = (CommitQueue){.context = context,
                           .id = id,
                           .owner = owner,
                           .listener = listener,
                           .listener_context = listener_context};
    pthread_mutex_init(&queue->mutex, nullptr);
    return queue;
}

// Requires the mutex. `error` may be null.
static void set_failure(CommitQueue *queue, const Error *error) {
    queue->context->failing_queue_count += (error != nullptr) - (queue->failure != nullptr);
    g_free(queue->failure);
    queue->failure = error ? g_strdup(error->detail) : nullptr;
}

static void clear_queue(void *data) {
    CommitQueue *queue = data;
    set_failure(queue, nullptr);
    job_commit_free(queue->active);
    job_commit_free(queue->pending);
    pthread_mutex_destroy(&queue->mutex);
}

void commit_queue_unref(CommitQueue *queue) {
    g_atomic_rc_box_release_full(queue, clear_queue);
}

// `active` does not change while it is with the store, so this needs no lock.
static void apply_active_commit(Db *db, void *context) {
    CommitQueue *queue = context;
    job_commit_apply(queue->active, db, queue->id, queue->owner);
}

static void finish_write(void *context, const Error *error);

// Requires the mutex.
static void write_active_commit(CommitQueue *queue) {
    size_t bytes = queue->active->batch_bytes + get_checkpoint_bytes(queue->active);
    queue->is_writing = true;
    store_write(queue->context->store,
                (StoreWrite){.apply = apply_active_commit,
                             .done = finish_write,
                             .context = queue,
                             .bulk_bytes = bytes > BULK_COMMIT_BYTES ? bytes : 0});
}

// Writes the pending commit, unless there is an active one. Requires the mutex.
static void advance_queue(CommitQueue *queue) {
    if (queue->active || !queue->pending)
        return;
    queue->active = g_steal_pointer(&queue->pending);
    queue->is_discarded = false;
    write_active_commit(queue);
}

static void retry_write(void *context, [[maybe_unused]] const Error *error) {
    CommitQueue *queue = context;
    pthread_mutex_lock(&queue->mutex);
    if (queue->active && !queue->is_writing)
        write_active_commit(queue);
    pthread_mutex_unlock(&queue->mutex);
    commit_queue_unref(queue);
}

// If the daemon is stopping there is no retry: the next one resumes from the last durable commit.
static void schedule_retry(CommitQueue *queue) {
    if (!waiter_list_add_timer(queue->context->timers, RETRY_SECONDS,
                               (Completion){retry_write, g_atomic_rc_box_acquire(queue)}))
        commit_queue_unref(queue);
}

static void finish_write(void *context, const Error *error) {
    CommitQueue *queue = context;
    pthread_mutex_lock(&queue->mutex);
    queue->is_writing = false;
    set_failure(queue, error);
    bool will_retry = error && !queue->is_discarded;
    JobCommit *finished = will_retry ? nullptr : g_steal_pointer(&queue->active);
    advance_queue(queue);
    pthread_mutex_unlock(&queue->mutex);
    if (will_retry)
        schedule_retry(queue);
    // The listener may release the queue.
    queue->listener(queue->listener_context, error ? nullptr : finished,
                    will_retry ? error : nullptr);
    job_commit_free(finished);
}

void commit_queue_push(CommitQueue *queue, JobCommit *commit) {
    LOCK_GUARD(&queue->mutex);
    if (queue->pending)
        merge_commit(queue->pending, commit);
    else
        queue->pending = commit;
    advance_queue(queue);
}

void commit_queue_discard(CommitQueue *queue) {
    LOCK_GUARD(&queue->mutex);
    g_clear_pointer(&queue->pending, job_commit_free);
    if (queue->is_writing)
        queue->is_discarded = true;
    else
        g_clear_pointer(&queue->active, job_commit_free);
}

bool commit_queue_is_empty(CommitQueue *queue) {
    LOCK_GUARD(&queue->mutex);
    return !queue->active;
}

bool commit_queue_needs_backpressure(CommitQueue *queue) {
    LOCK_GUARD(&queue->mutex);
    if (!queue->active)
        return false;
    size_t unit_bytes =
        queue->active->batch_bytes + (queue->pending ? queue->pending->batch_bytes : 0);
    bool is_bulk = unit_bytes + get_checkpoint_bytes(queue->active) > BULK_COMMIT_BYTES;
    return queue->failure || unit_bytes >= MAX_QUEUED_UNIT_BYTES ||
           (is_bulk && commit_context_is_congested(queue->context));
}

const char *commit_queue_get_failure(CommitQueue *queue, Arena *arena) {
    LOCK_GUARD(&queue->mutex);
    return queue->failure ? arena_copy_string(arena, queue->failure) : nullptr;
}
