// Compiles any text as a model. One that compiles must also pass through the analyses, and the
// backend must give the values of the reference evaluator.
#include "backend/backend.h"
#include "fuzz.h"
#include "ir/passes/symmetry.h"
#include "language/model.h"

// Longer evaluations would only slow the fuzzer down.
constexpr double MAX_EVALUATION_NANOSECONDS = 20000;

static const NamedArray params[] = {
    {"a", {{0}, (const double[]){0.5}}},
    {"m", {{2, {2, 2}}, (const double[]){1, 0.5, 0.5, 2}}},
    {"v", {{1, {3}}, (const double[]){1, 2, 3}}},
};

static void draw_point(void *point, uint32_t coordinate, [[maybe_unused]] size_t first,
                       [[maybe_unused]] size_t count, double *out) {
    for (size_t row = 0; row < BLOCK_POINTS; row++)
        out[row] = ((const double *)point)[coordinate];
}

static void compare_with_reference(const Program *program, double *point) {
    const NodeId *outputs = program_get_outputs(program);
    g_autoptr(Evaluation) reference =
        evaluation_new(program_get_graph(program), outputs, program_count_outputs(program),
                       &(EvaluationInputs){.point = point});
    g_autoptr(Executable) executable = backend_compile(program);
    g_autoptr(Executor) executor = executor_new(executable, nullptr);
    g_assert(
        executor_evaluate(executor, 1, &(ExecutorHooks){.draw = draw_point, .context = point}));
    for (size_t k = 0; k < program_count_outputs(program); k++) {
        double actual = executor_get_output(executor, k, 0)[0];
        double expected = evaluation_get_value(reference, outputs[k]);
        g_assert(actual == expected || (isnan(actual) && isnan(expected)));
    }
}

static void check_model(const Model *model) {
    const ModelInfo *info = model_get_info(model);
    g_autoptr(Arena) arena = arena_new();
    bool *is_exact = ARENA_NEW(arena, bool, info->output_count);
    MirrorMap mirrors = {info->layout, ARENA_NEW(arena, Mirror, info->input_count + 1)};
    graph_prove_exact(info->graph, info->output_nodes, info->output_count, nullptr, is_exact);
    graph_prove_exact(info->graph, info->output_nodes, info->output_count, &mirrors, is_exact);
    g_autoptr(Program) program = program_new(info->graph, info->output_nodes, info->output_count);
    if (program_get_nanoseconds(program) > MAX_EVALUATION_NANOSECONDS)
        return;

    double *point = ARENA_NEW(arena, double, info->dimension + 1);
    for (size_t i = 0; i < info->dimension; i++)
        point[i] = (double[]){0.3, 0x1p-53, 0.5, 1 - 0x1p-53}[i % 4];
    NamedArray *values;
    model_evaluate_inputs(model, point, arena, &values);
    model_evaluate_variables(model, point, arena, &values);
    model_trace_failure(model, point, 0);
    compare_with_reference(program, point);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    // The spec reader accepts only UTF-8.
    if (!g_utf8_validate_len((const char *)data, size, nullptr))
        return -1;
    g_autofree char *text = g_strndup(size ? (const char *)data : "", size);
    ModelSource source = {.text = text, .params = params, .param_count = G_N_ELEMENTS(params)};
    Limits limits = make_fuzzing_limits();
    Error error;
    g_autoptr(Model) model = model_compile(&source, &limits, &error);
    if (model)
        check_model(model);
    else
        check_rejection(&error);
    return 0;
}
