// File operations that the store performs outside SQLite.
#include "store/files.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

bool fail_file_operation(Error *error, const char *path, const char *participle) {
    return fail(error, ERROR_STORAGE, "%s cannot be %s: %s.", path, participle, g_strerror(errno));
}

uint64_t file_get_size(const char *path, const char *suffix) {
    g_autofree char *full_path = g_strconcat(path, suffix, nullptr);
    struct stat status;
    return stat(full_path, &status) == 0 ? status.st_size : 0;
}

// Returns false where root lacks the privilege, as in some containers. The file is still usable.
static bool inherit_directory_owner(int fd, const char *path) {
    g_autofree char *directory = g_path_get_dirname(path);
    struct stat status;
    return stat(directory, &status) == 0 && fchown(fd, status.st_uid, status.st_gid) == 0;
}

int file_open_private(const char *path, int flags, Error *error) {
    int fd = open(path, flags | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0 && geteuid() == 0)
        inherit_directory_owner(fd, path);
    if (fd < 0 && errno == EEXIST)
        fd = open(path, flags | O_CREAT | O_CLOEXEC, 0600);
    if (fd >= 0 && fchmod(fd, 0600) == 0)
        return fd;
    fail_file_operation(error, path, "opened");
    if (fd >= 0)
        close(fd);
    return -1;
}

bool file_sync_parent(const char *path, Error *error) {
    g_autofree char *directory = g_path_get_dirname(path);
    int fd = open(directory, O_RDONLY | O_CLOEXEC);
    bool is_synced = (fd >= 0 && fsync(fd) == 0) || fail_file_operation(error, directory, "synced");
    if (fd >= 0)
        close(fd);
    return is_synced;
}

bool file_rename(const char *source, const char *destination, Error *error) {
    if (rename(source, destination) != 0)
        return fail_file_operation(error, destination, "written");
    return file_sync_parent(destination, error);
}
