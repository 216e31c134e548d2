// Records the corruption that reads and writes find, and checks the database at startup.
#include "store/health.h"

#include <stdatomic.h>
#include <unistd.h>

#include "base/log.h"
#include "store/files.h"
#include "store/verify.h"

// Checking every page of a database of this size takes a few tens of milliseconds.
enum { MAX_FULLY_CHECKED_BYTES = 32 << 20 };

struct StoreHealth {
    char *marker_path;
    char *_Atomic first_finding; // null while there is none
};

StoreHealth *store_health_new(const char *path) {
    StoreHealth *health = g_new0(StoreHealth, 1);
    health->marker_path = g_strconcat(path, CORRUPTION_MARKER_SUFFIX, nullptr);
    return health;
}

void store_health_free(StoreHealth *health) {
    g_free(health->first_finding);
    g_free(health->marker_path);
    g_free(health);
}

static void record_corruption(StoreHealth *health, CorruptionKind kind, const char *detail) {
    if (kind == CORRUPTION_STRUCTURE) {
        int fd = file_open_private(health->marker_path, 0, &(Error){});
        if (fd >= 0)
            close(fd);
    }
    char *finding = g_strdup(detail);
    if (atomic_compare_exchange_strong(&health->first_finding, &(char *){nullptr}, finding))
        log_event(LOG_ERROR, "corruption_detected", LOG_TEXT("detail", detail));
    else
        g_free(finding);
}

bool store_health_check_db(StoreHealth *health, Db *db, Error *error) {
    if (db_check_error(db, error))
        return true;
    if (db->corruption != CORRUPTION_NONE)
        record_corruption(health, db->corruption, error->detail);
    db->corruption = CORRUPTION_NONE;
    return false;
}

bool store_health_check(StoreHealth *health, Error *error) {
    // The finding is only logged, because /healthz needs no token.
    return !health->first_finding ||
           fail(error, ERROR_STORAGE,
                "The database is corrupt, so the server accepts no new jobs. The operator will "
                "find the details in its log, under 'corruption_detected'.");
}

bool store_health_check_at_startup(Db *db, const char *path, Error *error) {
    g_autofree char *marker_path = g_strconcat(path, CORRUPTION_MARKER_SUFFIX, nullptr);
    if (g_file_test(marker_path, G_FILE_TEST_EXISTS) ||
        file_get_size(path, "") <= MAX_FULLY_CHECKED_BYTES)
        verify_pages(db);
    else
        verify_table_roots(db);
    Error cause;
    if (!db_check_error(db, &cause))
        return fail(error, cause.code, "%s cannot be opened. %s", path, cause.detail);
    unlink(marker_path);
    return true;
}
