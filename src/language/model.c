// Compiles a model, and evaluates its inputs and variables at a point.
#include <string.h>

#include "ir/passes/fuse.h"
#include "ir/passes/smoothness.h"

#include "language/input_evaluator.h"
#include "language/lowering/folding.h"
#include "language/lowering/inputs.h"
#include "language/lowering/lowering.h"
#include "language/lowering/outputs.h"

// Appends the nodes that hold the elements of `value` to `nodes`.
static void append_value_nodes(Compiler *compiler, Value *value, GArray *nodes) {
    if (value->kind == VALUE_NODES) {
        g_array_append_vals(nodes, value->items, (guint)shape_size(value->shape));
        return;
    }
    NodeId array = value_get_array(compiler, value);
    g_array_append_val(nodes, array);
}

// Copies `name` and `nodes` to the graph's arena, and empties `nodes`.
static NamedValue make_named_value(Compiler *compiler, const char *name, Shape shape,
                                   GArray *nodes) {
    Arena *arena = graph_get_arena(compiler->graph);
    NamedValue value = {arena_copy_string(arena, name), shape,
                        arena_copy(arena, nodes->data, nodes->len, sizeof(NodeId)), nodes->len};
    g_array_set_size(nodes, 0);
    return value;
}

static void list_inputs(Compiler *compiler, Model *model) {
    Arena *arena = graph_get_arena(compiler->graph);
    g_autoptr(GArray) groups = inputs_group_draws(compiler, 0);
    g_autoptr(GArray) nodes = g_array_sized_new(false, false, sizeof(NodeId), 1);
    ModelInput *sampled_inputs = ARENA_NEW(arena, ModelInput, compiler->sampled_names->len);
    model->inputs = (NamedValues){ARENA_NEW(arena, NamedValue, groups->len), groups->len};
    for (size_t i = 0; i < groups->len; i++) {
        const InputGroup *group = &g_array_index(groups, InputGroup, i);
        const InputDraw *total = &group->total, *first = group->draws->pdata[0];
        for (size_t k = 0; k < group->draws->len; k++)
            append_value_nodes(compiler, ((const InputDraw *)group->draws->pdata[k])->value, nodes);
        Shape shape =
            group->draws->len > 1 ? make_vector_shape(group->element_count) : first->value->shape;
        model->inputs.items[i] = make_named_value(compiler, total->symbol->name, shape, nodes);
        if (total->coordinate_count > 0)
            sampled_inputs[get_binding(compiler, total->symbol)->input_index] =
                (ModelInput){.name = model->inputs.items[i].name,
                             .coordinate_count = total->coordinate_count,
                             .shape = shape,
                             .elementwise = total->is_elementwise,
                             .first_coordinate = total->first_coordinate};
    }
    model->info.inputs = sampled_inputs;
    model->info.input_count = compiler->sampled_names->len;
    model->info.layout = compiler->layout;
    model->info.dimension = coordinate_layout_get_dimension(compiler->layout);
}

static bool is_model_variable(const Binding *binding) {
    return binding->variable.is_assigned && binding->variable.state.value;
}

// Lists the model's own variables, and then the outputs that are not among them.
static void list_variables(Compiler *compiler, Model *model) {
    NamedValues *variables = &model->variables;
    variables->items = ARENA_NEW(graph_get_arena(compiler->graph), NamedValue,
                                 compiler->bindings->len + model->outputs.count);
    g_autoptr(GArray) nodes = g_array_sized_new(false, false, sizeof(NodeId), 1);
    for (size_t i = 0; i < compiler->bindings->len && compiler_charge_work(compiler, 0, 0); i++) {
        const Binding *binding = compiler->bindings->pdata[i];
        if (!is_model_variable(binding))
            continue;
        Value *value = binding->variable.state.value;
        append_value_nodes(compiler, value, nodes);
        compiler_charge_work(compiler, nodes->len, COST_READ);
        variables->items[variables->count++] =
            make_named_value(compiler, binding->variable.name, value->shape, nodes);
    }
    for (size_t i = 0; i < model->outputs.count && !compiler->source->client_evaluates; i++) {
        if (!is_model_variable(get_named_binding(compiler, model->outputs.items[i].name)))
            variables->items[variables->count++] = model->outputs.items[i];
    }
}

static void append_roots(GArray *roots, NamedValues values) {
    for (size_t i = 0; i < values.count; i++)
        g_array_append_vals(roots, values.items[i].nodes, (guint)values.items[i].node_count);
}

// The limit covers the variables too, since they can be evaluated at a point.
static bool check_operation_count(Compiler *compiler, const Model *model) {
    if (graph_get_loop_count(compiler->graph) == 1)
        return true;
    g_autoptr(GArray) roots = g_array_new(false, false, sizeof(NodeId));
    g_array_append_vals(roots, model->output_nodes,
                        (guint)(model->info.output_count + model->info.hidden_count));
    append_roots(roots, model->variables);
    append_roots(roots, model->inputs);
    g_autoptr(Regions) regions =
        regions_new(compiler->graph, (const void *)roots->data, roots->len);
    LoopId costliest_loop;
    double count = count_operations(compiler->graph, regions, &costliest_loop);
    if (count <= (double)get_operation_limit(compiler))
        return true;
    if (costliest_loop != NO_LOOP && costliest_loop < compiler->loop_origins->len)
        compiler_set_current_node(compiler, compiler->loop_origins->pdata[costliest_loop]);
    return reject_operation_count(compiler, count);
}

