// Lowers sampling statements, `x[n] ~ distribution(...)`. A long array of independent inputs is
// lazy, so its coordinates are generated in the loop that reads them.
#include <string.h>

#include "ir/algebra.h"
#include "language/lowering/control_flow.h"
#include "language/lowering/elementwise.h"
#include "language/lowering/folding.h"
#include "language/lowering/inputs.h"
#include "language/lowering/lowering.h"
#include "language/syntax/hints.h"

enum {
    COST_STATEMENT = 1000,
    COST_DRAW = 400,
    COST_FOLDED_DRAW = 20000, // a quantile of a constant `u=` is computed at compile time
    MAX_ARGUMENT_COUNT = MAX_GENERATOR_OPERAND_COUNT - 1,
};

// A sampling statement with its arguments lowered.
typedef struct {
    const Distribution *distribution;
    Shape shape;
    DistributionArgument arguments[MAX_ARGUMENT_COUNT]; // only `name` and `text` are set
    Value *values[MAX_ARGUMENT_COUNT];                  // null for a string
    size_t argument_count;
    Value *uniforms; // the value of `u=`, or null
    uint32_t first_coordinate;
    NodeId coordinate_offset;
} LoweredSample;

static bool find_distribution(Compiler *compiler, const AstNode *call, LoweredSample *sample) {
    const char *name = call->symbol->name, *hint = find_distribution_hint(name);
    sample->distribution = distribution_find(name);
    if (sample->distribution)
        return true;
    if (hint)
        return REJECT_AT(compiler, call, "Unknown distribution '%s'. %s", name, hint);
    compiler_set_error(compiler, call, ERROR_MODEL, "Unknown distribution '%s'.", name);
    error_suggest_similar(compiler->error, name, distribution_get_names());
    if (compiler->error->suggestion_count == 0) {
        g_autofree char *names = g_strjoinv(", ", (char **)distribution_get_names());
        error_append(compiler->error, " There are: %s.", names);
    }
    return false;
}

static bool lower_declared_shape(Compiler *compiler, const AstNode *target,
                                 const Variable *variable, Shape *shape) {
    *shape = SCALAR_SHAPE;
    if (target->kind != AST_INDEX)
        return true;
    for (const AstNode *size = target->first->next; size; size = size->next) {
        Value *value = lower_expression(compiler, size);
        if (!value || !value_to_length(compiler, value, &shape->lengths[shape->rank++]))
            return false;
    }
    // In Stan and BUGS the brackets name one element.
    const Value *old_value = variable->state.value;
    bool replaces_array = compiler->control.loop_depth > 0 && old_value &&
                          old_value->shape.rank > 0 && !variable->is_sampled &&
                          !shapes_are_equal(old_value->shape, *shape);
    if (replaces_array || shape_count_rows(*shape) == 0 || shape_count_columns(*shape) == 0)
        return REJECT(compiler,
                      "Before '~', the brackets give a size, so this would make '%s' %s. To draw "
                      "one element, write e ~ ...; %s[i] = e.",
                      variable->name, shape_describe(*shape).text, variable->name);
    return true;
}

static bool is_uniform_argument(const AstNode *argument) {
    return argument->kind == AST_NAMED && strcmp(argument->symbol->name, "u") == 0;
}

static bool lower_uniforms(Compiler *compiler, const AstNode *call, const AstNode *argument,
                           LoweredSample *sample) {
    if (sample->uniforms)
        return REJECT_AT(compiler, argument, "'u' is given twice.");
    sample->uniforms = lower_expression(compiler, argument->first);
    if (!sample->uniforms)
        return false;
    if (sample->shape.rank == 0 && shape_size(sample->uniforms->shape) != 1)
        return REJECT(compiler, "u is %s, so the input needs its size, as in x[n] ~ %s(...).",
                      shape_describe(sample->uniforms->shape).text, call->symbol->name);
    return check_broadcast(compiler, sample->uniforms, sample->shape);
}

