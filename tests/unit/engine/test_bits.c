// A result has the same bits however it is computed.
#include "jobs.h"

// Expensive enough that a few thousand rows make several chunks.
#define EXPENSIVE_MODEL                                                                            \
    "'model': 'z[200] ~ normal(0, 1); y = cos(mean(z)); w = exp(mean(z^3)); c = z[0]', "
#define TWO_OUTPUTS EXPENSIVE_MODEL "'outputs': ['y', 'w'], "
#define FAILING_MODEL "'model': 'z[200] ~ normal(0, 1); sqrt(4.1 + sum(z) / sqrt(200))', "

static const char *const specs[] = {
    TWO_OUTPUTS
    "'method': 'iid', 'budget': 20001, 'quantiles': [0.1, 0.5], 'derived': {'r': 'y / w'}",
    TWO_OUTPUTS "'method': 'antithetic', 'budget': 30002, 'mirror': {'z': 'half_shift'}",
    TWO_OUTPUTS "'method': 'rqmc', 'points': 16384, 'replicates': 2, 'quantiles': 0.9",
    TWO_OUTPUTS "'method': 'rqmc', 'points': 8, 'replicates': 2001",
    TWO_OUTPUTS "'method': 'rqmc', 'design': 'faure', 'points': 211, 'replicates': 40",
    TWO_OUTPUTS "'method': 'rqmc', 'points': 16384, 'replicates': 2, 'design': 'lattice', "
                "'controls': {'output': 'w', 'control': 'c', 'mean': 0, 'coefficient': 0.01}",
    TWO_OUTPUTS "'method': 'rqmc', 'points': 256, 'replicates': 4, 'sensitivity': true",
    TWO_OUTPUTS "'method': 'pilot', 'budget': 10000",
    TWO_OUTPUTS "'method': 'auto', 'budget': 1e6, 'target': {'relative': 0.002}, "
                "'transform': {'steps': [{'kind': 'order', 'coordinates': [0]}]}",
    FAILING_MODEL "'method': 'rqmc', 'points': 16384, 'replicates': 3, 'on_failure': {'value': 0}",
    FAILING_MODEL "'method': 'rqmc', 'points': 16384, 'replicates': 100",
    FAILING_MODEL "'method': 'iid', 'budget': 1e6",
};

static void for_each_spec(void (*check)(Plan *plan, const char *expected, const char *spec)) {
    static char *expected[G_N_ELEMENTS(specs)];
    for (size_t i = 0; i < G_N_ELEMENTS(specs); i++) {
        g_autoptr(Plan) plan = PLAN("%s, 'seed': 7", specs[i]);
        if (plan_get_info(plan)->chunks < 2)
            fail_msg("only one chunk: %s", specs[i]);
        if (!expected[i])
            expected[i] = serialize_outcome(run_plan(plan, nullptr, nullptr));
        check(plan, expected[i], specs[i]);
    }
}

static void assert_outcome(Outcome *outcome, const char *expected) {
    g_autofree char *text = serialize_outcome(outcome);
    assert_string_equal(text, expected);
}

static void check_workers(Plan *plan, const char *expected, [[maybe_unused]] const char *spec) {
    for (unsigned workers = 1; workers <= 5; workers += 4) {
        g_autoptr(Pool) pool = pool_new(workers);
        assert_outcome(pool_run(pool, plan, nullptr), expected);
    }
}

TEST(results_are_equal_for_any_worker_count) {
    for_each_spec(check_workers);
}

static void check_kernel_sets([[maybe_unused]] Plan *plan, const char *expected, const char *spec) {
    const Kernels *default_set = kernels_get_active();
    for (const Kernels *const *set = kernels_get_available(); *set; set++) {
        if (*set == default_set)
            continue;
        kernels_select(*set);
        g_autoptr(Plan) replanned = PLAN("%s, 'seed': 7", spec);
        assert_outcome(run_plan(replanned, nullptr, nullptr), expected);
    }
    kernels_select(default_set);
}

TEST(results_are_equal_for_any_kernel_set) {
    for_each_spec(check_kernel_sets);
}

static void check_restores(Plan *plan, const char *expected, [[maybe_unused]] const char *spec) {
    g_autoptr(GString) units = g_string_new(nullptr), plain_units = g_string_new(nullptr);
    assert_outcome(run_with_checkpoints(plan, units), expected);
    outcome_free(run_plan(plan, nullptr, plain_units));
    assert_true(g_string_equal(units, plain_units));
}

TEST(results_are_equal_after_any_checkpoint) {
    for_each_spec(check_restores);
}

static void check_summaries(Plan *plan, const char *expected, const char *spec) {
    if (plan_get_info(plan)->is_tuning)
        return;
    g_autoptr(Plan) summaries_plan = PLAN("%s, 'seed': 7, 'keep': 'summaries'", spec);
    g_autoptr(GString) stored = g_string_new(nullptr), recomputed = g_string_new(nullptr);
    assert_outcome(run_plan(summaries_plan, nullptr, recomputed), expected);
    assert_int_equal(recomputed->len, 0);
    outcome_free(run_plan(plan, nullptr, stored));
    g_autoptr(Workspace) workspace = workspace_new(summaries_plan);
    for (uint64_t unit = 0; recomputed->len < stored->len;) {
        UnitBatch batch = units_recompute(workspace, unit, nullptr);
        UnitReader reader;
        assert_true(unit_reader_open(&reader, batch.bytes, &(Error){}));
        assert_int_equal(batch.first, unit);
        units_to_json(recomputed, &reader, 0, batch.count, batch.first);
        unit += batch.count;
        g_bytes_unref(batch.bytes);
    }
    assert_true(g_string_equal(stored, recomputed));
}

TEST(recomputed_units_equal_stored_units) {
    for_each_spec(check_summaries);
}

TEST(truncated_or_mismatched_encodings_are_rejected) {
    g_autoptr(Plan) plan = PLAN("%s, 'seed': 7", specs[1]), other = PLAN("%s, 'seed': 8", specs[1]);
    g_autoptr(Workspace) workspace = workspace_new(plan);
    g_autoptr(ChunkReducer) reducer = reducer_new(plan);
    g_autoptr(Chunk) chunk = chunk_run(workspace, 0, nullptr, nullptr);
    merge_chunk(reducer, chunk, nullptr);
    g_autoptr(GBytes) encoded = chunk_encode(chunk),
                      checkpoint = reducer_encode_checkpoint(reducer);
    Error error;
    assert_null(chunk_decode(plan, 1, encoded, &error));
    assert_null(chunk_decode(other, 0, encoded, &error));
    assert_null(reducer_restore(other, checkpoint, &error));
    for (size_t size = 0; size < g_bytes_get_size(encoded); size += 1 + size / 16) {
        g_autoptr(GBytes) part = g_bytes_new_from_bytes(encoded, 0, size);
        assert_null(chunk_decode(plan, 0, part, &error));
    }
    for (size_t size = 0; size < g_bytes_get_size(checkpoint); size++) {
        g_autoptr(GBytes) part = g_bytes_new_from_bytes(checkpoint, 0, size);
        assert_null(reducer_restore(plan, part, &error));
    }
}

TEST_MAIN(cmocka_unit_test(results_are_equal_for_any_worker_count),
          cmocka_unit_test(results_are_equal_for_any_kernel_set),
          cmocka_unit_test(results_are_equal_after_any_checkpoint),
          cmocka_unit_test(recomputed_units_equal_stored_units),
          cmocka_unit_test(truncated_or_mismatched_encodings_are_rejected))
