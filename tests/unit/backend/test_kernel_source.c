// The properties of generated OpenCL C that need no device. tests/device runs the kernels.
#include "backend/opencl/source/kernel_source.h"
#include "kernel_inputs.h"
#include "random_graph.h"

// Returns the source for the model `text`, or null with the `unsupported_feature`.
static KernelSource *generate_source(const char *text, PointSpec spec,
                                     const char **unsupported_feature) {
    g_autoptr(Model) model = compile_text(text);
    g_autoptr(Program) program = make_program(model);
    spec.dimension = model_get_info(model)->dimension;
    g_autoptr(PointSet) points = make_points(spec);
    KernelRequest request = {.program = program, .points = points, .group_size = GPU_GROUP_SIZE};
    return kernel_source_new(&request, unsupported_feature);
}

TEST(the_source_has_no_user_text_and_does_not_grow_with_a_loop) {
    const char *feature;
    g_autoptr(KernelSource) shorter =
        generate_source("x = 0\nfor i in range(1001) { z ~ normal(0, 1); x = x / 3 + z }\nx",
                        (PointSpec){}, &feature);
    g_autoptr(KernelSource) longer = generate_source(
        "qqq = 0 # qqq\nfor i in range(9001) { z ~ normal(0, 1); qqq = qqq / 3 + z }\nqqq",
        (PointSpec){}, &feature);
    assert_int_equal(strlen(shorter->text), strlen(longer->text));
    assert_null(strstr(longer->text, "qqq"));
}

TEST(unsupported_features_are_named) {
    const char *feature;
    assert_null(generate_source("z ~ normal(0, 1); z", (PointSpec){.design = "faure", .points = 8},
                                &feature));
    assert_contains(feature, "design");
    assert_null(generate_source("z[20000] ~ normal(0, 1); sort(z)[5]", (PointSpec){}, &feature));
    assert_contains(feature, "an evaluation of more than");
}

TEST(the_source_does_not_depend_on_the_size_of_a_large_net) {
    const char *feature, *text = "z[20] ~ normal(0, 1); max(z)";
    g_autoptr(KernelSource) smaller =
        generate_source(text, (PointSpec){.design = "sobol", .points = 512}, &feature);
    g_autoptr(KernelSource) larger =
        generate_source(text, (PointSpec){.design = "sobol", .points = 1 << 30}, &feature);
    assert_string_equal(smaller->text, larger->text);
}

TEST(every_random_program_is_supported) {
    g_auto(RandomInputs) inputs = random_inputs_init();
    g_autoptr(PointSet) points =
        make_points((PointSpec){.dimension = (size_t)INPUT_COUNT * INPUT_SIZE});
    for (uint32_t seed = 0; seed < get_random_graph_count(100); seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(Graph) graph = graph_new(100000);
        NodeId outputs[RANDOM_OUTPUT_COUNT];
        generate_program(graph, random, true, true, outputs);
        g_autoptr(Program) program = program_new(graph, outputs, RANDOM_OUTPUT_COUNT);
        KernelRequest request = {.program = program,
                                 .parameters = inputs.parameters,
                                 .points = points,
                                 .mirrors = &inputs.mirrors,
                                 .group_size = GPU_GROUP_SIZE};
        const char *feature;
        g_autoptr(KernelSource) source = kernel_source_new(&request, &feature);
        if (!source)
            fail_msg("Program %u has %s", seed, feature);
        assert_int_equal(source->column_count, 2 * RANDOM_OUTPUT_COUNT);
    }
}

TEST_MAIN(cmocka_unit_test(the_source_has_no_user_text_and_does_not_grow_with_a_loop),
          cmocka_unit_test(unsupported_features_are_named),
          cmocka_unit_test(the_source_does_not_depend_on_the_size_of_a_large_net),
          cmocka_unit_test(every_random_program_is_supported))
