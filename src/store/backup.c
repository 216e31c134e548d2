// Writes a verified snapshot of the database.
#include "store/backup.h"

#include <fcntl.h>
#include <unistd.h>

#include "store/database.h"
#include "store/files.h"
#include "store/verify.h"

// The copy is renamed to `destination` only when it is complete, verified and durable.
static bool write_copy(Db *db, int fd, const char *temporary_path, const char *destination,
                       Error *error) {
    sql_run(db, "VACUUM INTO ?", sql_text(temporary_path));
    if (!db_check_error(db, error))
        return false;
    if (fsync(fd) != 0)
        return fail_file_operation(error, destination, "written");
    if (verify_database_file(temporary_path, error))
        return file_rename(temporary_path, destination, error);
    g_autofree char *corrupt_path = g_strconcat(destination, ".corrupt", nullptr);
    if (error->code == ERROR_CORRUPT && !g_file_test(corrupt_path, G_FILE_TEST_EXISTS) &&
        file_rename(temporary_path, corrupt_path, &(Error){}))
        error_append(error, " The copy was saved as %s.", corrupt_path);
    return false;
}

bool store_backup(const char *path, const char *destination, Error *error) {
    if (g_file_test(destination, G_FILE_TEST_EXISTS))
        return fail(error, ERROR_CONFLICT, "%s already exists. Name a new file for the backup.",
                    destination);
    // This connection neither writes to the database nor checkpoints it, so it needs no lock.
    int64_t version;
    g_autoptr(Db) db = database_open(path, &version, error);
    if (!db)
        return false;
    // An absolute path, because SQLite reads one that starts with "file:" as a URI.
    g_autofree char *absolute_path = g_canonicalize_filename(destination, nullptr);
    g_autofree char *temporary_path = g_strconcat(absolute_path, ".partial-XXXXXX", nullptr);
    int fd = g_mkstemp_full(temporary_path, O_RDWR | O_CLOEXEC, 0600);
    if (fd < 0)
        return fail_file_operation(error, destination, "written");
    bool is_written = write_copy(db, fd, temporary_path, destination, error);
    close(fd);
    if (!is_written)
        unlink(temporary_path);
    return is_written;
}
