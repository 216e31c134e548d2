// Finds reusable values in the store and among the calls in flight, and commits copies of them.
#include "evaluators/simulator/reuse.h"

#include <sodium.h>

enum { COMMIT_RETRY_MILLISECONDS = 1000 };

// A leased call that waits for an equal one.
typedef struct {
    CallBroker *broker; // an owned reference
    CallAttempt attempt;
} DuplicateCall;

// Reused answers of one run, which are committed together.
typedef struct {
    Arena *arena; // owns this struct, and the answers' keys and values
    Dispatcher *dispatcher;
    CallBroker *broker; // an owned reference
    GArray *answers;    // of StoredAnswer
} ReuseBatch;

static guint hash_key(const void *key) {
    guint hash;
    memcpy(&hash, key, sizeof hash);
    return hash;
}

static gboolean are_keys_equal(const void *a, const void *b) {
    return memcmp(a, b, sizeof(ReuseKey)) == 0;
}

GHashTable *reuse_table_new() {
    return g_hash_table_new(hash_key, are_keys_equal);
}

// BLAKE2b-128. Stores hold these keys, so its input must never change.
static ReuseKey compute_key(const SimulatorRegistration *registration, const ExternalCall *call) {
    crypto_generichash_state state;
    ReuseKey key;
    crypto_generichash_init(&state, nullptr, 0, sizeof key.bytes);
    const char *labels[] = {registration->name, registration->model, registration->version,
                            registration->frozen_config};
    for (size_t i = 0; i < G_N_ELEMENTS(labels); i++)
        crypto_generichash_update(&state, (const void *)labels[i], strlen(labels[i]) + 1);
    crypto_generichash_update(&state, (const void *)call->input,
                              call->input_count * sizeof(double));
    crypto_generichash_final(&state, key.bytes, sizeof key.bytes);
    return key;
}

// A registration is immutable, so this needs no lock.
static const SimulatorRegistration *get_registration(const Dispatcher *dispatcher,
                                                     const ExternalCall *call) {
    return dispatcher->simulators[call->simulator_index].registration;
}

static bool can_reuse(const Dispatcher *dispatcher, const CallBroker *broker,
                      const ExternalCall *call) {
    return get_registration(dispatcher, call)->is_deterministic &&
           !job_get_replay_of(broker_get_job(broker));
}

static ReuseBatch *create_batch(Dispatcher *dispatcher, CallBroker *broker) {
    Arena *arena = arena_new();
    ReuseBatch *batch = ARENA_NEW(arena, ReuseBatch, 1);
    *batch = (ReuseBatch){arena, dispatcher, broker_ref(broker),
                          g_array_new(false, false, sizeof(StoredAnswer))};
    return batch;
}

static void free_batch(ReuseBatch *batch) {
    broker_unref(batch->broker);
    g_array_unref(batch->answers);
    arena_free(batch->arena);
}

static StoredAnswer *get_answer(const ReuseBatch *batch, size_t index) {
    return &g_array_index(batch->answers, StoredAnswer, index);
}

// Appends `answer`, with copies of its key and of its values, if it has any.
static void append_answer(ReuseBatch *batch, StoredAnswer answer) {
    answer.reuse_key = arena_copy(batch->arena, answer.reuse_key, 1, sizeof(ReuseKey));
    if (answer.values)
        answer.values = arena_copy(batch->arena, answer.values, answer.value_count, sizeof(double));
    answer.is_reused = true;
    g_array_append_val(batch->answers, answer);
}

// A CallVisitor. It appends an answer without values.
static void append_call(void *context, CallAttempt attempt, const ExternalCall *call) {
    ReuseBatch *batch = context;
    if (!can_reuse(batch->dispatcher, batch->broker, call))
        return;
    ReuseKey key = compute_key(get_registration(batch->dispatcher, call), call);
    append_answer(batch, (StoredAnswer){attempt, call->input_hash, .value_count = call->value_count,
                                        .reuse_key = &key});
}

// Keeps the answers for which the store has values. If it cannot be read, the calls are sent.
static void find_stored_values(ReuseBatch *batch) {
    if (batch->answers->len == 0)
        return;
    Store *store = service_get_store(batch->dispatcher->service);
    Db *db = store_begin_read(store);
    size_t found_count = 0;
    for (size_t i = 0; i < batch->answers->len; i++)
        if (answers_find_reusable(db, get_answer(batch, i), batch->arena))
            *get_answer(batch, found_count++) = *get_answer(batch, i);
    Error error;
    g_array_set_size(batch->answers, store_end_read(store, db, &error) ? found_count : 0);
}

// Runs on the store's writer thread, without the dispatcher's lock.
static void write_batch(Db *db, void *context) {
    const ReuseBatch *batch = context;
    answers_add(db, job_get_id(broker_get_job(batch->broker)), get_answer(batch, 0),
                batch->answers->len);
}

