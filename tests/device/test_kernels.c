// Generated OpenCL kernels must have the interpreter's bits. RANDOM_GRAPH_COUNT sets how many
// random programs are tried, and KERNEL_GROUP_SIZE overrides the size of every work-group.
#include "ir/algebra.h"
#include "ir/scalar.h"
#include "kernel_comparison.h"
#include "kernels/points/points.h"
#include "unit/backend/kernel_inputs.h"
#include "unit/backend/random_graph.h"

enum {
    PROGRAMS_PER_KERNEL = 8,
    TEXT_BLOCK_COUNT = 8,
    TEXT_ROW_COUNT = TEXT_BLOCK_COUNT * BLOCK_POINTS
};

static unsigned choose_group_size(unsigned default_size) {
    const char *requested = g_getenv("KERNEL_GROUP_SIZE");
    return requested ? (unsigned)g_ascii_strtoull(requested, nullptr, 10) : default_size;
}

// Compares the model `text` on independent samples.
static ComparisonCounts check_text(const char *text, unsigned group_size) {
    g_autoptr(Model) model = compile_text(text);
    g_autoptr(Program) program = make_program(model);
    g_autoptr(PointSet) points =
        make_points((PointSpec){.dimension = model_get_info(model)->dimension});
    KernelRequest request = {
        .program = program, .points = points, .group_size = choose_group_size(group_size)};
    return assert_kernel_matches(&request, (TestBlocks){5, TEXT_BLOCK_COUNT});
}

enum { POINT_OUTPUT_COUNT = 8, POINT_DIMENSION = POINT_OUTPUT_COUNT * POINT_OUTPUT_COUNT };

// Compares uniform and normal coordinates of the points of `spec`, in early and late blocks.
static void check_points(PointSpec spec, unsigned group_size) {
    g_autoptr(Graph) graph = graph_new(1000);
    NodeId outputs[POINT_OUTPUT_COUNT];
    for (uint32_t k = 0; k < POINT_OUTPUT_COUNT; k++) {
        outputs[k] = graph_make_coordinate(graph, k * k);
        outputs[k] =
            k % 3 == 1 ? graph_make_unary(graph, OP_NORMAL_QUANTILE, outputs[k]) : outputs[k];
    }
    g_autoptr(Program) program = program_new(graph, outputs, POINT_OUTPUT_COUNT);
    spec.dimension = POINT_DIMENSION;
    g_autoptr(PointSet) points = make_points(spec);
    KernelRequest request = {
        .program = program, .points = points, .group_size = choose_group_size(group_size)};
    for (uint64_t first = 0; first < UINT64_C(1) << 40; first = first * 4099 + 2731)
        assert_int_equal(assert_kernel_matches(&request, (TestBlocks){first, 3}).computed_count,
                         POINT_OUTPUT_COUNT * 3 * BLOCK_POINTS);
}

// PoCL 3.1 miscompiles the base-2 samplers for a work-group of many items.
static void check_powers_of_two(PointSpec spec, unsigned first_digits, unsigned last_digits) {
    for (unsigned digits = first_digits; digits <= last_digits; digits++) {
        spec.points = UINT64_C(1) << digits;
        check_points(spec, CPU_GROUP_SIZE);
    }
}

TEST(independent_samples_match) {
    check_points((PointSpec){}, GPU_GROUP_SIZE);
}

TEST(sobol_nets_match_under_every_randomization) {
    check_powers_of_two((PointSpec){.design = "sobol", .randomization = "nested"}, 0, 32);
    check_powers_of_two((PointSpec){.design = "sobol", .randomization = "linear"}, 0, 32);
    check_powers_of_two((PointSpec){.design = "sobol", .randomization = "digital_shift"}, 0, 32);
    check_powers_of_two((PointSpec){.design = "sobol", .randomization = "shift"}, 0, 32);
}

TEST(lattices_of_any_size_match) {
    check_powers_of_two((PointSpec){.design = "lattice", .tent = true}, BLOCK_DIGITS, 32);
    check_powers_of_two((PointSpec){.design = "lattice"}, 0, BLOCK_DIGITS - 1);
    uint64_t generator[POINT_DIMENSION];
    for (size_t j = 0; j < POINT_DIMENSION; j++)
        generator[j] = 1 + j * 2654435761U;
    static const uint64_t sizes[] = {3, 101, 509, 521, 100003, 4294967291};
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++)
        check_points((PointSpec){.design = "lattice",
                                 .points = sizes[i],
                                 .generator = generator,
                                 .generator_length = POINT_DIMENSION},
                     CPU_GROUP_SIZE);
}

