// Tests the code, field, message and suggestions of each error for an invalid point specification.
#include "point_helpers.h"

static Error assert_rejected(PointSpec spec, ErrorCode code, const char *field, const char *cause) {
    Error error;
    assert_null(point_set_new(&spec, &error));
    assert_string_equal(error_code_get_name(error.code), error_code_get_name(code));
    assert_string_equal(error.field, field);
    assert_contains(error.detail, cause);
    return error;
}

static void assert_incomplete(PointSpec spec, uint64_t below, uint64_t above) {
    Error error = assert_rejected(spec, ERROR_INCOMPLETE_NET, "points", "used whole");
    assert_int_equal(error.suggestion_count, above ? 2 : 1);
    assert_int_equal(error.suggestions[0].size, below);
    if (above)
        assert_int_equal(error.suggestions[1].size, above);
}

TEST(incomplete_nets_suggest_the_nearest_sizes) {
    assert_incomplete((PointSpec){.design = "sobol", .dimension = 1, .points = 1000}, 512, 1024);
    assert_incomplete(
        (PointSpec){.design = "sobol", .randomization = "shift", .dimension = 1, .points = 3}, 2,
        4);
    assert_incomplete((PointSpec){.design = "lattice", .dimension = 2, .points = 1025}, 1024, 2048);
    assert_incomplete((PointSpec){.design = "faure", .dimension = 4, .points = 1024}, 625, 3125);
    assert_incomplete((PointSpec){.design = "faure", .dimension = 3, .points = POWER_OF_TWO(32)},
                      3486784401, 0);
}

TEST(sizes_above_a_limit_are_rejected) {
    assert_rejected((PointSpec){.design = "sobol", .dimension = 21202, .points = 2},
                    ERROR_LIMIT_EXCEEDED, "design", "21201");
    assert_rejected((PointSpec){.design = "sobol", .dimension = 1, .points = POWER_OF_TWO(33)},
                    ERROR_LIMIT_EXCEEDED, "points", "2^32");
    assert_rejected(
        (PointSpec){.design = "lattice", .dimension = 1, .points = POWER_OF_TWO(32) + 1},
        ERROR_LIMIT_EXCEEDED, "points", "2^32");
    assert_rejected((PointSpec){.design = "lattice", .dimension = 1}, ERROR_INVALID_VALUE, "points",
                    "at least 1");
    assert_rejected(
        (PointSpec){.design = "sobol", .points = POWER_OF_TWO(32), .units = POWER_OF_TWO(32)},
        ERROR_LIMIT_EXCEEDED, "replicates", "2^56");
    assert_rejected((PointSpec){.units = UINT64_MAX}, ERROR_LIMIT_EXCEEDED, "budget", "2^56");
    assert_rejected((PointSpec){.design = "faure", .points = 1, .base = UINT64_MAX},
                    ERROR_LIMIT_EXCEEDED, "base", "131071");
}

TEST(a_faure_base_is_a_prime_that_covers_the_dimension) {
    static const uint64_t bases[][2] = {{1, 5}, {3, 5}, {4, 5}, {9, 11}, {25, 29}};
    for (size_t i = 0; i < G_N_ELEMENTS(bases); i++) {
        Error error = assert_rejected(
            (PointSpec){.design = "faure", .dimension = 4, .points = 1, .base = bases[i][0]},
            ERROR_INVALID_VALUE, "base", "prime");
        assert_int_equal(error.suggestions[0].size, bases[i][1]);
    }
}

TEST(misspelt_names_suggest_similar_names) {
    Error error = assert_rejected((PointSpec){.design = "sobel", .points = 2}, ERROR_INVALID_VALUE,
                                  "design", "`faure`");
    assert_string_equal(error.suggestions[0].name, "sobol");
    error = assert_rejected(
        (PointSpec){.design = "sobol", .randomization = "digital-shift", .points = 2},
        ERROR_INVALID_VALUE, "randomization", "`nested`");
    assert_string_equal(error.suggestions[0].name, "digital_shift");
}

