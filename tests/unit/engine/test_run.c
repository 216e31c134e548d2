// Known answers, the failure policy, and the stored form of units.
#include "jobs.h"

TEST(given_pairs_give_the_known_units) {
    g_autoptr(Plan) plan = PLAN("'model': '" UNIFORM "u^2', 'method': 'antithetic', 'budget': 4, "
                                "'draws': [0.25, 0.5]");
    g_autoptr(GString) units = g_string_new(nullptr);
    g_autoptr(Outcome) outcome = run_plan(plan, nullptr, units);
    assert_near(get_output(outcome, 0)->estimate, 9.0 / 32, 0);
    assert_near(get_output(outcome, 0)->mcse, 1.0 / 32, 1e-17);
    assert_true(has_diagnostic(outcome, "caller_draws"));
    assert_contains(units->str, "\"value\":[0.3125],\"members\":[[0.0625],[0.5625]]");
}

TEST(given_shifts_give_the_known_nets) {
    g_autoptr(Outcome) outcome =
        RUN("'model': '" UNIFORM "u', 'method': 'rqmc', 'design': 'lattice', 'points': 8, "
            "'draws': [0.015625, 0.171875, 0.328125, 0.484375]");
    assert_near(get_output(outcome, 0)->estimate, 0.5, 0);
    assert_near(pow(get_output(outcome, 0)->mcse, 2), 5.0 / 12288, 1e-18);
}

TEST(mirrors_apply_by_input) {
    g_autoptr(Plan) plan =
        PLAN("'model': 'a ~ uniform(0, 1); b ~ uniform(0, 1); c ~ uniform(0, 1)', "
             "'outputs': ['a', 'b', 'c'], 'method': 'antithetic', 'budget': 4, "
             "'mirror': {'c': 'keep', 'b': 'half_shift'}, "
             "'draws': [[0.125, 0.125, 0.125], [0.625, 0.625, 0.625]]");
    g_autoptr(GString) units = g_string_new(nullptr);
    g_autoptr(Outcome) outcome = run_plan(plan, nullptr, units);
    assert_contains(units->str, "[[0.125,0.125,0.125],[0.875,0.625,0.125]]");
    assert_true(get_output(outcome, 0)->exact);
    assert_false(get_output(outcome, 1)->exact);
    double points[6];
    plan_write_points(plan, 1, 0, 2, points);
    assert_memory_equal(points, ((double[]){0.625, 0.625, 0.625, 0.375, 0.125, 0.625}),
                        sizeof points);
}

TEST(a_unit_is_the_mean_over_its_points) {
    static const char *const sizes[] = {"'points': 8", "'points': 2048",
                                        "'design': 'faure', 'base': 3, 'points': 729",
                                        "'design': 'lattice', 'points': 100, 'generator': [1, 41]"};
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        g_autoptr(Plan) plan =
            PLAN("'model': 'u[2] ~ uniform(0, 1); u[0] * u[1]', 'method': 'rqmc', 'seed': 1, %s",
                 sizes[i]);
        size_t count = plan_describe_unit(plan, 11).point_count;
        g_autofree double *points = g_new(double, 2 * count);
        plan_write_points(plan, 11, 0, count, points);
        double sum = 0, value;
        for (size_t k = 0; k < count; k++)
            sum += points[2 * k] * points[2 * k + 1];
        g_autoptr(Workspace) workspace = workspace_new(plan);
        UnitBatch batch = units_recompute(workspace, 11, nullptr);
        UnitReader reader;
        assert_true(unit_reader_open(&reader, batch.bytes, &(Error){}));
        assert_int_equal(unit_reader_get_unit(&reader, 11 - batch.first, &value, nullptr), UNIT_OK);
        assert_near(value, sum / (double)count, 1e-14);
        g_bytes_unref(batch.bytes);
    }
}

