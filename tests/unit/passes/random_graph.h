// Generates random graphs with nested loops, early exits, arrays, branches and parameters.
#pragma once

#include "ir/evaluate.h"
#include "ir/passes/array_loop.h"
#include "support/check.h"

enum { DIMENSION = 64, ARRAY_LENGTH = 3, PARAMETER_COUNT = 2 + ARRAY_LENGTH, POOL_SIZE = 4 };

// The values that a statement may read and replace.
typedef struct {
    NodeId scalars[POOL_SIZE], arrays[2];
    NodeId iteration; // a uniform node below 16
} RandomScope;

typedef struct {
    Graph *graph;
    GRand *random;
    bool is_odd; // use only operations that keep the root odd under reflection
} RandomBuilder;

static inline int draw_integer(RandomBuilder *builder, int count) {
    return g_rand_int_range(builder->random, 0, count);
}

static inline NodeId draw_scalar(RandomBuilder *builder, const RandomScope *scope) {
    return scope->scalars[draw_integer(builder, POOL_SIZE)];
}

// Returns a valid array index that is constant, uniform or random.
static inline NodeId draw_index(RandomBuilder *builder, const RandomScope *scope) {
    Graph *graph = builder->graph;
    int kind = draw_integer(builder, 3);
    NodeId index =
        kind == 0 ? make_constant(graph, draw_integer(builder, ARRAY_LENGTH))
        : kind == 1
            ? scope->iteration
            : graph_make_unary(graph, OP_FLOOR, make_scaled(graph, 3, draw_scalar(builder, scope)));
    return graph_make_binary(graph, OP_MODULO, index, make_constant(graph, ARRAY_LENGTH));
}

static inline NodeId draw_condition(RandomBuilder *builder, const RandomScope *scope) {
    NodeId threshold = make_constant(builder->graph, g_rand_double_range(builder->random, -1, 1));
    return make_less(builder->graph, draw_scalar(builder, scope), threshold);
}

static inline NodeId draw_expression(RandomBuilder *builder, const RandomScope *scope) {
    Graph *graph = builder->graph;
    NodeId a = draw_scalar(builder, scope), b = draw_scalar(builder, scope);
    switch (draw_integer(builder, builder->is_odd ? 5 : 9)) {
    case 0: {
        NodeId u = graph_make_coordinate_at(graph, 16 * draw_integer(builder, 4), scope->iteration);
        return make_sum(graph, a, graph_make_unary(graph, OP_NORMAL_QUANTILE, u));
    }
    case 1:
        return graph_make_unary(graph, OP_SIN, make_difference(graph, a, make_scaled(graph, 2, b)));
    case 2:
        return make_quotient(graph, a, make_shifted(graph, 1, make_square(graph, b)));
    case 3:
    case 4:
        return make_sum(graph, a,
                        graph_make_read(graph, scope->arrays[draw_integer(builder, 2)],
                                        draw_index(builder, scope)));
    case 5:
        return graph_make_unary(graph, OP_ATAN, make_product(graph, a, b));
    case 6:
        return graph_make_binary(graph, OP_MAX, a, make_shifted(graph, 0.1, b));
    case 7: { // the discarded branch is NaN
        NodeId shifted = make_shifted(graph, 0.123, a);
        NodeId root = graph_make_unary(graph, OP_SQRT, shifted);
        return make_where(graph, make_less(graph, make_constant(graph, 0.05), shifted),
                          make_product(graph, root, b), b);
    }
    default:
        return make_sum(graph, a, make_scaled(graph, 0.1, scope->iteration));
    }
}

static void draw_statements(RandomBuilder *builder, RandomScope *scope, int depth);

