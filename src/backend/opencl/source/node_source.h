// Generates the code of single nodes.
#pragma once

#include "backend/opencl/source/writer.h"

// Writes the code of node `id`, which is not a loop, a carried value or a counter. A draw must have
// its slot.
void node_source_write(SourceWriter *writer, NodeId id);

// Returns whether the draw `id` reads a normal quantile from the tile, and not a uniform.
bool node_source_draws_normal(const SourceWriter *writer, NodeId id);

// Appends to `text` the definitions of the elementary functions that `summary` lists.
void node_source_define_operations(const SourceSummary *summary, GString *text);
