// The kernels of the interpreter. The main one runs a sequence of operations on a tile of lanes
// that stays in vector registers, the accumulator. A chain of operations then accesses memory only
// for its other operands, as compiled code would. The others access arrays and lane masks.
//
// Every `count` is a number of lanes: a multiple of MAX_VECTOR_LANES, and at most 2 * BLOCK_POINTS.
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#include "numerics/operations.h"

// Where an operand is. A slot has a value for each lane, and a register one for all.
typedef enum { IN_NONE, IN_ACCUMULATOR, IN_SLOT, IN_REGISTER, LOCATION_COUNT } OperandLocation;

// The sets of operand locations that an operation can have, each passed to TILE_FORM. Commutative
// operands are swapped to fit.
// clang-format off
#define UNARY_FORMS(op) TILE_FORM(op, ACCUMULATOR, NONE, NONE)
#define COMMUTATIVE_FORMS(op)                                                                      \
    TILE_FORM(op, ACCUMULATOR, ACCUMULATOR, NONE)                                                  \
    TILE_FORM(op, SLOT, ACCUMULATOR, NONE)        TILE_FORM(op, REGISTER, ACCUMULATOR, NONE)
#define ORDERED_FORMS(op)                                                                          \
    COMMUTATIVE_FORMS(op)                                                                          \
    TILE_FORM(op, ACCUMULATOR, SLOT, NONE)        TILE_FORM(op, ACCUMULATOR, REGISTER, NONE)
#define FUSED_FORMS(op)                                                                            \
    TILE_FORM(op, ACCUMULATOR, ACCUMULATOR, SLOT) TILE_FORM(op, ACCUMULATOR, ACCUMULATOR, REGISTER)\
    TILE_FORM(op, SLOT, ACCUMULATOR, SLOT)        TILE_FORM(op, SLOT, ACCUMULATOR, REGISTER)       \
    TILE_FORM(op, REGISTER, ACCUMULATOR, SLOT)    TILE_FORM(op, REGISTER, ACCUMULATOR, REGISTER)   \
    TILE_FORM(op, SLOT, SLOT, ACCUMULATOR)        TILE_FORM(op, REGISTER, SLOT, ACCUMULATOR)
#define WHERE_FORMS(op)                                                                            \
    TILE_FORM(op, ACCUMULATOR, SLOT, SLOT)        TILE_FORM(op, ACCUMULATOR, SLOT, REGISTER)       \
    TILE_FORM(op, ACCUMULATOR, REGISTER, SLOT)    TILE_FORM(op, ACCUMULATOR, REGISTER, REGISTER)   \
    TILE_FORM(op, SLOT, ACCUMULATOR, SLOT)        TILE_FORM(op, SLOT, SLOT, ACCUMULATOR)

// The operations that the tile kernel computes, with their forms. The result is in the accumulator.
#define TILE_OPERATIONS(X)                                                                         \
    X(OP_NEGATE, UNARY)       X(OP_ABS, UNARY)             X(OP_SIGN, UNARY)                       \
    X(OP_FLOOR, UNARY)        X(OP_CEIL, UNARY)            X(OP_ROUND, UNARY)                      \
    X(OP_SQRT, UNARY)         X(OP_EXP, UNARY)             X(OP_LOG, UNARY)                        \
    X(OP_SIN, UNARY)          X(OP_COS, UNARY)                                                     \
    X(OP_ADD, COMMUTATIVE)    X(OP_MULTIPLY, COMMUTATIVE)  X(OP_CHAIN, COMMUTATIVE)                \
    X(OP_EQUAL, COMMUTATIVE)  X(OP_NOT_EQUAL, COMMUTATIVE)                                         \
    X(OP_SUBTRACT, ORDERED)   X(OP_DIVIDE, ORDERED)        X(OP_REQUIRE, ORDERED)                  \
    X(OP_LESS, ORDERED)       X(OP_LESS_EQUAL, ORDERED)                                            \
    X(OP_MIN, ORDERED)        X(OP_MAX, ORDERED)                                                   \
    X(OP_FMA, FUSED)          X(OP_FMS, FUSED)             X(OP_FNMA, FUSED)                       \
    X(OP_WHERE, WHERE)
// clang-format on

// Expands TILE_FORM(operation, a, b, c), which the user defines, for every instruction that
// computes.
#define TILE_FORMS TILE_OPERATIONS(TILE_FORMS_OF)
#define TILE_FORMS_OF(operation, forms) forms##_FORMS(operation)
#define TILE_OPCODE(operation, a, b, c) TILE_##operation##_##a##_##b##_##c

