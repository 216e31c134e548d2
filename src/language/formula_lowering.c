// Lowers the expression of a derived value, and rejects one that is not smooth.
#include "language/formula_lowering.h"

#include "ir/regions.h"
#include "language/compiled.h"
#include "language/lowering/lowering.h"

// Each node may have a singularity, and each singularity costs an evaluation of the gradient.
enum { MAX_FORMULA_NODES = 10000 };

// The mean of each output is a run-time parameter.
static void bind_outputs(Compiler *compiler, const Model *model) {
    uint32_t parameter_count = 0;
    for (size_t i = 0; i < model->outputs.count; i++) {
        const NamedValue *output = &model->outputs.items[i];
        Value *means = value_new_nodes(compiler, output->shape);
        for (size_t k = 0; k < shape_size(output->shape); k++)
            means->items[k] = graph_make_parameter(compiler->graph, parameter_count++, 0);
        variable_set_value(compiler, &get_named_binding(compiler, output->name)->variable, means);
    }
}

static bool lower_formula(Compiler *compiler, const Model *model, NodeId *root) {
    const Script *script = &compiler->script;
    if (!script->value || script->block->child_count != 1)
        return REJECT(compiler, "A derived value is one expression, such as a / b.");
    bind_outputs(compiler, model);
    Value *value = lower_expression(compiler, script->value);
    if (!value)
        return false;
    if (shape_size(value->shape) != 1)
        return REJECT(compiler, "A derived value is one number, but this is %s.",
                      shape_describe(value->shape).text);
    *root = value_get_item(compiler, value, 0);
    return true;
}

// The branch cut of atan2 is accepted, like the kinks of abs, min and max.
static bool is_differentiable(const Node *node) {
    if (node->kind == NODE_OPERATION)
        return operations[node->operation].smoothness != SMOOTHNESS_DISCONTINUOUS ||
               node->operation == OP_ATAN2;
    if (node->kind == NODE_FUNCTION)
        return node->function->smoothness != SMOOTHNESS_DISCONTINUOUS;
    return node->kind == NODE_CONSTANT || node->kind == NODE_PARAMETER || node->kind == NODE_DOT;
}

static bool check_smooth(Compiler *compiler, NodeId root) {
    g_autoptr(Regions) regions = regions_new(compiler->graph, &root, 1);
    NodeList nodes = regions_get_nodes(regions, NO_LOOP);
    for (size_t i = 0; i < nodes.count; i++) {
        const Node *node = graph_get_node(compiler->graph, nodes.items[i]);
        if (is_differentiable(node))
            continue;
        const char *name = node->kind == NODE_OPERATION ? operations[node->operation].name : "";
        return REJECT(compiler,
                      "A derived value must be a smooth function of the outputs, but %s is "
                      "discontinuous. For the probability of an event, make its indicator an "
                      "output of the model.",
                      g_ascii_isalpha(name[0]) ? name
                      : name[0] == '%'         ? "'%'"
                                               : "a comparison or an index");
    }
    return true;
}

Graph *formula_lower(const char *text, const Model *model, const ModelSource *source,
                     const Limits *limits, NodeId *root, Error *error) {
    ModelSource params = {.params = source->params, .param_count = source->param_count};
    Limits formula_limits = *limits;
    formula_limits.steps = MAX_FORMULA_NODES + model_get_info(model)->output_count;
    g_auto(Compiler) compiler;
    if (!compiler_init(&compiler, text, &params, &formula_limits, error))
        return nullptr;
    compiler.is_derived_expression = true;

    if (!lower_formula(&compiler, model, root) || !compiler_check_budgets(&compiler) ||
        !check_smooth(&compiler, *root))
        return nullptr;
    return g_steal_pointer(&compiler.graph);
}
