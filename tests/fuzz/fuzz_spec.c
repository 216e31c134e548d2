// Any bytes as a request. What is accepted must freeze to a protocol that is its own fixed point,
// and a small job must run to a document that is valid JSON.
#include "engine/pool.h"
#include "fuzz.h"
#include "json/documents.h"
#include "json/spec_json.h"
#include "json/tree.h"

enum { MAX_FUZZED_EVALUATIONS = 4096 };
static const double max_core_seconds = 1e-3;

static void check_is_json(const GString *text) {
    g_autoptr(Json) root = json_parse(text->str, text->len, JSON_ANY_SIZE, &(Error){});
    g_assert(root);
}

static void check_protocol_round_trip(const Plan *plan, const PlanContext *context) {
    Error error;
    g_autoptr(GBytes) first = protocol_to_json(plan_get_info(plan)->protocol);
    Spec *protocol =
        protocol_from_json(g_bytes_get_data(first, nullptr), g_bytes_get_size(first), &error);
    g_autoptr(Plan) replanned = protocol ? plan_new(protocol, context, &error) : nullptr;
    if (!replanned)
        g_error("A protocol was rejected: %s", error.detail);
    g_autoptr(GBytes) second = protocol_to_json(plan_get_info(replanned)->protocol);
    g_assert(g_bytes_equal(first, second));
}

static void run_if_small(Plan *plan) {
    static Pool *pool;
    const PlanInfo *info = plan_get_info(plan);
    if (info->has_external_calls || info->evaluations > MAX_FUZZED_EVALUATIONS ||
        info->core_seconds > max_core_seconds)
        return;
    if (!pool)
        pool = pool_new(1);
    g_autoptr(Outcome) outcome = pool_run(pool, plan, nullptr);
    g_autoptr(GString) text = g_string_new(nullptr);
    if (outcome->result)
        result_to_json(text, outcome->result);
    else if (outcome->failure)
        failure_to_json(text, outcome->failure);
    else
        spec_to_json(text, nullptr, outcome->chosen);
    check_is_json(text);
}

static bool validate_and_run(const char *text, size_t size, GString *reply, Error *error) {
    Array at;
    g_autoptr(Spec) spec = validation_from_json(text, size, &at, error);
    if (!spec)
        return false;
    if (!spec_has_field(spec, FIELD_SEED) && !spec_has_field(spec, FIELD_DRAWS))
        spec_mark_given(spec, FIELD_SEED); // so that a crash can be repeated
    Limits limits = make_fuzzing_limits();
    PlanContext context = {.limits = &limits};
    g_autoptr(Plan) plan = plan_new(spec_copy(spec), &context, error);
    if (!plan || !validation_to_json(reply, plan, &at, error))
        return false;
    check_protocol_round_trip(plan, &context);
    run_if_small(plan);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Error error;
    g_autoptr(GString) reply = g_string_new(nullptr);
    if (!validate_and_run((const char *)data, size, reply, &error)) {
        check_rejection(&error);
        problem_to_json(reply, &error);
    }
    check_is_json(reply);
    json_free(json_parse((const char *)data, size, JSON_NAN_IS_NULL, &error));
    spec_free(protocol_from_json((const char *)data, size, &error));
    return 0;
}
