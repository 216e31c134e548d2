// Generates the code of array nodes, and decides where each array is stored.
#pragma once

#include "backend/opencl/source/writer.h"

// Returns the two arguments that describe the array at `location`: its address and its stride.
const char *array_source_describe(SourceWriter *writer, ArrayLocation location);

// Writes the code that copies `length` elements from `source` to `target`, which is in the scratch.
void array_source_copy(SourceWriter *writer, ArrayLocation target, ArrayLocation source,
                       size_t length);

// Returns a location in the scratch with the elements of `array`, which the node of region `loop`
// that is being written may overwrite. It is a copy, unless that node is the array's last reader.
ArrayLocation array_source_acquire(SourceWriter *writer, NodeId array, LoopId loop);

// Writes the code of the array node `id`, which is neither carried nor a loop's result.
void array_source_write_node(SourceWriter *writer, NodeId id);

// Returns the expression of the NODE_READ or NODE_SEARCH `id`.
const char *array_source_get_lookup(SourceWriter *writer, NodeId id);
