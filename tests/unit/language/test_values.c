// The values of models. Expected values follow from Python's and NumPy's rules.
#include "unit/language/models.h"

typedef struct {
    const char *text;
    const char *expected; // numbers; each row of a matrix ends with ';'
} ValueCase;

// Each case runs twice: with `k` the constant 1, and with it a random input whose value is 1.
static const char *const preludes[] = {"k = 1; u = 0.25\n",
                                       "u ~ uniform(0, 1); k = floor(4 * u)\n"};
static const char arrays[] = "v = k * [10, 20, 30, 40]; A = k * [[1, 2, 3], [4, 5, 6]]\n";

static void check_case(const char *prelude, ValueCase test) {
    g_autofree char *text = g_strconcat(prelude, arrays, test.text, nullptr);
    g_autoptr(Model) model = compile_text(text);
    const ModelInfo *info = model_get_info(model);
    g_autofree double *values =
        evaluate_outputs(model, (double[]){0.25, 0.25, 0.5, 0.75, 0.125, 0.375, 0.625});
    size_t count = 0, row = 0, column = 0;
    for (char *next = (char *)test.expected; *next; count++) {
        double expected = g_ascii_strtod(next, &next);
        if (count >= info->output_count || !is_close(values[count], expected, 1e-14))
            fail_msg("%s\nElement %zu is not %.17g.", text, count, expected);
        g_autofree char *name = strchr(test.expected, ';')
                                    ? g_strdup_printf("value[%zu,%zu]", row, column++)
                                    : g_strdup_printf("value[%zu]", count);
        if (count > 0 || *next)
            assert_string_equal(info->outputs[count], name);
        if (*next == ';') {
            next++;
            row++;
            column = 0;
        }
    }
    assert_int_equal(count, info->output_count);
}

#define CHECK_CASES(...)                                                                           \
    static const ValueCase cases[] = {__VA_ARGS__};                                                \
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(cases); i++)                                           \
    check_case(preludes[i % 2], cases[i / 2])

TEST(operators_follow_python) {
    CHECK_CASES({"k + 2 * 3 - 8 / 4 / 2", "6"}, {"-(2*k)^2", "-4"}, {"(2*k)^3^2", "512"},
                {"(2*k)**-1 * 6", "3"}, {"2^-k^2", "0.5"}, {"(+k) - -k", "2"},
                {"[7*k % 3, -7*k % 3, 7*k % -3, 5.5*k % 2]", "1 2 -2 1.5"},
                {"[k < 1, k <= 1, k > 1, k >= 1, k == 1, k != 1]", "0 1 0 1 1 0"},
                {"[0 < k < 2, 3 > 2 > k, (3 > 2) > k, 0 < k < 2 < k]", "1 1 0 0"},
                {"[k or 0 and 0, not k == 2, not k and 0, 2*k and 3, -k or 0]", "1 1 0 1 1"},
                {"k + 1 < 3 and 15 < v < 35", "0 1 1 0"}, {"1e-1*k + .5 + 2. + 1E1", "12.6"});
}

TEST(whitespace_is_ignored) {
    CHECK_CASES({"x = k +\n  2 # two\n\n;; x * (3\n + 4)\n# done", "21"},
                {"x =\r\n k\r\n\ty = 2\rx + y\r\n", "3"}, {"[k,\n 2,\n]", "1 2"},
                {"σ = 2; μ_1 = k\nμ_1 + σ", "3"}, {"x = k\n-x", "-1"},
                {"for i in range(2)\n{\nk = k + k\n}\nk", "4"},
                {"mean = 2; sum = 3; mean([mean, sum])", "2.5"});
}

TEST(shapes_broadcast) {
    CHECK_CASES(
        {"A * [1, 10, 100]", "1 20 300; 4 50 600;"}, {"A + [[10], [20]]", "11 12 13; 24 25 26;"},
        {"transpose([[k, 2]]) * [3, 4]", "3 4; 6 8;"}, {"v + [k]", "11 21 31 41"},
        {"[k[0], len(k), sum(k), [k] + 1, dot(k, [3])]", "1 1 1 2 3"},
        {"[v[:2], v[2:]]", "10 20; 30 40;"}, {"zeros(2, 1) + ones([1, 2])", "1 1; 1 1;"},
        {"where(v > 20, v, [-1, -2, -3, -4])", "-1 -2 30 40"},
        {"clip(v, 15, high=35)", "15 20 30 35"}, {"max(v, 25, [0, 26, 0, 0])", "25 26 30 40"});
}

