// Matches arguments to parameters by name and position, explains mismatches, and broadcasts.
#include "distributions/arguments.h"

#include <string.h>

#include "base/text.h"
#include "distributions/formulas.h"

// Other libraries' names for the bounds of a truncation.
static const char FOREIGN_BOUND_NAMES[] =
    "low=lower min=lower lb=lower left=lower high=upper max=upper ub=upper right=upper";
static const char *const SIZE_NAMES[] = {"size", "n", "count", "shape", "dims", nullptr};

static size_t count_parameters(const Parameterization *parameterization) {
    return g_strv_length((char **)parameterization->parameters);
}

static bool accepts_bounds(const Parameterization *parameterization) {
    return parameterization->make_log_odds || parameterization->make_truncated_quantile ||
           parameterization->joint_accepts_bounds;
}

// Returns the slot of the argument called `name`, or ARGUMENT_SLOT_COUNT if there is none.
static size_t find_slot(const Parameterization *parameterization, const char *name) {
    int index = text_find_index(name, parameterization->parameters);
    if (index >= 0)
        return (size_t)index;
    if (accepts_bounds(parameterization) && strcmp(name, "lower") == 0)
        return LOWER_ARGUMENT;
    if (accepts_bounds(parameterization) && strcmp(name, "upper") == 0)
        return UPPER_ARGUMENT;
    return ARGUMENT_SLOT_COUNT;
}

// Returns the own name that the `foreign=own` list `pairs` gives for `name`, or null.
static const char *translate_name(const SamplingContext *context, const char *pairs,
                                  const char *name) {
    g_auto(GStrv) words = g_strsplit_set(pairs ? pairs : "", " =", 0);
    for (char **pair = words; pair[0] && pair[1]; pair += 2)
        if (g_ascii_strcasecmp(pair[0], name) == 0)
            return arena_copy_string(context->scratch, pair[1]);
    return nullptr;
}

static bool reject_unknown_name(SamplingContext *context, const char *name,
                                const char *const *known_names) {
    const Distribution *distribution = context->statement->distribution;
    if (strcmp(name, "lower") == 0 || strcmp(name, "upper") == 0)
        return sampling_reject(context,
                               "there is no argument '%s': only a continuous scalar distribution "
                               "can be truncated. Write %s.",
                               name, distribution->usage);
    sampling_reject(context, "there is no argument '%s'. Write %s.", name, distribution->usage);
    const char *own_name = translate_name(context, distribution->foreign_names, name);
    if (!own_name && accepts_bounds(distribution->parameterizations))
        own_name = translate_name(context, FOREIGN_BOUND_NAMES, name);
    if (own_name)
        error_suggest_similar(context->error, own_name, (const char *[]){own_name, nullptr});
    else if (g_strv_contains(SIZE_NAMES, name))
        error_append(context->error, " For n values, write x[n] ~ %s(...).", distribution->name);
    else if (strlen(name) > 2) // any two short names are within the edit distance of a misspelling
        error_suggest_similar(context->error, name, known_names);
    return false;
}

static bool check_names(SamplingContext *context) {
    const SamplingStatement *statement = context->statement;
    const Parameterization *parameterizations = statement->distribution->parameterizations;
    const char *known_names[MAX_PARAMETERIZATIONS * MAX_DISTRIBUTION_PARAMETERS + 3] = {};
    size_t count = 0;
    for (size_t k = 0; k < MAX_PARAMETERIZATIONS; k++)
        for (const char *const *name = parameterizations[k].parameters; *name; name++)
            known_names[count++] = *name;
    if (accepts_bounds(parameterizations)) {
        known_names[count++] = "lower";
        known_names[count] = "upper";
    }
    for (size_t i = 0; i < statement->argument_count; i++) {
        const char *name = statement->arguments[i].name;
        if (name && !g_strv_contains(known_names, name))
            return reject_unknown_name(context, name, known_names);
    }
    return true;
}

// Returns the first parameterization that has every name that `statement` uses, or null.
static const Parameterization *choose_parameterization(const SamplingStatement *statement) {
    for (size_t k = 0; k < MAX_PARAMETERIZATIONS; k++) {
        const Parameterization *candidate = &statement->distribution->parameterizations[k];
        bool matches = candidate->parameters[0];
        for (size_t i = 0; matches && i < statement->argument_count; i++) {
            const char *name = statement->arguments[i].name;
            matches = !name || find_slot(candidate, name) < ARGUMENT_SLOT_COUNT;
        }
        if (matches)
            return candidate;
    }
    return nullptr;
}

static NodeVector load_values(const SamplingContext *context,
                              const DistributionArgument *argument) {
    NodeVector values = {shape_size(argument->value.shape), argument->value.items, argument->data,
                         argument->array};
    const Node *array = graph_get_node(context->graph, values.array);
    if (!values.data && array->kind == NODE_DATA)
        values.data = array->data;
    if (!values.data && values.items) {
        double *constants = ARENA_NEW(context->scratch, double, values.length);
        if (get_constant_values(context->graph, values.items, values.length, constants))
            values.data = constants;
    }
    return values;
}

