// Prints the time that points_draw takes for each value, called as the interpreter calls it.
// ESTIMAND_ISA chooses the kernel set. An argument keeps only the cases whose line contains it.
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "points/points.h"
#include "timing.h"

enum { RUNS = 15, RUN_MICROSECONDS = 2000 };

typedef struct {
    const char *design, *randomization;
    uint64_t points, units;
    size_t dimension;
    size_t tile; // rows in a call, if fewer than a block
} Case;

static const Case CASES[] = {
    {nullptr, nullptr, 1, 1 << 18, 16, 0},
    {"sobol", "nested", 1 << 16, 4, 16, 0},
    {"sobol", "nested", 1 << 18, 1, 16, 0},
    {"sobol", "nested", 1 << 24, 1, 1, 0},
    {"sobol", "nested", 1 << 20, 1, 4, 0},
    {"sobol", "linear", 1 << 16, 4, 16, 0},
    {"sobol", "digital_shift", 1 << 16, 4, 16, 0},
    {"sobol", "shift", 1 << 16, 4, 16, 0},
    {"lattice", "shift", 1 << 16, 4, 16, 0},
    {"lattice", "shift", 65521, 4, 1, 0},
    // A small job, where the set-up time matters.
    {"sobol", "nested", 1024, 8, 8, 0},
    {"sobol", "linear", 1024, 8, 8, 0},
    // Tiny nets.
    {"sobol", "nested", 1, 1 << 18, 4, 0},
    {"sobol", "nested", 8, 1 << 15, 4, 0},
    {"sobol", "nested", 256, 1 << 10, 4, 0},
    {"sobol", "linear", 2, 1 << 17, 4, 0},
    {"sobol", "linear", 8, 1 << 15, 4, 0},
    {"sobol", "linear", 64, 1 << 12, 4, 0},
    {"sobol", "linear", 256, 1 << 10, 4, 0},
    {"lattice", "shift", 1, 1 << 18, 4, 0},
    {"lattice", "shift", 2, 1 << 17, 4, 0},
    {"lattice", "shift", 8, 1 << 15, 4, 0},
    {"lattice", "shift", 256, 1 << 10, 4, 0},
    // Wide models.
    {nullptr, nullptr, 1, 2048, 10000, 0},
    {"sobol", "nested", 1024, 2, 10000, 0},
    {"sobol", "linear", 1024, 2, 10000, 0},
    {"lattice", "shift", 1024, 2, 10000, 0},
    {nullptr, nullptr, 1, 2048, 10000, 128},
    {"sobol", "nested", 1024, 2, 10000, 128},
    {"sobol", "linear", 1024, 2, 10000, 128},
    // Faure nets, in the default base.
    {"faure", "nested", 9, 1 << 13, 3, 0},
    {"faure", "nested", 59049, 4, 3, 0},
    {"faure", "nested", 14641, 4, 11, 0},
    {"faure", "nested", 300763, 1, 64, 0},
    {"faure", "linear", 9, 1 << 13, 3, 0},
    {"faure", "linear", 14641, 4, 11, 0},
    {"faure", "digital_shift", 14641, 4, 11, 0},
    {"faure", "shift", 14641, 4, 11, 0},
};

// Creates the point set and draws all its points, as a job does. Returns the set's own
// estimate of the time for each value.
static double draw_points(const Case *job) {
    PointSpec spec = {.design = job->design,
                      .randomization = job->randomization,
                      .dimension = job->dimension,
                      .points = job->points,
                      .units = job->units};
    Error error;
    g_autoptr(PointSet) set = point_set_new(&spec, &error);
    if (!set)
        g_error("%s", error.detail);
    g_autoptr(PointCursor) cursor = point_cursor_new(set);
    alignas(BLOCK_ALIGNMENT) double out[BLOCK_POINTS];
    uint64_t rows = job->points * job->units, tile = job->tile ? job->tile : BLOCK_POINTS;
    for (uint64_t first = 0; first < rows; first += tile)
        for (uint32_t coordinate = 0; coordinate < job->dimension; coordinate++)
            points_draw(cursor, coordinate, first, MIN(tile, rows - first), out);
    return point_set_get_info(set)->nanoseconds;
}

static void time_case(const Case *job, const char *label) {
    double best = INFINITY, estimate = 0;
    for (int run = 0; run < RUNS; run++) {
        int64_t start = g_get_monotonic_time(), elapsed = 0;
        int repeats = 0;
        for (; elapsed < RUN_MICROSECONDS; elapsed = g_get_monotonic_time() - start, repeats++)
            estimate = draw_points(job);
        best = fmin(best, (double)elapsed / repeats);
    }
    double values = (double)(job->points * job->units * job->dimension);
    printf("| %s | %.3f | %.2f |\n", label, 1000 * best / values, estimate);
}

int main(int argc, char **argv) {
    require_kernels();
    puts("| design | randomization | points per unit | units | dimension | rows per call "
         "| measured, ns per coordinate | cost model, ns per coordinate |\n"
         "|---|---|---|---|---|---|---|---|");
    for (const Case *job = CASES; job < CASES + G_N_ELEMENTS(CASES); job++) {
        g_autofree char *label = g_strdup_printf(
            "%s | %s | %" PRIu64 " | %" PRIu64 " | %zu | %zu", job->design ? job->design : "iid",
            job->design ? job->randomization : "", job->points, job->units, job->dimension,
            job->tile ? job->tile : BLOCK_POINTS);
        if (argc < 2 || strstr(label, argv[1]))
            time_case(job, label);
    }
    return 0;
}
