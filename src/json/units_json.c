// Stored units as JSON and as CSV.
#include <math.h>
#include <string.h>

#include "base/csv_writer.h"
#include "base/text.h"
#include "json/documents.h"
#include "json/writer.h"

// Returns the numbers in a unit's value and, for a pair, in its two members.
static size_t count_unit_columns(UnitKind kind, size_t output_count) {
    return output_count * (kind == UNIT_PAIR ? 3 : 1);
}

void units_to_json(GString *out, const UnitReader *reader, uint64_t offset, uint64_t count,
                   uint64_t first_index) {
    size_t output_count = reader->output_count;
    g_autofree double *numbers = g_new(double, 3 * output_count);
    for (uint64_t i = 0; i < count; i++) {
        UnitStatus status =
            unit_reader_get_unit(reader, offset + i, numbers, numbers + output_count);
        json_begin_object(out, nullptr);
        json_write_integer(out, "index", first_index + i);
        json_write_string(out, "status", unit_status_names[status]);
        json_write_numbers(out, "value", numbers, output_count);
        if (reader->kind == UNIT_PAIR)
            json_write_array(out, "members",
                             (Array){{2, {2, output_count}}, numbers + output_count});
        json_end_object(out);
    }
}

void units_to_csv(GString *out, const UnitReader *reader, uint64_t offset, uint64_t count,
                  uint64_t first_index) {
    size_t output_count = reader->output_count,
           column_count = count_unit_columns(reader->kind, output_count);
    g_autofree double *numbers = g_new(double, 3 * output_count);
    // The index and the status are each shorter than the longest number.
    g_autofree char *row = g_malloc_n(column_count + 2, NUMBER_TEXT_SIZE + 1);
    for (uint64_t i = 0; i < count; i++) {
        UnitStatus status =
            unit_reader_get_unit(reader, offset + i, numbers, numbers + output_count);
        char *end = row + integer_to_text(row, first_index + i);
        *end++ = ',';
        end = stpcpy(end, unit_status_names[status]);
        for (size_t k = 0; k < column_count; k++) {
            *end++ = ',';
            if (isfinite(numbers[k]))
                end += text_from_double(end, numbers[k]);
        }
        *end++ = '\n';
        g_string_append_len(out, row, end - row);
    }
}

void units_write_csv_header(GString *out, UnitKind kind, const char *const *output_names) {
    static const char *const suffixes[] = {"", ".first", ".second"};
    g_autoptr(Arena) arena = arena_new();
    size_t output_count = g_strv_length((char **)output_names);
    size_t column_count = count_unit_columns(kind, output_count);
    const char **names = ARENA_NEW(arena, const char *, 2 + column_count);
    names[0] = "index";
    names[1] = "status";
    for (size_t i = 0; i < column_count; i++)
        names[2 + i] =
            arena_printf(arena, "%s%s", output_names[i % output_count], suffixes[i / output_count]);
    csv_write_header(out, names, 2 + column_count);
}
