// Each limit accepts the largest valid model, and rejects the next larger one.
#define SourceLocation ModelSourceLocation // cmocka has a type of this name
#include "language/syntax/ast.h"
#undef SourceLocation

#include "unit/language/models.h"

// The compiler's budgets are multiples of the step limit, so a lower limit reaches them sooner.
static Limits make_step_limits(uint64_t steps) {
    Limits limits = DEFAULT_LIMITS;
    limits.steps = steps;
    return limits;
}

static void assert_accepted(const char *text, Limits limits) {
    Error error;
    g_autoptr(Model) model = model_compile(&(ModelSource){.text = text}, &limits, &error);
    if (!model)
        fail_msg("%.100s\n%s", text, error.detail);
}

static void assert_exceeds(const char *text, Limits limits, const char *message) {
    Error error = get_source_error((ModelSource){.text = text}, limits);
    assert_contains(error.detail, message);
    assert_int_equal(error.code, ERROR_LIMIT_EXCEEDED);
}

static char *repeat_around(const char *open, const char *middle, const char *close, int depth,
                           const char *end) {
    GString *text = g_string_new(nullptr);
    for (int i = 0; i < 2 * depth + 1; i++)
        g_string_append(text, i < depth ? open : i == depth ? middle : close);
    return g_string_free(g_string_append(text, end), false);
}

TEST(nesting_is_limited) {
    static const struct {
        const char *open, *middle, *close, *end;
        int max_depth;
    } forms[] = {
        {"(", "1", ")", "", 200},
        {"-", "1", "", "", 200},
        {"1^", "1", "", "", 200},
        {"abs(", "1", ")", "", 200},
        {"not ", "1", "", "", 200},
        {"", "0", "[0]", "", 8},
        {"for i in range(1) {", "x = 1", "}", "x", 200},
        {"if 1 {", "x = 1", "}", "x", 200},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
        const int depths[] = {forms[i].max_depth, forms[i].max_depth + 1, 200000};
        for (size_t k = 0; k < G_N_ELEMENTS(depths); k++) {
            g_autofree char *text = repeat_around(forms[i].open, forms[i].middle, forms[i].close,
                                                  depths[k], forms[i].end);
            if (k == 0)
                assert_accepted(text, DEFAULT_LIMITS);
            else
                assert_exceeds(text, DEFAULT_LIMITS, "limit");
        }
    }
}

// Defines f1 to f`count`, each by `calls` calls of the one before.
static char *make_function_chain(int count, int calls) {
    GString *text = g_string_new("u ~ uniform(0, 1); def f0(x) = x\n");
    for (int i = 1; i <= count; i++) {
        g_string_append_printf(text, "def f%d(x) = f%d(x)", i, i - 1);
        for (int k = 1; k < calls; k++)
            g_string_append_printf(text, " + f%d(x)", i - 1);
        g_string_append_c(text, '\n');
    }
    g_string_append_printf(text, "f%d(u)", count);
    return g_string_free(text, false);
}

TEST(function_expansion_is_limited) {
    g_autofree char *max_depth = make_function_chain(998, 1),
                    *too_deep = make_function_chain(999, 1);
    assert_accepted(max_depth, DEFAULT_LIMITS);
    assert_exceeds(too_deep, DEFAULT_LIMITS, "1000 levels");
    g_autofree char *wide = make_function_chain(10, 2), *too_wide = make_function_chain(60, 2);
    assert_accepted(wide, make_step_limits(100000));
    assert_exceeds(too_wide, make_step_limits(100000), "100000 steps");
}

TEST(parameters_and_names_are_limited) {
    g_autoptr(GString) text = g_string_new("def f(");
    for (int i = 0; i < 64; i++)
        g_string_append_printf(text, "a%d, ", i);
    g_autofree char *at_limit = g_strconcat(text->str, ") = 1; 1", nullptr);
    g_autofree char *over_limit = g_strconcat(text->str, "b) = 1; 1", nullptr);
    assert_accepted(at_limit, DEFAULT_LIMITS);
    assert_exceeds(over_limit, DEFAULT_LIMITS, "64 parameters");
    g_autofree char *longest_name = repeat_around("x", "", "", 200, " = 1; 1"),
                    *too_long_name = repeat_around("x", "", "", 201, "");
    assert_accepted(longest_name, DEFAULT_LIMITS);
    assert_contains(get_text_error(too_long_name).detail, "200 bytes");
}

