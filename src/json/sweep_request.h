// The body of a request for a sweep: a spec, and a `grid` or `rows` of params.
#pragma once

#include "engine/spec.h"

enum { MAX_SWEEP_POINT_COUNT = 100000, MAX_SWEPT_PARAM_COUNT = 100 };

// Its text is owned by the arena that it was read into.
typedef struct {
    const char *spec;     // JSON: an object, whose `seed` is omitted if it is null
    const char *field;    // "grid" or "rows"
    NameList param_names; // those that are swept
    // The points are the product of the axes, and the last axis varies fastest. Each value on an
    // axis is the members of a JSON object of params.
    const NameList *axes;
    size_t axis_count;
    uint64_t point_count;
    NameList dataset_ids; // those that the swept values refer to, each once
} SweepRequest;

// Parses the `length` bytes of `text` into `request`. It checks the points, but not the spec.
bool sweep_request_from_json(const char *text, size_t length, Arena *arena, SweepRequest *request,
                             Error *error);

// Returns the swept params of the first point of `request` as a JSON object, owned by `arena`.
const char *sweep_request_get_first_params(const SweepRequest *request, Arena *arena);

// Returns the spec of one point, which the caller owns: the JSON `spec` with the JSON object
// `params` in place of its params of those names.
Spec *sweep_point_from_json(const char *spec, const char *params, Error *error);
