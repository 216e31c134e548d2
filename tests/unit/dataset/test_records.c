// The records of CSV text.
#include "dataset/csv_records.h"
#include "support/check.h"

static bool append_record(void *transcript, const CsvRecord *record,
                          [[maybe_unused]] Error *error) {
    g_string_append_printf(transcript, "\n%d:", (int)record->row);
    for (size_t i = 0; i < record->cell_count; i++)
        g_string_append_printf(transcript, "[%.*s]", (int)record->cells[i].length,
                               record->cells[i].text);
    return true;
}

// Returns the records of `text`, which is fed in parts of `part_size`, and any error.
static char *parse_in_parts(const char *text, char delimiter, size_t part_size) {
    GString *transcript = g_string_new(nullptr);
    g_autoptr(CsvParser) parser = csv_parser_new(delimiter, append_record, transcript);
    Error error = {};
    for (size_t first = 0, size = strlen(text); first < size; first += part_size)
        csv_parser_feed(parser, text + first, MIN(part_size, size - first), &error);
    if (!csv_parser_finish(parser, &error))
        g_string_append(transcript, error.detail);
    return g_string_free(transcript, false);
}

TEST(rows_are_numbered_as_in_a_spreadsheet) {
    g_autofree char *actual = parse_in_parts("a , b\r\n\r\n1,\"x\ny\"\n,\n2,\t3\t,\r4", ',', 100);
    assert_string_equal(actual, "\n1:[a][b]\n3:[1][x\ny]\n5:[2][3][]\n6:[4]");
}

// Text that arrives a byte at a time is parsed by libcsv alone.
TEST(a_line_with_no_quote_is_split_as_libcsv_splits_it) {
    static const char alphabet[] = "11aa,,;;  \t\t\n\n\n\r\"";
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int trial = 0; trial < 40000; trial++) {
        char text[32] = {}, delimiter = ",;\t "[trial % 4];
        for (size_t i = 0; i + 1 < sizeof text; i++)
            text[i] = alphabet[g_rand_int_range(random, 0, (int)strlen(alphabet) - trial / 4 % 2)];
        g_autofree char *expected = parse_in_parts(text, delimiter, 1);
        g_autofree char *actual = parse_in_parts(text, delimiter, 12 + trial % 23);
        assert_string_equal(actual, expected);
    }
}

TEST_MAIN(cmocka_unit_test(rows_are_numbered_as_in_a_spreadsheet),
          cmocka_unit_test(a_line_with_no_quote_is_split_as_libcsv_splits_it))
