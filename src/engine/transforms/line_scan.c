// Integrals along a line are midpoint sums on a grid that is finest at the origin. They only choose
// parameters, so an error of a few per cent is harmless.
#include "engine/transforms/line_scan.h"

#include "engine/transforms/vectors.h"

enum { MEAN_STEPS_PER_UNIT = 4, MAX_MEAN_DISTANCE = 4 };

double *line_scan_make_points(const FitSample *sample, const double *direction,
                              const double *positions, size_t line_count) {
    size_t dimension = sample->dimension;
    double *points =
        arena_copy(sample->arena, sample->points, line_count * dimension, sizeof *points);
    for (size_t line = 0; line < line_count; line++) {
        double *point = points + line * dimension;
        vector_add_scaled(point, positions[line] - vector_dot(point, direction, dimension),
                          direction, dimension);
    }
    return points;
}

// Returns the offset from the origin of the lower edge of cell `index`, which may be fractional.
static double get_offset(double index) {
    double distance = index - SCAN_SIDE_COUNT;
    return distance * (0.12 + 0.017 * fabs(distance));
}

LineScan line_scan_run(const FitSample *sample, const double *direction, double origin,
                       const double *roots) {
    size_t dimension = sample->dimension, count = (size_t)SCAN_POSITION_COUNT * SCAN_LINE_COUNT;
    double origins[SCAN_LINE_COUNT];
    for (size_t line = 0; line < SCAN_LINE_COUNT; line++)
        origins[line] = roots ? roots[line] : origin;
    const double *bases = line_scan_make_points(sample, direction, origins, SCAN_LINE_COUNT);
    double *points = ARENA_NEW(sample->arena, double, count *dimension);
    for (size_t cell = 0; cell < SCAN_POSITION_COUNT; cell++) {
        double *block = points + cell * SCAN_LINE_COUNT * dimension;
        memcpy(block, bases, SCAN_LINE_COUNT * dimension * sizeof *block);
        for (size_t line = 0; line < SCAN_LINE_COUNT; line++)
            vector_add_scaled(block + line * dimension, get_offset((double)cell + 0.5), direction,
                              dimension);
    }
    const double *values = fit_sample_evaluate(sample, points, count);
    LineScan scan = {.origin = origin};
    for (size_t i = 0; i < count; i++)
        scan.values[i / SCAN_LINE_COUNT][i % SCAN_LINE_COUNT] =
            values[i * sample->value_count + OUTPUT_VALUE];
    return scan;
}

typedef struct {
    double position, width;
    double magnitude; // the root mean square of output - center, times the density, in any unit
} ScanCell;

static void compute_cells(const LineScan *scan, double center, ScanCell *cells) {
    double max_magnitude = DBL_MIN;
    for (size_t i = 0; i < SCAN_POSITION_COUNT; i++) {
        double position = scan->origin + get_offset((double)i + 0.5), sd;
        double mean = compute_finite_mean(scan->values[i], SCAN_LINE_COUNT, 1, &sd);
        double magnitude = hypot(mean - center, sd) * scalar_exp(-position * position / 2);
        cells[i] = (ScanCell){position, get_offset((double)i + 1) - get_offset((double)i),
                              isfinite(magnitude) ? magnitude : 0};
        max_magnitude = fmax(max_magnitude, cells[i].magnitude);
    }
    for (size_t i = 0; i < SCAN_POSITION_COUNT; i++)
        cells[i].magnitude /= max_magnitude;
}

double line_scan_get_lower_share(const LineScan *scan, double center) {
    ScanCell cells[SCAN_POSITION_COUNT];
    compute_cells(scan, center, cells);
    double masses[2] = {DBL_MIN, DBL_MIN};
    for (size_t i = 0; i < SCAN_POSITION_COUNT; i++)
        masses[i / SCAN_SIDE_COUNT] += cells[i].magnitude * cells[i].width;
    return masses[0] / (masses[0] + masses[1]);
}

static double compute_second_moment(const ScanCell *cells, double origin, LineSampling sampling,
                                    double mean) {
    double inverse_densities[SCAN_POSITION_COUNT], moments[2] = {};
    for (size_t i = 0; i < SCAN_POSITION_COUNT; i++) {
        double score = (cells[i].position - mean) / sampling.scale;
        inverse_densities[i] = score * score / 2;
    }
    vector_apply(OP_EXP, inverse_densities, SCAN_POSITION_COUNT);
    for (size_t i = 0; i < SCAN_POSITION_COUNT; i++)
        moments[i / SCAN_SIDE_COUNT] +=
            cells[i].magnitude * cells[i].magnitude * cells[i].width * inverse_densities[i];
    if (isnan(sampling.split))
        return moments[0] + moments[1];
    double probabilities[2] = {(origin - mean) / sampling.scale, (mean - origin) / sampling.scale};
    vector_apply(OP_NORMAL_CDF, probabilities, 2);
    return moments[0] * probabilities[0] / sampling.split +
           moments[1] * probabilities[1] / (1 - sampling.split);
}

double line_scan_choose_mean(const LineScan *scan, LineSampling sampling) {
    ScanCell cells[SCAN_POSITION_COUNT];
    compute_cells(scan, sampling.center, cells);
    // The search starts at 0 and ends past the origin, so that both sides keep some points.
    double best_mean = 0, min_moment = compute_second_moment(cells, scan->origin, sampling, 0);
    int first = (int)(MEAN_STEPS_PER_UNIT * fmin(scan->origin - MAX_MEAN_DISTANCE, 0));
    int last = (int)(MEAN_STEPS_PER_UNIT * fmax(scan->origin + MAX_MEAN_DISTANCE, 0));
    for (int index = first; index <= last; index++) {
        double mean = (double)index / MEAN_STEPS_PER_UNIT;
        double moment = compute_second_moment(cells, scan->origin, sampling, mean);
        if (moment < min_moment) {
            min_moment = moment;
            best_mean = mean;
        }
    }
    return best_mean;
}
