// Compiles the text of a model to a graph. A model is immutable, so threads share it.
#pragma once

#include "base/array.h"
#include "base/error.h"
#include "base/limits.h"
#include "distributions/saturation.h"
#include "ir/coordinates.h"
#include "ir/evaluate.h"

// An external program that a model may call like a function, with one argument per input vector. It
// returns its output vectors, concatenated.
typedef struct {
    const char *name;
    const char *version;
    const char *config;        // JSON text
    const size_t *input_sizes; // null while the simulator has not yet been reached
    size_t input_count;
    size_t output_size;
    bool deterministic;
    const char *last_error; // why it has not been reached, or null
} Simulator;

// Returns whether a model can call a simulator called `name`: it is an identifier that is not
// reserved.
bool model_can_call(const char *name);

// Scalar variables that approximate one another. If there are any, output i is their sum weighted
// by row i of `weights`, and ModelSource.outputs only names the outputs. Without `weights`, there
// is one output, named after the last level, that needs every level: it bounds the cost and the
// simulator calls of any sum.
typedef struct {
    const char *const *names;
    size_t count;
    const double *weights;
} LevelSums;

typedef struct {
    const char *text;
    const NamedArray *params;
    size_t param_count;
    // The names of params that are not folded into the graph, so that one compilation serves any
    // values of them. Their elements, concatenated in this order, are the graph's run-time
    // parameters. It is an ERROR_MODEL if a shape or a loop bound depends on one.
    const char *const *runtime_params;
    size_t runtime_param_count;
    const char *const *outputs; // if there are none, the last expression, named "value"
    size_t output_count;
    LevelSums levels;
    // Scalar variables or elements, such as "v[1]", that are computed whether outputs or not.
    const char *const *controls;
    size_t control_count;
    const Simulator *simulators; // ExecutorCall.simulator indexes these
    size_t simulator_count;
    // The last expression becomes the input of one call, whose results are the `outputs`.
    bool client_evaluates;
} ModelSource;

// The sampling statements of one name that take coordinates.
typedef struct {
    const char *name;
    size_t coordinate_count;
    Shape shape;
    bool elementwise; // it is declared once, and its coordinate i alone determines element i
    uint32_t first_coordinate;
} ModelInput;

typedef struct {
    size_t dimension;
    const ModelInput *inputs;
    size_t input_count;
    const char *const *outputs; // one name per number, such as "v[0]"; ends with null
    size_t output_count;
    // The controls that are not outputs. They follow the outputs in `output_nodes`.
    size_t hidden_count;
    const size_t *control_outputs;  // each control's index in `output_nodes`
    const bool *simulator_used;     // one per simulator of the source
    const Graph *graph;             // as lowered: neither fused nor unrolled
    const NodeId *output_nodes;     // `output_count` + `hidden_count` roots of `graph`
    const CoordinateLayout *layout; // maps a coordinate to its index in `inputs`
    const double *parameters;       // the values that the source gave to the run-time parameters
    size_t parameter_count;
    SaturationSites saturation_sites; // the nodes of `graph` that can saturate
    // Whether its bits are the same on every system. Tables and solvers depend on Rmath, the C
    // library and long double, whose rounding varies.
    bool portable;
    const Smoothness *smoothness; // one per element of `output_nodes`
    // "sha256:..." over the parsed text, the params and the outputs; layout does not affect it.
    const char *problem_hash;
} ModelInfo;

typedef struct Model Model;

// Returns the compiled `source`, or sets `error` and returns null. Keeps no pointer into `source`.
Model *model_compile(const ModelSource *source, const Limits *limits, Error *error);

// Frees `model`, which may be null.
void model_free(Model *model);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Model, model_free)

// Returns the properties of `model`, which owns them.
const ModelInfo *model_get_info(const Model *model);

// Sets `inputs` to the values of the inputs at `point`, owned by `arena`, and returns their count.
// An input that is declared repeatedly has all its values in order, with NaN for the iterations of
// a loop region that are not executed.
size_t model_evaluate_inputs(const Model *model, const double *point, Arena *arena,
                             NamedArray **inputs);

// As model_evaluate_inputs, for the final values of the variables and the outputs.
size_t model_evaluate_variables(const Model *model, const double *point, Arena *arena,
                                NamedArray **variables);

// Returns where the non-finite value of `output` at `point` originated.
FailureOrigin model_trace_failure(const Model *model, const double *point, size_t output);
