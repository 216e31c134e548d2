// The checks that cJSON lacks, in one pass over the text before it is parsed. Private to the JSON
// layer.
#pragma once

#include "json/syntax_error.h"

enum { JSON_MAX_DEPTH = 64 };

typedef struct {
    size_t max_value_count; // keys count as values
    GString *replacement; // if not null, receives the text with null for each bare NaN or infinity
} StrictnessOptions;

// Checks what cJSON would accept although RFC 8259 does not, or would misread: invalid UTF-8,
// control characters, \u0000, bad hexadecimal escapes, and numbers such as 01 and 1. Also checks
// the depth and the number of values, which bound cJSON's stack and heap, and that brackets
// balance.
//
// On failure, sets `*valid_end` to the end of the longest prefix that is safe to parse, so that the
// caller can look for an earlier error there.
bool json_check_strictness(JsonText text, StrictnessOptions options, const char **valid_end,
                           Error *error);
