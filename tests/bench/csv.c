// Prints how fast stored units become CSV on one core, in units a second of thread CPU time.
#include <math.h>
#include <stdio.h>

#include "timing.h"
#include "json/documents.h"

enum { UNITS = 1 << 16, REPEATS = 15 };

int main() {
    static double columns[2 * UNITS];
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
        columns[i] = exp(g_rand_double_range(random, -5, 5));
    g_autoptr(GString) out = g_string_new(nullptr);
    for (UnitKind kind = UNIT_SAMPLE; kind <= UNIT_PAIR; kind++) {
        size_t size = kind == UNIT_PAIR ? sizeof columns : sizeof columns / 2;
        UnitReader reader = {kind, 1, UNITS, (const unsigned char *)columns, size};
        double best = INFINITY;
        for (int repeat = 0; repeat < REPEATS; repeat++) {
            double start = get_thread_seconds();
            units_to_csv(g_string_truncate(out, 0), &reader, 0, UNITS, 1000000);
            best = fmin(best, get_thread_seconds() - start);
        }
        printf("%ss: %.1f million a second\n", unit_kind_names[kind], 1e-6 * UNITS / best);
    }
}