TEST(indexes_and_slices_are_pythons) {
    CHECK_CASES({"[v[0], v[-1], v[k], v[-k], v[-4*k]]", "10 40 20 40 10"}, {"v[1:3]", "20 30"},
                {"v[-3:]", "20 30 40"}, {"v[:-2]", "10 20"}, {"v[-9:9]", "10 20 30 40"},
                {"v[::-1]", "40 30 20 10"}, {"v[1::2]", "20 40"}, {"v[9:0:-2]", "40 20"},
                {"v[2:-9:-1]", "30 20 10"}, {"[len(v[3:1]), sum(v[4:]), prod([])]", "0 0 1"},
                {"A[k]", "4 5 6"}, {"A[:, k]", "2 5"}, {"A[k, 1:]", "5 6"},
                {"[A[k, 2*k], A[k][0], A[-k, -2*k], A[0, k]]", "6 4 5 2"},
                {"A[:, ::2]", "1 3; 4 6;"}, {"v[[3*k, 0, 0]]", "40 10 10"},
                {"A[[k, 0]]", "4 5 6; 1 2 3;"}, {"[5, 6, 7][k > 0]", "6"},
                {"[[1, 2], [3, 4]][k, k - 1]", "3"});
}

TEST(a_random_index_out_of_range_fails) {
    const char *invalid_texts[] = {"v[4*k]",        "v[-5*k]",          "v[k/2]",
                                   "A[2*k, 0]",     "A[0*k, 3*k]",      "A[k, -4*k]",
                                   "A[k/3, k - 1]", "v[4*k] = 0; v[0]", "A[0, -4*k] = 0; A[0, 1]"};
    for (size_t i = 0; i < G_N_ELEMENTS(invalid_texts); i++)
        check_case(preludes[1], (ValueCase){invalid_texts[i], "nan"});
}

TEST(elements_are_assigned) {
    CHECK_CASES({"v[k] = 5; v[-k] = 6; v", "10 5 30 6"}, {"w = v; w[0] = 0; [v[0], w[0]]", "10 0"},
                {"v[1:] = v[:-1]; v", "10 10 20 30"}, {"v[::2] = 0; v", "0 20 0 40"},
                {"A[k] = [7, 8, 9]; A[:, 0] = [0, -1]; A", "0 2 3; -1 8 9;"},
                {"A[k, 2*k] = 0; A[0, k] = 9; A", "1 9 3; 4 5 0;"}, {"v = v[2:]; v", "30 40"},
                {"v[k] += 1; v *= 2; k -= 3 - 1; k ^= 2; v / k", "20 42 60 80"});
}

TEST(reductions_take_axes) {
    CHECK_CASES({"[sum(A), prod(A), mean(A), min(A), max(A), len(A)]", "21 720 3.5 1 6 2"},
                {"sum(A, axis=0)", "5 7 9"}, {"mean(A, axis=1)", "2 5"}, {"max(A, axis=-1)", "3 6"},
                {"min(A, axis=-2)", "1 2 3"}, {"norm(k * [[3, 4], [5, 12]], axis=1)", "5 13"},
                {"cumsum(A)", "1 3 6 10 15 21"}, {"cumsum(A, axis=0)", "1 2 3; 5 7 9;"},
                {"cumprod(A, axis=1)", "1 2 6; 4 20 120;"}, {"diff(v^2)", "300 500 700"},
                {"diff(A^2)", "3 5; 9 11;"}, {"diff(A, axis=0)", "3 3 3;"},
                {"mean(ones(49) * k) == 1", "1"},
                {"logsumexp(log(A), axis=0) - log([5, 7, 9])", "0 0 0"},
                {"logsumexp(k * [[1e3, 1e3], [-1e3, -1e3]], axis=1) - log(2)", "1000 -1000"},
                {"logsumexp(k * [[-inf, 0], [-inf, -inf], [inf, 0]], axis=1)", "0 -inf inf"});
}