TEST(text_length_is_limited) {
    // A block, a chain and its first term, then a link and a term for each operator.
    g_autofree char *at_limit = repeat_around("1 + ", "1", "", 49998, ""),
                    *over_limit = repeat_around("1 + ", "1", "", 49999, "");
    assert_accepted(at_limit, make_step_limits(100000));
    assert_exceeds(over_limit, make_step_limits(100000), "100000 terms");
}

TEST(dimension_and_outputs_are_limited) {
    Limits limits = DEFAULT_LIMITS;
    limits.dimension = 100000;
    assert_accepted("u[100000] ~ uniform(0, 1); u[0]", limits);
    assert_exceeds("u[100000] ~ uniform(0, 1); v ~ uniform(0, 1); v", limits, "100001");
    assert_exceeds("u[1e18, 1e18] ~ uniform(0, 1); 1", DEFAULT_LIMITS, "dimension");
    assert_accepted("for i in range(1000) { u[100] ~ uniform(0, 1) }; 1", limits);
    assert_exceeds("for i in range(1001) { u[100] ~ uniform(0, 1) }; 1", limits, "dimension");
    assert_accepted("zeros(64, 64)", DEFAULT_LIMITS);
    assert_exceeds("zeros(4097)", DEFAULT_LIMITS, "limit is 4096");
}

// zeros(i) makes a loop unroll.
TEST(node_count_is_limited) {
    assert_accepted("x ~ uniform(0, 1); for i in range(400) { x = sin(x); v = zeros(i) }; x",
                    make_step_limits(1000));
    assert_exceeds("x ~ uniform(0, 1); for i in range(1000) { x = sin(x); v = zeros(i) }; x",
                   make_step_limits(1000), "1000 steps");
    assert_exceeds("x ~ uniform(0, 1); for i in range(1000) { x = sin(x); v = zeros(i) }; x",
                   make_step_limits(1000), "has to be unrolled. A size on line 1 changes");
    // The error is the limit, and not the NaN that an exhausted graph returns.
    assert_exceeds("x[256] ~ normal(0, 1); zeros(len(sin(sin(sin(x)))))", make_step_limits(1000),
                   "1000 steps");
}

static const char all_constructs[] =
    "def first(w, x) { for i in range(20) { if w[i] > x { return i } }; return -1 }\n"
    "x[2000] ~ normal(0, 1); y[3] ~ gamma(2, scale=[1, 2, 3]); c = cumsum(x); w = zeros(20); s = "
    "0\n"
    "for t in range(1, 30) { z ~ normal(0, 1)\n"
    "  if z < -1 { continue } else if z > 2 { break } else { s += z * sum(x[t:t + 2]) }\n"
    "  w[t % 20] = interp(s, sort(y), y) + c[t]; x[1:] = x[:-1] }\n"
    "A = transpose([y[:2]]) * x; v[5000] ~ brownian(1)\n"
    "first(w, s) + median(c) + solve(A[:, :2], A @ x)[0] + argmax(sum(A, axis=0)) + v[-1]";

// The limit decides only whether a model compiles, wherever in the text it is reached.
TEST(every_limit_gives_the_same_graph_or_a_limit_error) {
    g_autoptr(Model) expected = compile_text(all_constructs);
    Error error;
    Model *model = nullptr;
    for (uint64_t steps = 1; !model; steps += 1 + steps / 100) {
        Limits limits = make_step_limits(steps);
        model = model_compile(&(ModelSource){.text = all_constructs}, &limits, &error);
        if (!model && error.code != ERROR_LIMIT_EXCEEDED)
            fail_msg("At %d steps: %s", (int)steps, error.detail);
    }
    assert_int_equal(graph_get_node_count(model_get_info(model)->graph),
                     graph_get_node_count(model_get_info(expected)->graph));
    model_free(model);

    bool is_parsed = false;
    for (uint64_t max_node_count = 1; !is_parsed; max_node_count++) {
        g_autoptr(Arena) arena = arena_new();
        is_parsed = parse_script(all_constructs, arena, symbol_table_new(arena), max_node_count,
                                 &(Script){}, &error);
        assert_true(is_parsed || error.code == ERROR_LIMIT_EXCEEDED);
    }
}

