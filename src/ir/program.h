// A program: the outputs of a graph after the last stages that all backends share, which are fusion
// and unrolling, with their cost. A program is immutable, so threads share it.
#pragma once

#include "ir/graph.h"

typedef struct Program Program;

// Returns the program that computes the top-level scalar `outputs` of `graph`. It holds a graph of
// its own, so `graph` may be freed or extended afterwards.
Program *program_new(const Graph *graph, const NodeId *outputs, size_t output_count);

// Frees `program`, which may be null.
void program_free(Program *program);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Program, program_free)

// Returns the fused and unrolled graph.
const Graph *program_get_graph(const Program *program);

// Returns the nodes of the outputs in that graph.
const NodeId *program_get_outputs(const Program *program);

// Returns the graph for a backend that compiles to machine code, and sets `outputs` to their nodes
// in it. It has the same bits, and its loops are not unrolled, unless it is very large.
const Graph *program_get_rolled_graph(const Program *program, const NodeId **outputs);

// Returns the number of outputs.
size_t program_count_outputs(const Program *program);

// Returns the estimated time of one evaluation, excluding the generation of its coordinates. It is
// the same on every machine and for every backend.
double program_get_nanoseconds(const Program *program);

// Returns the estimated number of coordinates that one evaluation reads.
size_t program_count_draws(const Program *program);

// Returns the number of simulator calls that one evaluation may make.
size_t program_count_calls(const Program *program);

// Returns the total number of inputs of those calls.
size_t program_count_call_inputs(const Program *program);

// Returns the total number of results of those calls.
size_t program_count_call_results(const Program *program);

// Returns roughly the memory that `program` holds, excluding the tables and constant arrays that it
// shares with the graph from which it was made.
size_t program_get_bytes(const Program *program);

// Returns the greatest relative error of the approximations that `program` uses.
double program_get_table_error(const Program *program);