TEST(matrices_multiply) {
    CHECK_CASES(
        {"A @ [1, 0, 2]", "7 16"}, {"[1, 2] @ A", "9 12 15"}, {"v @ v", "3000"},
        {"A @ transpose(A)", "14 32; 32 77;"}, {"dot([[0, 1], [2, 0]], A)", "4 5 6; 2 4 6;"},
        {"[arange(9), ones(9)] @ transpose(k * [arange(9), 2 * ones(9)])", "204 72; 36 18;"},
        {"cholesky(k * [[4, 2], [2, 10]])", "2 0; 1 3;"}, {"linspace(k, 2, 3)", "1 1.5 2"},
        {"linspace(3, 9, num=1)", "3"}, {"arange(3)", "0 1 2"},
        {"sum(abs(transpose([arange(50)]) - k * arange(50)))", "41650"},
        {"arange(1, 0, -0.25)", "1 0.75 0.5 0.25"}, {"linspace(0, 0.3, 50)[-1] == 0.3", "1"});
}

TEST(loops_and_functions_follow_python) {
    CHECK_CASES({"s = 0; for i in range(4) { s = s + i * v[i] }; s", "200"},
                {"s = k; for i in range(5, 0, -2) { s = 10*s + i }; s", "1531"},
                {"s = 0; for i in range(3) { for j in range(i, 3) { s += k } } s", "6"},
                {"for i in range(3, 3) { k = 7 }; k", "1"},
                {"for r in A { A = 0; k += r[2] }; k", "10"},
                {"def f(a, b) = a - b\n[f(5, k), f(b=5, a=k), f(f(9, k), 2)]", "4 -4 6"},
                {"def g(x) = x + k; def f(k) = g(2 * k); f(10)", "21"},
                {"def f() = k; k = k + 1; f()", "2"}, {"def exp(v) = 2 * v; exp([k, 2])", "2 4"});
}

TEST(branches_and_jumps_follow_python) {
    CHECK_CASES(
        {"if k > 1 { y = 1 } else if k == 1 { y = 2 } else { y = 3 }; y", "2"},
        {"if k > 1 {\n y = 1\n}\nelse\n{\n y = 3\n}\ny", "3"},
        {"if (k) { v[1] = 0 }; v", "10 0 30 40"},
        {"y = 5; if k < 0 { y = log(-k); v[4 * k] = 1 }; [y, sum(v)]", "5 100"},
        {"y = 5; if sqrt(-k) > 0 { y = 6 }; y", "nan"},
        {"for i in range(4) { if v[i] > 25 { break } }; i", "2"},
        {"for i in range(1000) { if i * k > 25 { break } }; i", "26"},
        {"s = 0; for i in range(100) { if i % (2 * k) { continue }; s += i }; s", "2450"},
        {"for i in range(100) { if i % (7 * k) == 3 { last = i } }; last", "94"},
        {"s = 0; for i in range(100) { if i > 0 { s += previous }; previous = i * k }; s", "4851"},
        {"s = 0; for i in range(100) { if i >= 4 * k { break }; s += v[i] }; s", "100"},
        {"s = 0; for i in range(50) { for j in range(50) { if j > i * k { break }; s += 1 } }; s",
         "1275"},
        {"break = 2; continue = 3; for i in range(9) { k += break; break }; k + continue", "6"});
}

TEST(function_bodies_have_local_variables) {
    CHECK_CASES(
        {"def f(s, k) { d = s - k; return max(d, 0) }; d = 7; [f(v[0], k), d]", "9 7"},
        {"def f(x) { if x < 0 { return -1 } else { return sqrt(x) } }; [f(-k), f(4 * k)]", "-1 2"},
        {"def f(w) { w[0] = 0; return w }; f(v) + v", "10 40 60 80"},
        {"def root(x) { for i in range(99) { if i^2 >= x { return i } }; return -1 }\n"
         "[root(50 * k), root(1e4 * k)]",
         "8 -1"},
        {"def f(x) { for i in range(20) { for j in range(20) { if i * j == x { return [i, j] } } "
         "}\n"
         "return [0, 0] }; f(77 * k)",
         "7 11"},
        {"def sort(x) = -x; median = 2; sort(median * k)", "-2"});
}

