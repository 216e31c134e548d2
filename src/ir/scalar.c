// Computes single values through the array kernels, so that they have the bits of a run.
#include "ir/scalar.h"

#include "kernels/kernels.h"

static double run_kernel(ArrayKernel *kernel, const void *state, const double *operands,
                         size_t operand_count) {
    alignas(BLOCK_ALIGNMENT) double inputs[MAX_OPERANDS][MAX_VECTOR_LANES],
        output[MAX_VECTOR_LANES];
    for (size_t i = 0; i < operand_count; i++) {
        for (size_t lane = 0; lane < MAX_VECTOR_LANES; lane++)
            inputs[i][lane] = operands[i];
    }
    kernel(state, (const double *[]){inputs[0], inputs[1], inputs[2]}, output, MAX_VECTOR_LANES);
    return output[0];
}

double operation_evaluate(Operation operation, const double *operands) {
    switch (operation) { // index arithmetic, which IEEE 754 defines exactly
    case OP_ADD:
        return operands[0] + operands[1];
    case OP_SUBTRACT:
        return operands[0] - operands[1];
    case OP_MULTIPLY:
        return operands[0] * operands[1];
    default:
        return run_kernel(kernels_get_active()->math->operation[operation], nullptr, operands,
                          operations[operation].arity);
    }
}

double node_evaluate(const Node *node, const double *operands) {
    if (node->kind == NODE_FUNCTION)
        return run_kernel(node->function->kernel, node->function->state, operands,
                          node->function->arity);
    return operation_evaluate(node->operation, operands);
}

static bool precedes(double element, double value, bool is_right_sided) {
    return is_right_sided ? element <= value : element < value;
}

double search_elements(const double *elements, size_t length, size_t stride, double value,
                       bool is_right_sided) {
    if (isnan(value) || isnan(elements[(length - 1) * stride]))
        return NAN;
    size_t first = 0;
    for (; length > 1; length -= length / 2) {
        if (precedes(elements[(first + length / 2 - 1) * stride], value, is_right_sided))
            first += length / 2;
    }
    return (double)(first + precedes(elements[first * stride], value, is_right_sided));
}

static int compare_indexed_values(const void *left, const void *right, void *context) {
    const double *values = context;
    uint32_t i = *(const uint32_t *)left, j = *(const uint32_t *)right;
    return values[i] != values[j] ? (values[i] < values[j] ? -1 : 1) : (i > j) - (i < j);
}

void find_sorting_permutation(const double *values, size_t count, uint32_t *order) {
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, compare_indexed_values, (void *)values);
}
