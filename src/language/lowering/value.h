// The compile-time value of an expression: a shape, and a representation of its elements.
//
// Values are reference-counted. Every constructor returns a temporary, which the compiler releases
// at the end of the current expression or statement. A value is immutable once it is shared.
// Constructors do not fail: the caller checks a new shape with compiler_check_shape.
#pragma once

#include "language/lowering/iteration.h"
#include "language/lowering/shapes.h"

typedef enum {
    VALUE_NODES,     // `items`: a scalar node per element
    VALUE_CONSTANTS, // `constants`: a long array of numbers
    VALUE_FILLED,    // `fill`: one scalar node for all elements of a long array
    VALUE_ARRAY,     // `array`: one array node
    // `generator`: a long array that is computed in the loop that reads it, and needs no storage.
    VALUE_LAZY,
} ValueKind;

typedef struct ElementGenerator ElementGenerator;

// Returns the node of one element. The indexes are in range.
typedef NodeId ElementFunction(Compiler *compiler, const ElementGenerator *generator,
                               ElementIndex row, ElementIndex column);

enum { MAX_GENERATOR_OPERAND_COUNT = 8 };

// A rule that computes each element of an array from other values.
struct ElementGenerator {
    ElementFunction *make_element;
    Value *operands[MAX_GENERATOR_OPERAND_COUNT]; // unused entries are null
    const void *context;                          // for `make_element`
    size_t context_size;
    size_t read_count;   // of each operand for one element, if more than 1
    bool keeps_operands; // its context points to them, so they must not be replaced
    // `make_element` keeps a running value, so it is called only with the counter of a loop that
    // reads a row from its start. Other reads store the array first.
    bool is_sequential;
    bool is_view; // it only selects elements of its operand
};

struct Value {
    Shape shape;
    ValueKind kind;
    union {
        NodeId *items;
        double *constants;
        NodeId fill;
        ElementGenerator *generator;
    };
    NodeId array;        // for other kinds than VALUE_ARRAY: a cache, or NAN_NODE
    NodeId is_ascending; // a cache for tables.c, or NAN_NODE
    double knot_spacing; // a cache for tables.c
    uint32_t lazy_size;  // the operations that one element of a lazy value takes; else 0
    LoopId next_loop;    // the first loop that was opened after the value was made
    uint32_t line;       // of the expression
    unsigned loop_depth; // of the expression
    bool is_condition;   // it is the result of a comparison or a logical operator
    bool is_borrowed;    // `constants` belongs to the ModelSource
    bool may_fold;       // it started from constants, and may depend on no input
    // The remaining members are private.
    uint32_t reference_count;
    size_t byte_count;
    Compiler *compiler;
};

// Adds a reference to `value`, which may be null, and returns it.
Value *value_ref(Value *value);

// Removes a reference from `value`, which may be null.
void value_unref(Value *value);

// Releases the temporaries after the first `count`, except `result`, which may be null and is
// returned.
Value *release_temporaries(Compiler *compiler, size_t count, Value *result);

// Makes `value` a temporary too, so that it outlives an assignment to its variable. Returns it.
Value *value_make_temporary(Value *value);

// Returns a VALUE_NODES whose items are NaN, for the caller to set.
Value *value_new_nodes(Compiler *compiler, Shape shape);

// Returns a VALUE_CONSTANTS of zeros, for the caller to set and pass to value_finish_constants.
Value *value_new_constants(Compiler *compiler, Shape shape);

// Returns `value`, a VALUE_CONSTANTS, or its equivalent VALUE_NODES if it is short.
Value *value_finish_constants(Compiler *compiler, Value *value);

// Returns a constant value whose `elements` must outlive the compiler.
Value *value_borrow_constants(Compiler *compiler, Shape shape, const double *elements);

// Returns an array of `shape` whose elements are all the scalar `node`.
Value *value_new_filled(Compiler *compiler, Shape shape, NodeId node);

// Returns the scalar `node` as a value.
Value *value_new_scalar(Compiler *compiler, NodeId node);

// Returns the array node `array`, which has the size of `shape`, as a value.
Value *value_new_array(Compiler *compiler, Shape shape, NodeId array);

// Returns a VALUE_ARRAY equal to the nonempty `value`.
Value *value_convert_to_array(Compiler *compiler, Value *value);

// Returns a VALUE_LAZY with a copy of `generator` and of its context, and references to its
// operands.
Value *value_new_lazy(Compiler *compiler, Shape shape, const ElementGenerator *generator);

// Returns a value for value_set_element: a VALUE_ARRAY if `is_array`, else a VALUE_NODES. A loop
// region can only set the elements of the former, and carries `&value->array`.
Value *value_new_mutable(Compiler *compiler, Shape shape, bool is_array);

// Sets one element of a `value` from value_new_mutable that is not yet shared.
void value_set_element(Compiler *compiler, Value *value, ElementIndex row, ElementIndex column,
                       NodeId node);

// Returns one element. The indexes are in range, except that any index of an axis of length 1
// selects its only element, which is how values broadcast.
NodeId value_get_element(Compiler *compiler, Value *value, ElementIndex row, ElementIndex column);

// Returns the element with the row-major `index`.
NodeId value_get_item(Compiler *compiler, Value *value, size_t index);

// Returns the array node of a nonempty `value`, and caches it. A lazy value is computed by a loop.
NodeId value_get_array(Compiler *compiler, Value *value);

// Returns `value`, a VALUE_NODES, as a VALUE_CONSTANTS if it is long and constant.
Value *value_compact_constants(Compiler *compiler, Value *value);

// Returns `value` if it is a VALUE_NODES, or else an equal one.
Value *value_expand(Compiler *compiler, Value *value);

// Returns the elements of `value`, by rows, in a `shape` of the same size.
Value *value_reshape(Compiler *compiler, Value *value, Shape shape);

// Returns whether the element with the row-major `index` is a constant, and if so sets `constant`.
bool value_find_constant(const Value *value, size_t index, double *constant);

// Returns whether all elements are constants.
bool value_is_constant(const Value *value);

// Returns the elements of `value`, which is constant. They are valid as long as a new temporary.
const double *value_get_constants(Compiler *compiler, Value *value);

// Returns whether `shape` has more elements than are lowered to a node each.
static inline bool is_long_shape(const Compiler *compiler, Shape shape) {
    size_t size = shape_size(shape);
    return size > MIN_EXPANDED_LENGTH && !compiler->is_derived_expression &&
           (size > MAX_EXPANDED_LENGTH || !compiler_can_expand(compiler, size));
}

// Returns whether an operation on all elements of `value` should be a loop region.
static inline bool value_needs_loop(const Compiler *compiler, const Value *value) {
    return value->kind != VALUE_NODES && is_long_shape(compiler, value->shape);
}