static void copy_runtime_parameters(const ModelSource *source, Model *model) {
    g_autoptr(GArray) values = g_array_sized_new(false, false, sizeof(double), 1);
    for (size_t i = 0; i < source->runtime_param_count; i++) {
        const NamedArray *param = source->params;
        while (strcmp(param->name, source->runtime_params[i]) != 0)
            param++;
        g_array_append_vals(values, param->array.values, (guint)shape_size(param->array.shape));
    }
    model->info.parameters =
        arena_copy(graph_get_arena(model->graph), values->data, values->len, sizeof(double));
    model->info.parameter_count = values->len;
}

Model *model_compile(const ModelSource *source, const Limits *limits, Error *error) {
    g_auto(Compiler) compiler;
    if (!compiler_init(&compiler, source->text, source, limits, error))
        return nullptr;
    Arena *arena = graph_get_arena(compiler.graph);
    Model *model = ARENA_NEW(arena, Model, 1);
    if (!lower_block(&compiler, compiler.script.block) || !lower_outputs(&compiler, model))
        return nullptr;
    list_inputs(&compiler, model);
    list_variables(&compiler, model);
    if (!compiler_check_budgets(&compiler) || !check_operation_count(&compiler, model))
        return nullptr;

    ModelInfo *info = &model->info;
    size_t root_count = info->output_count + info->hidden_count;
    info->graph = model->graph = g_steal_pointer(&compiler.graph);
    copy_runtime_parameters(source, model);
    model->knot_lookup_count = compiler.knot_lookups->len;
    model->knot_lookups = arena_copy(arena, compiler.knot_lookups->data, model->knot_lookup_count,
                                     sizeof(KnotLookup));

    info->portable = !graph_has_used_function(model->graph);
    Smoothness *smoothness = ARENA_NEW(arena, Smoothness, root_count);
    graph_find_smoothness(model->graph, model->output_nodes, root_count, smoothness);
    info->smoothness = smoothness;
    info->saturation_sites = sampler_get_saturation_sites(compiler.sampler);
    info->simulator_used = compiler.simulator_used;
    info->problem_hash = compute_problem_hash(&compiler.script, source, model, arena);
    return model;
}

void model_free(Model *model) {
    if (model)
        graph_free(model->graph);
}

const ModelInfo *model_get_info(const Model *model) {
    return &model->info;
}

// It has the fused graph, which has the bits of a run. It serves for variables too.
struct InputEvaluator {
    const Model *model;
    NamedValues values;
    Graph *graph;
    GArray *roots; // of NodeId: those of `values` in `graph`
};

static InputEvaluator *create_evaluator(const Model *model, NamedValues values) {
    GArray *roots = g_array_new(false, false, sizeof(NodeId));
    append_roots(roots, values);
    NodeId *root = (void *)roots->data;
    InputEvaluator evaluator = {model, values, graph_fuse(model->graph, root, roots->len, root),
                                roots};
    return g_memdup2(&evaluator, sizeof evaluator);
}

InputEvaluator *input_evaluator_new(const Model *model) {
    return create_evaluator(model, model->inputs);
}

void input_evaluator_free(InputEvaluator *evaluator) {
    graph_free(evaluator->graph);
    g_array_unref(evaluator->roots);
    g_free(evaluator);
}

size_t input_evaluator_run(const InputEvaluator *evaluator, const double *point, Arena *arena,
                           NamedArray **inputs) {
    const Model *model = evaluator->model;
    const Graph *graph = evaluator->graph;
    NamedValues values = evaluator->values;
    const NodeId *root = (const void *)evaluator->roots->data;
    g_autoptr(Evaluation) evaluation =
        evaluation_new(graph, root, evaluator->roots->len,
                       &(EvaluationInputs){.point = point, .parameters = model->info.parameters});
    *inputs = ARENA_NEW(arena, NamedArray, values.count);
    for (size_t i = 0; i < values.count; i++) {
        const NamedValue *value = &values.items[i];
        double *element = ARENA_NEW(arena, double, shape_size(value->shape));
        (*inputs)[i] = (NamedArray){arena_copy_string(arena, value->name), {value->shape, element}};
        for (size_t node = 0; node < value->node_count; node++, root++) {
            size_t length = graph_get_node(graph, *root)->length;
            if (length == 0)
                *element++ = evaluation_get_value(evaluation, *root);
            for (size_t k = 0; k < length; k++)
                *element++ = evaluation_get_element(evaluation, *root, k);
        }
    }
    return values.count;
}

size_t model_evaluate_inputs(const Model *model, const double *point, Arena *arena,
                             NamedArray **inputs) {
    g_autoptr(InputEvaluator) evaluator = input_evaluator_new(model);
    return input_evaluator_run(evaluator, point, arena, inputs);
}

size_t model_evaluate_variables(const Model *model, const double *point, Arena *arena,
                                NamedArray **variables) {
    g_autoptr(InputEvaluator) evaluator = create_evaluator(model, model->variables);
    return input_evaluator_run(evaluator, point, arena, variables);
}

FailureOrigin model_trace_failure(const Model *model, const double *point, size_t output) {
    NodeId root;
    g_autoptr(Graph) graph = graph_fuse(model->graph, &model->output_nodes[output], 1, &root);
    return graph_find_failure_origin(
        graph, root, &(EvaluationInputs){.point = point, .parameters = model->info.parameters});
}
