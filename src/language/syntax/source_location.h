// Positions in a model's text, and the excerpt with a caret that an error shows for one.
#pragma once

#include "base/error.h"

typedef struct {
    uint32_t offset; // in bytes from the start of the text
    uint32_t line;   // from 1
} SourceLocation;

// Sets the field, line, column and excerpt of `error`, whose code and detail are already set, to
// those of `location` in `text`.
void error_set_location(Error *error, const char *text, SourceLocation location);

// Returns the number of bytes between the start of the line and `location` in `text`.
size_t source_get_line_offset(const char *text, SourceLocation location);