TEST(fields_of_another_design_are_rejected) {
    Array one = {{1, {1}}, (double[]){0.5}};
    assert_rejected((PointSpec){.design = "sobol", .points = 2, .base = 2},
                    ERROR_INAPPLICABLE_FIELD, "base", "`faure`");
    assert_rejected(
        (PointSpec){
            .design = "faure", .points = 2, .generator = (uint64_t[]){1}, .generator_length = 1},
        ERROR_INAPPLICABLE_FIELD, "generator", "`lattice`");
    assert_rejected((PointSpec){.design = "lattice", .points = 2, .nodes = one},
                    ERROR_INAPPLICABLE_FIELD, "nodes", "`custom`");
    assert_rejected((PointSpec){.design = "lattice", .randomization = "nested", .points = 2},
                    ERROR_INVALID_VALUE, "randomization", "Use `shift`,");
    assert_rejected((PointSpec){.design = "latin_hypercube", .randomization = "shift", .points = 2},
                    ERROR_INVALID_VALUE, "randomization", "Use `permutation`,");
    assert_rejected((PointSpec){.design = "sobol", .randomization = "permutation", .points = 2},
                    ERROR_INVALID_VALUE, "randomization", "Use `nested` or `linear` or");
    assert_rejected((PointSpec){.design = "halton", .dimension = 12252, .points = 2},
                    ERROR_LIMIT_EXCEEDED, "design", "12251");
    assert_rejected(
        (PointSpec){.design = "sobol", .dimension = 1, .points = 2, .units = 1, .draws = one},
        ERROR_INAPPLICABLE_FIELD, "draws", "`shift`");
}

TEST(a_generator_covers_every_coordinate) {
    PointSpec spec = {.design = "lattice",
                      .dimension = 3,
                      .points = 10,
                      .generator = (uint64_t[]){1, 3, 20},
                      .generator_length = 2};
    assert_rejected(spec, ERROR_INVALID_VALUE, "generator", "takes 3");
}

TEST(nodes_and_draws_must_be_rows_in_the_unit_cube) {
    static const double numbers[] = {0, 0.5, 1, 0.25, 1.5, NAN};
    PointSpec spec = {.design = "custom", .dimension = 2};
    assert_rejected(spec, ERROR_MISSING_FIELD, "nodes", "needs `nodes`");
    spec.nodes = make_matrix(numbers, 1, 3);
    assert_rejected(spec, ERROR_INVALID_VALUE, "nodes", "takes 2");
    spec.nodes = make_matrix(numbers, 3, 2);
    assert_rejected(spec, ERROR_INVALID_VALUE, "nodes[2][0]", "1.5");
    spec.nodes = make_matrix(numbers, 2, 2);
    spec.points = 4;
    assert_int_equal(
        assert_rejected(spec, ERROR_INVALID_VALUE, "points", "row count").suggestions[0].size, 2);

    assert_rejected((PointSpec){.dimension = 1, .units = 1, .draws = {{1, {1}}, numbers + 5}},
                    ERROR_INVALID_VALUE, "draws[0]", "from 0 to 1");
    assert_rejected((PointSpec){.dimension = 2, .units = 3, .draws = make_matrix(numbers, 2, 2)},
                    ERROR_INVALID_VALUE, "draws", "The job has 3");
}

TEST_MAIN(cmocka_unit_test(incomplete_nets_suggest_the_nearest_sizes),
          cmocka_unit_test(sizes_above_a_limit_are_rejected),
          cmocka_unit_test(a_faure_base_is_a_prime_that_covers_the_dimension),
          cmocka_unit_test(misspelt_names_suggest_similar_names),
          cmocka_unit_test(fields_of_another_design_are_rejected),
          cmocka_unit_test(a_generator_covers_every_coordinate),
          cmocka_unit_test(nodes_and_draws_must_be_rows_in_the_unit_cube))
