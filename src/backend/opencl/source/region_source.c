// A loop that draws no coordinate is inside a segment, and each lane runs it alone. The work-group
// runs any other loop together, until no lane is left in it, with its segments under a mask.
#include "backend/opencl/source/region_source.h"

#include "backend/opencl/source/array_source.h"
#include "backend/opencl/source/draw_source.h"
#include "backend/opencl/source/node_source.h"

typedef struct {
    LoopId id;
    const Loop *loop;
    bool is_masked;   // if so, the variable of its NODE_LOOP is each lane's state
    NodeList carried; // the live ones
} LoopContext;

static LoopContext describe_loop(SourceWriter *writer, LoopId id) {
    const Loop *loop = graph_get_loop(writer->graph, id);
    NodeId *carried = ARENA_NEW(writer->arena, NodeId, loop->carried_count);
    size_t count = 0;
    for (uint32_t k = 0; k < loop->carried_count; k++) {
        carried[count] = graph_get_carried(writer->graph, id, k);
        count += regions_is_live(writer->dependencies->regions, carried[count]);
    }
    return (LoopContext){id, loop, graph_is_loop_masked(writer->graph, id), {carried, count}};
}

static uint32_t get_length(const SourceWriter *writer, NodeId id) {
    return writer_get_node(writer, id)->length;
}

static void write_initial_values(SourceWriter *writer, const LoopContext *context) {
    for (size_t k = 0; k < context->carried.count; k++) {
        NodeId carried = context->carried.items[k];
        NodeId initial = writer_get_operands(writer, carried)[0];
        if (get_length(writer, carried) > 0)
            writer->nodes[carried].location =
                array_source_acquire(writer, initial, context->loop->parent);
        else
            writer_define(writer, carried, writer_get_value(writer, initial));
    }
    if (!context->is_masked)
        return;
    NodeId guard = writer_get_operands(writer, context->loop->node)[LOOP_GUARD];
    writer_define(
        writer, context->loop->node,
        arena_printf(writer->arena, "get_state_from_guard(%s)", writer_get_value(writer, guard)));
}

static bool is_same_location(ArrayLocation a, ArrayLocation b) {
    return a.storage == b.storage && a.offset == b.offset;
}

// Returns the location of the next value of the `carried` array. That is a new copy if the value is
// in the storage of another carried array, which is about to be overwritten.
static ArrayLocation protect_next_array(SourceWriter *writer, const LoopContext *context,
                                        NodeId carried) {
    ArrayLocation next = writer->nodes[graph_get_next(writer->graph, carried)].location;
    for (size_t k = 0; k < context->carried.count; k++) {
        NodeId other = context->carried.items[k];
        if (other != carried && get_length(writer, other) > 0 &&
            is_same_location(writer->nodes[other].location, next)) {
            ArrayLocation copy = writer_allocate_array(writer, get_length(writer, carried));
            array_source_copy(writer, copy, next, get_length(writer, carried));
            return copy;
        }
    }
    return next;
}

// Writes the simultaneous assignment at the end of an iteration.
static void write_next_values(SourceWriter *writer, const LoopContext *context) {
    ArrayLocation *next_arrays = ARENA_NEW(writer->arena, ArrayLocation, context->carried.count);
    writer_open_segment(writer);
    for (size_t k = 0; k < context->carried.count; k++) {
        NodeId carried = context->carried.items[k];
        if (get_length(writer, carried) > 0)
            next_arrays[k] = protect_next_array(writer, context, carried);
        else
            writer_add_line(writer, "double next%u = %s;", carried,
                            writer_get_value(writer, graph_get_next(writer->graph, carried)));
    }
    NodeId node = context->loop->node;
    if (context->is_masked)
        writer_add_line(writer, "%s = get_state_from_exit(%s);", writer_get_value(writer, node),
                        writer_get_value(writer, writer_get_operands(writer, node)[LOOP_EXIT]));
    for (size_t k = 0; k < context->carried.count; k++) {
        NodeId carried = context->carried.items[k];
        ArrayLocation location = writer->nodes[carried].location;
        if (get_length(writer, carried) == 0)
            writer_add_line(writer, "%s = next%u;", writer_get_value(writer, carried), carried);
        else if (!is_same_location(location, next_arrays[k]))
            array_source_copy(writer, location, next_arrays[k], get_length(writer, carried));
    }
}