static bool lower_arguments(Compiler *compiler, const AstNode *call, LoweredSample *sample) {
    for (const AstNode *argument = call->first; argument; argument = argument->next) {
        if (is_uniform_argument(argument)) {
            if (!lower_uniforms(compiler, call, argument, sample))
                return false;
            continue;
        }
        size_t k = sample->argument_count++;
        if (k == MAX_ARGUMENT_COUNT)
            return REJECT_AT(compiler, argument, "There are too many arguments for %s.",
                             call->symbol->name);
        bool is_named = argument->kind == AST_NAMED;
        const AstNode *expression = is_named ? argument->first : argument;
        sample->arguments[k].name = is_named ? argument->symbol->name : nullptr;
        if (expression->kind == AST_STRING) {
            sample->arguments[k].text = expression->symbol->name;
            continue;
        }
        sample->values[k] = lower_expression(compiler, expression);
        if (!sample->values[k])
            return false;
    }
    return true;
}

static NodeId make_uniform(Compiler *compiler, const LoweredSample *sample, ElementIndex row,
                           ElementIndex column) {
    Graph *graph = compiler->graph;
    if (sample->uniforms) {
        NodeId uniform = value_get_element(compiler, sample->uniforms, row, column);
        compiler_charge_work(
            compiler, 1, graph_is_constant(graph, uniform, nullptr) ? COST_FOLDED_DRAW : COST_DRAW);
        return uniform;
    }
    ElementIndex index = find_flat_index(compiler, sample->shape, row, column);
    if (!index_is_constant(index))
        return graph_make_coordinate_at(
            graph, sample->first_coordinate,
            make_sum(graph, sample->coordinate_offset, index_to_node(compiler->graph, index)));
    uint32_t coordinate = sample->first_coordinate + (uint32_t)index.offset;
    return sample->coordinate_offset == compiler->zero
               ? graph_make_coordinate(graph, coordinate)
               : graph_make_coordinate_at(graph, coordinate, sample->coordinate_offset);
}

static bool sample_tensor(Compiler *compiler, const LoweredSample *sample,
                          const DistributionArgument *arguments, Tensor uniforms, NodeId *values,
                          Error *error) {
    SamplingStatement statement = {.distribution = sample->distribution,
                                   .arguments = arguments,
                                   .argument_count = sample->argument_count,
                                   .uniforms = uniforms,
                                   .from_cube = !sample->uniforms};
    return sampler_sample(compiler_get_sampler(compiler), &statement, values, error);
}

// Makes one element of an array of independent inputs.
static bool sample_element(Compiler *compiler, const LoweredSample *sample, ElementIndex row,
                           ElementIndex column, NodeId *value, Error *error) {
    DistributionArgument arguments[MAX_ARGUMENT_COUNT];
    NodeId parameters[MAX_ARGUMENT_COUNT];
    for (size_t k = 0; k < sample->argument_count; k++) {
        arguments[k] = sample->arguments[k];
        if (sample->values[k]) {
            parameters[k] = value_get_element(compiler, sample->values[k], row, column);
            arguments[k].value = (Tensor){SCALAR_SHAPE, &parameters[k]};
        }
    }
    NodeId uniform = make_uniform(compiler, sample, row, column);
    compiler_charge_work(compiler, 1, COST_DRAW);
    return sample_tensor(compiler, sample, arguments, (Tensor){SCALAR_SHAPE, &uniform}, value,
                         error);
}

static NodeId make_sample_element(Compiler *compiler, const ElementGenerator *generator,
                                  ElementIndex row, ElementIndex column) {
    NodeId value;
    g_autofree Error *error = g_new(Error, 1);
    return sample_element(compiler, generator->context, row, column, &value, error)
               ? value
               : make_constant(compiler->graph, NAN);
}

// Samples the elements at which a constant array `parameter` is smallest and largest. That reports
// an invalid parameter at compile time, without a node for each element.
static bool check_parameter_extremes(Compiler *compiler, const LoweredSample *sample,
                                     Value *parameter) {
    const double *constants = value_get_constants(compiler, parameter);
    size_t extremes[2] = {}, column_count = shape_count_columns(parameter->shape);
    for (size_t i = 1; i < shape_size(parameter->shape); i++) {
        extremes[0] =
            constants[i] < constants[extremes[0]] || isnan(constants[i]) ? i : extremes[0];
        extremes[1] = constants[i] > constants[extremes[1]] ? i : extremes[1];
    }
    compiler_charge_work(compiler, shape_size(parameter->shape), 2 * COST_COPY);
    NodeId value;
    for (size_t k = 0; k < G_N_ELEMENTS(extremes); k++) {
        if (!sample_element(compiler, sample, index_from_size(extremes[k] / column_count),
                            index_from_size(extremes[k] % column_count), &value, compiler->error))
            return false;
    }
    return true;
}

