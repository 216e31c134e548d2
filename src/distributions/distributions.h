// The distributions that a sampling statement can name. Each builds the nodes that transform
// coordinates of the unit cube into input values.
#pragma once

#include "base/error.h"
#include "ir/graph.h"

typedef struct Distribution Distribution;

// Returns the distribution called `name`, or null.
const Distribution *distribution_find(const char *name);

// Returns the null-terminated list of all distribution names.
const char *const *distribution_get_names();

// Returns whether `distribution` takes whole arrays as arguments, instead of broadcasting them.
bool distribution_is_joint(const Distribution *distribution);

// An argument is a string, or numbers of the shape `value.shape`. The numbers are stored by rows in
// at least one of `value.items`, `data` and `array`.
typedef struct {
    const char *name;   // null if the argument is positional
    const char *text;   // a string literal, or null
    Tensor value;       // scalar nodes
    const double *data; // constants
    NodeId array;       // an array node, or NAN_NODE
} DistributionArgument;

// The state that the sampling statements of one model share: tables and saturation sites.
typedef struct Sampler Sampler;

// Returns a sampler that builds nodes in `graph`, whose arena owns it and its tables. Tables are
// charged to the graph's node limit, at least one node per 64 bytes.
Sampler *sampler_new(Graph *graph);

typedef struct {
    const Distribution *distribution;
    const DistributionArgument *arguments; // without `u=`
    size_t argument_count;
    Tensor uniforms; // the declared shape, with one probability for each element
    bool from_cube;  // false for `u=`, whose values may be anything

    // For sampler_sample_array, these replace `uniforms.items`. Element i has the coordinate
    // first_coordinate + coordinate_offset + i or, for `u=`, element i of `uniform_array`.
    bool is_array;
    uint32_t first_coordinate;
    NodeId coordinate_offset; // a uniform node, or NAN_NODE for 0
    NodeId uniform_array;
} SamplingStatement;

// Writes one scalar node per element of `statement` to `values`, by rows. Invalid constant
// parameters are an ERROR_MODEL, to which the caller adds the source location; invalid random ones
// make the value NaN. It keeps no pointer into `statement`.
bool sampler_sample(Sampler *sampler, const SamplingStatement *statement, NodeId *values,
                    Error *error);

// As sampler_sample, for a `statement` with `is_array` set. It builds loops, and writes one array
// node to `array`.
bool sampler_sample_array(Sampler *sampler, const SamplingStatement *statement, NodeId *array,
                          Error *error);
