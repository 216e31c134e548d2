// Reads and appends to the token history, and applies its revocations to the database.
#include "store/token_history.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "store/files.h"

static const char *const status_names[] = {"unknown", "active", "admin", "revoked", nullptr};

struct TokenHistory {
    char *path;
    GHashTable *statuses;   // TokenStatus by hash text
    GString *unsaved_lines; // each starts with a newline, which ends any line torn by a crash
};

// Returns whether the status of `hash` was lower than `status`.
static bool raise_status(TokenHistory *history, const char *hash, TokenStatus status) {
    if ((int)status <= GPOINTER_TO_INT(g_hash_table_lookup(history->statuses, hash)))
        return false;
    g_hash_table_insert(history->statuses, g_strdup(hash), GINT_TO_POINTER(status));
    return true;
}

static void record_status(TokenHistory *history, const char *hash, TokenStatus status) {
    if (raise_status(history, hash, status))
        g_string_append_printf(history->unsaved_lines, "\n%s %s", status_names[status], hash);
}

static void parse_line(TokenHistory *history, char *line) {
    char *hash = strchr(line, ' ');
    if (!hash)
        return;
    *hash++ = '\0';
    int status = text_find_index(line, status_names);
    if (status >= 0 && strlen(hash) == TOKEN_HASH_LENGTH)
        raise_status(history, hash, status);
}

TokenHistory *token_history_load(const char *database_path, Error *error) {
    g_autofree char *directory = g_path_get_dirname(database_path);
    g_autoptr(TokenHistory) history = g_new(TokenHistory, 1);
    *history = (TokenHistory){g_build_filename(directory, "token-history", nullptr),
                              g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr),
                              g_string_new(nullptr)};
    g_autofree char *text = nullptr;
    size_t size = 0;
    g_autoptr(GError) cause = nullptr;
    if (!g_file_get_contents(history->path, &text, &size, &cause) &&
        !g_error_matches(cause, G_FILE_ERROR, G_FILE_ERROR_NOENT)) {
        fail(error, ERROR_STORAGE, "%s.", cause->message);
        return nullptr;
    }
    for (size_t start = 0, length; start < size; start += length + 1) {
        length = strcspn(text + start, "\n");
        text[start + length] = '\0';
        parse_line(history, text + start);
    }
    return g_steal_pointer(&history);
}

void token_history_free(TokenHistory *history) {
    if (!history)
        return;
    g_string_free(history->unsaved_lines, true);
    g_hash_table_destroy(history->statuses);
    g_free(history->path);
    g_free(history);
}

TokenStatus token_history_get_status(const TokenHistory *history, const TokenHash *hash) {
    return GPOINTER_TO_INT(g_hash_table_lookup(history->statuses, hash->text));
}

void token_history_add_records(TokenHistory *history, const GArray *tokens) {
    for (size_t i = 0; i < tokens->len; i++) {
        const TokenRecord *token = &g_array_index(tokens, TokenRecord, i);
        record_status(history, token->hash.text,
                      token->revoked_at ? TOKEN_STATUS_REVOKED : TOKEN_STATUS_ACTIVE);
    }
}

void token_history_set_admin_token(TokenHistory *history, const TokenHash *hash) {
    g_autoptr(GList) hashes = g_hash_table_get_keys(history->statuses);
    for (const GList *link = hashes; link; link = link->next) {
        TokenHash other;
        g_strlcpy(other.text, link->data, sizeof other.text);
        if (token_history_get_status(history, &other) == TOKEN_STATUS_ADMIN_FILE &&
            strcmp(other.text, hash->text) != 0)
            record_status(history, other.text, TOKEN_STATUS_REVOKED);
    }
    record_status(history, hash->text, TOKEN_STATUS_ADMIN_FILE);
}

bool token_history_save(TokenHistory *history, Error *error) {
    GString *lines = history->unsaved_lines;
    if (lines->len == 0)
        return true;
    int fd = file_open_private(history->path, O_WRONLY | O_APPEND, error);
    if (fd < 0)
        return false;
    bool is_written =
        (write(fd, lines->str, lines->len) == (ssize_t)lines->len && fsync(fd) == 0) ||
        fail_file_operation(error, history->path, "written");
    close(fd);
    if (is_written)
        g_string_truncate(lines, 0);
    return is_written && file_sync_parent(history->path, error);
}

static void apply_revocations(Db *db, void *context) {
    const GArray *hashes = context;
    for (size_t i = 0; i < hashes->len; i++)
        tokens_revoke_by_hash(db, &g_array_index(hashes, TokenHash, i));
}

bool token_history_synchronize(TokenHistory *history, Store *store, Error *error) {
    g_autoptr(Arena) arena = arena_new();
    Db *db = store_begin_read(store);
    g_autoptr(GArray) tokens = tokens_list(db, arena);
    if (!store_end_read(store, db, error))
        return false;
    token_history_add_records(history, tokens);
    g_autoptr(GArray) hashes = g_array_new(false, false, sizeof(TokenHash));
    for (size_t i = 0; i < tokens->len; i++) {
        const TokenRecord *token = &g_array_index(tokens, TokenRecord, i);
        if (!token->revoked_at &&
            token_history_get_status(history, &token->hash) == TOKEN_STATUS_REVOKED)
            g_array_append_val(hashes, token->hash);
    }
    return token_history_save(history, error) &&
           (hashes->len == 0 || store_write_and_wait(store, apply_revocations, hashes, error));
}
