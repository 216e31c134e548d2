// The baselines of the load benchmark: libmicrohttpd and SQLite, with no code of Estimand.
//
//     bench_bare_server serve DATABASE DOCUMENT   replies to every request with DOCUMENT, read by
//     its key bench_bare_server write DATABASE MEBIBYTES  prints the MB/s of durable 1 MiB BLOBs
#include <glib.h>
#include <microhttpd.h>
#include <netinet/in.h>
#include <sqlite3.h>
#include <stdio.h>
#include <unistd.h>

static sqlite3_stmt *prepare_statement(sqlite3 *db, const char *sql) {
    sqlite3_stmt *statement;
    if (sqlite3_prepare_v2(db, sql, -1, &statement, nullptr) != SQLITE_OK)
        g_error("%s", sqlite3_errmsg(db));
    return statement;
}

static sqlite3 *open_database(const char *path) {
    sqlite3 *db;
    sqlite3_open_v2(path, &db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX,
                    nullptr);
    sqlite3_busy_timeout(db, 10000);
    sqlite3_exec(db,
                 "PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                 "PRAGMA secure_delete = OFF;"
                 "CREATE TABLE IF NOT EXISTS rows (id INTEGER PRIMARY KEY, bytes BLOB)",
                 nullptr, nullptr, nullptr);
    return db;
}

static void insert_blob(sqlite3 *db, const void *bytes, size_t size) {
    sqlite3_stmt *statement = prepare_statement(db, "INSERT INTO rows (bytes) VALUES (?)");
    sqlite3_bind_blob64(statement, 1, bytes, size, SQLITE_STATIC);
    if (sqlite3_step(statement) != SQLITE_DONE)
        g_error("%s", sqlite3_errmsg(db));
    sqlite3_finalize(statement);
}

static enum MHD_Result handle_request(void *path, struct MHD_Connection *connection,
                                      [[maybe_unused]] const char *url,
                                      [[maybe_unused]] const char *method,
                                      [[maybe_unused]] const char *version,
                                      [[maybe_unused]] const char *upload,
                                      [[maybe_unused]] size_t *upload_size, void **state) {
    static thread_local sqlite3_stmt *select;
    if (!*state) { // a reply to the headers alone would close the connection
        *state = path;
        return MHD_YES;
    }
    if (!select)
        select = prepare_statement(open_database(path), "SELECT bytes FROM rows WHERE id = 1");
    sqlite3_step(select);
    struct MHD_Response *response = MHD_create_response_from_buffer(
        sqlite3_column_bytes(select, 0), (void *)sqlite3_column_blob(select, 0),
        MHD_RESPMEM_MUST_COPY);
    sqlite3_reset(select);
    enum MHD_Result queued = MHD_queue_response(connection, MHD_HTTP_OK, response);
    MHD_destroy_response(response);
    return queued;
}

static void serve_document(char *path, const char *document) {
    insert_blob(open_database(path), document, strlen(document));
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct MHD_Daemon *daemon =
        MHD_start_daemon(MHD_USE_EPOLL_INTERNAL_THREAD, 0, nullptr, nullptr, handle_request, path,
                         MHD_OPTION_SOCK_ADDR, &address, MHD_OPTION_THREAD_POOL_SIZE,
                         MIN(g_get_num_processors(), 4), MHD_OPTION_END);
    printf("127.0.0.1:%u\n", MHD_get_daemon_info(daemon, MHD_DAEMON_INFO_BIND_PORT)->port);
    fflush(stdout);
    pause();
}

static void write_blobs(const char *path, int64_t mebibytes) {
    static guint32 blob[(1 << 20) / sizeof(guint32)];
    for (size_t i = 0; i < G_N_ELEMENTS(blob); i++)
        blob[i] = g_random_int();
    sqlite3 *db = open_database(path);
    int64_t start = g_get_monotonic_time();
    for (int64_t i = 0; i < mebibytes; i++)
        insert_blob(db, blob, sizeof blob);
    printf("%f\n", (double)(mebibytes << 20) / (double)(g_get_monotonic_time() - start));
    sqlite3_close(db);
}

int main(int argc, char **argv) {
    if (argc == 4 && strcmp(argv[1], "serve") == 0)
        serve_document(argv[2], argv[3]);
    else if (argc == 4 && strcmp(argv[1], "write") == 0)
        write_blobs(argv[2], g_ascii_strtoll(argv[3], nullptr, 10));
    else
        return 2;
    return 0;
}
