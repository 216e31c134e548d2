// The interpreter: the backend that runs on the CPU's vector units, with no generated code.
//
// dependencies.c and schedule.c order each region of the graph so that few values are live at once.
// compile.c and the emitters turn that order into the instructions of code.h. executor.c and the
// files behind executor.h run them on many lanes at a time, so that one dispatch serves them all.
#pragma once

#include "backend/backend.h"

extern const Backend interpreter_backend;
