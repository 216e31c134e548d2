// The interface of a compiled model: its outputs, inputs, graph size, simulator calls and hash.
#include "unit/language/models.h"

#define PARAM(name, rank, rows, columns, ...)                                                      \
    {                                                                                              \
        name, {                                                                                    \
            {rank, {rows, columns}}, (const double[]) {                                            \
                __VA_ARGS__                                                                        \
            }                                                                                      \
        }                                                                                          \
    }

static void assert_outputs(const Model *model, const char *expected) {
    g_autofree char *names = g_strjoinv(" ", (char **)model_get_info(model)->outputs);
    assert_string_equal(names, expected);
}

TEST(params_and_outputs_are_bound) {
    const NamedArray params[] = {PARAM("K", 1, 1, 0, 8), PARAM("M", 2, 2, 2, 1, 2, 3, 4)};
    ModelSource source = {"u ~ uniform(0, K); v = M @ [u, 1]; M[0, 0] = u; K * u", params, 2,
                          OUTPUTS("v", "value", "M", "K")};
    g_autoptr(Model) model = compile_source(source);
    assert_outputs(model, "v[0] v[1] value M[0,0] M[0,1] M[1,0] M[1,1] K");
    g_autofree double *values = evaluate_outputs(model, (double[]){0.25});
    assert_memory_equal(values, ((double[]){4, 10, 16, 2, 2, 3, 4, 8}), 8 * sizeof(double));

    source.text = "K = 3; K";
    assert_contains(get_source_error(source, DEFAULT_LIMITS).detail, "also in params");
    Error error = get_source_error((ModelSource){"cost = 1", OUTPUTS("cots")}, DEFAULT_LIMITS);
    assert_string_equal(error.field, "outputs");
    assert_string_equal(error.suggestions[0].name, "cost");
    error = get_source_error((ModelSource){"a = 1", OUTPUTS("a", "a")}, DEFAULT_LIMITS);
    assert_contains(error.detail, "twice");
}

TEST(controls_become_hidden_outputs) {
    ModelSource source = {"v[2] ~ uniform(0, 1); y = v[0]^2; 3 * y", OUTPUTS("y"),
                          .controls = NAMES("v[1]", "y", "value", "v[-1]"), .control_count = 4};
    g_autoptr(Model) model = compile_source(source);
    assert_outputs(model, "y");
    assert_int_equal(model_get_info(model)->hidden_count, 2);
    assert_memory_equal(model_get_info(model)->control_outputs, ((size_t[]){1, 0, 2, 1}),
                        4 * sizeof(size_t));
    g_autofree double *values = evaluate_outputs(model, (double[]){0.5, 0.125});
    assert_memory_equal(values, ((double[]){0.25, 0.125, 0.75}), 3 * sizeof(double));

    static const char *const invalid_controls[] = {"v", "w", "v[2]", "y + 1", "(", ""};
    for (size_t i = 0; i < G_N_ELEMENTS(invalid_controls); i++) {
        source.controls = NAMES("y", invalid_controls[i]);
        source.control_count = 2;
        Error error = get_source_error(source, DEFAULT_LIMITS);
        assert_string_equal(error.field, "controls[1].control");
        assert_int_equal(error.line, 0);
    }
}

TEST(inputs_and_variables_are_evaluated) {
    g_autoptr(Model) model = compile_text(
        "for i in range(2) { a ~ uniform(0, 8); b[2] ~ uniform(0, a) }\n"
        "c ~ uniform(0, 2, u=a / 8); W[2] ~ brownian(1); z[2] ~ normal(W, 1); a = -a; a + c");
    const ModelInfo *info = model_get_info(model);
    assert_int_equal(info->dimension, 10);
    assert_int_equal(info->input_count, 4);
    assert_int_equal(info->inputs[1].coordinate_count, 4);
    const uint32_t expected_inputs[] = {0, 1, 1, 0, 1, 1, 2, 2, 3, 3};
    for (uint32_t k = 0; k < G_N_ELEMENTS(expected_inputs); k++)
        assert_int_equal(coordinate_layout_find_input(info->layout, k), expected_inputs[k]);
    for (size_t i = 0; i < 4; i++)
        assert_int_equal(info->inputs[i].elementwise, i == 3);

    const double point[] = {0.25, 0.5, 0.25, 0.5, 0.75, 0.125, 0.5, 0.5, 0.5, 0.5};
    g_autoptr(Arena) arena = arena_new();
    NamedArray *arrays;
    assert_int_equal(model_evaluate_inputs(model, point, arena, &arrays), 5);
    assert_int_equal(shape_size(arrays[1].array.shape), 4);
    assert_memory_equal(arrays[0].array.values, ((double[]){2, 4}), 2 * sizeof(double));
    assert_memory_equal(arrays[1].array.values, ((double[]){1, 0.5, 3, 0.5}), 4 * sizeof(double));
    assert_int_equal(model_evaluate_variables(model, point, arena, &arrays), 6);
    assert_string_equal(arrays[0].name, "a");
    assert_near(arrays[0].array.values[0], -4, 0);
    assert_string_equal(arrays[5].name, "value");
    assert_near(arrays[5].array.values[0], -3, 0);
}

