// Generates the code of NODE_DOT. A few short products are written out term by term. Those of a
// large matrix, such as a rotation, would take too long to compile, so they call multiply_matrix
// on an array of their terms.
#pragma once

#include "backend/opencl/source/writer.h"

// Chooses the products that use multiply_matrix, and allocates their terms. Call it before writing
// any node.
void matrix_source_plan(SourceWriter *writer);

// Writes any code that the NODE_DOT `id` needs, and returns its expression.
const char *matrix_source_get_product(SourceWriter *writer, NodeId id);
