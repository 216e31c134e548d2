// The score form of a graph, in which jumps are located. Its coordinate nodes stand for the normal
// scores of the model's coordinates, so that they are unbounded and any line through them has a
// standard normal density. Further coordinate nodes are placeholders for values that differ between
// lanes. Such a graph is a template: it is differentiated, and then instantiated at some scores.
#pragma once

#include <glib.h>

#include "ir/graph.h"

// The placeholders, numbered from the model's dimension.
enum { PLACEHOLDER_INSTANCE, PLACEHOLDER_SIDE, PLACEHOLDER_COUNT };

// Appends the score form of `roots` to `graph`, and replaces them by it. It has no requirements,
// and its comparisons have simple margins: |x| < b becomes two comparisons, and a choice between
// the operands of its own condition becomes min or max. For each node in the set `marked`, adds its
// replacement to that set.
void score_form_convert(Graph *graph, NodeId *roots, size_t root_count, GHashTable *marked);

// The values of a template's coordinates: score i is scores[i] + distance * direction[i].
typedef struct {
    uint32_t dimension;
    NodeId scores;
    NodeId direction, distance; // both NAN_NODE for the scores themselves
    NodeId placeholders[PLACEHOLDER_COUNT];
} TemplateArguments;

// Appends a copy of the template `roots` at `arguments` to `graph`, inside any open loops, and
// writes it to `values`.
void score_form_instantiate(Graph *graph, const NodeId *roots, size_t root_count,
                            const TemplateArguments *arguments, NodeId *values);
