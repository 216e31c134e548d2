// The model's inputs: the coordinates that each sampling statement takes, and a log of the values
// that it gives, from which the inputs at a point are shown.
#pragma once

#include "language/lowering/value.h"

// One execution of a sampling statement, or all its executions in one loop region.
typedef struct {
    Symbol *symbol;
    Value *value; // a reference
    uint32_t first_coordinate, coordinate_count;
    bool is_elementwise; // coordinate i alone determines element i
} InputDraw;

// The state of the inputs at one point of the lowering.
typedef struct {
    size_t draw_count, sampled_name_count;
    uint32_t dimension;
} InputsMark;

// Returns the current state of the inputs.
InputsMark inputs_get_mark(const Compiler *compiler);

// Discards the draws and coordinates since `mark`.
void inputs_roll_back(Compiler *compiler, InputsMark mark);

// Assigns the next coordinates to an input of `shape`, and sets the members of `draw` that describe
// them. Fails beyond the limit on the dimension.
bool inputs_take_coordinates(Compiler *compiler, Shape shape, InputDraw *draw);

// Appends `draw` to the log, and adds a reference to its value.
void inputs_record_draw(Compiler *compiler, InputDraw draw);

// Repeats the coordinates since `mark`, those of one iteration, for all iterations of the open
// `loop`. Replaces the draws since `mark` by one per name, whose value is an array that the loop
// carries: inputs_finish_loop must follow the end of the loop. Fails beyond the limit on the
// dimension.
bool inputs_repeat_in_loop(Compiler *compiler, InputsMark mark, LoopId loop);

// Replaces the carried arrays of the draws since `mark` by their final values.
void inputs_finish_loop(Compiler *compiler, InputsMark mark);

// The draws of one name.
typedef struct {
    GPtrArray *draws; // of InputDraw, in order
    InputDraw total;  // its `value` is null
    size_t element_count;
} InputGroup;

// Returns the InputGroup of each name in the log from `first_draw` on, in the order of first
// occurrence. The caller owns the array, which is valid until the log changes.
GArray *inputs_group_draws(Compiler *compiler, size_t first_draw);
