// Generates random graphs of every kind of node, with invalid indices and NaN conditions among
// them.
#pragma once

#include "ir/coordinates.h"
#include "ir/passes/array_loop.h"

enum { SCALAR_COUNT = 7, ARRAY_COUNT = 3, INPUT_COUNT = 3, INPUT_SIZE = 1 << 16, MAX_LENGTH = 20 };

// The values that a statement may read and replace.
typedef struct {
    NodeId scalars[SCALAR_COUNT], arrays[ARRAY_COUNT];
    NodeId iteration; // a uniform integer
} GeneratorScope;

typedef struct {
    Graph *graph;
    GRand *random;
    int length; // of every array
    bool uses_arrays, uses_loops;
} GraphGenerator;

static inline int generate_integer(const GraphGenerator *generator, int count) {
    return g_rand_int_range(generator->random, 0, count);
}

static inline NodeId generate_operand(const GraphGenerator *generator,
                                      const GeneratorScope *scope) {
    static const double constants[] = {0, 1, 2, 0.5, -1, 3, 0.3, -2.7};
    switch (generate_integer(generator, 12)) {
    case 0:
    case 1:
        return make_constant(generator->graph,
                             constants[generate_integer(generator, G_N_ELEMENTS(constants))]);
    case 2:
        return scope->iteration;
    case 3:
        return graph_make_parameter(generator->graph, generate_integer(generator, MAX_LENGTH + 1),
                                    0);
    default:
        return scope->scalars[generate_integer(generator, SCALAR_COUNT)];
    }
}

static inline NodeId generate_coordinate(const GraphGenerator *generator,
                                         const GeneratorScope *scope) {
    uint32_t base =
        INPUT_SIZE * generate_integer(generator, INPUT_COUNT) + generate_integer(generator, 50);
    return graph_make_coordinate_at(generator->graph, base, scope->iteration);
}

static inline NodeId generate_condition(const GraphGenerator *generator,
                                        const GeneratorScope *scope) {
    Graph *graph = generator->graph;
    if (generate_integer(generator, 2))
        return make_less(graph, generate_coordinate(generator, scope),
                         make_constant(graph, g_rand_double_range(generator->random, 0, 0.6)));
    NodeId a = generate_operand(generator, scope);
    return generate_integer(generator, 4) ? make_less(graph, a, generate_operand(generator, scope))
                                          : a;
}

// Returns an index that is usually valid.
static inline NodeId generate_index(const GraphGenerator *generator, const GeneratorScope *scope) {
    Graph *graph = generator->graph;
    NodeId x = generate_integer(generator, 2) ? generate_operand(generator, scope)
                                              : generate_coordinate(generator, scope);
    if (generate_integer(generator, 20) == 0)
        return x;
    NodeId modulus = make_constant(graph, generator->length + !generate_integer(generator, 10));
    return graph_make_binary(graph, OP_MODULO,
                             graph_make_unary(graph, OP_FLOOR, make_scaled(graph, 37, x)), modulus);
}

static inline NodeId generate_operation(const GraphGenerator *generator,
                                        const GeneratorScope *scope) {
    Graph *graph = generator->graph;
    NodeId x[MAX_OPERANDS];
    for (size_t i = 0; i < MAX_OPERANDS; i++)
        x[i] = generate_operand(generator, scope);
    int kind = generate_integer(generator, 4);
    Operation operation = g_rand_int_range(generator->random, kind == 0 ? 0 : OP_ADD,
                                           kind < 3 ? OPERATION_COUNT : OP_DIVIDE);
    if (operation == OP_REQUIRE)
        return graph_make_require(graph, x[0], x[1], "the condition must hold");
    unsigned arity = operations[operation].arity;
    return arity == 1   ? graph_make_unary(graph, operation, x[0])
           : arity == 2 ? graph_make_binary(graph, operation, x[0], x[1])
                        : graph_make_ternary(graph, operation, x[0], x[1], x[2]);
}

