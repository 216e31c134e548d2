// The reference evaluator. Evaluation steps are numbered, and each non-finite value records the
// step at which it originated. A failure is explained by evaluating again up to that step, so the
// memory used does not depend on a trip count.
#include "ir/evaluate.h"

#include "base/text.h"
#include "ir/persistent_array.h"
#include "ir/regions.h"

enum { MAX_COPIES_PER_ITERATION = 64 }; // of array elements, amortized over an inner loop

typedef struct {
    TracedValue scalar;
    PersistentArray *array; // an owned reference; null for a scalar
} NodeValue;

struct Evaluation {
    const Graph *graph;
    Regions *regions;
    EvaluationInputs inputs;
    NodeValue *values; // per node
    size_t node_count;
    uint64_t step;      // one for each node evaluated so far, and each array element made
    uint64_t last_step; // the evaluation stops after this step
    NodeId last_node;   // the node of the latest step
};

static TracedValue get_scalar(const Evaluation *evaluation, NodeId id) {
    return evaluation->values[id].scalar;
}

static const TracedValue *get_elements(const Evaluation *evaluation, NodeId id) {
    return persistent_array_get_elements(evaluation->values[id].array);
}

// Takes ownership of value.array.
static void set_value(Evaluation *evaluation, NodeId id, NodeValue value) {
    persistent_array_unref(evaluation->values[id].array);
    evaluation->values[id] = value;
}

static NodeValue share_value(const Evaluation *evaluation, NodeId id) {
    persistent_array_ref(evaluation->values[id].array);
    return evaluation->values[id];
}

// Returns `value` as a scalar if `length` is 0, or else as an array of so many copies.
static NodeValue broadcast_value(TracedValue value, size_t length) {
    if (length == 0)
        return (NodeValue){.scalar = value};
    TracedValue *elements = g_new(TracedValue, length);
    for (size_t i = 0; i < length; i++)
        elements[i] = value;
    return (NodeValue){.array = persistent_array_new(elements)};
}

// Returns `number` with the origin of the first NaN among the `count` scalar `causes`, or else of
// the first infinity, or else with the present step as its origin.
static TracedValue trace_number(const Evaluation *evaluation, double number, const NodeId *causes,
                                size_t count) {
    uint64_t origin = evaluation->step;
    for (size_t i = 0; i < count && !isfinite(number); i++) {
        TracedValue cause = get_scalar(evaluation, causes[i]);
        if (isnan(cause.number))
            return (TracedValue){number, cause.origin};
        if (isinf(cause.number) && origin == evaluation->step)
            origin = cause.origin;
    }
    return (TracedValue){number, origin};
}

static TracedValue evaluate_operation(const Evaluation *evaluation, const Node *node,
                                      const NodeId *operands) {
    double numbers[MAX_OPERANDS] = {};
    for (size_t i = 0; i < node->operand_count; i++)
        numbers[i] = get_scalar(evaluation, operands[i]).number;
    double number = node_evaluate(node, numbers);
    if (node->kind == NODE_OPERATION && node->operation == OP_WHERE && !isnan(numbers[0]))
        return get_scalar(evaluation, operands[numbers[0] != 0 ? 1 : 2]);
    bool is_violated = node->kind == NODE_REQUIRE && numbers[1] == 0;
    return trace_number(evaluation, number, operands, is_violated ? 0 : node->operand_count);
}

static TracedValue evaluate_search(const Evaluation *evaluation, const Node *node,
                                   const NodeId *operands) {
    size_t length = graph_get_node(evaluation->graph, operands[0])->length;
    const TracedValue *elements = get_elements(evaluation, operands[0]);
    if (isnan(elements[length - 1].number))
        return elements[length - 1];
    double count =
        search_elements(&elements->number, length, sizeof *elements / sizeof(double),
                        get_scalar(evaluation, operands[1]).number, node->is_right_sided);
    return trace_number(evaluation, count, operands + 1, 1);
}

