// Loops over indexes and elements.
#include "language/lowering/iteration.h"

bool compiler_advance_loop(Compiler *compiler, IndexLoop *loop) {
    bool has_iteration = index_loop_advance(compiler->graph, loop);
    compiler_record_loop_origins(compiler);
    return has_iteration && (compiler_charge_work(compiler, 1, COST_READ) || loop->is_region);
}

ElementLoop element_loop_init(Shape shape, bool is_region, LoopState state) {
    size_t column_count = shape_count_columns(shape);
    size_t row_count = column_count > 0 ? shape_count_rows(shape) : 0;
    return (ElementLoop){
        .rows = index_loop_init((ElementIndex){}, row_count, is_region, state),
        .columns = index_loop_init((ElementIndex){}, column_count,
                                   is_region && column_count > MAX_UNROLLED_ROW_LENGTH, state)};
}

bool element_loop_advance(Compiler *compiler, ElementLoop *loop) {
    while (!loop->is_in_row || !compiler_advance_loop(compiler, &loop->columns)) {
        if (!compiler_advance_loop(compiler, &loop->rows))
            return false;
        loop->is_in_row = true;
        loop->columns.iteration_count = 0;
    }
    loop->row = loop->rows.index;
    loop->column = loop->columns.index;
    loop->is_first = loop->rows.is_first && loop->columns.is_first;
    return true;
}
