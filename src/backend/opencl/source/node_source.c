// Each scalar node becomes one expression, and one variable.
#include "backend/opencl/source/node_source.h"

#include "backend/opencl/source/array_source.h"
#include "backend/opencl/source/function_source.h"
#include "backend/opencl/source/matrix_source.h"

static const char *const OPERATION_NAMES[] = {
#define X(operation, ...) [operation] = #operation,
    OPERATIONS(X)
#undef X
};

// Returns whether evaluate_arithmetic covers `operation`.
static bool is_arithmetic(Operation operation) {
    return operation <= OP_SQRT || (operation >= OP_ADD && operation <= OP_DIVIDE) ||
           operation >= OP_MIN;
}

static const char *call_elementary(SourceWriter *writer, Operation operation, const char *a,
                                   const char *b) {
    writer->summary->uses_operation[operation] = true;
    writer->summary->elementary_count++;
    return arena_printf(writer->arena, "apply_%s(%s, %s)", OPERATION_NAMES[operation], a, b);
}

void node_source_define_operations(const SourceSummary *summary, GString *text) {
    for (Operation operation = 0; operation < OPERATION_COUNT; operation++)
        if (summary->uses_operation[operation])
            g_string_append_printf(text,
                                   "ELEMENTARY_FUNCTION double apply_%s(double a, double b) {\n"
                                   "return apply_operation(%s, a, b);\n}\n",
                                   OPERATION_NAMES[operation], OPERATION_NAMES[operation]);
}

static const char *call_operation(SourceWriter *writer, const Node *node, const NodeId *operands) {
    const char *x[MAX_OPERANDS];
    for (size_t i = 0; i < MAX_OPERANDS; i++)
        x[i] = i < node->operand_count ? writer_get_value(writer, operands[i]) : "0";
    if (node->kind == NODE_FUNCTION) {
        writer->summary->elementary_count++;
        return arena_printf(writer->arena, "function_%u(data, %s, %s, %s)",
                            function_source_define(writer, node->function), x[0], x[1], x[2]);
    }
    if (!is_arithmetic(node->operation))
        return call_elementary(writer, node->operation, x[0], x[1]);
    return arena_printf(writer->arena, "evaluate_arithmetic(%s, %s, %s, %s)",
                        OPERATION_NAMES[node->operation], x[0], x[1], x[2]);
}

static Mirror find_mirror(const SourceWriter *writer, NodeId draw) {
    const MirrorMap *mirrors = writer->request->mirrors;
    NodeId coordinate = find_drawn_coordinate(writer->graph, draw);
    return mirrors ? mirror_map_find(mirrors, writer_get_node(writer, coordinate)->coordinate)
                   : MIRROR_KEEP;
}

bool node_source_draws_normal(const SourceWriter *writer, NodeId id) {
    return writer_get_node(writer, id)->kind != NODE_COORDINATE &&
           find_mirror(writer, id) != MIRROR_HALF_SHIFT;
}

static const char *read_draw(SourceWriter *writer, NodeId id) {
    const char *value = arena_printf(writer->arena, "SLOT(%s)", writer->nodes[id].slot);
    Mirror mirror = find_mirror(writer, id);
    bool is_normal = node_source_draws_normal(writer, id);
    if (mirror != MIRROR_KEEP) {
        const char *mirroring = mirror == MIRROR_HALF_SHIFT ? "shift_by_half"
                                : is_normal                 ? "-"
                                                            : "1 - ";
        value = arena_printf(writer->arena, "LANE_MEMBER ? %s(%s) : %s", mirroring, value, value);
    }
    return is_normal || writer_get_node(writer, id)->kind == NODE_COORDINATE
               ? value
               : call_elementary(writer, OP_NORMAL_QUANTILE, value, "0");
}

static const char *get_expression(SourceWriter *writer, NodeId id) {
    const Node *node = writer_get_node(writer, id);
    const NodeId *operands = writer_get_operands(writer, id);
    if (find_drawn_coordinate(writer->graph, id) != NAN_NODE)
        return read_draw(writer, id);
    switch (node->kind) {
    case NODE_PARAMETER:
        return arena_printf(
            writer->arena, "*DATA(%zu)",
            writer_add_data(writer, &writer->request->parameters[node->index], sizeof(double)));
    case NODE_DOT:
        return matrix_source_get_product(writer, id);
    case NODE_READ:
    case NODE_SEARCH:
        return array_source_get_lookup(writer, id);
    case NODE_RESULT:
        return writer_get_value(
            writer, graph_get_carried(writer->graph, writer_get_node(writer, operands[0])->index,
                                      node->index));
    default:
        return call_operation(writer, node, operands);
    }
}

// Returns the expression in integer arithmetic of node `id`, which has an integer range.
static const char *get_integer_expression(SourceWriter *writer, NodeId id) {
    const Node *node = writer_get_node(writer, id);
    if (node->kind != NODE_OPERATION)
        return arena_printf(writer->arena, "(int)v%u", id);
    const char *x[MAX_OPERANDS] = {};
    for (size_t i = 0; i < node->operand_count; i++)
        x[i] = writer_get_integer(writer, writer_get_operands(writer, id)[i]);
    if (node->operand_count == 1)
        return arena_printf(writer->arena, "-%s", x[0]);
    if (node->operand_count == 2)
        return arena_printf(writer->arena, "%s %s %s", x[0], operations[node->operation].name,
                            x[1]);
    return arena_printf(writer->arena, "%s%s * %s %c %s", node->operation == OP_FNMA ? "-" : "",
                        x[0], x[1], node->operation == OP_FMS ? '-' : '+', x[2]);
}

void node_source_write(SourceWriter *writer, NodeId id) {
    const Node *node = writer_get_node(writer, id);
    if (node->kind == NODE_CONSTANT)
        return;
    if (node->length > 0 && node->kind == NODE_RESULT) {
        LoopId loop = writer_get_node(writer, writer_get_operands(writer, id)[0])->index;
        writer->nodes[id].location =
            writer->nodes[graph_get_carried(writer->graph, loop, node->index)].location;
    } else if (node->length > 0) {
        array_source_write_node(writer, id);
    } else {
        writer_define(writer, id, get_expression(writer, id));
        // The compiler deletes whichever of the two forms is unused. Only the double has -0.
        if (writer->ranges[id].is_integer)
            writer_add_line(writer, "int i%u = %s;", id, get_integer_expression(writer, id));
    }
}
