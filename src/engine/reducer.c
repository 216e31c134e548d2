// Runs a plan's stages in the order that its method chooses. A checkpoint is a header, and then for
// each stage that has started a header, its status and its accumulator. Restoring one repeats the
// method's choices, so they need no state of their own.
#include "engine/reducer.h"

#include <inttypes.h>

#include "base/version.h"
#include "engine/accumulator_record.h"
#include "engine/chunk_internal.h"
#include "engine/failure_report.h"
#include "engine/methods/method.h"

struct ChunkReducer {
    Plan *plan;
    Arena *arena;   // owns the results of tuning stages
    GArray *states; // of StageState; the last is incomplete, unless the plan has ended
    uint64_t next_chunk, end_chunk;
    const char *device_name;
};

#define CHECKPOINT_HEADER(plan)                                                                    \
    (HeaderField[]) {                                                                              \
        {"numerics_version", 8, NUMERICS_VERSION, nullptr},                                        \
            {"seed", 8, (plan)->spec->seed, nullptr},                                              \
            {"chunk_count", 8, (plan)->info.chunks, nullptr}, {}                                   \
    }

#define STAGE_HEADER(stage, merged_chunk_count)                                                    \
    (HeaderField[]) {                                                                              \
        {"first_chunk", 8, (stage)->first_chunk, nullptr},                                         \
            {"merged_chunk_count", 8, merged_chunk_count, &(merged_chunk_count)}, {}               \
    }

static StageStates get_states(const ChunkReducer *reducer) {
    return (StageStates){(const void *)reducer->states->data, reducer->states->len};
}

// Returns null if no stage has started.
static StageState *get_last_state(const ChunkReducer *reducer) {
    size_t count = reducer->states->len;
    return count ? &g_array_index(reducer->states, StageState, count - 1) : nullptr;
}

static const Stage *choose_next_stage(const Plan *plan, StageStates completed) {
    const MethodDescriptor *method = plan->method;
    if (completed.count >= method_get_max_stage_runs(plan))
        return nullptr;
    return method->next_stage ? method->next_stage(plan, completed)
                              : plan_get_stage(plan, completed.count);
}

static void start_next_stage(ChunkReducer *reducer) {
    const Plan *plan = reducer->plan;
    const Stage *stage = choose_next_stage(plan, get_states(reducer));
    if (!stage)
        return;
    g_assert(stage->first_chunk >= reducer->next_chunk);
    StageState state = {.stage = stage, .accumulator = accumulator_new(&stage->config, 0)};
    g_array_append_val(reducer->states, state);
    reducer->next_chunk = stage->first_chunk;
    // If the order is fixed, workers may start later stages before this one is complete.
    reducer->end_chunk =
        plan->method->next_stage ? stage->first_chunk + stage->chunk_count : plan->info.chunks;
}

// Updates the needed range of chunks after the last stage's state has changed.
static void update_chunk_range(ChunkReducer *reducer) {
    StageState *state = get_last_state(reducer);
    const Stage *stage = state->stage;
    reducer->next_chunk = stage->first_chunk + state->merged_chunk_count;
    if (evaluation_status_has_failure(&state->status)) {
        reducer->end_chunk = ++reducer->next_chunk;
    } else if (state->merged_chunk_count == stage->chunk_count) {
        if (stage->role == STAGE_TUNING)
            stage_state_set_tuning_result(state, reducer->arena);
        start_next_stage(reducer);
    }
}

ChunkReducer *reducer_new(Plan *plan) {
    ChunkReducer *reducer = g_new(ChunkReducer, 1);
    *reducer = (ChunkReducer){plan_ref(plan), arena_new(),
                              .states = g_array_new(false, false, sizeof(StageState))};
    start_next_stage(reducer);
    return reducer;
}

void reducer_free(ChunkReducer *reducer) {
    if (!reducer)
        return;
    for (size_t i = 0; i < reducer->states->len; i++)
        accumulator_free(g_array_index(reducer->states, StageState, i).accumulator);
    g_array_unref(reducer->states);
    arena_free(reducer->arena);
    plan_unref(reducer->plan);
    g_free(reducer);
}

uint64_t reducer_get_next_chunk(const ChunkReducer *reducer) {
    return reducer->next_chunk;
}

uint64_t reducer_get_end_chunk(const ChunkReducer *reducer) {
    return reducer->end_chunk;
}

uint64_t reducer_count_evaluations(const ChunkReducer *reducer) {
    return stage_states_count_evaluations(get_states(reducer));
}

