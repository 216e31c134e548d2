// Converts decimal text to the nearest double.
#pragma once

#include <stddef.h>

// Returns the number that all `length` bytes of `text` spell, as in "-1.5e3". Returns NaN for other
// text, and for a number outside the range of a double.
double parse_double(const char *text, size_t length);
