// Rewrites a localized number in the form that parse_double reads.
#include "dataset/csv_number.h"

#include <math.h>
#include <string.h>

#include "dataset/parse_double.h"

enum { MAX_LOCALIZED_LENGTH = 400, GROUP_LENGTH = 3 };

static size_t count_digits(const char *text, const char *end) {
    size_t count = 0;
    while (text + count < end && g_ascii_isdigit(text[count]))
        count++;
    return count;
}

// Returns whether `cell` has the form of "-1,234,567.8", with those two marks.
static bool has_thousands_groups(CsvCell cell, char separator, char decimal_mark) {
    const char *next = cell.text + (*cell.text == '-'), *end = cell.text + cell.length;
    size_t leading_count = count_digits(next, end);
    if (leading_count == 0 || leading_count > GROUP_LENGTH || *next == '0')
        return false;
    next += leading_count;
    while (next < end && *next == separator && count_digits(next + 1, end) == GROUP_LENGTH)
        next += 1 + GROUP_LENGTH;
    if (next < end && *next == decimal_mark)
        next += 1 + count_digits(next + 1, end);
    return next == end;
}

// Copies `cell` to `out`, with the ASCII form of a minus sign, and with a space for each separator
// of thousands that is never a decimal mark. Returns the copy.
static CsvCell normalize_characters(CsvCell cell, char *out) {
    static const struct {
        const char *text;
        char replacement;
    } forms[] = {{"\u2212", '-'}, {"\u00a0", ' '}, {"\u202f", ' '}, {"\xa0", ' '}, {"'", ' '}};
    size_t length = 0;
    for (size_t i = 0; i < cell.length; length++) {
        size_t step = 1;
        out[length] = cell.text[i];
        bool is_plain = cell.text[i] >= '+' && cell.text[i] <= '9';
        for (size_t k = 0; !is_plain && k < G_N_ELEMENTS(forms); k++) {
            size_t size = strlen(forms[k].text);
            if (cell.text[i] == *forms[k].text && size <= cell.length - i &&
                memcmp(cell.text + i, forms[k].text, size) == 0) {
                out[length] = forms[k].replacement;
                step = size;
            }
        }
        i += step;
    }
    return (CsvCell){out, length};
}

static double parse_localized(CsvCell cell, char decimal_mark) {
    if (cell.length == 0 || cell.length > MAX_LOCALIZED_LENGTH || g_ascii_isalpha(*cell.text))
        return NAN;
    char text[MAX_LOCALIZED_LENGTH], other_mark = decimal_mark == '.' ? ',' : '.';
    cell = normalize_characters(cell, text);
    bool has_other_mark = memchr(text, other_mark, cell.length);
    char separator = (char)(has_other_mark ? other_mark : ' ');
    if (memchr(text, separator, cell.length) &&
        !has_thousands_groups(cell, separator, decimal_mark))
        return NAN;
    size_t length = 0;
    for (size_t i = 0; i < cell.length; i++)
        if (text[i] != separator)
            text[length++] = (char)(text[i] == decimal_mark ? '.' : text[i]);
    return parse_double(text, length);
}

double csv_parse_number(CsvCell cell, char decimal_mark) {
    if (cell.length > 1 && cell.text[0] == '+' && cell.text[1] != '-')
        cell = (CsvCell){cell.text + 1, cell.length - 1};
    double value = decimal_mark == '.' ? parse_double(cell.text, cell.length) : NAN;
    return isnan(value) ? parse_localized(cell, decimal_mark) : value;
}

CsvReadings csv_parse_readings(CsvCell cell) {
    double with_point = csv_parse_number(cell, '.');
    bool has_mark = false;
    for (size_t i = 0; i < cell.length; i++)
        has_mark |= cell.text[i] == '.' || cell.text[i] == ',';
    return (CsvReadings){with_point, has_mark ? csv_parse_number(cell, ',') : with_point};
}

char csv_readings_get_mark(CsvReadings readings) {
    if (!isnan(readings.with_point) == !isnan(readings.with_comma))
        return 0;
    return isnan(readings.with_comma) ? '.' : ',';
}
