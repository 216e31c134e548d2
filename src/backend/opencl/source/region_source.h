// Generates the code of regions and loops.
#pragma once

#include "backend/opencl/source/writer.h"

// Writes the code of the nodes of region `loop`. It may leave a segment open.
void region_source_write(SourceWriter *writer, LoopId loop);
