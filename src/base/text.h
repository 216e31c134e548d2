// Text utilities for every layer: UTF-8 copies, JSON strings, name lookup and number formatting.
#pragma once

#include <glib.h>
#include <stddef.h>

// Copies as much of `text` as fits in `size` bytes, as valid UTF-8.
void text_copy(char *out, const char *text, size_t size);

// Appends `text` as a JSON string.
void text_append_quoted(GString *out, const char *text);

// Returns the index of `name` among the null-terminated `known` names, or -1.
int text_find_index(const char *name, const char *const *known);

// Returns the one of the null-terminated `known` names that `name` most likely misspells, or null.
const char *text_find_similar(const char *name, const char *const *known);

enum { NUMBER_TEXT_SIZE = 32 };

// Writes the shortest decimal that reads back as `value`, and a NUL. Returns its length.
size_t text_from_double(char out[NUMBER_TEXT_SIZE], double value);

// Formats `value` as text_from_double does, for a message:
// fail(..., "sd is %s", text_number(sd).text).
typedef struct {
    char text[NUMBER_TEXT_SIZE];
} NumberText;
NumberText text_number(double value);