TEST(inputs_of_a_loop_region_are_evaluated) {
    g_autoptr(Model) model =
        compile_text("for i in range(20) { a ~ uniform(0, 64); b[2] ~ uniform(0, 64)\n"
                     "if a > 50 { break } }; a");
    const ModelInfo *info = model_get_info(model);
    assert_int_equal(info->dimension, 60);
    assert_int_equal(info->inputs[1].coordinate_count, 40);
    double point[60];
    for (uint32_t k = 0; k < G_N_ELEMENTS(point); k++) {
        point[k] = (k + 1) / 64.0;
        assert_int_equal(coordinate_layout_find_input(info->layout, k), k % 3 > 0);
    }
    g_autoptr(Arena) arena = arena_new();
    NamedArray *arrays;
    assert_int_equal(model_evaluate_inputs(model, point, arena, &arrays), 2);
    assert_int_equal(shape_size(arrays[1].array.shape), 40);
    for (size_t i = 0; i < 20; i++) { // the last iteration is 17, in which a is 52
        assert_true(is_close(arrays[0].array.values[i], i <= 17 ? 3.0 * (double)i + 1 : NAN, 0));
        assert_true(
            is_close(arrays[1].array.values[2 * i + 1], i <= 17 ? 3.0 * (double)i + 3 : NAN, 0));
    }
}

static size_t count_nodes(const char *text, double size) {
    Limits limits = DEFAULT_LIMITS;
    limits.dimension = UINT32_MAX;
    const NamedArray params[] = {{"n", {.values = &size}}};
    g_autoptr(Model) model =
        compile_with_limits((ModelSource){text, params, .param_count = 1}, limits);
    return graph_get_node_count(model_get_info(model)->graph);
}

TEST(graph_size_does_not_depend_on_lengths) {
    static const char *const texts[] = {
        "x ~ uniform(0, 1); for i in range(3 * n) { x = 4 * x * (1 - x) }; x",
        "x = 0; for i in range(3 * n) { z ~ normal(0, 1); x += z; if x > 9 { break } }; i",
        "x[n] ~ normal(0, 1); sum(x^2)",
        "x[n] ~ normal(0, 1); y = cumsum(x); max(cummax(y) - y) + median(x)",
        "x = zeros(n); for t in range(1, n) { e ~ normal(x[t - 1], 1); x[t] = e }; max(x)",
        "z[n] ~ normal(0, 1); s = 0; for t in range(n - 2) { s += max(z[t:t + 3]) }; s",
        "t = arange(n); s = 0; for i in range(1000) { u ~ uniform(0, n); s += interp(u, t, "
        "sqrt(t)) }; s",
        "X[n / 10, 10] ~ normal(0, 1); b[10] ~ normal(0, 1); sum(exp(X @ b))"};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        size_t node_count = count_nodes(texts[i], 300000);
        assert_in_range(node_count, 1, 1000);
        // Constants that happen to be equal are shared.
        assert_in_range(count_nodes(texts[i], 1000000), node_count - 4, node_count + 4);
    }
}

TEST(runtime_params_are_not_folded) {
    double parameters[1 + 2 + 2000] = {0};
    const NamedArray params[] = {PARAM("v", 1, 2, 0, 3, 4),
                                 PARAM("n", 0, 0, 0, 2),
                                 PARAM("k", 0, 0, 0, 5),
                                 {"w", {{1, {2000}}, parameters}}};
    ModelSource source = {"u[n] ~ uniform(0, k); u @ v + sum(w)", params, 4,
                          .runtime_params = NAMES("k", "v", "w"), .runtime_param_count = 3};
    g_autoptr(Model) model = compile_source(source);
    assert_int_equal(model_get_info(model)->parameter_count, G_N_ELEMENTS(parameters));
    g_autofree double *original = evaluate_outputs(model, (double[]){0.5, 0.25});
    assert_near(original[0], 12.5, 0);
    for (size_t i = 0; i < G_N_ELEMENTS(parameters); i++)
        parameters[i] = i == 0 ? 8 : 1;
    g_autofree double *changed =
        evaluate_with_hooks(model, (double[]){0.5, 0.25}, parameters, nullptr);
    assert_near(changed[0], 2006, 0);

    source.runtime_params = NAMES("k", "n", "v");
    assert_contains(get_source_error(source, DEFAULT_LIMITS).detail, "set at run time");
}