TEST(loops_keep_constants_and_changing_shapes) {
    CHECK_CASES(
        {"n = 0; for i in range(20) { n += i }; len(zeros(n))", "190"},
        {"w = arange(5000); [sum(w), max(w), cumsum(w)[9], cummin(-w)[7]]", "12497500 4999 45 -7"},
        {"s = 0; for i in range(20) { s = s + v }; s", "200 400 600 800"},
        {"w = k * arange(30); s = 0; for t in range(30) { s += sum(w[0:t]) }; s", "4060"},
        {"w = k * arange(30); s = 0; for t in range(28) { s += sum(w[t:t + 3]) }; s", "1218"},
        {"s = 0; for i in range(40) { for j in range(i) { s += k } }; s", "780"},
        {"s = 0; for x in k * arange(1000) { s += x }; [s, x]", "499500 999"},
        {"s = 0; for r in k * ones(20, 2000) { s += sum(r) }; s", "40000"},
        {"w = k * arange(20); s = 0; for i in range(-20, 20) { s += w[i] }; s", "380"},
        {"w = k * arange(20); for i in range(20) { k += where(i < 19, w[i + 1], 0) }; k", "191"});
}

TEST(tables_follow_numpy) {
    CHECK_CASES(
        {"interp(k * [-5, 0, 0.5, 1, 2, 3, 7, 9, inf], [0, 1, 3, 7], v)",
         "10 10 15 20 25 30 40 40 40"},
        {"interp(k * [-inf, 0, 5, 10, 28, 30, 31], [0, 10, 20, 30], v)", "10 10 15 20 38 40 40"},
        {"interp([5, 15, 45], v, [0, 1, 2, 3])", "0 0.5 3"}, {"interp(k, [3], [7])", "7"},
        {"interp(k * [0.5, 1, 1.5], [0, 1, 1, 2], v)", "15 30 35"},
        {"interp(sqrt(-k), v, v)", "nan"},
        {"interp(k * 777.25, arange(2000), arange(2000)^2)", "604117.75"},
        {"interp2(k * [0, 0.5, 1, 9], [0, 2, 3, -9], [0, 1], [0, 1, 3], A)", "1 4 6 4"},
        {"searchsorted([1, 2, 2, 3], k * [0, 1, 2, 2.5, 4])", "0 0 1 3 4"},
        {"searchsorted(v, [10, 35, 40], side=\"right\")", "1 3 4"});
    check_case(preludes[1], (ValueCase){"interp(15, v[::-1], v)", "nan"});
}

TEST(order_statistics_follow_numpy) {
    CHECK_CASES(
        {"sort(k * [3, 1, 2, 1])", "1 1 2 3"}, {"argsort(k * [3, 1, 2, 1])", "1 3 2 0"},
        {"sort(-A)", "-3 -2 -1; -6 -5 -4;"}, {"sort(-A, axis=0)", "-4 -5 -6; -1 -2 -3;"},
        {"[argmin(k * [3, 1, 1]), argmax(k * [3, 3, 1]), argmax(A), argmin([k])]", "1 0 5 0"},
        {"argmax(A, axis=0)", "1 1 1"}, {"[median(v), median(v[1:]), median(A)]", "25 30 3.5"},
        {"median(A, axis=1)", "2 5"}, {"cummin(k * [3, 4, 1, 2])", "3 3 1 1"},
        {"cummax(-A, axis=0)", "-1 -2 -3; -1 -2 -3;"}, {"sort(k)[0]", "1"},
        {"w = [1, sqrt(-k), 2]; [sort(w)[0], argmin(w), median(w), cummax(w)[2]]",
         "nan nan nan nan"});
}

