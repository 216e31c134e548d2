// Helpers that plan and run specs. In their JSON, ' is replaced by ".
#pragma once

#include "engine/pool.h"
#include "support/check.h"
#include "json/documents.h"
#include "json/spec_json.h"

#define UNIFORM "u ~ uniform(0, 1); "
#define DEFAULT_CONTEXT (&(PlanContext){.limits = &DEFAULT_LIMITS})

// Takes ownership of `members`, the text between a spec's braces.
static inline Plan *try_plan(char *members, const PlanContext *context, Error *error) {
    g_autofree char *text = g_strdelimit(g_strconcat("{", members, "}", nullptr), "'", '"');
    g_free(members);
    Spec *spec = spec_from_json(text, strlen(text), error);
    return spec ? plan_new(spec, context, error) : nullptr;
}

static inline Plan *expect_plan(char *members, const PlanContext *context) {
    Error error;
    Plan *plan = try_plan(members, context, &error);
    if (!plan)
        fail_msg("rejected: %s", error.detail);
    return plan;
}

static inline Error expect_rejection(char *members, const PlanContext *context) {
    Error error = {};
    g_autofree char *text = g_strdup(members);
    g_autoptr(Plan) plan = try_plan(members, context, &error);
    if (plan)
        fail_msg("accepted: %s", text);
    return error;
}

#define PLAN(...) expect_plan(g_strdup_printf(__VA_ARGS__), DEFAULT_CONTEXT)
#define REJECT(...) expect_rejection(g_strdup_printf(__VA_ARGS__), DEFAULT_CONTEXT)

// Merges the next chunk, and appends its units to `units`, as JSON, unless that is null.
static inline void merge_chunk(ChunkReducer *reducer, const Chunk *chunk, GString *units) {
    UnitBatch batch = reducer_merge_chunk(reducer, chunk);
    if (batch.count && units) {
        UnitReader reader;
        Error error;
        assert_true(unit_reader_open(&reader, batch.bytes, &error));
        assert_int_equal(reader.count, batch.count);
        units_to_json(units, &reader, 0, batch.count, batch.first);
    }
    g_bytes_unref(batch.bytes);
}

static inline Outcome *run_to_end(Plan *plan, ChunkReducer *reducer,
                                  const ExternalResolver *resolver, GString *units) {
    g_autoptr(Workspace) workspace = workspace_new(plan);
    while (reducer_get_next_chunk(reducer) < reducer_get_end_chunk(reducer)) {
        g_autoptr(Chunk) chunk =
            chunk_run(workspace, reducer_get_next_chunk(reducer), resolver, nullptr);
        if (chunk)
            merge_chunk(reducer, chunk, units);
    }
    return reducer_compute_outcome(reducer);
}

static inline Outcome *run_plan(Plan *plan, const ExternalResolver *resolver, GString *units) {
    g_autoptr(ChunkReducer) reducer = reducer_new(plan);
    return run_to_end(plan, reducer, resolver, units);
}

// As run_plan, but encodes and decodes every chunk, and restores the reducer from a checkpoint
// before and after each.
static inline Outcome *run_with_checkpoints(Plan *plan, GString *units) {
    g_autoptr(Workspace) workspace = workspace_new(plan);
    g_autoptr(ChunkReducer) reducer = reducer_new(plan);
    Error error;
    for (;;) {
        g_autoptr(GBytes) checkpoint = reducer_encode_checkpoint(reducer);
        uint64_t index = reducer_get_next_chunk(reducer);
        uint64_t evaluation_count = reducer_count_evaluations(reducer);
        reducer_free(reducer);
        assert_non_null(reducer = reducer_restore(plan, checkpoint, &error));
        assert_int_equal(reducer_get_next_chunk(reducer), index);
        assert_int_equal(reducer_count_evaluations(reducer), evaluation_count);
        if (index >= reducer_get_end_chunk(reducer))
            return reducer_compute_outcome(reducer);
        g_autoptr(Chunk) chunk = chunk_run(workspace, index, nullptr, nullptr);
        g_autoptr(GBytes) bytes = chunk_encode(chunk);
        g_autoptr(Chunk) decoded = chunk_decode(plan, index, bytes, &error);
        assert_non_null(decoded);
        merge_chunk(reducer, decoded, units);
    }
}

// Plans the spec that `pilot` chose, through a round trip of its serialized protocol.
static inline Plan *plan_chosen_spec(const Outcome *pilot, const PlanContext *context) {
    assert_non_null(pilot->chosen);
    Spec *spec = spec_copy(pilot->chosen);
    spec->frozen.chosen_by = "sha256:0";
    Error error;
    g_autoptr(Plan) plan = plan_new(spec, context, &error);
    if (!plan)
        fail_msg("the chosen run is rejected: %s", error.detail);
    g_autoptr(GBytes) bytes = protocol_to_json(plan_get_info(plan)->protocol);
    spec = protocol_from_json(g_bytes_get_data(bytes, nullptr), g_bytes_get_size(bytes), &error);
    assert_non_null(spec);
    return plan_new(spec, context, &error);
}

// Takes ownership of `plan`, and runs pilots until one chooses a run, whose plan it returns.
static inline Plan *plan_final_run(Plan *plan) {
    while (plan_get_info(plan)->is_tuning) {
        g_autoptr(Outcome) pilot = run_plan(plan, nullptr, nullptr);
        plan_unref(plan);
        plan = plan_chosen_spec(pilot, DEFAULT_CONTEXT);
    }
    return plan;
}

// Takes ownership of `plan`, and runs it and any spec that it chooses.
static inline Outcome *run_job(Plan *plan) {
    Outcome *outcome = run_plan(plan, nullptr, nullptr);
    plan_unref(plan);
    if (!outcome->chosen)
        return outcome;
    g_autoptr(Outcome) pilot = outcome;
    return run_job(plan_chosen_spec(pilot, DEFAULT_CONTEXT));
}

#define RUN(...) run_job(PLAN(__VA_ARGS__))

static inline const Estimate *get_output(const Outcome *outcome, size_t output) {
    if (outcome->failure)
        fail_msg("the job failed: %s", outcome->failure->error.detail);
    assert_true(output < outcome->result->output_count);
    return &outcome->result->outputs[output];
}

static inline bool has_diagnostic(const Outcome *outcome, const char *code) {
    for (size_t i = 0; i < outcome->result->diagnostic_count; i++)
        if (g_str_equal(outcome->result->diagnostics[i].code, code))
            return true;
    return false;
}

static inline bool interval_contains(Interval interval, double value) {
    return interval.low <= value && value <= interval.high;
}

// Takes ownership of `outcome`. Equal texts imply equal bits.
static inline char *serialize_outcome(Outcome *outcome) {
    GString *out = g_string_new(nullptr);
    if (outcome->result)
        result_to_json(out, outcome->result);
    else if (outcome->failure)
        failure_to_json(out, outcome->failure);
    else
        spec_to_json(out, nullptr, outcome->chosen);
    outcome_free(outcome);
    return g_string_free(out, false);
}

static inline size_t count_occurrences(const char *text, const char *part) {
    size_t count = 0;
    // Not strstr, which is quadratic here under AddressSanitizer.
    for (size_t length = strlen(part); *text; text++)
        count += *text == *part && strncmp(text, part, length) == 0;
    return count;
}
