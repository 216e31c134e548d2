// Table lookups: searchsorted, and linear and bilinear interpolation. A table is one array node,
// however long it is and however often it is read.
#include <float.h>
#include <string.h>

#include "base/text.h"
#include "ir/algebra.h"
#include "language/compiled.h"
#include "language/lowering/builtins.h"

// Ascending knots.
typedef struct {
    NodeId array;
    size_t length;
    NodeId is_ascending;   // 1 if the knots are constants, which are checked at compile time
    double start, spacing; // `spacing` is 0 unless the knots are equally spaced constants
    bool is_continuous;    // what is looked up has no jump at a knot
} KnotGrid;

// Returns the spacing of the ascending `knots` if each is within 2 ulp (of the largest magnitude)
// of an equally spaced grid, as those of linspace are. Otherwise returns 0.
static double find_equal_spacing(const double *knots, size_t count) {
    double spacing = (knots[count - 1] - knots[0]) / ((double)count - 1);
    double tolerance = 2 * DBL_EPSILON * fmax(fabs(knots[0]), fabs(knots[count - 1]));
    if (!isnormal(spacing) || tolerance > 1e-6 * spacing)
        return 0;
    for (size_t i = 1; i < count; i++) {
        if (fabs(knots[i] - (knots[0] + (double)i * spacing)) > tolerance)
            return 0;
    }
    return spacing;
}

static bool check_constant_knots(Compiler *compiler, const BuiltinCall *call, size_t parameter) {
    Value *value = call->values[parameter];
    size_t count = shape_size(value->shape);
    const double *knots = value_get_constants(compiler, value);
    compiler_charge_work(compiler, count, 4 * COST_COPY);
    for (size_t i = 1; i < count; i++) {
        if (!(knots[i - 1] <= knots[i]))
            return REJECT_AT(compiler, call->arguments[parameter],
                             "In %s, %s must be in increasing order, but element %zu is %s and "
                             "element %zu is %s.",
                             call->builtin->name, call->builtin->parameters[parameter], i - 1,
                             text_number(knots[i - 1]).text, i, text_number(knots[i]).text);
    }
    value->is_ascending = compiler->one;
    value->knot_spacing = find_equal_spacing(knots, count);
    return true;
}

static NodeId make_ascending_test(Compiler *compiler, Value *knots) {
    Graph *graph = compiler->graph;
    NodeId is_ascending = compiler->one;
    for (IndexLoop loop =
             index_loop_init(index_from_size(1), shape_size(knots->shape),
                             value_needs_loop(compiler, knots), (LoopState){{&is_ascending}});
         compiler_advance_loop(compiler, &loop);) {
        ElementIndex previous = {loop.index.node, loop.index.offset - 1};
        is_ascending = make_product(
            graph, is_ascending,
            make_less_equal(graph, value_get_element(compiler, knots, (ElementIndex){}, previous),
                            value_get_element(compiler, knots, (ElementIndex){}, loop.index)));
    }
    return is_ascending;
}

// The checks are cached in the value, so repeated lookups in one table take constant time.
static bool lower_knots(Compiler *compiler, const BuiltinCall *call, size_t parameter,
                        KnotGrid *grid) {
    Value *value = call->values[parameter];
    if (value->shape.rank == 2 || shape_size(value->shape) == 0)
        return REJECT_AT(compiler, call->arguments[parameter],
                         "In %s, %s must be a vector of at least one element, but this is %s.",
                         call->builtin->name, call->builtin->parameters[parameter],
                         shape_describe(value->shape).text);
    NodeId array = value_get_array(compiler, value);
    if (value->is_ascending == NAN_NODE) {
        if (graph_get_node(compiler->graph, array)->kind == NODE_SORT &&
            !graph_get_node(compiler->graph, array)->returns_indices)
            value->is_ascending = compiler->one;
        else if (!value_is_constant(value))
            value->is_ascending = make_ascending_test(compiler, value);
        else if (!check_constant_knots(compiler, call, parameter))
            return false;
    }
    *grid = (KnotGrid){array, shape_size(value->shape), value->is_ascending,
                       .spacing = value->knot_spacing};
    value_find_constant(value, 0, &grid->start);
    return true;
}

