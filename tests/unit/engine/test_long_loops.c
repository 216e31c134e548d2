// A model with millions of coordinates: the engine's memory and documents do not grow with them.
#include "jobs.h"
#include "json/tree.h"

#define RANDOM_WALK(trip_count, last_line)                                                         \
    "'model': 's = 0; for i in range(" #trip_count ") { u ~ uniform(0, 1); s += u }; " last_line   \
    "', 'seed': 1, "

static Plan *plan_eight_evaluations(const char *members, const char *method) {
    return PLAN("%s 'method': '%s', 'budget': 8", members, method);
}

static const char *const methods[] = {"iid", "antithetic"};

TEST(plans_and_workspaces_do_not_grow_with_the_trip_count) {
    for (size_t i = 0; i < G_N_ELEMENTS(methods); i++) {
        g_autoptr(Plan) plan = plan_eight_evaluations(RANDOM_WALK(3000000, "s"), methods[i]);
        PlanMemory memory = plan_estimate_memory(plan);
        assert_in_range(memory.plan_bytes + memory.workspace_bytes + memory.chunk_bytes, 1,
                        2 << 20);
        g_autoptr(GString) validation = g_string_new(nullptr);
        assert_true(validation_to_json(validation, plan, nullptr, &(Error){}));
        assert_contains(validation->str, "\"dimension\":3000000");
        assert_in_range(validation->len, 1, 400);
    }
}

TEST(every_coordinate_of_a_long_loop_is_drawn_and_mirrored) {
    g_autoptr(Outcome) samples = run_job(plan_eight_evaluations(RANDOM_WALK(300000, "s"), "iid"));
    assert_near(get_output(samples, 0)->estimate, 150000, 4 * sqrt(300000.0 / 12 / 8));
    g_autoptr(Outcome) pairs =
        run_job(plan_eight_evaluations(RANDOM_WALK(300000, "s"), "antithetic"));
    assert_near(get_output(pairs, 0)->estimate, 150000, 1e-5);
}

// Checks that `text` is a truncated document of bounded size, and returns it.
static Json *parse_truncated(const char *text) {
    assert_in_range(strlen(text), 1, 64 << 10);
    Json *root = json_parse(text, strlen(text), JSON_STRICT, &(Error){});
    assert_true(json_is_true(json_get_member(root, "truncated")));
    return root;
}

TEST(a_failure_and_a_page_of_points_are_truncated) {
    g_autoptr(Plan) plan = plan_eight_evaluations(RANDOM_WALK(300000, "log(-s)"), "iid");
    g_autofree char *failure_text = serialize_outcome(run_plan(plan, nullptr, nullptr));
    g_autoptr(Json) failure = parse_truncated(failure_text);
    g_autoptr(GString) page_text = g_string_new(nullptr);
    points_to_json(page_text, plan, 0, 0, 1);
    g_autoptr(Json) page = parse_truncated(page_text->str);
    assert_contains(json_get_string(json_get_member(failure, "detail")), "log(");
    assert_int_equal(json_get_length(json_get_member(failure, "inputs")), 0);
    const Json *point = json_get_first(json_get_member(page, "points"));
    assert_int_equal(json_get_length(point), 1000);
}

TEST_MAIN(cmocka_unit_test(plans_and_workspaces_do_not_grow_with_the_trip_count),
          cmocka_unit_test(every_coordinate_of_a_long_loop_is_drawn_and_mirrored),
          cmocka_unit_test(a_failure_and_a_page_of_points_are_truncated))
