// The rejections, defaults and chunk bounds of planning.
#include <inttypes.h>

#include "jobs.h"

#define SQUARE "'model': '" UNIFORM "u^2', "
#define IID SQUARE "'method': 'iid', 'budget': 100"
#define NETS SQUARE "'method': 'rqmc', 'points': 8"
#define AUTO SQUARE "'method': 'auto', 'budget': 9999"
#define CONTROL(output, control, mean)                                                             \
    "{'output': '" output "', 'control': '" control "', 'mean': " mean "}"

TEST(rejections_name_their_code_and_field) {
    static const struct {
        const char *spec;
        ErrorCode code;
        const char *field;
    } cases[] = {
        {SQUARE "'method': 'iid'", ERROR_MISSING_FIELD, "budget"},
        {SQUARE "'method': 'rqmc'", ERROR_MISSING_FIELD, "points"},
        {AUTO, ERROR_MISSING_FIELD, "target"},
        {AUTO ", 'target': {'outputs': 'value'}", ERROR_MISSING_FIELD, "target"},
        {AUTO ", 'target': {'relative': 0}", ERROR_INVALID_VALUE, "target.relative"},
        {AUTO ", 'target': {'absolute': 1, 'outputs': 'x'}", ERROR_INVALID_VALUE, "target.outputs"},
        {AUTO ", 'target': {'absolute': 1}, 'draws': 0.5", ERROR_INAPPLICABLE_FIELD, "draws"},
        {SQUARE "'method': 'iid', 'budget': 1", ERROR_TOO_FEW_UNITS, "budget"},
        {SQUARE "'method': 'antithetic', 'budget': 2", ERROR_TOO_FEW_UNITS, "budget"},
        {SQUARE "'method': 'pilot', 'budget': 319", ERROR_TOO_FEW_UNITS, "budget"},
        {NETS ", 'replicates': 1", ERROR_TOO_FEW_UNITS, "replicates"},
        {NETS ", 'budget': 8", ERROR_INAPPLICABLE_FIELD, "budget"},
        {NETS ", 'mirror': {'u': 'keep'}", ERROR_INAPPLICABLE_FIELD, "mirror"},
        {NETS ", 'design': 'faure', 'base': 0", ERROR_INVALID_VALUE, "base"},
        {IID ", 'points': 8", ERROR_INAPPLICABLE_FIELD, "points"},
        {IID ", 'tent': true", ERROR_INAPPLICABLE_FIELD, "tent"},
        {IID ", 'target': {'absolute': 1}", ERROR_INAPPLICABLE_FIELD, "target"},
        {IID ", 'confidence': 95", ERROR_INVALID_VALUE, "confidence"},
        {IID ", 'quantiles': [0.5, 1]", ERROR_INVALID_VALUE, "quantiles[1]"},
        {IID ", 'draws': [0.5]", ERROR_INVALID_VALUE, "draws"},
        {IID ", 'sensitivity': true", ERROR_INVALID_VALUE, "budget"},
        {IID ", 'on_failure': {'retries': 101}", ERROR_LIMIT_EXCEEDED, "on_failure.retries"},
        {IID ", 'derived': {'value': 'value^2'}", ERROR_INVALID_VALUE, "derived.value"},
        {IID ", 'derived': {'r': 'nothing^2'}", ERROR_MODEL, "derived.r"},
        {IID ", 'controls': " CONTROL("valeu", "u", "0.5"), ERROR_INVALID_VALUE,
         "controls[0].output"},
        {IID ", 'controls': " CONTROL("value", "value", "0.5"), ERROR_INVALID_VALUE, "controls[0]"},
        {IID ", 'controls': [" CONTROL("value", "u", "0.5") "," CONTROL("value", "u", "0.5") "]",
         ERROR_INVALID_VALUE, "controls[1]"},
        {IID ", 'outputs': 'y', 'evaluator': 'client', 'keep': 'summaries'",
         ERROR_INAPPLICABLE_FIELD, "keep"},
        {SQUARE "'method': 'antithetic', 'budget': 8, 'mirror': {'v': 'keep'}", ERROR_INVALID_VALUE,
         "mirror"},
        {SQUARE "'method': 'antithetic', 'budget': 8, 'sensitivity': true",
         ERROR_INAPPLICABLE_FIELD, "sensitivity"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        Error error = REJECT("%s", cases[i].spec);
        if (error.code != cases[i].code || !g_str_equal(error.field, cases[i].field))
            fail_msg("%s: %s at '%s': %s", cases[i].spec, error_code_get_name(error.code),
                     error.field, error.detail);
    }
}

static void assert_suggests(Error error, ErrorCode code, uint64_t below, uint64_t above) {
    assert_int_equal(error.code, code);
    assert_int_equal(error.suggestion_count, below ? 2 : 1);
    assert_int_equal(error.suggestions[0].size, below ? below : above);
    assert_int_equal(error.suggestions[error.suggestion_count - 1].size, above);
}

TEST(invalid_sizes_get_the_nearest_valid_ones) {
    assert_suggests(REJECT(SQUARE "'method': 'antithetic', 'budget': 4001"), ERROR_ODD_BUDGET, 4000,
                    4002);
    Error odd = REJECT(SQUARE "'method': 'antithetic', 'budget': 1001");
    assert_contains(odd.detail, "Use 1000 or 1002.");
    assert_suggests(REJECT(SQUARE "'method': 'antithetic', 'budget': 3"), ERROR_ODD_BUDGET, 0, 4);
    assert_suggests(REJECT(SQUARE "'method': 'rqmc', 'points': 1000"), ERROR_INCOMPLETE_NET, 512,
                    1024);
    assert_suggests(REJECT(IID ", 'sensitivity': true"), ERROR_INVALID_VALUE, 99, 102);
}

static Error reject_with_limits(Limits limits, const char *spec) {
    return expect_rejection(g_strdup(spec), &(PlanContext){.limits = &limits});
}

static void accept_with_limits(Limits limits, const char *spec) {
    plan_unref(expect_plan(g_strdup(spec), &(PlanContext){.limits = &limits}));
}

TEST(each_limit_holds_at_its_boundary) {
    g_autoptr(Plan) plan = PLAN(IID);
    Limits limits = DEFAULT_LIMITS;
    limits.unit_bytes = plan_get_info(plan)->unit_bytes;
    accept_with_limits(limits, IID);
    limits.unit_bytes--;
    assert_contains(reject_with_limits(limits, IID).detail, "keep: summaries");
    accept_with_limits(limits, IID ", 'keep': 'summaries'");

    limits = DEFAULT_LIMITS;
    limits.net_points = 8;
    accept_with_limits(limits, NETS);
    limits.net_points--;
    assert_contains(reject_with_limits(limits, NETS).detail, "net_points");

#define LONG SQUARE "'method': 'iid', 'budget': 1e12, 'keep': 'summaries'"
    g_autoptr(Plan) long_plan = PLAN(LONG);
    limits.work_seconds = (uint64_t)ceil(plan_get_info(long_plan)->core_seconds);
    accept_with_limits(limits, LONG);
    limits.work_seconds--;
    assert_contains(reject_with_limits(limits, LONG).detail, "work_seconds");
    accept_with_limits(limits, LONG ", 'evaluator': 'slurm'");
    limits.cluster_seconds = limits.work_seconds;
    assert_contains(reject_with_limits(limits, LONG ", 'evaluator': 'slurm'").detail,
                    "cluster_seconds");
}

TEST(huge_sizes_do_not_overflow) {
    static const char *const sizes[] = {
        "'method': 'iid', 'budget': 9e15",
        "'method': 'pilot', 'budget': 9e15",
        "'method': 'auto', 'budget': 9e15, 'target': {'absolute': 1}",
        "'method': 'rqmc', 'points': 4294967296, 'replicates': 4294967296",
        "'method': 'rqmc', 'points': 4294967296, 'replicates': 16777216, 'sensitivity': true",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++)
        assert_int_equal(REJECT(SQUARE "%s", sizes[i]).code, ERROR_LIMIT_EXCEEDED);
}

static char *serialize_protocol(const Plan *plan) {
    g_autoptr(GBytes) bytes = protocol_to_json(plan_get_info(plan)->protocol);
    return g_strdup(g_bytes_get_data(bytes, nullptr));
}

TEST(defaults_are_recorded_and_replanning_a_protocol_changes_nothing) {
    static const char *const cases[][2] = {
        {NETS,
         "\"replicates\":16,\"design\":\"sobol\",\"randomization\":\"nested\",\"tent\":false"},
        {NETS ", 'design': 'faure'", "\"base\":2"},
        {NETS ", 'design': 'lattice', 'draws': [0.1, 0.2, 0.3]", "\"replicates\":3"},
        {SQUARE "'method': 'rqmc', 'design': 'custom', 'nodes': [0.1, 0.6]", "\"points\":2"},
        {SQUARE "'method': 'antithetic', 'budget': 8", "\"mirror\":{\"u\":\"reflect\"}"},
        {IID, "\"confidence\":0.95"},
        {AUTO ", 'target': {'absolute': 1}", "\"keep\":\"units\",\"evaluator\":\"local\""},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Plan) plan = PLAN("%s", cases[i][0]);
        g_autofree char *text = serialize_protocol(plan);
        assert_contains(text, cases[i][1]);
        Error error;
        g_autoptr(Plan) replanned =
            plan_new(protocol_from_json(text, strlen(text), &error), DEFAULT_CONTEXT, &error);
        g_autofree char *replanned_text = serialize_protocol(replanned);
        assert_string_equal(text, replanned_text);
    }
}

