// Finds the nodes of the outputs and the controls.
#include "language/lowering/outputs.h"

#include <inttypes.h>
#include <string.h>

#include "ir/algebra.h"
#include "language/lowering/variables.h"

#define DEFAULT_OUTPUT_NAME "value"

// A job that a client evaluates has no simulators, so this index is free for the client.
enum { CLIENT_SIMULATOR = 0 };

static bool has_named_outputs(const ModelSource *source) {
    return source->output_count > 0 || source->levels.count > 0;
}

static bool reject_missing_value(Compiler *compiler) {
    const AstNode *last = compiler->script.block->last;
    if (!last)
        return REJECT(compiler, "The model is empty. A small one is: u ~ uniform(0, 1); u^2");
    return REJECT_AT(compiler, last, "The model must end with %s",
                     compiler->source->client_evaluates
                         ? "the vector to hand out, on a line of its own."
                         : "the expression to estimate, on a line of its own, unless \"outputs\" "
                           "names its variables.");
}

static bool check_output_count(Compiler *compiler, size_t count) {
    return count <= compiler->limits->outputs ||
           fail_field(compiler->error, ERROR_LIMIT_EXCEEDED,
                      compiler->source->output_count ? "outputs" : "model",
                      "There are %zu outputs, and the limit is %" PRIu64
                      ". Estimate a slice or a summary, or split the job.",
                      count, compiler->limits->outputs);
}

static bool name_outputs(Compiler *compiler, Model *model) {
    const ModelSource *source = compiler->source;
    const char *const *names =
        source->output_count ? source->outputs : (const char *const[]){DEFAULT_OUTPUT_NAME};
    size_t count = MAX(source->output_count, 1);
    if (source->levels.count > 0 && !source->levels.weights) {
        names = &source->levels.names[source->levels.count - 1];
        count = 1;
    }
    if (!check_output_count(compiler, count))
        return false;
    Arena *arena = graph_get_arena(compiler->graph);
    model->outputs = (NamedValues){ARENA_NEW(arena, NamedValue, count), count};
    for (size_t i = 0; i < count; i++) {
        for (size_t earlier = 0; earlier < i; earlier++) {
            if (strcmp(names[earlier], names[i]) == 0)
                return fail_field(compiler->error, ERROR_INVALID_VALUE, "outputs",
                                  "The output '%s' is named twice.", names[i]);
        }
        model->outputs.items[i].name = arena_copy_string(arena, names[i]);
    }
    return true;
}

// Returns whether `names` has `name`, or an element of it.
static bool is_name_listed(const char *name, const char *const *names, size_t count) {
    size_t length = strlen(name);
    for (size_t i = 0; i < count; i++) {
        if (strncmp(names[i], name, length) == 0 && (names[i][length] == '[' || !names[i][length]))
            return true;
    }
    return false;
}

static bool is_name_exported(const ModelSource *source, const char *name) {
    return is_name_listed(name, source->outputs, source->output_count) ||
           is_name_listed(name, source->levels.names, source->levels.count) ||
           is_name_listed(name, source->controls, source->control_count);
}

// A last line that starts with '-' is either the model's value or a misplaced continuation of the
// previous statement. It is the value only if that reading uses both the line and that statement. A
// sign with no space after it may also follow a declaration that the line does not use.
static bool check_leading_minus(Compiler *compiler) {
    const ModelSource *source = compiler->source;
    const Script *script = &compiler->script;
    const AstNode *previous = script->continued_statement;
    if (!previous)
        return true;
    const Binding *binding = get_binding(compiler, ast_get_target_name(previous)->symbol);
    size_t line_offset = source_get_line_offset(script->text, previous->location);
    bool shares_line =
        memchr(script->text + previous->location.offset - line_offset, ';', line_offset);
    bool is_declaration = previous->kind == AST_SAMPLE || shares_line ||
                          is_name_exported(source, binding->variable.name);
    bool is_spaced = g_ascii_isspace(script->text[script->minus_location.offset + 1]);
    bool is_previous_used =
        previous->kind == AST_DEF ? binding->is_called : binding->variable.is_used;
    bool is_value_used = !has_named_outputs(source) || source->client_evaluates ||
                         is_name_exported(source, DEFAULT_OUTPUT_NAME);
    if (is_value_used && (is_previous_used || (is_declaration && !is_spaced)))
        return true;
    fail(compiler->error, ERROR_MODEL,
         LEADING_OPERATOR_MESSAGE " If this line is the model's value, put it in brackets.", "-");
    error_set_location(compiler->error, script->text, script->minus_location);
    return false;
}

