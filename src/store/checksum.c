// The SQL function checksum().
#include "store/checksum.h"

#include <glib.h>
#include <xxhash.h>

int64_t checksum_add_value(int64_t checksum, int type, const void *bytes, size_t size) {
    return (int64_t)XXH3_64bits_withSeed(bytes, size, (uint64_t)checksum + (uint64_t)type);
}

static int64_t add_sql_value(int64_t checksum, sqlite3_value *value) {
    int type = sqlite3_value_type(value);
    if (type == SQLITE_INTEGER) {
        int64_t integer = GINT64_TO_LE(sqlite3_value_int64(value));
        return checksum_add_value(checksum, type, &integer, sizeof integer);
    }
    const void *bytes = sqlite3_value_blob(value);
    return checksum_add_value(checksum, type, bytes, sqlite3_value_bytes(value));
}

static void compute_checksum(sqlite3_context *context, int value_count, sqlite3_value **values) {
    int64_t checksum = 0;
    for (int i = 0; i < value_count; i++)
        checksum = add_sql_value(checksum, values[i]);
    sqlite3_result_int64(context, checksum);
}

int checksum_define_function(sqlite3 *connection) {
    return sqlite3_create_function(connection, "checksum", -1, SQLITE_UTF8 | SQLITE_DETERMINISTIC,
                                   nullptr, compute_checksum, nullptr, nullptr);
}
