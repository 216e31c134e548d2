// Lowers a model's outputs and controls, after its statements.
#pragma once

#include "language/compiled.h"
#include "language/lowering/compiler.h"

// Sets `model->outputs`, and the members of `model->info` that describe the outputs and controls.
bool lower_outputs(Compiler *compiler, Model *model);
