// Each invalid model is rejected at the right line and column, with a message that gives the fix.
#include "unit/language/models.h"

typedef struct {
    const char *text; // with '$' before the character that the caret must point at
    const char *message;
} InvalidModel;

static void check_error(InvalidModel invalid) {
    g_autoptr(GString) text = g_string_new("x ~ normal(0, 1); v[3] ~ uniform(0, 1); A = [v, v]\n");
    g_string_append(text, invalid.text);
    const char *marker = strchr(text->str, '$');
    int line = 1, column = 1;
    for (const char *position = text->str; position < marker;
         position = g_utf8_next_char(position)) {
        line += *position == '\n';
        column = *position == '\n' ? 1 : column + 1;
    }
    g_string_erase(text, marker - text->str, 1);
    Error error = get_text_error(text->str);
    if (error.code != ERROR_MODEL || !strstr(error.detail, invalid.message) || error.line != line ||
        error.column != column)
        fail_msg("%s\ngave, at %d:%d, %s", invalid.text, error.line, error.column, error.detail);
}

#define CHECK_ERRORS(...)                                                                          \
    static const InvalidModel cases[] = {__VA_ARGS__};                                             \
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)                                               \
    check_error(cases[i])

TEST(syntax_errors_are_located) {
    CHECK_ERRORS({"x +$\n\n", "Expected a value"}, {"exp$(x + 1", "never closed"},
                 {"y = (x + 1\n$z = 2", "close the '(' on line 2"}, {"x$)", "found ')'"},
                 {"for i in range(2) ${\nx = x", "never closed"}, {"$2x", "as in 2*x"},
                 {"$1_000", "not a number"}, {"$0x10", "not a number"}, {"$1.2.3", "not a number"},
                 {"$1e999", "too large"}, {"2 $(x + 1)", "operator missing"},
                 {"y = 0$,5", "decimals with a point"},
                 {"w ~ brownian(1, $\"pca)", "closing quote"}, {"$x + 1 = 2", "Write '=='"},
                 {"where(x + 1 $= 2, 1, 0)", "Write '=='"},
                 {"y ~ $2 * normal(0, 1)", "one distribution"}, {"A$[0, 0, 0]", "two for a matrix"},
                 {"clip(x, low=0, $1)", "needs its name"}, {"def f(a, $a) = a", "Two parameters"},
                 {"x + $\"a\"", "not a string"}, {"$y = x", "must end with"});
}

TEST(unused_lines_are_rejected) {
    CHECK_ERRORS({"y = x\n$+ 1", "operator at its end"}, {"y = x\n  $- 1", "operator at its end"},
                 {"x\n$- 1", "operator at its end"}, {"y = x\n  $* 2", "operator at its end"},
                 {"$x^2\nx", "never used"}, {"for i in range(2) { $x + i }", "never used"});
}

TEST(ambiguous_notation_is_rejected) {
    CHECK_ERRORS(
        {"x * 5$% + 20", "percent"}, {"x * 5$%+20", "percent"}, {"x * 5 $% - 20", "percent"},
        {"x * 5$%-1", "percent"}, {"x * 2.5$% * 3", "percent"}, {"y = 5$%\nx", "percent"},
        {"x * (1 + 5$%)", "percent"}, {"5$% x", "percent"}, {"2 * x$% + 1", "percent"},
        {"max(x - 1$,000, 0)", "thousands"}, {"max(x-1$,500,0)", "thousands"},
        {"max(0, x - 1$,500)", "thousands"}, {"min(x, 2$,500,500)", "thousands"},
        {"max(x - 1$,5, 0)", "decimal point"}, {"max(x-0$,5,0)", "decimal point"},
        {"[1$,500, 2,500]", "thousands"}, {"[0$,5, 1,5]", "decimal point"},
        {"y ~ normal(0$,05)", "decimal point"}, {"y[1$,000] ~ normal(0, 1)", "thousands"},
        {"for i in range(10$,000) { }", "thousands"}, {"arange(1, 2$,500)", "thousands"},
        {"[1 $-2]", "comma before"}, {"[1, 2\n$-3, 4]", "comma before"}, {"x $=+ 1; x", "'+='"},
        {"x $=- 1; x", "'-='"}, {"x$++\nx", "x += 1"}, {"100 $+- 5", "normal(100, 5)"},
        {"(1 + x)$^1/12", "x^(1/n)"}, {"x == 1 $or 2", "x == a or x == b"},
        {"y = x\n$- v[0]", "operator at its end"}, {"y = x\n$-v[0]", "operator at its end"},
        {"v[0] = 1\n$- x", "operator at its end"}, {"def f(a) = a\n$- x", "operator at its end"},
        {"y ~ normal(0, 1)\n$- 3", "operator at its end"},
        {"for i in range(2) { y = x\n$- 1 }", "operator at its end"});
    Error error = get_source_error(
        (ModelSource){"a = 1; y = 2\n-a * y", .output_count = 1, .outputs = (const char *[]){"y"}},
        DEFAULT_LIMITS);
    assert_contains(error.detail, "operator at its end");
}