static Value *sample_lazily(Compiler *compiler, LoweredSample *sample) {
    NodeId value;
    if (!sample_element(compiler, sample, (ElementIndex){}, (ElementIndex){}, &value,
                        compiler->error))
        return nullptr;
    ElementGenerator generator = {make_sample_element, .context = sample,
                                  .context_size = sizeof *sample, .keeps_operands = true};
    size_t operand_count = 0;
    for (size_t k = 0; k < sample->argument_count; k++) {
        Value *parameter = sample->values[k];
        if (!parameter)
            continue;
        if (parameter->kind != VALUE_FILLED && value_is_constant(parameter) &&
            !check_parameter_extremes(compiler, sample, parameter))
            return nullptr;
        if (shape_size(parameter->shape) < shape_size(sample->shape))
            sample->values[k] = value_store(compiler, parameter);
        generator.operands[operand_count++] = sample->values[k];
    }
    generator.operands[operand_count] = sample->uniforms;
    return value_generate(compiler, sample->shape, &generator);
}

// Returns whether each value depends on no other element's uniform. The uniforms are the first
// nodes made since `first_node`.
static bool is_elementwise(const Graph *graph, NodeId first_node, const Value *uniforms,
                           const NodeId *values) {
    const NodeId none = NAN_NODE, several = UINT32_MAX;
    g_autofree NodeId *sources = g_new0(NodeId, graph_get_node_count(graph) - first_node);
    for (NodeId id = first_node; id < graph_get_node_count(graph); id++) {
        const Node *node = graph_get_node(graph, id);
        NodeId source = node->kind == NODE_COORDINATE ? id : none;
        for (size_t i = 0; i < node->operand_count; i++) {
            NodeId operand = graph_get_operands(graph, id)[i];
            NodeId other = operand >= first_node ? sources[operand - first_node] : none;
            if (other != none)
                source = source == none || source == other ? other : several;
        }
        sources[id - first_node] = source;
    }
    for (size_t i = 0; i < shape_size(uniforms->shape); i++) {
        NodeId source = values[i] >= first_node ? sources[values[i] - first_node] : none;
        if (source != none && source != uniforms->items[i])
            return false;
    }
    return true;
}

// Fills `arguments` with the statement's arguments as whole arrays.
static void convert_arguments(Compiler *compiler, const LoweredSample *sample,
                              DistributionArgument *arguments) {
    for (size_t k = 0; k < sample->argument_count; k++) {
        Value *value = sample->values[k];
        arguments[k] = sample->arguments[k];
        if (!value)
            continue;
        arguments[k].value.shape = value->shape;
        if (!value_needs_loop(compiler, value))
            arguments[k].value.items = value_expand(compiler, value)->items;
        else if (value_is_constant(value))
            arguments[k].data = value_get_constants(compiler, value);
        else
            arguments[k].array = value_get_array(compiler, value);
        if (arguments[k].array == NAN_NODE)
            compiler_charge_work(compiler, shape_size(value->shape), 2 * COST_READ);
    }
}

static Value *sample_array(Compiler *compiler, const LoweredSample *sample, InputDraw *draw) {
    DistributionArgument arguments[MAX_ARGUMENT_COUNT];
    convert_arguments(compiler, sample, arguments);
    SamplingStatement statement = {.distribution = sample->distribution,
                                   .arguments = arguments,
                                   .argument_count = sample->argument_count,
                                   .uniforms.shape = sample->shape,
                                   .from_cube = !sample->uniforms,
                                   .is_array = true,
                                   .first_coordinate = sample->first_coordinate,
                                   .coordinate_offset = sample->coordinate_offset};
    if (sample->uniforms)
        statement.uniform_array = value_get_array(
            compiler,
            value_make_view(
                compiler, sample->uniforms, sample->shape,
                (ViewAxis){.row_step = shape_count_rows(sample->uniforms->shape) > 1},
                (ViewAxis){.column_step = shape_count_columns(sample->uniforms->shape) > 1}));
    NodeId array;
    draw->is_elementwise = false;
    return sampler_sample_array(compiler_get_sampler(compiler), &statement, &array, compiler->error)
               ? value_new_array(compiler, sample->shape, array)
               : nullptr;
}

