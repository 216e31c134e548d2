// Strict parsing. cJSON alone misreads or accepts each invalid case, or gives no cause for it.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/check.h"
#include "json/spec_json.h"
#include "json/strictness.h"
#include "json/tree.h"

enum { BODY_BYTES = 8 << 20 };

static Json *parse_valid(const char *text) {
    Error error;
    Json *root = json_parse(text, strlen(text), JSON_STRICT, &error);
    if (!root)
        fail_msg("%s: %s", text, error.detail);
    return root;
}

static Error expect_rejection_of_bytes(const char *text, size_t length) {
    Error error;
    // An exact copy with no NUL after it, so that a sanitizer sees any read past the end.
    g_autofree char *copy = g_memdup2(text, length);
    g_autoptr(Json) root = json_parse(copy, length, JSON_STRICT, &error);
    if (root)
        fail_msg("accepted: %.200s", text);
    assert_true(g_utf8_validate(error.detail, -1, nullptr));
    assert_true(g_utf8_validate(error.excerpt, -1, nullptr));
    return error;
}

static Error expect_rejection(const char *text) {
    return expect_rejection_of_bytes(text, strlen(text));
}

TEST(invalid_json_is_rejected_with_its_cause) {
    static const struct {
        const char *text, *cause;
    } cases[] = {
        {"", "empty"},
        {" \r\n", "empty"},
        {"\xEF\xBB\xBF", "empty"},
        {"{} x", "x has no quotes"},
        {"{}{}", "one too many"},
        {"{} 1", "one too many"},
        {"{}}", "closes nothing"},
        {"{\"a\": 1", "ends before"},
        {"{\"a\": 1]", "missing here"},
        {"{\"a\" 1}", "missing here"},
        {"{\"a\": 1 \"b\": 2}", "missing here"},
        {"{\"a\": 1,}", "trailing comma"},
        {"[1, 2,\n]", "trailing comma"},
        {"\"a\\u0000b\"", "\\u0000"},
        {"\"a\\u12G4b\"", "not an escape"},
        {"\"a\\u12", "not an escape"},
        {"\"C:\\data\"", "not an escape"},
        {"\"a\\", "not an escape"},
        {"\"\\ud800\"", "surrogate"},
        {"\"\\udc00\\ud800\"", "surrogate"},
        {"\"\\ud800\\u0041\"", "surrogate"},
        {"\"caf\xE9\"", "0xE9 is not UTF-8"},
        {"\"\xC0\x80\"", "0xC0 is not UTF-8"},
        {"\"\xED\xA0\x80\"", "0xED is not UTF-8"},
        {"\"a\nb\"", "not closed on its line"},
        {"\"a\tb\"", "raw tab"},
        {"\"a", "never closed"},
        {"[1,\x01 2]", "U+0001"},
        {"[1,\xC2\xA0 2]", "no-break space"},
        {"{'a': 1}", "single quotes"},
        {"{\xE2\x80\x9C"
         "a\xE2\x80\x9D: 1}",
         "typographic quote"},
        {"[\xE2\x88\x92"
         "1]",
         "typographic minus"},
        {"{a: 1}", "a has no quotes"},
        {"[True]", "True has no quotes"},
        {"[nullx]", "nullx has no quotes"},
        {"[1] // one", "no comments"},
        {"```json\n{}\n```", "Markdown"},
        {"[NaN]", "JSON has no NaN"},
        {"[-Infinity]", "JSON has no -Infinity"},
        {"[01]", "01 is not a number"},
        {"[1.]", "1. is not a number"},
        {"[.5]", ".5 is not a number"},
        {"[+1]", "+1 is not a number"},
        {"[1e]", "1e is not a number"},
        {"[0x10]", "0x10 is not a number"},
        {"[1_000]", "1_000 is not a number"},
        {"[-.5]", "-.5 is not a number"},
        {"{\"a\": [1,], \"b\": 2}", "trailing comma"},
        {"[{\"a\": 1,}, 2]", "trailing comma"},
        {"{\"a\": 1, b: 2}", "b has no quotes"},
        {"{\xE2\x80\x9Ckey\": 1}", "typographic quote"},
        {"# a 5\" disk\n{}", "no comments"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        Error error = expect_rejection(cases[i].text);
        assert_contains(error.detail, cases[i].cause);
        assert_int_equal(error.code, ERROR_INVALID_JSON);
    }
}

TEST(a_nul_does_not_end_the_text) {
    static const char after[] = "{\"a\": 1}\0 more", utf16[] = "\xFF\xFE{\0}\0";
    assert_contains(expect_rejection_of_bytes(after, sizeof after - 1).detail, "0x00");
    assert_contains(expect_rejection_of_bytes(utf16, sizeof utf16 - 1).detail, "UTF-16");
}

TEST(only_one_byte_order_mark_is_skipped) {
    json_free(parse_valid("\xEF\xBB\xBF{\r\n}\r\n"));
    assert_contains(expect_rejection("\xEF\xBB\xBF\xEF\xBB\xBF{}").detail, "U+FEFF");
}

TEST(an_error_points_at_its_character) {
    Error error = expect_rejection("{\r\n  \"\xC3\xA9\": tru\r\n}");
    assert_int_equal(error.line, 2);
    assert_int_equal(error.column, 8);
    assert_string_equal(error.excerpt, "  \"\xC3\xA9\": tru\n       ^");
}

TEST(a_duplicate_key_is_rejected_at_any_depth) {
    Error error = expect_rejection("{\"a\": [0, {\"b\": 1, \"c\": 2, \"\\u0062\": 3}]}");
    assert_int_equal(error.code, ERROR_DUPLICATE_FIELD);
    assert_string_equal(error.field, "a[1].b");
    json_free(parse_valid("{\"a\": {\"a\": 1}, \"b\": {\"a\": 1}}"));
}

TEST(lookups_respect_case) {
    g_autoptr(Json) root = parse_valid("{\"Key\": 1, \"key\": 2}");
    assert_near(json_get_number(json_get_member(root, "key")), 2, 0);
    assert_null(json_get_member(root, "KEY"));
}

TEST(escapes_give_their_characters) {
    g_autoptr(Json) root = parse_valid("\"\\ud83d\\ude00\\u00e9\\/\\n\\\\\\\"\"");
    assert_string_equal(json_get_string(root), "\xF0\x9F\x98\x80\xC3\xA9/\n\\\"");
}

TEST(a_long_number_is_not_truncated) {
    g_autofree char *zeros = g_strnfill(70, '0');
    g_autofree char *text = g_strdup_printf("[1%s]", zeros);
    assert_contains(expect_rejection(text).detail, "at most 63 characters");
    g_autofree char *longest = g_strdup_printf("[1%.62s]", zeros);
    g_autoptr(Json) root = parse_valid(longest);
    assert_near(json_get_number(json_get_first(root)), 1e62, 0);
}

static char *make_nested_arrays(size_t depth) {
    g_autofree char *open = g_strnfill(depth, '['), *close = g_strnfill(depth, ']');
    return g_strconcat(open, close, nullptr);
}

TEST(depth_is_limited) {
    g_autofree char *deepest = make_nested_arrays(JSON_MAX_DEPTH),
                    *deeper = make_nested_arrays(JSON_MAX_DEPTH + 1);
    g_autofree char *huge = make_nested_arrays(BODY_BYTES / 2);
    json_free(parse_valid(deepest));
    assert_contains(expect_rejection(deeper).detail, "at most 64 deep");
    assert_contains(expect_rejection(huge).detail, "at most 64 deep");
}

TEST(bare_nan_is_null_on_request) {
    const char *text = "[NaN, -inf, \"nan\", Infinity, 2]";
    g_autoptr(Json) root = json_parse(text, strlen(text), JSON_NAN_IS_NULL, &(Error){});
    g_autoptr(GString) copy = g_string_new(nullptr);
    json_write_value(copy, nullptr, root);
    assert_string_equal(copy->str, "[null,null,\"nan\",null,2]");
}

TEST(a_copy_keeps_every_value) {
    const char *text = "{\"a\":[1000000,-0,0.1,1e999,-1e999,true,null],\"b\":{},\"\":\"\\n\"}";
    g_autoptr(Json) root = parse_valid(text);
    g_autoptr(GString) copy = g_string_new(nullptr);
    json_write_value(copy, nullptr, root);
    assert_string_equal(copy->str, text);
}

// A spec whose one param is a list of `count` items, padded with spaces to the largest body.
static GString *make_largest_body(const char *item, size_t count) {
    GString *text = g_string_new("{\"model\": \"x\", \"method\": \"iid\", \"params\": {\"x\": [");
    for (size_t i = 0; i < count; i++)
        g_string_append(g_string_append(text, i ? "," : ""), item);
    g_string_append(text, "]}}");
    while (text->len < BODY_BYTES)
        g_string_append_c(text, ' ');
    assert_int_equal(text->len, BODY_BYTES);
    return text;
}

static long get_peak_mebibytes() {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss >> 10;
}

// Runs in a child process, which has its own peak. Returns the mebibytes that reading took.
static int measure_read_mebibytes(const GString *text, ErrorCode expected) {
    pid_t child = fork();
    if (child == 0) {
        long before = get_peak_mebibytes();
        Error error = {};
        spec_free(spec_from_json(text->str, text->len, &error));
        _exit(error.code == expected ? (int)MIN(get_peak_mebibytes() - before, 254) : 255);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    assert_int_not_equal(WEXITSTATUS(status), 255);
    return WEXITSTATUS(status);
}

// cJSON alone takes 336 MB for the first of these. Reading the second by index would take hours.
TEST(the_largest_body_takes_bounded_memory) {
    g_autoptr(GString) dense = make_largest_body("0", BODY_BYTES / 2 - 100);
    g_autoptr(GString) numbers = make_largest_body("0.12345", (1 << 20) - 100);
    g_autoptr(GString) texts = make_largest_body("\"a\"", (1 << 20) - 100);
    int for_rejected = measure_read_mebibytes(dense, ERROR_LIMIT_EXCEEDED);
    int for_numbers = measure_read_mebibytes(numbers, ERROR_NONE);
    int for_texts = measure_read_mebibytes(texts, ERROR_INVALID_VALUE),
        max_mebibytes = MAX(for_numbers, for_texts);
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
    assert_in_range(max_mebibytes, 0, 128);
#endif
    assert_true(for_rejected < 16 && for_rejected < max_mebibytes);
}

TEST_MAIN(cmocka_unit_test(the_largest_body_takes_bounded_memory),
          cmocka_unit_test(invalid_json_is_rejected_with_its_cause),
          cmocka_unit_test(a_nul_does_not_end_the_text),
          cmocka_unit_test(only_one_byte_order_mark_is_skipped),
          cmocka_unit_test(an_error_points_at_its_character),
          cmocka_unit_test(a_duplicate_key_is_rejected_at_any_depth),
          cmocka_unit_test(lookups_respect_case), cmocka_unit_test(escapes_give_their_characters),
          cmocka_unit_test(a_long_number_is_not_truncated), cmocka_unit_test(depth_is_limited),
          cmocka_unit_test(bare_nan_is_null_on_request), cmocka_unit_test(a_copy_keeps_every_value))
