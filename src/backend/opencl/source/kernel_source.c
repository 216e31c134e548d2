// Checks a program against the limits of a device, and assembles the source of its kernel.
#include "backend/opencl/source/kernel_source.h"

#include "backend/opencl/source/matrix_source.h"
#include "backend/opencl/source/node_source.h"
#include "backend/opencl/source/point_source.h"
#include "backend/opencl/source/region_source.h"
#include "backend/opencl/source/shared_source.h"
#include "kernels/kernels.h"

enum {
    // A launch cannot be interrupted, and a GPU takes about 1,000 times this for one block.
    MAX_EVALUATION_NANOSECONDS = 100000,
    MAX_LIVE_NODE_COUNT = 20000,
    MAX_SCRATCH_LENGTH = 1 << 14,
    MAX_LANE_ARRAY_COUNT = 512, // on a CPU, each takes up to 8 KiB of a thread's stack
    MAX_MEMBER_TABLE_LENGTH = 1 << 24,

    // Beyond these numbers of calls, a function is not inlined, which bounds the compile time.
    MAX_INLINE_FILL_COUNT = 2,
    MAX_INLINE_ELEMENTARY_COUNT = 160, // over all the lanes of a work-item on a GPU
};

static size_t count_live_nodes(const Dependencies *dependencies) {
    size_t count = 0;
    for (NodeId id = 0; id < graph_get_node_count(dependencies->graph); id++)
        count += regions_is_live(dependencies->regions, id) &&
                 graph_get_node(dependencies->graph, id)->kind != NODE_CONSTANT;
    return count;
}

static const char *check_request(const KernelRequest *request) {
    if (program_count_calls(request->program) > 0)
        return "calls of a simulator";
    if (program_get_nanoseconds(request->program) > MAX_EVALUATION_NANOSECONDS)
        return "an evaluation of more than 0.1 ms";
    if (request->map_coordinate &&
        request->member_count * request->dimension > MAX_MEMBER_TABLE_LENGTH)
        return "sensitivity indices whose number times the dimension exceeds 2^24";
    return nullptr;
}

static unsigned count_tasks_per_block(const KernelRequest *request) {
    return request->map_coordinate ? request->member_count : 1;
}

static unsigned count_lane_members(const KernelRequest *request) {
    return request->mirrors ? 2 : 1;
}

// Defines how a task's member reads a coordinate.
static void write_coordinate_map(SourceWriter *writer) {
    const KernelRequest *request = writer->request;
    if (!request->map_coordinate) {
        writer_add_line(writer, "#define ASSIGN_SLOT(slot, c) assign_slot(BLOCK_MEMBERS, slot, c)");
        return;
    }
    size_t length = request->member_count * request->dimension;
    g_autofree uint32_t *table = g_new(uint32_t, length);
    for (size_t i = 0; i < length; i++)
        table[i] = request->map_coordinate(request->map_context, (unsigned)(i / request->dimension),
                                           (uint32_t)(i % request->dimension));
    writer_add_line(writer,
                    "#define ASSIGN_SLOT(slot, c) assign_slot(BLOCK_MEMBERS, slot, "
                    "((global const uint *)DATA(%zu))[member * %zu + (c)])",
                    writer_add_data(writer, table, length * sizeof *table), request->dimension);
}

// Writes the statements of one task.
static void write_task(SourceWriter *writer, const NodeId *outputs) {
    size_t output_count = program_count_outputs(writer->request->program);
    for (NodeId id = 0; id < graph_get_node_count(writer->graph); id++)
        writer->nodes[id].remaining_reads = writer->dependencies->nodes[id].reader_count;
    write_coordinate_map(writer);
    matrix_source_plan(writer);
    region_source_write(writer, NO_LOOP);
    writer_open_segment(writer);
    writer_add_line(writer,
                    "global double *out = values + (member + LANE_MEMBER) * %zu * column_stride + "
                    "LANE_ROW;",
                    output_count);
    for (size_t k = 0; k < output_count; k++)
        writer_add_line(writer, "out[%zu * column_stride] = %s;", k,
                        writer_get_value(writer, outputs[k]));
    writer_close_segment(writer);
}

static const char *choose_inlining(bool is_inline) {
    return is_inline ? "VEC_INLINE" : "NOT_INLINE";
}

static void append_definitions(GString *text, const SourceWriter *writer) {
    const SourceSummary *summary = writer->summary;
    const KernelRequest *request = writer->request;
    size_t item_lanes = (size_t)count_lane_members(request) * BLOCK_POINTS / GPU_GROUP_SIZE;
    g_string_append_printf(
        text,
        "#define GROUP_SIZE %u\n#define LANE_MEMBERS %u\n#define TASKS_PER_BLOCK %u\n"
        "#define SLOT_COUNT %zu\n#define SCRATCH_LENGTH %zu\n#define MATRIX_TILE_ROWS %d\n"
        "#define FILL_FUNCTION %s\n#define ELEMENTARY_FUNCTION %s\n",
        request->group_size, count_lane_members(request), count_tasks_per_block(request),
        MAX(summary->slot_count, 1), writer->scratch_length, MATRIX_TILE_ROWS,
        choose_inlining(summary->fill_count <= MAX_INLINE_FILL_COUNT),
        choose_inlining(summary->elementary_count * item_lanes <= MAX_INLINE_ELEMENTARY_COUNT));
}

