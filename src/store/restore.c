// Restores a backup: copies it beside the database, verifies and migrates the copy, corrects its
// tokens, and only then exchanges the two.
#include <fcntl.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "store/backup.h"
#include "store/database.h"
#include "store/files.h"
#include "store/health.h"
#include "store/token_history.h"
#include "store/verify.h"

// The database file comes first: a daemon does not start without it, but would start without its
// WAL, and silently lose commits, if a restore were interrupted between the two.
static const char *const file_suffixes[] = {"", "-wal", "-shm", "-journal",
                                            CORRUPTION_MARKER_SUFFIX};

enum { COPY_BLOCK_BYTES = 1 << 30 };

static void remove_database_files(const char *path) {
    for (size_t i = 0; i < G_N_ELEMENTS(file_suffixes); i++) {
        g_autofree char *file_path = g_strconcat(path, file_suffixes[i], nullptr);
        unlink(file_path);
    }
}

static bool copy_contents(int source_fd, int destination_fd) {
    ssize_t size;
    while ((size = sendfile(destination_fd, source_fd, nullptr, COPY_BLOCK_BYTES)) > 0)
        continue;
    return size == 0 && fsync(destination_fd) == 0;
}

static bool copy_backup(const char *source, const char *destination, Error *error) {
    if (file_get_size(source, "-wal") > 0)
        return fail(error, ERROR_INVALID_VALUE,
                    "%s has a write-ahead log beside it, so it is a database in use and not a "
                    "backup. Make a backup of it with 'estimand backup'.",
                    source);
    int source_fd = open(source, O_RDONLY | O_CLOEXEC);
    if (source_fd < 0)
        return fail_file_operation(error, source, "opened");
    int destination_fd = file_open_private(destination, O_WRONLY | O_EXCL, error);
    bool is_copied = destination_fd >= 0 && (copy_contents(source_fd, destination_fd) ||
                                             fail_file_operation(error, source, "copied"));
    close(source_fd);
    if (destination_fd >= 0)
        close(destination_fd);
    return is_copied;
}

static bool verify_backup(const char *source, const char *copy_path, Error *error) {
    Error cause;
    if (verify_database_file(copy_path, &cause))
        return true;
    g_autoptr(GString) detail = g_string_new(cause.detail);
    g_string_replace(detail, copy_path, source, 0);
    return fail(error, cause.code, "%s failed verification, so nothing was restored. %s", source,
                detail->str);
}

// The history may lack the tokens of the database at `path`, if an earlier release wrote it. If it
// cannot be read, it confirms no token.
static void add_replaced_tokens(TokenHistory *history, const char *path, Arena *arena) {
    Error error;
    int64_t version;
    g_autoptr(Db) db =
        file_get_size(path, "") > 0 ? database_open(path, &version, &error) : nullptr;
    if (!db)
        return;
    g_autoptr(GArray) tokens = tokens_list(db, arena);
    if (db_check_error(db, &error))
        token_history_add_records(history, tokens);
}

typedef struct {
    const TokenHistory *history;
    bool keep_unconfirmed_tokens;
    Arena *arena;
    GPtrArray *removed_owners;
} TokenCorrection;

// An unconfirmed token is removed, not revoked, so that a second restore can still keep it.
static void apply_token_correction(Db *db, void *context) {
    const TokenCorrection *correction = context;
    g_autoptr(GArray) tokens = tokens_list(db, correction->arena);
    g_ptr_array_set_size(correction->removed_owners, 0);
    for (size_t i = 0; i < tokens->len; i++) {
        const TokenRecord *token = &g_array_index(tokens, TokenRecord, i);
        TokenStatus status = token_history_get_status(correction->history, &token->hash);
        if (status == TOKEN_STATUS_REVOKED) {
            tokens_revoke_by_hash(db, &token->hash);
        } else if (status == TOKEN_STATUS_UNKNOWN && !token->revoked_at &&
                   !correction->keep_unconfirmed_tokens) {
            tokens_remove_by_hash(db, &token->hash);
            g_ptr_array_add(correction->removed_owners, (void *)token->name);
        }
    }
}

// Also migrates the copy. Closing it leaves all of its contents in the one file.
static bool correct_tokens(const char *copy_path, TokenCorrection *correction, Error *error) {
    Store *store = store_open(copy_path, STORE_PRIMARY, error);
    bool is_corrected =
        store && store_write_and_wait(store, apply_token_correction, correction, error);
    store_close(store);
    return is_corrected &&
           (file_get_size(copy_path, "-wal") == 0 ||
            fail(error, ERROR_STORAGE, "The write-ahead log of %s could not be checkpointed.",
                 copy_path));
}

static const char *create_archive_directory(const char *path, Arena *arena) {
    g_autofree char *parent = g_path_get_dirname(path);
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *time_text = g_date_time_format(now, "%Y%m%dT%H%M%SZ");
    return g_mkdtemp(arena_printf(arena, "%s/replaced-%s-XXXXXX", parent, time_text));
}

// Moves the files of the database at `path` to a new directory, if there are any.
static bool archive_database(const char *path, Arena *arena, RestoreReport *report, Error *error) {
    for (size_t i = 0; i < G_N_ELEMENTS(file_suffixes); i++) {
        g_autofree char *file_path = g_strconcat(path, file_suffixes[i], nullptr);
        if (!g_file_test(file_path, G_FILE_TEST_EXISTS))
            continue;
        if (!report->archive_directory)
            report->archive_directory = create_archive_directory(path, arena);
        if (!report->archive_directory)
            return fail_file_operation(error, file_path, "moved");
        g_autofree char *name = g_path_get_basename(file_path);
        g_autofree char *archived_path = g_build_filename(report->archive_directory, name, nullptr);
        if (!file_rename(file_path, archived_path, error))
            return false;
    }
    return true;
}

bool store_restore(const char *source, const char *path, bool keep_unconfirmed_tokens, Arena *arena,
                   RestoreReport *report, Error *error) {
    *report = (RestoreReport){
        .removed_owners = arena_adopt(arena, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref)};
    g_autoptr(TokenHistory) history = token_history_load(path, error);
    if (!history)
        return false;
    add_replaced_tokens(history, path, arena);
    TokenCorrection correction = {history, keep_unconfirmed_tokens, arena, report->removed_owners};
    g_autofree char *copy_path = g_strconcat(path, ".restoring", nullptr);
    remove_database_files(copy_path); // of an interrupted restore
    bool is_restored =
        copy_backup(source, copy_path, error) && verify_backup(source, copy_path, error) &&
        correct_tokens(copy_path, &correction, error) && token_history_save(history, error) &&
        archive_database(path, arena, report, error) && file_rename(copy_path, path, error);
    remove_database_files(copy_path);
    return is_restored;
}
