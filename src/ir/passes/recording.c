// Recording: a record is an array that every enclosing loop carries, written once per iteration.
#include "ir/passes/recording.h"

#include <math.h>

#include "ir/passes/array_loop.h"

// A record that an open loop carries.
typedef struct {
    NodeId source, carried;
} CarriedRecord;

// An open loop of the copy.
typedef struct RecordingFrame {
    struct RecordingFrame *parent;
    LoopId loop;
    NodeId iteration; // its number within the nest
    double iteration_count;
    GArray *records; // of CarriedRecord
} RecordingFrame;

struct Recording {
    Graph *graph;
    Rewriter *rewriter;
    SkippedIteration skipped;
    RecordSelector *select;
    void *context;
    NodeId *records;       // by source node
    RecordingFrame *frame; // the innermost open loop, or null
};

// Has `frame` and the frames around it carry a record of `length` for `source`. Returns the carried
// value in `frame`.
static NodeId carry_record(const Recording *recording, RecordingFrame *frame, NodeId source,
                           size_t length) {
    Graph *graph = recording->graph;
    NodeId initial = frame->parent ? carry_record(recording, frame->parent, source, length)
                     : recording->skipped == SKIPPED_ITERATION_NAN
                         ? graph_make_filled_array(graph, make_constant(graph, NAN), length)
                         : graph_make_scratch_array(graph, length);
    CarriedRecord record = {source, graph_make_carried(graph, frame->loop, initial)};
    g_array_append_val(frame->records, record);
    return record.carried;
}

// Records `value` for `source` in the current iteration.
static void record_value(Recording *recording, NodeId source, NodeId value) {
    Graph *graph = recording->graph;
    RecordingFrame *frame = recording->frame;
    uint32_t length = graph_get_node(graph, value)->length;
    if (!frame) {
        recording->records[source] = value;
        return;
    }
    double total_length = frame->iteration_count * MAX(length, 1);
    NodeId record = carry_record(recording, frame, source, (size_t)MIN(total_length, UINT32_MAX));
    if (length == 0) {
        recording->records[source] = make_store(graph, record, frame->iteration, value);
        return;
    }
    ArrayLoop loop = array_loop_begin(graph, record, length);
    NodeId index = make_sum(graph, make_scaled(graph, length, frame->iteration), loop.counter);
    NodeId element = graph_make_read(graph, value, loop.counter);
    recording->records[source] =
        array_loop_end(graph, loop, make_store(graph, loop.array, index, element));
}

// Copies the body of the source `loop` and records its values.
static void copy_body(Recording *recording, LoopId loop) {
    rewriter_rewrite_body(recording->rewriter, loop);
    NodeList nodes = regions_get_nodes(rewriter_get_regions(recording->rewriter), loop);
    for (size_t i = 0; i < nodes.count && !graph_is_exhausted(recording->graph); i++) {
        if (graph_get_node(recording->graph, nodes.items[i])->kind == NODE_LOOP)
            continue;
        NodeId value = recording->select(recording->rewriter, nodes.items[i], recording->context);
        if (value != NAN_NODE)
            record_value(recording, nodes.items[i], value);
    }
}

static void copy_loop(Recording *recording, NodeId id) {
    Graph *graph = recording->graph;
    LoopId source = graph_get_node(graph, id)->index;
    uint32_t trip_count = graph_get_loop(graph, source)->trip_count;
    g_autoptr(GArray) records = g_array_new(false, false, sizeof(CarriedRecord));
    RecordingFrame *parent = recording->frame;
    RecordingFrame frame = {parent, rewriter_begin_loop(recording->rewriter, id),
                            .iteration_count = trip_count, .records = records};
    frame.iteration = graph_get_loop(graph, frame.loop)->counter;
    if (parent) {
        frame.iteration =
            make_sum(graph, make_scaled(graph, trip_count, parent->iteration), frame.iteration);
        frame.iteration_count *= parent->iteration_count;
    }
    NodeId executed_count = graph_make_carried(graph, frame.loop, make_constant(graph, 0));
    graph_set_next(graph, executed_count, make_shifted(graph, 1, executed_count));

    recording->frame = &frame;
    copy_body(recording, source);
    recording->frame = parent;

    const CarriedRecord *items = (const CarriedRecord *)records->data;
    for (size_t i = 0; i < records->len; i++)
        graph_set_next(graph, items[i].carried, recording->records[items[i].source]);
    rewriter_end_loop(recording->rewriter, id, frame.loop);
    for (size_t i = 0; i < records->len; i++)
        recording->records[items[i].source] = graph_make_final(graph, items[i].carried);
    record_value(recording, id, graph_make_final(graph, executed_count));
}

static NodeId copy_node(Rewriter *rewriter, NodeId id, void *context) {
    Recording *recording = context;
    if (graph_get_node(recording->graph, id)->kind != NODE_LOOP)
        return rewriter_copy_node(rewriter, id);
    copy_loop(recording, id);
    return NAN_NODE;
}

Recording *recording_new(Graph *graph, const NodeId *roots, size_t root_count,
                         SkippedIteration skipped, RecordSelector *select, void *context) {
    Recording *recording = g_new(Recording, 1);
    *recording =
        (Recording){graph,   rewriter_new(graph, roots, root_count, graph, copy_node, recording),
                    skipped, select,
                    context, .records = g_new0(NodeId, graph_get_node_count(graph))};
    copy_body(recording, NO_LOOP);
    return recording;
}

void recording_free(Recording *recording) {
    if (!recording)
        return;
    rewriter_free(recording->rewriter);
    g_free(recording->records);
    g_free(recording);
}

Rewriter *recording_get_rewriter(Recording *recording) {
    return recording->rewriter;
}

NodeId recording_get_record(const Recording *recording, NodeId id) {
    return recording->records[id];
}
