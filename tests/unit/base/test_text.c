// Number formatting, name suggestions and UTF-8 copies.
#include "support/check.h"

#include <stdlib.h>

#include "base/text.h"

TEST(doubles_read_back_to_the_same_bits) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < 100000; i++) {
        double x = ldexp(g_rand_double_range(random, -1, 1), g_rand_int_range(random, -1074, 1024));
        assert_near(strtod(text_number(x).text, nullptr), x, 0);
    }
    assert_string_equal(text_number(0.1).text, "0.1");
    assert_string_equal(text_number(1 - 0x1p-53).text, "0.9999999999999999");
}

TEST(only_similar_names_are_suggested) {
    const char *const known[] = {"budget", "points", "replicates", "x", nullptr};
    assert_string_equal(text_find_similar("bugdet", known), "budget");
    assert_string_equal(text_find_similar("Points", known), "points");
    assert_string_equal(text_find_similar("replicas", known), "replicates");
    assert_null(text_find_similar("colour", known));
    assert_null(text_find_similar("y", known));
}

TEST(truncation_never_splits_a_character) {
    char out[4];
    text_copy(out, "ab\xc3\xa9", sizeof out);
    assert_string_equal(out, "ab");
    text_copy(out, "\xff", sizeof out);
    assert_string_equal(out, "\xef\xbf\xbd");
}

TEST_MAIN(cmocka_unit_test(doubles_read_back_to_the_same_bits),
          cmocka_unit_test(only_similar_names_are_suggested),
          cmocka_unit_test(truncation_never_splits_a_character))