// Runs on the store's writer thread. After an error, the calls are leased and looked up again.
static void finish_batch(void *context, const Error *error) {
    ReuseBatch *batch = context;
    Dispatcher *dispatcher = batch->dispatcher;
    if (!error)
        broker_add_answers(batch->broker, get_answer(batch, 0), batch->answers->len);
    for (size_t i = 0; error && i < batch->answers->len; i++)
        broker_set_lease_end(batch->broker, get_answer(batch, i)->attempt,
                             store_get_time() + COMMIT_RETRY_MILLISECONDS);
    free_batch(batch);
    LOCK_GUARD(&dispatcher->lock);
    dispatcher->are_wait_reasons_stale |= error || dispatcher->reuse_commit_error;
    g_free(dispatcher->reuse_commit_error);
    dispatcher->reuse_commit_error = error ? g_strdup(error->detail) : nullptr;
}

// Takes ownership of `batch`, whose calls are leased. Returns whether it has any answer.
static bool commit_batch(ReuseBatch *batch) {
    bool has_answers = batch->answers->len > 0;
    if (has_answers)
        store_write(service_get_store(batch->dispatcher->service),
                    (StoreWrite){write_batch, finish_batch, batch, .bulk_bytes = 0});
    else
        free_batch(batch);
    return has_answers;
}

void reuse_answer_chunk(Dispatcher *dispatcher, CallBroker *broker, uint64_t chunk_index) {
    ReuseBatch *batch = create_batch(dispatcher, broker);
    broker_list_new_calls(broker, chunk_index, append_call, batch);
    find_stored_values(batch);
    size_t leased_count = 0; // the dispatcher may have leased the others in the meantime
    for (size_t i = 0; i < batch->answers->len; i++)
        if (broker_try_lease_call(broker, get_answer(batch, i)->attempt))
            *get_answer(batch, leased_count++) = *get_answer(batch, i);
    g_array_set_size(batch->answers, leased_count);
    commit_batch(batch);
}

// A call waits for no second duplicate after one has failed: with n equal calls that all fail, that
// would take n^2 leases.
bool reuse_try_answer_call(Dispatcher *dispatcher, CallBroker *broker, CallAttempt attempt,
                           const ExternalCall *leased) {
    if (!can_reuse(dispatcher, broker, leased))
        return false;
    ReuseBatch *batch = create_batch(dispatcher, broker);
    append_call(batch, attempt, leased);
    SimulatorRequest *original =
        g_hash_table_lookup(dispatcher->calls_by_key, get_answer(batch, 0)->reuse_key);
    if (!original || leased->has_failed_duplicate) {
        find_stored_values(batch);
        return commit_batch(batch);
    }
    free_batch(batch);
    DuplicateCall duplicate = {broker_ref(broker), attempt};
    g_array_append_val(original->duplicates, duplicate);
    dispatcher->are_wait_reasons_stale |= original->overdue_seconds > 0;
    return true;
}

void reuse_register_call(SimulatorRequest *call, const ExternalCall *leased) {
    const SimulatorRegistration *registration = get_registration(call->dispatcher, leased);
    if (!registration->is_deterministic)
        return;
    ReuseKey key = compute_key(registration, leased);
    call->answer.reuse_key = arena_copy(call->arena, &key, 1, sizeof key);
    if (g_hash_table_contains(call->dispatcher->calls_by_key, &key))
        return;
    call->duplicates = arena_adopt(call->arena, g_array_new(false, false, sizeof(DuplicateCall)),
                                   (GDestroyNotify)g_array_unref);
    g_hash_table_insert(call->dispatcher->calls_by_key, (void *)call->answer.reuse_key, call);
}

static void release_duplicate(const SimulatorRequest *original, DuplicateCall duplicate) {
    g_autoptr(CallBroker) broker = duplicate.broker;
    StoredAnswer answer = original->answer;
    answer.attempt = duplicate.attempt;
    if (answer.values) {
        ReuseBatch *batch = create_batch(original->dispatcher, broker);
        append_answer(batch, answer);
        commit_batch(batch);
    } else if (answer.failure) {
        broker_record_failed_duplicate(broker, answer.attempt);
    } else {
        broker_set_lease_end(broker, answer.attempt, 0);
    }
}

void reuse_release_call(SimulatorRequest *call) {
    if (!call->duplicates)
        return;
    g_hash_table_remove(call->dispatcher->calls_by_key, call->answer.reuse_key);
    for (size_t i = 0; i < call->duplicates->len; i++)
        release_duplicate(call, g_array_index(call->duplicates, DuplicateCall, i));
}

bool reuse_has_duplicate(const SimulatorRequest *call, const CallBroker *broker) {
    for (size_t i = 0; call->duplicates && i < call->duplicates->len; i++) {
        CallBroker *candidate = g_array_index(call->duplicates, DuplicateCall, i).broker;
        if (broker ? candidate == broker : !broker_is_stopped(candidate))
            return true;
    }
    return false;
}