static Value *sample_nodes(Compiler *compiler, const LoweredSample *sample, InputDraw *draw) {
    DistributionArgument arguments[MAX_ARGUMENT_COUNT];
    convert_arguments(compiler, sample, arguments);
    NodeId first_node = (NodeId)graph_get_node_count(compiler->graph);
    Value *uniforms = value_new_nodes(compiler, sample->shape);
    size_t column_count = shape_count_columns(sample->shape);
    for (size_t i = 0; i < shape_size(sample->shape); i++)
        uniforms->items[i] = make_uniform(compiler, sample, index_from_size(i / column_count),
                                          index_from_size(i % column_count));
    Value *values = value_new_nodes(compiler, sample->shape);
    if (!compiler_charge_work(compiler, sample->uniforms != nullptr, COST_STATEMENT) ||
        !sample_tensor(compiler, sample, arguments, (Tensor){sample->shape, uniforms->items},
                       values->items, compiler->error))
        return nullptr;
    draw->is_elementwise =
        !sample->uniforms && is_elementwise(compiler->graph, first_node, uniforms, values->items);
    return values;
}

// With a node per element, each has its own coefficients or quantile table.
static bool can_specialize(const Compiler *compiler, const LoweredSample *sample) {
    size_t size = shape_size(sample->shape);
    return !is_long_shape(compiler, sample->shape) ||
           (size <= MAX_SPECIALIZED_LENGTH && compiler_can_expand(compiler, size));
}

static bool should_sample_lazily(const Compiler *compiler, const LoweredSample *sample) {
    if (!is_long_shape(compiler, sample->shape) || distribution_is_joint(sample->distribution))
        return false;
    for (size_t k = 0; k < sample->argument_count; k++) {
        const Value *parameter = sample->values[k];
        if (!parameter)
            continue;
        bool varies = parameter->kind != VALUE_FILLED && shape_size(parameter->shape) > 1;
        // A shape that does not fit is left for the distribution to report.
        if (!shape_broadcasts_to(parameter->shape, sample->shape) ||
            (varies && value_is_constant(parameter) && can_specialize(compiler, sample)))
            return false;
    }
    return true;
}

static Value *make_sample_values(Compiler *compiler, const AstNode *call, LoweredSample *sample,
                                 InputDraw *draw) {
    compiler_set_current_node(compiler, call);
    draw->is_elementwise = !sample->uniforms;
    bool is_array =
        distribution_is_joint(sample->distribution) && !can_specialize(compiler, sample);
    Value *values = is_array                                 ? sample_array(compiler, sample, draw)
                    : should_sample_lazily(compiler, sample) ? sample_lazily(compiler, sample)
                                                             : sample_nodes(compiler, sample, draw);
    if (!values)
        compiler_locate_error(compiler);
    return values;
}

static bool has_uniform_argument(const AstNode *call) {
    for (const AstNode *argument = call->first; argument; argument = argument->next) {
        if (is_uniform_argument(argument))
            return true;
    }
    return false;
}

bool lower_sample(Compiler *compiler, const AstNode *statement) {
    const AstNode *name = ast_get_target_name(statement), *call = statement->last;
    Variable *variable = get_variable(compiler, name);
    LoweredSample sample = {.coordinate_offset = compiler->control.coordinate_offset};
    if (!find_distribution(compiler, call, &sample) ||
        !lower_declared_shape(compiler, statement->first, variable, &sample.shape))
        return false;
    // A statement that is never executed takes its coordinates even if its arguments are invalid.
    bool has_arguments = lower_arguments(compiler, call, &sample);
    if (!has_arguments && !is_error_ignorable(compiler))
        return false;

    compiler_set_current_node(compiler, statement);
    InputDraw draw = {.symbol = name->symbol};
    if ((!has_uniform_argument(call) && !inputs_take_coordinates(compiler, sample.shape, &draw)) ||
        !compiler_check_shape(compiler, sample.shape))
        return false;
    sample.first_coordinate = draw.first_coordinate;
    Value *values = has_arguments ? make_sample_values(compiler, call, &sample, &draw) : nullptr;
    if (!values && !is_error_ignorable(compiler))
        return false;

    compiler_set_current_node(compiler, statement);
    draw.value = values ? value_store_if_shared(compiler, values, name->symbol)
                        : value_new_filled(compiler, sample.shape, NAN_NODE);
    inputs_record_draw(compiler, draw);
    if (!variable_assign(compiler, variable, draw.value))
        return false;
    variable->is_assigned = variable->is_sampled = true;
    return true;
}
