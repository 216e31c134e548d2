// The table of builtins, and the element-wise functions and array constructors.
#include "language/lowering/builtins.h"

#include <string.h>

#include "distributions/cdf.h"
#include "ir/algebra.h"
#include "language/lowering/folding.h"

enum { COST_DISTRIBUTION_FUNCTION = 1000 };

static Value *lower_operation(Compiler *compiler, const BuiltinCall *call) {
    return value_apply(compiler, call->builtin->operation, call->values);
}

static Value *lower_clip(Compiler *compiler, const BuiltinCall *call) {
    return value_apply_binary(
        compiler, OP_MIN, value_apply_binary(compiler, OP_MAX, call->values[0], call->values[1]),
        call->values[2]);
}

static Value *lower_where(Compiler *compiler, const BuiltinCall *call) {
    WhereBranch branch = {compiler->where_branch, call->values[0], .is_true_branch = true};
    compiler->where_branch = &branch;
    Value *if_true = lower_expression(compiler, call->arguments[1]);
    branch.is_true_branch = false;
    Value *if_false = if_true ? lower_expression(compiler, call->arguments[2]) : nullptr;
    compiler->where_branch = branch.outer;
    if (!if_false)
        return nullptr;
    compiler_set_current_node(compiler, call->node);
    return value_apply(compiler, OP_WHERE, (Value *[]){call->values[0], if_true, if_false});
}

static NodeId make_gamma_cdf_element(Compiler *compiler, const ElementGenerator *generator,
                                     ElementIndex row, ElementIndex column) {
    NodeId x[MAX_GENERATOR_OPERAND_COUNT];
    generator_get_elements(compiler, generator, row, column, x);
    compiler_charge_work(compiler, 1, COST_DISTRIBUTION_FUNCTION);
    return sampler_make_gamma_cdf(compiler_get_sampler(compiler), x[0], x[1]);
}

static NodeId make_beta_cdf_element(Compiler *compiler, const ElementGenerator *generator,
                                    ElementIndex row, ElementIndex column) {
    NodeId x[MAX_GENERATOR_OPERAND_COUNT];
    generator_get_elements(compiler, generator, row, column, x);
    compiler_charge_work(compiler, 1, COST_DISTRIBUTION_FUNCTION);
    return sampler_make_beta_cdf(compiler_get_sampler(compiler), x[0], x[1], x[2]);
}

static NodeId make_student_t_cdf_element(Compiler *compiler, const ElementGenerator *generator,
                                         ElementIndex row, ElementIndex column) {
    NodeId x[MAX_GENERATOR_OPERAND_COUNT];
    generator_get_elements(compiler, generator, row, column, x);
    compiler_charge_work(compiler, 1, COST_DISTRIBUTION_FUNCTION);
    return sampler_make_student_t_cdf(compiler_get_sampler(compiler), x[0], x[1]);
}

// The arguments after the first are shape parameters. A constant one that is not positive is an
// error here; a random one fails the evaluation.
static Value *map_distribution_function(Compiler *compiler, const BuiltinCall *call,
                                        ElementFunction *make_element) {
    for (size_t k = 1; call->values[k]; k++) {
        double parameter;
        for (size_t i = 0;
             i < shape_size(call->values[k]->shape) &&
             value_find_constant(call->values[k], i, &parameter) && !compiler->where_branch;
             i++) {
            if (parameter <= 0)
                return REJECT_AT(compiler, call->arguments[k],
                                 "In %s, %s must be positive, but it is %g.", call->builtin->name,
                                 call->builtin->parameters[k], parameter);
        }
    }
    return value_map(
        compiler, &(ElementGenerator){make_element, .operands = {call->values[0], call->values[1],
                                                                 call->values[2]}});
}

static Value *lower_gamma_cdf(Compiler *compiler, const BuiltinCall *call) {
    return map_distribution_function(compiler, call, make_gamma_cdf_element);
}

static Value *lower_beta_cdf(Compiler *compiler, const BuiltinCall *call) {
    return map_distribution_function(compiler, call, make_beta_cdf_element);
}

static Value *lower_student_t_cdf(Compiler *compiler, const BuiltinCall *call) {
    return map_distribution_function(compiler, call, make_student_t_cdf_element);
}

static Value *lower_dot(Compiler *compiler, const BuiltinCall *call) {
    return multiply_matrices(compiler, call->values[0], call->values[1]);
}

static Value *lower_len(Compiler *compiler, const BuiltinCall *call) {
    Shape shape = call->values[0]->shape;
    return value_new_scalar(
        compiler, make_constant(compiler->graph, shape.rank > 0 ? (double)shape.lengths[0] : 1));
}

static Value *lower_transpose(Compiler *compiler, const BuiltinCall *call) {
    return value_transpose(compiler, call->values[0]);
}

// Returns the constants start + i * step, for i below `count`.
static Value *make_progression(Compiler *compiler, double start, double step, size_t count) {
    Value *result = value_new_constants(compiler, make_vector_shape(count));
    for (size_t i = 0; i < count; i++)
        result->constants[i] = start + (double)i * step;
    return result;
}

