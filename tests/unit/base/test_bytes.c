// Binary headers: their layout, and the messages for a mismatch and for truncation.
#include "base/bytes.h"
#include "support/check.h"

static const char encoded[] = {7, 0x34, 0x12, 0, 0};

TEST(header_is_packed_little_endian) {
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    header_append(bytes,
                  (HeaderField[]){{"format", 1, .value = 7}, {"count", 4, .value = 0x1234}, {}});
    assert_int_equal(bytes->len, sizeof encoded);
    assert_memory_equal(bytes->data, encoded, sizeof encoded);
}

TEST(reading_checks_or_stores_each_field) {
    uint64_t count = 0;
    HeaderField fields[] = {{"format", 1, .value = 7}, {"count", 4, .destination = &count}, {}};
    Error error;
    assert_true(header_read(&(ByteReader){encoded, 5}, fields, "File", ERROR_STORAGE, &error));
    assert_int_equal(count, 0x1234);
    assert_false(header_read(&(ByteReader){encoded, 4}, fields, "File", ERROR_STORAGE, &error));
    assert_contains(error.detail, "found 4 bytes; expected 5");
    fields[0].value = 8;
    assert_false(header_read(&(ByteReader){encoded, 5}, fields, "File", ERROR_STORAGE, &error));
    assert_contains(error.detail, "found format 7; expected 8");
}

TEST_MAIN(cmocka_unit_test(header_is_packed_little_endian),
          cmocka_unit_test(reading_checks_or_stores_each_field))