static TracedValue evaluate_scalar(const Evaluation *evaluation, const Node *node,
                                   const NodeId *operands) {
    double number = NAN;
    switch ((NodeKind)node->kind) {
    case NODE_CONSTANT:
        number = node->constant;
        break;
    case NODE_PARAMETER:
        number = evaluation->inputs.parameters[node->index];
        break;
    case NODE_COORDINATE: {
        double offset = node->operand_count ? get_scalar(evaluation, operands[0]).number : 0;
        const EvaluationInputs *inputs = &evaluation->inputs;
        uint32_t coordinate = node->coordinate + (uint32_t)offset;
        number = inputs->point ? inputs->point[coordinate]
                               : inputs->get_coordinate(inputs->context, coordinate);
        break;
    }
    case NODE_OPERATION:
    case NODE_FUNCTION:
    case NODE_REQUIRE:
        return evaluate_operation(evaluation, node, operands);
    case NODE_DOT:
        number = -0.0;
        for (size_t i = 0; i < node->operand_count; i++)
            number = fma(node->weights[i], get_scalar(evaluation, operands[i]).number, number);
        break;
    case NODE_READ: {
        double index = get_scalar(evaluation, operands[1]).number;
        if (is_valid_index(index, graph_get_node(evaluation->graph, operands[0])->length))
            return get_elements(evaluation, operands[0])[(size_t)index];
        return trace_number(evaluation, NAN, operands + 1, 1);
    }
    case NODE_SEARCH:
        return evaluate_search(evaluation, node, operands);

    default: // a call, or its result
        break;
    }
    return trace_number(evaluation, number, operands, node->operand_count);
}

static NodeValue evaluate_write(Evaluation *evaluation, const Node *node, const NodeId *operands) {
    TracedValue guard = get_scalar(evaluation, operands[WRITE_GUARD]);
    double index = get_scalar(evaluation, operands[WRITE_INDEX]).number;
    if (guard.number == 0)
        return share_value(evaluation, operands[WRITE_ARRAY]);
    if (isnan(guard.number) || !is_valid_index(index, node->length)) {
        TracedValue failure =
            isnan(guard.number) ? guard : trace_number(evaluation, NAN, &operands[WRITE_INDEX], 1);
        evaluation->step += node->length;
        return broadcast_value(failure, node->length);
    }
    return (NodeValue){.array = persistent_array_write(
                           evaluation->values[operands[WRITE_ARRAY]].array, (size_t)index,
                           get_scalar(evaluation, operands[WRITE_VALUE]))};
}

static NodeValue evaluate_sort(const Evaluation *evaluation, const Node *node, NodeId array) {
    const TracedValue *elements = get_elements(evaluation, array);
    g_autofree double *keys = g_new(double, node->length);
    for (size_t i = 0; i < node->length; i++) {
        keys[i] = elements[i].number + 0.0;
        if (isnan(keys[i]))
            return broadcast_value(elements[i], node->length);
    }
    g_autofree uint32_t *order = g_new(uint32_t, node->length);
    find_sorting_permutation(keys, node->length, order);
    TracedValue *sorted = g_new(TracedValue, node->length);
    for (size_t i = 0; i < node->length; i++)
        sorted[i] = (TracedValue){node->returns_indices ? order[i] : keys[order[i]],
                                  elements[order[i]].origin};
    return (NodeValue){.array = persistent_array_new(sorted)};
}

static NodeValue evaluate_array(Evaluation *evaluation, const Node *node, const NodeId *operands) {
    if (node->kind == NODE_WRITE)
        return evaluate_write(evaluation, node, operands);
    if (node->kind == NODE_SORT)
        return evaluate_sort(evaluation, node, operands[0]);
    TracedValue *elements = g_new(TracedValue, node->length);
    for (size_t i = 0; i < node->length; i++) {
        if (node->kind == NODE_ARRAY)
            elements[i] = get_scalar(evaluation, operands[node->operand_count > 1 ? i : 0]);
        else if (node->kind == NODE_DATA)
            elements[i] = (TracedValue){node->data[i], evaluation->step};
        else
            elements[i] =
                (TracedValue){evaluation->inputs.parameters[node->index + i], evaluation->step};
    }
    return (NodeValue){.array = persistent_array_new(elements)};
}

static void evaluate_region(Evaluation *evaluation, LoopId loop);