TEST(operation_count_is_limited) {
    assert_accepted("x ~ uniform(0, 1); for i in range(1e8) { x = sin(x) }; x", DEFAULT_LIMITS);
    static const char *const texts[] = {
        "for i in range(1e9) { }; 1", "for i in range(-1e300, 1e300) { }; 1",
        "x ~ uniform(0, 1); for i in range(1e5) { for j in range(1e5) { x = sin(x) } }; 1",
        "x[1e4] ~ uniform(0, 1); for i in range(1e5) { x = sort(1 - x) }; x[0]",
        "A[300, 300] ~ uniform(0, 1); for i in range(100) { A = A @ A }; A[0, 0]"};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        assert_exceeds(texts[i], DEFAULT_LIMITS, "operations, and the limit of 2000000 steps");
}

TEST(array_size_is_limited) {
    assert_accepted("zeros(2000000)[0]", DEFAULT_LIMITS);
    assert_accepted("ones(2000, 1000)[0, 0]", DEFAULT_LIMITS);
    static const char *const texts[] = {"zeros(2000001)",
                                        "ones(2001, 1000)",
                                        "zeros(1e300)",
                                        "zeros(4294967296, 4294967296)",
                                        "zeros(0, 1e18)",
                                        "arange(0, 1, 1e-300)",
                                        "linspace(0, 1, 1e12)",
                                        "zeros(1e5, 1) + zeros(1e5)",
                                        "zeros(1e5, 1) @ zeros(1, 1e5)",
                                        "zeros(1, 1e5)[zeros(1e5)]",
                                        "x[1e12] ~ normal(0, 1, u=0.5); 1"};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        assert_exceeds(texts[i], DEFAULT_LIMITS, "2000000 elements");
}

TEST(compile_time_work_is_limited) {
    assert_exceeds("A = ones(1000, 1000); sum(A @ A)", DEFAULT_LIMITS, "2000000 steps");
    static const char *const bodies[] = {"for j in range(1e4) { w = zeros(j) }",
                                         "w = v[::-1]",
                                         "w = v + v",
                                         "w = sum(v)",
                                         "v[i] = -1; w = v[u]",
                                         "v[:] = 0",
                                         "w = v @ v",
                                         "w = 1e300 % v",
                                         "w = [v, v]",
                                         "w = sort(v)",
                                         "w = interp(u, v + i, v)",
                                         "w = cholesky(ones(30, 30) + u)",
                                         "w = solve(ones(20, 20) + u, ones(20))",
                                         "w ~ gamma(2, rate=1, u=0.5)",
                                         "w ~ empirical(v, u=u)"};
    for (size_t i = 0; i < G_N_ELEMENTS(bodies); i++) {
        g_autofree char *text = g_strdup_printf(
            "u ~ uniform(0, 1); v = arange(1e4); for i in range(1e4) { z = zeros(i); %s }; 1",
            bodies[i]);
        assert_exceeds(text, make_step_limits(100000), "100000 steps");
    }
}

TEST(a_large_covariance_fits) {
    assert_accepted("t = linspace(0, 1, 1000); C = exp(-(transpose([t]) - t)^2 / 2) * 0.5\n"
                    "z[1000] ~ normal(0, 1); sum(C @ z)",
                    DEFAULT_LIMITS);
}

TEST(memory_is_bounded_and_reused) {
    assert_accepted("v = arange(1e5); for i in range(40) { w = v[i:] }; 1",
                    make_step_limits(200000));
    assert_accepted("v = arange(1e4); for i in range(1e4) { v[i] = v[i - 1]; z = zeros(i) }; 1",
                    make_step_limits(200000));
    assert_exceeds("a = arange(1e5); b = a + 1; c = a + 2; d = a + 3; e = a + 4; 1",
                   make_step_limits(100000), "values at once");
}

TEST_MAIN(cmocka_unit_test(a_large_covariance_fits), cmocka_unit_test(nesting_is_limited),
          cmocka_unit_test(function_expansion_is_limited),
          cmocka_unit_test(parameters_and_names_are_limited),
          cmocka_unit_test(text_length_is_limited),
          cmocka_unit_test(dimension_and_outputs_are_limited),
          cmocka_unit_test(node_count_is_limited),
          cmocka_unit_test(every_limit_gives_the_same_graph_or_a_limit_error),
          cmocka_unit_test(operation_count_is_limited), cmocka_unit_test(array_size_is_limited),
          cmocka_unit_test(compile_time_work_is_limited),
          cmocka_unit_test(memory_is_bounded_and_reused))
