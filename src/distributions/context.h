// The state of one sampling statement while a distribution builds its nodes: its arguments, the
// conditions on them, and its error.
#pragma once

#include "distributions/descriptor.h"
#include "distributions/node_vector.h"
#include "distributions/saturation.h"

// The arguments `lower=` and `upper=` are stored after the distribution's own.
enum { LOWER_ARGUMENT = MAX_DISTRIBUTION_PARAMETERS, UPPER_ARGUMENT, ARGUMENT_SLOT_COUNT };

typedef struct {
    const char *name; // null if the argument was not given
    const char *text; // of an option
    Shape shape;
    NodeVector values; // has `data` if all are constants
} BoundArgument;

struct SamplingContext {
    Sampler *sampler;
    Graph *graph;
    Arena *scratch; // freed after the statement
    const SamplingStatement *statement;
    size_t row_count, column_count; // of the declared shape; a vector is one row
    const Parameterization *parameterization;
    BoundArgument arguments[ARGUMENT_SLOT_COUNT];
    NodeVector values;   // the result, by rows
    GArray *conditions;  // the random requirements that sampling_guard applies, or null
    uint32_t coordinate; // of the current element, or UNKNOWN_COORDINATE
    bool is_rejected;    // if so, `error` has the reason
    Error *error;
};

// Rejects the statement, unless it is already rejected. The message follows the distribution's
// name. Returns false.
bool sampling_reject(SamplingContext *context, const char *format, ...) G_GNUC_PRINTF(2, 3);

// Rejects the statement if `condition` is constant and false, quoting the value of `subject`. A
// random condition is added to `context->conditions`. `requirement` must be a literal.
void sampling_require(SamplingContext *context, NodeId condition, NodeId subject,
                      const char *requirement);

// As sampling_require, for x > 0.
void sampling_require_positive(SamplingContext *context, NodeId x, const char *requirement);

// As sampling_require, for x >= 0.
void sampling_require_nonnegative(SamplingContext *context, NodeId x, const char *requirement);

// As sampling_require, for x <= bound.
void sampling_require_at_most(SamplingContext *context, NodeId x, double bound,
                              const char *requirement);

// As sampling_require, for every element of the nonempty `vector` being at least 0.
void sampling_require_all_nonnegative(SamplingContext *context, NodeVector *vector,
                                      const char *requirement);

// Returns the number of `context->conditions`.
size_t sampling_count_conditions(const SamplingContext *context);

// Returns `value`, or NaN where one of `context->conditions` is false.
NodeId sampling_guard(const SamplingContext *context, NodeId value);

// Removes all but the first `count` of `context->conditions`.
void sampling_truncate_conditions(SamplingContext *context, size_t count);

// Records that `site.node` can saturate, and returns that node. It fills in the site's origin.
NodeId sampling_mark_saturation(SamplingContext *context, SaturationSite site);