// Makes the final values NaN in the lanes whose guard or exit was.
static void write_failure(SourceWriter *writer, const LoopContext *context) {
    writer_open_segment(writer);
    writer_add_line(writer, "if (%s == FAILED) {", writer_get_value(writer, context->loop->node));
    for (size_t k = 0; k < context->carried.count; k++) {
        NodeId carried = context->carried.items[k];
        if (get_length(writer, carried) > 0)
            writer_add_line(writer, "fill_array(SCRATCH(%zu), %u, NAN);",
                            writer->nodes[carried].location.offset, get_length(writer, carried));
        else
            writer_add_line(writer, "%s = NAN;", writer_get_value(writer, carried));
    }
    writer_add_line(writer, "}");
}

static void write_body(SourceWriter *writer, const LoopContext *context) {
    region_source_write(writer, context->id);
    write_next_values(writer, context);
}

static void write_lane_loop(SourceWriter *writer, const LoopContext *context) {
    const Loop *loop = context->loop;
    writer_add_line(writer, "for (int i%u = 0; i%u < %u; i%u++) {", loop->counter, loop->counter,
                    loop->trip_count, loop->counter);
    if (context->is_masked)
        writer_add_line(writer, "if (%s != RUNNING)\nbreak;", writer_get_value(writer, loop->node));
    write_body(writer, context);
    writer_add_line(writer, "}");
}

static void write_group_loop(SourceWriter *writer, const LoopContext *context) {
    const Loop *loop = context->loop;
    uint32_t batch_size = draw_source_count_batched_iterations(writer, context->id);
    uint32_t step = MAX(batch_size, 1);
    NodeId outer_mask = writer->mask;
    writer_close_segment(writer);
    writer_add_line(writer, "ROLLED for (int first%u = 0; first%u < %u; first%u += %u) {",
                    context->id, context->id, loop->trip_count, context->id, step);
    if (context->is_masked) {
        writer->mask = loop->node;
        writer_add_line(writer, "if (!is_any_lane_running(block, v%u))\nbreak;", loop->node);
    }
    if (batch_size == 0) {
        writer_add_line(writer, "int i%u = first%u;\n{", loop->counter, context->id);
    } else {
        draw_source_fill_iterations(writer, context->id, batch_size);
        writer_add_line(writer, "ROLLED for (int j%u = 0; j%u < %u; j%u++) {", context->id,
                        context->id, step, context->id);
        writer_add_line(writer, "int i%u = first%u + j%u;", loop->counter, context->id,
                        context->id);
        if (loop->trip_count % step)
            writer_add_line(writer, "if (i%u == %u)\nbreak;", loop->counter, loop->trip_count);
    }
    write_body(writer, context);
    writer_close_segment(writer);
    writer_add_line(writer, "}\n}");
    writer->mask = outer_mask;
}

static void write_loop(SourceWriter *writer, LoopId id) {
    LoopContext context = describe_loop(writer, id);
    if (context.loop->trip_count > INT32_MAX - MAX_SLOT_COUNT)
        writer->summary->unsupported_feature = "a loop of 2^31 iterations";
    write_initial_values(writer, &context);
    if (draw_source_has_draws(writer, id))
        write_group_loop(writer, &context);
    else
        write_lane_loop(writer, &context);
    if (context.is_masked)
        write_failure(writer, &context);
}

void region_source_write(SourceWriter *writer, LoopId loop) {
    draw_source_write_uniform_nodes(writer, loop);
    NodeList order = schedule_get_order(writer->schedule, loop);
    for (size_t k = 0; k < order.count; k++) {
        NodeId id = order.items[k];
        const Node *node = writer_get_node(writer, id);
        if (find_drawn_coordinate(writer->graph, id) != NAN_NODE && !writer->nodes[id].slot)
            draw_source_fill_next(writer, (NodeList){order.items + k, order.count - k});
        writer_open_segment(writer);
        if (node->kind == NODE_LOOP)
            write_loop(writer, node->index);
        else
            node_source_write(writer, id);
        NodeList inputs = dependencies_get_inputs(writer->dependencies, id);
        for (size_t i = 0; i < inputs.count; i++)
            writer->nodes[inputs.items[i]].remaining_reads--;
    }
}
