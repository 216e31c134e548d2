// Samples the elements of a statement independently, in loops or unrolled.
#include "distributions/elements.h"

#include "distributions/probability.h"

void sampling_sample_elements(SamplingContext *context, bool unrolls_columns,
                              ElementSampler *sample, void *data) {
    Graph *g = context->graph;
    bool is_array = context->statement->is_array;
    size_t shared_condition_count = sampling_count_conditions(context);
    FOR_EACH_INDEX (row, g, context->row_count, is_array, &context->values.array)
        FOR_EACH_INDEX (column, g, context->column_count, is_array && !unrolls_columns,
                        &context->values.array) {
            if (context->is_rejected)
                continue;
            ElementIndex index = index_flatten(g, row.index, context->column_count, column.index);
            Probability u = sampling_read_probability(context, index);
            NodeId value = sample(context, row.index, column.index, u, data);
            node_vector_write(g, &context->values, index, sampling_guard(context, value));
            sampling_truncate_conditions(context, shared_condition_count);
        }
}
