// A transform is a change of variables with a weight: it maps the points of a run to the
// coordinates that the model reads, and multiplies the outputs by the ratio of the densities. It is
// a list of steps, which apply in order. A step is a kind and its numeric parameters.
//
// To add a kind, write a TransformKind and list it in TRANSFORM_KINDS. JSON, protocols, weighted
// statistics and every backend then apply to it unchanged.
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "base/error.h"

enum {
    MAX_TRANSFORM_STEPS = 16,
    MAX_TRANSFORM_PARAMETERS = 8,
    MAX_TRANSFORM_DIMENSION = 4096, // of the model
};

typedef struct TransformKind TransformKind;
typedef struct TransformBuilder TransformBuilder;

typedef struct {
    const TransformKind *kind;
    // In the order of the kind's parameters, with their ranks. An absent one has no values.
    Array parameters[MAX_TRANSFORM_PARAMETERS];
} TransformStep;

typedef struct {
    const TransformStep *steps;
    size_t step_count;
    // Optional: one constant c per output. The run averages c + weight * (output - c), which has
    // the same mean for any c, and less variance if c is the output's value where the weight is
    // large. The default is 0.
    const double *centers;
    size_t center_count;
} Transform;

typedef struct {
    const char *name; // in JSON
    int rank;         // 0 for a number, 1 for a list, 2 for a list of rows
    bool is_optional;
} TransformParameter;

// What a kind's `check` knows. Every value is finite, and every required parameter is present.
typedef struct {
    const TransformStep *step;
    size_t step_index;
    size_t dimension, output_count; // of the model
    Error *error;
} TransformCheck;

struct TransformKind {
    const char *name; // `kind` in JSON
    TransformParameter parameters[MAX_TRANSFORM_PARAMETERS];
    bool is_weighted; // false if the step maps the uniform distribution to itself
    // It samples the regions that a fitter found. A run with only this step is searched as it is
    // evaluated, which shows a region that the step lacks.
    bool samples_regions;
    // Rejects, with transform_reject_parameter, a step whose weight would not be exact.
    bool (*check)(const TransformCheck *check);
    // Replaces coordinates of `builder`, and multiplies its weight. `step` has passed `check`.
    void (*apply)(const TransformStep *step, TransformBuilder *builder);
};

#define TRANSFORM_KINDS(X)                                                                         \
    X(alignment_transform)                                                                         \
    X(mixture_transform)                                                                           \
    X(order_transform)                                                                             \
    X(peak_transform)                                                                              \
    X(rotation_transform)                                                                          \
    X(shift_transform)                                                                             \
    X(warp_transform)

#define X(descriptor) extern const TransformKind descriptor;
TRANSFORM_KINDS(X)
#undef X

// Returns the number of parameters of `kind`.
static inline size_t transform_kind_count_parameters(const TransformKind *kind) {
    size_t count = 0;
    while (count < MAX_TRANSFORM_PARAMETERS && kind->parameters[count].name)
        count++;
    return count;
}

// Returns the number of values of the parameter `index` of `step`, which is 0 if it is absent.
static inline size_t transform_step_count_values(const TransformStep *step, size_t index) {
    return step->parameters[index].values ? shape_size(step->parameters[index].shape) : 0;
}

// Returns a deep copy of `transform`, owned by `arena`.
Transform transform_copy(const Transform *transform, Arena *arena);

// Returns whether any step of `transform` has a weight.
bool transform_is_weighted(const Transform *transform);

// Returns whether `transform` is one step that `samples_regions`.
static inline bool transform_samples_regions(const Transform *transform) {
    return transform->step_count == 1 && transform->steps[0].kind->samples_regions;
}

// Checks `transform` against a model with `dimension` coordinates and `output_count` outputs.
bool transform_check(const Transform *transform, size_t dimension, size_t output_count,
                     Error *error);

// Fails with a sentence whose subject is the path of the parameter `index`: "must be positive."
// Returns false.
bool transform_reject_parameter(const TransformCheck *check, size_t index, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

// Checks that the parameter `index` lists distinct coordinates of the model.
bool transform_check_coordinates(const TransformCheck *check, size_t index);

// Checks that the parameter `index` is absent, or has `row_count` rows of `column_count` values. A
// list has one row.
bool transform_check_shape(const TransformCheck *check, size_t index, size_t row_count,
                           size_t column_count);

// Checks that every value of the parameter `index` is in [low, high].
bool transform_check_range(const TransformCheck *check, size_t index, double low, double high);
