// Reads the knots of a search from its data, and those of a categorical draw by bisection.
#include "engine/search/narrow_cells.h"

#include <math.h>

#include "ir/scalar.h"

// A cell is narrow below this fraction of the whole table.
constexpr double MAX_NARROW_FRACTION = 2e-3;
// A table of many cells has narrow ones only if they are this much narrower than the mean.
constexpr double MAX_RELATIVE_WIDTH = 0.1;

enum { MAX_CATEGORY_COUNT = 256, BISECTION_COUNT = 48 };

static size_t select_cells(const double *knots, size_t count, size_t first, size_t end,
                           double *centers) {
    double span = knots[count - 1] - knots[0], widths[MAX_NARROW_CELL_COUNT];
    double max_width = span * fmin(MAX_NARROW_FRACTION, MAX_RELATIVE_WIDTH / (double)count);
    size_t found_count = 0;
    for (size_t i = first; i < end; i++) {
        double width = knots[i + 1] - knots[i];
        if (!(width > 0 && width < max_width))
            continue;
        size_t index = found_count;
        if (found_count < MAX_NARROW_CELL_COUNT) {
            found_count++;
        } else {
            index = 0;
            for (size_t k = 1; k < found_count; k++)
                index = widths[k] > widths[index] ? k : index;
            if (widths[index] <= width)
                continue;
        }
        widths[index] = width;
        centers[index] = knots[i] + width / 2;
    }
    return found_count;
}

static double evaluate_at(const Node *node, double probability) {
    return node_evaluate(node, (double[MAX_OPERANDS]){probability});
}

static size_t find_rare_categories(const Node *node, double *centers) {
    double last = evaluate_at(node, 1 - 0x1p-53), knots[MAX_CATEGORY_COUNT + 1] = {0};
    if (!(last >= 2 && last < MAX_CATEGORY_COUNT))
        return 0;
    size_t count = (size_t)last + 1;
    for (size_t category = 1; category < count; category++) {
        double low = knots[category - 1], high = 1;
        for (int step = 0; step < BISECTION_COUNT; step++) {
            double middle = (low + high) / 2;
            *(evaluate_at(node, middle) < (double)category ? &low : &high) = middle;
        }
        knots[category] = low;
    }
    knots[count] = 1;
    size_t found_count = select_cells(knots, count + 1, 1, count - 1, centers);
    for (size_t k = 0; k < found_count; k++)
        centers[k] = operation_evaluate(OP_NORMAL_QUANTILE, (double[MAX_OPERANDS]){centers[k]});
    return found_count;
}

size_t find_narrow_cells(const Graph *graph, NodeId id, double *centers) {
    const Node *node = graph_get_node(graph, id);
    if (node->kind != NODE_SEARCH && node->kind != NODE_FUNCTION)
        return 0;
    const Node *operand = graph_get_node(graph, graph_get_operands(graph, id)[0]);
    if (node->kind == NODE_SEARCH)
        return operand->kind == NODE_DATA
                   ? select_cells(operand->data, operand->length, 0, operand->length - 1, centers)
                   : 0;
    return operand->kind == NODE_COORDINATE && g_str_equal(node->function->name, "categorical")
               ? find_rare_categories(node, centers)
               : 0;
}