typedef struct {
    NodeId start, stop, step;
    size_t count;
} LinearSpace;

// Both ends are exact.
static NodeId make_linspace_element(Compiler *compiler, const ElementGenerator *generator,
                                    [[maybe_unused]] ElementIndex row, ElementIndex column) {
    Graph *graph = compiler->graph;
    const LinearSpace *space = generator->context;
    NodeId index = index_to_node(compiler->graph, column);
    if (index == compiler->zero)
        return space->start;
    compiler_charge_work(compiler, 4, COST_NODE);
    return make_where(
        graph, make_less(graph, index, make_constant(graph, (double)space->count - 1)),
        make_sum(graph, space->start, make_product(graph, space->step, index)), space->stop);
}

static Value *lower_linspace(Compiler *compiler, const BuiltinCall *call) {
    for (size_t k = 0; k < 2; k++) {
        if (shape_size(call->values[k]->shape) != 1)
            return REJECT_AT(compiler, call->arguments[k], "Each end must be one number, not %s.",
                             shape_describe(call->values[k]->shape).text);
    }
    Graph *graph = compiler->graph;
    LinearSpace space = {.start = value_get_item(compiler, call->values[0], 0),
                         .stop = value_get_item(compiler, call->values[1], 0)};
    compiler_set_current_node(compiler, call->arguments[2]);
    if (!value_to_length(compiler, call->values[2], &space.count) ||
        !compiler_check_shape(compiler, make_vector_shape(space.count)))
        return nullptr;
    space.step = make_quotient(graph, make_difference(graph, space.stop, space.start),
                               make_constant(graph, (double)space.count - 1));
    double start, stop;
    if (space.count < 2 || !graph_is_constant(graph, space.start, &start) ||
        !graph_is_constant(graph, space.stop, &stop))
        return value_generate(compiler, make_vector_shape(space.count),
                              &(ElementGenerator){make_linspace_element, .context = &space,
                                                  .context_size = sizeof space});
    Value *result =
        make_progression(compiler, start, (stop - start) / ((double)space.count - 1), space.count);
    result->constants[0] = start;
    result->constants[space.count - 1] = stop;
    return value_finish_constants(compiler, result);
}

static Value *lower_arange(Compiler *compiler, const BuiltinCall *call) {
    double bounds[] = {0, 0, 1};
    for (size_t k = 0; k < G_N_ELEMENTS(bounds); k++) {
        if (call->values[k] &&
            !value_to_constant(compiler, call->values[k], "Each argument of arange", &bounds[k]))
            return nullptr;
    }
    double start = call->values[1] ? bounds[0] : 0, stop = bounds[call->values[1] ? 1 : 0];
    if (bounds[2] == 0)
        return REJECT(compiler, "The step of arange must not be 0.");
    size_t count = (size_t)fmin(fmax(ceil((stop - start) / bounds[2]), 0), 1e18);
    if (!compiler_check_shape(compiler, make_vector_shape(count)))
        return nullptr;
    return value_finish_constants(compiler, make_progression(compiler, start, bounds[2], count));
}

// The arguments are (n), (rows, columns) or ([rows, columns]).
static Value *make_filled_array(Compiler *compiler, const BuiltinCall *call, NodeId fill) {
    Value *first = call->values[0], *second = call->values[1];
    if (!second && shape_size(first->shape) == 2) {
        second = value_new_scalar(compiler, value_get_item(compiler, first, 1));
        first = value_new_scalar(compiler, value_get_item(compiler, first, 0));
    }
    Shape shape = {.rank = second ? 2 : 1};
    compiler_set_current_node(compiler, call->node->first);
    if (!value_to_length(compiler, first, &shape.lengths[0]))
        return nullptr;
    compiler_set_current_node(compiler, call->node->last);
    if ((second && !value_to_length(compiler, second, &shape.lengths[1])) ||
        !compiler_check_shape(compiler, shape))
        return nullptr;
    return value_new_filled(compiler, shape, fill);
}

static Value *lower_zeros(Compiler *compiler, const BuiltinCall *call) {
    return make_filled_array(compiler, call, compiler->zero);
}

static Value *lower_ones(Compiler *compiler, const BuiltinCall *call) {
    return make_filled_array(compiler, call, compiler->one);
}

#define UNARY(name, op) {name, lower_operation, {"x"}, 1, .operation = (op)}
#define ALONG_AXIS(name, lower, ...) {name, lower, {"x", "axis"}, 1, __VA_ARGS__}

