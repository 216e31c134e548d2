// Products of one region share an array of terms if the terms of one are a prefix of the other's,
// as in the rows of a dense or a triangular matrix.
#include "backend/opencl/source/matrix_source.h"

#include <string.h>

enum { MAX_INLINE_TERM_COUNT = 1024, MIN_MATRIX_COLUMNS = 16 };

typedef struct MatrixTerms {
    GArray *rows;        // of NodeId: the products
    NodeId longest;      // of those
    size_t offset;       // in the scratch
    size_t stored_count; // the terms that the code so far has stored
} MatrixTerms;

static uint32_t count_terms(const SourceWriter *writer, NodeId id) {
    return writer_get_node(writer, id)->operand_count;
}

static size_t count_all_terms(const SourceWriter *writer) {
    size_t count = 0;
    for (NodeId id = 0; id < graph_get_node_count(writer->graph); id++)
        if (writer_get_node(writer, id)->kind == NODE_DOT &&
            regions_is_live(writer->dependencies->regions, id))
            count += count_terms(writer, id);
    return count;
}

// Adds the product `id` to one of the `matrices`, or to a new one.
static void add_row(SourceWriter *writer, GPtrArray *matrices, NodeId id) {
    MatrixTerms *terms = nullptr;
    for (guint i = matrices->len; !terms && i-- > 0;) {
        NodeId longest = ((MatrixTerms *)matrices->pdata[i])->longest;
        size_t count = MIN(count_terms(writer, id), count_terms(writer, longest));
        if (memcmp(writer_get_operands(writer, id), writer_get_operands(writer, longest),
                   count * sizeof id) == 0)
            terms = matrices->pdata[i];
    }
    if (!terms) {
        terms = ARENA_NEW(writer->arena, MatrixTerms, 1);
        *terms =
            (MatrixTerms){.longest = id,
                          .rows = arena_adopt(writer->arena, g_array_new(false, false, sizeof id),
                                              (GDestroyNotify)g_array_unref)};
        g_ptr_array_add(matrices, terms);
    }
    if (count_terms(writer, id) > count_terms(writer, terms->longest))
        terms->longest = id;
    g_array_append_val(terms->rows, id);
    writer->nodes[id].terms = terms;
}

// A term of the same region is stored where it is defined, so that it occupies no register.
static void allocate_terms(SourceWriter *writer, MatrixTerms *terms, LoopId loop) {
    terms->offset = writer_allocate_array(writer, count_terms(writer, terms->longest)).offset;
    for (size_t k = 0; k < count_terms(writer, terms->longest); k++) {
        NodeId term = writer_get_operands(writer, terms->longest)[k];
        const Node *node = writer_get_node(writer, term);
        if (node->loop == loop && !node->is_uniform && node->kind != NODE_CARRIED)
            writer->nodes[term].term_offset_plus_one = terms->offset + k + 1;
    }
}

void matrix_source_plan(SourceWriter *writer) {
    if (count_all_terms(writer) <= MAX_INLINE_TERM_COUNT)
        return;
    for (LoopId loop = 0; loop < graph_get_loop_count(writer->graph); loop++) {
        g_autoptr(GPtrArray) matrices = g_ptr_array_new();
        NodeList order = schedule_get_order(writer->schedule, loop);
        for (size_t i = 0; i < order.count; i++)
            if (writer_get_node(writer, order.items[i])->kind == NODE_DOT &&
                count_terms(writer, order.items[i]) >= MIN_MATRIX_COLUMNS)
                add_row(writer, matrices, order.items[i]);
        for (guint i = 0; i < matrices->len; i++)
            allocate_terms(writer, matrices->pdata[i], loop);
    }
}

// Adds the weights of the `rows` in the layout of multiply_matrix, and returns their offset.
static size_t add_weights(SourceWriter *writer, const GArray *rows, size_t length) {
    size_t tile_rows = rows->len == 1 ? 1 : MATRIX_TILE_ROWS;
    size_t count = (rows->len + tile_rows - 1) / tile_rows * tile_rows * length;
    g_autofree double *weights = g_new0(double, count);
    for (size_t i = 0; i < rows->len; i++)
        for (size_t k = 0; k < length; k++)
            weights[(i / tile_rows * length + k) * tile_rows + i % tile_rows] =
                writer_get_node(writer, g_array_index(rows, NodeId, i))->weights[k];
    return writer_add_data(writer, weights, count * sizeof *weights);
}

// Computes all the rows of `terms` that have `length` terms.
static void multiply_rows(SourceWriter *writer, MatrixTerms *terms, size_t length) {
    for (; terms->stored_count < length; terms->stored_count++) {
        NodeId term = writer_get_operands(writer, terms->longest)[terms->stored_count];
        size_t offset = terms->offset + terms->stored_count;
        if (writer->nodes[term].term_offset_plus_one != offset + 1)
            writer_add_line(writer, "*SCRATCH(%zu) = %s;", offset, writer_get_value(writer, term));
    }
    g_autoptr(GArray) rows = g_array_new(false, false, sizeof(NodeId));
    size_t first_result = writer->scratch_length;
    for (size_t i = 0; i < terms->rows->len; i++) {
        NodeId row = g_array_index(terms->rows, NodeId, i);
        if (count_terms(writer, row) == length) {
            g_array_append_val(rows, row);
            writer->nodes[row].location = writer_allocate_array(writer, 1);
        }
    }
    writer_add_line(writer, "multiply_matrix(SCRATCH(%zu), DATA(%zu), SCRATCH(%zu), %zu, %u);",
                    first_result, add_weights(writer, rows, length), terms->offset, length,
                    rows->len);
}

const char *matrix_source_get_product(SourceWriter *writer, NodeId id) {
    const Node *node = writer_get_node(writer, id);
    NodeSourceState *state = &writer->nodes[id];
    if (state->terms) {
        if (state->location.storage != STORAGE_SCRATCH)
            multiply_rows(writer, state->terms, node->operand_count);
        return arena_printf(writer->arena, "*SCRATCH(%zu)", state->location.offset);
    }
    writer_add_line(writer, "double sum%u = -0.0;", id);
    for (size_t k = 0; k < node->operand_count; k++)
        writer_add_line(writer, "sum%u = fma(%s, %s, sum%u);", id,
                        writer_format_number(writer, node->weights[k]),
                        writer_get_value(writer, writer_get_operands(writer, id)[k]), id);
    return arena_printf(writer->arena, "sum%u", id);
}