TEST(unambiguous_notation_is_accepted) {
    static const char *const texts[] = {"x % 2",
                                        "x%2",
                                        "7%2 + 7 % -2 + 7%x + 7%(x) + x%-2",
                                        "x %\n 2",
                                        "max(x,100)",
                                        "max(x-1,0)",
                                        "max(1,2,3)",
                                        "max(x, 1, 500)",
                                        "clip(x, 0,100)",
                                        "[100,200,300]",
                                        "[1,2,3, 4,5,6]",
                                        "[100,200,\n 300,400]",
                                        "[1,2, 3]",
                                        "[0.5,100, 2]",
                                        "[01,02,03]",
                                        "[[1,0], [0,1]]",
                                        "linspace(1,100, 50)",
                                        "arange(1,100, 2)",
                                        "y ~ uniform(1,500); y",
                                        "[x - 1, x-1, -x, 2 * -x, abs(x -1)]",
                                        "y =-1; y--x",
                                        "x^1/1 + x^2/2",
                                        "x == 1 or x",
                                        "y = 2 * x\n-y",
                                        "y = 2 * x\n- y",
                                        "y ~ normal(0, 1)\n-x",
                                        "def f(a) = a\n-f(x)",
                                        "y = 1\n(-x)",
                                        "break = 1; continue = 2; break + continue"};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_autofree char *text = g_strconcat("x ~ normal(0, 1)\n", texts[i], nullptr);
        model_free(compile_text(text));
    }
}

TEST(foreign_syntax_gets_a_hint) {
    CHECK_ERRORS(
        {"y $<- 2 * x\ny", "Write '='"}, {"x$<-1", "x < -1"}, {"$np.exp(x)", "'exp' without"},
        {"$scipy.special.erf(x)", "'erf' without"}, {"$v.sum()", "sum(v)"},
        {"$A.T", "transpose(A)"}, {"A$'", "transpose(A)"}, {"$my.rate = 1", "my_rate"},
        {"x > 0 $&& x < 1", "'and'"}, {"x $| x", "'or'"}, {"$!x", "'not'"}, {"x $~= 1", "'!='"},
        {"v $.* v", "Write '*'"}, {"v$.^2", "Write '^'"}, {"A $%*% v", "'@'"}, {"x $// 2", "floor"},
        {"$% note", "'#'"}, {"if (x > 0) $1 else 0", "where("}, {"1 $if x else 0", "where("},
        {"x $? 1 : 0", "where("}, {"$while x < 1 {}", "range(n)"}, {"$return x", "last line"},
        {"for i in 1$:3 { }", "range(n)"}, {"for $(i in 1:3) { }", "range(n)"},
        {"for i in range(3)$:", "{ ... }"}, {"sum(1$:3)", "arange(1, n + 1)"},
        {"v[$3]", "start at 0"}, {"$v(1)", "v[i]"}, {"v[$end]", "v[-1]"}, {"A[$, 1]", "A[:, j]"},
        {"[1 $2]", "comma"}, {"[1, 2$; 3, 4]", "[[1, 2], [3, 4]]"}, {"$c(1, 2)", "[1, 2, 3]"},
        {"v[$v > 0]", "where("}, {"m = [1, 2, 3] > 1; v[$m]", "where("}, {"$f(a) = a", "def f(x)"},
        {"def f(a)$: a", "def f(a, b) = "}, {"$ln(x)", "log(x)"},
        {"y = $normal(0, 1)", "x ~ normal"}, {"y ~ $rnorm(1)", "normal(mean, sd)"},
        {"sum(x, $0)", "axis=0"}, {"[i $for i in v]", "whole vectors"}, {"$TRUE", "1 for true"},
        {"for i in range(3) { y[$i] ~ normal(0, 1) }", "y[i] = e"},
        {"y = zeros(3); for i in range(1, 3) { y[$i] ~ normal(0, 1) }", "y[i] = e"});
}

TEST(typographic_characters_are_named) {
    CHECK_ERRORS({"σ = 1 $\u2212 x", "typographic minus"}, {"1 $\u2013 x", "dash"},
                 {"w[2] ~ brownian(1, construction=$\u201cpca\u201d)", "typographic quote"},
                 {"w[2] ~ brownian(1, construction=\"pca$\u201d)", "typographic quote"},
                 {"x$\u00a0+ 1", "no-break space"}, {"x$\u200b", "U+200B"},
                 {"x$\u2009+ 1", "space"}, {"2 $\u00d7 x", "write '*'"}, {"x$\u00b2", "x^2"},
                 {"x$\u02c62", "'^'"}, {"x $\u2264 1", "'<='"}, {"$\ufeffx", "byte order mark"},
                 {"x$\x01", "U+0001"}, {"exp$\uff08x)", "full-width"}, {"x + $\xe9", "UTF-8"});
}

