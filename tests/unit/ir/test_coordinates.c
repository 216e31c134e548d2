// The coordinate layout, against a list with an entry for every coordinate.
#include "ir/coordinates.h"
#include "support/check.h"

static void append_random_statements(CoordinateLayout *layout, GArray *expected, GRand *random,
                                     int depth) {
    for (int count = g_rand_int_range(random, 0, 4); count > 0; count--) {
        uint32_t first = expected->len, size = g_rand_int_range(random, 0, 4);
        if (depth == 3 || g_rand_boolean(random)) {
            uint32_t input = g_rand_int_range(random, 0, 5);
            assert_int_equal(coordinate_layout_append(layout, input, size), first);
            for (uint32_t i = 0; i < size; i++)
                g_array_append_val(expected, input);
            continue;
        }
        append_random_statements(layout, expected, random, depth + 1);
        if (size == 0) {
            coordinate_layout_truncate(layout, first);
            g_array_set_size(expected, first);
            continue;
        }
        coordinate_layout_repeat(layout, first, size);
        for (uint32_t i = 0, added = (expected->len - first) * (size - 1); i < added; i++) {
            uint32_t input = g_array_index(expected, uint32_t, first + i);
            g_array_append_val(expected, input);
        }
    }
}

TEST(every_coordinate_of_nested_loops_maps_to_its_input) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int trial = 0; trial < 1000; trial++) {
        g_autoptr(CoordinateLayout) layout = coordinate_layout_new();
        g_autoptr(GArray) expected = g_array_new(false, false, sizeof(uint32_t));
        append_random_statements(layout, expected, random, 0);
        assert_int_equal(coordinate_layout_get_dimension(layout), expected->len);
        for (uint32_t i = 0; i < expected->len; i++)
            assert_int_equal(coordinate_layout_find_input(layout, i),
                             g_array_index(expected, uint32_t, i));
    }
}

TEST_MAIN(cmocka_unit_test(every_coordinate_of_nested_loops_maps_to_its_input))
