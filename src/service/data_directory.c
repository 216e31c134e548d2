// Locks the data directory, opens its store, and maintains admin.token.
#include "service/data_directory.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/log.h"
#include "store/files.h"
#include "store/token_history.h"

static bool create_private_directory(const char *directory, Error *error) {
    struct stat status;
    if (g_mkdir_with_parents(directory, 0700) != 0 || stat(directory, &status) != 0)
        return fail(error, ERROR_STORAGE, "The data directory %s cannot be created: %s.", directory,
                    g_strerror(errno));
    if (status.st_mode & S_ISVTX)
        return fail(error, ERROR_STORAGE,
                    "%s is shared with other users. Give Estimand a subdirectory of its own.",
                    directory);
    if ((status.st_mode & 077) && chmod(directory, 0700) != 0)
        return fail(error, ERROR_STORAGE, "The data directory %s cannot be made private: %s.",
                    directory, g_strerror(errno));
    return true;
}

int data_directory_lock(const char *directory, Error *error) {
    if (!create_private_directory(directory, error))
        return -1;
    g_autofree char *path = g_build_filename(directory, "estimand.lock", nullptr);
    int lock_fd = file_open_private(path, O_RDWR, error);
    if (lock_fd < 0 || flock(lock_fd, LOCK_EX | LOCK_NB) == 0)
        return lock_fd;
    if (errno == EWOULDBLOCK)
        fail(error, ERROR_CONFLICT, "Another daemon is already using the data directory %s.",
             directory);
    else
        fail_file_operation(error, path, "locked");
    close(lock_fd);
    return -1;
}

char *data_directory_get_database_path(const char *directory) {
    // An absolute path, because SQLite reads one that starts with "file:" as a URI.
    g_autofree char *path = g_build_filename(directory, "estimand.db", nullptr);
    return g_canonicalize_filename(path, nullptr);
}

char *data_directory_find_database(const char *directory, Error *error) {
    g_autofree char *path = data_directory_get_database_path(directory);
    if (access(path, R_OK | W_OK) != 0)
        fail(error, ERROR_STORAGE, "%s cannot be opened: %s. %s", path, g_strerror(errno),
             errno == ENOENT ? "Name the directory that 'estimand serve' uses."
                             : "Run this command as the daemon's user.");
    else if (file_get_size(path, "") == 0) // SQLite would delete its WAL
        fail(error, ERROR_CORRUPT, "%s is empty.", path);
    else
        return g_steal_pointer(&path);
    return nullptr;
}

// admin.token is written after the first commit, and the WAL after the database's first page. So if
// either exists without them, the database has lost its contents.
static bool check_database_exists(const char *path, const char *token_path, Error *error) {
    bool has_wal = file_get_size(path, "-wal") > 0;
    bool has_token = g_file_test(token_path, G_FILE_TEST_EXISTS);
    bool is_empty = file_get_size(path, "") == 0 || (has_token && store_is_empty(path));
    if (!is_empty || (!has_wal && !has_token))
        return true;
    return fail(error, ERROR_CORRUPT,
                "%s is missing or empty, but %s shows that a daemon has stored data there.", path,
                has_token ? "admin.token" : "its write-ahead log");
}

static void apply_admin_token(Db *db, void *token) {
    tokens_add(db, "admin", ROLE_ADMIN, token);
}

// Generates a token, stores it and writes it to `path`. Sets its `hash`.
static bool issue_admin_token(const char *path, Store *store, TokenHash *hash, Error *error) {
    ApiToken token = token_generate();
    *hash = token_compute_hash(token.text);
    if (!store_write_and_wait(store, apply_admin_token, &token, error))
        return false;
    g_autofree char *line = g_strconcat(token.text, "\n", nullptr);
    g_autoptr(GError) cause = nullptr;
    unlink(path); // otherwise the new file inherits its mode
    if (!g_file_set_contents_full(path, line, -1,
                                  G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                  0600, &cause))
        return fail(error, ERROR_STORAGE, "%s.", cause->message);
    log_event(LOG_INFO, "admin_token_issued", LOG_TEXT("file", path));
    return true;
}

// Issues a token unless `path` holds an active admin's. Sets the `hash` of the file's token.
static bool ensure_admin_token(const char *path, Store *store, TokenHash *hash, Error *error) {
    g_autofree char *token = nullptr;
    if (g_file_get_contents(path, &token, nullptr, nullptr)) {
        Caller caller;
        Db *db = store_begin_read(store);
        bool is_active = tokens_find_caller(db, g_strstrip(token), &caller);
        if (!store_end_read(store, db, error))
            return false;
        *hash = token_compute_hash(token);
        if (is_active && caller.role == ROLE_ADMIN)
            return true;
    }
    return issue_admin_token(path, store, hash, error);
}

// The history is applied first, because the database may be a backup with revoked tokens.
static bool update_tokens(Store *store, const char *path, const char *token_path, Error *error) {
    g_autoptr(TokenHistory) history = token_history_load(path, error);
    TokenHash admin_hash;
    if (!history || !token_history_synchronize(history, store, error) ||
        !ensure_admin_token(token_path, store, &admin_hash, error))
        return false;
    token_history_set_admin_token(history, &admin_hash);
    return token_history_synchronize(history, store, error);
}

Store *data_directory_open_store(const char *directory, Error *error) {
    g_autofree char *path = data_directory_get_database_path(directory);
    g_autofree char *token_path = g_build_filename(directory, "admin.token", nullptr);
    g_autoptr(Store) store = check_database_exists(path, token_path, error)
                                 ? store_open(path, STORE_PRIMARY, error)
                                 : nullptr;
    if (store && update_tokens(store, path, token_path, error))
        return g_steal_pointer(&store);
    if (error->code == ERROR_CORRUPT)
        error_append(error, " Restore a backup with 'estimand restore', or start with a new data "
                            "directory.");
    return nullptr;
}

uint64_t data_directory_get_free_bytes(int lock_fd) {
    struct statvfs status;
    return fstatvfs(lock_fd, &status) == 0 ? status.f_bavail * status.f_frsize : UINT64_MAX / 2;
}
