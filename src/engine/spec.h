// The spec of a job. Planning fills in every default, which turns the spec into the protocol.
#pragma once

#include "base/arena.h"
#include "engine/transforms/transform.h"
#include "language/model.h"

#define SPEC_FIELDS(X)                                                                             \
    X(FIELD_MODEL, "model")                                                                        \
    X(FIELD_PARAMS, "params")                                                                      \
    X(FIELD_OUTPUTS, "outputs")                                                                    \
    X(FIELD_METHOD, "method")                                                                      \
    X(FIELD_LEVELS, "levels")                                                                      \
    X(FIELD_COSTS, "costs")                                                                        \
    X(FIELD_TERMS, "terms")                                                                        \
    X(FIELD_BUDGET, "budget")                                                                      \
    X(FIELD_MIRROR, "mirror")                                                                      \
    X(FIELD_POINTS, "points")                                                                      \
    X(FIELD_REPLICATES, "replicates")                                                              \
    X(FIELD_DESIGN, "design")                                                                      \
    X(FIELD_RANDOMIZATION, "randomization")                                                        \
    X(FIELD_BASE, "base")                                                                          \
    X(FIELD_GENERATOR, "generator")                                                                \
    X(FIELD_NODES, "nodes")                                                                        \
    X(FIELD_TENT, "tent")                                                                          \
    X(FIELD_DRAWS, "draws")                                                                        \
    X(FIELD_TRANSFORM, "transform")                                                                \
    X(FIELD_SEED, "seed")                                                                          \
    X(FIELD_CONFIDENCE, "confidence")                                                              \
    X(FIELD_ON_FAILURE, "on_failure")                                                              \
    X(FIELD_CONTROLS, "controls")                                                                  \
    X(FIELD_DERIVED, "derived")                                                                    \
    X(FIELD_QUANTILES, "quantiles")                                                                \
    X(FIELD_EXPECTED_SHORTFALL, "expected_shortfall")                                              \
    X(FIELD_GRADIENT, "gradient")                                                                  \
    X(FIELD_SENSITIVITY, "sensitivity")                                                            \
    X(FIELD_TARGET, "target")                                                                      \
    X(FIELD_KEEP, "keep")                                                                          \
    X(FIELD_EVALUATOR, "evaluator")

typedef enum {
#define X(constant, name) constant,
    SPEC_FIELDS(X)
#undef X
        SPEC_FIELD_COUNT
} SpecField;

// The bit of `field` in a set of fields.
#define FIELD_BIT(field) (UINT32_C(1) << (field))
static_assert(SPEC_FIELD_COUNT <= 32);

typedef enum {
    METHOD_IID,
    METHOD_ANTITHETIC,
    METHOD_RQMC,
    METHOD_PILOT,
    METHOD_AUTO,
    METHOD_MULTILEVEL
} Method;
typedef enum { KEEP_UNITS, KEEP_SUMMARIES } KeepPolicy;
typedef enum { EVALUATOR_LOCAL, EVALUATOR_CLIENT, EVALUATOR_SLURM } EvaluatorType;

// The names in JSON, indexed by the constants above. Each list is null-terminated.
extern const char *const spec_field_names[];
extern const char *const method_names[];
extern const char *const keep_names[];
extern const char *const evaluator_names[];
extern const char *const mirror_names[];

typedef struct {
    const char *const *items;
    size_t count;
} NameList;

typedef struct DatasetParam DatasetParam; // see dataset_params.h

typedef struct {
    const char *input;
    Mirror mirror;
} MirrorChoice;

typedef struct {
    uint64_t retries;
    double value; // substituted for a failed evaluation; if NaN, the job fails
} FailurePolicy;

typedef struct {
    const char *output, *control;
    double mean;
    double coefficient; // if NaN, a pilot fits it
} Control;

typedef struct {
    const char *name, *expression;
} Derived;

// Inputs that have one Sobol' index together.
typedef struct {
    const char *name;
    NameList inputs;
} SensitivityGroup;