static inline void draw_loop(RandomBuilder *builder, RandomScope *scope, int depth) {
    Graph *graph = builder->graph;
    int trip_count = 1 + draw_integer(builder, 4);
    NodeId guard =
        draw_integer(builder, 3) ? make_constant(graph, 1) : draw_condition(builder, scope);
    LoopId loop = graph_begin_loop(graph, trip_count);
    RandomScope start = *scope;
    start.iteration = make_sum(graph, make_scaled(graph, 4, scope->iteration),
                               graph_get_loop(graph, loop)->counter);
    // The last scalar and the last array stay loop-invariant.
    for (int i = 0; i < POOL_SIZE - 1; i++)
        start.scalars[i] = graph_make_carried(graph, loop, scope->scalars[i]);
    start.arrays[0] = graph_make_carried(graph, loop, scope->arrays[0]);
    RandomScope end = start;
    draw_statements(builder, &end, depth + 1);
    for (int i = 0; i < POOL_SIZE - 1; i++)
        graph_set_next(graph, start.scalars[i], end.scalars[i]);
    graph_set_next(graph, start.arrays[0], end.arrays[0]);
    graph_end_loop(graph, loop, guard,
                   draw_integer(builder, 2) ? make_constant(graph, 0)
                                            : draw_condition(builder, &end));
    for (int i = 0; i < POOL_SIZE - 1; i++)
        scope->scalars[i] = graph_make_final(graph, start.scalars[i]);
    scope->arrays[0] = graph_make_final(graph, start.arrays[0]);
}

static void draw_statements(RandomBuilder *builder, RandomScope *scope, int depth) {
    Graph *graph = builder->graph;
    for (int count = 2 + draw_integer(builder, 5); count > 0; count--) {
        int kind = draw_integer(builder, 12);
        NodeId *array = &scope->arrays[draw_integer(builder, 2)];
        NodeId source = scope->arrays[draw_integer(builder, 2)];
        if (kind < 3 && depth < 2) {
            draw_loop(builder, scope, depth);
        } else if (kind == 3 || kind == 4) {
            NodeId guard = kind == 3 ? make_constant(graph, 1) : draw_condition(builder, scope);
            NodeId index = draw_index(builder, scope);
            *array = graph_make_write(graph, source, index, draw_scalar(builder, scope), guard);
        } else if (kind == 5) {
            int form = draw_integer(builder, 3);
            *array = form == 0   ? graph_make_sort(graph, source, false)
                     : form == 1 ? graph_make_array(graph, scope->scalars, ARRAY_LENGTH)
                                 : graph_make_filled_array(graph, scope->scalars[0], ARRAY_LENGTH);
        } else {
            NodeId value = draw_expression(builder, scope);
            scope->scalars[draw_integer(builder, POOL_SIZE)] = value;
        }
    }
}

// Returns the root of a random graph, whose run-time parameters are two scalars and an array.
static inline NodeId draw_graph(RandomBuilder *builder) {
    Graph *graph = builder->graph;
    NodeId parameters[] = {graph_make_parameter(graph, 0, 0), graph_make_parameter(graph, 1, 0),
                           graph_make_parameter(graph, 2, ARRAY_LENGTH)};
    NodeId zero = make_constant(graph, 0);
    NodeId z = graph_make_unary(graph, OP_NORMAL_QUANTILE, graph_make_coordinate(graph, 63));
    RandomScope scope = {
        {z, zero, builder->is_odd ? z : parameters[0], builder->is_odd ? z : parameters[1]},
        {make_zeros(graph, ARRAY_LENGTH), parameters[2]},
        zero};
    draw_statements(builder, &scope, 0);
    NodeId root = graph_make_read(graph, scope.arrays[0], draw_index(builder, &scope));
    for (int i = 0; i < POOL_SIZE; i++)
        root = make_sum(graph, root, make_scaled(graph, i + 1, scope.scalars[i]));
    return root;
}

// The inputs of a random graph.
typedef struct {
    double point[DIMENSION], parameters[PARAMETER_COUNT];
} RandomInputs;

static inline RandomInputs draw_inputs(GRand *random) {
    RandomInputs inputs;
    for (int i = 0; i < DIMENSION; i++)
        inputs.point[i] = g_rand_double_range(random, 0.02, 0.98);
    for (int i = 0; i < PARAMETER_COUNT; i++)
        inputs.parameters[i] = g_rand_double_range(random, -1, 1);
    return inputs;
}

// Returns the value of `node`, or its element `index` if it is an array.
static inline double evaluate_element(const Graph *graph, NodeId node, size_t index,
                                      const RandomInputs *inputs) {
    g_autoptr(Evaluation) evaluation = evaluation_new(
        graph, &node, 1, &(EvaluationInputs){inputs->point, .parameters = inputs->parameters});
    return graph_get_node(graph, node)->length ? evaluation_get_element(evaluation, node, index)
                                               : evaluation_get_value(evaluation, node);
}
