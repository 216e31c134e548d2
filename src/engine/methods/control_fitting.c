// Coefficients are fitted on units of the run's own kind and size, because the optimal coefficient
// for single evaluations is not optimal for pairs or nets.
#include "engine/methods/control_fitting.h"

#include <math.h>

// With k coefficients fitted on m units, the variance is (m - 2) / (m - k - 2) times the minimum.
// These sizes keep that factor below 4/3, and close to 1 where an eighth of the run is enough.
enum {
    MIN_FITTING_UNIT_COUNT = 12,
    UNITS_PER_COEFFICIENT = 4,
    RUN_UNITS_PER_FITTING_UNIT = 8,
    MAX_FITTING_UNIT_COUNT = 1 << 16,
};

uint64_t control_fitting_get_min_units(const Spec *spec) {
    uint64_t missing_count = 0;
    for (size_t i = 0; i < spec->control_count; i++)
        missing_count += isnan(spec->controls[i].coefficient) != 0;
    return missing_count ? MIN_FITTING_UNIT_COUNT + UNITS_PER_COEFFICIENT * missing_count : 0;
}

Stage control_fitting_make_stage(const Spec *spec, const Stage *run) {
    uint64_t min_unit_count = control_fitting_get_min_units(spec);
    PointSpec points = run->points;
    points.purpose = FITTING_PURPOSE;
    points.draws = (Array){};
    points.units =
        CLAMP(points.units / RUN_UNITS_PER_FITTING_UNIT, min_unit_count, MAX_FITTING_UNIT_COUNT);
    return stage_make(run->model, STAGE_TUNING, run->config.unit, &points,
                      point_set_get_info(run->point_set)->nanoseconds);
}

void control_fitting_apply(Spec *spec, const StageState *state) {
    if (!spec->control_count)
        return;
    g_autofree double *coefficients = g_new0(double, spec->control_count);
    if (state)
        estimator_fit_controls(state->accumulator, coefficients);
    Control *controls =
        arena_copy(spec->arena, spec->controls, spec->control_count, sizeof *controls);
    for (size_t i = 0; i < spec->control_count; i++)
        if (isnan(controls[i].coefficient))
            controls[i].coefficient = coefficients[i];
    spec->controls = controls;
}