// The object form of `sensitivity`. It is zero for `true`.
typedef struct {
    const SensitivityGroup *groups;
    size_t group_count;
    bool has_second_order;
} SensitivityOptions;

typedef struct {
    double absolute, relative; // NaN if not given
    NameList outputs;
} Target;

// A term of a multilevel run: `coefficient` times `level`, minus the same product of the term
// before it, on `replicates` nets of `points` points.
typedef struct {
    const char *level;
    double coefficient;
    uint64_t points, replicates;
} LevelTerm;

// The measurements of a multilevel pilot that the result reports. They are zero without one.
typedef struct {
    double cost;                        // in evaluations of the last level
    double difference, difference_mcse; // the mean of the last level minus the one before it
} LevelPilotSummary;

// The fields that a protocol adds to a spec. They are zero until the spec is planned.
typedef struct {
    unsigned stream_version, numerics_version;
    size_t dimension;
    unsigned random_digits;
    const Simulator *simulators; // those that the model calls
    size_t simulator_count;
    // If a pilot chose this protocol: the hash of the pilot's protocol, and its evaluation count.
    const char *chosen_by;
    uint64_t pilot_evaluations;
    unsigned fitting_round; // from 1, if this protocol is a round of fitting_rounds.h
    LevelPilotSummary level_pilot;
} FrozenFields;

typedef struct {
    Arena *arena;   // owns the spec and all that it points to
    uint32_t given; // one bit per SpecField; in a protocol, every field that applies

    const char *model;
    const NamedArray *params;
    size_t param_count;
    DatasetParam *dataset_params; // those that come from datasets; both lists are then sorted
    size_t dataset_param_count;
    NameList outputs;
    Method method;
    NameList levels;
    const double *costs;
    size_t cost_count;
    const LevelTerm *terms;
    size_t term_count;
    const double *level_weights; // not a field: see LevelSums. Only a method's variants have it.
    uint64_t budget;
    const MirrorChoice *mirrors;
    size_t mirror_count;
    uint64_t points, replicates;
    const char *design, *randomization;
    uint64_t base;
    const uint64_t *generator;
    size_t generator_length;
    Array nodes, draws; // as given; planning interprets a flat list as one column or one row
    bool tent;
    Transform transform;
    uint64_t seed;
    double confidence;
    FailurePolicy on_failure;
    const Control *controls;
    size_t control_count;
    const Derived *derived;
    size_t derived_count;
    const double *quantiles;
    size_t quantile_count;
    const double *shortfalls; // the probabilities of `expected_shortfall`
    size_t shortfall_count;
    NameList gradient; // of params
    bool sensitivity;
    SensitivityOptions sensitivity_options;
    Target target;
    KeepPolicy keep;
    EvaluatorType evaluator;
    FrozenFields frozen;
    // Not a field: that of this model and transform, if a pilot has made it. Planning clears it.
    const struct Compilation *compilation;

    // Labels, which are not part of the protocol.
    const char *name;
    NameList tags;
} Spec;

// Returns a spec with no field given.
Spec *spec_new();

// Returns a deep copy of `spec`, with its own arena.
Spec *spec_copy(const Spec *spec);

// Frees `spec`, which may be null, and its arena.
void spec_free(Spec *spec);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Spec, spec_free)

// Returns a copy of `simulator` whose strings and sizes are owned by `arena`.
Simulator simulator_copy(Arena *arena, Simulator simulator);

// Returns whether `field` is given.
static inline bool spec_has_field(const Spec *spec, SpecField field) {
    return spec->given & FIELD_BIT(field);
}

// Marks `field` as given. The caller sets its value.
static inline void spec_mark_given(Spec *spec, SpecField field) {
    spec->given |= FIELD_BIT(field);
}

// Marks `field` as absent. The caller clears its value.
static inline void spec_mark_absent(Spec *spec, SpecField field) {
    spec->given &= ~FIELD_BIT(field);
}