static void check_random_programs(uint32_t first_seed, uint32_t count, bool is_paired,
                                  unsigned group_size, ComparisonCounts *total) {
    g_auto(RandomInputs) inputs = random_inputs_init();
    g_autoptr(PointSet) points =
        make_points((PointSpec){.dimension = (size_t)INPUT_COUNT * INPUT_SIZE});
    g_autoptr(Graph) graph = graph_new(1000000);
    NodeId outputs[PROGRAMS_PER_KERNEL][RANDOM_OUTPUT_COUNT];
    for (uint32_t k = 0; k < count; k++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(first_seed + k);
        generate_program(graph, random, k % 4 != 3, k % 4 != 2, outputs[k]);
    }
    g_autoptr(Program) program =
        program_new(graph, (NodeId *)outputs, (size_t)count * RANDOM_OUTPUT_COUNT);
    KernelRequest request = {.program = program,
                             .parameters = inputs.parameters,
                             .points = points,
                             .mirrors = is_paired ? &inputs.mirrors : nullptr,
                             .group_size = choose_group_size(group_size)};
    ComparisonCounts counts = assert_kernel_matches(&request, (TestBlocks){first_seed, 3});
    total->computed_count += counts.computed_count;
    total->deferred_count += counts.deferred_count;
}

TEST(random_programs_match) {
    ComparisonCounts total = {};
    for (uint32_t seed = 0; seed < get_random_graph_count(16); seed += PROGRAMS_PER_KERNEL)
        check_random_programs(seed, PROGRAMS_PER_KERNEL, seed / PROGRAMS_PER_KERNEL % 2,
                              CPU_GROUP_SIZE, &total);
    assert_true(total.computed_count > 20 * total.deferred_count);
}

// Every operation, on operands of all magnitudes and on the special ones.
TEST(operations_match_or_defer) {
    static const double specials[] = {
        0,    -0.0,     1,     -1,     2,   -2,     3,     0.5,    -3,       17,        40, 710.5,
        -720, -746.001, 1e300, 5e-324, -64, 1000.5, 1e-30, 0x1p21, INFINITY, -INFINITY, NAN};
    g_autoptr(Graph) graph = graph_new(10000);
    NodeId table = graph_make_data(graph, specials, G_N_ELEMENTS(specials));
    NodeId x[MAX_OPERANDS], outputs[OPERATION_COUNT];
    for (uint32_t i = 0; i < MAX_OPERANDS; i++) {
        NodeId index = graph_make_unary(
            graph, OP_FLOOR,
            make_scaled(graph, 3.0 * G_N_ELEMENTS(specials), graph_make_coordinate(graph, 2 * i)));
        NodeId z =
            graph_make_unary(graph, OP_NORMAL_QUANTILE, graph_make_coordinate(graph, 2 * i + 1));
        x[i] = make_where(
            graph, make_less(graph, index, make_constant(graph, G_N_ELEMENTS(specials) + 0.0)),
            graph_make_read(graph, table, index), make_product(graph, z, make_square(graph, z)));
    }
    for (Operation operation = 0; operation < OPERATION_COUNT; operation++) {
        unsigned arity = operations[operation].arity;
        outputs[operation] = operation == OP_REQUIRE ? graph_make_require(graph, x[0], x[1], "b")
                             : arity == 1            ? graph_make_unary(graph, operation, x[0])
                             : arity == 2 ? graph_make_binary(graph, operation, x[0], x[1])
                                          : graph_make_ternary(graph, operation, x[0], x[1], x[2]);
    }
    g_autoptr(Program) program = program_new(graph, outputs, OPERATION_COUNT);
    g_autoptr(PointSet) points = make_points((PointSpec){.dimension = (size_t)2 * MAX_OPERANDS});
    KernelRequest request = {
        .program = program, .points = points, .group_size = choose_group_size(CPU_GROUP_SIZE)};
    ComparisonCounts counts = assert_kernel_matches(&request, (TestBlocks){0, 100});
    assert_true(counts.computed_count > 5 * counts.deferred_count);
}

TEST(common_special_cases_are_not_deferred) {
    ComparisonCounts counts =
        check_text("z ~ normal(0, 1); k = floor(abs(3 * z))\n"
                   "[where(z > 0, log(z), 0), exp(-800 - k), 1 / exp(800 + k),"
                   " exp(log(k)), 2^k, 2^-k, (-1)^k, hypot(k, k), cbrt(k)]",
                   CPU_GROUP_SIZE);
    assert_int_equal(counts.computed_count, 9 * TEXT_ROW_COUNT);
}

