// The tables `owners` and `tokens`.
#include "store/tokens.h"

#include <sodium.h>
#include <string.h>

#include "store/sql.h"

const char *const role_names[] = {"reader", "user", "admin", nullptr};

typedef struct {
    unsigned char bytes[TOKEN_HASH_LENGTH / 2];
} TokenDigest;

// A token has 192 random bits, so a fast hash protects it as well as a slow one would.
static TokenDigest compute_digest(const char *token) {
    TokenDigest digest;
    crypto_generichash(digest.bytes, sizeof digest.bytes, (const unsigned char *)token,
                       strlen(token), nullptr, 0);
    return digest;
}

TokenHash token_compute_hash(const char *token) {
    TokenDigest digest = compute_digest(token);
    TokenHash hash;
    sodium_bin2hex(hash.text, sizeof hash.text, digest.bytes, sizeof digest.bytes);
    return hash;
}

ApiToken token_generate() {
    unsigned char secret[24];
    randombytes_buf(secret, sizeof secret);
    ApiToken token = {"est_"}; // a prefix that secret scanners can match
    sodium_bin2hex(token.text + strlen(token.text), 2 * sizeof secret + 1, secret, sizeof secret);
    return token;
}

bool owner_name_validate(const char *name, Error *error) {
    bool is_valid = g_utf8_validate(name, -1, nullptr) && g_unichar_isalnum(g_utf8_get_char(name));
    for (const char *c = name; is_valid && *c; c = g_utf8_next_char(c))
        is_valid = g_unichar_isalnum(g_utf8_get_char(c)) || strchr("._-@", *c);
    return (is_valid && strlen(name) <= MAX_OWNER_NAME_LENGTH) ||
           fail(error, ERROR_INVALID_VALUE,
                "A token's name is up to %d bytes of letters, digits and . _ - @, and starts with "
                "a letter or a digit.",
                MAX_OWNER_NAME_LENGTH);
}

void tokens_add(Db *db, const char *name, Role role, const ApiToken *token) {
    TokenDigest digest = compute_digest(token->text);
    sql_run(db, "INSERT OR IGNORE INTO owners (name) VALUES (?)", sql_text(name));
    sql_run(db,
            "INSERT INTO tokens (hash, owner, role, created_at) "
            "SELECT ?, id, ?, ? FROM owners WHERE name = ?",
            sql_blob(&digest, sizeof digest), sql_text(role_names[role]),
            sql_integer(store_get_time()), sql_text(name));
}

int64_t tokens_revoke(Db *db, const char *name) {
    sql_run(db,
            "UPDATE tokens SET revoked_at = ? "
            "WHERE revoked_at IS NULL AND owner = (SELECT id FROM owners WHERE name = ?)",
            sql_integer(store_get_time()), sql_text(name));
    return sql_get_change_count(db);
}

void tokens_revoke_by_hash(Db *db, const TokenHash *hash) {
    sql_run(db,
            "UPDATE tokens SET revoked_at = ? WHERE revoked_at IS NULL AND lower(hex(hash)) = ?",
            sql_integer(store_get_time()), sql_text(hash->text));
}

void tokens_remove_by_hash(Db *db, const TokenHash *hash) {
    sql_run(db, "DELETE FROM tokens WHERE lower(hex(hash)) = ?", sql_text(hash->text));
}

bool tokens_has_active(Db *db, const char *name) {
    return sql_get(db,
                   "SELECT 1 FROM tokens JOIN owners ON owners.id = owner "
                   "WHERE revoked_at IS NULL AND name = ?",
                   sql_text(name));
}

bool tokens_find_caller(Db *db, const char *token, Caller *caller) {
    TokenDigest digest = compute_digest(token);
    g_auto(RowCursor) rows = sql_query(db,
                                       "SELECT owner, role, name FROM tokens "
                                       "JOIN owners ON owners.id = owner "
                                       "WHERE hash = ? AND revoked_at IS NULL",
                                       sql_blob(&digest, sizeof digest));
    if (!rows_next(&rows))
        return false;
    *caller = (Caller){.owner = rows_read_integer(&rows)};
    caller->role = rows_read_choice(&rows, role_names);
    size_t size;
    const char *name = rows_borrow_bytes(&rows, &size);
    memcpy(caller->name, name, MIN(size, MAX_OWNER_NAME_LENGTH));
    return true;
}

GArray *tokens_list(Db *db, Arena *arena) {
    GArray *records = g_array_new(false, false, sizeof(TokenRecord));
    g_auto(RowCursor) rows =
        sql_query(db, "SELECT name, role, created_at, revoked_at, stored_bytes, "
                      "lower(hex(hash)) "
                      "FROM tokens JOIN owners ON owners.id = owner "
                      "ORDER BY name, created_at");
    while (rows_next(&rows)) {
        TokenRecord record = {.name = rows_read_text(&rows, arena)};
        record.role = rows_read_choice(&rows, role_names);
        record.created_at = rows_read_integer(&rows);
        record.revoked_at = rows_read_integer(&rows);
        record.stored_bytes = rows_read_integer(&rows);
        g_strlcpy(record.hash.text, rows_read_text(&rows, arena), sizeof record.hash.text);
        g_array_append_val(records, record);
    }
    return records;
}

GArray *owners_list_usage(Db *db) {
    GArray *usages = g_array_new(false, false, sizeof(OwnerUsage));
    g_auto(RowCursor) rows = sql_query(db, "SELECT id, stored_bytes FROM owners");
    while (rows_next(&rows)) {
        OwnerUsage usage = {.owner = rows_read_integer(&rows)};
        usage.stored_bytes = rows_read_integer(&rows);
        g_array_append_val(usages, usage);
    }
    return usages;
}

uint64_t owners_get_stored_bytes(Db *db, OwnerId owner) {
    return sql_get(db, "SELECT stored_bytes FROM owners WHERE id = ?", sql_integer(owner));
}

void owners_add_stored_bytes(Db *db, OwnerId owner, int64_t bytes) {
    if (bytes != 0)
        sql_run(db, "UPDATE owners SET stored_bytes = stored_bytes + ? WHERE id = ?",
                sql_integer(bytes), sql_integer(owner));
}
