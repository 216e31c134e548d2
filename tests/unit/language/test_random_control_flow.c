// Compares compiled random models with an independent interpreter, for vectors that are lowered to
// scalar nodes, to array nodes, and to loops.
#include "unit/language/models.h"
#include "unit/language/reference_model.h"

// Writes a model that runs `body`, whose function f runs `function_body`.
static char *format_model(const RandomTerm *body, const RandomTerm *function_body, int length) {
    GString *text = g_string_new("def f(s0, v0) {\ns1 = 1; s2 = 2; v1 = v0\n");
    format_term(text, function_body, length);
    g_string_append_printf(text,
                           "\nreturn s1\n}\ns0 ~ uniform(0, 16); s1 = 1; s2 = 2\n"
                           "v0[%d] ~ uniform(0, 16); v1 = zeros(%d)\n",
                           length, length);
    format_term(text, body, length);
    g_string_append(text, "\nscalars = [s0, s1, s2]");
    return g_string_free(text, false);
}

static void check_random_model(TermGenerator generator, int length) {
    const RandomTerm *body = generate_term(&generator, 'b', 4);
    generator.is_in_function = true;
    generator.max_iteration_count = 21;
    size_t dimension = 0;
    ReferenceState expected = {.scalars = {get_input_value(dimension++), 1, 2},
                               .length = length,
                               .function_body = generate_term(&generator, 'b', 3),
                               .dimension = &dimension};
    for (int i = 0; i < length; i++)
        expected.vectors[0].elements[i] = get_input_value(dimension++);
    interpret_statement(&expected, body);

    g_autofree char *text = format_model(body, expected.function_body, length);
    Limits limits = DEFAULT_LIMITS;
    limits.dimension = UINT32_MAX;
    limits.outputs = UINT32_MAX;
    limits.steps *= 10;
    g_autoptr(Model) model =
        compile_with_limits((ModelSource){text, OUTPUTS("scalars", "v0", "v1")}, limits);
    if (model_get_info(model)->dimension != dimension)
        fail_msg("%s\nThe dimension is %zu; expected %zu.", text, model_get_info(model)->dimension,
                 dimension);
    g_autofree double *point = g_new(double, dimension);
    for (size_t k = 0; k < dimension; k++)
        point[k] = get_input_value(k) / 16.0;
    g_autofree double *actual = evaluate_outputs(model, point);
    for (int k = 0; k < SCALAR_COUNT + VECTOR_COUNT * length; k++) {
        int element = k - SCALAR_COUNT;
        int value = element < 0 ? expected.scalars[k]
                                : expected.vectors[element / length].elements[element % length];
        if (actual[k] != value)
            fail_msg("%s\nOutput %d is %g; expected %d.", text, k, actual[k], value);
    }
}

static void check_random_models(int length, int model_count, int max_iteration_count) {
    g_autoptr(GRand) random = g_rand_new_with_seed((guint32)length);
    for (int i = 0; i < model_count; i++) {
        g_autoptr(Arena) arena = arena_new();
        check_random_model((TermGenerator){random, arena, .iteration_count = 1,
                                           .max_iteration_count = max_iteration_count},
                           length);
    }
}

TEST(models_with_short_vectors_agree) {
    check_random_models(3, 1000, 400);
}

TEST(models_with_medium_vectors_agree) {
    check_random_models(20, 400, 400);
}

TEST(models_with_long_vectors_agree) {
    check_random_models(MAX_VECTOR_LENGTH, 150, 42);
}

TEST_MAIN(cmocka_unit_test(models_with_short_vectors_agree),
          cmocka_unit_test(models_with_medium_vectors_agree),
          cmocka_unit_test(models_with_long_vectors_agree))
