// Decimal rounding and formatting, independent of the locale.
#include "cli/number_format.h"

#include <glib.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

// Values whose decimal exponent is outside this range use scientific notation.
enum { MIN_FIXED_EXPONENT = -5, MAX_FIXED_EXPONENT = 11, DOUBLE_DIGITS = 17 };

G_GNUC_PRINTF(1, 2) static FormattedNumber format_text(const char *format, ...) {
    FormattedNumber result;
    va_list values;
    va_start(values, format);
    g_vsnprintf(result.text, sizeof result.text, format, values);
    va_end(values);
    return result;
}

// Returns the decimal exponent of `value` after rounding to `digits` significant digits.
static int get_decimal_exponent(double value, int digits) {
    FormattedNumber scientific = format_text("%.*e", digits - 1, value);
    return (int)strtol(strchr(scientific.text, 'e') + 1, nullptr, 10);
}

// Rounds `value` to a multiple of 10^exponent.
static FormattedNumber format_to_exponent(double value, int exponent) {
    int leading_exponent = get_decimal_exponent(value, DOUBLE_DIGITS);
    exponent = MAX(exponent, value == 0 ? exponent : leading_exponent - (DOUBLE_DIGITS - 1));
    double unit = pow(10, exponent);
    if (leading_exponent < exponent || value == 0) {
        value = fabs(value) > unit / 2 ? copysign(unit, value) : 0;
        leading_exponent = exponent;
    }
    if (leading_exponent < MIN_FIXED_EXPONENT || leading_exponent > MAX_FIXED_EXPONENT)
        return value == 0 ? format_text("0")
                          : format_text("%.*e", leading_exponent - exponent, value);
    if (exponent > 0)
        return format_text("%.0f", nearbyint(value / unit) * unit);
    return format_text("%.*f", -exponent, value);
}

FormattedNumber format_to_error(double value, double error) {
    if (!isfinite(value))
        return (FormattedNumber){""};
    if (!isfinite(error) || error <= 0)
        return format_text("%.15g", value);
    return format_to_exponent(value, get_decimal_exponent(error, 2) - 1);
}

FormattedNumber format_interval(double low, double high, double error) {
    if (!isfinite(low) || !isfinite(high))
        return (FormattedNumber){""};
    return format_text("[%s, %s]", format_to_error(low, error).text,
                       format_to_error(high, error).text);
}

FormattedNumber format_significant(double value, int digits) {
    if (!isfinite(value) || value == 0)
        return format_to_error(value, 0);
    return format_to_exponent(value, get_decimal_exponent(value, digits) - (digits - 1));
}

FormattedNumber format_count(double count) {
    if (!(count >= 0 && count < 1e20))
        return format_significant(count, 3);
    FormattedNumber digits = format_text("%.0f", count), grouped = {""};
    char *end = grouped.text;
    for (size_t i = 0, length = strlen(digits.text); i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            *end++ = ',';
        *end++ = digits.text[i];
    }
    return grouped;
}

FormattedNumber format_duration(double seconds) {
    if (!(seconds >= 0 && seconds < 1e12))
        return (FormattedNumber){""};
    if (seconds < 0.9995)
        return seconds < 0.001 ? format_text("under 1 ms") : format_text("%.0f ms", seconds * 1000);
    if (seconds < 59.5)
        return format_text("%s s", format_significant(seconds, 2).text);
    long long total_seconds = llround(seconds);
    if (total_seconds < 3600)
        return format_text("%lld min %lld s", total_seconds / 60, total_seconds % 60);
    return format_text("%lld h %lld min", total_seconds / 3600, total_seconds / 60 % 60);
}