// As lower_knots, for an interpolation, which jumps at a repeated knot. Only derivatives by
// run-time params need to know that.
static bool lower_interpolation_knots(Compiler *compiler, const BuiltinCall *call, size_t parameter,
                                      KnotGrid *grid) {
    if (!lower_knots(compiler, call, parameter, grid))
        return false;
    grid->is_continuous = true;
    Value *value = call->values[parameter];
    if (compiler->source->runtime_param_count == 0 || grid->spacing > 0 ||
        !value_is_constant(value))
        return true;
    const double *knots = value_get_constants(compiler, value);
    compiler_charge_work(compiler, grid->length, COST_COPY);
    for (size_t i = 1; i < grid->length; i++)
        grid->is_continuous &= knots[i - 1] < knots[i];
    return true;
}

static NodeId record_lookup(Compiler *compiler, const KnotGrid *grid, NodeId node) {
    KnotLookup lookup = {node, grid->is_continuous};
    if (compiler->source->runtime_param_count > 0)
        g_array_append_val(compiler->knot_lookups, lookup);
    return node;
}

static NodeId search_knots(Compiler *compiler, const KnotGrid *grid, NodeId x,
                           bool is_right_sided) {
    compiler_charge_work(compiler, 2, COST_NODE);
    NodeId count = graph_make_search(compiler->graph, grid->array, x, is_right_sided);
    return graph_make_require(compiler->graph, record_lookup(compiler, grid, count),
                              grid->is_ascending,
                              "the knots of a table must be in increasing order");
}

// The knots on both sides of a point, and the weight of the upper one, in [0, 1). Beyond an end of
// the grid the weight is 0.
typedef struct {
    NodeId lower, upper, weight;
} KnotInterval;

static KnotInterval find_interval(Compiler *compiler, const KnotGrid *grid, NodeId x) {
    Graph *graph = compiler->graph;
    NodeId last = make_constant(graph, (double)grid->length - 1);
    compiler_charge_work(compiler, 12, COST_NODE);
    if (grid->spacing > 0) { // the index is computed, which perturbs x by a few ulp
        NodeId position = make_quotient(graph, make_shifted(graph, -grid->start, x),
                                        make_constant(graph, grid->spacing));
        position = graph_make_binary(graph, OP_MIN, last,
                                     graph_make_binary(graph, OP_MAX, position, compiler->zero));
        NodeId lower = record_lookup(compiler, grid, graph_make_unary(graph, OP_FLOOR, position));
        NodeId upper = record_lookup(compiler, grid, graph_make_unary(graph, OP_CEIL, position));
        return (KnotInterval){lower, upper, make_difference(graph, position, lower)};
    }
    NodeId count = search_knots(compiler, grid, x, true);
    NodeId lower = graph_make_binary(graph, OP_MAX, make_shifted(graph, -1, count), compiler->zero);
    NodeId upper = graph_make_binary(graph, OP_MIN, count, last);
    NodeId lower_knot = graph_make_read(graph, grid->array, lower);
    NodeId width = make_difference(graph, graph_make_read(graph, grid->array, upper), lower_knot);
    NodeId weight = make_quotient(graph, make_difference(graph, x, lower_knot), width);
    return (KnotInterval){
        lower, upper, make_where(graph, make_less(graph, lower, upper), weight, compiler->zero)};
}

// a + weight (b - a), with one rounding of the sum. It is exact at a knot and on a flat segment,
// and its absolute error is at most 4 u max(|a|, |b|), where u = 2^-53.
static NodeId make_interpolation(Compiler *compiler, NodeId weight, NodeId a, NodeId b) {
    return graph_make_ternary(compiler->graph, OP_FMA, weight,
                              make_difference(compiler->graph, b, a), a);
}

typedef struct {
    KnotGrid x, y;
    NodeId values;
    bool is_right_sided;
} TableLookup;

// Interpolates along the `interval` of the table's elements from `offset` on.
static NodeId interpolate_values(Compiler *compiler, NodeId values, NodeId offset,
                                 KnotInterval interval) {
    Graph *graph = compiler->graph;
    return make_interpolation(
        compiler, interval.weight,
        graph_make_read(graph, values, make_sum(graph, offset, interval.lower)),
        graph_make_read(graph, values, make_sum(graph, offset, interval.upper)));
}