static NodeValue get_initial_value(const Evaluation *evaluation, NodeId carried) {
    const Node *node = graph_get_node(evaluation->graph, carried);
    NodeId initial = graph_get_operands(evaluation->graph, carried)[0];
    const Loop *loop = graph_get_loop(evaluation->graph, node->loop);
    bool is_copy_cheap =
        loop->parent == NO_LOOP || node->length / MAX_COPIES_PER_ITERATION <= loop->trip_count;
    if (node->length == 0 || !is_copy_cheap)
        return share_value(evaluation, initial);
    // A shared version would retain the difference of every write in the loop, and each access to
    // it would undo them all.
    size_t bytes = node->length * sizeof(TracedValue);
    return (NodeValue){
        .array = persistent_array_new(g_memdup2(get_elements(evaluation, initial), bytes))};
}

// Leaves the final values in the loop's carried nodes.
static void evaluate_loop(Evaluation *evaluation, LoopId loop_id, const NodeId *operands) {
    const Graph *graph = evaluation->graph;
    const Loop *loop = graph_get_loop(graph, loop_id);
    g_autofree NodeId *carried = g_new(NodeId, loop->carried_count);
    g_autofree NodeValue *next_values = g_new(NodeValue, loop->carried_count);
    size_t count = 0;
    for (uint32_t k = 0; k < loop->carried_count; k++) {
        carried[count] = graph_get_carried(graph, loop_id, k);
        count += regions_is_live(evaluation->regions, carried[count]);
    }
    for (size_t k = 0; k < count; k++)
        set_value(evaluation, carried[k], get_initial_value(evaluation, carried[k]));

    TracedValue condition = get_scalar(evaluation, operands[LOOP_GUARD]);
    bool is_active = condition.number != 0 && !isnan(condition.number);
    for (uint32_t counter = 0; is_active && counter < loop->trip_count; counter++) {
        evaluation->values[loop->counter].scalar.number = counter;
        evaluate_region(evaluation, loop_id);
        if (evaluation->step >= evaluation->last_step)
            return;
        if (evaluation->inputs.observe_iteration)
            evaluation->inputs.observe_iteration(evaluation->inputs.context, evaluation, loop_id);
        condition = get_scalar(evaluation, operands[LOOP_EXIT]);
        is_active = condition.number == 0;
        for (size_t k = 0; k < count; k++)
            next_values[k] = share_value(evaluation, graph_get_next(graph, carried[k]));
        for (size_t k = 0; k < count; k++)
            set_value(evaluation, carried[k], next_values[k]);
    }
    for (size_t k = 0; k < count && isnan(condition.number); k++)
        set_value(evaluation, carried[k],
                  broadcast_value(condition, graph_get_node(graph, carried[k])->length));
}

static void evaluate_region(Evaluation *evaluation, LoopId loop) {
    const Graph *graph = evaluation->graph;
    NodeList nodes = regions_get_nodes(evaluation->regions, loop);
    for (size_t i = 0; i < nodes.count && evaluation->step < evaluation->last_step; i++) {
        NodeId id = nodes.items[i];
        const Node *node = graph_get_node(graph, id);
        const NodeId *operands = graph_get_operands(graph, id);
        if (node->kind == NODE_COUNTER || node->kind == NODE_CARRIED)
            continue;
        const Node *producer =
            node->kind == NODE_RESULT ? graph_get_node(graph, operands[0]) : node;
        if (node->kind == NODE_LOOP) {
            evaluate_loop(evaluation, node->index, operands);
        } else if (producer->kind == NODE_LOOP) {
            NodeId carried = graph_get_carried(graph, producer->index, node->index);
            set_value(evaluation, id, share_value(evaluation, carried));
        } else {
            evaluation->step++;
            evaluation->last_node = id;
            set_value(evaluation, id,
                      node->length > 0
                          ? evaluate_array(evaluation, node, operands)
                          : (NodeValue){.scalar = evaluate_scalar(evaluation, node, operands)});
            if (node->kind == NODE_ARRAY || node->kind == NODE_SORT)
                evaluation->step += node->length;
        }
    }
}

