// Lowers the expression of a derived value. Private to formula.c.
#pragma once

#include "language/model.h"

// Returns the graph of the smooth scalar expression `text`, which the caller frees, and writes its
// `root`. The graph has no loops, and run-time parameter k is the mean of output k of `model`.
Graph *formula_lower(const char *text, const Model *model, const ModelSource *source,
                     const Limits *limits, NodeId *root, Error *error);