TEST(semantic_errors_are_located) {
    CHECK_ERRORS(
        {"v $+ [1, 2]", "a vector of 3 and a vector of 2"}, {"A $@ A", "3 and 2"},
        {"v$[0, 0]", "need a matrix"}, {"v[$-4]", "out of range"}, {"v[$0.5]", "whole"},
        {"where(x > 0, v[$3], 0)", "out of range"}, {"v[:$x]", "known before the run"},
        {"v[::$0]", "not be 0"}, {"v[:2] = $v", "does not fit"}, {"$w[0] = 1", "zeros(n)"},
        {"[1, $v]", "first item"}, {"[$A]", "numbers or rows"}, {"zeros($-1)", "negative"},
        {"for i in range($2.5) { }", "whole number"}, {"for i in range($x) { }", "random"},
        {"for i in range(4) { x = v[$i] }", "When i is 3"}, {"sum(A, axis=$2)", "no axis 2"},
        {"$mean(v[:0])", "at least one"}, {"log(x, $2)", "Write log(x)"}, {"$atan2(x)", "missing"},
        {"$max()", "missing"}, {"exp(x, $x=1)", "twice"}, {"$exp", "is a function"},
        {"def f(a) = $f(a)\nf(1)", "calls itself"}, {"def f(a) = a[$5]\nf(v)", "f on line 3"},
        {"def g(b) = $a\ndef f(a) = g(1)\nf(1)", "Unknown name"}, {"v$[:0]", "no elements"},
        {"y ~ $normal(0, -1)", "sd must not be negative"}, {"y ~ $normal(v, 1)", "[3]"},
        {"y ~ normal(0, 1, u=$v)", "x[n]"}, {"y ~ $exponential(2)", "rate="},
        {"$cholesky([[1, 2], [2, 1]])", "positive semi-definite"}, {"$cholesky(A)", "square"});
}

TEST(control_flow_errors_are_located) {
    CHECK_ERRORS(
        {"if $v > 0 { x = 1 }", "one number"}, {"if x $= 0 { x = 1 }", "'=='"},
        {"if x > 0$: x = 1", "{ ... }"}, {"if x > 0 { x = 1 } $elif x < 0 { x = 2 }", "else if"},
        {"x = 1\n$else { x = 2 }", "must follow"}, {"y = $if x > 0 { 1 } else { 0 }", "where("},
        {"if x > 0 { $1 } else { 0 }", "never used"}, {"if x > 0 { $break }", "inside a loop"},
        {"$break", "inside a loop"}, {"$while x < 1 { x += 1 }", "{ break }"},
        {"if x > 0 { y = v } else { y = 0 }; $y", "same shape"},
        {"if 0 { y = 1 }; $y", "on line 2 has not run"},
        {"def $f(a) { if a > 0 { return 1 } }", "without a value"},
        {"def f(a) { $a + 1 }", "'return' before"},
        {"def f(a) { $x += a; return x }; f(1)", "local"},
        {"def f(a) { $v[0] = a; return v }; f(1)", "local"},
        {"def $f(a) { if a > 0 { return v }; return 0 }; f(x)", "different shapes"},
        {"def f(a) { $def g(b) = b; return a }", "another function"},
        {"if x > 0 { $def g(b) = b }", "an 'if'"},
        {"def f(a) { if a > 0 { return $f(a - 1) }; return 0 }; f(x)", "calls itself"},
        {"for i in range(3) { def f(a) { $break; return a } }", "inside a loop"},
        {"for i in range($floor(x)) { }", "{ break }"},
        {"w = zeros(50); for i in range(50) { x += w[$i + 1] }", "When i is 49"},
        {"w = zeros(50); for i in range(100) { x += w[$floor(i / 1.5)] }", "When i is 75"},
        {"w = zeros(1e6); for i in range(1e6) { x += w[$i + 1] }", "a length of 1000000"},
        {"for i in range(3e6) { x += $y }", "Unknown name 'y'"},
        {"y[5000] ~ $normal(0, arange(5000) - 1)", "sd must not be negative"});
}

