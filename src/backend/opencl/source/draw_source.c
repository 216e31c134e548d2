// One work-item computes the coordinate of each slot. For a batch of iterations, it evaluates the
// loop's uniform nodes at that slot's counter, so an offset may be any uniform function.
#include "backend/opencl/source/draw_source.h"

#include "backend/opencl/source/node_source.h"

typedef struct {
    NodeId draws[MAX_SLOT_COUNT]; // the normal ones first
    uint32_t count, normal_count;
    bool is_complete; // no draw was left out
} DrawBatch;

static bool is_draw(const SourceWriter *writer, NodeId id) {
    return find_drawn_coordinate(writer->graph, id) != NAN_NODE;
}

static bool is_drawing_loop(const SourceWriter *writer, NodeId id) {
    const Node *node = writer_get_node(writer, id);
    return node->kind == NODE_LOOP && draw_source_has_draws(writer, node->index);
}

bool draw_source_has_draws(const SourceWriter *writer, LoopId loop) {
    NodeList order = schedule_get_order(writer->schedule, loop);
    for (size_t i = 0; i < order.count; i++)
        if (is_draw(writer, order.items[i]) || is_drawing_loop(writer, order.items[i]))
            return true;
    return false;
}

static DrawBatch collect_draws(const SourceWriter *writer, NodeList nodes) {
    DrawBatch batch = {};
    for (size_t i = 0; i < nodes.count; i++) {
        NodeId id = nodes.items[i];
        if (is_drawing_loop(writer, id) || (is_draw(writer, id) && batch.count == MAX_SLOT_COUNT))
            return batch;
        if (!is_draw(writer, id))
            continue;
        uint32_t index = node_source_draws_normal(writer, id) ? batch.normal_count++ : batch.count;
        batch.draws[batch.count++] = batch.draws[index];
        batch.draws[index] = id;
    }
    batch.is_complete = true;
    return batch;
}

void draw_source_write_uniform_nodes(SourceWriter *writer, LoopId loop) {
    NodeList nodes = regions_get_nodes(writer->dependencies->regions, loop);
    for (size_t i = 0; i < nodes.count; i++) {
        const Node *node = writer_get_node(writer, nodes.items[i]);
        if (node->kind == NODE_COUNTER)
            writer_add_line(writer, "double v%u = i%u;", nodes.items[i], nodes.items[i]);
        else if (node->is_uniform)
            node_source_write(writer, nodes.items[i]);
    }
}

static const char *get_coordinate(SourceWriter *writer, NodeId draw) {
    NodeId id = find_drawn_coordinate(writer->graph, draw);
    const Node *node = writer_get_node(writer, id);
    if (node->operand_count == 0)
        return arena_printf(writer->arena, "%uU", node->coordinate);
    NodeId offset = writer_get_operands(writer, id)[0];
    return arena_printf(writer->arena, "%uU + (uint)%s", node->coordinate,
                        writer->ranges[offset].is_integer ? writer_get_integer(writer, offset)
                                                          : writer_get_value(writer, offset));
}

// Draw k of iteration i takes slot k * iteration_count + i. `loop` is NO_LOOP for a single fill.
static void write_fill(SourceWriter *writer, const DrawBatch *batch, LoopId loop_id,
                       uint32_t iteration_count) {
    const Loop *loop = graph_get_loop(writer->graph, loop_id);
    uint32_t slot_count = batch->count * iteration_count;
    writer->summary->slot_count = MAX(writer->summary->slot_count, slot_count);
    writer->summary->fill_count++;
    writer_add_line(writer, "FOR_EACH_TASK (slot, %u) {", slot_count);
    if (loop_id != NO_LOOP) {
        writer_add_line(writer, "int i%u = min(first%u + (int)slot %% %u, %u);", loop->counter,
                        loop_id, iteration_count, loop->trip_count - 1);
        draw_source_write_uniform_nodes(writer, loop_id);
    }
    writer_add_line(writer, "uint coordinate = 0;");
    for (uint32_t k = 0; k < batch->count; k++) {
        NodeId draw = batch->draws[k];
        writer_add_line(writer, "coordinate = slot / %u == %u ? %s : coordinate;", iteration_count,
                        k, get_coordinate(writer, draw));
        writer->nodes[draw].slot = loop_id == NO_LOOP
                                       ? arena_printf(writer->arena, "%u", k)
                                       : arena_printf(writer->arena, "%u + i%u - first%u",
                                                      k * iteration_count, loop->counter, loop_id);
    }
    writer_add_line(writer, "ASSIGN_SLOT(slot, coordinate);\n}");
    writer_add_line(writer, "fill_slots(BLOCK_MEMBERS, %u, %u);", slot_count,
                    batch->normal_count * iteration_count);
}

void draw_source_fill_next(SourceWriter *writer, NodeList nodes) {
    DrawBatch batch = collect_draws(writer, nodes);
    writer_close_segment(writer);
    write_fill(writer, &batch, NO_LOOP, 1);
}

uint32_t draw_source_count_batched_iterations(const SourceWriter *writer, LoopId loop) {
    DrawBatch batch = collect_draws(writer, schedule_get_order(writer->schedule, loop));
    return batch.is_complete && batch.count > 0
               ? MIN(MAX_SLOT_COUNT / batch.count, graph_get_loop(writer->graph, loop)->trip_count)
               : 0;
}

void draw_source_fill_iterations(SourceWriter *writer, LoopId loop, uint32_t iteration_count) {
    DrawBatch batch = collect_draws(writer, schedule_get_order(writer->schedule, loop));
    write_fill(writer, &batch, loop, iteration_count);
}
