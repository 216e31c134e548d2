// An array has one owner at a time. The schedule places its other readers before a write, which
// then takes over its storage.
#include "backend/opencl/source/array_source.h"

static const char *get_stride(ArrayLocation location) {
    return location.storage == STORAGE_SCRATCH ? "GROUP_LANES"
           : location.storage == STORAGE_DATA  ? "1"
                                               : "0";
}

static const char *get_address(SourceWriter *writer, ArrayLocation location) {
    return arena_printf(writer->arena, "%s(%zu)",
                        location.storage == STORAGE_SCRATCH ? "SCRATCH" : "DATA", location.offset);
}

const char *array_source_describe(SourceWriter *writer, ArrayLocation location) {
    return arena_printf(writer->arena, "%s, %s", get_address(writer, location),
                        get_stride(location));
}

void array_source_copy(SourceWriter *writer, ArrayLocation target, ArrayLocation source,
                       size_t length) {
    if (source.storage != STORAGE_UNINITIALIZED)
        writer_add_line(writer, "copy_array(SCRATCH(%zu), %s, %zu);", target.offset,
                        array_source_describe(writer, source), length);
}

ArrayLocation array_source_acquire(SourceWriter *writer, NodeId array, LoopId loop) {
    const Node *node = writer_get_node(writer, array);
    const NodeSourceState *state = &writer->nodes[array];
    if (state->location.storage == STORAGE_SCRATCH && node->loop == loop &&
        state->remaining_reads == 1)
        return state->location;
    ArrayLocation copy = writer_allocate_array(writer, node->length);
    array_source_copy(writer, copy, state->location, node->length);
    return copy;
}

static ArrayLocation add_constant_array(SourceWriter *writer, const double *values, size_t length) {
    return (ArrayLocation){STORAGE_DATA, writer_add_data(writer, values, length * sizeof *values)};
}

static ArrayLocation write_elements(SourceWriter *writer, const Node *node, const NodeId *items) {
    double value;
    if (node->operand_count == 1 && graph_is_constant(writer->graph, items[0], &value))
        return (ArrayLocation){node->is_scratch ? STORAGE_UNINITIALIZED : STORAGE_FILLED,
                               writer_add_data(writer, &value, sizeof value)};
    ArrayLocation location = writer_allocate_array(writer, node->length);
    if (node->operand_count == 1)
        writer_add_line(writer, "fill_array(SCRATCH(%zu), %u, %s);", location.offset, node->length,
                        writer_get_value(writer, items[0]));
    for (size_t i = 0; node->operand_count > 1 && i < node->length; i++)
        writer_add_line(writer, "*SCRATCH(%zu) = %s;", location.offset + i,
                        writer_get_value(writer, items[i]));
    return location;
}

static const char *convert_index(SourceWriter *writer, NodeId index, uint32_t length) {
    return integer_range_is_within(writer->ranges[index], length)
               ? writer_get_integer(writer, index)
               : arena_printf(writer->arena, "convert_index(%s, %u)",
                              writer_get_value(writer, index), length);
}

static ArrayLocation write_update(SourceWriter *writer, const Node *node, const NodeId *operands) {
    ArrayLocation location = array_source_acquire(writer, operands[WRITE_ARRAY], node->loop);
    writer_add_line(writer, "write_element(SCRATCH(%zu), %u, %s, %d, %s, %s);", location.offset,
                    node->length, convert_index(writer, operands[WRITE_INDEX], node->length),
                    integer_range_is_within(writer->ranges[operands[WRITE_INDEX]], node->length),
                    writer_get_value(writer, operands[WRITE_VALUE]),
                    writer_get_value(writer, operands[WRITE_GUARD]));
    return location;
}

static ArrayLocation write_sort(SourceWriter *writer, const Node *node, NodeId array) {
    ArrayLocation keys = writer_allocate_array(writer, node->length);
    ArrayLocation result =
        node->returns_indices ? writer_allocate_array(writer, node->length) : keys;
    writer_add_line(writer, "sort_array(SCRATCH(%zu), %s, %s, %u);", keys.offset,
                    node->returns_indices ? get_address(writer, result) : "0",
                    array_source_describe(writer, writer->nodes[array].location), node->length);
    return result;
}

void array_source_write_node(SourceWriter *writer, NodeId id) {
    const Node *node = writer_get_node(writer, id);
    const NodeId *operands = writer_get_operands(writer, id);
    ArrayLocation *location = &writer->nodes[id].location;
    if (node->kind == NODE_DATA)
        *location = add_constant_array(writer, node->data, node->length);
    else if (node->kind == NODE_PARAMETER)
        *location =
            add_constant_array(writer, writer->request->parameters + node->index, node->length);
    else if (node->kind == NODE_ARRAY)
        *location = write_elements(writer, node, operands);
    else if (node->kind == NODE_WRITE)
        *location = write_update(writer, node, operands);
    else
        *location = write_sort(writer, node, operands[0]);
}

const char *array_source_get_lookup(SourceWriter *writer, NodeId id) {
    const Node *node = writer_get_node(writer, id);
    const NodeId *operands = writer_get_operands(writer, id);
    ArrayLocation location = writer->nodes[operands[0]].location;
    uint32_t length = writer_get_node(writer, operands[0])->length;
    if (node->kind == NODE_SEARCH)
        return arena_printf(writer->arena, "search_array(%s, %u, %s, %d)",
                            array_source_describe(writer, location), length,
                            writer_get_value(writer, operands[1]), node->is_right_sided);
    const char *index = convert_index(writer, operands[1], length);
    if (integer_range_is_within(writer->ranges[operands[1]], length))
        return arena_printf(writer->arena, "%s[%s * %s]", get_address(writer, location), index,
                            get_stride(location));
    return arena_printf(writer->arena, "read_element(%s, %s)",
                        array_source_describe(writer, location), index);
}
