// Generates the code of a Function from its FunctionForm, and copies its table.
#pragma once

#include "backend/opencl/source/writer.h"

// Returns the n for which `function_n(data, a, b, c)` computes `function`, and defines that on the
// first call. A function without a form makes the program unsupported.
unsigned function_source_define(SourceWriter *writer, const Function *function);
