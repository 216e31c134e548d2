// Compiles a spec's model through the language and the backend.
#include "engine/stage_model.h"

#include <inttypes.h>

#include "engine/estimator_config.h"
#include "engine/gradient/gradient.h"
#include "engine/model_callbacks.h"
#include "engine/transforms/transformed_graph.h"
#include "ir/passes/smoothness.h"

enum { EXECUTOR_BYTES_PER_STEP = 256, MIN_EXECUTOR_LIMIT = 64 << 20 };

// A weight is an exponential or a normal tail, which amplifies the rounding of an exponent of up to
// about 700. That error does not average out if a transform makes the integrand nearly constant.
constexpr double MAX_WEIGHT_ERROR = 0x1p-42;

static ModelSource make_model_source(const Spec *spec, const PlanContext *context) {
    const char **controls = ARENA_NEW(spec->arena, const char *, spec->control_count);
    for (size_t i = 0; i < spec->control_count; i++)
        controls[i] = spec->controls[i].control;
    return (ModelSource){.text = spec->model,
                         .params = spec->params,
                         .param_count = spec->param_count,
                         .runtime_params = spec->gradient.items,
                         .runtime_param_count = spec->gradient.count,
                         .outputs = spec->outputs.items,
                         .output_count = spec->outputs.count,
                         .levels = {spec->levels.items, spec->levels.count, spec->level_weights},
                         .controls = controls,
                         .control_count = spec->control_count,
                         .simulators = context->simulators,
                         .simulator_count = context->simulator_count,
                         .client_evaluates = spec->evaluator == EVALUATOR_CLIENT};
}

static bool compile_program(Compilation *compilation, const Limits *limits, Error *error) {
    const Program *program = compilation->program = arena_adopt(
        compilation->arena,
        program_new(compilation->graph, compilation->output_nodes, compilation->output_count),
        (GDestroyNotify)program_free);
    size_t call_value_count =
        program_count_call_inputs(program) + program_count_call_results(program);
    if (call_value_count > limits->steps)
        return fail_field(error, ERROR_LIMIT_EXCEEDED, "model",
                          "The simulator calls of one evaluation take and return %zu numbers, and "
                          "the limit (steps) is %" PRIu64 ". Make fewer calls in a loop.",
                          call_value_count, limits->steps);
    compilation->executable =
        arena_adopt(compilation->arena, backend_compile(program), (GDestroyNotify)executable_free);
    double executor_bytes = (double)compilation->executable->executor_bytes[0];
    double max_bytes = MAX((double)limits->steps * EXECUTOR_BYTES_PER_STEP, MIN_EXECUTOR_LIMIT);
    if (executor_bytes > max_bytes)
        return fail_field(
            error, ERROR_LIMIT_EXCEEDED, "model",
            "The arrays that the model holds at once need %.0f MB per worker, and the "
            "limit, which follows the limit on steps, is %.0f MB. Use shorter arrays, "
            "or accumulate in a loop without storing each value.",
            executor_bytes / 1e6, max_bytes / 1e6);
    return true;
}

// A simulator is never searched.
static void measure_search(Compilation *compilation) {
    const ModelInfo *info = model_get_info(compilation->model);
    if (program_count_calls(compilation->program) == 0)
        compilation->search_size =
            search_measure(compilation->graph, compilation->output_nodes,
                           compilation->plain->output_count, info->dimension);
}

static const Compilation *compile_plain(const Spec *spec, const ModelSource *source,
                                        const Limits *limits, Error *error) {
    Model *model = model_compile(source, limits, error);
    if (!model)
        return nullptr;
    Compilation *compilation = compilation_new(spec->arena);
    compilation->model = arena_adopt(compilation->arena, model, (GDestroyNotify)model_free);
    if (spec->gradient.count && !gradient_extend_model(model, spec->model, limits, error))
        return nullptr;
    const ModelInfo *info = model_get_info(model);
    compilation->graph = info->graph;
    compilation->output_nodes = info->output_nodes;
    compilation->output_count = info->output_count + info->hidden_count;
    compilation->smoothness = info->smoothness;
    if (!compile_program(compilation, limits, error))
        return nullptr;
    measure_search(compilation);
    return compilation;
}

// Rejects the fields whose results would not describe the model's own distribution.
static bool check_transformed_fields(const Spec *spec, const Transform *transform, Error *error) {
    if (spec->sensitivity)
        return fail_field(error, ERROR_INAPPLICABLE_FIELD, "transform",
                          "`transform` mixes the inputs that `sensitivity` varies separately. Omit "
                          "one of them.");
    if ((spec->quantile_count > 0 || spec->shortfall_count > 0) && transform_is_weighted(transform))
        return fail_field(error, ERROR_INAPPLICABLE_FIELD, "transform",
                          "This `transform` weights the evaluations, and `%s` requires equal "
                          "weights. Omit one of them.",
                          spec->quantile_count > 0 ? "quantiles" : "expected_shortfall");
    return true;
}

// Returns a copy of the `old_count` `items`, followed by zeros up to `count`.
static void *extend_items(Arena *arena, const void *items, size_t old_count, size_t count,
                          size_t size) {
    return memcpy(arena_allocate(arena, count, size), items, old_count * size);
}

