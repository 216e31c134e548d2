// The result types of one output. A value that cannot be computed is NaN.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef enum { UNIT_SAMPLE, UNIT_PAIR, UNIT_NET } UnitKind;

// A confidence interval or a range. Both ends are NaN if the interval is withheld.
typedef struct {
    double low, high;
} Interval;

// A quantile, or the expected shortfall beyond it.
typedef struct {
    double p, estimate;
    Interval interval;
} QuantileEstimate;

// The derivative of an output's mean by one param.
typedef struct {
    const char *param;
    double estimate, mcse;
    Interval interval;
} DerivativeEstimate;

typedef struct {
    const char *input;
    double first, total;
    Interval first_interval, total_interval;
} SensitivityEstimate;

// A second-order Sobol' index: the fraction of the variance that is due to an interaction alone.
typedef struct {
    const char *inputs[2];
    double estimate;
    Interval interval;
} InteractionEstimate;

// Equal-width bins from `low` to `high`, over a bounded sample of the evaluations.
typedef struct {
    double low, high;
    const uint64_t *counts;
    size_t bin_count; // 0 if there is no histogram
    uint64_t below, above;
} Histogram;

typedef struct {
    const char *name;
    double estimate, mcse;
    Interval interval;
    uint64_t df;
    bool exact;
    double sd;
    double variance_ratio;
    double correlation; // between the two members of a pair
    bool derived;
    double bias; // second-order bias of a derived output
    Histogram histogram;
    const QuantileEstimate *quantiles;
    size_t quantile_count;
    const SensitivityEstimate *sensitivity;
    size_t sensitivity_count;
    const InteractionEstimate *interactions;
    size_t interaction_count;
    const QuantileEstimate *shortfalls;
    size_t shortfall_count;
    const DerivativeEstimate *gradient;
    size_t gradient_count;
} Estimate;

typedef struct {
    const char *code;
    const char *output; // null if the diagnostic applies to the whole job
    const char *message;
} Diagnostic;
