// Builds one sampling statement from text such as "gamma 2 scale=3" or "mvnormal 0 cov=1,0;0,1",
// and evaluates it. Its probabilities come from the first coordinates.
#pragma once

#include "support/check.h"

#include "backend/backend.h"
#include "distributions/distributions.h"
#include "ir/algebra.h"
#include "ir/evaluate.h"

enum { MAX_TEST_VALUES = 160 };

// What the statement receives for a coordinate c.
typedef enum {
    SOURCE_CUBE,       // c
    SOURCE_EXPRESSION, // `u=` with an opaque expression whose value is c
    SOURCE_NORMAL_CDF, // `u=normal_cdf(c)`
} ProbabilitySource;

typedef struct {
    Shape shape;
    bool has_random_arguments; // each number becomes a coordinate, after the probabilities
    bool is_array;             // uses sampler_sample_array, with data or arrays as arguments
    ProbabilitySource source;
    uint64_t node_limit;
} InputOptions;

typedef struct {
    Graph *graph;
    bool is_accepted;
    Error error;
    NodeId values[MAX_TEST_VALUES];
    size_t dimension;
    double point[2 * MAX_TEST_VALUES];
    const double *columns[2 * MAX_TEST_VALUES]; // for input_evaluate_rows; null repeats `point`
} SampledInput;

static inline void input_free(SampledInput *input) {
    graph_free(input->graph);
    g_free(input);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SampledInput, input_free)

static inline void parse_numbers(SampledInput *input, char *text, InputOptions options,
                                 DistributionArgument *argument) {
    Arena *arena = graph_get_arena(input->graph);
    NodeId *items = ARENA_NEW(arena, NodeId, MAX_TEST_VALUES);
    double *data = ARENA_NEW(arena, double, MAX_TEST_VALUES);
    size_t count = 0, row_count = 1;
    do {
        data[count] = g_ascii_strtod(text, &text);
        row_count += *text == ';';
        if (options.has_random_arguments)
            input->point[input->dimension] = data[count];
        items[count] = options.has_random_arguments
                           ? graph_make_coordinate(input->graph, (uint32_t)input->dimension++)
                           : make_constant(input->graph, data[count]);
        count++;
    } while (*text++);
    argument->value.shape =
        row_count > 1 ? (Shape){2, {row_count, count / row_count}} : (Shape){count > 1, {count}};
    if (!options.is_array)
        argument->value.items = items;
    else if (options.has_random_arguments)
        argument->array = graph_make_array(input->graph, items, count);
    else
        argument->data = data;
}

static inline NodeId make_test_probability(Graph *graph, size_t index, ProbabilitySource source) {
    NodeId coordinate = graph_make_coordinate(graph, (uint32_t)index);
    if (source == SOURCE_EXPRESSION)
        return graph_make_binary(graph, OP_MAX, coordinate, make_constant(graph, -1));
    return source == SOURCE_CUBE ? coordinate : graph_make_unary(graph, OP_NORMAL_CDF, coordinate);
}

static inline void sample_input(SampledInput *input, SamplingStatement *statement) {
    Sampler *sampler = sampler_new(input->graph);
    if (!statement->is_array) {
        input->is_accepted = sampler_sample(sampler, statement, input->values, &input->error);
        return;
    }
    size_t count = shape_size(statement->uniforms.shape);
    NodeId array;
    statement->uniform_array = graph_make_array(input->graph, statement->uniforms.items, count);
    statement->uniforms.items = nullptr;
    input->is_accepted = sampler_sample_array(sampler, statement, &array, &input->error);
    for (size_t i = 0; input->is_accepted && i < count; i++)
        input->values[i] =
            graph_make_read(input->graph, array, make_constant(input->graph, (double)i));
}

// Returns the input, whether or not its statement is accepted.
static inline SampledInput *input_try_new(const char *text, InputOptions options) {
    SampledInput *input = g_new0(SampledInput, 1);
    input->graph = graph_new(options.node_limit ? options.node_limit : 2000000);
    NodeId uniforms[MAX_TEST_VALUES];
    for (; input->dimension < shape_size(options.shape); input->dimension++)
        uniforms[input->dimension] =
            make_test_probability(input->graph, input->dimension, options.source);

    g_auto(GStrv) words = g_strsplit(text, " ", 0);
    DistributionArgument arguments[8] = {};
    size_t argument_count = g_strv_length(words) - 1;
    for (size_t i = 0; i < argument_count; i++) {
        char *value = words[i + 1], *equals = strchr(value, '=');
        if (equals) {
            arguments[i].name = value;
            *equals = '\0';
            value = equals + 1;
        }
        if (*value == '\'')
            arguments[i].text = value + 1;
        else
            parse_numbers(input, value, options, &arguments[i]);
    }
    sample_input(input, &(SamplingStatement){.distribution = distribution_find(words[0]),
                                             .arguments = arguments,
                                             .argument_count = argument_count,
                                             .uniforms = {options.shape, uniforms},
                                             .from_cube = options.source == SOURCE_CUBE,
                                             .is_array = options.is_array});
    return input;
}

// As input_try_new, but fails the test if the statement is rejected.
static inline SampledInput *input_new(const char *text, InputOptions options) {
    SampledInput *input = input_try_new(text, options);
    if (!input->is_accepted)
        fail_msg("%s: %s", text, input->error.detail);
    return input;
}

// Writes the first `count` elements at `input->point`.
static inline void input_evaluate_elements(const SampledInput *input, size_t count, double *out) {
    g_autoptr(Evaluation) evaluation = evaluation_new(input->graph, input->values, count,
                                                      &(EvaluationInputs){.point = input->point});
    for (size_t i = 0; i < count; i++)
        out[i] = evaluation_get_value(evaluation, input->values[i]);
}

// Returns the first element where the first coordinate is `coordinate`.
static inline double input_evaluate_at(SampledInput *input, double coordinate) {
    double value;
    input->point[0] = coordinate;
    input_evaluate_elements(input, 1, &value);
    return value;
}

static inline void draw_columns(void *context, uint32_t coordinate, size_t first, size_t count,
                                double *out) {
    const SampledInput *input = context;
    const double *column = input->columns[coordinate];
    for (size_t i = 0; i < count; i++)
        out[i] = column ? column[first + i] : input->point[coordinate];
}

// Evaluates the first element on `row_count` rows of the columns with every kernel set, and checks
// that the sets give the same bits. Returns the program's stated relative error.
static inline double input_evaluate_rows(SampledInput *input, size_t row_count, double *out) {
    g_autoptr(Program) program = program_new(input->graph, input->values, 1);
    g_autoptr(Executable) executable = backend_compile(program);
    for (const Kernels *const *set = kernels_get_available(); *set; set++) {
        g_autoptr(Executor) executor = executor_new(executable, nullptr);
        kernels_select(*set);
        assert_true(executor_evaluate(executor, row_count,
                                      &(ExecutorHooks){.draw = draw_columns, .context = input}));
        kernels_select(kernels_get_available()[0]);
        const double *values = executor_get_output(executor, 0, 0);
        if (set == kernels_get_available())
            memcpy(out, values, row_count * sizeof *out);
        for (size_t i = 0; i < row_count; i++)
            if (values[i] != out[i] && !(isnan(values[i]) && isnan(out[i])))
                fail_msg("%s gives %a; expected %a", (*set)->name, values[i], out[i]);
    }
    return program_get_table_error(program);
}
