// Lowers lists and operators, and dispatches the other expressions.
#include <string.h>

#include "ir/algebra.h"
#include "language/lowering/builtins.h"
#include "language/lowering/control_flow.h"
#include "language/lowering/lowering.h"

// A lazy array that a loop reads whole is stored, or each iteration would compute it again.
static Value *lower_whole_variable(Compiler *compiler, const AstNode *name) {
    Value *value = lower_name(compiler, name);
    return value && value->loop_depth < compiler->control.loop_depth ? value_store(compiler, value)
                                                                     : value;
}

static Value *lower_indexed_value(Compiler *compiler, const AstNode *index) {
    const AstNode *base = index->first;
    Value *source = base->kind == AST_NAME || base->kind == AST_LOCAL
                        ? lower_name(compiler, base)
                        : lower_expression(compiler, base);
    return source ? lower_index(compiler, index, source) : nullptr;
}

static Value *mark_as_condition(Value *value) {
    if (value)
        value->is_condition = true;
    return value;
}

static Value *lower_unary(Compiler *compiler, const AstNode *unary) {
    Value *operand = lower_expression(compiler, unary->first);
    if (!operand)
        return nullptr;
    compiler_set_current_node(compiler, unary);
    if (unary->token == TOKEN_MINUS)
        return value_apply(compiler, OP_NEGATE, (Value *[MAX_OPERANDS]){operand});
    return mark_as_condition(value_apply_binary(compiler, OP_EQUAL, operand,
                                                value_new_scalar(compiler, compiler->zero)));
}

// Returns the elements of `value` as 0, 1 or NaN.
static Value *convert_to_truth_values(Compiler *compiler, Value *value) {
    return value->is_condition ? value
                               : value_apply_binary(compiler, OP_NOT_EQUAL, value,
                                                    value_new_scalar(compiler, compiler->zero));
}

static Value *apply_operator(Compiler *compiler, TokenKind token, Value *a, Value *b) {
    static const Operation token_operations[TOKEN_KIND_COUNT] = {
        [TOKEN_PLUS] = OP_ADD,       [TOKEN_MINUS] = OP_SUBTRACT,
        [TOKEN_TIMES] = OP_MULTIPLY, [TOKEN_DIVIDE] = OP_DIVIDE,
        [TOKEN_MODULO] = OP_MODULO,  [TOKEN_POWER] = OP_POWER,
        [TOKEN_LESS] = OP_LESS,      [TOKEN_LESS_EQUAL] = OP_LESS_EQUAL,
        [TOKEN_GREATER] = OP_LESS,   [TOKEN_GREATER_EQUAL] = OP_LESS_EQUAL,
        [TOKEN_EQUAL] = OP_EQUAL,    [TOKEN_NOT_EQUAL] = OP_NOT_EQUAL,
        [TOKEN_AND] = OP_MULTIPLY,   [TOKEN_OR] = OP_MAX,
    };
    Operation operation = token_operations[token];
    switch (token) {
    case TOKEN_MATRIX_TIMES:
        return multiply_matrices(compiler, a, b);
    case TOKEN_GREATER:
    case TOKEN_GREATER_EQUAL:
        return value_apply_binary(compiler, operation, b, a);
    case TOKEN_AND:
    case TOKEN_OR:
        a = convert_to_truth_values(compiler, a);
        b = convert_to_truth_values(compiler, b);
        return mark_as_condition(value_apply_binary(compiler, operation, a, b));
    default:
        return value_apply_binary(compiler, operation, a, b);
    }
}

// Applies `link` to `left`, and sets `right` to the link's own operand.
static Value *lower_link(Compiler *compiler, const AstNode *link, Value *left, Value **right) {
    *right = lower_expression(compiler, link->first);
    if (!*right)
        return nullptr;
    compiler_set_current_node(compiler, link);
    Value *result = apply_operator(compiler, link->token, left, *right);
    return result && compiler_check_budgets(compiler) ? result : nullptr;
}

static Value *lower_chain(Compiler *compiler, const AstNode *chain) {
    size_t temporary_count = compiler->temporaries->len;
    Value *result = lower_expression(compiler, chain->first), *right;
    for (const AstNode *link = chain->first->next; result && link; link = link->next)
        result = release_temporaries(compiler, temporary_count,
                                     lower_link(compiler, link, result, &right));
    return result;
}

static Value *lower_comparison(Compiler *compiler, const AstNode *chain) {
    const AstNode *link = chain->first->next;
    Value *operand = lower_expression(compiler, chain->first);
    Value *result = operand ? lower_link(compiler, link, operand, &operand) : nullptr;
    while (result && (link = link->next))
        result = value_apply_binary(compiler, OP_MULTIPLY, result,
                                    lower_link(compiler, link, operand, &operand));
    return mark_as_condition(result);
}

