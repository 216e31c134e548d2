// Prints the time per value of each operation, or of those named, on every kernel set.
#include <glib.h>
#include <math.h>
#include <stdio.h>

#include "kernels/math/math.h"
#include "timing.h"

// More blocks than a branch predictor can learn.
enum { BLOCKS = 64, TRIALS = 60 };
static alignas(BLOCK_ALIGNMENT) double values[BLOCKS + MAX_OPERANDS][BLOCK_POINTS],
    results[BLOCK_POINTS];

static double time_kernel(ArrayKernel *kernel) {
    double best = INFINITY;
    for (int trial = 0; trial < TRIALS; trial++) {
        double start = get_thread_seconds();
        for (int i = 0; i < BLOCKS; i++)
            kernel(nullptr, (const double *[]){values[i], values[i + 1], values[i + 2]}, results,
                   BLOCK_POINTS);
        best = fmin(best, 1e9 * (get_thread_seconds() - start));
    }
    return best / (BLOCKS * BLOCK_POINTS);
}

int main(int argc, char **argv) {
    require_kernels();
    g_random_set_seed(1);
    for (int i = 0; i < BLOCKS + MAX_OPERANDS; i++) {
        for (int k = 0; k < BLOCK_POINTS; k++)
            values[i][k] = g_random_double();
    }

    printf("%-16s", "ns per value");
    for (const Kernels *const *set = kernels_get_available(); *set; set++)
        printf("%9s", (*set)->name);
    for (int operation = 0; operation < OPERATION_COUNT; operation++) {
        const char *name = operations[operation].name;
        if (argc > 1 && !g_strv_contains((const char *const *)argv, name))
            continue;
        printf("\n%-16s", name);
        for (const Kernels *const *set = kernels_get_available(); *set; set++)
            printf("%9.3f", time_kernel((*set)->math->operation[operation]));
    }
    printf("\n");
    return 0;
}
