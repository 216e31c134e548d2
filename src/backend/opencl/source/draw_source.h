// Generates the steps that fill the tile's slots with the coordinates that the program draws.
#pragma once

#include "backend/opencl/source/writer.h"

// Returns whether region `loop`, or a loop inside it, draws a coordinate.
bool draw_source_has_draws(const SourceWriter *writer, LoopId loop);

// Fills the tile for the draws at the start of `nodes`, a suffix of a region's order: as many as
// fit, up to the first loop that draws. Closes the open segment.
void draw_source_fill_next(SourceWriter *writer, NodeList nodes);

// Returns how many iterations of `loop` one fill serves, or 0 if its body must fill the tile.
uint32_t draw_source_count_batched_iterations(const SourceWriter *writer, LoopId loop);

// Fills the tile for `iteration_count` iterations of `loop`, from the variable first<loop>.
void draw_source_fill_iterations(SourceWriter *writer, LoopId loop, uint32_t iteration_count);

// Writes the code of the uniform nodes of region `loop`, after its counter.
void draw_source_write_uniform_nodes(SourceWriter *writer, LoopId loop);
