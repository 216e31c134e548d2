// Hints for syntax from R, MATLAB, NumPy and word processors. Each function returns a static string
// that gives the equivalent in this language, or null if it has no hint for its argument.
#pragma once

#include <glib.h>

// Returns the hint for `text` that starts with another language's operator, such as `&&`.
const char *find_operator_hint(const char *text);

// Returns the hint for a reserved `word` of `length` bytes that has no meaning, such as `while`.
const char *find_reserved_word_hint(const char *word, size_t length);

// Returns the hint for an unknown variable `name`.
const char *find_variable_hint(const char *name);

// Returns the hint for an unknown function `name`.
const char *find_function_hint(const char *name);

// Returns the hint for an unknown distribution `name`.
const char *find_distribution_hint(const char *name);

// Returns the hint for an invalid `character` that resembles a valid one, or is invisible.
const char *find_character_hint(gunichar character);
