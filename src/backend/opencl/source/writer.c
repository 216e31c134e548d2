// Segments, variables and buffers.
#include "backend/opencl/source/writer.h"

#include <math.h>

void writer_add_line(SourceWriter *writer, const char *format, ...) {
    GString *text = writer->segment ? writer->segment_text : writer->text;
    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(text, format, arguments);
    va_end(arguments);
    g_string_append_c(text, '\n');
}

void writer_open_segment(SourceWriter *writer) {
    if (writer->segment)
        return;
    writer->segment = ++writer->segment_count;
    if (writer->mask == NAN_NODE)
        writer_add_line(writer, "FOR_EACH_LANE {");
    else
        writer_add_line(writer, "FOR_EACH_LANE if (%s == RUNNING) {",
                        writer_get_value(writer, writer->mask));
}

void writer_close_segment(SourceWriter *writer) {
    if (!writer->segment)
        return;
    writer->segment = 0;
    writer_add_line(writer, "%s}", writer->segment_text->str);
    g_string_truncate(writer->segment_text, 0);
}

void writer_define(SourceWriter *writer, NodeId id, const char *value) {
    const char *type = writer_get_node(writer, id)->kind == NODE_LOOP ? "int" : "double";
    NodeSourceState *state = &writer->nodes[id];
    state->segment = writer_get_node(writer, id)->is_uniform ? 0 : writer->segment;
    if (writer->summary->is_lane_array[id]) {
        // Under a mask, the initializer ends the live range of the previous iteration's value.
        g_string_append_printf(writer->text, "%s v%u[ITEM_LANES]%s;\n", type, id,
                               writer->mask == NAN_NODE ? "" : " = {0}");
        writer_add_line(writer, "v%u[lane] = %s;", id, value);
    } else {
        writer_add_line(writer, "%s v%u = %s;", type, id, value);
    }
    if (state->term_offset_plus_one)
        writer_add_line(writer, "*SCRATCH(%zu) = %s;", state->term_offset_plus_one - 1,
                        writer_get_value(writer, id));
}

const char *writer_get_value(SourceWriter *writer, NodeId id) {
    const Node *node = writer_get_node(writer, id);
    if (node->kind == NODE_CONSTANT)
        return writer_format_number(writer, node->constant);
    bool *is_lane_array = &writer->summary->is_lane_array[id];
    *is_lane_array |= !node->is_uniform && writer->nodes[id].segment != writer->segment;
    return arena_printf(writer->arena, *is_lane_array ? "v%u[lane]" : "v%u", id);
}

const char *writer_get_integer(SourceWriter *writer, NodeId id) {
    const Node *node = writer_get_node(writer, id);
    return node->kind == NODE_CONSTANT ? arena_printf(writer->arena, "(%d)", (int)node->constant)
                                       : arena_printf(writer->arena, "i%u", id);
}

const char *writer_format_number(SourceWriter *writer, double value) {
    if (isfinite(value))
        return arena_printf(writer->arena, "%a", value);
    return isnan(value) ? "vec_splat(NAN)"
           : value > 0  ? "vec_splat(INFINITY)"
                        : "vec_splat(-INFINITY)";
}

size_t writer_add_data(SourceWriter *writer, const void *bytes, size_t size) {
    static const uint8_t padding[sizeof(double)];
    g_byte_array_append(writer->data, padding, -writer->data->len % sizeof(double));
    size_t offset = writer->data->len / sizeof(double);
    if (writer->data->len + size > MAX_KERNEL_DATA_BYTES)
        writer->summary->unsupported_feature = "more than 1 GiB of constant arrays";
    else
        g_byte_array_append(writer->data, bytes, (guint)size);
    return offset;
}

ArrayLocation writer_allocate_array(SourceWriter *writer, size_t length) {
    writer->scratch_length += length;
    return (ArrayLocation){STORAGE_SCRATCH, writer->scratch_length - length};
}
