// The outcome of a plan: a result, a failed evaluation, or the spec that a pilot chose.
#pragma once

#include "engine/plan.h"
#include "stats/region_search.h"

// One candidate's measurements at one size: an element of `ladder` in JSON.
typedef struct {
    uint64_t points; // per unit
    uint64_t evaluations;
    double mcse;
    double variance_ratio;
    Interval variance_ratio_interval;
} PilotLevel;

typedef struct {
    const char *label; // such as "lattice with tent"
    const Spec *spec;  // ready to post
    double variance_ratio;
    Interval variance_ratio_interval;
    double convergence; // the observed slope of log error against log n; NaN if there is none
    const PilotLevel *levels;
    size_t level_count;
    // Measured times, which are reported apart from the result and affect no decision.
    double nanoseconds; // per evaluation
    double time_ratio;  // the time to reach an equal error, relative to `iid`
} PilotCandidate;

typedef struct {
    const char *output; // the output on which the candidates are compared
    const PilotCandidate *candidates;
    size_t candidate_count;
    const Spec *recommended;
    const char *reason;
} PilotReport;

// One level of a multilevel run. Except for `evaluations`, its numbers are those of the term whose
// finer level it is. A dropped level has the coefficient 0.
typedef struct {
    const char *name;
    double coefficient;
    uint64_t evaluations; // in its own term and the next
    double estimate, mcse;
    double cost_share, variance_share;
} LevelRow;

typedef struct {
    const LevelRow *rows;
    size_t row_count;
    double cost; // of the pilot and the run, in evaluations of the last level
    double difference, difference_mcse; // the mean of the last level minus the one before it
} LevelReport;

typedef struct {
    const PilotReport *pilot;  // if not null, there are no outputs
    const LevelReport *levels; // null unless the method is `multilevel`
    UnitKind unit;
    uint64_t units, evaluations;
    uint64_t attempts; // retries, which `evaluations` does not include
    uint64_t failed_units;
    SearchReport search; // its evaluations are not in `evaluations`
    const char *digest;
    const Estimate *outputs;
    size_t output_count;
    const double *covariance; // of the outputs' estimates, row-major; null above 64 outputs
    const Diagnostic *diagnostics;
    size_t diagnostic_count;
} Result;

// The inputs at a point with more coordinates are not evaluated for a document, since the reference
// evaluator would hold every one of their values.
enum { MAX_REPORTED_DIMENSION = 100000 };

typedef struct {
    Error error; // ERROR_EVALUATION_FAILED, with the line
    uint64_t unit;
    const char *output;
    const NamedArray *inputs;
    size_t input_count;
    bool omits_inputs; // the dimension exceeds MAX_REPORTED_DIMENSION
} FailureReport;

// Exactly one of `result`, `failure` and `chosen` is set.
typedef struct {
    Arena *arena; // owns the outcome and all that it points to
    const Result *result;
    const FailureReport *failure;
    // The run that a tuning plan chose. job_get_next_spec prepares it for planning.
    const Spec *chosen;
    // Only while the outcome is being computed, and may be null. Long work polls it, and returns
    // early once it is true; the outcome is then discarded.
    const atomic_bool *stop;
} Outcome;

// Moves the diagnostics of `result` to an array in `arena` that has room for `extra_count` more,
// and returns it.
Diagnostic *result_reserve_diagnostics(Result *result, size_t extra_count, Arena *arena);

// Returns an outcome with nothing set.
Outcome *outcome_new();

// Frees `outcome`, which may be null.
void outcome_free(Outcome *outcome);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Outcome, outcome_free)

// Returns a copy of `protocol` without its frozen fields, owned by `outcome`.
Spec *outcome_copy_request(Outcome *outcome, const Spec *protocol);
