// Matrix products, Cholesky factors and linear systems.
#include <float.h>
#include <string.h>

#include "distributions/cholesky.h"
#include "ir/algebra.h"
#include "language/lowering/builtins.h"

enum {
    MIN_WEIGHTED_SUM_LENGTH = 8,
    MAX_EXPANDED_TERM_COUNT = 65536, // of a product of two random factors
    MAX_UNROLLED_INNER_LENGTH = 32,
    MAX_UNROLLED_SYSTEM_SIZE = 24,
};

// In the functions below, entry [i, j] of the product is the dot product of row i of `a` and row j
// of `b`, accumulated in order by FMA. Its error is at most n u sum(|a b|) for n terms, with u =
// 2^-53.

static Value *multiply_constants(Compiler *compiler, Value *a, Value *b, Shape shape) {
    size_t m = shape_count_rows(a->shape), n = shape_count_rows(b->shape);
    size_t length = shape_count_columns(a->shape);
    Value *product = value_new_constants(compiler, shape);
    if (!compiler_charge_work(compiler, m * n * length, 2 * COST_COPY))
        return product;
    const double *x = value_get_constants(compiler, a), *y = value_get_constants(compiler, b);
    for (size_t entry = 0; entry < m * n; entry++) {
        const double *row = x + entry / n * length, *column = y + entry % n * length;
        double sum = row[0] * column[0];
        for (size_t k = 1; k < length; k++)
            sum = fma(row[k], column[k], sum);
        product->constants[entry] = sum;
    }
    return value_finish_constants(compiler, product);
}

// A weighted sum per entry is the fastest form. One factor is constant: `a` if `is_a_constant`,
// else `b`.
static Value *multiply_by_weighted_sums(Compiler *compiler, Value *a, Value *b, bool is_a_constant,
                                        Shape shape) {
    size_t m = shape_count_rows(a->shape), n = shape_count_rows(b->shape);
    size_t length = shape_count_columns(a->shape);
    const double *weights = value_get_constants(compiler, is_a_constant ? a : b);
    const NodeId *terms = value_expand(compiler, is_a_constant ? b : a)->items;
    Value *product = value_new_nodes(compiler, shape);
    for (size_t k = 0; k < m * n && compiler_charge_work(compiler, length, 2 * COST_READ); k++) {
        // The random row changes slowest, so that consecutive sums share their terms.
        size_t i = is_a_constant ? k % m : k / n, j = is_a_constant ? k / m : k % n;
        product->items[i * n + j] =
            graph_make_weighted_sum(compiler->graph, weights + (is_a_constant ? i : j) * length,
                                    terms + (is_a_constant ? j : i) * length, length);
    }
    return product;
}

typedef struct {
    bool is_region;
    bool is_row_from_column; // the product is a vector over the rows of `a`
} ProductLayout;

static NodeId make_product_entry(Compiler *compiler, const ElementGenerator *generator,
                                 ElementIndex row, ElementIndex column) {
    const ProductLayout *layout = generator->context;
    Value *a = generator->operands[0], *b = generator->operands[1];
    NodeId sum = compiler->zero;
    for (IndexLoop loop = index_loop_init((ElementIndex){}, shape_count_columns(a->shape),
                                          layout->is_region, (LoopState){{&sum}});
         compiler_advance_loop(compiler, &loop);) {
        NodeId x =
            value_get_element(compiler, a, layout->is_row_from_column ? column : row, loop.index);
        NodeId y = value_get_element(compiler, b, column, loop.index);
        sum = loop.is_first ? make_product(compiler->graph, x, y)
                            : graph_make_ternary(compiler->graph, OP_FMA, x, y, sum);
        compiler_charge_work(compiler, 1, COST_NODE);
    }
    return sum;
}