static bool lower_client_call(Compiler *compiler, Value *request, size_t output_count,
                              Value **values) {
    size_t size = shape_size(request->shape);
    if (size == 0)
        return REJECT(compiler, "The vector to hand out is empty.");
    NodeId *results = ARENA_NEW(compiler->arena, NodeId, output_count);
    graph_make_call(compiler->graph, CLIENT_SIMULATOR, compiler->one,
                    value_expand(compiler, request)->items, size, results, output_count);
    for (size_t i = 0; i < output_count; i++)
        values[i] = value_new_scalar(compiler, results[i]);
    return true;
}

// `last` is the value of the last expression, or null if there is none. `field` lists `name`.
static Value *find_output(Compiler *compiler, const char *name, Value *last, const char *field) {
    Variable *variable = &get_named_binding(compiler, name)->variable;
    bool is_last = last && strcmp(name, DEFAULT_OUTPUT_NAME) == 0 &&
                   !(has_named_outputs(compiler->source) && variable->is_assigned);
    if (!is_last && !variable_is_defined(variable)) {
        fail_field(compiler->error, ERROR_MODEL, field,
                   variable->has_shape_conflict
                       ? "The output '%s' has different shapes in different branches.%s"
                       : "The output '%s' is not a variable.%s",
                   name, strpbrk(name, "[(+-*/^") ? " Give it a name in the model." : "");
        suggest_variable(compiler, name);
        return nullptr;
    }
    Value *value = is_last ? last : variable_read(compiler, variable);
    if (shape_size(value->shape) == 0)
        return REJECT(compiler, "The output '%s' has no elements.", name);
    return value;
}

// Sets `values` to the `output_count` weighted sums of the source's levels.
static bool sum_levels(Compiler *compiler, size_t output_count, Value *last, Value **values) {
    LevelSums levels = compiler->source->levels;
    if (compiler->source->client_evaluates)
        return fail_field(compiler->error, ERROR_INAPPLICABLE_FIELD, "evaluator",
                          "`levels` are variables of the model, so a client cannot evaluate them. "
                          "Call a registered simulator for each level.");
    NodeId *nodes = ARENA_NEW(compiler->arena, NodeId, levels.count);
    for (size_t level = 0; level < levels.count; level++) {
        Value *value = find_output(compiler, levels.names[level], last, "levels");
        if (!value)
            return false;
        if (shape_size(value->shape) != 1)
            return fail_field(compiler->error, ERROR_MODEL, "levels",
                              "A level is one number, but '%s' is %s.", levels.names[level],
                              shape_describe(value->shape).text);
        nodes[level] = value_get_item(compiler, value, 0);
    }
    for (size_t output = 0; output < output_count; output++) {
        NodeId sum = make_constant(compiler->graph, 0);
        for (size_t level = 0; level < levels.count; level++) {
            double weight = levels.weights ? levels.weights[output * levels.count + level] : 1;
            if (weight != 0)
                sum = make_sum(compiler->graph, sum,
                               make_scaled(compiler->graph, weight, nodes[level]));
        }
        values[output] = value_new_scalar(compiler, sum);
    }
    return true;
}

static bool find_outputs(Compiler *compiler, NamedValues outputs, Value *last, Value **values) {
    if (compiler->source->levels.count > 0)
        return sum_levels(compiler, outputs.count, last, values);
    if (compiler->source->client_evaluates)
        return lower_client_call(compiler, last, outputs.count, values);
    for (size_t i = 0; i < outputs.count; i++) {
        values[i] = find_output(compiler, outputs.items[i].name, last, "outputs");
        if (!values[i])
            return false;
    }
    return true;
}