static const Builtin builtins[] = {
    UNARY("abs", OP_ABS),
    UNARY("sign", OP_SIGN),
    UNARY("floor", OP_FLOOR),
    UNARY("ceil", OP_CEIL),
    UNARY("round", OP_ROUND),
    UNARY("sqrt", OP_SQRT),
    UNARY("cbrt", OP_CBRT),
    UNARY("exp", OP_EXP),
    UNARY("expm1", OP_EXPM1),
    UNARY("log", OP_LOG),
    UNARY("log1p", OP_LOG1P),
    UNARY("log2", OP_LOG2),
    UNARY("log10", OP_LOG10),
    UNARY("sin", OP_SIN),
    UNARY("cos", OP_COS),
    UNARY("tan", OP_TAN),
    UNARY("asin", OP_ASIN),
    UNARY("acos", OP_ACOS),
    UNARY("atan", OP_ATAN),
    UNARY("sinh", OP_SINH),
    UNARY("cosh", OP_COSH),
    UNARY("tanh", OP_TANH),
    UNARY("erf", OP_ERF),
    UNARY("erfc", OP_ERFC),
    UNARY("lgamma", OP_LGAMMA),
    UNARY("softplus", OP_SOFTPLUS),
    UNARY("normal_pdf", OP_NORMAL_PDF),
    UNARY("normal_cdf", OP_NORMAL_CDF),
    {"normal_quantile", lower_operation, {"p"}, 1, .operation = OP_NORMAL_QUANTILE},
    {"gamma_cdf", lower_gamma_cdf, {"x", "shape"}, 2, .is_overridable = true},
    {"beta_cdf", lower_beta_cdf, {"x", "a", "b"}, 3, .is_overridable = true},
    {"student_t_cdf", lower_student_t_cdf, {"x", "df"}, 2, .is_overridable = true},
    {"atan2", lower_operation, {"y", "x"}, 2, .operation = OP_ATAN2},
    {"hypot", lower_operation, {"x", "y"}, 2, .operation = OP_HYPOT},
    {"clip", lower_clip, {"x", "low", "high"}, .required_count = 3},
    {"where", lower_where, {"condition", "x", "y"}, 3, .unlowered_mask = 0b110},
    ALONG_AXIS("min", lower_reduction, .operation = OP_MIN, .is_variadic = true),
    ALONG_AXIS("max", lower_reduction, .operation = OP_MAX, .is_variadic = true),
    ALONG_AXIS("sum", lower_reduction, .operation = OP_ADD),
    ALONG_AXIS("prod", lower_reduction, .operation = OP_MULTIPLY),
    ALONG_AXIS("mean", lower_mean, .operation = OP_ADD),
    ALONG_AXIS("norm", lower_norm, .operation = OP_ADD),
    ALONG_AXIS("logsumexp", lower_logsumexp, .operation = OP_MAX),
    ALONG_AXIS("argmin", lower_arg_extremum, .operation = OP_MIN, .is_overridable = true),
    ALONG_AXIS("argmax", lower_arg_extremum, .operation = OP_MAX, .is_overridable = true),
    ALONG_AXIS("median", lower_median, .is_overridable = true),
    ALONG_AXIS("cumsum", lower_scan, .operation = OP_ADD),
    ALONG_AXIS("cumprod", lower_scan, .operation = OP_MULTIPLY),
    ALONG_AXIS("cummin", lower_scan, .operation = OP_MIN, .is_overridable = true),
    ALONG_AXIS("cummax", lower_scan, .operation = OP_MAX, .is_overridable = true),
    ALONG_AXIS("diff", lower_diff, .operation = OP_SUBTRACT),
    ALONG_AXIS("sort", lower_sort, .is_overridable = true),
    ALONG_AXIS("argsort", lower_argsort, .is_overridable = true),
    {"interp", lower_interp, {"x", "xp", "fp"}, 3, .is_overridable = true},
    {"interp2", lower_interp2, {"x", "y", "xp", "yp", "table"}, 5, .is_overridable = true},
    {"searchsorted",
     lower_searchsorted,
     {"a", "v", "side"},
     2,
     .unlowered_mask = 0b100,
     .is_overridable = true},
    {"dot", lower_dot, {"a", "b"}, .required_count = 2},
    {"len", lower_len, {"x"}, .required_count = 1},
    {"transpose", lower_transpose, {"a"}, .required_count = 1},
    {"cholesky", lower_cholesky, {"a"}, .required_count = 1},
    {"solve", lower_solve, {"A", "b"}, 2, .is_overridable = true},
    {"linspace", lower_linspace, {"start", "stop", "num"}, .required_count = 3},
    {"arange", lower_arange, {"start", "stop", "step"}, .required_count = 1},
    {"zeros", lower_zeros, {"shape", "columns"}, .required_count = 1},
    {"ones", lower_ones, {"shape", "columns"}, .required_count = 1},
};

const Builtin *builtin_find(const char *name) {
    for (size_t i = 0; i < G_N_ELEMENTS(builtins); i++) {
        if (builtins[i].name[0] == name[0] && strcmp(builtins[i].name, name) == 0)
            return &builtins[i];
    }
    return nullptr;
}

void builtin_list_names(GPtrArray *names) {
    for (size_t i = 0; i < G_N_ELEMENTS(builtins); i++)
        g_ptr_array_add(names, (char *)builtins[i].name);
}