static Value *multiply_rows(Compiler *compiler, Value *a, Value *b, Shape shape) {
    size_t m = shape_count_rows(a->shape), n = shape_count_rows(b->shape);
    size_t length = shape_count_columns(a->shape);
    if (length == 0 || m * n == 0)
        return value_new_filled(compiler, shape, compiler->zero);
    bool is_a_constant = value_is_constant(a), is_b_constant = value_is_constant(b);
    if (is_a_constant && is_b_constant)
        return multiply_constants(compiler, a, b, shape);
    size_t constant_row_count = is_a_constant ? m : is_b_constant ? n : 0;
    if (constant_row_count > 1 && length >= MIN_WEIGHTED_SUM_LENGTH &&
        m * n <= MAX_SPECIALIZED_LENGTH &&
        shape_size((is_a_constant ? b : a)->shape) <= MAX_SPECIALIZED_LENGTH &&
        compiler_can_expand(compiler, m * n))
        return multiply_by_weighted_sums(compiler, a, b, is_a_constant, shape);

    a = n > 1 ? value_store(compiler, a) : a;
    b = m > 1 ? value_store(compiler, b) : b;
    bool has_long_row = m * n == 1 && is_long_shape(compiler, a->shape) && a->kind != VALUE_NODES &&
                        b->kind != VALUE_NODES;
    bool is_expanded =
        compiler->is_derived_expression ||
        (!has_long_row && m * n <= MAX_SPECIALIZED_LENGTH &&
         m * n * length <= MAX_EXPANDED_TERM_COUNT &&
         (m * n * length <= MIN_EXPANDED_LENGTH || compiler_can_expand(compiler, m * n * length)));
    ProductLayout layout = {.is_region = !is_expanded && length > MAX_UNROLLED_INNER_LENGTH,
                            .is_row_from_column = a->shape.rank == 2 && shape.rank == 1};
    ElementGenerator generator = {
        make_product_entry, {a, b}, &layout, sizeof layout, .read_count = length};
    if (is_expanded)
        return value_generate_nodes(compiler, shape, &generator);
    return layout.is_region || !is_long_shape(compiler, shape)
               ? value_generate_array(compiler, shape, &generator)
               : value_generate(compiler, shape, &generator);
}

Value *multiply_matrices(Compiler *compiler, Value *a, Value *b) {
    size_t b_length = b->shape.rank == 2 ? b->shape.lengths[0] : shape_size(b->shape);
    if (shape_count_columns(a->shape) != b_length)
        return REJECT(compiler,
                      "There is no matrix product of %s and %s: the inner lengths, %zu and %zu, "
                      "differ.",
                      shape_describe(a->shape).text, shape_describe(b->shape).text,
                      shape_count_columns(a->shape), b_length);
    Shape shape = SCALAR_SHAPE;
    if (a->shape.rank == 2)
        shape.lengths[shape.rank++] = a->shape.lengths[0];
    if (b->shape.rank == 2)
        shape.lengths[shape.rank++] = b->shape.lengths[1];
    return compiler_check_shape(compiler, shape)
               ? multiply_rows(compiler, a, value_transpose(compiler, b), shape)
               : nullptr;
}

static bool check_square(Compiler *compiler, const BuiltinCall *call) {
    Shape shape = call->values[0]->shape;
    if (shape_size(shape) > 0 && shape_count_rows(shape) == shape_count_columns(shape))
        return true;
    return REJECT(compiler, "%s needs a square matrix, but this is %s.", call->builtin->name,
                  shape_describe(shape).text);
}

Value *lower_cholesky(Compiler *compiler, const BuiltinCall *call) {
    if (!check_square(compiler, call))
        return nullptr;
    Value *matrix = call->values[0];
    size_t n = shape_count_rows(matrix->shape);
    if (value_is_constant(matrix)) {
        Value *factor = value_new_constants(compiler, matrix->shape);
        compiler_charge_work(compiler, n * n, COST_READ);
        if (cholesky_factor_constants(compiler->graph, value_get_constants(compiler, matrix), n,
                                      COVARIANCE_ROUNDING_ERROR, factor->constants,
                                      compiler->error))
            return value_finish_constants(compiler, factor);
        compiler_locate_error(compiler);
        return nullptr;
    }
    Value *factor = value_new_nodes(compiler, matrix->shape);
    if (compiler_charge_work(compiler, n * n * (n / 6 + 8), COST_NODE))
        cholesky_make_factor(compiler->graph, value_expand(compiler, matrix)->items, n,
                             COVARIANCE_ROUNDING_ERROR, factor->items);
    return factor;
}

