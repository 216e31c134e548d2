// The state that the generators of a kernel's statements share.
//
// A work-item evaluates a few lanes. Its code is a sequence of *segments*, each a loop over those
// lanes, separated by the steps that the whole work-group takes together: filling the tile with
// coordinates, and running the loops that do so. Node n is the variable vn, which is an array over
// the lanes if a later segment reads it. The program is written twice: the first pass finds those
// nodes, and everything else that the start of the source depends on.
#pragma once

#include "backend/interpreter/schedule.h"
#include "backend/opencl/source/integer_ranges.h"
#include "backend/opencl/source/kernel_source.h"

enum { MAX_SLOT_COUNT = 8, MATRIX_TILE_ROWS = 8, MAX_KERNEL_DATA_BYTES = 1 << 30 };

typedef enum {
    STORAGE_DATA,          // in the `data` buffer
    STORAGE_FILLED,        // one element there stands for all
    STORAGE_UNINITIALIZED, // likewise, and a copy need not be made
    STORAGE_SCRATCH,       // each lane has its own
} ArrayStorage;

typedef struct {
    ArrayStorage storage;
    size_t offset; // in doubles, per lane for STORAGE_SCRATCH
} ArrayLocation;

// What one pass knows about a node.
typedef struct {
    uint32_t segment;          // that defines its variable; 0 if it is uniform
    uint32_t remaining_reads;  // in its own region
    ArrayLocation location;    // of an array, or of a NODE_DOT that multiply_matrix has computed
    const char *slot;          // of a draw: the expression of its slot in the tile, once it has one
    struct MatrixTerms *terms; // of a NODE_DOT that multiply_matrix computes
    size_t term_offset_plus_one; // where in the scratch a scalar is stored when it is defined, or 0
} NodeSourceState;

// What the first pass finds.
typedef struct {
    bool *is_lane_array; // per node
    bool uses_operation[OPERATION_COUNT];
    size_t elementary_count; // of the calls of operations that are not plain arithmetic
    size_t fill_count, slot_count;
    bool uses_tables, uses_solvers;
    const char *unsupported_feature;
} SourceSummary;

typedef struct {
    const KernelRequest *request;
    const Graph *graph;
    const Dependencies *dependencies;
    const Schedule *schedule;
    const IntegerRange *ranges; // per node
    SourceSummary *summary;

    Arena *arena;           // owns the strings that functions return
    NodeSourceState *nodes; // per node
    GByteArray *data;
    size_t scratch_length; // per lane

    GString *text;
    GString *segment_text; // the statements of the open segment
    uint32_t segment;      // the number of the open segment, or 0
    uint32_t segment_count;
    NodeId mask; // the NODE_LOOP whose running lanes execute segments, or NAN_NODE for all lanes

    GHashTable *function_numbers; // from a Function to its number, from 1
    GString *function_text;       // their definitions
} SourceWriter;

// Appends a line to the open segment or, if there is none, outside.
void writer_add_line(SourceWriter *writer, const char *format, ...) G_GNUC_PRINTF(2, 3);

// Opens a segment, unless one is open.
void writer_open_segment(SourceWriter *writer);

// Closes the open segment, if there is one.
void writer_close_segment(SourceWriter *writer);

// Declares the variable of the scalar node `id`, or the state of a NODE_LOOP, with that `value`.
void writer_define(SourceWriter *writer, NodeId id, const char *value);

// Returns the expression of the scalar node `id`, or of the state of a NODE_LOOP.
const char *writer_get_value(SourceWriter *writer, NodeId id);

// Returns the expression of type int for node `id`, which has an integer range.
const char *writer_get_integer(SourceWriter *writer, NodeId id);

// Returns the literal of `value`.
const char *writer_format_number(SourceWriter *writer, double value);

// Appends `size` bytes to the `data` buffer, aligned for a double. Returns their offset in doubles.
size_t writer_add_data(SourceWriter *writer, const void *bytes, size_t size);

// Returns the location of a new array of `length` in each lane's scratch.
ArrayLocation writer_allocate_array(SourceWriter *writer, size_t length);

// Returns the operands of node `id`.
static inline const NodeId *writer_get_operands(const SourceWriter *writer, NodeId id) {
    return graph_get_operands(writer->graph, id);
}

// Returns node `id`.
static inline const Node *writer_get_node(const SourceWriter *writer, NodeId id) {
    return graph_get_node(writer->graph, id);
}