static char *assemble_text(const SourceWriter *writer, const GString *sampler_text) {
    GString *text = g_string_new(nullptr);
    append_definitions(text, writer);
    g_string_append(text, sampler_text->str);
    shared_source_append(text, KERNEL_FILE("model.cl"));
    if (writer->summary->uses_tables)
        shared_source_append(text, KERNEL_FILE("tables.cl"));
    if (writer->summary->uses_solvers)
        shared_source_append(text, KERNEL_FILE("solvers.cl"));
    node_source_define_operations(writer->summary, text);
    g_string_append(text, writer->function_text->str);
    g_string_append_printf(
        text,
        "VEC_INLINE void evaluate_task(Block block, uint member, global const ulong *data, global "
        "double *values, ulong column_stride, global double *scratch) {\n%s}\n",
        writer->text->str);
    shared_source_append(text, KERNEL_FILE("entry.cl"));
    return g_string_free(text, false);
}

// Runs one pass on a copy of `shared`, which has only the members that both passes share. The
// results are owned by `shared.arena`.
static SourceWriter run_pass(SourceWriter shared, const NodeId *outputs, const GByteArray *points) {
    SourceWriter writer = shared;
    Arena *arena = shared.arena;
    *writer.summary = (SourceSummary){.is_lane_array = writer.summary->is_lane_array};
    writer.nodes = ARENA_NEW(arena, NodeSourceState, graph_get_node_count(writer.graph));
    writer.data = arena_adopt(arena, g_byte_array_new(), (GDestroyNotify)g_byte_array_unref);
    writer.function_numbers =
        arena_adopt(arena, g_hash_table_new(nullptr, nullptr), (GDestroyNotify)g_hash_table_unref);
    writer.text = arena_new_string(arena);
    writer.segment_text = arena_new_string(arena);
    writer.function_text = arena_new_string(arena);
    writer_add_data(&writer, points->data, points->len);
    write_task(&writer, outputs);
    return writer;
}

static const char *check_summary(const SourceWriter *writer) {
    size_t lane_array_count = 0;
    for (NodeId id = 0; id < graph_get_node_count(writer->graph); id++)
        lane_array_count += writer->summary->is_lane_array[id];
    if (writer->scratch_length > MAX_SCRATCH_LENGTH)
        return "arrays of more than 16,384 random numbers in all";
    if (writer->request->group_size == CPU_GROUP_SIZE && lane_array_count > MAX_LANE_ARRAY_COUNT)
        return "more than 512 values that are live across a draw, on a CPU device";
    return writer->summary->unsupported_feature;
}

KernelSource *kernel_source_new(const KernelRequest *request, const char **unsupported_feature) {
    g_autoptr(GString) sampler_text = g_string_new(nullptr);
    g_autoptr(GByteArray) points = g_byte_array_new();
    shared_source_append(sampler_text, KERNEL_FILE("prelude.cl"));
    *unsupported_feature = check_request(request);
    if (!*unsupported_feature)
        *unsupported_feature = point_source_append(request->points, sampler_text, points);
    if (*unsupported_feature)
        return nullptr;

    const NodeId *outputs;
    const Graph *graph = program_get_rolled_graph(request->program, &outputs);
    size_t output_count = program_count_outputs(request->program);
    g_auto(Dependencies) dependencies = dependencies_find(graph, outputs, output_count);
    if (count_live_nodes(&dependencies) > MAX_LIVE_NODE_COUNT) {
        *unsupported_feature = "more than 20,000 operations, counting each loop's body once";
        return nullptr;
    }
    g_auto(Schedule) schedule = schedule_new(&dependencies);
    g_autofree IntegerRange *ranges = integer_ranges_find(graph, dependencies.regions);
    g_autoptr(Arena) arena = arena_new();
    SourceSummary summary = {.is_lane_array = ARENA_NEW(arena, bool, graph_get_node_count(graph))};
    SourceWriter shared = {request, graph,    &dependencies, &schedule,
                           ranges,  &summary, .arena = arena};
    SourceWriter writer = run_pass(shared, outputs, points);
    *unsupported_feature = check_summary(&writer);
    if (*unsupported_feature)
        return nullptr;
    writer = run_pass(shared, outputs, points);

    unsigned lane_members = count_lane_members(request);
    KernelSource *source = g_new(KernelSource, 1);
    *source =
        (KernelSource){.text = assemble_text(&writer, sampler_text),
                       .data = g_bytes_new(writer.data->data, writer.data->len),
                       .group_size = request->group_size,
                       .tasks_per_block = count_tasks_per_block(request),
                       .column_count = output_count * lane_members * count_tasks_per_block(request),
                       .group_scratch_bytes =
                           writer.scratch_length * lane_members * BLOCK_POINTS * sizeof(double)};
    return source;
}

void kernel_source_free(KernelSource *source) {
    if (!source)
        return;
    g_free(source->text);
    g_bytes_unref(source->data);
    g_free(source);
}