TEST(a_failure_is_traced_to_its_line) {
    static const struct {
        const char *text, *reason;
        uint32_t line;
    } cases[] = {
        {"u ~ uniform(0, 1)\ny = 1 +\nsqrt(u - 0.5)\n2 * y", "sqrt(-0.25)", 3},
        {"def f(x) = 1 / x\nu ~ uniform(0, 1)\nf(u - 0.25)", "infinite", 1},
        {"u ~ uniform(0, 1)\nz ~ normal(0, -u)\nz", "sd must not be negative", 2},
        {"u ~ uniform(0, 1)\ny = [1, 2][8 * u]\ny + 1", "index 2", 2},
        {"u ~ uniform(0, 1); v = [1, 2]\nv[8 * u] = 0\nsum(v)", "out of range", 2},
        {"u ~ uniform(0, 1)\nfor i in range(99) {\nu = u - 1\nu += 0 * sqrt(u + 50) }\nu",
         "sqrt(-0.75)", 4},
        {"u ~ uniform(0, 1)\nv = sqrt(500 + u - arange(9999))\nsum(v)", "sqrt(-0.75)", 2},
        {"u ~ uniform(0, 1)\nif u > 0.5 { y = 1 }\ny", "branch not taken", 2},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Model) model = compile_text(cases[i].text);
        FailureOrigin origin = model_trace_failure(model, (double[]){0.25, 0.25}, 0);
        assert_contains(origin.reason, cases[i].reason);
        assert_int_equal(origin.line, cases[i].line);
    }
}

static const Simulator simulators[] = {
    {"absent", .input_sizes = nullptr},
    {"beam", .input_sizes = (const size_t[]){2, 1}, .input_count = 2, .output_size = 2},
};
#define WITH_SIMULATORS(model) (ModelSource){model, .simulators = simulators, .simulator_count = 2}

static int call_count;

// Result k is k + 1 times the inputs, read as decimal digits.
static void answer_call([[maybe_unused]] void *context, const ExecutorCall *call) {
    double digits = 0;
    for (size_t i = 0; i < call->input_count; i++)
        digits = 10 * digits + call->inputs[i];
    for (size_t k = 0; k < call->result_count; k++)
        call->results[k] = (double)(k + 1) * digits;
    call_count++;
}

TEST(simulators_are_called_only_in_selected_branches) {
    static const struct {
        const char *text;
        double value;
        int calls;
    } cases[] = {
        {"beam([k, 2], 3)[1]", 246, 1},
        {"f(k) - f(k)", 0, 2},
        {"where(k > 0, f(2), f(3))", 2, 1},
        {"where(k > 1, f(2), f(3))", 3, 1},
        {"where(k > 1, where(k > 0, f(2), 0), 7)", 7, 0},
        {"where(k > 0, where(k > 1, f(2), f(4)), f(5))", 4, 1},
        {"where(f(k) > 5, f(2), 7)", 7, 1},
        {"sum(where(k > [0, 1], f(2), f(3)))", 5, 2},
        {"sum(where(k > [1, 2], f(2), 1))", 2, 0},
        {"where(sqrt(-k), f(2), f(3))", NAN, 0},
        {"if k > 1 { y = f(2) } else { y = f(3) }; y", 3, 1},
        {"y = 0; for i in range(30) { y += f(i); if y > 5 * k { break } }; y", 6, 4},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = g_strconcat("k ~ uniform(0, 4); def f(x) = beam([0, 0], x)[0]\n",
                                            cases[i].text, nullptr);
        g_autoptr(Model) model = compile_source(WITH_SIMULATORS(text));
        assert_memory_equal(model_get_info(model)->simulator_used, ((bool[]){false, true}), 2);
        call_count = 0;
        g_autofree double *values =
            evaluate_with_hooks(model, (double[]){0.25}, nullptr, answer_call);
        if (!is_close(values[0], cases[i].value, 0) || call_count != cases[i].calls)
            fail_msg("%s gave %g in %d calls", cases[i].text, values[0], call_count);
    }
}

