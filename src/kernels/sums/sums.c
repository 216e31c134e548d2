// Cross-product, pick-freeze and control-variate kernels, and the table of all sum kernels.
#include "kernels/kernels.h"
#include "kernels/sums/partition.h"
#include "kernels/sums/powers.h"

// The products of a tile share their loads, and are independent enough to need few lanes each.
enum { TILE_ROWS = 4, TILE_COLUMNS = LANES == 4 ? 2 : 4, TILE_VECTORS = MAX_VECTOR_LANES / LANES };

static void centre_column(const double *values, const double *mirrors, size_t count,
                          ShiftScale scaling, double offset, double *restrict out) {
    const double shift = -scaling.pivot * scaling.scale;
    for (size_t i = 0; i < count; i++) {
        double x = mirrors ? fma(mirrors[i], 0.5, 0.5 * values[i]) : values[i];
        out[i] = fma(x, scaling.scale, shift) - offset;
    }
    memset(out + count, 0, -count % MAX_LANES * sizeof *out);
}

static double dot_product(const double *a, const double *b, size_t count) {
    Vec sums[MAX_VECTORS];
    FOR_EACH_UNROLLED (i, MAX_VECTORS)
        sums[i] = vec_splat(0);
    for (size_t index = 0; index < count; index += MAX_LANES) {
        FOR_EACH_UNROLLED (i, MAX_VECTORS)
            sums[i] =
                vec_fma(vec_load(a + index + i * LANES), vec_load(b + index + i * LANES), sums[i]);
    }
    return add_lanes(sums, MAX_VECTORS);
}

static void add_tile(const double *columns, size_t row, size_t column, size_t count,
                     double *products) {
    const double *a = columns + row * BLOCK_POINTS, *b = columns + column * BLOCK_POINTS;
    Vec lanes[TILE_ROWS * TILE_COLUMNS][TILE_VECTORS];
    for (size_t pass = 0; pass < TILE_VECTORS; pass++) {
        Vec sums[TILE_ROWS * TILE_COLUMNS];
        FOR_EACH_UNROLLED (i, TILE_ROWS * TILE_COLUMNS)
            sums[i] = vec_splat(0);
        for (size_t index = pass * LANES; index < count; index += MAX_VECTOR_LANES) {
            FOR_EACH_UNROLLED (i, TILE_ROWS * TILE_COLUMNS)
                sums[i] = vec_fma(vec_load(a + i / TILE_COLUMNS * BLOCK_POINTS + index),
                                  vec_load(b + i % TILE_COLUMNS * BLOCK_POINTS + index), sums[i]);
        }
        FOR_EACH_UNROLLED (i, TILE_ROWS * TILE_COLUMNS)
            lanes[i][pass] = sums[i];
    }
    FOR_EACH_UNROLLED (i, TILE_ROWS * TILE_COLUMNS)
        products[triangle_size(row + i / TILE_COLUMNS) + column + i % TILE_COLUMNS] +=
            add_lanes(lanes[i], TILE_VECTORS);
}

static void add_products(const double *columns, size_t column_count, size_t count,
                         double *products) {
    for (size_t row = 0; row < column_count; row += TILE_ROWS) {
        size_t tiled_count = row + TILE_ROWS <= column_count ? row : 0;
        for (size_t j = 0; j < tiled_count; j += TILE_COLUMNS)
            add_tile(columns, row, j, count, products);
        for (size_t i = row; i < row + TILE_ROWS && i < column_count; i++)
            for (size_t j = tiled_count; j < i; j++)
                products[triangle_size(i) + j] +=
                    dot_product(columns + i * BLOCK_POINTS, columns + j * BLOCK_POINTS, count);
    }
}

static void add_differences(const double *a, const double *b, const double *mixed, size_t count,
                            ShiftScale scalar_scaling, double sums[3]) {
    const VecShiftScale scaling = vec_splat_scaling(scalar_scaling);
    Vec differences[MAX_VECTORS], products[MAX_VECTORS], squares[MAX_VECTORS];
    FOR_EACH_UNROLLED (i, MAX_VECTORS)
        differences[i] = products[i] = squares[i] = vec_splat(0);
    size_t position = 0;
    for (; position + MAX_LANES <= count; position += MAX_LANES) {
        FOR_EACH_UNROLLED (i, MAX_VECTORS) {
            size_t index = position + i * LANES;
            Vec difference =
                vec_load(mixed + index) * scaling.scale - vec_load(a + index) * scaling.scale;
            Vec scaled_value = vec_fma(vec_load(b + index), scaling.scale, scaling.shift);
            differences[i] += difference;
            products[i] = vec_fma(difference, scaled_value, products[i]);
            squares[i] = vec_fma(difference, difference, squares[i]);
        }
    }
    sums[0] += add_lanes(differences, MAX_VECTORS);
    sums[1] += add_lanes(products, MAX_VECTORS);
    sums[2] += add_lanes(squares, MAX_VECTORS);
    for (; position < count; position++) {
        double difference = mixed[position] * scaling.scale[0] - a[position] * scaling.scale[0];
        sums[0] += difference;
        sums[1] += difference * fma(b[position], scaling.scale[0], scaling.shift[0]);
        sums[2] += difference * difference;
    }
}

static void subtract_control(double *values, const double *controls, size_t count, double mean,
                             double coefficient) {
    for (size_t i = 0; i < count; i += LANES)
        vec_store(values + i, vec_fma(vec_splat(-coefficient), vec_load(controls + i) - mean,
                                      vec_load(values + i)));
}

const SumKernels PER_ISA(sum_kernels) = {
    .sum_rows = PER_ISA(sum_rows),
    .sum_units = PER_ISA(sum_units),
    .sum_units_low_order = PER_ISA(sum_units_low_order),
    .sum_values = PER_ISA(sum_values),
    .centre_column = centre_column,
    .add_products = add_products,
    .add_differences = add_differences,
    .subtract_control = subtract_control,
    .partition_values = PER_ISA(partition_values),
};