// M[i, j] = 1100 i + j
TEST(long_matrices_follow_numpy) {
#define M "M = 1100 * transpose([k * arange(40)]) + arange(1100)\n"
    CHECK_CASES(
        {M "[sum(M), sum(M, axis=0)[7], mean(M, axis=1)[2], max(M[:, 5])]",
         "967978000 858280 2749.5 42905"},
        {M "[cumsum(M)[1100], cumsum(M, axis=0)[2, 1], cumsum(M, axis=1)[1, 1]]",
         "605550 3303 2201"},
        {M "C = cumsum(M, axis=1); [sum(C - cummin(C, axis=1)), max(C, axis=1)[3], sum(C[2, 1:]), "
           "sum(cummax(M, axis=0))]",
         "527491426000 4234450 1554040950 967978000"},
        {M "c = cumsum(M[0]); s = 0; for t in range(50) { s += c[t] + cumsum(t * M[1])[t] }; s",
         "46606350"},
        {M "[sum(diff(M)), sum(diff(M, axis=0)), argmax(-abs(M - 7777))]", "43960 47190000 7777"},
        {M "[sort(-M)[1, 0], sort(-M, axis=0)[0, 1], median(M, axis=0)[3]]", "-2199 -42901 21453"},
        {M "[(M @ ones(1100))[1], (ones(40) @ M)[7], (M[:4] @ transpose(M))[0, 1]]",
         "1814450 858280 1107956850"},
        {M "M[3] = M[2] + 1; M[:, 0] = -1; [M[3, 5], M[39, 0], M[k, -k]]", "2206 -1 2199"},
        {M "[sum([M[0], M[1]]), sum(M[:, :2], axis=1)[39], logsumexp(0 * M) - log(44000)]",
         "2418900 85801 0"},
        {M "[norm(M[0] > 75), sum(transpose(M)[:, :8], axis=1)[1], M[[1, k + 1]][1, 4]]",
         "32 30808 2204"});
#undef M
}

TEST(linear_systems_are_solved) {
    CHECK_CASES(
        {"solve(k * [[0, 2], [4, 1]], [6, 11])", "2 3"}, {"solve([[2, 1], [1, 3]], v[:2])", "2 6"},
        {"solve(k * [[0, 0, 1], [0, 2, 0], [4, 0, 0]], [4, 4, 4])", "1 2 4"},
        {"solve(k * [[1, 1], [0, 2]], A)", "-1 -0.5 0; 2 2.5 3;"}, {"solve(2 * k, 3)", "1.5"},
        {"solve([[1e-20, 0], [0, 1e20]] * k, [1e-20, 2e20])", "1 2"},
        {"n = arange(30); B = k * sin(transpose([n]) * n + n + 1)\n"
         "max(abs(solve(B, B @ n) - n)) < 1e-9",
         "1"});
    check_case(preludes[1], (ValueCase){"solve(k * [[1, 2], [2, 4]], [1, 1])[0]", "nan"});
}

// The closed forms are 1 - exp(-x) (1 + x), x^2 and 1/2 + atan(x) / pi.
TEST(distribution_functions_match_closed_forms) {
    CHECK_CASES({"[gamma_cdf(k, 2), beta_cdf(u, 2 * k, 1), student_t_cdf(k, df=1)]",
                 "0.26424111765711533 0.0625 0.75"});
}