typedef enum {
    TILE_END,
    TILE_LOAD,
    TILE_LOAD_REGISTER,
    TILE_STORE,
    TILE_DOTS, // from slots to slots; it leaves nothing in the accumulator
#define TILE_FORM(operation, a, b, c) TILE_OPCODE(operation, a, b, c),
    TILE_FORMS
#undef TILE_FORM
} TileOpcode;

// A value that is local to one run of instructions needs storage for one tile only. Every tile then
// uses the start of its slot, which stays in the L1 cache.
typedef struct {
    uint32_t index;
    uint32_t lane_mask; // all ones, or 0 for such a value
} TileSlot;

enum {
    MAX_DOT_ROWS = 6,
    SMALL_TILE_LANES = 32, // a count that is a multiple of this is efficient
};

// Rows of a matrix product, which share their loads. Row r has the first lengths[r] terms, and no
// row is shorter than the one before. A row of length 0 is absent.
typedef struct {
    const TileSlot *terms;
    const double *weights[MAX_DOT_ROWS];
    uint32_t lengths[MAX_DOT_ROWS];
    TileSlot results[MAX_DOT_ROWS];
} TileDots;

typedef union {
    TileSlot slot;
    uint32_t register_index;
    const TileDots *dots;
} TileOperand;

typedef struct {
    uint32_t opcode;         // a TileOpcode
    TileOperand operands[2]; // those that are not the accumulator, in order
} TileInstruction;

// Element i of lane k is elements[i * stride + k] or, if `stride` is 0, elements[i].
typedef struct {
    const double *elements;
    size_t length, stride;
} ArrayView;

// An index over sorted constant `elements`. The bucket of x is (x - origin) * scale, clamped to
// [0, bucket_count - 1] and truncated. Every element before first_candidates[bucket] is less than
// x, and every one from `window_length` further on is greater.
typedef struct {
    const double *elements;
    double origin, scale;
    uint32_t bucket_count, window_length;
    const uint32_t *first_candidates;
} SearchTable;

// The lanes that a condition selected.
typedef struct {
    size_t count;
    bool has_nan; // whether the condition of one of them is NaN
} LaneSelection;

// A result may be written over a scalar input.
typedef struct TileKernels {
    // Runs `code` up to its TILE_END. Slot s is at slots + s * stride.
    void (*run)(const TileInstruction *code, double *slots, size_t stride, const double *registers,
                size_t count);

    // Sets every lane of `target` to `value`.
    void (*fill)(double *target, double value, size_t count);
    // Copies `source` to `target` where `mask` is 1.
    void (*blend)(const double *source, const double *mask, size_t count, double *target);
    // Writes the lanes where `active` is 1 and `condition` is not 0 to `lanes`, which has capacity
    // for `count` + MAX_VECTOR_LANES.
    LaneSelection (*list_lanes)(const double *active, const double *condition, size_t count,
                                uint16_t *lanes);
    // Moves the `values` where `active` is 1 to the start, in order. The others are unspecified.
    void (*compress)(double *values, const double *active, size_t count);
    // Sets `active` to 1 where `outer_active` is 1 and `guard` is not 0, and to 0 elsewhere.
    LaneSelection (*restrict_mask)(const double *outer_active, const double *guard, size_t count,
                                   double *active);

    // Computes NODE_READ at `indices`.
    void (*gather)(ArrayView array, const double *indices, size_t count, double *result);
    // Writes the `mask` of a NODE_WRITE to an array of `length`: 1 where it writes, NaN where it
    // fails, and otherwise 0. `active` may be null. Returns whether it fails anywhere.
    bool (*mask_write)(const double *indices, size_t length, const double *guards,
                       const double *active, size_t count, double *mask);
    // Writes `values` at `indices` of a varying array, where `mask` is 1.
    void (*scatter)(const double *values, const double *indices, const double *mask, size_t count,
                    double *elements, size_t stride);
    // Sets all `length` elements to NaN where `condition` is NaN and `active` is null or 1.
    void (*invalidate)(double *elements, size_t length, size_t stride, const double *condition,
                       const double *active, size_t count);

    // Each computes NODE_SEARCH for `values`.
    void (*search)(ArrayView array, const double *values, bool is_right_sided, size_t count,
                   double *result);
    void (*search_table)(const SearchTable *table, const double *values, bool is_right_sided,
                         size_t count, double *result);

    // Computes NODE_SORT of the varying `array` into `result`, which has the same stride and may be
    // the same array. `scratch` has MAX_VECTOR_LANES doubles for each element, or twice as many for
    // `returns_indices`. It returns early if `stop` is not null and becomes true.
    void (*sort)(ArrayView array, bool returns_indices, size_t count, double *scratch,
                 const atomic_bool *stop, double *result);
} TileKernels;
