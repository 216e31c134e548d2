// Estimand's engine as a C library: it estimates a model's mean, with a confidence interval.
// Build with `pkg-config --cflags --libs estimand`.
//
// Every function copies its arguments, and every `free` accepts NULL. A job is validated when it
// is run, so errors are reported in the result. The library prints nothing, and aborts if memory
// runs out. Names and defaults are those of a job spec, and so are the results, bit for bit.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

// Returns the library's release, such as "0.1.0".
const char *estimand_version(void);

// Worker threads. Any number of threads may run jobs on one engine at once.
typedef struct EstimandEngine EstimandEngine;

// Starts `workers` threads or, if that is 0, one for each CPU that this process may use.
EstimandEngine *estimand_engine_new(unsigned workers);
// Frees `engine`, on which no job may be running.
void estimand_engine_free(EstimandEngine *engine);

// What to estimate, and how. Running a job does not change it.
typedef struct EstimandJob EstimandJob;

// Returns a job with the program `model`, and no method.
EstimandJob *estimand_job_new(const char *model);
// Frees `job`. Its results remain valid.
void estimand_job_free(EstimandJob *job);

// These set the param `name`, and replace any earlier value of it. A matrix is row-major.
void estimand_job_set_scalar(EstimandJob *job, const char *name, double value);
void estimand_job_set_vector(EstimandJob *job, const char *name, const double *values,
                             size_t length);
void estimand_job_set_matrix(EstimandJob *job, const char *name, const double *values, size_t rows,
                             size_t columns);

// Adds the model's variable `name` to the outputs. With none, the last expression is estimated, as
// "value".
void estimand_job_add_output(EstimandJob *job, const char *name);

// These set the method, which a job must have, and replace any earlier one. `budget` is a number of
// evaluations.
void estimand_job_use_iid(EstimandJob *job, uint64_t budget);
void estimand_job_use_antithetic(EstimandJob *job, uint64_t budget);
// `design` and `randomization` may be NULL, for Sobol' points under nested scrambling.
void estimand_job_use_rqmc(EstimandJob *job, uint64_t points, uint64_t replicates,
                           const char *design, const char *randomization, bool tent);
// A pilot chooses the method and the size that give an interval of this half-width.
void estimand_job_use_auto(EstimandJob *job, uint64_t budget, double half_width, bool relative);

// Sets the seed. Without one, each run draws its own.
void estimand_job_set_seed(EstimandJob *job, uint64_t seed);
// Sets the level of the intervals, which is 0.95 by default.
void estimand_job_set_confidence(EstimandJob *job, double confidence);

typedef struct EstimandResult EstimandResult;

// Runs `job`, and blocks until it ends. Never returns NULL. The caller owns the result.
EstimandResult *estimand_run(EstimandEngine *engine, const EstimandJob *job);
// Frees `result`, and with it every string that was returned from it.
void estimand_result_free(EstimandResult *result);

// These return the message and the code, such as "odd_budget", of a rejected or failed job, and
// otherwise NULL. Such a result has no outputs.
const char *estimand_result_error(const EstimandResult *result);
const char *estimand_result_error_code(const EstimandResult *result);

// These return the seed that repeats the run, its evaluations (a pilot's excluded), and a digest of
// every unit's bits.
uint64_t estimand_result_seed(const EstimandResult *result);
uint64_t estimand_result_evaluations(const EstimandResult *result);
const char *estimand_result_digest(const EstimandResult *result);

typedef enum {
    ESTIMAND_ESTIMATE,
    ESTIMAND_MCSE,
    ESTIMAND_INTERVAL_LOW,
    ESTIMAND_INTERVAL_HIGH,
    ESTIMAND_SD,
    ESTIMAND_VARIANCE_RATIO,
} EstimandFigure;

// These describe the outputs. A statistic that cannot be computed is NaN, as are the ends of a
// withheld interval; the diagnostics give the reason. For an index out of range, a string is NULL
// and a statistic is NaN.
size_t estimand_result_output_count(const EstimandResult *result);
const char *estimand_result_output_name(const EstimandResult *result, size_t output);
double estimand_result_figure(const EstimandResult *result, size_t output, EstimandFigure figure);

// These describe the diagnostics. For an index out of range, a string is NULL.
size_t estimand_result_diagnostic_count(const EstimandResult *result);
const char *estimand_result_diagnostic_code(const EstimandResult *result, size_t diagnostic);
const char *estimand_result_diagnostic_message(const EstimandResult *result, size_t diagnostic);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
