// Reductions over a column of 1 to BLOCK values, which needs no alignment or padding. Sums run over
// a fixed number of logical lanes, so the result does not depend on the vector width. A sum of n
// terms over L lanes has an error of at most (n / L + log2 L) ulp of the sum of their magnitudes.
#pragma once

#include <stddef.h>
#include <stdint.h>

// The map from x to its scaled value, (x - pivot) * scale. `scale` is a power of two.
typedef struct {
    double pivot, scale;
} ShiftScale;

// If any value is not finite, neither is powers[0].
typedef struct {
    double powers[4]; // sums of the scaled values, their squares, cubes and fourth powers
    double low, high;
    // For pairs: the sum of squares (scaled) and the maximum of |first - second| / 2.
    double half_difference_squares;
    double max_half_difference;
} PowerSums;

// Returns the number of entries below the diagonal of a square matrix with `rows` rows.
static inline size_t triangle_size(size_t rows) {
    return rows * (rows - 1) / 2;
}

// Writes the power sums of `values` or, if `mirrors` is not null, of the pair means. Returns a
// checksum keyed by the unit index, starting at `first_unit`. Checksums are additive over any
// partition of the units.
typedef uint64_t UnitsKernel(const double *values, const double *mirrors, size_t count,
                             ShiftScale scaling, uint64_t first_unit, PowerSums *sums);

typedef struct SumKernels {
    // Writes the first two power sums and the range.
    void (*sum_rows)(const double *values, size_t count, ShiftScale scaling, PowerSums *sums);

    UnitsKernel *sum_units;
    UnitsKernel *sum_units_low_order; // faster; the third and fourth power sums are unspecified

    // Returns the first power sum, bit-identical to that of `sum_rows`.
    double (*sum_values)(const double *values, size_t count, ShiftScale scaling);

    // Writes the scaled values or pair means, minus `offset`, to a column of BLOCK values.
    void (*centre_column)(const double *values, const double *mirrors, size_t count,
                          ShiftScale scaling, double offset, double *out);

    // Adds the dot product of columns i and j < i to products[triangle_size(i) + j]. The columns
    // come from `centre_column`, and have a stride of BLOCK.
    void (*add_products)(const double *columns, size_t column_count, size_t count,
                         double *products);

    // With d = (mixed - a) * scale, adds to `sums` the sums of d, d times the scaled b, and d^2.
    void (*add_differences)(const double *a, const double *b, const double *mixed, size_t count,
                            ShiftScale scaling, double sums[3]);

    // Computes values -= coefficient * (controls - mean). Both columns are padded to whole vectors.
    void (*subtract_control)(double *values, const double *controls, size_t count, double mean,
                             double coefficient);

    // Moves the values below `pivot` to the front, and returns their count. The partition is
    // stable, so it does not depend on the vector width. `scratch` holds `count` values.
    size_t (*partition_values)(double *values, size_t count, double pivot, double *scratch);
} SumKernels;