TEST(builtin_arguments_are_checked) {
    CHECK_ERRORS({"interp(x, $[0, 2, 1], v)", "element 1 is 2 and element 2 is 1"},
                 {"interp(x, [0, 1], $v)", "a vector of 2"},
                 {"interp(x, $A, A)", "must be a vector"},
                 {"interp2(x, x, [0, 1, 2], [0, 1], $A)", "a 3-by-2 matrix"},
                 {"searchsorted(v, x, side=$\"up\")", "\"left\" or"}, {"$solve(A, v)", "square"},
                 {"solve([[1, 0], [0, 1]], $v)", "a vector of 2"},
                 {"$solve([[1, 2, 3], [4, 5, 6], [7, 8, 9]], v)", "singular"},
                 {"$median(v[:0])", "at least one"}, {"sort(A, $0)", "axis=0"},
                 {"gamma_cdf(x, $-1)", "shape must be positive"}, {"$approx(x)", "interp("});
}

TEST(similar_names_are_suggested) {
    static const char *const cases[][2] = {
        {"sigma = 1; sigam", "sigma"},
        {"sqr(2)", "sqrt"},
        {"def payoff(x) = x; payof(1)", "payoff"},
        {"x ~ Normal(0, 1); x", "normal"},
        {"x ~ unifrom(0, 1); x", "uniform"},
        {"x ~ normal(mena=0, sd=1); x", "mean"},
        {"sum([1], axes=0)", "axis"},
        {"def f(rate) = rate; f(rte=1)", "rate"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        Error error = get_text_error(cases[i][0]);
        assert_int_equal(error.suggestion_count, 1);
        assert_string_equal(error.suggestions[0].name, cases[i][1]);
    }
}

TEST(the_excerpt_has_a_caret) {
    Error error = get_text_error("\ufeffx = 1\r\n\tσ = x + y # note\r\nσ");
    assert_string_equal(error.field, "model");
    assert_string_equal(error.excerpt, " σ = x + y # note\n         ^");
    assert_int_equal(error.line, 2);
    assert_int_equal(get_text_error("\ufeffy").column, 1);
    assert_contains(get_text_error(" # nothing\n").detail, "empty");

    g_autofree char *spaces = g_strnfill(5000, ' ');
    g_autofree char *text = g_strconcat("1 +", spaces, "y", spaces, "+ 1", nullptr);
    error = get_text_error(text);
    assert_int_equal(error.column, 5004);
    const char *caret_line = strchr(error.excerpt, '\n') + 1;
    assert_int_equal(error.excerpt[strchr(caret_line, '^') - caret_line], 'y');
}

// Any text either compiles, or is rejected with a location inside it.
TEST(mutated_models_never_crash) {
    static const char *const pieces[] = {
        "(",     ")",     "[",     "]",  "{",     "}",  ",",   ":",    ";",  "\n", "=",
        "~",     "-",     "@",     "^",  "<",     "0",  "2",   "A",    "v",  "x",  "[]",
        " not ", " for ", " def ", "\"", "axis=", "u=", "inf", "\xe2", "+=", ""};
    static const char seed[] =
        "def f(a, b) = where(a < b < 2, a[::-1], -b)\nv[3] ~ normal(0, sd=[1, 2, 3]); x ~ "
        "poisson(2)\n"
        "A = [v, cumsum(v)]\nfor i in range(1, 3) { A[x, i] += max(f(v, 1)) }\n"
        "sum(A @ linspace(0, 1, 3), axis=0) + diff(zeros(2, 2))[x, :] + A[x][[0, x]]";
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    size_t accepted_count = 0;
    for (int trial = 0; trial < 20000; trial++) {
        g_autoptr(GString) text = g_string_new(seed);
        for (int edits = g_rand_int_range(random, 1, 3); edits > 0; edits--) {
            int position = g_rand_int_range(random, 0, (int)text->len - 2);
            g_string_erase(text, position, g_rand_int_range(random, 0, 3));
            g_string_insert(text, position,
                            pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
        }
        Error error;
        g_autoptr(Model) model =
            model_compile(&(ModelSource){.text = text->str}, &DEFAULT_LIMITS, &error);
        accepted_count += model != nullptr;
        if (!model) {
            assert_in_range(error.line, 1, 7);
            assert_in_range(error.column, 1, text->len + 1);
            assert_true(g_utf8_validate(error.detail, -1, nullptr));
        }
    }
    assert_in_range(accepted_count, 100, 10000);
}

TEST_MAIN(cmocka_unit_test(syntax_errors_are_located), cmocka_unit_test(unused_lines_are_rejected),
          cmocka_unit_test(foreign_syntax_gets_a_hint),
          cmocka_unit_test(ambiguous_notation_is_rejected),
          cmocka_unit_test(unambiguous_notation_is_accepted),
          cmocka_unit_test(typographic_characters_are_named),
          cmocka_unit_test(semantic_errors_are_located),
          cmocka_unit_test(control_flow_errors_are_located),
          cmocka_unit_test(builtin_arguments_are_checked),
          cmocka_unit_test(similar_names_are_suggested), cmocka_unit_test(the_excerpt_has_a_caret),
          cmocka_unit_test(mutated_models_never_crash))