static Evaluation *evaluate_until(const Graph *graph, const NodeId *roots, size_t root_count,
                                  const EvaluationInputs *inputs, uint64_t last_step) {
    Evaluation *evaluation = g_new(Evaluation, 1);
    *evaluation = (Evaluation){.graph = graph,
                               .regions = regions_new(graph, roots, root_count),
                               .inputs = *inputs,
                               .values = g_new(NodeValue, graph_get_node_count(graph)),
                               .node_count = graph_get_node_count(graph),
                               .last_step = last_step};
    for (NodeId id = 0; id < evaluation->node_count; id++)
        evaluation->values[id] = (NodeValue){.scalar.number = NAN};
    evaluate_region(evaluation, NO_LOOP);
    return evaluation;
}

Evaluation *evaluation_new(const Graph *graph, const NodeId *roots, size_t root_count,
                           const EvaluationInputs *inputs) {
    return evaluate_until(graph, roots, root_count, inputs,
                          inputs->max_step_count ? inputs->max_step_count : UINT64_MAX);
}

uint64_t evaluation_count_steps(const Evaluation *evaluation) {
    return evaluation->step;
}

void evaluation_free(Evaluation *evaluation) {
    if (!evaluation)
        return;
    for (NodeId id = 0; id < evaluation->node_count; id++)
        persistent_array_unref(evaluation->values[id].array);
    g_free(evaluation->values);
    regions_free(evaluation->regions);
    g_free(evaluation);
}

double evaluation_get_value(const Evaluation *evaluation, NodeId id) {
    return get_scalar(evaluation, id).number;
}

double evaluation_get_element(const Evaluation *evaluation, NodeId id, size_t index) {
    return evaluation->values[id].array ? get_elements(evaluation, id)[index].number : NAN;
}

static void describe_operation(GString *text, const Evaluation *evaluation, const Node *node,
                               const NodeId *operands) {
    const char *name =
        node->kind == NODE_FUNCTION ? node->function->name : operations[node->operation].name;
    bool is_infix = !g_ascii_isalpha(name[0]);
    if (is_infix && node->operand_count == 2) {
        g_string_append_printf(
            text, "%s %s %s", text_number(evaluation_get_value(evaluation, operands[0])).text, name,
            text_number(evaluation_get_value(evaluation, operands[1])).text);
    } else if (is_infix) {
        g_string_append(text, "a product or sum");
    } else {
        g_string_append(text, name);
        for (size_t i = 0; i < node->operand_count; i++)
            g_string_append_printf(text, "%s%s", i ? ", " : "(",
                                   text_number(evaluation_get_value(evaluation, operands[i])).text);
        g_string_append_c(text, ')');
    }
}

// Describes how the latest step produced the non-finite `number`.
static void describe_failure(GString *text, const Evaluation *evaluation, double number) {
    const Node *node = graph_get_node(evaluation->graph, evaluation->last_node);
    const NodeId *operands = graph_get_operands(evaluation->graph, evaluation->last_node);
    if (node->kind == NODE_REQUIRE) {
        g_string_append(text, node->requirement);
    } else if (node->kind == NODE_CALL) {
        g_string_append(text, "it follows from a value that came from outside the model");
    } else if (node->kind == NODE_READ || node->kind == NODE_WRITE) {
        g_string_append_printf(text, "index %s is out of range, or not a whole number",
                               text_number(evaluation_get_value(evaluation, operands[1])).text);
    } else {
        if (node->kind == NODE_OPERATION || node->kind == NODE_FUNCTION)
            describe_operation(text, evaluation, node, operands);
        else
            g_string_append(text, node->kind == NODE_DOT ? "a matrix product" : "a constant");
        if (node->length == 0)
            number = evaluation_get_value(evaluation, evaluation->last_node);
        g_string_append(text, isnan(number) ? " is not a number" : " is infinite");
    }
}

FailureOrigin graph_find_failure_origin(const Graph *graph, NodeId node,
                                        const EvaluationInputs *inputs) {
    g_autoptr(Evaluation) evaluation = evaluation_new(graph, &node, 1, inputs);
    TracedValue value = get_scalar(evaluation, node);
    evaluation_free(evaluation);
    evaluation = evaluate_until(graph, &node, 1, inputs, value.origin);

    g_autoptr(GString) reason = g_string_new(nullptr);
    describe_failure(reason, evaluation, value.number);
    FailureOrigin origin = {.line = graph_get_node(graph, evaluation->last_node)->line};
    text_copy(origin.reason, reason->str, sizeof origin.reason);
    return origin;
}
