// Axis arguments, and the helpers of reductions and scans.
#include "language/lowering/axis.h"

#include <inttypes.h>

#include "ir/algebra.h"
#include "language/lowering/folding.h"

bool lower_axis(Compiler *compiler, const BuiltinCall *call, bool defaults_to_last_axis,
                AxisArgument *argument) {
    Value *value = call->values[0];
    int64_t axis = -1, rank = MAX(value->shape.rank, 1);
    if (call->values[1]) {
        // An unnamed second argument is an order in NumPy's norm and diff, and a term in R's sum.
        if (call->node->last->kind != AST_NAMED)
            return REJECT_AT(compiler, call->arguments[1],
                             "%s takes one vector or matrix, as in %s([a, b]). An axis needs its "
                             "name: axis=0.",
                             call->builtin->name, call->builtin->name);
        compiler_set_current_node(compiler, call->arguments[1]);
        if (!value_to_integer(compiler, call->values[1], "An axis", &axis))
            return false;
        if (axis < -rank || axis >= rank)
            return REJECT(compiler, "There is no axis %" PRId64 " in %s. Axes count from 0.", axis,
                          shape_describe(value->shape).text);
        compiler_set_current_node(compiler, call->node);
    }
    argument->is_by_row = rank == 2 && (call->values[1] || defaults_to_last_axis);
    argument->is_transposed = argument->is_by_row && axis % 2 == 0;
    argument->value = argument->is_transposed ? value_transpose(compiler, value) : value;
    compiler_charge_work(compiler, shape_count_rows(argument->value->shape), COST_COPY);
    return true;
}

NodeId get_identity(Compiler *compiler, Operation operation) {
    return make_constant(compiler->graph, operation == OP_MIN   ? INFINITY
                                          : operation == OP_MAX ? -INFINITY
                                                                : operation == OP_MULTIPLY);
}

double combine_constants(Compiler *compiler, const Value *value, Operation operation,
                         double *totals) {
    size_t size = shape_size(value->shape);
    compiler_charge_work(compiler, size, operation == OP_ADD ? COST_READ / 2 : COST_NODE);
    double total = value->constants[0];
    for (size_t i = 0; i < size; i++) {
        if (i > 0)
            total =
                operation_evaluate(operation, (double[MAX_OPERANDS]){total, value->constants[i]});
        if (totals)
            totals[i] = total;
    }
    return total;
}

NodeId make_sorted_array(Compiler *compiler, Value *value, bool returns_indices) {
    size_t size = shape_size(value->shape);
    if (value_is_constant(value)) // it is sorted now
        compiler_charge_work(compiler, size, 4 * COST_NODE);
    return graph_make_sort(compiler->graph, value_get_array(compiler, value), returns_indices);
}