static NodeId make_interp_element(Compiler *compiler, const ElementGenerator *generator,
                                  ElementIndex row, ElementIndex column) {
    const TableLookup *table = generator->context;
    NodeId x = value_get_element(compiler, generator->operands[0], row, column);
    return interpolate_values(compiler, table->values, compiler->zero,
                              find_interval(compiler, &table->x, x));
}

Value *lower_interp(Compiler *compiler, const BuiltinCall *call) {
    TableLookup table = {};
    if (!lower_interpolation_knots(compiler, call, 1, &table.x))
        return nullptr;
    Value *values = call->values[2];
    if (values->shape.rank == 2 || shape_size(values->shape) != table.x.length)
        return REJECT_AT(compiler, call->arguments[2],
                         "In interp, fp must be a vector of %zu, as xp is, but this is %s.",
                         table.x.length, shape_describe(values->shape).text);
    table.values = value_get_array(compiler, values);
    return value_map(compiler, &(ElementGenerator){make_interp_element,
                                                   {call->values[0]},
                                                   &table,
                                                   .context_size = sizeof table});
}

static NodeId make_interp2_element(Compiler *compiler, const ElementGenerator *generator,
                                   ElementIndex row, ElementIndex column) {
    const TableLookup *table = generator->context;
    NodeId point[MAX_GENERATOR_OPERAND_COUNT];
    generator_get_elements(compiler, generator, row, column, point);
    KnotInterval rows = find_interval(compiler, &table->x, point[0]);
    KnotInterval columns = find_interval(compiler, &table->y, point[1]);
    NodeId lower_offset = make_scaled(compiler->graph, (double)table->y.length, rows.lower);
    NodeId upper_offset = make_scaled(compiler->graph, (double)table->y.length, rows.upper);
    NodeId lower = interpolate_values(compiler, table->values, lower_offset, columns);
    NodeId upper = interpolate_values(compiler, table->values, upper_offset, columns);
    return make_interpolation(compiler, rows.weight, lower, upper);
}

Value *lower_interp2(Compiler *compiler, const BuiltinCall *call) {
    TableLookup table = {};
    if (!lower_interpolation_knots(compiler, call, 2, &table.x) ||
        !lower_interpolation_knots(compiler, call, 3, &table.y))
        return nullptr;
    Value *values = call->values[4];
    if (shape_count_rows(values->shape) != table.x.length ||
        shape_count_columns(values->shape) != table.y.length)
        return REJECT_AT(compiler, call->arguments[4],
                         "In interp2, table must be %s, with a row for each element of xp and a "
                         "column for each of yp, but this is %s.",
                         shape_describe(make_matrix_shape(table.x.length, table.y.length)).text,
                         shape_describe(values->shape).text);
    table.values = value_get_array(compiler, values);
    return value_map(compiler, &(ElementGenerator){make_interp2_element,
                                                   {call->values[0], call->values[1]},
                                                   &table,
                                                   .context_size = sizeof table});
}

static NodeId make_search_element(Compiler *compiler, const ElementGenerator *generator,
                                  ElementIndex row, ElementIndex column) {
    const TableLookup *table = generator->context;
    NodeId x = value_get_element(compiler, generator->operands[0], row, column);
    return search_knots(compiler, &table->x, x, table->is_right_sided);
}

Value *lower_searchsorted(Compiler *compiler, const BuiltinCall *call) {
    const AstNode *side = call->arguments[2];
    const char *side_name = side && side->kind == AST_STRING ? side->symbol->name : nullptr;
    TableLookup table = {.is_right_sided = g_strcmp0(side_name, "right") == 0};
    if (side && !table.is_right_sided && g_strcmp0(side_name, "left") != 0)
        return REJECT_AT(compiler, side, "In searchsorted, side must be \"left\" or \"right\".");
    if (!lower_knots(compiler, call, 0, &table.x))
        return nullptr;
    return value_map(compiler, &(ElementGenerator){make_search_element,
                                                   {call->values[1]},
                                                   &table,
                                                   .context_size = sizeof table});
}