#define ROOT "'model': ['u ~ uniform(0, 1)', 'r = sqrt(u - 0.1)', 's = 2 * r'], 'seed': 1, "
#define FOUR_PAIRS "'method': 'antithetic', 'budget': 8, 'draws': [0.5, 0.25, 0.9375, 0.03125]"

TEST(a_failure_names_its_unit_inputs_and_line) {
    g_autoptr(Plan) plan = PLAN(ROOT "'outputs': ['u', 's'], " FOUR_PAIRS);
    g_autoptr(GString) units = g_string_new(nullptr);
    g_autoptr(Outcome) outcome = run_plan(plan, nullptr, units);
    const FailureReport *failure = outcome->failure;
    assert_non_null(failure);
    assert_int_equal(failure->error.code, ERROR_EVALUATION_FAILED);
    assert_int_equal(failure->unit, 2);
    assert_int_equal(failure->error.line, 2);
    assert_string_equal(failure->output, "s");
    assert_near(failure->inputs[0].array.values[0], 0.0625, 0); // the mirrored member
    assert_contains(units->str, "\"index\":1,\"status\":\"ok\",\"value\":[0.5,");
    assert_contains(units->str, "\"index\":2,\"status\":\"failed\",\"value\":[null,null]");
    assert_null(strstr(units->str, "\"index\":3"));
}

TEST(the_failure_value_replaces_every_output) {
    g_autoptr(Plan) plan =
        PLAN(ROOT "'outputs': ['u', 's'], 'on_failure': {'value': 7}, " FOUR_PAIRS);
    g_autoptr(GString) units = g_string_new(nullptr);
    g_autoptr(Outcome) outcome = run_plan(plan, nullptr, units);
    assert_near(get_output(outcome, 0)->estimate, (2 + 0.9375 + 0.96875 + 14) / 8, 1e-15);
    assert_int_equal(outcome->result->failed_units, 2);
    assert_int_equal(count_occurrences(units->str, "substituted"), 2);
    assert_true(has_diagnostic(outcome, "substituted_values"));
}

TEST(a_failure_value_invalidates_a_proof_of_zero_variance) {
#define LINEAR_AND_ROOT ROOT "'outputs': ['u', 'r'], 'on_failure': {'value': 7}, "
    g_autoptr(Outcome) pairs = RUN(LINEAR_AND_ROOT "'method': 'antithetic', 'budget': 10000");
    assert_false(get_output(pairs, 0)->exact);
    assert_true(get_output(pairs, 0)->mcse > 0);
    g_autoptr(Outcome) tuned =
        RUN(LINEAR_AND_ROOT "'method': 'auto', 'budget': 1e7, 'target': {'absolute': 0.01}");
    assert_false(get_output(tuned, 0)->exact);
    assert_near(get_output(tuned, 0)->estimate, 0.7 + 0.99 / 2, 0.02);
    // No evaluation fails here, but one could, so the mean is not provably 1/2.
    g_autoptr(Outcome) unsubstituted =
        RUN("'model': '" UNIFORM "r = sqrt(u - 1e-6)', 'outputs': ['u', 'r'], 'seed': 1, "
            "'on_failure': {'value': 7}, 'method': 'antithetic', 'budget': 100");
    assert_int_equal(unsubstituted->result->failed_units, 0);
    assert_false(get_output(unsubstituted, 0)->exact);
    g_autoptr(Outcome) provably_finite = RUN("'model': '" UNIFORM "u', 'on_failure': {'value': 7}, "
                                             "'method': 'antithetic', 'budget': 100");
    assert_true(get_output(provably_finite, 0)->exact);
}

TEST(a_net_counts_as_one_failed_unit_for_any_chunk_count) {
    for (int digits = 6; digits <= 22; digits += 16) {
        int points = 1 << digits;
        g_autoptr(Plan) plan = PLAN(ROOT "'outputs': 'r', 'method': 'rqmc', 'points': %d, "
                                         "'replicates': 2, 'on_failure': {'value': 1}",
                                    points);
        g_autoptr(GString) units = g_string_new(nullptr);
        g_autoptr(Outcome) outcome = run_plan(plan, nullptr, units);
        assert_near(get_output(outcome, 0)->estimate, 0.1 + pow(0.9, 1.5) / 1.5, 1.0 / points);
        assert_int_equal(outcome->result->failed_units, 2);
        assert_int_equal(count_occurrences(units->str, "substituted"), 2);
    }
}

