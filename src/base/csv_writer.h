// Writes CSV (RFC 4180, with LF line ends) in which text stays text: a spreadsheet neither splits a
// cell nor evaluates it as a formula. Each function appends to `out`, and inserts a comma unless
// `out` is empty or ends a row, so a row's first cell must not be empty.
#pragma once

#include <stdint.h>

#include "base/arena.h"

// Returns whether a spreadsheet would evaluate `text` as a formula.
bool csv_is_formula(const char *text);

// Writes `text`, with the prefix ' if it is a formula. A null `text` gives an empty cell.
void csv_write_text(GString *out, const char *text);

// Writes the shortest decimal that parses back to `value`, or an empty cell if it is not finite.
void csv_write_number(GString *out, double value);

// Writes `value` in decimal digits.
void csv_write_integer(GString *out, uint64_t value);

// Ends the row.
void csv_end_row(GString *out);

// Writes a header row of `count` `names`. All its cells are distinct: a name that would repeat an
// earlier one gets the suffix ".value".
void csv_write_header(GString *out, const char *const *names, size_t count);
