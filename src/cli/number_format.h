// Formats numbers for display. Each function returns an empty string for NaN.
#pragma once

typedef struct {
    char text[80];
} FormattedNumber;

// Rounds `value` at the second significant digit of `error`, or to 15 digits if `error` is not
// positive and finite.
FormattedNumber format_to_error(double value, double error);

// Returns "[low, high]", with both ends rounded by format_to_error.
FormattedNumber format_interval(double low, double high, double error);

// Rounds `value` to `digits` significant digits.
FormattedNumber format_significant(double value, int digits);

// Formats an integer with thousands separators.
FormattedNumber format_count(double count);

// Formats a duration, such as "12 ms", "3.4 s" or "2 h 5 min".
FormattedNumber format_duration(double seconds);