TEST(inputs_take_coordinates_in_order) {
    static const ValueCase cases[] = {
        {"a ~ uniform(0, 8); b[2] ~ uniform(high=[4, 8], low=a); [a, b[0], b[1]]", "2 3 6.5"},
        {"for i in range(3) { e ~ uniform(0, 1); v[i] = e }; v", "0.25 0.5 0.75 40"},
        {"B[2, 3] ~ uniform(0, 8); B", "2 4 6; 1 3 5;"},
        {"x ~ uniform(0, 4, u=1 - u); y ~ uniform(0, 1); [x, y]", "3 0.25"},
        {"x[2] ~ exponential(rate=1, u=-expm1([-1, -2] * k)); x", "1 2"},
        {"if 0 { a ~ normal(0, -1) }; if k < 0 { b ~ uniform(0, 1) }; c ~ uniform(0, 1); c",
         "0.75"},
        {"for i in range(3) { a ~ uniform(0, 1); break }; c ~ uniform(0, 1); [a, c]", "0.25 0.125"},
        {"def draw() { a ~ uniform(0, 1); return a }; [draw(), draw()]", "0.25 0.5"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        check_case(preludes[1], cases[i]);
}

TEST(nan_never_becomes_a_number) {
    CHECK_CASES({"n = sqrt(-k); [n < 1, n == n, n != 1, not n, 0 and n, 1 or n, n^0, 0 * n]",
                 "nan nan nan nan nan nan nan nan"},
                {"n = sqrt(-k); [min(n, 1), max([1, n]), clip(n, 0, 1), where(n, 1, 1), sign(n)]",
                 "nan nan nan nan nan"},
                {"n = sqrt(-k); [where(k, 2, n), where(k - 1, n, 3), [n, 4][k], logsumexp([1, n])]",
                 "2 3 4 nan"},
                {"for i in range(4) { v[i] = where(i < 3, v[i + 1], k) }; v", "20 30 40 1"});
}

TEST(elementary_functions_match_libm) {
    const double x = 0.25;
    const struct {
        const char *text;
        double expected;
    } calls[] = {
#define LIBM(name) {#name "(u)", name(x)}
        LIBM(floor),
        LIBM(ceil),
        LIBM(sqrt),
        LIBM(cbrt),
        LIBM(exp),
        LIBM(expm1),
        LIBM(log),
        LIBM(log1p),
        LIBM(log2),
        LIBM(log10),
        LIBM(sin),
        LIBM(cos),
        LIBM(tan),
        LIBM(asin),
        LIBM(acos),
        LIBM(atan),
        LIBM(sinh),
        LIBM(cosh),
        LIBM(tanh),
        LIBM(erf),
        LIBM(erfc),
        LIBM(lgamma),
        {"abs(-u)", x},
        {"sign(-u)", -1},
        {"round(10 * u) + round(3 * u)", 3},
        {"atan2(u, -1)", atan2(x, -1)},
        {"hypot(u, 2)", hypot(x, 2)},
        {"softplus(u)", log1p(exp(x))},
        {"normal_pdf(u)", exp(-x * x / 2) / sqrt(2 * M_PI)},
        {"normal_cdf(u)", erfc(-x / M_SQRT2) / 2},
        {"normal_quantile(u)", -0.6744897501960817},
        {"pi", M_PI},
    };
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(calls); i++) {
        char expected[G_ASCII_DTOSTR_BUF_SIZE];
        g_ascii_dtostr(expected, sizeof expected, calls[i / 2].expected);
        check_case(preludes[i % 2], (ValueCase){calls[i / 2].text, expected});
    }
}

TEST(manual_examples_evaluate) {
    g_autofree char *page = nullptr;
    assert_true(g_file_get_contents(SOURCE_ROOT "/docs/language.md", &page, nullptr, nullptr));
    g_auto(GStrv) parts = g_strsplit(page, "```", -1);
    assert_true(g_strv_length(parts) > 2);
    for (size_t i = 1; i < g_strv_length(parts); i += 2) {
        g_autoptr(Model) model = compile_text(parts[i]);
        g_autofree double *point = g_new(double, model_get_info(model)->dimension);
        for (size_t k = 0; k < model_get_info(model)->dimension; k++)
            point[k] = 0.75;
        g_autofree double *values = evaluate_outputs(model, point);
        assert_true(isfinite(values[0]) && values[0] > 0);
    }
}

TEST_MAIN(cmocka_unit_test(branches_and_jumps_follow_python),
          cmocka_unit_test(function_bodies_have_local_variables),
          cmocka_unit_test(loops_keep_constants_and_changing_shapes),
          cmocka_unit_test(tables_follow_numpy), cmocka_unit_test(order_statistics_follow_numpy),
          cmocka_unit_test(long_matrices_follow_numpy), cmocka_unit_test(linear_systems_are_solved),
          cmocka_unit_test(distribution_functions_match_closed_forms),
          cmocka_unit_test(manual_examples_evaluate), cmocka_unit_test(operators_follow_python),
          cmocka_unit_test(whitespace_is_ignored), cmocka_unit_test(shapes_broadcast),
          cmocka_unit_test(indexes_and_slices_are_pythons),
          cmocka_unit_test(a_random_index_out_of_range_fails),
          cmocka_unit_test(elements_are_assigned), cmocka_unit_test(reductions_take_axes),
          cmocka_unit_test(matrices_multiply), cmocka_unit_test(loops_and_functions_follow_python),
          cmocka_unit_test(inputs_take_coordinates_in_order),
          cmocka_unit_test(nan_never_becomes_a_number),
          cmocka_unit_test(elementary_functions_match_libm))
