// The configuration of an estimator: everything that the statistics know about a run before it
// starts. Formulas appear only as callbacks, so this layer does not depend on how models are
// represented or evaluated.
#pragma once

#include "stats/estimate.h"

enum {
    MAX_COVARIANCE_OUTPUTS = 64, // with more outputs, derived included, no covariance is reported
    MAX_QUANTILE_COUNT = 16384,  // outputs times probabilities
};

// The regularity that an output is known to have as a function on the unit cube, strongest first.
typedef enum { REGULARITY_SMOOTH, REGULARITY_KINKS, REGULARITY_JUMPS } Regularity;

// In each row, `output` becomes output - coefficient * (control - mean). An output that is used as
// a control must not have controls of its own.
typedef struct {
    size_t output, control;
    double mean;
    double coefficient; // NaN in the pilot that fits it, where no adjustment is applied
} ControlVariate;

// A smooth function of the means of some outputs. In both callbacks, `means` and `gradient` have
// `argument_count` elements, and `hessian` is a square matrix of that order.
typedef struct {
    const char *name;
    const size_t *arguments; // output indexes, in increasing order
    size_t argument_count;
    // The subexpressions that must be non-zero for the function to be smooth, such as denominators.
    size_t singularity_count;
    const void *context;
    // Returns the function's value, and writes its first and second derivatives.
    double (*evaluate)(const void *context, const double *means, double *gradient, double *hessian);
    // Returns the value of singularity `index`, and writes its first derivatives.
    double (*evaluate_singularity)(const void *context, size_t index, const double *means,
                                   double *gradient);
} DerivedOutput;

// Two elements of EstimatorConfig.sensitivity_inputs, whose second-order index is estimated.
typedef struct {
    uint32_t first, second;
} InputPair;

// A weighted run of nets, in which each output f of the model becomes c + w (f - c), for the weight
// w of the point. Hidden outputs follow all of the model's: sqrt(w) (f - c) for each reported
// output, then f for each, and then w.
typedef struct {
    size_t model_output_count, reported_count;
    const double *centers;         // c, for each of the model's outputs
    double unresolved_probability; // the model's inputs cannot resolve a less probable event
} Weighting;

// Returns the number of hidden outputs that a Weighting adds.
static inline size_t weighting_count_outputs(size_t reported_count) {
    return 2 * reported_count + 1;
}

// Fields that do not apply are zero. The configuration owns none of the arrays.
typedef struct {
    UnitKind unit;
    uint64_t units;
    uint64_t points; // per net
    double confidence;

    const Regularity *regularity; // per output; if null, every output is assumed to be smooth
    const char *const *outputs;
    size_t output_count;
    size_t hidden_count; // the number of trailing outputs that are only controls or derivatives
    const bool *exact;   // per output: whether all units are provably equal; may be null
    double table_error;  // the relative error of interpolated quantile functions and of weights

    const Weighting *weighting; // null unless the run is weighted

    bool caller_draws;
    bool linear_scramble;
    bool has_clustered_rows; // consecutive rows of a net may cover only part of the cube
    bool pilot;              // only variances and control coefficients are needed: no histograms

    const ControlVariate *controls;
    size_t control_count;
    const DerivedOutput *derived;
    size_t derived_count;
    // The probabilities at which the distribution is resolved. The last `shortfall_count` of them
    // are those of expected shortfalls, and the others those of reported quantiles.
    const double *quantiles;
    size_t quantile_count, shortfall_count;
    // The sets of inputs that have Sobol' indices; not supported for antithetic pairs. The last
    // `input_pair_count` sets have no name: they are the unions of `input_pairs`.
    const char *const *sensitivity_inputs;
    size_t sensitivity_count;
    const InputPair *input_pairs;
    size_t input_pair_count;
    // The last hidden outputs are derivatives: `gradient_count` for each reported output in turn.
    const char *const *gradient_params;
    size_t gradient_count;
} EstimatorConfig;

// Returns the number of outputs that the model has, which excludes those of a Weighting.
static inline size_t estimator_count_model_outputs(const EstimatorConfig *config) {
    return config->weighting ? config->weighting->model_output_count : config->output_count;
}

// Returns the hidden output of a weighted run that is sqrt(w) (f - c), for the reported `output`.
static inline size_t estimator_get_deviation_output(const EstimatorConfig *config, size_t output) {
    return config->weighting->model_output_count + output;
}

// Returns the output that has the model's own value of the reported `output`, with no weight.
static inline size_t estimator_get_unweighted_output(const EstimatorConfig *config, size_t output) {
    const Weighting *weighting = config->weighting;
    return weighting ? weighting->model_output_count + weighting->reported_count + output : output;
}

// Returns the hidden output of a weighted run that is its weight.
static inline size_t estimator_get_weight_output(const EstimatorConfig *config) {
    return config->output_count - 1;
}

// Returns the number of rows in one unit. A row is a sample, a pair, or one point of a net.
static inline uint64_t estimator_count_unit_rows(const EstimatorConfig *config) {
    return config->unit == UNIT_NET ? config->points : 1;
}

// Returns the number of members, that is evaluations, in one row. A pair has two. For sensitivity,
// member 0 is f(A), which determines the unit's value; member 1 is f(B); and member 2 + i is f at A
// with the set of inputs i taken from B.
static inline size_t estimator_count_members(const EstimatorConfig *config) {
    if (config->sensitivity_count)
        return 2 + config->sensitivity_count;
    return config->unit == UNIT_PAIR ? 2 : 1;
}