// Replaces some scalars by the rows of a matrix product.
static inline void generate_matrix_rows(const GraphGenerator *generator, GeneratorScope *scope) {
    NodeId terms[9];
    double weights[G_N_ELEMENTS(terms)];
    for (size_t i = 0; i < G_N_ELEMENTS(terms); i++)
        terms[i] = i == 3 ? scope->iteration : scope->scalars[i % SCALAR_COUNT];
    for (size_t row = 0; row < 4; row++) {
        for (size_t i = 0; i < G_N_ELEMENTS(terms); i++)
            weights[i] = g_rand_double_range(generator->random, -0.4, 0.4);
        scope->scalars[row] =
            graph_make_weighted_sum(generator->graph, weights, terms, 8 + row / 2);
    }
}

static inline NodeId generate_array(const GraphGenerator *generator, const GeneratorScope *scope) {
    Graph *graph = generator->graph;
    NodeId source = scope->arrays[generate_integer(generator, ARRAY_COUNT)], items[MAX_LENGTH];
    double values[MAX_LENGTH];
    for (int i = 0; i < generator->length; i++) {
        items[i] = generate_operand(generator, scope);
        values[i] = generate_integer(generator, 9) / 4.0 - 1;
    }
    switch (generate_integer(generator, 10)) {
    case 0:
        return graph_make_array(graph, items, generator->length);
    case 1:
        return graph_make_filled_array(graph, items[0], generator->length);
    case 2:
        return graph_make_data(graph, values, generator->length);
    case 3:
        return graph_make_sort(graph, graph_make_data(graph, values, generator->length), false);
    case 4:
        return graph_make_sort(graph, source, generate_integer(generator, 2));
    case 5:
        return source;
    default: {
        NodeId guard = generate_integer(generator, 2) ? make_constant(graph, 1)
                                                      : generate_condition(generator, scope);
        return graph_make_write(graph, source, generate_index(generator, scope), items[0], guard);
    }
    }
}

static inline NodeId generate_scalar(const GraphGenerator *generator, const GeneratorScope *scope) {
    Graph *graph = generator->graph;
    NodeId array = scope->arrays[generate_integer(generator, ARRAY_COUNT)];
    NodeId operand = generate_operand(generator, scope);
    switch (generate_integer(generator, generator->uses_arrays ? 12 : 8)) {
    case 0:
        return generate_coordinate(generator, scope);
    case 1:
        return graph_make_unary(graph, OP_NORMAL_QUANTILE, generate_coordinate(generator, scope));
    case 2:
        return operand;
    case 8:
        return graph_make_search(graph, array, operand, generate_integer(generator, 2));
    case 9:
    case 10:
    case 11:
        return graph_make_read(graph, array, generate_index(generator, scope));
    default:
        return generate_operation(generator, scope);
    }
}

static inline void generate_statements(const GraphGenerator *generator, GeneratorScope *scope,
                                       int depth);

static inline void generate_loop(const GraphGenerator *generator, GeneratorScope *scope,
                                 int depth) {
    Graph *graph = generator->graph;
    uint32_t trip_count = 1 + generate_integer(generator, generate_integer(generator, 3) ? 4 : 30);
    NodeId guard = generate_integer(generator, 3) ? make_constant(graph, 1)
                                                  : generate_condition(generator, scope);
    LoopId loop = graph_begin_loop(graph, trip_count);
    GeneratorScope start = *scope;
    start.iteration = make_sum(graph, make_scaled(graph, 30, scope->iteration),
                               graph_get_loop(graph, loop)->counter);
    int scalar_count = 1 + generate_integer(generator, SCALAR_COUNT);
    int array_count = generator->uses_arrays ? generate_integer(generator, ARRAY_COUNT + 1) : 0;
    for (int i = 0; i < scalar_count; i++)
        start.scalars[i] = graph_make_carried(graph, loop, scope->scalars[i]);
    for (int i = 0; i < array_count; i++)
        start.arrays[i] = graph_make_carried(graph, loop, scope->arrays[i]);

    GeneratorScope end = start;
    generate_statements(generator, &end, depth + 1);
    for (int i = 0; i < scalar_count; i++)
        graph_set_next(graph, start.scalars[i], end.scalars[i]);
    for (int i = 0; i < array_count; i++)
        graph_set_next(graph, start.arrays[i], end.arrays[i]);
    graph_end_loop(
        graph, loop, guard,
        generate_integer(generator, 2)
            ? make_constant(graph, 0)
            : generate_condition(generator, generate_integer(generator, 3) ? &end : &start));
    for (int i = 0; i < scalar_count; i++)
        scope->scalars[i] = graph_make_final(graph, start.scalars[i]);
    for (int i = 0; i < array_count; i++)
        scope->arrays[i] = graph_make_final(graph, start.arrays[i]);
}