TEST(a_control_is_never_substituted) {
    g_autoptr(Outcome) finite_control =
        RUN(ROOT "'outputs': 'r', 'method': 'iid', 'budget': 1e5, 'on_failure': {'value': 3}, "
                 "'controls': {'output': 'r', 'control': 'u', 'mean': 0.5, 'coefficient': 1}");
    assert_near(get_output(finite_control, 0)->estimate, 0.3 + pow(0.9, 1.5) / 1.5,
                4 * get_output(finite_control, 0)->mcse);
    g_autoptr(Outcome) failed_control =
        RUN(ROOT "'outputs': 'u', 'method': 'iid', 'budget': 1e5, 'on_failure': {'value': 3}, "
                 "'controls': {'output': 'u', 'control': 'r', 'mean': 0.5, 'coefficient': 1}");
    assert_non_null(failed_control->failure);
    assert_contains(failed_control->failure->error.detail, "control");
}

// Written by hand from the format's description. Every later release must read it.
static const char format_1[] = "EsUn\1\1\1\0"
                               "\1\0\0\0\2\0\0\0"
                               "\0\0\0\0\0\0\xf0\x3f\0\0\0\0\0\0\0\x40"   // first members: 1, 2
                               "\0\0\0\0\0\0\x08\x40\0\0\0\0\0\0\x10\x40" // second members: 3, 4
                               "\0\2";

TEST(the_first_unit_format_stays_readable) {
    g_autoptr(GBytes) bytes = g_bytes_new_static(format_1, sizeof format_1 - 1);
    UnitReader reader;
    Error error;
    assert_true(unit_reader_open(&reader, bytes, &error));
    double value, members[2];
    assert_int_equal(unit_reader_get_unit(&reader, 1, &value, members), UNIT_SUBSTITUTED);
    assert_true(value == 3 && members[0] == 2 && members[1] == 4);
    for (size_t size = 0; size < sizeof format_1 - 1; size++) {
        g_autoptr(GBytes) part = g_bytes_new_static(format_1, size);
        assert_false(unit_reader_open(&reader, part, &error));
    }
}

TEST(a_model_may_have_no_input) {
    static const char *const methods[] = {"'iid', 'budget': 10", "'antithetic', 'budget': 10",
                                          "'rqmc', 'points': 4",
                                          "'auto', 'budget': 1e6, 'target': {'relative': 0.1}"};
    for (size_t i = 0; i < G_N_ELEMENTS(methods); i++) {
        g_autoptr(Outcome) outcome = RUN("'model': '2 + 2', 'method': %s", methods[i]);
        assert_near(get_output(outcome, 0)->estimate, 4, 0);
        assert_true(get_output(outcome, 0)->exact);
    }
}

TEST_MAIN(cmocka_unit_test(given_pairs_give_the_known_units),
          cmocka_unit_test(given_shifts_give_the_known_nets),
          cmocka_unit_test(mirrors_apply_by_input),
          cmocka_unit_test(a_unit_is_the_mean_over_its_points),
          cmocka_unit_test(a_failure_names_its_unit_inputs_and_line),
          cmocka_unit_test(the_failure_value_replaces_every_output),
          cmocka_unit_test(a_failure_value_invalidates_a_proof_of_zero_variance),
          cmocka_unit_test(a_net_counts_as_one_failed_unit_for_any_chunk_count),
          cmocka_unit_test(a_control_is_never_substituted),
          cmocka_unit_test(the_first_unit_format_stays_readable),
          cmocka_unit_test(a_model_may_have_no_input))
