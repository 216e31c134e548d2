// Immutable arrays with a constant-time update, for the reference evaluator. One version of an
// array owns the elements, and each other version is a difference from a neighbour (Baker 1991,
// "Shallow binding makes functional arrays fast"). Accessing a version moves the elements to it.
// The versions of an array are not thread-safe.
#pragma once

#include <stddef.h>
#include <stdint.h>

// A number and, if it is not finite, the evaluation step at which that originated.
typedef struct {
    double number;
    uint64_t origin;
} TracedValue;

typedef struct PersistentArray PersistentArray;

// Returns an array with one reference. Takes ownership of `elements`, from g_malloc.
PersistentArray *persistent_array_new(TracedValue *elements);

// Adds a reference to `array`, which may be null, and returns it.
PersistentArray *persistent_array_ref(PersistentArray *array);

// Releases a reference to `array`, which may be null.
void persistent_array_unref(PersistentArray *array);

// Returns the elements of `array`. They are valid until another of its versions is accessed.
const TracedValue *persistent_array_get_elements(PersistentArray *array);

// Returns a new version of `array`, with one reference, whose element `index` is `value`.
PersistentArray *persistent_array_write(PersistentArray *array, size_t index, TracedValue value);
