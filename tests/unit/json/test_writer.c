// The JSON writer: round trips of numbers and strings, and punctuation.
#include <float.h>
#include <stdlib.h>

#include "support/check.h"
#include "json/tree.h"
#include "json/writer.h"

static Json *parse_output(const GString *out) {
    Error error;
    Json *root = json_parse(out->str, out->len, JSON_STRICT, &error);
    if (!root)
        fail_msg("%s", error.detail);
    return root;
}

static void assert_round_trip(double value) {
    g_autoptr(GString) out = g_string_new(nullptr);
    json_write_number(out, nullptr, value);
    g_autoptr(Json) root = parse_output(out);
    double parsed = json_get_number(root), strtod_value = strtod(out->str, nullptr);
    assert_memory_equal(&parsed, &value, sizeof value);
    assert_memory_equal(&strtod_value, &value, sizeof value);
}

TEST(edge_case_doubles_keep_their_bits) {
    const double values[] = {0,           1 - 0x1p-53, 0x1p-53, 0.1 + 0.2, 1e23,         0x1p53 + 2,
                             0x1p53 - 1,  0x1p64,      DBL_MAX, DBL_MIN,   DBL_TRUE_MIN, 2147483648,
                             1e15 + 0.25, 1.0 / 3};
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++) {
        assert_round_trip(values[i]);
        assert_round_trip(-values[i]);
    }
}

TEST(random_doubles_keep_their_bits) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < 30000; i++) {
        uint32_t halves[] = {g_rand_int(random), g_rand_int(random)};
        double value;
        memcpy(&value, halves, sizeof value);
        assert_round_trip(isfinite(value) ? value : 0);
        assert_round_trip(g_rand_double(random));
    }
}

TEST(a_document_has_its_commas_and_nulls) {
    g_autoptr(GString) out = g_string_new(nullptr);
    json_begin_object(out, nullptr);
    json_write_numbers(out, "a", (double[]){0.1, NAN, -INFINITY}, 3);
    json_write_strings(out, "b", (const char *[]){"{", "", nullptr, ":"}, 4);
    json_write_integers(out, "c", (uint64_t[]){0, 9, 10, UINT64_MAX}, 4);
    json_write_array(out, "d", (Array){{2, {2, 1}}, (double[]){1, 2}});
    json_write_time(out, "e", INT64_C(1000000000007));
    json_write_time(out, "f", 0);
    json_end_object(out);
    assert_string_equal(out->str, "{\"a\":[0.1,null,null],\"b\":[\"{\",\"\",null,\":\"],"
                                  "\"c\":[0,9,10,18446744073709551615],\"d\":[[1],[2]],"
                                  "\"e\":\"2001-09-09T01:46:40.007Z\",\"f\":null}");
}

TEST(every_character_reads_back_and_none_is_a_raw_control) {
    g_autoptr(GString) text = g_string_new("\xF0\x9F\x98\x80"), out = g_string_new(nullptr);
    for (gunichar c = 1; c < 0x3000; c++)
        g_string_append_unichar(text, c);
    json_write_string(out, nullptr, text->str);
    g_autoptr(Json) root = parse_output(out);
    assert_string_equal(json_get_string(root), text->str);
    for (const char *c = out->str; *c; c = g_utf8_next_char(c))
        assert_false(g_unichar_iscntrl(g_utf8_get_char(c)));
}

TEST(invalid_utf8_is_replaced) {
    g_autoptr(GString) out = g_string_new(nullptr);
    json_write_string(out, nullptr, "caf\xE9");
    assert_string_equal(out->str, "\"caf\xEF\xBF\xBD\"");
}

TEST(only_a_point_with_too_many_values_is_truncated) {
    g_autofree double *zeros = g_new0(double, MAX_POINT_VALUE_COUNT);
    NamedArray arrays[] = {{"m", {{2, {MAX_POINT_VALUE_COUNT / 2, 2}}, zeros}}, {"s", {{}, zeros}}};
    for (size_t count = 1; count <= 2; count++) {
        g_autoptr(GString) out = g_string_new(nullptr);
        assert_int_equal(json_write_point_values(out, nullptr, arrays, count), count == 2);
        g_autoptr(Json) root = parse_output(out);
        assert_int_equal(json_get_length(root), count);
        assert_int_equal(json_get_length(json_get_member(root, "m")),
                         count == 2 ? TRUNCATED_ARRAY_LENGTH : MAX_POINT_VALUE_COUNT / 2);
    }
}

TEST_MAIN(cmocka_unit_test(only_a_point_with_too_many_values_is_truncated),
          cmocka_unit_test(edge_case_doubles_keep_their_bits),
          cmocka_unit_test(random_doubles_keep_their_bits),
          cmocka_unit_test(a_document_has_its_commas_and_nulls),
          cmocka_unit_test(every_character_reads_back_and_none_is_a_raw_control),
          cmocka_unit_test(invalid_utf8_is_replaced))