// Returns the matrix whose rows are the long vectors `rows`.
static Value *stack_long_rows(Compiler *compiler, Shape shape, Value *const *rows) {
    size_t length = shape.lengths[1];
    bool is_constant = true;
    for (size_t i = 0; i < shape.lengths[0]; i++)
        is_constant &= value_is_constant(rows[i]);
    if (is_constant) {
        Value *matrix = value_new_constants(compiler, shape);
        for (size_t i = 0; i < shape.lengths[0]; i++)
            memcpy(matrix->constants + i * length, value_get_constants(compiler, rows[i]),
                   length * sizeof(double));
        return matrix;
    }
    Value *matrix = value_new_mutable(compiler, shape, true);
    for (size_t i = 0; i < shape.lengths[0]; i++) {
        for (IndexLoop loop =
                 index_loop_init((ElementIndex){}, length, true, (LoopState){{&matrix->array}});
             compiler_advance_loop(compiler, &loop);)
            value_set_element(compiler, matrix, index_from_size(i), loop.index,
                              value_get_element(compiler, rows[i], (ElementIndex){}, loop.index));
    }
    return matrix;
}

// Scalars make a vector, and vectors a matrix. Beside a scalar, a vector of one counts as a scalar.
static Value *lower_list(Compiler *compiler, const AstNode *list) {
    size_t count = list->child_count, index = 0, temporary_count = compiler->temporaries->len;
    g_autoptr(GPtrArray) rows = g_ptr_array_new();
    g_autoptr(GArray) items = g_array_new(false, false, sizeof(NodeId));
    Shape first_shape = SCALAR_SHAPE;
    bool has_scalar = count == 0;
    for (const AstNode *item = list->first; item; item = item->next, index++) {
        Value *value = lower_expression(compiler, item);
        if (!value)
            return nullptr;
        first_shape = index == 0 ? value->shape : first_shape;
        size_t length = shape_size(value->shape);
        has_scalar |= value->shape.rank == 0;
        if (value->shape.rank == 2)
            return REJECT(compiler, "A list holds numbers or rows, but this is %s.",
                          shape_describe(value->shape).text);
        if (length != shape_size(first_shape))
            return REJECT(compiler,
                          "This is %s, but the list's first item is %s. To join vectors end to "
                          "end, fill zeros(n) by slices, as in w[1:] = v.",
                          shape_describe(value->shape).text, shape_describe(first_shape).text);
        if (!compiler_check_shape(compiler, make_matrix_shape(count, length)))
            return nullptr;
        if (is_long_shape(compiler, value->shape)) {
            g_ptr_array_add(rows, value);
        } else {
            g_array_append_vals(items, value_expand(compiler, value)->items, (guint)length);
            release_temporaries(compiler, temporary_count, nullptr);
        }
    }
    compiler_set_current_node(compiler, list);
    Shape shape =
        has_scalar ? make_vector_shape(count) : make_matrix_shape(count, shape_size(first_shape));
    if (rows->len > 0)
        return stack_long_rows(compiler, shape, (Value *const *)rows->pdata);
    Value *result = value_new_nodes(compiler, shape);
    if (items->len > 0)
        memcpy(result->items, items->data, items->len * sizeof(NodeId));
    return value_compact_constants(compiler, result);
}

static Value *lower_by_kind(Compiler *compiler, const AstNode *expression) {
    switch (expression->kind) {
    case AST_NUMBER:
        return value_new_scalar(compiler, make_constant(compiler->graph, expression->number));
    case AST_NAME:
    case AST_LOCAL:
        return lower_whole_variable(compiler, expression);
    case AST_LIST:
        return lower_list(compiler, expression);
    case AST_UNARY:
        return lower_unary(compiler, expression);
    case AST_CHAIN:
        return lower_chain(compiler, expression);
    case AST_COMPARISON:
        return lower_comparison(compiler, expression);
    case AST_CALL:
        return lower_call(compiler, expression);
    case AST_INDEX:
        return lower_indexed_value(compiler, expression);
    case AST_STRING:
        return REJECT(compiler, "Expected a number here, not a string.");
    case AST_NAMED:
        return REJECT(compiler, "This argument takes no name.");
    default:
        return REJECT(compiler, "Expected a number here, not a slice.");
    }
}

Value *dispatch_expression(Compiler *compiler, const AstNode *expression) {
    size_t temporary_count = compiler->temporaries->len;
    compiler_set_current_node(compiler, expression);
    compiler_charge_work(compiler, 1, COST_AST_NODE);
    Value *result = compiler_enter_level(compiler) ? lower_by_kind(compiler, expression) : nullptr;
    compiler->depth--;
    compiler_set_current_node(compiler, expression);
    if (result && !compiler_check_budgets(compiler))
        result = nullptr;
    return release_temporaries(compiler, temporary_count, result);
}
