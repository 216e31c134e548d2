// The builtins that reduce along an axis. A sum or a product combines its terms in index order,
// whether it is unrolled or a loop, so its relative error is at most (n - 1) u for n terms of one
// sign, where u = 2^-53.
#include <float.h>

#include "ir/algebra.h"
#include "language/lowering/axis.h"

// The elements that one result depends on.
typedef struct {
    Value *value;
    Operation operation;
    bool is_region;
    Shape shape; // that of `value`, or of one row
    ElementIndex first_row;
} ReductionInput;

typedef NodeId ReductionFunction(Compiler *compiler, const ReductionInput *input);

static ElementLoop iterate_input(const ReductionInput *input, LoopState state) {
    return element_loop_init(input->shape, input->is_region, state);
}

static NodeId get_term(Compiler *compiler, const ReductionInput *input, const ElementLoop *loop) {
    compiler_charge_work(compiler, 1, COST_NODE);
    return value_get_element(compiler, input->value,
                             index_multiply_add(compiler->graph, input->first_row, 1, loop->row),
                             loop->column);
}

static NodeId combine_terms(Compiler *compiler, const ReductionInput *input) {
    if (input->value->kind == VALUE_CONSTANTS &&
        shapes_are_equal(input->shape, input->value->shape))
        return make_constant(compiler->graph,
                             combine_constants(compiler, input->value, input->operation, nullptr));
    NodeId total = get_identity(compiler, input->operation);
    for (ElementLoop loop = iterate_input(input, (LoopState){{&total}});
         element_loop_advance(compiler, &loop);) {
        NodeId term = get_term(compiler, input, &loop);
        total = loop.is_first ? term
                              : graph_make_binary(compiler->graph, input->operation, total, term);
    }
    return total;
}

// Divides by the count, which keeps the mean of indicators exact where a reciprocal would not.
static NodeId make_mean(Compiler *compiler, const ReductionInput *input) {
    NodeId count = make_constant(compiler->graph, (double)shape_size(input->shape));
    return make_quotient(compiler->graph, combine_terms(compiler, input), count);
}

// The square root of the sum of squares, with no scaling: it overflows above about 1e154.
static NodeId make_norm(Compiler *compiler, const ReductionInput *input) {
    Graph *graph = compiler->graph;
    NodeId total = compiler->zero;
    for (ElementLoop loop = iterate_input(input, (LoopState){{&total}});
         element_loop_advance(compiler, &loop);) {
        NodeId term = get_term(compiler, input, &loop);
        total = loop.is_first ? make_square(graph, term)
                              : graph_make_ternary(graph, OP_FMA, term, term, total);
    }
    return graph_make_unary(graph, OP_SQRT, total);
}

// Adds one term at a time by softplus. It is slower than the shifted sum, but has no maximum, which
// would count as a singular point of a derived value.
static NodeId make_smooth_logsumexp(Compiler *compiler, const ReductionInput *input) {
    Graph *graph = compiler->graph;
    NodeId total = NAN_NODE;
    for (ElementLoop loop = iterate_input(input, (LoopState){});
         element_loop_advance(compiler, &loop);) {
        NodeId term = get_term(compiler, input, &loop);
        total = loop.is_first ? term
                              : make_sum(graph, total,
                                         graph_make_unary(graph, OP_SOFTPLUS,
                                                          make_difference(graph, term, total)));
    }
    return total;
}

// m + log(sum(exp(x - m))), where m is the largest term. The sum is at least 1, so the result is at
// least m, and its absolute error is about (n + |m|) u. m is clipped to a finite number, so that
// infinite terms do not give inf - inf.
static NodeId make_logsumexp(Compiler *compiler, const ReductionInput *input) {
    if (compiler->is_derived_expression)
        return make_smooth_logsumexp(compiler, input);
    Graph *graph = compiler->graph;
    NodeId shift = graph_make_binary(graph, OP_MAX, combine_terms(compiler, input),
                                     make_constant(graph, -DBL_MAX));
    shift = graph_make_binary(graph, OP_MIN, shift, make_constant(graph, DBL_MAX));
    NodeId total = compiler->zero;
    for (ElementLoop loop = iterate_input(input, (LoopState){{&total}});
         element_loop_advance(compiler, &loop);) {
        NodeId difference = make_difference(graph, get_term(compiler, input, &loop), shift);
        total = make_sum(graph, total, graph_make_unary(graph, OP_EXP, difference));
        compiler_charge_work(compiler, 3, COST_NODE);
    }
    return make_sum(graph, shift, graph_make_unary(graph, OP_LOG, total));
}