TEST(tables_match) {
    ComparisonCounts counts =
        check_text("a ~ gamma(2.5, scale=1); b ~ beta(2, 0.7); c ~ student_t(4); d ~ poisson(40); "
                   "e ~ poisson(0.1)\n"
                   "f ~ categorical([1, 2, 3]); g ~ empirical([3, 1, 4, 1, 5]); z ~ normal(0, 1)\n"
                   "h ~ gamma(3, scale=1, u=normal_cdf(z)); i ~ student_t(5, u=normal_cdf(z))\n"
                   "j ~ poisson(3, u=normal_cdf(z)); k ~ normal(0, 1, u=1 / (1 + exp(-z)))\n"
                   "l ~ truncnormal(z, 1, 0, 3); m ~ gamma(2.5, scale=1, u=b)\n"
                   "[a, b, c, d, e, f, g, h, i, j, k, l, m, gamma_cdf(a, 2), student_t_cdf(z, 3)]",
                   CPU_GROUP_SIZE);
    assert_int_equal(counts.computed_count, 15 * TEXT_ROW_COUNT);
}

TEST(solvers_match) {
    ComparisonCounts counts = check_text(
        "z ~ normal(0, 1); s = exp(1 + z); p ~ uniform(0, 1)\n"
        "a ~ gamma(s, scale=1); b ~ beta(s, 3 * p); c ~ student_t(s); d ~ poisson(5 * s)\n"
        "e ~ binomial(floor(30 * s), p); f ~ chi_squared(3, noncentrality=s)\n"
        "[a, b, c, d, e, f]",
        CPU_GROUP_SIZE);
    assert_true(counts.computed_count > 0.99 * 6 * TEXT_ROW_COUNT);
}

TEST(large_matrices_match) {
    ComparisonCounts counts = check_text("W[37] ~ brownian(1, construction=\"pca\")\n"
                                         "t = linspace(0.1, 0.9, 37); [max(W), dot(t, W)]",
                                         CPU_GROUP_SIZE);
    assert_int_equal(counts.computed_count, 2 * TEXT_ROW_COUNT);
}

TEST(work_items_leave_loops_that_draw_at_different_times) {
    ComparisonCounts counts =
        check_text("x = 0; n = 0\n"
                   "for i in range(500) {\n"
                   "  z ~ normal(0, 1); u ~ uniform(0, 1); x = x + z * u; n = n + 1\n"
                   "  if abs(x) > 2 { break }\n"
                   "}\n"
                   "[x, n]",
                   GPU_GROUP_SIZE);
    assert_int_equal(counts.computed_count, 2 * TEXT_ROW_COUNT);
}

// Member m reads the coordinates that are multiples of m from the second half of the point.
static uint32_t map_to_second_half(const void *dimension, unsigned member, uint32_t coordinate) {
    return coordinate + (member > 0 && coordinate % member == 0 ? *(const uint32_t *)dimension : 0);
}

TEST(each_member_reads_its_own_coordinates) {
    const uint32_t dimension = 300;
    g_autoptr(Model) model =
        compile_text("x = 0\nfor i in range(300) { u ~ uniform(0, 1); x = 0.9 * x + u }\n[x, -x]");
    g_autoptr(Program) program = make_program(model);
    g_autoptr(PointSet) points = make_points((PointSpec){.dimension = (size_t)2 * dimension});
    KernelRequest request = {.program = program,
                             .points = points,
                             .map_coordinate = map_to_second_half,
                             .map_context = &dimension,
                             .member_count = 5,
                             .dimension = dimension,
                             .group_size = choose_group_size(CPU_GROUP_SIZE)};
    assert_int_equal(assert_kernel_matches(&request, (TestBlocks){9, 3}).computed_count,
                     5 * 2 * 3 * BLOCK_POINTS);
}

TEST_MAIN(cmocka_unit_test(independent_samples_match),
          cmocka_unit_test(sobol_nets_match_under_every_randomization),
          cmocka_unit_test(lattices_of_any_size_match), cmocka_unit_test(random_programs_match),
          cmocka_unit_test(operations_match_or_defer),
          cmocka_unit_test(common_special_cases_are_not_deferred), cmocka_unit_test(tables_match),
          cmocka_unit_test(solvers_match), cmocka_unit_test(large_matrices_match),
          cmocka_unit_test(work_items_leave_loops_that_draw_at_different_times),
          cmocka_unit_test(each_member_reads_its_own_coordinates))