uint64_t reducer_count_units(const ChunkReducer *reducer) {
    const StageState *state = get_last_state(reducer);
    return state && state->stage->role == STAGE_ESTIMATING
               ? stage_find_row_unit(state->stage, stage_state_count_rows(state))
               : 0;
}

const char *reducer_get_device_name(const ChunkReducer *reducer) {
    return reducer->device_name;
}

UnitBatch reducer_merge_chunk(ChunkReducer *reducer, const Chunk *chunk) {
    g_assert(chunk->index == reducer->next_chunk && reducer->next_chunk < reducer->end_chunk);
    StageState *state = get_last_state(reducer);
    UnitBatch units =
        chunk_merge_into(chunk, &state->status, state->accumulator, state->stage->stores_units);
    state->merged_chunk_count += !evaluation_status_has_failure(&state->status);
    if (chunk->device_name)
        reducer->device_name = chunk->device_name;
    update_chunk_range(reducer);
    return units;
}

GBytes *reducer_encode_checkpoint(const ChunkReducer *reducer) {
    GByteArray *out = g_byte_array_new();
    header_append(out, CHECKPOINT_HEADER(reducer->plan));
    StageStates states = get_states(reducer);
    FOR_EACH_STAGE_STATE (state, states) {
        uint64_t merged_chunk_count = state->merged_chunk_count;
        header_append(out, STAGE_HEADER(state->stage, merged_chunk_count));
        evaluation_status_encode(&state->status, out);
        accumulator_record_append(out, merged_chunk_count ? state->accumulator : nullptr);
    }
    // A GByteArray's capacity is a power of two, and checkpoints may wait in a queue.
    size_t size = out->len;
    return g_bytes_new_take(g_realloc(g_byte_array_free(out, false), size), size);
}

// Reads the state of the last stage, which has just started.
static bool restore_stage(ChunkReducer *reducer, ByteReader *reader, Error *error) {
    StageState *state = get_last_state(reducer);
    const Stage *stage = state->stage;
    if (!header_read(reader, STAGE_HEADER(stage, state->merged_chunk_count), "Checkpoint stage",
                     ERROR_STORAGE, error))
        return false;
    if (state->merged_chunk_count > stage->chunk_count)
        return fail(error, ERROR_STORAGE,
                    "The checkpoint is corrupt: it has %" PRIu64 " chunks of a stage of %" PRIu64
                    ".",
                    state->merged_chunk_count, stage->chunk_count);
    if (!evaluation_status_decode(&state->status, reader, stage,
                                  (RowRange){0, stage_count_rows(stage)}, error) ||
        !accumulator_record_read(reader, stage, (RowRange){0, stage_state_count_rows(state)},
                                 &state->accumulator, error))
        return false;
    update_chunk_range(reducer);
    return true;
}

ChunkReducer *reducer_restore(Plan *plan, GBytes *checkpoint, Error *error) {
    ByteReader reader = byte_reader_from_bytes(checkpoint);
    if (!header_read(&reader, CHECKPOINT_HEADER(plan), "Checkpoint", ERROR_VERSION_MISMATCH, error))
        return nullptr;
    g_autoptr(ChunkReducer) reducer = reducer_new(plan);
    // Restoring a complete stage starts the next one, whose state must then follow.
    for (size_t i = 0; i < reducer->states->len; i++)
        if (!restore_stage(reducer, &reader, error))
            return nullptr;
    if (reader.remaining == 0)
        return g_steal_pointer(&reducer);
    fail(error, ERROR_STORAGE, "The checkpoint is corrupt: %zu bytes follow its last stage.",
         reader.remaining);
    return nullptr;
}

Outcome *reducer_try_compute_outcome(const ChunkReducer *reducer, const atomic_bool *stop) {
    g_autoptr(Outcome) outcome = outcome_new();
    outcome->stop = stop;
    const Plan *plan = reducer->plan;
    const StageState *last = get_last_state(reducer);
    if (last && evaluation_status_has_failure(&last->status))
        outcome->failure = failure_report_new(plan, last, outcome->arena);
    else
        plan->method->combine(plan, get_states(reducer), outcome);
    outcome->stop = nullptr;
    return stop && *stop ? nullptr : g_steal_pointer(&outcome);
}

Outcome *reducer_compute_outcome(const ChunkReducer *reducer) {
    return reducer_try_compute_outcome(reducer, nullptr);
}
