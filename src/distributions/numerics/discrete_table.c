// Cumulative thresholds, with Chen and Asau's guide table for indexed search.
#include "distributions/numerics/discrete_table.h"

#include <math.h>

enum { MIN_CELL_COUNT = 256, SHORT_TABLE_PICOSECONDS = 200, GUIDED_TABLE_PICOSECONDS = 1500 };

static double return_nan([[maybe_unused]] double log_odds,
                         [[maybe_unused]] const double *parameters) {
    return NAN;
}

// Returns 1 - upper_tail, rounded down: near 1, rounding up would assign a representable u to the
// wrong value. A difference within the weights' own rounding error counts as a tie.
static double compute_threshold(long double upper_tail) {
    double threshold = (double)(1 - upper_tail);
    return 1 - threshold < upper_tail * (1 - 0x1p-50) ? nextafter(threshold, 0) : threshold;
}

static void write_thresholds(const long double *weights, size_t count, double *thresholds) {
    long double total = 0, lower = 0, upper = 0;
    for (size_t k = 0; k < count; k++)
        total += weights[k];
    size_t median = 0;
    for (; (lower += weights[median]) <= total / 2; median++)
        thresholds[median] = (double)(lower / total);
    for (size_t k = count; k-- > median;) {
        thresholds[k] = compute_threshold(upper / total);
        upper += weights[k];
    }
}

static void build_guide(DiscreteTable *table, Arena *arena) {
    table->cell_count = MIN_CELL_COUNT;
    while (table->cell_count < 2 * table->count)
        table->cell_count *= 2;
    uint32_t *guide = ARENA_NEW(arena, uint32_t, table->cell_count + 2), k = 0;
    for (size_t cell = 0; cell < table->cell_count + 2; cell++) {
        while (k + 1 < table->count &&
               table->thresholds[k] * (double)table->cell_count < (double)cell)
            k++;
        guide[cell] = k;
    }
    table->guide = guide;
}

const DiscreteTable *discrete_table_new(Arena *arena, const long double *weights, size_t count,
                                        double first_value, const ScalarFallback *fallback) {
    double *thresholds = ARENA_NEW(arena, double, MAX(count, SHORT_TABLE_LENGTH));
    double *values = ARENA_NEW(arena, double, MAX(count, SHORT_TABLE_LENGTH));
    DiscreteTable *table = ARENA_NEW(arena, DiscreteTable, 1);
    *table = (DiscreteTable){.thresholds = thresholds,
                             .values = values,
                             .min_u = fallback ? 0x1p-53 : 0,
                             .max_u = fallback ? 1 - 0x1p-53 : 1,
                             .fallback =
                                 fallback ? *fallback : (ScalarFallback){.function = return_nan}};

    write_thresholds(weights, count, thresholds);
    for (size_t k = 0; k < count; k++) // keeps the values that are the quantile of some u
        if (weights[k] > 0 && thresholds[k] >= table->min_u &&
            (table->count == 0 || thresholds[k] > thresholds[table->count - 1])) {
            thresholds[table->count] = thresholds[k];
            values[table->count++] = first_value + (double)k;
        }
    for (size_t k = table->count; k < SHORT_TABLE_LENGTH; k++)
        thresholds[k] = 1;
    if (table->count > SHORT_TABLE_LENGTH)
        build_guide(table, arena);
    return table;
}

unsigned discrete_table_get_picoseconds(const DiscreteTable *table) {
    return table->cell_count ? GUIDED_TABLE_PICOSECONDS : SHORT_TABLE_PICOSECONDS;
}