static inline void generate_statements(const GraphGenerator *generator, GeneratorScope *scope,
                                       int depth) {
    for (int count = 3 + generate_integer(generator, depth ? 8 : 20); count > 0; count--) {
        int kind = generate_integer(generator, 30);
        if (kind < 4 - depth && depth < 3 && generator->uses_loops) {
            generate_loop(generator, scope, depth);
        } else if (kind >= 22 && generator->uses_arrays) {
            NodeId array = generate_array(generator, scope);
            scope->arrays[generate_integer(generator, ARRAY_COUNT)] = array;
        } else if (kind == 4) {
            generate_matrix_rows(generator, scope);
        } else {
            NodeId scalar = generate_scalar(generator, scope);
            scope->scalars[generate_integer(generator, SCALAR_COUNT)] = scalar;
        }
    }
}

enum { RANDOM_OUTPUT_COUNT = 5 };

// Adds a random program to `graph`, and writes its RANDOM_OUTPUT_COUNT `outputs`.
static inline void generate_program(Graph *graph, GRand *random, bool uses_loops, bool uses_arrays,
                                    NodeId *outputs) {
    GraphGenerator generator = {graph, random, g_rand_int_range(random, 1, MAX_LENGTH + 1),
                                uses_arrays, uses_loops};
    GeneratorScope scope = {.iteration = make_constant(graph, 0)};
    for (size_t i = 0; i < SCALAR_COUNT; i++)
        scope.scalars[i] = generate_coordinate(&generator, &scope);
    scope.arrays[0] = scope.arrays[1] = make_zeros(graph, generator.length);
    scope.arrays[2] = graph_make_parameter(graph, 1, generator.length);
    generate_statements(&generator, &scope, 0);

    for (size_t k = 0; k < RANDOM_OUTPUT_COUNT; k++)
        outputs[k] =
            k < ARRAY_COUNT && uses_arrays
                ? graph_make_read(graph, scope.arrays[k], generate_index(&generator, &scope))
                : generate_operand(&generator, &scope);
}

// The inputs of the random programs.
typedef struct {
    CoordinateLayout *layout;
    MirrorMap mirrors;
    double parameters[MAX_LENGTH + 1];
} RandomInputs;

static inline RandomInputs random_inputs_init() {
    static const Mirror mirrors[] = {MIRROR_REFLECT, MIRROR_HALF_SHIFT, MIRROR_KEEP};
    CoordinateLayout *layout = coordinate_layout_new();
    for (uint32_t input = 0; input < INPUT_COUNT; input++)
        coordinate_layout_append(layout, input, INPUT_SIZE);
    RandomInputs inputs = {layout, {layout, mirrors}, {NAN}};
    for (size_t i = 1; i <= MAX_LENGTH; i++)
        inputs.parameters[i] = (double)(i * 7 % 11) / 4 - 0.5;
    return inputs;
}

static inline void random_inputs_clear(RandomInputs *inputs) {
    coordinate_layout_free(inputs->layout);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RandomInputs, random_inputs_clear)

// Returns RANDOM_GRAPH_COUNT from the environment, or else `default_count`.
static inline uint32_t get_random_graph_count(uint32_t default_count) {
    const char *requested = g_getenv("RANDOM_GRAPH_COUNT");
    return requested ? (uint32_t)g_ascii_strtoull(requested, nullptr, 10) : default_count;
}