// The row-major index of the first smallest or largest term; NaN if any term is NaN.
static NodeId make_arg_extremum(Compiler *compiler, const ReductionInput *input) {
    Graph *graph = compiler->graph;
    NodeId extremum = get_identity(compiler, input->operation), best_index = compiler->zero;
    for (ElementLoop loop = iterate_input(input, (LoopState){{&extremum, &best_index}});
         element_loop_advance(compiler, &loop);) {
        NodeId term = get_term(compiler, input, &loop);
        NodeId is_better = input->operation == OP_MIN ? make_less(graph, term, extremum)
                                                      : make_less(graph, extremum, term);
        ElementIndex index = find_flat_index(compiler, input->shape, loop.row, loop.column);
        best_index =
            make_where(graph, is_better, index_to_node(compiler->graph, index), best_index);
        extremum =
            loop.is_first ? term : graph_make_binary(graph, input->operation, extremum, term);
        compiler_charge_work(compiler, 3, COST_NODE);
    }
    return best_index;
}

// The middle term, or the mean of the two middle terms.
static NodeId make_median(Compiler *compiler, const ReductionInput *input) {
    Graph *graph = compiler->graph;
    size_t size = shape_size(input->shape), middle = size / 2;
    bool is_row = input->shape.rank < input->value->shape.rank;
    NodeId sorted = make_sorted_array(
        compiler, is_row ? value_get_row(compiler, input->value, input->first_row) : input->value,
        false);
    NodeId upper = graph_make_read(graph, sorted, make_constant(graph, (double)middle));
    if (size % 2 == 1)
        return upper;
    NodeId lower = graph_make_read(graph, sorted, make_constant(graph, (double)middle - 1));
    return make_sum(graph, make_scaled(graph, 0.5, lower), make_scaled(graph, 0.5, upper));
}

typedef struct {
    ReductionFunction *reduce;
    Operation operation;
    bool is_region;
} RowReduction;

static NodeId reduce_row(Compiler *compiler, const ElementGenerator *generator,
                         [[maybe_unused]] ElementIndex row, ElementIndex column) {
    const RowReduction *reduction = generator->context;
    Value *matrix = generator->operands[0];
    return reduction->reduce(
        compiler, &(ReductionInput){matrix, reduction->operation, reduction->is_region,
                                    make_vector_shape(matrix->shape.lengths[1]), column});
}

static Value *reduce_along_axis(Compiler *compiler, const BuiltinCall *call,
                                ReductionFunction *reduce, bool needs_terms) {
    AxisArgument argument;
    if (!lower_axis(compiler, call, false, &argument))
        return nullptr;
    Value *value = argument.value;
    size_t length = argument.is_by_row ? value->shape.lengths[1] : shape_size(value->shape);
    if (needs_terms && length == 0)
        return REJECT(compiler, "%s needs at least one element, and this has none.",
                      call->builtin->name);
    bool is_region = value_needs_loop(compiler, value);
    if (!argument.is_by_row)
        return value_new_scalar(
            compiler, reduce(compiler, &(ReductionInput){value, call->builtin->operation, is_region,
                                                         .shape = value->shape}));

    RowReduction reduction = {reduce, call->builtin->operation, is_region};
    ElementGenerator generator = {
        reduce_row, {value}, &reduction, sizeof reduction, .read_count = length};
    Shape shape = make_vector_shape(value->shape.lengths[0]);
    if (!is_region)
        return value_generate_nodes(compiler, shape, &generator);
    return length <= MAX_UNROLLED_ROW_LENGTH && is_long_shape(compiler, shape)
               ? value_generate(compiler, shape, &generator)
               : value_generate_array(compiler, shape, &generator);
}

Value *lower_reduction(Compiler *compiler, const BuiltinCall *call) {
    Operation operation = call->builtin->operation;
    return reduce_along_axis(compiler, call, combine_terms,
                             operation == OP_MIN || operation == OP_MAX);
}

Value *lower_mean(Compiler *compiler, const BuiltinCall *call) {
    return reduce_along_axis(compiler, call, make_mean, true);
}

Value *lower_norm(Compiler *compiler, const BuiltinCall *call) {
    return reduce_along_axis(compiler, call, make_norm, false);
}

Value *lower_logsumexp(Compiler *compiler, const BuiltinCall *call) {
    return reduce_along_axis(compiler, call, make_logsumexp, true);
}

Value *lower_arg_extremum(Compiler *compiler, const BuiltinCall *call) {
    return reduce_along_axis(compiler, call, make_arg_extremum, true);
}

Value *lower_median(Compiler *compiler, const BuiltinCall *call) {
    return reduce_along_axis(compiler, call, make_median, true);
}