static bool assign_slots(SamplingContext *context) {
    const Parameterization *parameterization = context->parameterization;
    const char *usage = context->statement->distribution->usage;
    size_t positional_count = 0;
    for (size_t i = 0; i < context->statement->argument_count; i++) {
        const DistributionArgument *given = &context->statement->arguments[i];
        size_t slot = given->name ? find_slot(parameterization, given->name) : positional_count++;
        if (!given->name && slot >= count_parameters(parameterization))
            return sampling_reject(context, "there are too many arguments. Write %s.", usage);
        if (!given->name && slot >= parameterization->positional_count)
            return sampling_reject(context, "argument %zu is ambiguous without its name. Write %s.",
                                   slot + 1, usage);
        BoundArgument *bound = &context->arguments[slot];
        if (bound->name)
            return sampling_reject(context, "%s is given twice. Write %s.", bound->name, usage);
        *bound = (BoundArgument){given->name ? given->name : parameterization->parameters[slot],
                                 given->text, given->value.shape,
                                 given->text ? (NodeVector){} : load_values(context, given)};
    }
    return true;
}

static bool check_numbers(SamplingContext *context, size_t slot) {
    const BoundArgument *argument = &context->arguments[slot];
    const NodeVector *values = &argument->values;
    if (argument->text)
        return sampling_reject(context, "%s must be a number, not a string.", argument->name);
    bool may_be_infinite =
        slot >= LOWER_ARGUMENT || context->parameterization->infinite_mask >> slot & 1;
    for (size_t i = 0; (values->data || values->items) && i < values->length; i++) {
        double x = values->data ? values->data[i] : 0;
        bool is_constant = values->data || graph_is_constant(context->graph, values->items[i], &x);
        if (is_constant && (may_be_infinite ? isnan(x) : !isfinite(x)))
            return sampling_reject(context, "%s must be a %snumber, but it is %s.", argument->name,
                                   may_be_infinite ? "" : "finite ", text_number(x).text);
    }
    return true;
}

static bool reject_missing(SamplingContext *context, const char *name) {
    sampling_reject(context, "%s is missing. Write %s.", name,
                    context->statement->distribution->usage);
    // `lower` and `upper` are other libraries' names for `low` and `high`.
    if ((strcmp(name, "low") == 0 && context->arguments[LOWER_ARGUMENT].name) ||
        (strcmp(name, "high") == 0 && context->arguments[UPPER_ARGUMENT].name))
        error_suggest_similar(context->error, name, (const char *[]){name, nullptr});
    return false;
}

static bool check_slot(SamplingContext *context, size_t slot) {
    const BoundArgument *argument = &context->arguments[slot];
    size_t parameter_count = count_parameters(context->parameterization);
    if (context->parameterization->has_option && slot + 1 == parameter_count)
        return !argument->name || argument->text ||
               sampling_reject(context, "%s must be a string in quotes. Write %s.", argument->name,
                               context->statement->distribution->usage);
    if (argument->name)
        return check_numbers(context, slot);
    return slot >= parameter_count ||
           reject_missing(context, context->parameterization->parameters[slot]);
}

bool sampling_bind_arguments(SamplingContext *context) {
    if (!check_names(context))
        return false;
    context->parameterization = choose_parameterization(context->statement);
    if (!context->parameterization)
        return sampling_reject(context, "these arguments cannot be combined. Write %s.",
                               context->statement->distribution->usage);
    if (!assign_slots(context))
        return false;
    for (size_t slot = 0; slot < ARGUMENT_SLOT_COUNT; slot++)
        if (!check_slot(context, slot))
            return false;
    return true;
}

static const char *format_shape(Arena *arena, Shape shape) {
    return shape.rank > 1 ? arena_printf(arena, "[%zu, %zu]", shape.lengths[0], shape.lengths[1])
                          : arena_printf(arena, "[%zu]", get_shape_column_count(shape));
}

bool sampling_check_broadcast(SamplingContext *context, size_t slot) {
    const BoundArgument *argument = &context->arguments[slot];
    size_t row_count = get_shape_row_count(argument->shape);
    size_t column_count = get_shape_column_count(argument->shape);
    if ((row_count == 1 || row_count == context->row_count) &&
        (column_count == 1 || column_count == context->column_count))
        return true;
    Shape declared = context->statement->uniforms.shape;
    const char *actual = format_shape(context->scratch, argument->shape);
    if (declared.rank == 0)
        return sampling_reject(
            context, "%s has shape %s, so the input needs that shape, as in x%s ~ %s(...).",
            argument->name, actual, actual, context->statement->distribution->name);
    return sampling_reject(context, "%s has shape %s, which does not broadcast to %s.",
                           argument->name, actual, format_shape(context->scratch, declared));
}

NodeId sampling_read_argument(SamplingContext *context, size_t slot, ElementIndex row,
                              ElementIndex column) {
    BoundArgument *argument = &context->arguments[slot];
    if (!argument->name)
        return make_constant(context->graph, slot == LOWER_ARGUMENT ? -INFINITY : INFINITY);
    size_t column_count = get_shape_column_count(argument->shape);
    ElementIndex index = index_flatten(
        context->graph, get_shape_row_count(argument->shape) > 1 ? row : index_from_size(0),
        column_count, column_count > 1 ? column : index_from_size(0));
    return node_vector_read(context->graph, &argument->values, index);
}

NodeVector sampling_get_argument_row(SamplingContext *context, size_t slot, size_t row) {
    BoundArgument *argument = &context->arguments[slot];
    NodeVector *values = &argument->values;
    if (get_shape_row_count(argument->shape) == 1)
        return *values;
    size_t length = get_shape_column_count(argument->shape);
    if (values->data)
        return (NodeVector){length, .data = values->data + row * length};
    NodeVector result = {length, .items = ARENA_NEW(context->scratch, NodeId, length)};
    for (size_t i = 0; i < length; i++)
        result.items[i] =
            node_vector_read(context->graph, values, index_from_size(row * length + i));
    return result;
}
