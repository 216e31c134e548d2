// The numbers in CSV cells, with a point or a comma as the decimal mark. Thousands may be
// separated by the other of the two, by a space or by an apostrophe.
#pragma once

#include "dataset/csv_records.h"

// Returns the finite number in `cell` if its decimal mark is `decimal_mark`, or NaN.
double csv_parse_number(CsvCell cell, char decimal_mark);

// What a cell means where the decimal mark is not known.
typedef struct {
    double with_point, with_comma; // NaN if it is not a number with that mark
} CsvReadings;

// Returns both readings of `cell`.
CsvReadings csv_parse_readings(CsvCell cell);

// Returns the decimal mark under which alone `readings` has a number, or 0.
char csv_readings_get_mark(CsvReadings readings);
