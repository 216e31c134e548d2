// Checks each scalar distribution against mpmath, from u = 2^-53 to 1 - 2^-53, with constant and
// with random parameters.
#include "sampled_input.h"

#include <float.h>

enum { PROBABILITY_COUNT = 19 };

#define FORMULA_ERROR 2e-14

static void parse_reference_row(char *text, double *numbers) {
    for (size_t i = 0; i < PROBABILITY_COUNT; i++)
        numbers[i] = g_ascii_strtod(text, &text);
    assert_string_equal(text, "");
}

// The exponential in a closed form amplifies the rounding error of its argument.
static double get_tolerance(double stated_error, double x) {
    double error =
        stated_error > 0 ? stated_error : FORMULA_ERROR + 4 * DBL_EPSILON * fabs(log(fabs(x)));
    return x == 0 ? 0 : error * fabs(x) + DBL_TRUE_MIN;
}

static size_t count_mismatches(const char *text, bool has_random_arguments, const double *p,
                               const double *expected) {
    g_autoptr(SampledInput) input =
        input_new(text, (InputOptions){.has_random_arguments = has_random_arguments});
    double x[PROBABILITY_COUNT];
    input->columns[0] = p;
    double stated_error = input_evaluate_rows(input, PROBABILITY_COUNT, x);
    assert_true(stated_error <= 5e-12);
    // Only a constant bound of 0 selects the formula that keeps the precision of tiny values.
    double absolute_tolerance =
        has_random_arguments && strstr(text, "low=0 ") ? 2 * DBL_EPSILON : 0;
    size_t mismatch_count = 0;
    for (size_t i = 0; i < PROBABILITY_COUNT; i++) {
        double reference = fabs(expected[i]) < DBL_MIN && fabs(x[i]) < DBL_MIN ? x[i] : expected[i];
        if (!(fabs(x[i] - reference) <=
              absolute_tolerance + get_tolerance(stated_error, reference))) {
            cm_print_error("%s at %.17g is %.17g; expected %.17g\n", text, p[i], x[i], reference);
            mismatch_count++;
        }
    }
    return mismatch_count;
}

static void assert_reference_is_matched(bool has_random_arguments) {
    g_autofree char *contents = nullptr;
    assert_true(g_file_get_contents(SOURCE_ROOT "/tests/unit/distributions/quantiles.txt",
                                    &contents, nullptr, nullptr));
    g_auto(GStrv) lines = g_strsplit(g_strchomp(contents), "\n", 0);
    assert_true(g_strv_length(lines) > 130);
    double p[PROBABILITY_COUNT], expected[PROBABILITY_COUNT];
    parse_reference_row(lines[0], p);
    size_t mismatch_count = 0;
    for (char **line = lines + 1; *line; line++) {
        g_auto(GStrv) parts = g_strsplit(*line, ":", 2);
        parse_reference_row(parts[1], expected);
        mismatch_count += count_mismatches(parts[0], has_random_arguments, p, expected);
    }
    assert_int_equal(mismatch_count, 0);
}

TEST(constant_parameters_match_the_reference) {
    assert_reference_is_matched(false);
}

TEST(random_parameters_match_the_reference) {
    assert_reference_is_matched(true);
}

TEST_MAIN(cmocka_unit_test(constant_parameters_match_the_reference),
          cmocka_unit_test(random_parameters_match_the_reference))