// Solves A X = B in place by Gaussian elimination with partial pivoting, which is backward stable
// in practice: the relative error is about n u cond(A). `system` is [A B], with n rows of `width`.
// Returns false if A is singular to working precision: a pivot is at most n u times the largest
// magnitude in its row of A.
static bool eliminate_constants(double *system, size_t n, size_t width) {
    g_autofree double *scales = g_new0(double, n);
    for (size_t i = 0; i < n; i++)
        for (size_t j = 0; j < n; j++)
            scales[i] = fmax(scales[i], fabs(system[i * width + j]));
    g_autofree double *column_scales = g_new0(double, n); // after each row is scaled to 1
    for (size_t i = 0; i < n; i++)
        for (size_t j = 0; j < n; j++)
            column_scales[j] = fmax(column_scales[j], fabs(system[i * width + j]) / scales[i]);
    for (size_t k = 0; k < n; k++) {
        double *pivot_row = system + k * width;
        size_t best = k;
        for (size_t i = k + 1; i < n; i++)
            best = fabs(system[i * width + k]) / scales[i] >
                           fabs(system[best * width + k]) / scales[best]
                       ? i
                       : best;
        for (size_t j = k; j < width; j++) {
            double element = pivot_row[j];
            pivot_row[j] = system[best * width + j];
            system[best * width + j] = element;
        }
        if (!(fabs(pivot_row[k]) > (double)n * DBL_EPSILON / 2 * scales[best] * column_scales[k]))
            return false;
        scales[best] = scales[k];
        for (double *row = pivot_row + width; row < system + n * width; row += width) {
            double factor = row[k] / pivot_row[k];
            for (size_t j = k + 1; factor != 0 && j < width; j++)
                row[j] -= factor * pivot_row[j];
        }
    }
    for (size_t k = n; k-- > 0;) {
        double *pivot_row = system + k * width;
        for (size_t j = n; j < width; j++)
            pivot_row[j] /= pivot_row[k];
        for (double *row = system; row < pivot_row; row += width)
            for (size_t j = n; j < width; j++)
                row[j] -= row[k] * pivot_row[j];
    }
    return true;
}

// A random right side is multiplied by the inverse, which is computed at compile time.
static Value *solve_constant_system(Compiler *compiler, Value *matrix, Value *right_side) {
    size_t n = shape_count_rows(matrix->shape);
    bool is_constant = value_is_constant(right_side);
    size_t column_count = is_constant ? shape_size(right_side->shape) / n : n,
           width = n + column_count;
    compiler_charge_work(compiler, n * n * width / 2, COST_COPY);
    if (!compiler_check_budgets(compiler))
        return nullptr;
    const double *a = value_get_constants(compiler, matrix);
    const double *b = is_constant ? value_get_constants(compiler, right_side) : nullptr;
    double *system = value_new_constants(compiler, make_matrix_shape(n, width))->constants;
    for (size_t i = 0; i < n; i++) {
        memcpy(system + i * width, a + i * n, n * sizeof *a);
        for (size_t j = 0; j < column_count; j++)
            system[i * width + n + j] = b ? b[i * column_count + j] : i == j;
    }
    if (!eliminate_constants(system, n, width))
        return REJECT(compiler, "In solve, A is singular to working precision, or is not finite.");
    Value *solution =
        value_new_constants(compiler, is_constant ? right_side->shape : make_matrix_shape(n, n));
    for (size_t i = 0; i < n; i++)
        memcpy(solution->constants + i * column_count, system + i * width + n,
               column_count * sizeof(double));
    solution = value_finish_constants(compiler, solution);
    return is_constant ? solution : multiply_matrices(compiler, solution, right_side);
}

// The matrix [A B] of a system with a random A.
typedef struct {
    Value *matrix;
    size_t order, width;
    bool is_region;
} LinearSystem;

static IndexLoop iterate_system(const LinearSystem *system, ElementIndex start, size_t stop) {
    return index_loop_init(start, stop, system->is_region, (LoopState){{&system->matrix->array}});
}

// Swaps rows `k` and `i` where that gives the larger pivot, and eliminates entry [i, k].
static void eliminate_entry(Compiler *compiler, const LinearSystem *system, ElementIndex k,
                            ElementIndex i) {
    Graph *graph = compiler->graph;
    Value *matrix = system->matrix;
    NodeId upper = value_get_element(compiler, matrix, k, k);
    NodeId lower = value_get_element(compiler, matrix, i, k);
    if (is_constant_equal(graph, lower, 0))
        return;
    NodeId is_swapped = make_less(graph, graph_make_unary(graph, OP_ABS, upper),
                                  graph_make_unary(graph, OP_ABS, lower));
    NodeId pivot = make_where(graph, is_swapped, lower, upper);
    // If both entries are 0, a later row may still supply the pivot.
    NodeId factor = make_where(
        graph, pivot, make_quotient(graph, make_where(graph, is_swapped, upper, lower), pivot),
        compiler->zero);
    value_set_element(compiler, matrix, k, k, pivot);
    for (IndexLoop j = iterate_system(system, (ElementIndex){k.node, k.offset + 1}, system->width);
         compiler_advance_loop(compiler, &j);) {
        NodeId a = value_get_element(compiler, matrix, k, j.index);
        NodeId b = value_get_element(compiler, matrix, i, j.index);
        if (is_constant_equal(graph, a, 0) && is_constant_equal(graph, b, 0))
            continue;
        NodeId kept = make_where(graph, is_swapped, b, a);
        NodeId reduced =
            graph_make_ternary(graph, OP_FNMA, factor, kept, make_where(graph, is_swapped, a, b));
        value_set_element(compiler, matrix, k, j.index, kept);
        value_set_element(compiler, matrix, i, j.index, reduced);
    }
}