static bool flatten_outputs(Compiler *compiler, Model *model, Value *const *values) {
    size_t count = 0;
    for (size_t i = 0; i < model->outputs.count; i++)
        count += shape_size(values[i]->shape);
    if (!check_output_count(compiler, count))
        return false;
    Arena *arena = graph_get_arena(compiler->graph);
    const char **names = ARENA_NEW(arena, const char *, count + 1);
    NodeId *nodes = ARENA_NEW(arena, NodeId, count + compiler->source->control_count);
    model->info.output_nodes = model->output_nodes = nodes;
    model->info.outputs = names;
    model->info.output_count = count;
    for (size_t i = 0; i < model->outputs.count; i++) {
        NamedValue *output = &model->outputs.items[i];
        output->shape = values[i]->shape;
        output->nodes = nodes;
        output->node_count = shape_size(output->shape);
        for (size_t k = 0; k < output->node_count; k++) {
            *names++ = shape_format_element_name(output->shape, output->name, k, arena);
            *nodes++ = value_get_item(compiler, values[i], k);
        }
    }
    return true;
}

static Value *lower_control_text(Compiler *compiler, const char *text) {
    if (!parse_script(text, compiler->arena, compiler->symbols, compiler->step_budget,
                      &compiler->script, compiler->error))
        return nullptr;
    const AstNode *name = compiler->script.value;
    compiler_set_current_node(compiler, compiler->script.block);
    if (!name || compiler->script.block->child_count > 1 ||
        (name->kind != AST_NAME && name->kind != AST_INDEX))
        return REJECT(compiler,
                      "A control is a variable of the model, or an element such as v[0].");
    Value *value = lower_expression(compiler, name);
    if (value && shape_size(value->shape) != 1)
        return REJECT(compiler, "A control is one number, but this is %s. Name an element.",
                      shape_describe(value->shape).text);
    return value;
}

// An error in a control is not in the model's text, so it has a field and no line.
static Value *lower_control(Compiler *compiler, size_t index) {
    Script script = compiler->script;
    uint32_t dimension = coordinate_layout_get_dimension(compiler->layout);
    Value *value = lower_control_text(compiler, compiler->source->controls[index]);
    if (value && coordinate_layout_get_dimension(compiler->layout) != dimension)
        value = REJECT(compiler, "A control cannot call a function that declares inputs.");
    compiler->script = script;
    compiler_set_current_node(compiler, script.block);
    if (!value) {
        Error *error = compiler->error;
        g_snprintf(error->field, sizeof error->field, "controls[%zu].control", index);
        error->line = error->column = 0;
        error->excerpt[0] = '\0';
    }
    return value;
}

// Sets `output` to the index of control `index` among the outputs. A control that is not an output
// becomes a hidden one.
static bool find_control_output(Compiler *compiler, Model *model, size_t index, size_t *output) {
    ModelInfo *info = &model->info;
    compiler_charge_work(compiler, info->output_count, COST_READ);
    for (*output = 0; *output < info->output_count; ++*output) {
        if (strcmp(info->outputs[*output], compiler->source->controls[index]) == 0)
            return true;
    }
    Value *value = lower_control(compiler, index);
    if (!value)
        return false;
    NodeId node = value_get_item(compiler, value, 0);
    size_t end = info->output_count + info->hidden_count;
    while (*output < end && model->output_nodes[*output] != node)
        ++*output;
    if (*output == end) {
        model->output_nodes[end] = node;
        info->hidden_count++;
    }
    return check_output_count(compiler, info->output_count + info->hidden_count);
}

static bool find_controls(Compiler *compiler, Model *model, Value *last) {
    size_t count = compiler->source->control_count;
    size_t *control_outputs = ARENA_NEW(graph_get_arena(compiler->graph), size_t, count);
    model->info.control_outputs = control_outputs;
    if (count > 0 && last) {
        Variable *variable = &get_named_binding(compiler, DEFAULT_OUTPUT_NAME)->variable;
        if (!variable_is_defined(variable))
            variable_set_value(compiler, variable, last);
    }
    for (size_t i = 0; i < count; i++) {
        if (!find_control_output(compiler, model, i, &control_outputs[i]))
            return false;
    }
    return true;
}

bool lower_outputs(Compiler *compiler, Model *model) {
    const ModelSource *source = compiler->source;
    const AstNode *expression = compiler->script.value;
    if (!name_outputs(compiler, model))
        return false;
    if (!expression && (source->client_evaluates || !has_named_outputs(source)))
        return reject_missing_value(compiler);
    Value *last = expression ? lower_expression(compiler, expression) : nullptr;
    if (expression && !(last && check_leading_minus(compiler)))
        return false;
    g_autofree Value **values = g_new0(Value *, model->outputs.count);
    return find_outputs(compiler, model->outputs, last, values) &&
           flatten_outputs(compiler, model, values) && find_controls(compiler, model, last);
}
