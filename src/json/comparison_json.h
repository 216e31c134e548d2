// The input and the output of a comparison: the estimates in a stored result, and the reply.
#pragma once

#include "engine/comparison/comparison.h"

// Sets the `outputs` of `run`, which `arena` owns, from the text of a result, and its `confidence`
// from the text of its protocol. A result without outputs gives none.
bool compared_run_from_json(ComparedRun *run, const char *protocol_json, const char *result_json,
                            Arena *arena, Error *error);

// Appends the reply of the compare route to `out`.
void comparison_to_json(GString *out, const Comparison *comparison);