// Adds the hidden outputs of `weighting` to the per-output arrays of `model`.
static void add_weighting(StageModel *model, const Weighting *weighting, Arena *arena) {
    EstimatorConfig *config = &model->config;
    size_t old_count = config->output_count;
    size_t count = old_count + weighting_count_outputs(weighting->reported_count);
    config->weighting = weighting;
    config->table_error += MAX_WEIGHT_ERROR;
    config->output_count = count;
    config->hidden_count += count - old_count;
    config->exact = extend_items(arena, config->exact, old_count, count, sizeof(bool));
    const char **names = extend_items(arena, config->outputs, old_count, count + 1, sizeof *names);
    for (size_t i = old_count; i < count; i++)
        names[i] = "weight";
    config->outputs = names;
    bool *is_control = extend_items(arena, model->is_control, old_count, count, sizeof(bool));
    is_control[estimator_get_weight_output(config)] = true; // like a control, it has a known mean
    model->is_control = is_control;
}

static const Compilation *compile_transformed(const StageModel *plain, const Spec *spec,
                                              const Transform *transform, const Limits *limits,
                                              Arena *arena, Error *error) {
    const ModelInfo *info = plain->info;
    if (!check_transformed_fields(spec, transform, error) ||
        !transform_check(transform, info->dimension, info->output_count, error))
        return nullptr;
    Compilation *compilation = compilation_new(arena);
    compilation->plain = compilation_share(plain->compilation, compilation->arena);
    compilation->model = plain->model;
    TransformedGraph integrand =
        transformed_graph_new(info, &plain->config, transform, limits->steps, compilation->arena);
    if (graph_is_exhausted(integrand.graph)) {
        fail_field(error, ERROR_LIMIT_EXCEEDED, "transform",
                   "With `transform`, the model exceeds the limit (steps) of %" PRIu64
                   ". Use fewer components, directions or steps.",
                   limits->steps);
        return nullptr;
    }
    Smoothness *smoothness = ARENA_NEW(compilation->arena, Smoothness, integrand.output_count);
    graph_find_smoothness(integrand.graph, integrand.output_nodes, integrand.output_count,
                          smoothness);
    compilation->graph = integrand.graph;
    compilation->output_nodes = integrand.output_nodes;
    compilation->output_count = integrand.output_count;
    compilation->smoothness = smoothness;
    compilation->weighting = integrand.weighting;
    if (!compile_program(compilation, limits, error))
        return nullptr;
    if (transform_samples_regions(transform))
        measure_search(compilation);
    return compilation;
}

// Returns `plain` under `transform`, which `compilation` has applied; null if that is null.
static const StageModel *attach_transform(const StageModel *plain, const Transform *transform,
                                          const Compilation *compilation, Arena *arena) {
    if (!compilation)
        return nullptr;
    StageModel *model = arena_copy(arena, plain, 1, sizeof *plain);
    model->transform = transform;
    model->compilation = compilation;
    if (compilation->weighting)
        add_weighting(model, compilation->weighting, arena);
    model->config.regularity = regularity_from_model(model, arena);
    return model;
}

const StageModel *stage_model_transform(const StageModel *plain, const Spec *spec,
                                        const Transform *transform, const Limits *limits,
                                        Arena *arena, Error *error) {
    return attach_transform(
        plain, transform, compile_transformed(plain, spec, transform, limits, arena, error), arena);
}

const StageModel *stage_model_compile(Spec *spec, const PlanContext *context, Error *error) {
    if (!gradient_check_spec(spec, error))
        return nullptr;
    ModelSource source = make_model_source(spec, context);
    const Compilation *shared = spec->compilation;
    spec->compilation = nullptr;
    const Compilation *plain =
        shared ? shared->plain : compile_plain(spec, &source, context->limits, error);
    if (!plain)
        return nullptr;
    StageModel *model = ARENA_NEW(spec->arena, StageModel, 1);
    *model = (StageModel){.model = plain->model,
                          .info = model_get_info(plain->model),
                          .plain = model,
                          .compilation = plain,
                          .has_external_calls = program_count_calls(plain->program) > 0};
    model->config.regularity = regularity_from_model(model, spec->arena);
    if (!estimator_config_resolve(model, spec, &source, context->limits, error))
        return nullptr;
    if (!spec_has_field(spec, FIELD_TRANSFORM))
        return model;
    return shared ? attach_transform(model, &spec->transform, shared, spec->arena)
                  : stage_model_transform(model, spec, &spec->transform, context->limits,
                                          spec->arena, error);
}

size_t stage_model_get_bytes(const StageModel *model) {
    // These count the elements of growable arrays, whose capacity is up to twice their length.
    size_t bytes = arena_get_bytes(model->compilation->arena) +
                   2 * (graph_get_bytes(model->compilation->graph) +
                        program_get_bytes(model->compilation->program) +
                        model->compilation->executable->bytes);
    return bytes + (model->transform ? stage_model_get_bytes(model->plain) : 0);
}

size_t stage_model_get_executor_bytes(const StageModel *model, bool evaluates_pairs) {
    return model->compilation->executable->executor_bytes[evaluates_pairs];
}

Executor *stage_model_new_executor(const StageModel *model, bool evaluates_pairs) {
    return executor_new(model->compilation->executable,
                        &(ExecutorOptions){.mirrors = evaluates_pairs ? model->mirrors : nullptr,
                                           .parameters = model->info->parameters});
}

uint32_t stage_model_map_coordinate(const StageModel *model, unsigned member, uint32_t coordinate) {
    bool reads_b =
        model->sensitivity_sets && member > 0 &&
        (member == 1 || sensitivity_sets_contain(model->sensitivity_sets, member - 2, coordinate));
    return reads_b ? (uint32_t)model->info->dimension + coordinate : coordinate;
}
