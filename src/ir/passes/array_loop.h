// Builds a loop that updates an array one element at a time.
#pragma once

#include "ir/algebra.h"

typedef struct {
    LoopId loop;
    NodeId counter;
    NodeId array; // at the start of an iteration
} ArrayLoop;

// Returns an array of `length` zeros, or the scalar 0 if `length` is 0.
static inline NodeId make_zeros(Graph *graph, size_t length) {
    NodeId zero = make_constant(graph, 0);
    return length ? graph_make_filled_array(graph, zero, length) : zero;
}

// Opens a loop of `trip_count` iterations that carries the array `initial`.
static inline ArrayLoop array_loop_begin(Graph *graph, NodeId initial, uint32_t trip_count) {
    LoopId loop = graph_begin_loop(graph, trip_count);
    NodeId array = graph_make_carried(graph, loop, initial);
    return (ArrayLoop){loop, graph_get_loop(graph, loop)->counter, array};
}

// Ends `loop`, whose iteration turns its array into `next`, and returns the final array.
static inline NodeId array_loop_end(Graph *graph, ArrayLoop loop, NodeId next) {
    graph_set_next(graph, loop.array, next);
    graph_end_loop(graph, loop.loop, make_constant(graph, 1), make_constant(graph, 0));
    return graph_make_final(graph, loop.array);
}

// Returns `array` with element `index` set to `value`.
static inline NodeId make_store(Graph *graph, NodeId array, NodeId index, NodeId value) {
    return graph_make_write(graph, array, index, value, make_constant(graph, 1));
}