TEST(simulator_calls_are_checked) {
    static const char *const cases[][2] = {{"beam([1, 2])", "takes 2 arguments"},
                                           {"beam([1, 2, 3], 1)", "a vector of 2 here"},
                                           {"baem([1, 2], 1)", "Did you mean 'beam'"},
                                           {"absent(1)", "not been reached"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        Error error = get_source_error(WITH_SIMULATORS(cases[i][0]), DEFAULT_LIMITS);
        assert_contains(error.detail, cases[i][1]);
    }
}

TEST(a_client_gets_the_last_expression) {
    ModelSource source = {"k ~ uniform(0, 4); [k, 2 * k]", OUTPUTS("lift", "drag"),
                          .client_evaluates = true};
    g_autoptr(Model) model = compile_source(source);
    assert_outputs(model, "lift drag");
    g_autofree double *values = evaluate_with_hooks(model, (double[]){0.25}, nullptr, answer_call);
    assert_memory_equal(values, ((double[]){12, 24}), 2 * sizeof(double));
    source.text = "k ~ uniform(0, 4)";
    assert_contains(get_source_error(source, DEFAULT_LIMITS).detail, "vector to hand out");
}

static bool have_same_hash(ModelSource a, ModelSource b) {
    g_autoptr(Model) first = compile_source(a), second = compile_source(b);
    return strcmp(model_get_info(first)->problem_hash, model_get_info(second)->problem_hash) == 0;
}

TEST(problem_hash_ignores_only_layout) {
    const NamedArray params[] = {PARAM("a", 0, 0, 0, 1), PARAM("b", 1, 2, 0, 2, 3),
                                 PARAM("a", 1, 1, 0, 1), PARAM("b", 1, 2, 0, 2, 4)};
    ModelSource base = {"u ~ uniform(0, 1); u^2 - a - 1", .params = params, .param_count = 2},
                other = base;
    other.text = "\ufeff# note\r\nu~uniform(0.0,1e0,)\r\n\r\n((u ** 2) - a) -\r\n 1;";
    assert_true(have_same_hash(base, other));
    other.params = params + 1;
    assert_true(have_same_hash(base, other));
    other.params = params + 2;
    assert_false(have_same_hash(base, other));
    assert_true(have_same_hash(base, (ModelSource){base.text, params, 2, OUTPUTS("value")}));
    assert_false(have_same_hash(base, (ModelSource){base.text, params, 2, OUTPUTS("u")}));

    static const char *const distinct[] = {"1 - 2 - 3",
                                           "1 - (2 - 3)",
                                           "1 - 2 + 3",
                                           "1 < 2 < 3",
                                           "(1 < 2) < 3",
                                           "[1, 2, 3]",
                                           "[[1, 2, 3]]",
                                           "max(1, max(2, 3))",
                                           "max(1, 2, max(3))",
                                           "[1, 2][1:]",
                                           "[1, 2][:1]",
                                           "-1^2",
                                           "(-1)^2",
                                           "for i in range(2) { x = 1 } y = 1; 1",
                                           "for i in range(2) { x = 1; y = 1 } 1"};
    for (size_t i = 0; i < G_N_ELEMENTS(distinct); i++)
        for (size_t j = 0; j < i; j++) {
            base.text = distinct[i];
            other = base;
            other.text = distinct[j];
            assert_false(have_same_hash(base, other));
        }
}

// Stored hashes must keep their meaning, so the test lists the hashed bytes.
TEST(the_hashed_bytes_are_fixed) {
    static const char bytes[] = "n\0a\0"
                                "0\0\0\0\0\0\0\0\0\x40"
                                "k\1^\0"
                                "b\1"
                                "\0"
                                "\1a\0\0\1\0\0\0\0\0\0\xf0\x3f"
                                "value";
    g_autofree char *digest =
        g_compute_checksum_for_data(G_CHECKSUM_SHA256, (const guchar *)bytes, sizeof bytes);
    g_autofree char *expected = g_strconcat("sha256:", digest, nullptr);
    const NamedArray params[] = {PARAM("a", 0, 0, 0, 1)};
    g_autoptr(Model) model =
        compile_source((ModelSource){"a^2", .params = params, .param_count = 1});
    assert_string_equal(model_get_info(model)->problem_hash, expected);
}

TEST_MAIN(cmocka_unit_test(inputs_of_a_loop_region_are_evaluated),
          cmocka_unit_test(graph_size_does_not_depend_on_lengths),
          cmocka_unit_test(runtime_params_are_not_folded),
          cmocka_unit_test(params_and_outputs_are_bound),
          cmocka_unit_test(controls_become_hidden_outputs),
          cmocka_unit_test(inputs_and_variables_are_evaluated),
          cmocka_unit_test(a_failure_is_traced_to_its_line),
          cmocka_unit_test(simulators_are_called_only_in_selected_branches),
          cmocka_unit_test(simulator_calls_are_checked),
          cmocka_unit_test(a_client_gets_the_last_expression),
          cmocka_unit_test(problem_hash_ignores_only_layout),
          cmocka_unit_test(the_hashed_bytes_are_fixed))
