// Packing, unpacking and purging of documents, on random specs and on arbitrary text.
#include "store/database.h"
#include "store/documents.h"
#include "support/check.h"
#include "json/writer.h"

enum { OWNER = 1, JOB = 1 };

static Db *db;

static int open_database([[maybe_unused]] void **state) {
    Error error;
    db = db_open(":memory:", SQLITE_OPEN_READWRITE);
    bool is_ready = database_configure_writer(db, 0, &error);
    db_run_script(db, "PRAGMA foreign_keys = OFF; INSERT INTO owners (name) VALUES ('owner')");
    return !is_ready;
}

static int close_database([[maybe_unused]] void **state) {
    Error error;
    bool is_clean = db_check_error(db, &error);
    db_close(db);
    return !is_clean;
}

// Returns a concatenation of the tokens that could mislead a scanner. Its length is log-uniform, on
// both sides of MIN_BLOB_BYTES.
static char *generate_text(GRand *random) {
    static const char *const tokens[] = {"\"",         "\\", "{",     "}",          "[",
                                         "]",          ",",  ":",     "\"model\":", "\"params\":{",
                                         "\"spec\":{", "1",  "\"k\":"};
    GString *text = g_string_new(nullptr);
    for (int count = (int)exp2(g_rand_double_range(random, 0, 12)); count > 0; count--)
        g_string_append(text, tokens[g_rand_int_range(random, 0, G_N_ELEMENTS(tokens))]);
    return g_string_free(text, false);
}

static void write_random_params(GString *out, GRand *random) {
    json_begin_object(out, "params");
    for (int count = (int)exp2(g_rand_double_range(random, 0, 10)); count > 0; count--) {
        g_autofree char *key = g_strdup_printf("p%d", count);
        json_begin_array(out, key);
        for (int i = g_rand_int_range(random, 0, 100) == 0 ? 200 : 1; i > 0; i--)
            json_write_number(out, nullptr, g_rand_double(random));
        json_end_array(out);
    }
    json_end_object(out);
}

// Writes a random spec to `out`, and what a purge must make of it to `purged`.
static void write_random_spec(GString *out, GString *purged, const char *key, GRand *random) {
    g_autofree char *model = generate_text(random), *other = generate_text(random);
    g_autoptr(GString) quoted_other = g_string_new(nullptr);
    json_write_string(quoted_other, nullptr, other);
    json_begin_object(out, key);
    json_write_string(out, "model", model);
    write_random_params(out, random);
    json_write_string(out, "other", other);
    json_end_object(out);
    json_begin_object(purged, key);
    json_write_raw(purged, "model", nullptr);
    json_write_raw(purged, "params", nullptr);
    json_write_string(purged, "other", quoted_other->len < MIN_BLOB_BYTES ? other : nullptr);
    json_end_object(purged);
}

// Returns the packed text, which the caller frees.
static char *check_round_trip(DocumentKind kind, const char *text) {
    g_autoptr(Arena) arena = arena_new();
    char *packed = documents_pack(db, OWNER, JOB, kind, text);
    assert_int_equal(document_get_unpacked_size(packed), strlen(text));
    assert_string_equal(documents_unpack(db, JOB, packed, arena), text);
    return packed;
}

static void check_purge(DocumentKind kind, const GString *text, const GString *expected) {
    g_autofree char *packed = check_round_trip(kind, text->str);
    g_autofree char *purged = document_purge(kind, packed);
    assert_string_equal(purged, expected->str);
}

TEST(protocols_round_trip_and_are_charged_as_predicted) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < 100; i++) {
        g_autoptr(GString) text = g_string_new(nullptr), purged = g_string_new(nullptr);
        write_random_spec(text, purged, nullptr, random);
        uint64_t expected_bytes = owners_get_stored_bytes(db, OWNER) +
                                  documents_get_uncharged_bytes(db, OWNER, text->str);
        check_purge(DOCUMENT_PROTOCOL, text, purged);
        assert_int_equal(owners_get_stored_bytes(db, OWNER), expected_bytes);
        assert_int_equal(documents_get_uncharged_bytes(db, OWNER, text->str), 0);
    }
    assert_true(sql_get(db, "SELECT count(*) FROM blobs") > 30);
    assert_int_equal(owners_get_stored_bytes(db, OWNER),
                     sql_get(db, "SELECT sum(length(bytes)) FROM blobs"));
    blobs_release_job(db, OWNER, JOB);
    assert_int_equal(owners_get_stored_bytes(db, OWNER), 0);
    assert_int_equal(sql_get(db, "SELECT count(*) FROM blobs"), 0);
}

TEST(every_spec_of_a_result_is_purged) {
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (int i = 0; i < 30; i++) {
        g_autoptr(GString) text = g_string_new("{"), purged = g_string_new("{");
        for (int count = i % 4; count >= 0; count--) {
            g_autofree char *label = generate_text(random);
            json_write_string(text, "label", label);
            json_write_string(purged, "label", label);
            write_random_spec(text, purged, count > 0 ? "spec" : "recommended", random);
        }
        json_end_object(text);
        json_end_object(purged);
        check_purge(DOCUMENT_RESULT, text, purged);
    }
}

TEST(a_purge_erases_the_excerpt_of_an_error) {
    g_autofree char *purged =
        document_purge(DOCUMENT_ERROR, "{\"line\":2,\"excerpt\":\"f(\\\"a\\\", b)\",\"unit\":1}");
    assert_string_equal(purged, "{\"line\":2,\"excerpt\":null,\"unit\":1}");
}

TEST(text_that_is_not_json_round_trips) {
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (int i = 0; i < 2000; i++) {
        g_autofree char *body = generate_text(random);
        g_autofree char *text = g_strconcat(i % 4 < 2 ? "{\"params\":{\"k\":" : "", body, nullptr);
        DocumentKind kind = i % 2 ? DOCUMENT_RESULT : DOCUMENT_PROTOCOL;
        g_autofree char *packed = check_round_trip(kind, text);
        g_free(document_purge(kind, packed));
    }
}

#define DOCUMENT_TEST(name) cmocka_unit_test_setup_teardown(name, open_database, close_database)

TEST_MAIN(DOCUMENT_TEST(protocols_round_trip_and_are_charged_as_predicted),
          DOCUMENT_TEST(every_spec_of_a_result_is_purged),
          cmocka_unit_test(a_purge_erases_the_excerpt_of_an_error),
          DOCUMENT_TEST(text_that_is_not_json_round_trips))