TEST(a_seed_is_drawn_for_each_plan) {
    g_autoptr(Plan) first = PLAN(IID), second = PLAN(IID);
    assert_int_not_equal(plan_get_info(first)->protocol->seed,
                         plan_get_info(second)->protocol->seed);
}

TEST(another_stream_version_is_rejected) {
    g_autoptr(Plan) plan = PLAN(IID);
    Spec *protocol = spec_copy(plan_get_info(plan)->protocol);
    protocol->frozen.stream_version++;
    Error error;
    assert_null(plan_new(protocol, DEFAULT_CONTEXT, &error));
    assert_int_equal(error.code, ERROR_VERSION_MISMATCH);
}

TEST(chunks_partition_the_evaluations_independently_of_keep_and_evaluator) {
    GRand *random = g_rand_new_with_seed(1);
    for (int i = 0; i < 60; i++) {
        g_autofree char *size =
            i % 2 ? g_strdup_printf("'method': 'antithetic', 'budget': %d",
                                    2 * g_rand_int_range(random, 2, 1 << 22))
                  : g_strdup_printf("'method': 'rqmc', 'design': 'lattice', 'points': %d, "
                                    "'replicates': %d",
                                    g_rand_int_range(random, 1, 2 << i / 2 % 25),
                                    g_rand_int_range(random, 2, 40));
#define SINE_SUM "'model': '" UNIFORM "sum(sin(u * arange(%d)))', %s"
        int term_count = g_rand_int_range(random, 2, 40);
        g_autoptr(Plan) plan = PLAN(SINE_SUM, term_count, size);
        g_autoptr(Plan) cluster_plan =
            PLAN(SINE_SUM ", 'keep': 'summaries', 'evaluator': 'slurm'", term_count, size);
        const PlanInfo *info = plan_get_info(plan);
        assert_int_equal(info->chunks, plan_get_info(cluster_plan)->chunks);
        assert_true(info->core_seconds / (double)info->chunks < 0.003);
        uint64_t next = 0;
        for (uint64_t index = 0; index < info->chunks; index++) {
            EvaluationRange range = chunk_get_evaluation_range(plan, index);
            assert_int_equal(range.first, next);
            assert_int_equal(range.count, chunk_get_evaluation_range(cluster_plan, index).count);
            next += range.count;
        }
        assert_int_equal(next, info->evaluations);
    }
    g_rand_free(random);
}

TEST(a_large_net_spans_chunks_and_small_nets_share_one) {
    g_autoptr(Plan) large = PLAN(SQUARE "'method': 'rqmc', 'points': 4294967296, 'replicates': 2");
    assert_true(plan_get_info(large)->chunks > 1000);
    g_autoptr(Plan) small = PLAN(NETS ", 'replicates': 1000");
    assert_int_equal(plan_get_info(small)->chunks, 1);
}

TEST_MAIN(cmocka_unit_test(rejections_name_their_code_and_field),
          cmocka_unit_test(invalid_sizes_get_the_nearest_valid_ones),
          cmocka_unit_test(each_limit_holds_at_its_boundary),
          cmocka_unit_test(huge_sizes_do_not_overflow),
          cmocka_unit_test(defaults_are_recorded_and_replanning_a_protocol_changes_nothing),
          cmocka_unit_test(a_seed_is_drawn_for_each_plan),
          cmocka_unit_test(another_stream_version_is_rejected),
          cmocka_unit_test(chunks_partition_the_evaluations_independently_of_keep_and_evaluator),
          cmocka_unit_test(a_large_net_spans_chunks_and_small_nets_share_one))
