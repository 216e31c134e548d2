// Assigns coordinates to inputs, and maintains the log of draws.
#include "language/lowering/inputs.h"

#include <inttypes.h>

#include "language/lowering/variables.h"

InputsMark inputs_get_mark(const Compiler *compiler) {
    return (InputsMark){compiler->draws->len, compiler->sampled_names->len,
                        coordinate_layout_get_dimension(compiler->layout)};
}

static void truncate_draws(Compiler *compiler, size_t count) {
    for (size_t i = count; i < compiler->draws->len; i++)
        value_unref(g_array_index(compiler->draws, InputDraw, i).value);
    g_array_set_size(compiler->draws, (guint)count);
}

void inputs_roll_back(Compiler *compiler, InputsMark mark) {
    truncate_draws(compiler, mark.draw_count);
    g_ptr_array_set_size(compiler->sampled_names, (gint)mark.sampled_name_count);
    coordinate_layout_truncate(compiler->layout, mark.dimension);
}

static bool check_dimension(Compiler *compiler, double dimension) {
    uint64_t limit = MIN(compiler->limits->dimension, UINT32_MAX);
    if (dimension <= (double)limit)
        return true;
    return REJECT_OVER_LIMIT(compiler,
                             "This takes the model to %.0f random inputs, and the limit on the "
                             "dimension is %" PRIu64 ". Use fewer, such as a coarser time step.",
                             dimension, limit);
}

bool inputs_take_coordinates(Compiler *compiler, Shape shape, InputDraw *draw) {
    double count = (double)shape_count_rows(shape) * (double)shape_count_columns(shape);
    if (!check_dimension(compiler, coordinate_layout_get_dimension(compiler->layout) + count))
        return false;
    GPtrArray *names = compiler->sampled_names;
    Binding *binding = get_binding(compiler, draw->symbol);
    if (binding->input_index >= names->len || names->pdata[binding->input_index] != draw->symbol) {
        binding->input_index = names->len;
        g_ptr_array_add(names, draw->symbol);
    }
    draw->coordinate_count = (uint32_t)count;
    draw->first_coordinate =
        coordinate_layout_append(compiler->layout, binding->input_index, draw->coordinate_count);
    return true;
}

void inputs_record_draw(Compiler *compiler, InputDraw draw) {
    value_ref(draw.value);
    g_array_append_val(compiler->draws, draw);
}

static void clear_group(void *group) {
    g_ptr_array_unref(((InputGroup *)group)->draws);
}

GArray *inputs_group_draws(Compiler *compiler, size_t first_draw) {
    GArray *groups = g_array_new(false, true, sizeof(InputGroup));
    g_array_set_clear_func(groups, clear_group);
    g_autoptr(GHashTable) group_numbers = g_hash_table_new(nullptr, nullptr); // counted from 1
    for (size_t i = first_draw; i < compiler->draws->len; i++) {
        InputDraw *draw = &g_array_index(compiler->draws, InputDraw, i);
        guint number = GPOINTER_TO_UINT(g_hash_table_lookup(group_numbers, draw->symbol));
        if (number == 0) {
            InputGroup group = {g_ptr_array_new(), .total.symbol = draw->symbol};
            number = g_array_append_val(groups, group)->len;
            g_hash_table_insert(group_numbers, draw->symbol, GUINT_TO_POINTER(number));
        }
        InputGroup *group = &g_array_index(groups, InputGroup, number - 1);
        g_ptr_array_add(group->draws, draw);
        if (group->total.coordinate_count == 0)
            group->total.first_coordinate = draw->first_coordinate;
        group->total.coordinate_count += draw->coordinate_count;
        group->total.is_elementwise = draw->is_elementwise && group->draws->len == 1;
        group->element_count += shape_size(draw->value->shape);
    }
    return groups;
}

// Returns an array that `loop` carries, and in which each iteration stores the values of `group`.
// No output depends on it, so it costs nothing in a run. It is NaN for an iteration that is not
// executed.
static Value *carry_drawn_values(Compiler *compiler, const InputGroup *group, LoopId loop) {
    Graph *graph = compiler->graph;
    Loop region = *graph_get_loop(graph, loop);
    Shape shape = make_vector_shape(group->element_count * region.trip_count);
    NodeId carried = graph_make_carried(
        graph, loop, graph_make_filled_array(graph, NAN_NODE, shape_size(shape)));
    Value *log = value_new_array(compiler, shape, carried);
    ElementIndex start =
        index_multiply_add(compiler->graph, (ElementIndex){}, (int64_t)group->element_count,
                           (ElementIndex){region.counter, 0});
    for (size_t i = 0; i < group->draws->len; i++) {
        Value *value = ((const InputDraw *)group->draws->pdata[i])->value;
        for (ElementLoop elements = element_loop_init(
                 value->shape, value_needs_loop(compiler, value), (LoopState){{&log->array}});
             element_loop_advance(compiler, &elements);) {
            ElementIndex index =
                find_flat_index(compiler, value->shape, elements.row, elements.column);
            value_set_element(compiler, log, (ElementIndex){},
                              index_multiply_add(compiler->graph, start, 1, index),
                              value_get_element(compiler, value, elements.row, elements.column));
        }
        start.offset += (int64_t)shape_size(value->shape);
    }
    graph_set_next(graph, carried, log->array);
    log->array = carried;
    return log;
}

bool inputs_repeat_in_loop(Compiler *compiler, InputsMark mark, LoopId loop) {
    uint32_t trip_count = graph_get_loop(compiler->graph, loop)->trip_count;
    uint32_t stride = coordinate_layout_get_dimension(compiler->layout) - mark.dimension;
    if (!check_dimension(compiler, mark.dimension + (double)stride * trip_count))
        return false;
    if (stride > 0)
        coordinate_layout_repeat(compiler->layout, mark.dimension, trip_count);

    g_autoptr(GArray) groups = inputs_group_draws(compiler, mark.draw_count);
    for (size_t i = 0; i < groups->len; i++) {
        InputGroup *group = &g_array_index(groups, InputGroup, i);
        // Draws with `u=` take no coordinates, so the limit on the dimension does not bound them.
        double value_count = (double)group->element_count * trip_count;
        if (value_count > (double)MAX(compiler->step_budget, compiler->limits->dimension))
            return REJECT_OVER_LIMIT(compiler,
                                     "This loop gives the input '%s' %.0f values, more than the "
                                     "limit of %" PRIu64 " steps allows.",
                                     group->total.symbol->name, value_count,
                                     compiler->limits->steps);
        group->total.value = carry_drawn_values(compiler, group, loop);
        group->total.coordinate_count *= trip_count;
        group->total.is_elementwise = false;
    }
    truncate_draws(compiler, mark.draw_count);
    for (size_t i = 0; i < groups->len; i++)
        inputs_record_draw(compiler, g_array_index(groups, InputGroup, i).total);
    return true;
}

void inputs_finish_loop(Compiler *compiler, InputsMark mark) {
    for (size_t i = mark.draw_count; i < compiler->draws->len; i++) {
        Value *log = g_array_index(compiler->draws, InputDraw, i).value;
        log->array = graph_make_final(compiler->graph, log->array);
    }
}
