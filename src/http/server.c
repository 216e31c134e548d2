// Configures, starts and stops libmicrohttpd's daemon.
#include <sodium.h>
#include <sys/resource.h>
#include <unistd.h>

#include "http/dispatch.h"
#include "http/listener.h"
#include "http/server_state.h"

enum { RESERVED_DESCRIPTOR_COUNT = 256 }; // for the database, simulators and lingering sockets

Server *server_new(Config *config) {
    Server *server = g_new0(Server, 1);
    server->address = config_get_string(config, "server", "listen", "127.0.0.1:8080");
    server->certificate_file = config_get_string(config, "server", "tls_certificate", nullptr);
    server->key_file = config_get_string(config, "server", "tls_key", nullptr);
    server->is_behind_proxy = config_get_bool(config, "server", "behind_proxy", false);
    server->thread_count =
        config_get_count(config, "server", "network_threads", MIN(g_get_num_processors(), 4), 64);
    server->max_connection_count = config_get_count(config, "server", "connections", 8192, 1 << 20);
    server->request_timeout_seconds =
        config_get_count(config, "server", "request_seconds", 30, 3600);
    if (!server->certificate_file != !server->key_file)
        config_reject(config, "server", server->key_file ? "tls_certificate" : "tls_key",
                      "is missing: TLS needs both a certificate and its key.");
    server->listen_fd = -1;
    pthread_rwlock_init(&server->resume_lock, nullptr);
    return server;
}

static bool read_pem_file(const char *path, char **text, Error *error) {
    g_autoptr(GError) cause = nullptr;
    return !path || g_file_get_contents(path, text, nullptr, &cause) ||
           fail(error, ERROR_INVALID_VALUE, "%s.", cause->message);
}

bool server_listen(Server *server, Error *error) {
    return read_pem_file(server->certificate_file, &server->certificate_pem, error) &&
           read_pem_file(server->key_file, &server->key_pem, error) && listener_open(server, error);
}

// The soft limit is usually 1,024 descriptors. Returns how many of the `requested_count`
// connections the raised limit allows.
static unsigned raise_descriptor_limit(unsigned requested_count) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return requested_count;
    limit.rlim_cur =
        MAX(limit.rlim_cur, MIN(limit.rlim_max, requested_count + RESERVED_DESCRIPTOR_COUNT));
    setrlimit(RLIMIT_NOFILE, &limit);
    return MIN(requested_count,
               limit.rlim_cur - MIN(RESERVED_DESCRIPTOR_COUNT, limit.rlim_cur / 2));
}

static void track_connection(void *context, struct MHD_Connection *connection, void **entry,
                             enum MHD_ConnectionNotificationCode notification) {
    const Server *server = context;
    if (notification == MHD_CONNECTION_NOTIFY_STARTED)
        *entry = connection_register(
            server->connections,
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd);
    else if (*entry)
        connection_unregister(*entry);
}

static struct MHD_Daemon *start_daemon(Server *server) {
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, server->listen_fd, nullptr},
        {MHD_OPTION_THREAD_POOL_SIZE, server->thread_count, nullptr},
        {MHD_OPTION_CONNECTION_LIMIT, MAX(server->max_connection_count, server->thread_count),
         nullptr},
        {MHD_OPTION_CONNECTION_TIMEOUT, server->request_timeout_seconds, nullptr},
        {MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1, nullptr},
        {server->key_pem ? MHD_OPTION_HTTPS_MEM_KEY : MHD_OPTION_END, 0, server->key_pem},
        {MHD_OPTION_HTTPS_MEM_CERT, 0, server->certificate_pem},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"},
        {MHD_OPTION_END, 0, nullptr},
    };
    // libmicrohttpd's log stays disabled, because it would quote what clients send.
    unsigned flags = MHD_USE_EPOLL_INTERNAL_THREAD | MHD_ALLOW_SUSPEND_RESUME |
                     (server->key_pem ? MHD_USE_TLS : MHD_NO_FLAG);
    return MHD_start_daemon(flags, 0, nullptr, nullptr, dispatch_advance_request, server,
                            MHD_OPTION_NOTIFY_COMPLETED, dispatch_end_request, server,
                            MHD_OPTION_NOTIFY_CONNECTION, track_connection, server,
                            MHD_OPTION_ARRAY, options, MHD_OPTION_END);
}

bool server_start(Server *server, Service *service, Error *error) {
    server->service = service;
    server->next_request_id = (uint64_t)randombytes_random() << 32;
    server->max_connection_count = raise_descriptor_limit(server->max_connection_count);
    server->connections =
        connection_table_new(server->max_connection_count, server->request_timeout_seconds);
    server->daemon = start_daemon(server);
    server->listen_fd = -1; // libmicrohttpd has taken ownership of it
    if (server->daemon)
        return true;
    if (server->key_pem)
        return fail(error, ERROR_INVALID_VALUE,
                    "TLS could not be set up. %s must be a PEM certificate chain, and %s its "
                    "private key, with no passphrase.",
                    server->certificate_file, server->key_file);
    return fail(error, ERROR_INTERNAL, "The HTTP server could not be started.");
}

const char *server_get_url(const Server *server) {
    return server->url;
}

// libmicrohttpd aborts if it is stopped with a connection suspended.
static void stop_daemon(Server *server) {
    service_begin_stop(server->service);
    connection_table_drain(server->connections);
    pthread_rwlock_wrlock(&server->resume_lock);
    pthread_rwlock_unlock(&server->resume_lock);
    MHD_stop_daemon(server->daemon);
}

void server_free(Server *server) {
    if (!server)
        return;
    if (server->daemon)
        stop_daemon(server);
    g_clear_pointer(&server->connections, connection_table_free);
    if (server->listen_fd >= 0)
        close(server->listen_fd);
    pthread_rwlock_destroy(&server->resume_lock);
    g_free(server->url);
    g_free(server->certificate_pem);
    g_free(server->key_pem);
    g_free(server);
}
