// Evaluates a fit's function along parallel lines through the points of its sample. Private to the
// gradient fit.
#pragma once

#include "engine/transforms/fit_sample.h"

// Returns the first `line_count` points of `sample`, each moved along the unit vector `direction`
// so that its component there is positions[line].
double *line_scan_make_points(const FitSample *sample, const double *direction,
                              const double *positions, size_t line_count);

enum { SCAN_LINE_COUNT = 4, SCAN_SIDE_COUNT = 14, SCAN_POSITION_COUNT = 2 * SCAN_SIDE_COUNT };

// The output on a grid along a few lines. Half of the grid is on each side of an origin.
typedef struct {
    double origin;
    double values[SCAN_POSITION_COUNT][SCAN_LINE_COUNT]; // by increasing position; may be NaN
} LineScan;

// Scans along `direction`. If `roots` is not null, each line's grid is centered on its element
// instead of `origin`.
LineScan line_scan_run(const FitSample *sample, const double *direction, double origin,
                       const double *roots);

// How a line is sampled: as by an `alignment` at the scan's origin, followed by a `shift`.
typedef struct {
    double center; // that is subtracted from the output
    double split;  // the share of the points below the origin; NaN if there is no alignment
    double scale;
} LineSampling;

// Returns the share of the integral of |output - center| that lies below the scan's origin.
double line_scan_get_lower_share(const LineScan *scan, double center);

// Returns the mean of the shift, among multiples of 1/4, that minimizes the second moment of the
// weighted output under `sampling`.
double line_scan_choose_mean(const LineScan *scan, LineSampling sampling);
