// Units as JSON and as CSV.
#include "support/check.h"
#include "json/documents.h"

// A batch in the stored format: a header, a column for each output of each member, and statuses.
static GBytes *make_batch(UnitKind kind, uint8_t output_count, uint8_t count, const double *columns,
                          const uint8_t *statuses) {
    const uint8_t header[16] = {'E', 's', 'U', 'n', 1, kind, 1, 0, output_count, 0, 0, 0, count};
    size_t number_count = (size_t)output_count * count * (kind == UNIT_PAIR ? 2 : 1);
    GByteArray *bytes = g_byte_array_append(g_byte_array_new(), header, sizeof header);
    g_byte_array_append(bytes, (const uint8_t *)columns, number_count * sizeof *columns);
    return g_byte_array_free_to_bytes(g_byte_array_append(bytes, statuses, count));
}

static UnitReader open_batch(GBytes *bytes) {
    UnitReader reader;
    assert_true(unit_reader_open(&reader, bytes, &(Error){}));
    return reader;
}

TEST(pairs_give_their_value_and_both_members) {
    g_autoptr(GBytes) bytes =
        make_batch(UNIT_PAIR, 2, 2, (double[]){1, NAN, 10, NAN, 2, NAN, 30, NAN},
                   (uint8_t[]){UNIT_RETRIED, UNIT_FAILED});
    UnitReader reader = open_batch(bytes);
    g_autoptr(GString) out = g_string_new(nullptr);
    units_write_csv_header(out, UNIT_PAIR, (const char *[]){"a", "v[0]", nullptr});
    units_to_csv(out, &reader, 0, 2, 9);
    assert_string_equal(out->str, "index,status,a,v[0],a.first,v[0].first,a.second,v[0].second\n"
                                  "9,retried,1.5,20,1,10,2,30\n"
                                  "10,failed,,,,,,\n");
    units_to_json(g_string_truncate(out, 0), &reader, 0, 2, 9);
    assert_string_equal(out->str, "{\"index\":9,\"status\":\"retried\",\"value\":[1.5,20],"
                                  "\"members\":[[1,10],[2,30]]},"
                                  "{\"index\":10,\"status\":\"failed\",\"value\":[null,null],"
                                  "\"members\":[[null,null],[null,null]]}");
}

TEST(the_longest_row_fits) {
    g_autoptr(GBytes) bytes = make_batch(UNIT_NET, 1, 2, (double[]){0, -2.2250738585072014e-308},
                                         (uint8_t[]){UNIT_OK, UNIT_SUBSTITUTED});
    UnitReader reader = open_batch(bytes);
    g_autoptr(GString) out = g_string_new(nullptr);
    units_to_csv(out, &reader, 1, 1, UINT64_MAX);
    assert_string_equal(out->str, "18446744073709551615,substituted,-2.2250738585072014e-308\n");
}

TEST(names_stay_text_in_a_spreadsheet) {
    g_autoptr(GString) out = g_string_new(nullptr);
    units_write_csv_header(out, UNIT_SAMPLE,
                           (const char *[]){"=1+1", "+a", "-a", "@a", "\ta", "m[0, 1]", "a\"b",
                                            "a\nb", "a;=1", nullptr});
    assert_string_equal(out->str, "index,status,'=1+1,'+a,'-a,'@a,\"'\ta\",\"m[0, 1]\",\"a\"\"b\","
                                  "\"a\nb\",\"a;=1\"\n");
}

static void assert_header(UnitKind kind, const char *const *output_names, const char *expected) {
    g_autoptr(GString) out = g_string_new(nullptr);
    units_write_csv_header(out, kind, output_names);
    assert_string_equal(out->str, expected);
}

TEST(column_names_are_distinct) {
    assert_header(UNIT_PAIR, (const char *[]){"index", "status", nullptr},
                  "index,status,index.value,status.value,index.first,status.first,index.second,"
                  "status.second\n");
    assert_header(UNIT_NET, (const char *[]){"index", "index.value", "=a", "'=a", " =b", nullptr},
                  "index,status,index.value.value,index.value,'=a,'=a.value,' =b\n");
    assert_header(UNIT_PAIR, (const char *[]){"a", "a.first", nullptr},
                  "index,status,a,a.first,a.first.value,a.first.first,a.second,a.first.second\n");
}

TEST_MAIN(cmocka_unit_test(column_names_are_distinct),
          cmocka_unit_test(pairs_give_their_value_and_both_members),
          cmocka_unit_test(the_longest_row_fits),
          cmocka_unit_test(names_stay_text_in_a_spreadsheet))
