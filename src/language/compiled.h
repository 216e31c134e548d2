// The members of a compiled model, for this directory only.
#pragma once

#include "ir/regions.h"
#include "language/model.h"
#include "language/syntax/ast.h"

// An input, a variable or an output.
typedef struct {
    const char *name;
    Shape shape;
    const NodeId *nodes; // scalars and arrays whose elements, concatenated, are the value by rows
    size_t node_count;
} NamedValue;

typedef struct {
    NamedValue *items;
    size_t count;
} NamedValues;

// A node that finds the position of a value among the knots of a table.
typedef struct {
    NodeId node;
    bool is_continuous; // it serves an interpolation that has no jump
} KnotLookup;

// The model and everything that it points to are owned by the graph's arena.
struct Model {
    ModelInfo info;
    Graph *graph;

    NamedValues inputs, variables;
    NamedValues outputs; // their nodes are consecutive in `output_nodes`
    NodeId *output_nodes;
    NodeList lowered_outputs; // `output_nodes` before model_extend_outputs; empty without that call
    const KnotLookup *knot_lookups;
    size_t knot_lookup_count;
};

// Returns the hash of the parsed `script`, the params of `source` and the outputs of `model`, as
// "sha256:" and hexadecimal digits. It is owned by `arena`.
char *compute_problem_hash(const Script *script, const ModelSource *source, const Model *model,
                           Arena *arena);