// Replaces entry [row, column] of B by that of X, given the entries of X below it.
static void substitute_entry(Compiler *compiler, const LinearSystem *system, ElementIndex row,
                             ElementIndex column) {
    Graph *graph = compiler->graph;
    Value *matrix = system->matrix;
    NodeId residual = value_get_element(compiler, matrix, row, column);
    for (IndexLoop j = index_loop_init((ElementIndex){row.node, row.offset + 1}, system->order,
                                       system->is_region, (LoopState){{&residual}});
         compiler_advance_loop(compiler, &j);) {
        NodeId coefficient = value_get_element(compiler, matrix, row, j.index);
        if (!is_constant_equal(graph, coefficient, 0))
            residual =
                graph_make_ternary(graph, OP_FNMA, coefficient,
                                   value_get_element(compiler, matrix, j.index, column), residual);
    }
    NodeId pivot = value_get_element(compiler, matrix, row, row);
    value_set_element(
        compiler, matrix, row, column,
        make_quotient(graph, residual,
                      graph_make_require(graph, pivot, pivot, "in solve, A is singular")));
}

// Copies `source`, which has `order` rows, into the system's columns from `first_column` on.
static void copy_into_system(Compiler *compiler, const LinearSystem *system, Value *source,
                             size_t first_column) {
    for (ElementLoop loop = element_loop_init(source->shape, system->is_region,
                                              (LoopState){{&system->matrix->array}});
         element_loop_advance(compiler, &loop);) {
        bool is_vector = source->shape.rank < 2;
        ElementIndex column = is_vector ? (ElementIndex){} : loop.column;
        column.offset += (int64_t)first_column;
        value_set_element(compiler, system->matrix, is_vector ? loop.column : loop.row, column,
                          value_get_element(compiler, source, loop.row, loop.column));
    }
}

// Gaussian elimination with pairwise pivoting: each entry is eliminated by the larger of it and the
// diagonal, so every multiplier is at most 1 and no lane needs an index of its own. In practice it
// is as stable as partial pivoting. An exactly zero pivot fails the evaluation.
static Value *solve_random_system(Compiler *compiler, Value *matrix, Value *right_side) {
    size_t n = shape_count_rows(matrix->shape), width = n + shape_size(right_side->shape) / n;
    bool is_region = !compiler->is_derived_expression && width > MAX_UNROLLED_SYSTEM_SIZE;
    LinearSystem system = {value_new_mutable(compiler, make_matrix_shape(n, width), is_region), n,
                           width, is_region};
    copy_into_system(compiler, &system, matrix, 0);
    copy_into_system(compiler, &system, right_side, n);
    for (IndexLoop k = iterate_system(&system, (ElementIndex){}, n);
         compiler_advance_loop(compiler, &k);)
        for (IndexLoop i =
                 iterate_system(&system, (ElementIndex){k.index.node, k.index.offset + 1}, n);
             compiler_advance_loop(compiler, &i);)
            eliminate_entry(compiler, &system, k.index, i.index);
    for (IndexLoop k = iterate_system(&system, (ElementIndex){}, n);
         compiler_advance_loop(compiler, &k);) {
        ElementIndex row = index_multiply_add(compiler->graph, index_from_size(n - 1), -1, k.index);
        for (IndexLoop column = iterate_system(&system, index_from_size(n), width);
             compiler_advance_loop(compiler, &column);)
            substitute_entry(compiler, &system, row, column.index);
    }
    bool is_matrix = right_side->shape.rank == 2;
    return value_make_view(compiler, system.matrix, right_side->shape,
                           (ViewAxis){.row_step = is_matrix, .column_step = !is_matrix},
                           (ViewAxis){index_from_size(n), .column_step = is_matrix});
}

Value *lower_solve(Compiler *compiler, const BuiltinCall *call) {
    if (!check_square(compiler, call))
        return nullptr;
    Value *matrix = call->values[0], *right_side = call->values[1];
    size_t n = shape_count_rows(matrix->shape);
    Shape shape = right_side->shape;
    if ((shape.rank == 2 ? shape.lengths[0] : shape_size(shape)) != n)
        return REJECT_AT(
            compiler, call->arguments[1],
            "In solve, b must be a vector of %zu or a matrix of %zu rows, but this is %s.", n, n,
            shape_describe(shape).text);
    return (value_is_constant(matrix) ? solve_constant_system
                                      : solve_random_system)(compiler, matrix, right_side);
}
